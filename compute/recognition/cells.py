"""The hits that agree with a surface, pooled into cells, under errors at every scale.

The cells are the leaves of the scan's k-d tree. Each node of that tree adds an error of its own to
all below it, so the differences between siblings are independent, and the sums are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.recognition.displacements import MEASURED, WIDE, add_square, fill_row
from beliefscan.compute.recognition.rays import AGREES, GAIN, NORMAL, POINT, RESIDUAL, RayTests
from beliefscan.compute.simd.jit import helper, kernel
from beliefscan.compute.simd.long_rows import add_row
from beliefscan.compute.simd.vectors import vector_at

_MOST_CELLS, _FEWEST_HITS = 64, 8


class Cells(NamedTuple):
    """Rows are those of `displacements`, divided by each ray's gain.

    Attributes:
        counts: (B,) of the hits that agree.
        means: (B, WIDE) of their rows.
        scatter: (WIDE, WIDE) the sums of squares and products of the rows about those means.
    """

    counts: Floats
    means: Floats
    scatter: Floats


def pool(tests: RayTests, hits: int, bounds: Floats) -> Cells:
    count = min(2 ** int(math.log2(hits / _FEWEST_HITS)), _MOST_CELLS)
    cells = Cells(np.zeros(count), np.zeros((count, WIDE)), np.zeros((WIDE, WIDE)))
    _pool(tests.table[:hits], tests.outcomes, bounds, np.zeros(WIDE), *cells)
    return cells


@kernel
def _pool(
    table: Floats,
    outcomes: Ints,
    bounds: Floats,
    row: Floats,
    counts: Floats,
    means: Floats,
    scatter: Floats,
) -> None:
    for cell in range(len(counts)):
        for i in range(cell * len(table) // len(counts), (cell + 1) * len(table) // len(counts)):
            if outcomes[i] == AGREES:
                scale = 1 / table[i, GAIN]
                fill_row(
                    row, vector_at(table, i, POINT), vector_at(table, i, NORMAL), bounds, scale
                )
                row[MEASURED] = table[i, RESIDUAL] * scale
                counts[cell] += 1
                add_row(row, 0, means, cell, -1.0)
                add_row(means, cell, row, 0, 1 / counts[cell])
                add_square(scatter, row, 1 - 1 / counts[cell])


@helper
def add_cells(
    sums: Floats, counts: Floats, means: Floats, noise: float, variances: Floats, work: Floats
) -> float:
    """Add the cells' weighted squares, and return the sum of their log variances.

    `variances` has the error of a node at each height. `work` is (B + 1, WIDE), for the nodes'
    means, with each one's variance in the last column.
    """
    count, logs, difference = len(counts), 0.0, work[len(counts)]
    for cell in range(count):
        for k in range(WIDE):
            work[cell, k] = means[cell, k]
        work[cell, -1] = noise**2 / counts[cell] + variances[0] if counts[cell] else math.inf
    for height in range(1, len(variances)):
        count //= 2
        for node in range(count):
            left, right = 2 * node, 2 * node + 1
            first, second = work[left, -1], work[right, -1]
            share = first / (first + second) if first < math.inf else 1.0
            work[left, -1] = work[right, -1] = 0.0
            for k in range(WIDE):
                difference[k], work[node, k] = work[right, k] - work[left, k], work[left, k]
            add_row(work, node, difference, 0, share)
            if first + second < math.inf:
                add_square(sums, difference, 1 / (first + second))
                logs += math.log(first + second)
            work[node, -1] = (share * second if second < math.inf else first) + variances[height]
    variance = work[0, -1]
    if variance < math.inf:
        work[0, -1] = 0.0
        add_square(sums, work[0], 1 / variance)
        logs += math.log(variance)
    return logs
