"""Regions of a surface that end at concave boundaries and at gaps (Arbel, section 7.2.3).

Two patches conflict if one stands above the other's plane. Regions grow while few of their patches
conflict, however far apart those lie, so a break in a faint crease does not let them leak.
"""

import math

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.parts.patches import LEVER, MIDDLE, NORMAL, SCATTER, PlanarPatches
from beliefscan.compute.simd.jit import kernel

_GENTLE = 0.1  # radians of concavity that make no boundary
_SURE = 2.0  # standard errors
_PER_PATCH, _PER_PAIR = 0.9, 0.005  # conflicts that a join may bring
_SMOOTH = 0.8  # cosine between touching normals


def convex_regions(patches: PlanarPatches) -> Ints:
    """(N,) a label for each point."""
    return _regions(patches, 1.0, -math.inf)


def hollow_regions(patches: PlanarPatches) -> Ints:
    """(N,) labels of regions that curve smoothly inward, like the inside of a cup."""
    return _regions(patches, -1.0, _SMOOTH)


def conflicts(patches: PlanarPatches, side: float = 1.0) -> Floats:
    """(M, M) ones where either patch stands clear of the other's plane, on the given side."""
    found = np.empty((len(patches.planes),) * 2, np.float32)
    _find_conflicts(np.array(patches.planes.T, np.float32, order="C"), side, found)
    return np.maximum(found, found.T)


def _regions(patches: PlanarPatches, side: float, least_cosine: float) -> Ints:
    planes, pairs = patches.planes, patches.pairs
    normals = planes[:, NORMAL:SCATTER]
    cosines = np.einsum("ij,ij->i", normals[pairs[:, 0]], normals[pairs[:, 1]])
    doubt = (planes[:, SCATTER] / planes[:, LEVER])[pairs].sum(axis=1) - cosines
    order, labels = doubt.argsort(), np.arange(len(planes))
    joins = pairs[order[cosines[order] > least_cosine]]
    _join(joins, conflicts(patches, side), np.ones(len(planes)), labels)
    return labels[patches.owners]


@kernel
def _find_conflicts(planes: Floats, side: float, found: Floats) -> None:
    for i in range(len(found)):
        x, y, z = planes[MIDDLE, i], planes[MIDDLE + 1, i], planes[MIDDLE + 2, i]
        a, b, c = planes[NORMAL, i], planes[NORMAL + 1, i], planes[NORMAL + 2, i]
        slope = np.float32(_GENTLE + _SURE * planes[SCATTER, i] / planes[LEVER, i])
        facing, scatter = np.float32(side), planes[SCATTER, i]
        for j in range(len(found)):
            u, v, w = planes[MIDDLE, j] - x, planes[MIDDLE + 1, j] - y, planes[MIDDLE + 2, j] - z
            height = facing * (a * u + b * v + c * w) - max(scatter, planes[SCATTER, j])
            found[i, j] = height * abs(height) > slope * slope * (u * u + v * v + w * w)


@kernel
def _join(pairs: Ints, between: Floats, sizes: Floats, labels: Ints) -> None:
    """Join regions along the pairs, in order. `between` sums the conflicts of whole regions."""
    for at in range(len(pairs)):
        kept, gone = labels[pairs[at, 0]], labels[pairs[at, 1]]
        allowed = _PER_PATCH * min(sizes[kept], sizes[gone]) + _PER_PAIR * sizes[kept] * sizes[gone]
        if kept == gone or between[kept, gone] > allowed:
            continue
        sizes[kept] += sizes[gone]
        for patch in range(len(labels)):
            between[kept, patch] += between[gone, patch]
            between[patch, kept] = between[kept, patch]
            if labels[patch] == gone:
                labels[patch] = kept
