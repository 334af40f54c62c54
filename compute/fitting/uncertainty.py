"""How far a fit can be trusted: its posterior covariance, and how independent its residuals are."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.layout import (
    CENTER,
    DESCRIBED,
    PLAIN_UNKNOWNS,
    PRIOR_PRECISION,
    ROTATION,
    SHAPE,
    SHAPE_COLUMN,
    SHIFT_PRECISION,
    SIZE,
    SIZE_COLUMN,
    TAPER,
    TURN_COLUMN,
    TURN_PRECISION,
)
from beliefscan.compute.scans.own_frame import CENTER as FRAME_CENTER
from beliefscan.compute.scans.own_frame import FRAME, GAUGES
from beliefscan.compute.simd.jit import kernel

_ROUNDING = 4e-6  # of float32 sums; information below this share of a diagonal entry is not real
_CLIP = 3.0  # standard deviations; strays beyond have no say in the fit
_FEWEST_BLOCKS = 10


@kernel
def posterior(row: Floats, hessian: Floats, covariance: Floats, spare: Floats) -> float:
    """Invert the data's Hessian plus the prior's; return the log of its determinant.

    `covariance` and `spare` are (unknowns, unknowns) float64, in the Jacobian's column order.
    """
    unknowns = len(covariance)
    for i in range(unknowns):
        for j in range(unknowns):
            spare[i, j], covariance[i, j] = hessian[max(i, j), min(i, j)], 0.0
            if min(i, j) >= SIZE_COLUMN:
                at = (i - SIZE_COLUMN) * DESCRIBED + j - SIZE_COLUMN
                covariance[i, j] = row[PRIOR_PRECISION + at]
        if i < SIZE_COLUMN:
            covariance[i, i] = SHIFT_PRECISION if i < TURN_COLUMN else TURN_PRECISION
    # Rebuild the Hessian from its Cholesky factors, without those that are only rounding.
    for k in range(unknowns):
        if spare[k, k] > _ROUNDING * hessian[k, k] + 1e-30:
            for i in range(unknowns - 1, k - 1, -1):
                factor = spare[k, i] / spare[k, k]
                for j in range(k, unknowns):
                    covariance[i, j] += factor * spare[k, j]
                    spare[i, j] -= factor * spare[k, j]
    determinant = 1.0
    for k in range(unknowns):
        pivot, covariance[k, k] = covariance[k, k], 1.0
        determinant *= pivot
        for j in range(unknowns):
            covariance[k, j] /= pivot
        for i in range(unknowns):
            if i != k:
                factor, covariance[i, k] = covariance[i, k], 0.0
                for j in range(unknowns):
                    covariance[i, j] -= factor * covariance[k, j]
    return math.log(determinant)


def invert_all(table: Floats, hessians: Floats) -> tuple[Floats, Floats]:
    """`posterior` for untapered hypotheses: (H, 11, 11) covariances and (H,) log determinants."""
    covariances = np.empty((len(table) + 1, PLAIN_UNKNOWNS, PLAIN_UNKNOWNS))
    log_determinants = [
        posterior(table[at], hessians[at], covariances[at], covariances[-1])
        for at in range(len(table))
    ]
    return covariances[:-1], np.array(log_determinants)


@kernel
def correlation(residuals: Floats, sums: Floats) -> tuple[float, float]:
    """How many residuals count as one, and the share of their variance that neighbours share.

    Neighbours follow each other, so correlation shows as sums over blocks that grow faster than
    the root of the blocks' length. `sums` is working space as long as `residuals`.
    """
    count, single = len(residuals), 1e-9
    for i in range(count):
        sums[i] = residuals[i] if abs(residuals[i]) < _CLIP else 0.0
        single += sums[i] * sums[i] / count
    redundancy, shared, length = 1.0, 0.0, 1
    while count // 2 >= _FEWEST_BLOCKS:
        count, length, squares = count // 2, length * 2, 0.0
        for i in range(count):
            sums[i] = sums[2 * i] + sums[2 * i + 1]
            squares += sums[i] * sums[i]
        ratio = squares / (count * length * single)
        if ratio > 1 + 4 * math.sqrt(2 / count):
            redundancy = max(redundancy, ratio)
            shared = max(shared, (ratio - 1) / (length - 1) * single)
    return redundancy, shared


@kernel
def express(row: Floats, covariance: Floats, summary: Floats, basis: Floats, out: Floats) -> None:
    """Put a hypothesis and its covariance into the scan's frame, millimetres and degrees.

    `out` is flat: the hypothesis's first 19 fields, then the covariance in the order size, shape,
    centre, rotation vector, taper. Both it and the (2, unknowns, unknowns) `basis` start as zeros.
    """
    scale, unknowns = summary[GAUGES, 0], len(covariance)
    for i in range(3):
        out[CENTER + i], out[SIZE + i] = summary[FRAME_CENTER, i], row[SIZE + i] * scale
        for j in range(3):
            out[CENTER + i] += summary[FRAME + j, i] * row[CENTER + j] * scale
            for k in range(3):
                out[ROTATION + 3 * i + j] += summary[FRAME + k, i] * row[ROTATION + 3 * k + j]
            basis[0, 5 + i, j] = out[ROTATION + 3 * i + j] * scale
            basis[0, 8 + i, TURN_COLUMN + j] = math.degrees(out[ROTATION + 3 * i + j])
        basis[0, i, SIZE_COLUMN + i] = scale
    for i in range(2):
        out[SHAPE + i], out[TAPER + i] = row[SHAPE + i], row[TAPER + i]
        basis[0, 3 + i, SHAPE_COLUMN + i] = 1.0
    for i in range(SHAPE_COLUMN + 2, unknowns):
        basis[0, i, i] = 1.0
    for i in range(unknowns):
        for k in range(unknowns):
            for j in range(unknowns if basis[0, i, k] else 0):
                basis[1, j, i] += basis[0, i, k] * covariance[k, j]
    for i in range(unknowns):
        for k in range(unknowns):
            for j in range(unknowns if basis[0, i, k] else 0):
                out[TAPER + 2 + i * unknowns + j] += basis[0, i, k] * basis[1, k, j]
