"""The evidence of the rays that agree with a surface: for the object, and for each of its sizes.

Given the sensor's smooth error and which edges are true, everything is Gaussian, so the pose and
the part's own deviations integrate out in closed form. The levels of smooth error and the readings
of the outline are then summed over.
"""

import math
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.recognition.cells import SQUARED, Cells, add_cells
from beliefscan.compute.recognition.displacements import MEASURED, STRAIN, UNKNOWNS, WIDE
from beliefscan.compute.recognition.outline import Outline
from beliefscan.compute.recognition.variants import MODES, NEAR_DOUBLE, Variants
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.lanes import WIDTH, Lanes, exp2, log2, maximum, rows_of
from beliefscan.compute.simd.long_rows import add_row

_LN2 = math.log(2)
_NEGLIGIBLE = 25.0  # in log likelihood


class Levels(NamedTuple):
    """L hypotheses of the errors: (L, H) variances of a node at each height, and (L,) log priors.

    `kinds` says which of the `DisplacementPriors` goes with each. Unrelated shapes come last.
    """

    variances: Floats
    log_priors: Floats
    kinds: Ints
    distortion: float


class LinearFit(NamedTuple):
    """Log likelihoods, and the pose under the object's own likeliest errors.

    Attributes:
        sizes: (MODES, WIDTH).
        offsets: (WIDE, WIDTH) with each of the cells' faces changed by each of `Variants.offsets`.
        level: The index of those errors.
        correction: (6,) how far the model should shift and turn.
        covariance: (6, 6) of that.
        responses: (MODES, 6) how that changes for each mm of a change of size.
        estimates: (MODES, 2) each change of size by itself, in mm, and its precision.
    """

    nominal: float
    sizes: Floats
    offsets: Floats
    unrelated: float
    level: int
    correction: Floats
    covariance: Floats
    responses: Floats
    estimates: Floats


def integrate(
    cells: Cells,
    weight: float,
    noise: float,
    face_errors: Floats,
    levels: Levels,
    outline: Outline,
    variants: Variants,
) -> LinearFit:
    """`weight` is the precision of the scatter within cells. `face_errors` has, for each of
    the cells' faces, the change in mm that it may seem to have by itself."""
    changed = np.full((MODES + WIDE, WIDTH), -1e30, np.float32)
    pose, estimates = np.empty((1 + 6 + MODES, 6)), np.zeros((MODES, 2))
    nominal, unrelated, level = _integrate(
        cells,
        (weight, noise, face_errors),
        (levels.variances, levels.log_priors, levels.kinds),
        (outline.sums, outline.log_priors),
        variants.displacement_priors(levels.distortion)[:],
        (variants.change_rows, variants.spread_rows, variants.offset_rows),
        changed.reshape(-1),
        pose,
        estimates,
    )
    sizes, offsets = changed[:MODES], changed[MODES:]
    return LinearFit(
        nominal, sizes, offsets, unrelated, level, pose[0], pose[1:7], pose[7:], estimates
    )


