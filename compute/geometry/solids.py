"""Things that rays can hit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.raycast import box_tree, cast_superellipsoid, cast_triangles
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

_trees: WeakKeyDictionary[Solid, tuple[Floats, Floats]] = WeakKeyDictionary()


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
            box = np.array([[-solid.size, solid.size]], dtype=float)
            rays = _plain(back.apply(origins)), _plain(back.rotate(directions))
            cast_superellipsoid(box, _plain(solid.shape), *rays, ranges, normals)
            return ranges, solid.pose.rotate(normals)
        case _:
            if solid not in _trees:
                mesh = solid if isinstance(solid, Mesh) else solid.mesh(_TAPERED_RINGS)
                _trees[solid] = box_tree(mesh.triangles)
            boxes, triangles = _trees[solid]
            rays, pending = (_plain(origins), _plain(directions)), np.empty(64, np.int64)
            cast_triangles(boxes, triangles.reshape(-1, 3), *rays, ranges, normals, pending)
    return ranges, normals


def _plain(array: Floats) -> Floats:
    return np.array(array, dtype=float, order="C")
