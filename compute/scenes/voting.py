"""Point pairs vote for poses (Drost and others, CVPR 2010).

A seed is a pixel. Its pairs with other pixels each vote for the landmark of a surface that the seed
may be, and for the turn about its normal. The pairs are described once for the whole library.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.models.pair_table import DISTANCES, KEYS, pair_key
from beliefscan.compute.models.surface import LANDMARKS, Surface
from beliefscan.compute.scenes.image import CONVERGENCE, PIXEL, SHAPE, pixel_at
from beliefscan.compute.scenes.patches import CREASE, PROBES, Patches
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.lanes import WIDTH, Rows, scratch, splat, where
from beliefscan.compute.simd.vectors import (
    Vector,
    along,
    cross,
    dot,
    minus,
    normalized,
    perpendicular,
    scaled,
    vector_at,
)

TALLY_ROWS = LANDMARKS // WIDTH * 32

_TURNS = 32
_AROUND = 160  # partners on a spiral about the seed, besides those in its own patch
_MOST_VOTES = 40  # of one pair; a pair that is like more says little
_OTHER_PATCH = 0.5  # what a vote counts if its pair may span two objects
_SHORTEST, _LONGEST_ACROSS = 0.08, 0.7  # diameters: any pair, and one that leaves its patch
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))

_ballots: WeakKeyDictionary[Surface, Ints] = WeakKeyDictionary()


class Seeds(NamedTuple):
    """Attributes:
    patches: (R,) that each lies in.
    frames: (R, 6) its point and its normal.
    pairs: (R, M, 4) float32 length, key of the angles, turn and weight; zero where unused.
    """

    patches: Ints
    frames: Floats
    pairs: Floats


def seeds_at(patches: Patches, labels: Ints, pixels: Ints, smallest: float, widest: float) -> Seeds:
    """With pairs that suit objects from `smallest` to `widest` mm. `labels` leave out claims."""
    image, count = patches.image, len(pixels)
    seeds = Seeds(
        labels[pixels].astype(np.int64),
        np.empty((count, 6)),
        np.zeros((count, PROBES + _AROUND, 4), np.float32),
    )
    radii = np.linspace((0.1 * smallest) ** 0.5, (0.6 * widest) ** 0.5, _AROUND) ** 2
    pixel_arrays = image.points, image.normals, labels
    _pair_up(pixel_arrays, image.gauges, patches.probes, pixels, radii, seeds.frames, seeds.pairs)
    return seeds


def ballots_of(surface: Surface) -> Ints:
    """For each filed pair of the surface: its first landmark times `_TURNS`, plus its turn."""
    if surface not in _ballots:
        _ballots[surface] = np.empty(surface.pairs.starts[KEYS], np.uint16)
        _fill_ballots(surface.pairs.landmarks, surface.pairs.pairs, _ballots[surface])
    return _ballots[surface]


@inlined
def _turn_of(line: Vector, normal: Vector) -> float:
    """From 0 to `_TURNS`, about the normal."""
    right = perpendicular(normal)
    angle = math.atan2(dot(line, cross(normal, right)), dot(line, right))
    return (angle / math.tau + 0.5) * _TURNS


@kernel
def _fill_ballots(landmarks: Floats, pairs: Ints, ballots: Ints) -> None:
    for at in range(len(ballots)):
        i, j = pairs[at] // len(landmarks), pairs[at] % len(landmarks)
        line = minus(vector_at(landmarks, j, 0), vector_at(landmarks, i, 0))
        ballots[at] = i * _TURNS + int(_turn_of(line, vector_at(landmarks, i, 3)) + 0.5) % _TURNS


@inlined
def _steady_normal(normals: Floats, labels: Ints, pixel: int, columns: int) -> Vector:
    own, mean = vector_at(normals, pixel, 0), (0.0, 0.0, 0.0)
    for row in range(pixel - 2 * columns, pixel + 3 * columns, 2 * columns):
        for other in range(row - 2, row + 3, 2):
            if labels[other] == labels[pixel] and dot(vector_at(normals, other, 0), own) > 0.8:
                mean = along(mean, vector_at(normals, other, 0), 1.0)
    return normalized(mean)


@kernel
def _pair_up(
    image: tuple[Floats, Floats, Ints],
    gauges: Floats,
    probes: Ints,
    pixels: Ints,
    radii: Floats,
    frames: Floats,
    pairs: Floats,
) -> None:
    points, normals, labels = image
    columns = int(gauges[SHAPE + 1])
    for seed in range(len(pixels)):
        pixel, count = pixels[seed], 0
        point, normal = vector_at(points, pixel, 0), _steady_normal(normals, labels, pixel, columns)
        for k in range(3):
            frames[seed, k], frames[seed, 3 + k] = point[k], normal[k]
        per_mm = 1 / (gauges[PIXEL] * (1 + gauges[CONVERGENCE] * point[2]))
        for at in range(PROBES + len(radii)):
            if at < PROBES:
                other = probes[labels[pixel], at]
            else:
                reach, angle = radii[at - PROBES] * per_mm, _GOLDEN_ANGLE * at + seed
                u = pixel // columns + 0.5 + reach * math.cos(angle)
                other = pixel_at(gauges, u, pixel % columns + 0.5 + reach * math.sin(angle))
            if labels[other] >= CREASE and other != pixel:
                line = scaled(minus(vector_at(points, other, 0), point), np.float64(1.0))
                key = pair_key(line, normal, _steady_normal(normals, labels, other, columns), 1e30)
                pair = pairs[seed, count]
                pair[0], pair[1], pair[2] = math.sqrt(dot(line, line)), key, _turn_of(line, normal)
                pair[3], count = 1.0 if labels[other] == labels[pixel] else _OTHER_PATCH, count + 1


@helper
def vote(
    pairs: Floats,
    normal: Vector,
    table: tuple[Floats, Ints, Ints, float],
    tally: Rows,
    poses: Floats,
) -> None:
    """Fill (WIDTH, 12) poses from about the seed to the model, each the best of its landmarks.

    `table` is the surface's landmarks, starts, ballots and diameter.
    """
    landmarks, starts, ballots, diameter = table
    for row in range(TALLY_ROWS):
        tally[row] = 0.0
    for at in range(len(pairs)):
        length, weight = pairs[at, 0] / diameter, pairs[at, 3]
        if not _SHORTEST < length < (1.0 if weight == 1 else _LONGEST_ACROSS):
            continue
        key = int(pairs[at, 1]) + int(length * DISTANCES) * (KEYS // DISTANCES)
        first, spare = starts[key], starts[key + 1] - starts[key] - _MOST_VOTES
        first += at * 7919 % spare if spare > 0 else 0
        turn = int(pairs[at, 2] + 0.5)
        for entry in range(first, min(first + _MOST_VOTES, starts[key + 1])):
            ballot = int(ballots[entry])
            row = (ballot >> 9 << 5) + ((ballot - turn) & 31)
            tally[row, (ballot >> 5) & 15] += weight
    peaks, most, best = scratch(1), splat(-1.0), splat(0.0)
    for row in range(TALLY_ROWS):
        first = row >> 5 << 5
        votes = tally[row] + 0.6 * (tally[first + (row + 1 & 31)] + tally[first + (row - 1 & 31)])
        most, best = where(votes > most, votes, most), where(votes > most, row, best)
    peaks[0], right = best, perpendicular(normal)
    up = cross(normal, right)
    for lane in range(WIDTH):
        row = int(peaks[0, lane])
        landmark, angle = (row >> 5) * WIDTH + lane, (row & 31) * math.tau / _TURNS
        own = vector_at(landmarks, landmark, 3)
        own_right = perpendicular(own)
        own_right = along(
            scaled(own_right, math.cos(angle)), cross(own, own_right), math.sin(angle)
        )
        own_up = cross(own, own_right)
        for i in range(3):
            turned = along(along(scaled(right, own_right[i]), up, own_up[i]), normal, own[i])
            for j in range(3):
                poses[lane, 3 * i + j] = turned[j]
            poses[lane, 9 + i] = landmarks[landmark, i]
