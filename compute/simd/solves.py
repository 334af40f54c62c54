"""Least squares in six unknowns, sixteen problems at a time."""

from typing import Any

from beliefscan.compute.simd.jit import helper, inlined
from beliefscan.compute.simd.lanes import Lanes, Rows

SUMS = 27  # rows: the lower triangle of the normal matrix, then the right-hand side
SOLUTION = 21


@inlined
def add_equation(sums: Rows, slopes: Any, value: Lanes, weight: Lanes) -> None:
    for i in range(6):
        weighted = weight * slopes[i]
        for j in range(6):
            if j <= i:
                sums[i * (i + 1) // 2 + j] += weighted * slopes[j]
        sums[SOLUTION + i] += weighted * value


@helper
def solve_sums(sums: Rows, first_damping: float, last_damping: float) -> None:
    """Solve in place by LDL'. The dampings are for the first three unknowns and the last three."""
    for i in range(6):
        row = i * (i + 1) // 2
        sums[row + i] = sums[row + i] * 1.0001 + (first_damping if i < 3 else last_damping)
        for j in range(i + 1):
            other = j * (j + 1) // 2
            value = sums[row + j]
            for k in range(j):
                value -= sums[row + k] * sums[other + k] * sums[k * (k + 3) // 2]
            sums[row + j] = value / sums[other + j] if j < i else value
        for k in range(i):
            sums[SOLUTION + i] -= sums[row + k] * sums[SOLUTION + k]
    for i in range(5, -1, -1):
        value = sums[SOLUTION + i] / sums[i * (i + 3) // 2]
        for k in range(i + 1, 6):
            value -= sums[k * (k + 1) // 2 + i] * sums[SOLUTION + k]
        sums[SOLUTION + i] = value
