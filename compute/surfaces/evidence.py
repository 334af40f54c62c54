"""Turns misfits into likelihood ratios against an object that is not in the library.

Gaps are correlated, so a view is taken to measure `_MODES` independent errors of shape, however
many points it has. For a known object their scale is its tolerance, widened by the sensor; for a
stranger it is anything, from a near miss of the best candidate up to a free surface.
"""

from collections.abc import Sequence
from math import lgamma

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.shape import SurfaceModel
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.surfaces.verification import SYSTEMATIC, Fitted, misfits

MODES = 12

# Degrees of freedom of the doubt about an error's scale: one that is stated, and one measured.
_STATED, _MEASURED = 40.0, 16.0

# How far strangers miss, in diameters. Below the first figure they grow rare with the square.
_NEAR_MISS = 0.025
_SCALES = _NEAR_MISS * 1.5 ** np.arange(-12, 7)
_LOG_SCALE_SHARES = 2 * np.log(np.minimum(_SCALES / _NEAR_MISS, 1))
_LOG_SCALE_SHARES -= np.logaddexp.reduce(_LOG_SCALE_SHARES)

# Strangers that fit as well as the known object does, for each one that misses.
_DOUBLES = 1e-5  # in any view
_FEW_HITS, _NOISE_BLURS = 22, 0.45  # one, in a view with so few hits, or so much noise per radius
_DEEPER = 0.01  # in a flat view, which does not show the depth
_CUT_SHORT = 0.2  # where the outline overhangs
_SMALLER = 50.0  # in a view of only the small end of something long
_STRETCH = 0.2  # by which such a stranger differs

_INTRUSION_DECAY = 30.0  # ragged edges never add up to much of the outline

# The odds that the edge of the hits is no outline, since something hides a part.
_HIDDEN, _HIDDEN_DESPITE_CLEAR_RAYS = 0.3, 0.01
_HIDDEN_SHARE = 0.18  # of the outline, from which an overhang suggests it


def log_ratios(
    sight: PreparedScan, fitted: Sequence[Fitted], models: Sequence[SurfaceModel]
) -> Floats:
    """(F,) for fitted sheets, each with the model that it belongs to."""
    known, stranger, resolved = _shape_likelihoods(sight, fitted, models)
    unpinned = _unseen(_least_strains(fitted[int(known.argmax())]) * _STRETCH**2, resolved)
    flat = _unseen(np.full(3, max(sight.relief**2 - sight.noise**2, 0) * _STRETCH**2 / 4), resolved)
    shown = np.minimum(sight.extent / np.array([model.diameter for model in models]), 1)
    smaller = _SMALLER * np.clip((0.5 - shown) / 0.3, 0, 1) ** 4
    intrusions = np.array([fit.intrusion for fit in fitted])
    usual = np.array([model.intrusion for model in models]) + 1 / len(sight.hits)
    coarseness = sight.noise / (_NOISE_BLURS * min(sight.radius, max(m.diameter for m in models)))
    anyway = _DOUBLES + coarseness**6 + (_FEW_HITS / len(sight.hits)) ** 6
    enclosure = min(1.0, sight.space.enclosure / 0.8)

    def against(doubles: float | Floats) -> Floats:
        ratios: Floats = known - np.logaddexp(stranger, known.max() + np.log(anyway + doubles))
        return ratios

    overhang = np.maximum(intrusions - 2 * usual, 0)
    shrunk = max(unpinned, _CUT_SHORT) * (overhang / (overhang + 0.01 + 4 * usual)) ** 2
    whole = against(smaller + _DEEPER * flat + unpinned * _DOUBLES**enclosure + shrunk)
    whole += _log_outline_ratio(intrusions, usual, enclosure)
    whole += 2 * (1 - enclosure) * np.log(shown)

    # A small overhang is likelier to be a shorter stranger's than the work of something in front.
    is_cut, in_view = 1 / (1 + (_HIDDEN_SHARE / (overhang + 1e-4)) ** 3), 1.001 - intrusions
    hidden = is_cut * in_view * (_HIDDEN_DESPITE_CLEAR_RAYS if sight.has_outline else _HIDDEN)
    doubles = smaller + unpinned / in_view**2 + _CUT_SHORT * (1 - is_cut) ** 2
    part = against(doubles) + np.log(hidden)
    ratios: Floats = np.logaddexp(whole, part)
    return ratios


