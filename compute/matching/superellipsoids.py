"""Recognising objects that are one superellipsoid: a shortlist by density, then refits."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.descent import Stage
from beliefscan.compute.fitting.fit import Fit, fit_of_row
from beliefscan.compute.fitting.layout import NOISE_FLOOR, PRIOR_MEAN, SIZE, TAPER
from beliefscan.compute.fitting.problem import Problem
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.forms import all_forms, describe, units_of
from beliefscan.compute.matching.refit import Refits, refit, weigh
from beliefscan.compute.models.primitive import Primitive
from beliefscan.compute.recognition.object_pose import Matches, ObjectPose, about_another_origin
from beliefscan.compute.simd.gaussians import log_densities, whiten

_FORMS: Stage = (1, 96, 16, 4, 1, 0.2, 0.2)
_FORM_REACH = 25.0  # in cost; a form that fits worse than this is not equivalent
_FEWEST_VERIFIED, _MOST_VERIFIED = 2, 10
_SHORTLIST_REACH = 15.0  # in log density
_FREE_LOG_DENSITY = -12.0  # of a description, in mm, among all superellipsoids of its rough size
_FREE_FORMS = 8  # the poses and forms in which any superellipsoid fits a scan equally well
_FURTHEST_SPECIMEN = 22.0  # squared Mahalanobis distance; one in 2,000 lies beyond
_CONTENDING = 4.0  # in log evidence
_HOPELESS = 60.0  # a misfit penalty that no refit can make up for

# What else may be on the table: any superellipsoid, or a known one that is off in one respect.
_NEAR_MISS_SHARE = 0.75
_NEAR_MISS_WEIGHTS = np.array([0.25, 0.25, 0.25, 0.125, 0.125])
NEAR_MISS_SIZE, _NEAR_MISS_EXPONENT, _NEAR_MISS_SPREAD = 0.16, 0.4, 0.25


class PrimitiveIndex:
    """Primitives as stacked arrays, so that a view's cost hardly grows with their number."""

    def __init__(self, primitives: Sequence[Primitive]) -> None:
        self.primitives = primitives
        self.means = np.array([one.mean for one in primitives]).reshape(-1, 5)
        self.covariances = np.array([one.covariance for one in primitives]).reshape(-1, 5, 5)
        self.residues = np.array([one.residue for one in primitives])
        self.unexplained = np.array([one.unexplained for one in primitives])
        self.log_poses = np.log([len(one.turns) for one in primitives])
        variances = np.einsum("kii->ki", self.covariances)
        self.typical = np.diag(np.median(variances, axis=0)) if primitives else np.eye(5)
        self.wide = np.flatnonzero((variances > 3 * np.diag(self.typical)).any(axis=1))


def match_primitives(
    free: Solution, fit: Fit, index: PrimitiveIndex, log_priors: Floats
) -> Matches:
    """Log likelihood ratios for every primitive, given a scan's free fit in both its forms."""
    penalties = _misfit_penalties(free, fit, index)
    if penalties.min() > _HOPELESS:
        return Matches(-penalties, {})
    problem, forms = free.problem, all_forms(free)
    rough = _rough_log_ratios(problem, forms.copy(), index)
    scores = rough - penalties + log_priors
    ranked = np.argsort(-scores)[:_MOST_VERIFIED]
    shortlist = ranked[
        : max(_FEWEST_VERIFIED, (scores[ranked] > scores.max() - _SHORTLIST_REACH).sum())
    ]
    spreads = index.covariances[shortlist] + free.description_bias()
    refits = refit(problem, forms, index.means[shortlist], spreads)
    evidence = refits.log_evidence + index.log_poses[shortlist]

    best = int(evidence.argmax())
    near_misses = {
        int(shortlist[at]): _near_misses(problem, refits, at, spreads[at])
        for at in np.flatnonzero(evidence > evidence[best] - _CONTENDING).tolist()
    }
    anything = weigh(problem.converge(free.row[None].copy())).log_evidence[0]
    unknown = np.logaddexp(
        evidence[best] + any_near_miss(near_misses[int(shortlist[best])]),
        math.log((1 - _NEAR_MISS_SHARE) * _FREE_FORMS) + anything,
    )
    # Those left off the list keep their mass, scaled as the best one's was by verifying it.
    verified = evidence - unknown - _excess_deviation(problem, refits, spreads)
    ratios = np.minimum(
        rough + min(verified[best] - rough[shortlist[best]], 0), np.median(verified)
    )
    ratios[shortlist] = verified
    # No ratio outgrows a poor match: a free surface is one more thing that may be on the table.
    ratios += np.minimum(_HOPELESS / 3 - verified[best], 0) - penalties
    poses = {
        int(k): partial(_pose, problem, refits, at, index.primitives[k])
        for at, k in enumerate(shortlist)
    }
    return Matches(ratios, dict(poses), near_misses)


