"""Scores a scan against every surface of a library: shortlist, search, verify."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.matching.search import (
    BY_ALL_VIEWS,
    BY_ANCHORS,
    BY_VIEWS,
    Found,
    Round,
    anchors_of,
    guesses_by_anchors,
    guesses_by_views,
    search,
)
from beliefscan.compute.models.shape import SurfaceModel
from beliefscan.compute.scans.prepared import PreparedScan, prepare
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simd.gaussians import log_densities
from beliefscan.compute.surfaces.evidence import log_ratios
from beliefscan.compute.surfaces.pose import SurfacePose, locate
from beliefscan.compute.surfaces.verification import Fitted, verify

_SHORTLIST = 20
_LONG_LIST = 64
_RANGE = 30.0  # of the shortlist, in log density below the best
_VIEWS = 20
_ALL_VIEWS = 160
_EVERY_VIEW = 256
_SPARSE_HITS, _SPARSE_LIST = 1000, 10
_CLOSE_RIVAL = 1.25  # times the best's cost in the search
_CONVINCING = 5.0  # log ratio at which no wider search is made
_OVERHANG = 0.03  # an intrusion that may come of a wrong pose
_UNTRIED_HIDDEN = -4.2  # log ratio of a sheet that is large enough to be partly hidden
_UNSEARCHED_LAG = -3.0  # behind the best, at the least
_LOG_RATIO_PER_COST = 10.0
_LEAST_LOG_RATIO = -40.0
_PLAUSIBLE = 1.0  # log ratio at which a view with an outline is not tried as partly hidden
_POSED_RANGE = 10.0  # log ratio below the best


class SurfaceIndex:
    """The models' sheets and view classes side by side. Nothing in it is learned."""

    def __init__(self, models: Sequence[SurfaceModel]) -> None:
        self.models = tuple(models)
        self.sheets = [sheet for model in models for sheet in model.sheets]
        self.views = [views for model in models for views in model.views]
        counts = [len(model.sheets) for model in models]
        self.owners: Ints = np.repeat(np.arange(len(models)), counts)
        self.first_sheets: Ints = np.cumsum([0, *counts])[:-1]
        self.errors = np.repeat([model.error for model in models], counts)
        self.diameters = np.array([sheet.diameter for sheet in self.sheets])
        if models:
            self._first_classes = np.cumsum([0] + [len(views.means) for views in self.views[:-1]])
            self._means = np.concatenate([views.means for views in self.views])
            self._whiteners = np.concatenate([views.whiteners for views in self.views])
            self._log_shares = np.concatenate([views.log_shares for views in self.views])

    def log_densities(self, statistics: Floats) -> Floats:
        """(S,) of a view's statistics under each sheet's likeliest view class."""
        densities = log_densities(statistics[None], self._means, self._whiteners)[0]
        return np.maximum.reduceat(densities + self._log_shares, self._first_classes)


@dataclass(frozen=True, eq=False)
class SurfaceMatches:
    """(K,) log likelihood ratios against a stranger, and the poses of the best, by model number."""

    log_ratios: Floats
    poses: dict[int, SurfacePose]


def match_surfaces(
    scan: Scan,
    index: SurfaceIndex,
    log_priors: Floats | None = None,
    rival: float = -np.inf,
    thorough: bool = False,
) -> SurfaceMatches:
    """Raises InputError as `sample_scan` does.

    Priors only steer the shortlist. `rival` is the best log ratio that another verifier found: if
    that convinces, no wide search is made. It is always made if `thorough`.
    """
    if not index.models:
        return SurfaceMatches(np.empty(0), {})
    priors = np.zeros(len(index.models)) if log_priors is None else log_priors
    inquiry = Inquiry(prepare(scan), index, priors[index.owners], rival, thorough)
    ratios = inquiry.sheet_ratios()
    poses = {}
    for fit in sorted(inquiry.fitted.values(), key=lambda fit: -ratios[fit.sheet]):
        owner = int(index.owners[fit.sheet])
        if owner not in poses and ratios[fit.sheet] > ratios.max() - _POSED_RANGE:
            within = fit.sheet - int(index.first_sheets[owner])
            poses[owner] = locate(inquiry.sight, fit, index.models[owner], within)
    return SurfaceMatches(np.maximum.reduceat(ratios, index.first_sheets), poses)


