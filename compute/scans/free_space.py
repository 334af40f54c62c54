"""A picture of where a scan shows that nothing is."""

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.simd.jit import inlined, kernel
from beliefscan.compute.simd.lanes import Lanes, Rows, clip, floor, gather, maximum, sqrt

# Entries of `FreeSpace.gauges`.
CORNER = 0  # two entries
SHAPE = 2  # two entries
PIXEL = 4
CONVERGENCE = 5  # one over the sensor's distance
SLACK = 6

# A pixel's channels.
NEAR_U, NEAR_V = 0, 1  # the nearest ray that is not clear
KNOWN = 2  # 1 where lying far from that ray means lying in empty space, else 0
IS_HIT = 3  # 1 if that ray is a hit, 0 if it is invalid

_FAR = 1e9
_MOST_PIXELS = 5000
_MARGIN = 4  # pixels
_SLACK_PER_GAP = 1.7
_WIDEST_GAP = 3.0  # pitches; a wider one is a hole or a bay


@dataclass(frozen=True, eq=False)
class FreeSpace:
    """A flat float32 (U, V, 4) image over lateral positions: where rays cross z = 0.

    A surface may reach `slack` mm beyond the nearest hit without any ray meeting it.
    """

    pixels: Floats
    gauges: Floats

    @property
    def slack(self) -> float:
        return float(self.gauges[SLACK])


NOTHING_KNOWN = FreeSpace(
    np.array([0, 0, 0, 0], np.float32), np.array([0, 0, 1, 1, 1, 0, 1], np.float32)
)


def map_free_space(
    hits: Floats, clear: Floats | None, invalid: Floats | None, convergence: float, pitch: float
) -> FreeSpace:
    """From (N, 3) hits and ray ends, in a frame whose rays run along +z about `pitch` apart."""
    marks = _lateral(hits, convergence)
    low, high = marks[:2].min(axis=1), marks[:2].max(axis=1)
    pixel = max(pitch / 2, math.sqrt(np.prod(high - low) / _MOST_PIXELS), max(high - low) / 300)
    margin = _MARGIN if clear is None else 3 * _MARGIN
    shape = ((high - low) // pixel).astype(int) + 2 * margin + 1
    gauges = np.array([*(low - margin * pixel), *shape, pixel, convergence, 0], np.float32)
    marks[2] = 1
    if invalid is not None:
        blind = _lateral(invalid, convergence)
        blind[2] = 0
        marks = np.hstack([marks, blind])
    image, gaps = _nearest_marks(marks, gauges)
    distances = image[..., KNOWN].copy()
    gaps = np.sort(gaps[gaps < _WIDEST_GAP * max(pitch, pixel)])
    gap = gaps[len(gaps) * 2 // 3] if len(gaps) > 4 else 0.6 * pitch
    gauges[SLACK] = slack = max(_SLACK_PER_GAP * gap, 1.2 * pixel)
    image[..., KNOWN] = 1
    if clear is not None:
        passing = _nearest_marks(_lateral(clear, convergence), gauges)[0][..., KNOWN]
        image[..., KNOWN] = passing < np.minimum(distances, (1.5 * slack) ** 2)
    # A blind region that reaches the picture's border may go on beyond it.
    for border in (image[0], image[-1], image[:, 0], image[:, -1]):
        border[border[:, IS_HIT] == 0, KNOWN] = 0
    return FreeSpace(image.ravel(), gauges)


@inlined
def look_up(
    pixels: Rows, gauges: Floats, x: Lanes, y: Lanes, z: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """For points: the lateral distance from the hits where that is known, and its gradient."""
    shrink = 1.0 / maximum(1.0 + gauges[CONVERGENCE] * z, 0.05)
    u, v, per_pixel = x * shrink, y * shrink, 1.0 / gauges[PIXEL]
    column = floor(clip((u - gauges[CORNER]) * per_pixel, 0.0, gauges[SHAPE] - 1))
    row = floor(clip((v - gauges[CORNER + 1]) * per_pixel, 0.0, gauges[SHAPE + 1] - 1))
    at = 4.0 * (column * gauges[SHAPE + 1] + row)
    u, v = u - gather(pixels, at + NEAR_U), v - gather(pixels, at + NEAR_V)
    distance = sqrt(u * u + v * v + 1e-12)
    per_distance = 1.0 / distance
    return distance * gather(pixels, at + KNOWN), u * per_distance, v * per_distance


def _lateral(points: Floats, convergence: float) -> Floats:
    marks = np.array(points.T, np.float32, order="C")
    marks[:2] /= np.maximum(1 + np.float32(convergence) * marks[2], 0.05)
    return marks


def _nearest_marks(marks: Floats, gauges: Floats) -> tuple[Floats, Floats]:
    """An image with squared distances for KNOWN, and the radii of the gaps between the marks."""
    image = np.full((int(gauges[SHAPE]), int(gauges[SHAPE + 1]), 4), _FAR, np.float32)
    gaps = np.empty(image.size // 4, np.float32)
    return image, gaps[: _spread_marks(marks, gauges, image, gaps)]


@kernel
def _spread_marks(marks: Floats, gauges: Floats, image: Floats, gaps: Floats) -> int:
    columns, rows, pixel = image.shape[0], image.shape[1], gauges[PIXEL]
    first_u, first_v = gauges[CORNER] + pixel / 2, gauges[CORNER + 1] + pixel / 2
    for mark in range(marks.shape[1]):
        u, v = marks[0, mark], marks[1, mark]
        column, row = (u - gauges[CORNER]) / pixel, (v - gauges[CORNER + 1]) / pixel
        if 0 <= column < columns and 0 <= row < rows:
            i, j = int(column), int(row)
            squared = (u - first_u - i * pixel) ** 2 + (v - first_v - j * pixel) ** 2
            if squared < image[i, j, KNOWN]:
                image[i, j, NEAR_U], image[i, j, NEAR_V], image[i, j, KNOWN] = u, v, squared
                image[i, j, IS_HIT] = marks[2, mark]
    # Two sweeps, in which each pixel takes over a neighbour's mark if that is nearer.
    for way in (1, -1):
        for across in range(columns):
            i = across if way > 0 else columns - 1 - across
            before = min(max(i - way, 0), columns - 1)
            for down in range(rows):
                j = down if way > 0 else rows - 1 - down
                u, v = first_u + i * pixel, first_v + j * pixel
                least, from_i, from_j = image[i, j, KNOWN], i, j
                for di, dj in ((before, -1), (before, 0), (before, 1), (i, -way)):
                    k = min(max(j + dj, 0), rows - 1)
                    squared = (u - image[di, k, NEAR_U]) ** 2 + (v - image[di, k, NEAR_V]) ** 2
                    if squared < least:
                        least, from_i, from_j = squared, di, k
                image[i, j, NEAR_U] = image[from_i, from_j, NEAR_U]
                image[i, j, NEAR_V] = image[from_i, from_j, NEAR_V]
                image[i, j, IS_HIT] = image[from_i, from_j, IS_HIT]
                image[i, j, KNOWN] = least
    count = 0
    for i in range(1, columns - 1):
        for j in range(1, rows - 1):
            widest = image[i, j, KNOWN]
            for di in range(i - 1, i + 2):
                for dj in range(j - 1, j + 2):
                    widest = max(widest, image[di, dj, KNOWN])
            if widest == image[i, j, KNOWN]:
                gaps[count] = math.sqrt(widest)
                count += 1
    return count
