"""Asking a candidate to explain a scan: a refit with the candidate's Gaussian as the prior.

The evidence is Laplace's approximation of the integral in Arbel's equation 24, over pose as well
as size and shape. Constants that every hypothesis shares are left out.
"""

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.descent import Stage
from beliefscan.compute.fitting.layout import (
    CENTER,
    COST,
    DESCRIBED,
    FIELDS,
    NOISE,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    ROTATION,
    SIZE,
    STRAYS,
)
from beliefscan.compute.fitting.problem import Minima, Problem, best_of
from beliefscan.compute.fitting.search import PLAY_OFF
from beliefscan.compute.fitting.uncertainty import invert_all
from beliefscan.compute.matching.forms import units_of
from beliefscan.compute.simd.jit import kernel

_SETTLE: Stage = (1, 64, 16, 6, 1, 0.1, 0.3)
_FINALISTS = 2


@dataclass(frozen=True, eq=False)
class Refits:
    """One minimum per candidate, with its (K, 11, 11) covariance and (K,) log evidence."""

    minima: Minima
    covariances: Floats
    log_evidence: Floats


def refit(problem: Problem, forms: Floats, means: Floats, covariances: Floats) -> Refits:
    """Fit each of K Gaussians, (K, 5) and (K, 5, 5) in millimetres, starting from every form."""
    units = units_of(problem)
    precisions = np.linalg.inv(covariances) * np.outer(units, units)
    starts = np.empty((len(means), len(forms), FIELDS), np.float32)
    _impose(forms, means / units, precisions, problem.sample.has_rays, starts)
    problem.improve(starts.reshape(-1, FIELDS), _SETTLE)
    finalists = problem.improve(np.vstack([best_of(own, _FINALISTS) for own in starts]), PLAY_OFF)
    winners = finalists[:, COST].reshape(-1, _FINALISTS).argmin(axis=1)
    return weigh(problem.converge(finalists[winners + _FINALISTS * np.arange(len(means))]))


def weigh(minima: Minima) -> Refits:
    """The evidence of each minimum under the prior that its row carries, for one pose of it."""
    table = minima.table
    covariances, log_determinants = invert_all(table, minima.hessians)
    precisions = table[:, PRIOR_PRECISION:].reshape(-1, DESCRIBED, DESCRIBED)[:, :5, :5]
    occam = (np.linalg.slogdet(precisions.astype(float))[1] - log_determinants) / 2
    return Refits(minima, covariances, np.nan_to_num(occam - table[:, COST], nan=-1e30))


@kernel
def _impose(
    forms: Floats, means: Floats, precisions: Floats, has_rays: bool, starts: Floats
) -> None:
    """Give each form each candidate's description, leaving the side that was seen where it is."""
    for candidate in range(len(means)):
        for form in range(len(forms)):
            row = starts[candidate, form]
            for field in range(FIELDS):
                row[field] = forms[form, field]
            largest = 0.0
            for i in range(5):
                change = means[candidate, i] - row[SIZE + i]
                row[SIZE + i] = row[PRIOR_MEAN + i] = means[candidate, i]
                largest = max(largest, abs(change))
                for j in range(5):
                    row[PRIOR_PRECISION + i * DESCRIBED + j] = precisions[candidate, i, j]
                if i < 3:
                    # Without rays, the seen side is the one toward the points' own centre.
                    away = row[ROTATION + 6 + i] if has_rays else 0.0
                    for k in range(0 if has_rays else 3):
                        away += row[ROTATION + 3 * k + i] * forms[form, CENTER + k]
                    shift = change * math.copysign(min(abs(away), 1.0), away)
                    for k in range(3):
                        row[CENTER + k] += shift * row[ROTATION + 3 * k + i]
            row[NOISE] = max(row[NOISE], 0.02, 0.2 * largest)
            row[STRAYS] = max(row[STRAYS], 0.02)
