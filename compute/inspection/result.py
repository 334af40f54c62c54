"""What an inspection gives."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.neighbours import closest, sample, tree_of
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.inspection.dimensions import (
    Measurement,
)
from beliefscan.compute.inspection.readings import Readings
from beliefscan.compute.inspection.spots import Spots
from beliefscan.compute.models.features import Feature
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition.anomalies import patches_of
from beliefscan.compute.recognition.deviations import Deviation
from beliefscan.compute.recognition.variants import variants_of
from beliefscan.compute.scans.sensor_model import SensorModel

Result = Literal["pass", "fail", "incomplete"]

_MOST_ASTRAY = 2000


@dataclass(frozen=True, eq=False)
class SpotMap:
    """What is known of each spot of the surface.

    Attributes:
        to_model: From the table's frame, or the scan's if there are no poses.
        depths: NaN where no ray reached.
        is_wanted: Whether more rays there could bring the result on.
        is_checked: Whether a flaw there would have shown.
    """

    surface: Surface
    spots: Spots
    to_model: Pose
    sensor: SensorModel
    readings: Readings
    depths: Floats
    is_wanted: Flags
    is_checked: Flags


@dataclass(frozen=True, eq=False)
class Inspection:
    """Millimetres, in the object's frame.

    Attributes:
        deviations: That are proven to exceed the tolerance, worst first.
        checked: The share of the surface, less the exempt, on which a flaw would have shown.
        unchecked: The kind, centre and width of what keeps the part from passing, largest first.
        words: Why it did not pass, and what would help.
        spot_map: None if the object was not found in the scans.
    """

    known: KnownObject
    result: Result
    deviations: list[Deviation]
    checked: float
    measurements: list[Measurement]
    unchecked: list[Feature]
    words: str
    spot_map: SpotMap | None = None

    def checked_patches(self) -> Floats:
        """(PATCHES,) the same share as `checked`, of each patch, exempt or not."""
        if not (spot_map := self.spot_map):
            return np.zeros(PATCHES)
        spots = spot_map.spots
        owners = patches_of(np.hstack([spots.points, spots.normals]), variants_of(self.known))
        counts = np.bincount(owners, minlength=PATCHES)
        shares = np.bincount(owners, spot_map.is_checked, PATCHES) / np.maximum(counts, 1)
        # Edges have no spots, so a patch along one goes by the spot beside it.
        beside = closest(tree_of(spots.points), self.known.shape.patches[:, :3])[1]
        return np.where(counts > 0, shares, spot_map.is_checked[beside])

    def map(self) -> tuple[Floats, Floats]:
        """(N, 3) spots of the surface and hits far from it, and their (N,) depths or NaN."""
        if not (spot_map := self.spot_map):
            return np.empty((0, 3)), np.empty(0)
        astray = spot_map.readings[
            sample(np.flatnonzero(spot_map.readings.is_astray), _MOST_ASTRAY)
        ]
        points = np.vstack([spot_map.spots.points, astray.points])
        return self.known.shape.frame.apply(points), np.append(spot_map.depths, astray.depths)
