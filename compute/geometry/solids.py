"""Things that rays can hit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.bvh import build_bvh, first_hits
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.raycast import cast_superellipsoid
from beliefscan.compute.geometry.superellipsoid import Superellipsoid

_TAPERED_RINGS = 96


@dataclass(frozen=True, eq=False)
class Placed:
    """A solid at a pose. Unlike a moved mesh, it reuses the solid's search tree."""

    solid: Solid
    pose: Pose


@dataclass(frozen=True, eq=False)
class Group:
    """The union of several solids."""

    solids: Sequence[Solid]


Solid = Superellipsoid | Mesh | Placed | Group

_trees: WeakKeyDictionary[Solid, _Triangles] = WeakKeyDictionary()


def as_mesh(solid: Solid) -> Mesh:
    """The solid's surface as triangles. A group's members keep their buried faces."""
    match solid:
        case Mesh():
            return solid
        case Superellipsoid():
            return solid.mesh()
        case Placed():
            return as_mesh(solid.solid).moved(solid.pose)
        case Group():
            return Mesh.joined([as_mesh(member) for member in solid.solids])


def cast(solid: Solid, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Follow rays to their first hit.

    `origins` and unit `directions` are (N, 3), or one of them (3,). Returns (N,) ranges, infinite
    for a miss, and (N, 3) unit normals that face the ray, zero for a miss.
    """
    origins, directions = np.broadcast_arrays(np.atleast_2d(origins), np.atleast_2d(directions))
    ranges, normals = _cast(solid, origins, directions)
    facing = np.where(np.einsum("ij,ij->i", normals, directions) > 0, -1.0, 1.0)
    return ranges, normals * (facing / np.maximum(np.linalg.norm(normals, axis=1), 1e-300))[:, None]


def _cast(solid: Solid, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
    ranges, normals = np.full(len(origins), np.inf), np.zeros((len(origins), 3))
    match solid:
        case Placed():
            back = solid.pose.inverse()
            ranges, found = _cast(solid.solid, back.apply(origins), back.rotate(directions))
            return ranges, solid.pose.rotate(found)
        case Group():
            for member in solid.solids:
                reach, found = _cast(member, origins, directions)
                nearer = reach < ranges
                ranges[nearer], normals[nearer] = reach[nearer], found[nearer]
        case Superellipsoid() if not solid.taper.any():
            back = solid.pose.inverse()
            rays = _plain(back.apply(origins)), _plain(back.rotate(directions))
            cast_superellipsoid(_plain(solid.size), _plain(solid.shape), *rays, ranges, normals)
            return ranges, solid.pose.rotate(normals)
        case _:
            if solid not in _trees:
                mesh = solid if isinstance(solid, Mesh) else solid.mesh(_TAPERED_RINGS)
                _trees[solid] = _Triangles(mesh.triangles)
            return _trees[solid].cast(origins, directions)
    return ranges, normals


class _Triangles:
    """The tree, which is float32, only finds the triangle. The range comes from its exact plane."""

    def __init__(self, corners: Floats) -> None:
        self._center = (corners.min(axis=(0, 1)) + corners.max(axis=(0, 1))) / 2
        corners = corners - self._center
        self._radius = 1.01 * float(np.linalg.norm(corners, axis=2).max())
        self._tree, order = build_bvh(corners)
        first, second, third = corners[order].transpose(1, 0, 2)
        self._normals = np.cross(second - first, third - first)
        self._heights = np.vecdot(self._normals, first)

    def cast(self, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
        origins = origins - self._center
        approach = np.maximum(-np.vecdot(origins, directions) - self._radius, 0)
        rough, numbers = first_hits(
            self._tree, origins + approach[:, None] * directions, directions
        )
        ranges, normals = rough + approach, self._normals[numbers] * (numbers >= 0)[:, None]
        slopes = np.vecdot(normals, directions)
        is_steep = np.abs(slopes) > 1e-3 * np.linalg.norm(normals, axis=1)
        heights = self._heights[numbers] - np.vecdot(normals, origins)
        return np.divide(heights, slopes, out=ranges, where=is_steep), normals


def _plain(array: Floats) -> Floats:
    return np.array(array, dtype=float, order="C")