@inlined
def _log_add(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


@inlined
def _log_add_lanes(first: Lanes, second: Lanes) -> Lanes:
    return maximum(first, second) + _LN2 * log2(1.0 + exp2(-abs(first - second) / _LN2))


@helper
def _factor(matrix: Floats) -> float:
    """Eliminate the unknowns from the upper triangle, and return their log determinant.

    What is left in the last corner is the least sum of squares.
    """
    product = 1.0
    for i in range(UNKNOWNS):
        pivot = max(matrix[i, i], 1e-12)
        product *= math.sqrt(math.sqrt(pivot))
        for j in range(i + 1, MEASURED + 1):
            add_row(matrix, j, matrix, i, -matrix[i, j] / pivot)
    return 4 * math.log(product)


@helper
def _forward(matrix: Floats, columns: Floats) -> None:
    for i in range(UNKNOWNS):
        for j in range(i + 1, UNKNOWNS):
            add_row(columns, j, columns, i, -matrix[i, j] / matrix[i, i])


@helper
def _forward_from(matrix: Floats, pulls: Floats, columns: Floats) -> None:
    for i in range(UNKNOWNS):
        for way in range(pulls.shape[1]):
            columns[i, way] = pulls[i, way]
    _forward(matrix, columns)


@helper
def _backward(matrix: Floats, columns: Floats) -> None:
    for i in range(UNKNOWNS - 1, -1, -1):
        for j in range(i + 1, UNKNOWNS):
            add_row(columns, i, columns, j, -matrix[i, j])
        for k in range(WIDE):
            columns[i, k] /= matrix[i, i]


@helper
def _assemble(matrix: Floats, hits: Floats, outline: Floats, precision: Floats) -> None:
    for i in range(MEASURED + 1):
        for j in range(WIDE):
            matrix[i, j] = hits[i, j] + outline[i, j]
    for i in range(UNKNOWNS):
        for j in range(UNKNOWNS):
            matrix[i, j] += precision[i, j]


@inlined
def _explained(solved: Floats, columns: Floats, at: int) -> tuple[float, float]:
    """How much of a column's product with the residuals, and of its square, the unknowns take."""
    product = square = 0.0
    for i in range(UNKNOWNS):
        share = columns[i, at] / solved[i, i]
        product += share * solved[i, MEASURED]
        square += share * columns[i, at]
    return product, square


@inlined
def _gain(slope: float, curvature: float, change: Lanes, spread: Lanes) -> Lanes:
    """In log likelihood, by changes of so many mm, give or take their spreads."""
    variance = spread * spread
    narrowing = 1.0 + curvature * variance
    gain = 2 * slope * change - curvature * change * change + slope**2 * variance
    return (gain / narrowing - _LN2 * log2(narrowing)) / 2.0


@kernel
def _integrate(
    cells: Cells,
    errors: tuple[float, float, Floats],
    levels: tuple[Floats, Floats, Ints],
    outline: tuple[Floats, Floats],
    priors: tuple[Floats, Floats, Floats, Floats],
    grid: tuple[Floats, Floats, Floats],
    changed: Floats,
    pose: Floats,
    estimates: Floats,
) -> tuple[float, float, int]:
    """Sums over the levels of error and the readings of the outline, and fills the last three.

    Returns the object's log likelihood, an unrelated shape's, and the object's likeliest level.
    """
    (weight, noise, face_errors), (variances, level_priors, kinds) = errors, levels
    precisions, log_determinants, pulls, stiffness = priors
    changes, spreads, totals = rows_of(grid[0]), rows_of(grid[1]), rows_of(changed)
    offsets = rows_of(grid[2])
    sums, matrix = np.empty((2, WIDE, WIDE)), np.zeros((2, WIDE, WIDE))
    work, columns = np.zeros((2, len(cells.counts) + 1, WIDE)), np.zeros((UNKNOWNS, WIDE))
    nominal = unrelated = best = -1e30
    likeliest, gains = 0, np.full(MODES, -1e30)
    for level in range(len(variances)):
        for i in range(WIDE):
            for j in range(WIDE):
                sums[0, i, j] = weight * cells.scatter[i, j]
                sums[1, i, j] = weight * cells.face_scatter[i, j]
        kind = kinds[level]
        with_faces = len(face_errors) > 0 and kind < NEAR_DOUBLE
        logs = add_cells(sums, cells, noise, variances[level], with_faces, work)
        for mode in range(len(outline[0])):
            solved = matrix[0]
            _assemble(solved, sums[0], outline[0][mode], precisions[kind])
            occam = _factor(solved) - log_determinants[kind]
            value = level_priors[level] + outline[1][int(kind >= NEAR_DOUBLE), mode]
            value -= (logs + occam + solved[MEASURED, MEASURED]) / 2
            if kind >= NEAR_DOUBLE:
                unrelated = _log_add(unrelated, value)
                continue
            nominal = _log_add(nominal, value)
            if value > best:
                best, likeliest = value, level
                for i in range(WIDE):
                    for j in range(WIDE):
                        matrix[1, i, j] = solved[i, j]
            if value + solved[MEASURED, MEASURED] / 2 < best - _NEGLIGIBLE:
                continue
            if with_faces:
                _forward_from(solved, sums[1], columns)
                for face in range(len(face_errors)):
                    slope, curvature = _explained(solved, columns, face)
                    slope = sums[1, MEASURED, face] - slope
                    curvature = max(sums[1, SQUARED, face] - curvature, 1e-9)
                    trust = 1 / (1 + curvature * face_errors[face] ** 2)
                    gain = _gain(trust * slope, trust * curvature, offsets[0], offsets[1])
                    totals[MODES + face] = _log_add_lanes(totals[MODES + face], value + gain)
            _forward_from(solved, pulls[kind], columns)
            for way in range(MODES):
                slope, curvature = _explained(solved, columns, way)
                curvature = max(stiffness[kind, way] - curvature, 1e-9)
                gain = _gain(slope, curvature, changes[way], spreads[way])
                totals[way] = _log_add_lanes(totals[way], value + gain)
                peak = value + slope**2 / (2 * curvature + 1e-3)
                if peak > gains[way]:
                    gains[way], estimates[way, 0], estimates[way, 1] = (
                        peak,
                        slope / curvature,
                        curvature,
                    )

    _solve_pose(matrix[1], pulls[kinds[likeliest]], columns, pose)
    return nominal, unrelated, likeliest


@helper
def _solve_pose(matrix: Floats, pulls: Floats, columns: Floats, pose: Floats) -> None:
    """Fill `pose` with the correction, its covariance, and its response to each change of size."""
    for i in range(UNKNOWNS):
        for k in range(WIDE):
            columns[i, k] = 1.0 if k == i + 1 and i < STRAIN else 0.0
    _forward(matrix, columns)
    for i in range(UNKNOWNS):
        columns[i, 0] = matrix[i, MEASURED]
    _backward(matrix, columns)
    for i in range(STRAIN):
        for k in range(1 + STRAIN):
            pose[k, i] = columns[i, k]
    _forward_from(matrix, pulls, columns)
    _backward(matrix, columns)
    for i in range(STRAIN):
        for way in range(MODES):
            pose[1 + STRAIN + way, i] = columns[i, way]