def _misfit_penalties(free: Solution, fit: Fit, index: PrimitiveIndex) -> Floats:
    """How much better a free surface explains the scan than each object's own misfit allows."""
    patches = 20  # roughly how many independent places a scan's misfit is measured in
    # A sensor's stated noise may all be correlated; noise along unknown rays only looks so.
    sample = free.problem.sample
    stated = float(free.problem.settings[NOISE_FLOOR]) * sample.scale
    sensors = math.hypot(0.7 * stated, 0 if sample.knows_directions else 0.4 * fit.noise)
    excess = np.maximum(fit.residue / np.hypot(index.residues, sensors), 1) ** 2
    share = free.unexplained(2 * float(index.residues.min()))
    stray = np.maximum(share / (index.unexplained + 2 / len(free.residuals)) - 1, 0)
    penalties: Floats = patches / 2 * (excess - 1 - np.log(excess)) + patches / 2 * stray
    return penalties


def _rough_log_ratios(problem: Problem, forms: Floats, index: PrimitiveIndex) -> Floats:
    """Equation 28 for each object in its best form, from a subset of the rays, with a margin."""
    found = describe(problem, problem.converge(forms, stage=_FORMS))
    regret = found.costs - np.nanmin(found.costs)
    kept = regret < _FORM_REACH
    means, errors, regret = found.means[kept], found.covariances[kept], regret[kept]
    densities = log_densities(index.means, means, whiten(2 * (errors + index.typical)))
    if len(index.wide):
        spread = whiten(2 * (index.covariances[index.wide] + errors[regret.argmin()]))
        own = log_densities(means, index.means[index.wide], spread).T
        densities[index.wide] = np.maximum(densities[index.wide], own)
    ratios: Floats = (densities - regret / 2).max(axis=1) - _FREE_LOG_DENSITY
    return ratios


def _excess_deviation(problem: Problem, refits: Refits, spreads: Floats) -> Floats:
    """How far each refit has strayed past what specimens of its object do.

    Without this, a stranger just outside an object's range would pass for being so unlike
    anything else.
    """
    table = refits.minima.table
    offsets = (table[:, SIZE:TAPER] - table[:, PRIOR_MEAN : PRIOR_MEAN + 5]) * units_of(problem)
    squared = np.vecdot(offsets, np.linalg.solve(spreads, offsets[..., None])[..., 0])
    excess: Floats = np.maximum(squared - _FURTHEST_SPECIMEN, 0)
    return excess


def _near_misses(problem: Problem, refits: Refits, at: int, prior_covariance: Floats) -> Floats:
    """(2, 5) log evidence of the candidate with one parameter raised or lowered, less its own.

    Moving the prior's mean by t changes the log evidence by slope t - curvature t^2 / 2. Where the
    view does not show a size, this is zero, and so the view cannot vouch for the object.
    """
    units, row = units_of(problem), refits.minima.table[at]
    precision = np.linalg.inv(prior_covariance)
    mean = row[PRIOR_MEAN : PRIOR_MEAN + 5] * units
    posterior = refits.covariances[at, 6:, 6:] * np.outer(units, units)
    slope = precision @ (row[SIZE:TAPER] * units - mean)
    curvature = np.maximum(np.diag(precision - precision @ posterior @ precision), 0)
    step = np.append(NEAR_MISS_SIZE * mean[:3], [_NEAR_MISS_EXPONENT] * 2)
    # An object learned as a range of sizes is missed only beyond that range.
    steps = np.outer((1, -1), np.maximum(step, 5 * np.sqrt(np.diag(prior_covariance))))
    variance = (_NEAR_MISS_SPREAD * steps) ** 2
    narrowing = 1 + curvature * variance
    gains = (2 * slope * steps - curvature * steps**2 + slope**2 * variance) / (2 * narrowing)
    ratios: Floats = gains - np.log(narrowing) / 2
    return ratios


def any_near_miss(ratios: Floats) -> float:
    """What near misses with these (2, 5) log ratios add to the log likelihood of `unknown`."""
    shares = _NEAR_MISS_SHARE * _NEAR_MISS_WEIGHTS / 2
    return float(np.logaddexp.reduce(ratios + np.log(shares), axis=None))


def _pose(problem: Problem, refits: Refits, at: int, primitive: Primitive) -> ObjectPose:
    """The pose of the object's own frame, which is the one that it was learned in."""
    fit = fit_of_row(problem.sample, refits.minima.table[at], refits.covariances[at])
    pose = fit.pose @ Pose(primitive.rotation, primitive.center).inverse()
    turns = primitive.rotation @ primitive.turns @ primitive.rotation.T
    covariance = about_another_origin(fit.covariance[5:, 5:], pose.translation - fit.center)
    return ObjectPose(
        pose, covariance, turns, primitive.axes @ primitive.rotation.T, (), primitive.center
    )
