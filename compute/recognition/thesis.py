"""The recogniser exactly as far as Arbel's thesis takes it, for comparison."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.problem import best_of
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.matching.forms import PERMUTATIONS, describe
from beliefscan.compute.models.primitive import PrimitiveIndex
from beliefscan.compute.simd.gaussians import log_densities, whiten

LOG_THRESHOLD = math.log(1e-5)


def thesis_log_ratios(free: Solution, index: PrimitiveIndex) -> Floats:
    """(K,) the log of N(d - m, Ct + Cd) (equation 28) over the threshold, in the best permutation.

    Each of the six permutations is refitted, and weighted by its misfit (equation 29).
    """
    forms = best_of(free.row[None].copy(), 1, PERMUTATIONS)
    found = describe(free.problem, free.problem.converge(forms))
    weighted = [
        log_densities(mean[None], index.means, whiten(index.covariances + error))[0] - noise**2 / 2
        for mean, error, noise in zip(found.means, found.covariances, found.noises, strict=True)
    ]
    ratios: Floats = np.max(weighted, axis=0) - LOG_THRESHOLD
    return ratios


def thesis_passing(log_ratios: Floats, log_priors: Floats) -> list[int]:
    """The places of those whose belief, prior included, exceeds the threshold."""
    return [*np.flatnonzero(log_ratios + log_priors > np.logaddexp.reduce(log_priors)).tolist()]
