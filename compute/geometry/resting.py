"""The ways in which a solid can lie still on a table."""

from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh, area_vectors
from beliefscan.compute.geometry.pose import frame_along, spread_directions

_DROPS = spread_directions(1000)
_SAME_SIDE = np.cos(np.radians(20))
_LEAST_SHARE = 0.01
_ON_EDGE = 1e-6  # of the size


class RestingPose(NamedTuple):
    """`rotation` turns the solid so that z is up. `share` is of the drops that end so."""

    rotation: Floats
    share: float


def resting_poses(mesh: Mesh) -> list[RestingPose]:
    """Likeliest first. The weight is taken to lie evenly on the surface, which may be open."""
    from scipy.spatial import ConvexHull

    triangles = mesh.triangles
    crossed = area_vectors(triangles)
    center = np.average(triangles.mean(axis=1), axis=0, weights=np.linalg.norm(crossed, axis=1))
    points = np.unique(triangles.reshape(-1, 3), axis=0) - center
    hull = ConvexHull(points, qhull_options="QJ")
    normals, heights = hull.equations[:, :3], np.maximum(-hull.equations[:, 3], 1e-12)
    lowest = _ON_EDGE * float(np.ptp(points))

    def face_under(down: Floats) -> int:
        return int((normals @ down / heights).argmax())

    # It tips onto the face under its centre, until that is the one that it lies on.
    faces, drops = np.unique([face_under(down) for down in _DROPS], return_counts=True)
    counts: dict[int, int] = {}
    for face, count in zip(faces.tolist(), drops.tolist(), strict=True):
        at = face
        while heights[below := face_under(normals[at])] < heights[at] - lowest:
            at = below
        counts[at] = counts.get(at, 0) + count
    merged: dict[int, int] = {}
    for face in sorted(counts, key=lambda face: -counts[face]):
        same = next((kept for kept in merged if normals[kept] @ normals[face] > _SAME_SIDE), face)
        merged[same] = merged.get(same, 0) + counts[face]
    poses = [RestingPose(frame_along(-normals[at]).T, n / len(_DROPS)) for at, n in merged.items()]
    return sorted((one for one in poses if one.share >= _LEAST_SHARE), key=lambda one: -one.share)
