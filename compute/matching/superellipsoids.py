"""Which known superellipsoids a fit may be: Arbel's equation 28 in every form, then refits."""

from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.fitting.descent import Stage
from beliefscan.compute.fitting.fit import fit_of_row
from beliefscan.compute.fitting.problem import Problem
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.forms import all_forms, describe
from beliefscan.compute.matching.refit import Refits, refit
from beliefscan.compute.models.primitive import Primitive, PrimitiveIndex
from beliefscan.compute.simd.gaussians import log_densities, whiten

_FORMS: Stage = (1, 96, 16, 4, 1, 0.2, 0.2)
_FORM_REACH = 25.0  # in cost; a form that fits worse than this is not equivalent
_FEWEST, _MOST = 2, 10
_REACH = 15.0  # in log density


class Shortlist(NamedTuple):
    """The indices of the likeliest primitives, and each one's fit to the scan."""

    indices: Ints
    refits: Refits
    problem: Problem

    def pose(self, at: int, primitive: Primitive) -> Pose:
        """From the frame that the entry's object was learned in to the scan's."""
        row, covariance = self.refits.minima.table[at], self.refits.covariances[at]
        fitted = fit_of_row(self.problem.sample, row, covariance).pose
        return fitted @ Pose(primitive.rotation, primitive.center).inverse()


def shortlist(free: Solution, index: PrimitiveIndex) -> Shortlist:
    problem, forms = free.problem, all_forms(free)
    scores = _log_densities(problem, forms.copy(), index)
    ranked = np.argsort(-scores)[:_MOST]
    chosen = ranked[: max(_FEWEST, (scores[ranked] > scores.max() - _REACH).sum())]
    spreads = index.covariances[chosen] + free.description_bias()
    return Shortlist(chosen, refit(problem, forms, index.means[chosen], spreads), problem)


def _log_densities(problem: Problem, forms: Floats, index: PrimitiveIndex) -> Floats:
    """For each primitive in its best form, from a subset of the rays, with a margin."""
    found = describe(problem, problem.converge(forms, stage=_FORMS))
    regret = found.costs - np.nanmin(found.costs)
    kept = regret < _FORM_REACH
    means, errors, regret = found.means[kept], found.covariances[kept], regret[kept]
    densities = log_densities(index.means, means, whiten(2 * (errors + index.typical)))
    if len(index.wide):
        spread = whiten(2 * (index.covariances[index.wide] + errors[regret.argmin()]))
        own = log_densities(means, index.means[index.wide], spread).T
        densities[index.wide] = np.maximum(densities[index.wide], own)
    best: Floats = (densities - regret / 2).max(axis=1)
    return best
