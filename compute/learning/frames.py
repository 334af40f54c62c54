"""The frame in which a shape has its length, width and thickness."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose, frame_along, unit

_ANGLES = np.radians(np.arange(0, 90, 0.5))
_FACES = 3
_WORTHWHILE = 0.97  # of a box's volume; for less gain, the axes that were given stay


def natural_frame(hull: Floats, points: Floats, normals: Floats, areas: Floats) -> Pose:
    """From the frame of a tight box round (H, 3) corners, at the centroid, to theirs.

    (N, 3) points and normals, each standing for an area, describe the surface.
    """
    center = areas @ points / areas.sum()
    offsets = points - center
    principal = np.linalg.eigh(offsets.T * areas @ offsets)[1]
    # Faces that look the same way, or opposite ways, are counted together.
    keys = np.rint(50 * normals * np.sign(normals @ [1, 0.1, 0.01])[:, None]) @ [1, 128, 128**2]
    ways = np.unique(keys, return_inverse=True)[1]
    widest = np.argsort(-np.bincount(ways, areas))[:_FACES]
    faces = unit(np.array([normals[(areas * (ways == way)).argmax()] for way in widest]))
    squared = [
        np.column_stack([a, b, np.cross(a, b)]) for a in faces for b in faces if abs(a @ b) < 1e-4
    ]
    best, least = np.eye(3), np.inf
    for axes in [np.eye(3), *squared, *(_tightest_about(hull, a) for a in [*faces, *principal.T])]:
        volume = np.prod(np.ptp(hull @ axes, axis=0) + 1e-3 * np.ptp(hull))
        if volume < _WORTHWHILE * least:
            best, least = axes, volume
    best = best[:, np.argsort(-np.ptp(hull @ best, axis=0).round(2), kind="stable")]
    x, y = best[:, 0], unit(np.cross(best[:, 2], best[:, 0]) * np.linalg.det(best))
    return Pose(np.column_stack([x, y, np.cross(x, y)]), center)


def _tightest_about(hull: Floats, axis: Floats) -> Floats:
    frame = frame_along(axis)
    first = np.outer(np.cos(_ANGLES), frame[:, 0]) + np.outer(np.sin(_ANGLES), frame[:, 1])
    second = np.cross(frame[:, 2], first)
    at = (np.ptp(hull @ first.T, axis=0) * np.ptp(hull @ second.T, axis=0)).argmin()
    return np.column_stack([first[at], second[at], frame[:, 2]])