def _shape_likelihoods(
    sight: PreparedScan, fitted: Sequence[Fitted], models: Sequence[SurfaceModel]
) -> tuple[Floats, float, float]:
    """Log likelihoods of the gaps: (F,) of each object, and of a stranger.

    The third result is the least mean squared change of the best one's shape that would show.
    """
    errors = np.array([model.error for model in models])
    excess, noise = misfits(sight, fitted, errors, np.array([model.intrusion for model in models]))
    chance = noise**2 * MODES / len(fitted[0].gaps)
    resolved = errors**2 + chance + (SYSTEMATIC * noise) ** 2
    measured = (np.array([model.misfit for model in models]) / errors) ** 2
    freedoms = _STATED + (_MEASURED - _STATED) * measured
    known = np.array([*map(_log_likelihood, excess + chance, resolved, freedoms)])
    best = int(known.argmax())
    misses = (_SCALES * models[best].diameter) ** 2 + resolved[best]
    strangers = _log_likelihood(excess[best] + chance, misses, freedoms[best]) + _LOG_SCALE_SHARES
    return known, float(np.logaddexp.reduce(strangers)), float(resolved[best])


def _log_likelihood(misfit: float, variance: Floats, freedom: float) -> Floats:
    """Of errors with this mean square, under a multivariate Student distribution."""
    peak = lgamma((MODES + freedom) / 2) - lgamma(freedom / 2)
    spread = (MODES + freedom) / 2 * np.log1p(MODES * misfit / (freedom * variance))
    likelihood: Floats = peak - MODES / 2 * np.log(freedom * variance) - spread
    return likelihood


def _log_outline_ratio(intrusions: Floats, usual: Floats, enclosure: float) -> Floats:
    """A known object intrudes by about its `usual` share; a stranger's order of size is open."""
    known = -np.log(usual) - 4 * np.log1p(intrusions / (3 * usual))
    known -= _INTRUSION_DECAY * np.maximum(intrusions - 4 * usual, 0)
    stranger = -np.log((intrusions + usual.min()) * np.log1p(1 / usual.min()))
    ratios: Floats = known - stranger
    return np.where(ratios > 0, enclosure * ratios, ratios)


def _unseen(changes: Floats, resolved: float) -> float:
    """The chance that (3,) mean squared changes of shape, least first, go unnoticed."""
    return float(np.prod((resolved / (resolved + changes)) ** [1.5, 1.0, 0.5]))


def _least_strains(fit: Fitted) -> Floats:
    """The three least mean squared gaps that unit stretches or shears open, whatever the pose.

    They are zero for planes, cylinders and the corners of boxes, which many objects have in common.
    """
    arms, ways = fit.hits @ fit.poses[0, :9].reshape(3, 3).T, fit.ways.astype(float)
    products = arms[:, :, None] * ways[:, None, :]
    upper, lower = products[:, [0, 0, 1], [1, 2, 2]], products[:, [1, 2, 2], [0, 0, 1]]
    slopes = np.hstack([ways, upper - lower, products[:, [0, 1, 2], [0, 1, 2]], upper + lower])
    # Summing neighbours first takes out the roughness, which would seem to pin any surface.
    slopes = slopes.reshape(-1, 4, 12).mean(axis=1)
    moments = slopes.T @ slopes / len(slopes) + 1e-9 * np.eye(12)
    left = moments[6:, 6:] - moments[6:, :6] @ np.linalg.solve(moments[:6, :6], moments[:6, 6:])
    return np.maximum(np.linalg.eigvalsh(left)[:3], 0)
