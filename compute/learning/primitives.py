"""Learning an object's Gaussian from fits of it, which may each be in any equivalent form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.fitting.fit import as_fit
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.matching.forms import all_forms
from beliefscan.compute.matching.refit import refit
from beliefscan.compute.models.primitive import Primitive, tolerance_spread

_REFERENCES = 4
_JUDGES = 8
_ROUNDS = 25
_TAIL = 4.0  # Student's degrees of freedom, so that one bad sample does not widen the model
_GROSS_SIZE, _GROSS_EXPONENT = 0.25, 0.5


def train_primitive(solutions: Sequence[Solution], tolerance: float) -> Primitive:
    """The mean and covariance of one or more independent measurements of an object."""
    fits = [as_fit(solution) for solution in solutions]
    forms = [all_forms(solution) for solution in solutions]

    # The reference form is that of the sharp fit which best explains the other samples.
    sharpest = np.argsort([np.trace(fit.covariance[:3, :3]) for fit in fits])
    references = np.array([[*fits[i].size, *fits[i].shape] for i in sharpest[:_REFERENCES]])
    evidence = [
        refit(solutions[i].problem, forms[i], references, _loose(references, 0.03)).log_evidence
        for i in sharpest[:_JUDGES]
    ]
    regret = np.minimum(np.max(evidence, axis=1, keepdims=True) - evidence, 30).sum(axis=0)
    reference = references[[regret.argmin()]]

    # A firm prior brings each sample into that form, and a loose one then lets it speak for itself.
    aligned = []
    for solution, own in zip(solutions, forms, strict=True):
        formed = refit(solution.problem, own, reference, _loose(reference, 0.015)).minima.table
        minima = refit(solution.problem, formed, reference, _loose(reference, 0.2)).minima
        aligned.append(as_fit(replace(solution, row=minima.table[0])))
    values = np.array([[*fit.size, *fit.shape] for fit in aligned])
    errors = np.array([fit.covariance[:5, :5] for fit in aligned])

    residue = float(np.quantile([fit.residue for fit in fits], 0.75))
    floor = tolerance_spread(reference[0], np.hypot(tolerance, 2 * residue))
    belongs = _belonging(values, errors)
    mean, covariance = _deconvolve(values[belongs], errors[belongs], floor)
    return Primitive(mean, covariance, aligned[0].rotation, aligned[0].center)


def _loose(descriptions: Floats, share: float) -> Floats:
    spreads = share * np.hstack([descriptions[:, :3], np.full((len(descriptions), 2), 2.0)])
    return np.array([np.diag(spread**2) for spread in spreads])


def _belonging(values: Floats, errors: Floats) -> Flags:
    """All samples but a few that are grossly unlike the rest, as a misfiled scan is."""
    middle = np.median(values, axis=0)
    reach = np.append(_GROSS_SIZE * middle[:3], [_GROSS_EXPONENT] * 2)
    alike = np.abs(values - middle) < reach + 3 * np.sqrt(np.einsum("nii->ni", errors))
    belongs = np.all(alike, axis=1)
    return np.asarray(belongs | (belongs.mean() < 0.75))


def _deconvolve(values: Floats, errors: Floats, floor: Floats) -> tuple[Floats, Floats]:
    """The Gaussian that (N, 5) values came from, once their own (N, 5, 5) errors are taken out.

    It is found by EM, is nowhere narrower than `floor`, and includes the doubt about its mean.
    """
    values, errors = values / floor, errors / np.outer(floor, floor)
    mean = np.median(values, axis=0)
    covariance = np.diag(1 + 2 * np.median(np.abs(values - mean), axis=0) ** 2)
    for _ in range(_ROUNDS):
        precisions = np.linalg.inv(covariance + errors)
        pulls = np.matvec(precisions, values - mean)
        weights = np.minimum((_TAIL + 10) / (_TAIL + np.vecdot(pulls, values - mean)), 1)
        doubt = np.linalg.inv(np.tensordot(weights, precisions, 1))
        mean = mean + doubt @ (weights @ pulls)
        # The term in `doubt` makes the estimate unbiased, which matters with few samples.
        scatter = (weights[:, None] * pulls).T @ pulls - precisions.sum(axis=0)
        scatter += (precisions @ doubt @ precisions).sum(axis=0)
        spreads, axes = np.linalg.eigh(covariance + covariance @ scatter @ covariance / len(values))
        covariance = (axes * np.maximum(spreads, 1)) @ axes.T
    return mean * floor, (covariance + doubt) * np.outer(floor, floor)
