"""Keeps a rough fit from running on where there are no points.

Nothing holds the open end of a tube, and a shape that is no superellipsoid often gains a little by
growing past its points. Neither measures a size.
"""

from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.layout import (
    CENTER,
    DESCRIBED,
    MIN_SIZE,
    NOISE,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    ROTATION,
    SHAPE,
    SIZE,
    STRAYS,
    TAPER,
)
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.scans.sampling import MIN_POINTS

_FAR = 0.15  # of the points' longest span
_OUTERMOST = 0.002  # share of the points at either end, which may be strays
_LEAST_RIM, _RIM_GAIN = 0.005, 0.02  # a share of the points; the log likelihood that it gives each
_ROUNDING = 0.005  # own units: about what the squarest exponents take off a sharp edge
_HELD = 1e7  # the precision of a prior that holds a size, in own units
_NO_WORSE, _STILL_FITS = 0.1, 1.0  # log likelihoods that a hit may lose


def within_points(found: Solution) -> Solution:
    """The fit drawn in to its points, where they allow it. What it gives up becomes uncertainty.

    Each axis ends where the points do. If the hits resist that, as round a ball seen from one
    side, it is at most as long as they reach in any direction. If they resist that too, the shape
    stays, and only its deviations grow.
    """
    points = _inliers(found)
    if len(points) < MIN_POINTS:
        return found
    drawn = _held_in(found, *_excess(found.row, points, each_axis=True))
    if drawn is not found and drawn.cost_per_hit() < found.cost_per_hit() + _NO_WORSE:
        found = drawn
    excess, middle = _excess(found.row, points, each_axis=False)
    drawn = _held_in(found, excess, middle)
    if drawn is found or drawn.cost_per_hit() < found.cost_per_hit() + _STILL_FITS:
        return drawn
    return replace(found, unseen=drawn.unseen)


def with_rim(found: Solution) -> Solution:
    """The fit from the box of its inliers, or of all points, if that is better.

    On exact points, a fit would rather leave out a plate's rim or a rod's end than round an edge.
    """
    if found.row.item(NOISE) > _ROUNDING or found.row.item(STRAYS) < _LEAST_RIM:
        return found
    if len(points := _inliers(found)) < MIN_POINTS:
        return found
    coarse, row = replace(found, problem=found.problem.coarsened(_ROUNDING)), found.row.copy()
    row[NOISE] = max(row[NOISE], _ROUNDING)
    before = replace(coarse, row=row.copy()).cost_per_hit()
    others = []
    for boxed in points, found.problem.sample.rays[:, :3]:
        start, (reach, middle) = row.copy(), _box(row, boxed)
        start[CENTER:ROTATION] += row[ROTATION:SIZE].reshape(3, 3) @ middle
        start[SIZE:SHAPE] = reach
        others.append(_converged(coarse, start))
    other = min(others, key=Solution.cost_per_hit)
    return other if other.cost_per_hit() < before - _RIM_GAIN else found


def _inliers(found: Solution) -> Floats:
    return found.problem.sample.rays[np.abs(found.residuals) < 3, :3]


def _box(row: Floats, points: Floats) -> tuple[Floats, Floats]:
    """The half-extents and the middle of the points, in a hypothesis's frame."""
    along = (points - row[CENTER:ROTATION]) @ row[ROTATION:SIZE].reshape(3, 3)
    low, high = np.quantile(along, [_OUTERMOST, 1 - _OUTERMOST], axis=0)
    return np.maximum((high - low) / 2, MIN_SIZE), (low + high) / 2


def _excess(row: Floats, points: Floats, each_axis: bool) -> tuple[Floats, Floats]:
    """How far the sizes run past the points, where that is far; and the points' middle."""
    reach, middle = _box(row, points)
    excess = row[SIZE:SHAPE] - (reach if each_axis else reach.max())
    return np.where(excess > _FAR * reach.max(), excess, 0.0), middle


def _held_in(found: Solution, excess: Floats, middle: Floats) -> Solution:
    """Fit again, with the sizes that have an excess, or had one, held short of it."""
    if not excess.any():
        return found
    row, unseen = found.row.copy(), excess if found.unseen is None else excess + found.unseen
    row[CENTER:ROTATION] += row[ROTATION:SIZE].reshape(3, 3) @ np.clip(middle, -excess, excess)
    row[SIZE:SHAPE] -= excess
    row[TAPER : TAPER + 2] *= row[SIZE + 2] / found.row[SIZE + 2]
    for axis in np.flatnonzero(unseen):
        row[PRIOR_MEAN + axis] = row[SIZE + axis]
        row[PRIOR_PRECISION + axis * (DESCRIBED + 1)] = _HELD
    return replace(_converged(found, row), unseen=unseen)


def _converged(found: Solution, start: Floats) -> Solution:
    """The minimum near another start, with the same trust in the hits and the first prior."""
    minima = found.problem.converge(start[None], found.unknowns)
    minima.table[0, PRIOR_MEAN:] = found.row[PRIOR_MEAN:]
    drawn = Solution.at(found.problem, minima, found.rivals, found.unknowns)
    return replace(drawn, problem=found.problem, redundancy=found.redundancy)
