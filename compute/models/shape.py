"""What is known of one object's surface, and the arrays that it is stored as."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.surfels import Surfels
from beliefscan.compute.models.surface import Sheet
from beliefscan.compute.models.views import Views

DEFAULT_TOLERANCE = 0.2  # mm


@dataclass(frozen=True, eq=False)
class SurfaceModel:
    """An object's surface, in millimetres.

    The object's frame is the mesh's, or else that of the first placement's table or only scan.

    Attributes:
        sheets: One for a mesh; one for each placement of scans.
        views: Of each sheet.
        placements: (S, 3, 4) rotations and translations from each sheet's frame to the object's.
        tolerance: Two standard deviations of a good part's distance from the surface.
        misfit: How far, typically, held-out training views lay from the surface.
        intrusion: The share of the outline that typically lay in their empty space.
        center: (3,) through which the axes of all symmetries pass.
        symmetry_rotations: (R, 3, 3) turns that leave the surface as it is, besides the identity
            and those about `symmetry_axes`.
        symmetry_axes: (A, 3) unit vectors about which any turn does: a can has one, a ball three.
    """

    sheets: tuple[Sheet, ...]
    views: tuple[Views, ...]
    placements: Floats
    tolerance: float
    misfit: float
    intrusion: float
    center: Floats
    symmetry_rotations: Floats
    symmetry_axes: Floats

    @property
    def error(self) -> float:
        """The standard deviation of a scan's gaps from the surface, noise aside."""
        return math.hypot(self.tolerance / 2, self.misfit)

    @cached_property
    def diameter(self) -> float:
        return max(sheet.diameter for sheet in self.sheets)

    def placement(self, sheet: int) -> Pose:
        return Pose(self.placements[sheet, :, :3], self.placements[sheet, :, 3])

    def surfels(self) -> Surfels:
        """Points and outward normals all over the known surface, in the object's frame."""
        placed = [(self.placement(at), sheet.surfels) for at, sheet in enumerate(self.sheets)]
        return Surfels(
            np.concatenate([pose.apply(surfels.points) for pose, surfels in placed]),
            np.concatenate([pose.rotate(surfels.normals) for pose, surfels in placed]),
            max(surfels.spacing for _, surfels in placed),
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {name: np.asarray(getattr(self, name)) for name in _OWN_FIELDS}
        for at, parts in enumerate(zip(self.sheets, self.views, strict=True)):
            for part in parts:
                arrays |= {f"{at}.{name}": array for name, array in vars(part).items()}
        return arrays

    @staticmethod
    def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> SurfaceModel:
        def parts(kind: Any) -> tuple[Any, ...]:
            # Read-only arrays would have the kernels compiled a second time.
            return tuple(
                kind(
                    *(np.require(arrays[f"{at}.{f.name}"], None, ["C", "W"]) for f in fields(kind))
                )
                for at in range(len(arrays["placements"]))
            )

        own: list[Any] = [arrays[n] if arrays[n].ndim else float(arrays[n]) for n in _OWN_FIELDS]
        return SurfaceModel(parts(Sheet), parts(Views), *own)


_OWN_FIELDS = [field.name for field in fields(SurfaceModel)[2:]]
