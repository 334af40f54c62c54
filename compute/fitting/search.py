"""The search for the best superellipsoid: many cheap starts, their other forms, one exact fit."""

from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.descent import Stage
from beliefscan.compute.fitting.layout import (
    COST,
    FIELDS,
    NOISE,
    PLAIN_UNKNOWNS,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    SHAPE,
    STRAYS,
    TAPERED_UNKNOWNS,
)
from beliefscan.compute.fitting.problem import Problem, best_of
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.fitting.starts import SEARCH_FORMS, TURNS, first_guesses
from beliefscan.compute.scans.sampling import MIN_POINTS

_GLANCE: Stage = (1, 32, 8, 6, 1, 0.1, 0.5)
_SWITCH: Stage = (1, 64, 16, 6, 1, 0.1, 0.4)
THOROUGH: Stage = (1, 96, 16, 12, 1, 0.1, 0.3)
PLAY_OFF: Stage = (4, 256, 32, 4, 1, 0.2, 0.15)

_SUSPECT_STRAYS = 0.26
_TENSE = 2.5  # standard deviations between a plane and the surface
_OUTLINE_WORTH = 12.0  # the log likelihood that the hits must gain to overrule it
_FEWEST_TO_LEAK, _LEAK, _MOST_PEELS = 0.025, 1.0, 3  # a share of hits; standard deviations
_TAPER_COST = 6.0  # the log likelihood that two more unknowns must gain


def _blank(size_mean: float, size_precision: float) -> Floats:
    """A round start, under a prior that keeps unseen sizes near those of the scan."""
    row = np.zeros(FIELDS, np.float32)
    row[SHAPE : SHAPE + 2], row[NOISE], row[STRAYS] = 0.9, 0.3, 0.1
    row[PRIOR_MEAN : PRIOR_MEAN + 5] = [size_mean] * 3 + [0.9, 0.9]
    row[PRIOR_PRECISION:] = np.diag([size_precision] * 3 + [2.0, 2.0, 6.0, 6.0]).ravel()
    return row


_BLANKS = {True: _blank(1.3, 2.0), False: _blank(1.1, 4.0)}


def search(problem: Problem) -> Solution:
    """The best untapered superellipsoid."""
    has_rays = problem.sample.has_rays
    guesses = problem.improve(_guesses(problem, has_rays), _GLANCE)
    found = _play_off(problem, problem.improve(best_of(guesses, 2, SEARCH_FORMS), _SWITCH))
    for _ in range(_MOST_PEELS):
        if not (peeled := _peel_outline(problem, found)):
            break
        problem, found = peeled
    if not _is_suspect(found):
        return found
    # It is a wrong minimum, a false outline, or no superellipsoid at all.
    other = _search_thoroughly(problem, found, _guesses(problem, has_rays))
    found = other if other.row[COST] < found.row[COST] else found
    if _is_suspect(found) and len(problem.planes) and not problem.sample.is_outline_proven:
        found = _doubt_outline(problem, found)
    return _discounted(found)


def with_taper(plain: Solution) -> Solution:
    """The best tapered superellipsoid, or `plain` if tapering does not explain the scan better."""
    problem, unknowns = plain.problem, TAPERED_UNKNOWNS
    forms = best_of(np.vstack([plain.row, plain.rivals]), 2, SEARCH_FORMS)
    found = _play_off(problem, problem.improve(forms, THOROUGH, unknowns), unknowns)
    if plain.row[COST] - found.row[COST] < _TAPER_COST:
        return plain
    # With the taper allowed for, the hits may prove less redundant than they seemed.
    problem = problem.trusted(1 / found.redundancy)
    return Solution.at(problem, problem.converge(found.row[None], unknowns), found.rivals, unknowns)


def _guesses(problem: Problem, from_outline: bool) -> Floats:
    sample = problem.sample
    table = np.empty((len(TURNS) * (1 if from_outline else 3), FIELDS), np.float32)
    first_guesses(_BLANKS[sample.has_rays], sample.edge, sample.summary, from_outline, TURNS, table)
    return table


