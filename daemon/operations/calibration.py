"""What `calibrate` looks at: a sphere, or for a camera also a part that the library knows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.inspection.reference import sensor_in_views
from beliefscan.compute.isolation import find_table, isolate
from beliefscan.compute.recognition import KnownObject, Library, observe
from beliefscan.compute.rig import RigModel
from beliefscan.compute.rig.calibration import FEWEST_SIGHTINGS
from beliefscan.compute.rig.sphere import (
    SphereSighting,
    middle_of_table,
    near_table,
    sight_in_cloud,
)
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import SensorModel

Cloud = tuple[Floats, Floats]  # a (4,) stage position, and a camera's (N, 3) points from there

_MARK_RADIUS = 10.0


@dataclass(frozen=True)
class CalibrationScans:
    """Sightings of a sphere whose highest point is `top` over the table.

    Attributes:
        sensor: How the camera errs, if the sightings themselves do not show it.
    """

    sightings: Sequence[SphereSighting]
    radius: float
    top: float
    sensor: SensorModel | None = None


def scans_of_sphere(
    model: RigModel, clouds: Sequence[Cloud], radius: float, top: float
) -> CalibrationScans:
    sightings = (sight_in_cloud(model, stop, cloud, radius) for stop, cloud in clouds)
    return CalibrationScans(list(filter(None, sightings)), radius, top)


def scans_of_part(model: RigModel, clouds: Sequence[Cloud], known: KnownObject) -> CalibrationScans:
    """The part's centre is where it is in all its symmetric poses, so it serves as a sphere's."""
    library, envelope = Library([known]), model.envelope
    sightings, heights, views = [], [], []
    for stop, cloud in clouds:
        near = near_table(envelope, model.geometry.sensor_pose(stop).apply(cloud), is_whole=True)
        scene = Scan(cloud[near], origin=np.zeros(3))
        if not (table := find_table(scene)):
            continue
        view = observe(isolate(scene), library)
        if not (view.pose and view.contenders):
            continue
        poses = [view.pose.pose, *(rival for rival, _ in view.pose.rivals)]
        centers = np.array([pose.apply(view.pose.center) for pose in poses])
        if np.ptp(centers, axis=0).max() > 1:
            continue
        is_flat = np.abs(table.clearance(scene.points)) < 1
        flat = scene.points[middle_of_table(scene.points, is_flat)]
        points = np.vstack([centers[0] + _MARK_RADIUS * np.vstack([np.eye(3), -np.eye(3)]), flat])
        on_mark, stops = np.arange(len(points)) < 6, np.tile(stop, (len(points), 1))
        ranges = np.linalg.norm(points, axis=1)
        sightings.append(SphereSighting(stops, ranges, on_mark, ~on_mark, unit(points)))
        heights.append(table.frame.apply(centers[0])[2] - table.frame.apply(flat)[:, 2].mean())
        views.append(view)
    if len(sightings) < FEWEST_SIGHTINGS:
        raise InputError(
            f"{known.name} was recognised, on a table, in only {len(sightings)} of {len(clouds)} "
            "views. Check the geometry with a ruler, or use a sphere."
        )
    top = float(np.median(heights)) + _MARK_RADIUS
    return CalibrationScans(sightings, _MARK_RADIUS, top, sensor_in_views(views))
