"""What a point's neighbours tell about a cloud: its spacing, normals and roughness."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

import numpy as np

from beliefscan.compute.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.spatial import KDTree

Rows = TypeVar("Rows", Floats, Ints)


def tree_of(points: Floats) -> KDTree:
    """A search tree over (N, D) points, with the settings that build it fastest."""
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False, compact_nodes=False)


def nearest(tree: KDTree, points: Floats, count: int) -> tuple[Floats, Ints]:
    """(N, K) distances and indices, nearest first. K is `count`, or less in a smaller tree."""
    distances, indices = tree.query(points, range(1, min(count, tree.n) + 1))
    return np.asarray(distances), np.asarray(indices)


def closest(tree: KDTree, points: Floats) -> tuple[Floats, Ints]:
    """(N,) distances to the nearest point of the tree, and its indices."""
    distances, indices = nearest(tree, points, 1)
    return distances[:, 0], indices[:, 0]


def sample(points: Rows, most: int) -> Rows:
    """At most so many of the rows, the same ones each time. A stride would follow raster lines."""
    if len(points) <= most:
        return points
    return points[np.random.default_rng(0).choice(len(points), most, replace=False)]


def spacing(tree: KDTree) -> float:
    """The side of the square that each point of a surface has to itself, typically."""
    distances, _ = nearest(tree, sample(tree.data, 500), 13)
    return float(np.median(distances[:, -1]) * np.sqrt(np.pi / distances.shape[1]))


def voxel_means(points: Floats, size: float) -> tuple[Floats, Ints]:
    """The (M, 3) means of the points in each occupied cube, and each point's index among them."""
    x, y, z = ((axis - axis.min()) // size for axis in points.T)
    keys = (x * (y.max() + 1) + y) * (z.max() + 1) + z
    _, owners, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(owners, axis) / counts for axis in points.T]), owners


def local_planes(tree: KDTree, at: Floats, count: int) -> tuple[Floats, Floats]:
    """(N, 3) normals, of either sign, and (N,) RMS scatter of the `count` points around each."""
    near = tree.data[nearest(tree, at, count)[1]]
    near -= near.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(near.transpose(0, 2, 1) @ near)
    return axes[:, :, 0], np.sqrt(np.maximum(variances[:, 0], 0) / max(near.shape[1] - 3, 1))
