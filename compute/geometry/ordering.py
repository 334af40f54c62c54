"""Orders of points: in compact groups, and spread out."""

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.simd.jit import helper, kernel
from beliefscan.compute.simd.lanes import WIDTH


def kd_order(points: Floats, leaves: int = 0) -> Ints:
    """The order of a k-d tree over (N, 3) points.

    With `leaves` a power of two, leaf b holds the entries from b N / leaves on. Otherwise every
    aligned run of WIDTH, of WIDTH squared and so on is a node.
    """
    order = np.arange(len(points))
    _split(np.ascontiguousarray(points, np.float32), order, leaves, np.empty((64, 2), np.int64))
    return order


def farthest_first(points: Floats, count: int) -> Ints:
    """Indices of (N, D) points, each as far as can be from those before it."""
    chosen = np.empty(count, np.int64)
    centered = np.ascontiguousarray((points - points.mean(axis=0)).T, np.float32)
    _spread(centered, np.empty((2, len(points)), np.float32), chosen)
    return chosen


@helper
def _select(points: Floats, order: Ints, low: int, high: int, middle: int) -> None:
    """Bring the entries below `middle` to one side of the others, along the longest extent."""
    axis, longest = 0, -1.0
    for k in range(3):
        least = most = points[order[low], k]
        for i in range(low, high):
            least, most = min(least, points[order[i], k]), max(most, points[order[i], k])
        if most - least > longest:
            axis, longest = k, most - least
    high -= 1
    while low < high:
        pivot, i, j = points[order[middle], axis], low, high
        while i <= j:
            while points[order[i], axis] < pivot:
                i += 1
            while points[order[j], axis] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        low, high = (i if j < middle else low), (j if middle < i else high)


@kernel
def _split(points: Floats, order: Ints, leaves: int, pending: Ints) -> None:
    count = len(points)
    pending[0, 0], pending[0, 1], waiting = 0, leaves or -(-count // WIDTH), 1
    while waiting:
        waiting -= 1
        first, last = pending[waiting, 0], pending[waiting, 1]
        if last - first < 2:
            continue
        if leaves:
            half = (first + last) // 2
            low, middle, high = (
                first * count // leaves,
                half * count // leaves,
                last * count // leaves,
            )
        else:
            group = 1
            while group * WIDTH < last - first:
                group *= WIDTH
            half = first + (last - first + group) // (2 * group) * group
            low, middle, high = first * WIDTH, half * WIDTH, min(last * WIDTH, count)
        _select(points, order, low, high, middle)
        pending[waiting, 1], pending[waiting + 1, 0], pending[waiting + 1, 1] = half, half, last
        waiting += 2


@kernel
def _spread(columns: Floats, work: Floats, chosen: Ints) -> None:
    gaps, squared = work[0], work[1]
    for step in range(-1, len(chosen) - 1):
        for i in range(len(squared)):
            squared[i] = 0.0
        for k in range(len(columns)):
            origin = columns[k, chosen[step]] if step >= 0 else np.float32(0.0)
            for i in range(len(squared)):
                squared[i] += (columns[k, i] - origin) ** 2
        farthest = 0
        for i in range(len(gaps)):
            gaps[i] = squared[i] if step <= 0 else min(gaps[i], squared[i])
            if gaps[i] > gaps[farthest]:
                farthest = i
        chosen[step + 1] = farthest
