"""The several parameter sets that describe one surface (Arbel, chapter 5)."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.layout import COST, NOISE, SIZE, TAPER
from beliefscan.compute.fitting.problem import Minima, Problem, best_of
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.fitting.uncertainty import invert_all

# In the notation of `fitting.starts`: the thesis's six permutations, then squares as diamonds.
PERMUTATIONS = np.array([(0, axis, 0, swap) for axis in (2, 0, 1) for swap in (0, 1)])
_DIAMONDS = [(0, axis, 1, 0) for axis in (2, 0, 1)]
_FROM_DIAMONDS = [(1, axis, 0, swap) for axis in (0, 1) for swap in (0, 1)]
_ALL_FORMS = np.vstack([PERMUTATIONS, _DIAMONDS, _FROM_DIAMONDS])
_RIVAL_FORMS = PERMUTATIONS[[0, 1, 2]]


@dataclass(frozen=True, eq=False)
class Descriptions:
    """Gaussians over (a, b, c, e1, e2), in millimetres, and each one's fit.

    Attributes:
        means: (F, 5).
        covariances: (F, 5, 5).
        costs: (F,) negative log likelihoods.
        noises: (F,) residuals' standard deviations.
    """

    means: Floats
    covariances: Floats
    costs: Floats
    noises: Floats


def all_forms(solution: Solution) -> Floats:
    """Sixteen hypotheses: the fit in every form, and the search's runner-up in some."""
    runner_up = best_of(solution.rivals.copy(), 2)[1:]
    return np.vstack(
        [best_of(solution.row[None].copy(), 1, _ALL_FORMS), best_of(runner_up, 1, _RIVAL_FORMS)]
    )


def units_of(problem: Problem) -> Floats:
    """(5,) factors from a description in the sample's own units to one in millimetres."""
    scale = problem.sample.scale
    return np.array([scale, scale, scale, 1.0, 1.0])


def describe(problem: Problem, minima: Minima) -> Descriptions:
    units, table = units_of(problem), minima.table
    covariances = invert_all(table, minima.hessians)[0][:, 6:, 6:] * np.outer(units, units)
    return Descriptions(
        table[:, SIZE:TAPER] * units, covariances, table[:, COST], table[:, NOISE] * units[0]
    )
