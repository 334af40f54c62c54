"""Which points of a cloud are neighbours on its surface."""

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.simd.jit import kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    any_lane,
    maximum,
    minimum,
    rows_of,
    scratch,
    smallest,
    splat,
    where,
)

NEIGHBOURS = 16

_LONGEST_LINK = 3.0  # in typical neighbourhood radii; strays lie further apart
_MUTUAL = 1.3  # how far past its own neighbourhood a point accepts a link


def link(points: Floats) -> Ints:
    """(N, NEIGHBOURS) indices, nearest first and so the point itself; -1 across a gap.

    Needs at least NEIGHBOURS points. It is fast if neighbours in space tend to follow each other.
    """
    count = len(points)
    padded = np.concatenate([points, np.repeat(points[-1:], -count % WIDTH, axis=0)])
    blocks = padded.reshape(-1, WIDTH, 3).transpose(0, 2, 1).astype(np.float32).ravel()
    indices = np.empty((len(padded), NEIGHBOURS), np.int32)
    squares = np.empty(indices.shape, np.float32)
    _nearest(blocks, count, indices, squares)
    indices, squares = indices[:count], squares[:count]
    reach = squares[:, -1]
    accepted = np.minimum(_MUTUAL**2 * reach, _LONGEST_LINK**2 * np.median(reach))
    accepted[reach == 0] = -1  # a heap of identical points is no surface
    indices[squares > accepted.take(indices)] = -1
    return indices


@kernel
def _nearest(blocks: Floats, count: int, indices: Ints, squares: Floats) -> None:
    """Sixteen points at a time keep sorted lists, and skip blocks whose box is out of reach."""
    rows, block_count = rows_of(blocks), len(indices) // WIDTH
    boxes, best, found = scratch(block_count), scratch(NEIGHBOURS), scratch(NEIGHBOURS)
    for block in range(block_count):
        for k in range(3):
            boxes[block, k] = smallest(rows[3 * block + k])
            boxes[block, 3 + k] = -smallest(-rows[3 * block + k])
    for block in range(block_count):
        for rank in range(NEIGHBOURS):
            best[rank], found[rank] = 1e30, 0.0
        for step in range(2 * block_count):
            other = block + (step + 1) // 2 * (1 if step & 1 else -1)
            if not 0 <= other < block_count:
                continue
            square = splat(0.0)
            for k in range(3):
                here = rows[3 * block + k]
                gap = maximum(maximum(boxes[other, k] - here, here - boxes[other, 3 + k]), 0.0)
                square += gap * gap
            if not any_lane(square < best[NEIGHBOURS - 1]):
                continue
            for lane in range(min(WIDTH, count - other * WIDTH)):
                square, index = splat(0.0), splat(other * WIDTH + lane)
                for k in range(3):
                    gap = rows[3 * block + k] - rows[3 * other + k, lane]
                    square += gap * gap
                if any_lane(square < best[NEIGHBOURS - 1]):
                    for rank in range(NEIGHBOURS):
                        held, holder = best[rank], found[rank]
                        nearer = square < held
                        best[rank], square = minimum(square, held), maximum(square, held)
                        found[rank] = where(nearer, index, holder)
                        index = where(nearer, holder, index)
        for lane in range(WIDTH):
            for rank in range(NEIGHBOURS):
                indices[block * WIDTH + lane, rank] = int(found[rank, lane])
                squares[block * WIDTH + lane, rank] = best[rank, lane]


def links_among(links: Ints, chosen: Ints) -> Ints:
    """The links between the chosen points alone, numbered by their places in `chosen`."""
    places = np.full(len(links) + 1, -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    return places.take(links[chosen])
