"""A surface's pairs of oriented points, filed by their point-pair feature (Drost et al., 2010)."""

import math
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.simd.jit import inlined, kernel
from beliefscan.compute.simd.vectors import Vector, dot, minus, vector_at

DISTANCES, _ANGLES = 16, 9
KEYS = DISTANCES * _ANGLES**3


class PairTable(NamedTuple):
    """The pairs with key k are `pairs[starts[k] : starts[k + 1]]`, in no particular order.

    Attributes:
        landmarks: (L, 6) points, and normals that are averaged over their surroundings.
        pairs: Each is L times its first landmark's number, plus its second's.
    """

    landmarks: Floats
    starts: Ints
    pairs: Ints
    diameter: float


def build_pair_table(samples: Floats, count: int, diameter: float, area: float) -> PairTable:
    """Over the first `count` of (N, 6) samples of a surface of that area."""
    points, normals = samples[:, :3], samples[:, 3:]
    lengths = np.vecdot(points, points)
    squared = lengths[:count, None] + lengths - 2 * points[:count] @ points.T
    weights = (squared < 0.5 * area / count) & (normals[:count] @ normals.T > 0.5)
    smoothed = unit(weights.astype(np.float32) @ normals + 1e-3 * normals[:count])
    landmarks = np.hstack([points[:count], smoothed], dtype=float)
    starts, pairs = np.zeros(KEYS + 2, np.int32), np.empty(count * count, np.uint16)
    _file_pairs(landmarks, diameter, np.empty(count * count, np.int32), starts, pairs)
    return PairTable(landmarks, starts, pairs, diameter)


@inlined
def _angle_bin(cosine: float) -> int:
    return min(int(math.acos(min(max(cosine, -1.0), 1.0)) * (_ANGLES / math.pi)), _ANGLES - 1)


@inlined
def pair_key(line: Vector, first: Vector, second: Vector, diameter: float) -> int:
    """For the line between two points, and their normals; -1 if it is longer than the object."""
    length = math.sqrt(dot(line, line)) + 1e-9
    if not length < diameter:
        return -1
    key = int(length / diameter * DISTANCES) * _ANGLES + _angle_bin(dot(first, second))
    key = key * _ANGLES + _angle_bin(dot(first, line) / length)
    return key * _ANGLES + _angle_bin(dot(second, line) / length)


@kernel
def _file_pairs(landmarks: Floats, diameter: float, keys: Ints, starts: Ints, pairs: Ints) -> None:
    count = len(landmarks)
    for pair in range(len(keys)):
        i, j = pair // count, pair % count
        line = minus(vector_at(landmarks, j, 0), vector_at(landmarks, i, 0))
        key = pair_key(line, vector_at(landmarks, i, 3), vector_at(landmarks, j, 3), diameter)
        keys[pair] = key if i != j else -1
        starts[keys[pair] + 2] += keys[pair] >= 0
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for step in range(len(keys)):
        pair = step * 40_507 % len(keys)  # a prime, so that a key's first few are spread out
        if keys[pair] >= 0:
            pairs[starts[keys[pair] + 1]] = pair
            starts[keys[pair] + 1] += 1
