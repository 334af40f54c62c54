"""The hits that agree with a surface, pooled into cells, under errors at every scale.

The cells are the leaves of the scan's k-d tree. Each node of that tree adds an error of its own to
all below it, so the differences between siblings are independent, and the sums are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.recognition.displacements import (
    MEASURED,
    STRAIN,
    WIDE,
    add_square,
    fill_row,
)
from beliefscan.compute.recognition.rays import AGREES, GAIN, NORMAL, POINT, RESIDUAL, RayTests
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.long_rows import add_row
from beliefscan.compute.simd.vectors import vector_at

_MOST_CELLS, _FEWEST_HITS = 64, 8


SQUARED = MEASURED + 1  # the row of a face's products that holds its own square


class Cells(NamedTuple):
    """Rows are those of `displacements`, divided by each ray's gain. So are faces' motions.

    Attributes:
        counts: (B,) of the hits that agree.
        means: (B, WIDE) of their rows.
        scatter: (WIDE, WIDE) the sums of squares and products of the rows about those means.
        face_means: (B, WIDE) of their motions, as each face in turn changes by 1 mm.
        face_scatter: (WIDE, WIDE) the sums of the rows' products with those, about the means.
    """

    counts: Floats
    means: Floats
    scatter: Floats
    face_means: Floats
    face_scatter: Floats

    def least_squares(self, radius: float) -> float:
        """The residuals' scatter that no small change of pose removes, on a scan `radius` wide."""
        pulls, ridge = self.scatter[:STRAIN, MEASURED], np.repeat([1, radius**2], 3)
        step = np.linalg.solve(self.scatter[:STRAIN, :STRAIN] + np.diag(ridge), pulls)
        return float(self.scatter[MEASURED, MEASURED] - step @ pulls)


def pool(tests: RayTests, faces: Ints, motions: Floats, bounds: Floats) -> Cells:
    """`faces` has each hit's face, as an index of `motions`, or -1."""
    count = min(2 ** int(math.log2(len(faces) / _FEWEST_HITS)), _MOST_CELLS)
    (means, face_means), (scatter, products) = np.zeros((2, count, WIDE)), np.zeros((2, WIDE, WIDE))
    cells = Cells(np.zeros(count), means, scatter, face_means, products)
    _pool(tests.table, tests.outcomes, faces, motions, bounds, np.zeros((WIDE + 1, WIDE)), *cells)
    return cells


@kernel
def _pool(
    table: Floats,
    outcomes: Ints,
    faces: Ints,
    motions: Floats,
    bounds: Floats,
    work: Floats,
    counts: Floats,
    means: Floats,
    scatter: Floats,
    face_means: Floats,
    face_scatter: Floats,
) -> None:
    """`work` holds each face's sum of rows, and last the row at hand."""
    row = work[WIDE]
    for cell in range(len(counts)):
        for i in range(cell * len(faces) // len(counts), (cell + 1) * len(faces) // len(counts)):
            if outcomes[i] == AGREES:
                scale = 1 / table[i, GAIN]
                fill_row(
                    row, vector_at(table, i, POINT), vector_at(table, i, NORMAL), bounds, scale
                )
                row[MEASURED] = table[i, RESIDUAL] * scale
                if faces[i] >= 0:
                    motion = scale * motions[faces[i]]
                    add_row(work, faces[i], row, 0, motion)
                    work[faces[i], SQUARED] += motion**2
                    face_means[cell, faces[i]] += motion
                counts[cell] += 1
                add_row(row, 0, means, cell, -1.0)
                add_row(means, cell, row, 0, 1 / counts[cell])
                add_square(scatter, row, 1 - 1 / counts[cell])
    if len(motions):
        for i in range(WIDE):
            for face in range(WIDE):
                face_scatter[i, face] = work[face, i]
        for cell in range(len(counts)):
            for face in range(WIDE):
                face_means[cell, face] /= max(counts[cell], 1.0)
            _add_products(face_scatter, means[cell], face_means[cell], -counts[cell])


@inlined
def _add_products(sums: Floats, row: Floats, motions: Floats, weight: float) -> None:
    for i in range(MEASURED + 1):
        add_row(sums, i, motions, 0, weight * row[i])
    for face in range(WIDE):
        sums[SQUARED, face] += weight * motions[face] ** 2


@helper
def add_cells(
    sums: Floats, cells: Cells, noise: float, variances: Floats, with_faces: bool, work: Floats
) -> float:
    """Add the cells' weighted squares, and return the sum of their log variances.

    `variances` has the error of a node at each height. `sums` is (2, WIDE, WIDE), for the rows and
    for the faces, and `work` (2, B + 1, WIDE) for the nodes' means of each. The rows' last column
    holds the node's variance.
    """
    count, logs, nodes, faces = len(cells.counts), 0.0, work[0], work[1]
    squares, products, difference, motions = sums[0], sums[1], nodes[count], faces[count]
    for cell in range(count):
        for k in range(WIDE):
            nodes[cell, k], faces[cell, k] = cells.means[cell, k], cells.face_means[cell, k]
        hits = cells.counts[cell]
        nodes[cell, -1] = noise**2 / hits + variances[0] if hits else math.inf
    for height in range(1, len(variances)):
        count //= 2
        for node in range(count):
            first, second = nodes[2 * node, -1], nodes[2 * node + 1, -1]
            share = first / (first + second) if first < math.inf else 1.0
            nodes[2 * node, -1] = nodes[2 * node + 1, -1] = 0.0
            _merge(nodes, node, share, difference)
            if with_faces:
                _merge(faces, node, share, motions)
            if first + second < math.inf:
                add_square(squares, difference, 1 / (first + second))
                logs += math.log(first + second)
                if with_faces:
                    _add_products(products, difference, motions, 1 / (first + second))
            nodes[node, -1] = (share * second if second < math.inf else first) + variances[height]
    variance = nodes[0, -1]
    if variance < math.inf:
        nodes[0, -1] = 0.0
        add_square(squares, nodes[0], 1 / variance)
        _add_products(products, nodes[0], faces[0], with_faces / variance)
        logs += math.log(variance)
    return logs


@inlined
def _merge(means: Floats, node: int, share: float, difference: Floats) -> None:
    """Put a node's mean, which lies so far from its first child to its second, in their place."""
    for k in range(WIDE):
        difference[k] = means[2 * node + 1, k] - means[2 * node, k]
        means[node, k] = means[2 * node, k]
    add_row(means, node, difference, 0, share)