class Inquiry:
    """Searches ever more widely, until some sheet convinces or nothing is left to try.

    Attributes:
        fitted: By sheet number, the best fit of each sheet that was verified.
        ratios: Their log likelihood ratios.
    """

    def __init__(
        self,
        sight: PreparedScan,
        index: SurfaceIndex,
        log_priors: Floats,
        rival: float = -np.inf,
        thorough: bool = False,
    ) -> None:
        self.sight, self.index, self._rival = sight, index, rival
        self.fitted: dict[int, Fitted] = {}
        self.ratios: dict[int, float] = {}
        self._densities = index.log_densities(sight.statistics)
        self._costs = np.full(len(index.sheets), np.inf)
        reach = np.sort(np.linalg.norm(sight.probes, axis=1))[len(sight.probes) * 3 // 4]
        self._is_large = index.diameters > 1.5 * reach
        self._search(self._densities + np.maximum(log_priors, log_priors.max() - _RANGE), thorough)

    @property
    def best(self) -> Fitted:
        return self.fitted[max(self.ratios, key=self.ratios.__getitem__)]

    def sheet_ratios(self) -> Floats:
        """(S,) log ratios. Sheets that were never searched keep what their statistics give them."""
        # They are taken to fit as often, for their density, as those that were searched.
        best, is_searched = max(self.ratios.values()), np.isfinite(self._costs)
        ratios: Floats = self._densities - np.logaddexp.reduce(self._densities[is_searched])
        ratios = np.minimum(ratios, _UNSEARCHED_LAG) + max(best, 0)
        if not self._reaches(_CONVINCING):
            ratios = np.where(self._is_large, np.maximum(ratios, _UNTRIED_HIDDEN), ratios)
        verified = list(self.ratios)
        behind = np.maximum(self._costs / (self._costs[verified].max() + 0.01) - 1, 0)
        dropped = min(self.ratios.values()) - _LOG_RATIO_PER_COST * behind
        ratios = np.where(is_searched, np.minimum(dropped, 0), ratios)
        ratios[verified] = list(self.ratios.values())
        return np.maximum(ratios, _LEAST_LOG_RATIO)

    def _search(self, scores: Floats, thorough: bool) -> None:
        ranked = np.argsort(-scores)
        likely = ranked[:_SHORTLIST]
        self._by_views(likely[scores[likely] > scores.max() - _RANGE], _VIEWS, BY_VIEWS)

        closest = np.argsort(self._costs)[:3]
        rivals = closest[self._costs[closest] < _CLOSE_RIVAL * self._costs[closest[0]] + 0.01]
        if self.sight.has_outline and len(self.sight.hits) < _SPARSE_HITS:
            # A few rows of rays shift a view's centre and statistics, on which the guesses rest.
            cheapest = np.argsort(self._costs)[:_SPARSE_LIST]
            self._by_views(np.union1d(cheapest, ranked[:_SPARSE_LIST]), _EVERY_VIEW, BY_ALL_VIEWS)
        elif thorough or not self._reaches(_CONVINCING):
            self._by_views(np.union1d(closest, ranked[:2]), _ALL_VIEWS, BY_ALL_VIEWS)
        elif self._rival < _CONVINCING and (len(rivals) > 1 or self.best.intrusion > _OVERHANG):
            self._by_views(rivals, _ALL_VIEWS, BY_ALL_VIEWS)

        if not self._reaches(_PLAUSIBLE if self.sight.space.enclosure > 0.9 else _CONVINCING):
            self._by_anchors(np.union1d(ranked[self._is_large[ranked]][:_LONG_LIST], ranked[:1]))

    def _reaches(self, log_ratio: float) -> bool:
        return max(self._rival, *self.ratios.values()) >= log_ratio

    def _by_views(self, chosen: Ints, views: int, rounds: Sequence[Round]) -> None:
        guesses = [guesses_by_views(self.sight, self.index.views[at], views) for at in chosen]
        sheets = [self.index.sheets[at] for at in chosen]
        self._verify(chosen, search(self.sight, sheets, guesses, rounds, 1.0), is_whole=True)

    def _by_anchors(self, chosen: Ints) -> None:
        sheets, anchors = [self.index.sheets[at] for at in chosen], anchors_of(self.sight)
        guesses = (guesses_by_anchors(anchors, sheet) for sheet in sheets)
        is_whole = self.sight.has_outline
        found = search(self.sight, sheets, guesses, BY_ANCHORS, float(is_whole))
        self._verify(chosen, found, is_whole)

    def _verify(self, chosen: Ints, found: list[Found], is_whole: bool) -> None:
        index = self.index
        found = [Found(int(chosen[entry.sheet]), entry.poses, entry.costs) for entry in found]
        self._costs[chosen] = np.minimum(self._costs[chosen], 2 * found[-1].costs[0])
        for entry in found:
            self._costs[entry.sheet] = min(self._costs[entry.sheet], entry.costs[0])
        fitted = [*self.fitted.values()]
        fitted += verify(self.sight, index.sheets, index.errors, found, is_whole)
        models = [index.models[index.owners[fit.sheet]] for fit in fitted]
        ratios = log_ratios(self.sight, fitted, models)
        self.fitted = {fitted[at].sheet: fitted[at] for at in ratios.argsort()}
        self.ratios = {fitted[at].sheet: float(ratios[at]) for at in ratios.argsort()}