def _play_off(problem: Problem, table: Floats, unknowns: int = PLAIN_UNKNOWNS) -> Solution:
    rivals = problem.improve(best_of(table, 4), PLAY_OFF, unknowns)
    return Solution.at(problem, problem.converge(best_of(rivals, 1), unknowns), rivals, unknowns)


def _is_suspect(found: Solution) -> bool:
    tension = max(map(abs, found.tensions.tolist()), default=0)
    return found.redundancy > 1 or found.row[STRAYS] > _SUSPECT_STRAYS or tension > _TENSE


def _search_thoroughly(problem: Problem, found: Solution, guesses: Floats) -> Solution:
    starts = np.vstack([guesses, best_of(np.vstack([found.row, found.rivals]), 2, SEARCH_FORMS)])
    forms = best_of(problem.improve(starts, THOROUGH), 2, SEARCH_FORMS)
    return _play_off(problem, problem.improve(forms, THOROUGH))


def _peel_outline(problem: Problem, found: Solution) -> tuple[Problem, Solution] | None:
    """Fit again within the outline of the inliers, if mixed pixels surround them."""
    if not len(problem.planes) or found.row[STRAYS] < _FEWEST_TO_LEAK:
        return None
    kept = np.abs(found.residuals) < 3
    if np.count_nonzero(kept) < MIN_POINTS:
        return None
    inner = Problem(problem.sample.narrowed_to(kept))
    shrinkage = (problem.planes[:, 3] - inner.planes[:, 3]) * problem.planes[:, 4]
    if np.median(shrinkage) < _LEAK:
        return None
    problem, bare = problem.bounded_by(inner.planes), problem.without_outline()
    inner.sample.rays = inner.sample.rays[kept]
    start = _search_thoroughly(inner, found, _guesses(inner, True))
    peeled = Solution.at(problem, problem.converge(start.row[None]), start.rivals)
    before, after = (bare.assess(one.row, PLAIN_UNKNOWNS).table[0, COST] for one in (found, peeled))
    return (problem, peeled) if after < before + _OUTLINE_WORTH else None


def _doubt_outline(problem: Problem, found: Solution) -> Solution:
    """Drop the planes that the hits contradict, as at an occlusion or a window's edge."""
    bare = problem.without_outline()
    free = _search_thoroughly(bare, found, _guesses(problem, False))
    gain = bare.assess(found.row, PLAIN_UNKNOWNS).table[0, COST] - free.row[COST]
    tensions = problem.assess(free.row, PLAIN_UNKNOWNS).residuals[0, len(problem.sample.rays) :]
    # A shape that is no superellipsoid also gains by swelling through its true outline.
    swells = free.redundancy > 1 and tensions.max() > _TENSE
    if swells or gain < _OUTLINE_WORTH * free.redundancy:
        return found
    sound = np.abs(tensions) < _TENSE
    # Planes beside a false one are a little false themselves.
    sound &= np.roll(sound, 1) & np.roll(sound, -1)
    problem = problem.bounded_by(problem.planes[sound])
    return Solution.at(problem, problem.converge(free.row[None]), free.rivals)


def _discounted(found: Solution) -> Solution:
    """Fit again with redundant hits counting for less, so that they cannot outvote the outline."""
    if found.redundancy == 1:
        return found
    problem = found.problem
    independent = len(problem.sample.rays) / found.redundancy
    thinned = problem.trusted(min(independent / THOROUGH[1], 1))
    guesses = _guesses(problem, problem.sample.has_rays)[: len(TURNS) - 1]
    start = best_of(thinned.improve(np.vstack([found.row, guesses]), THOROUGH), 1)
    best = Solution.at(problem, problem.converge(start), found.rivals)
    return replace(best, problem=problem, redundancy=found.redundancy)
