"""Triangles that cover a mesh's polygons, convex or not."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import area_vectors
from beliefscan.compute.geometry.pose import frame_along


def triangulate(points: Floats, polygons: NDArray[Any] | Sequence[Any]) -> Ints:
    """(F, 3) triangles that wind as their polygons do. Each polygon lists indices of points."""
    if isinstance(polygons, np.ndarray):
        groups = [polygons.astype(int)]
    else:
        by_size = defaultdict(list)
        for polygon in polygons:
            by_size[len(polygon)].append(polygon)
        groups = [np.array(group, dtype=int) for group in by_size.values()]
    triangles = [np.empty((0, 3), dtype=int)]
    for group in (group for group in groups if group.shape[1] >= 3):
        check_corners(group, len(points))
        triangles += [group] if group.shape[1] == 3 else _split(points, group)
    return np.concatenate(triangles)


def check_corners(faces: Ints, vertex_count: int) -> None:
    if faces.size and (faces.min() < 0 or faces.max() >= vertex_count):
        raise InputError("its faces use vertices that are missing. Export it again")


def _split(points: Floats, polygons: Ints) -> list[Ints]:
    """A fan covers a polygon exactly if none of its triangles is turned over."""
    fan = [[0, at - 1, at] for at in range(2, polygons.shape[1])]
    fans = polygons[:, fan]
    with np.errstate(invalid="ignore", over="ignore"):  # scans mark missing ranges in corners
        areas = area_vectors(points[fans])
        normals = areas.sum(axis=1)
        folds = (np.vecdot(areas, normals[:, None]) < 0).any(axis=1)
        folds &= np.isfinite(np.vecdot(normals, normals))
    clipped = [_clip_ears(points, polygons[at], normals[at]) for at in np.flatnonzero(folds)]
    return [fans[~folds].reshape(-1, 3), *clipped]


def _clip_ears(points: Floats, polygon: Ints, normal: Floats) -> Ints:
    from mapbox_earcut import triangulate_float64

    outline = (points[polygon] - points[polygon[0]]) @ frame_along(normal)[:, :2]
    corners = triangulate_float64(outline, np.array([len(polygon)], dtype=np.uint32))
    triangles: Ints = polygon[corners.reshape(-1, 3)]
    return triangles if area_vectors(points[triangles]).sum(0) @ normal > 0 else triangles[:, ::-1]
