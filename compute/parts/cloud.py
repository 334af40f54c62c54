"""A scan from which parts are cut, and the fit of any share of its points."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.fitting.descent import Stage
from beliefscan.compute.fitting.extent import with_rim, within_points
from beliefscan.compute.fitting.fit import Fit, as_fit
from beliefscan.compute.fitting.layout import (
    CENTER,
    FIELDS,
    NOISE,
    PLAIN_UNKNOWNS,
    TAPER,
    TAPERED_UNKNOWNS,
)
from beliefscan.compute.fitting.problem import Problem
from beliefscan.compute.fitting.search import search, with_taper
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.geometry.neighbours import sample as at_most
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.scans.own_frame import GAUGES
from beliefscan.compute.scans.sampling import MAX_RAYS, Sample, sample_scan, surrounds_sensor
from beliefscan.compute.scans.scan import Scan

_MEASURE: Stage = (16, MAX_RAYS, 0, 0, 1, 0.0, 1.0)
_SLIGHT_TAPER = 0.12
_BESIDE = 8.0  # pitches within which another ray bears on an outline


@dataclass(frozen=True, eq=False, kw_only=True)
class Part(Fit):
    """A fit to some of a scan's points; `hits` are their ascending indices."""

    hits: Ints


@dataclass(frozen=True, eq=False)
class Shaped:
    """The best fit of some points, tapered if need be, and their best untapered solution."""

    fit: Fit
    plain: Solution
    is_noise: bool
    best: Solution

    @staticmethod
    def of(plain: Solution) -> "Shaped":
        plain = with_rim(plain)
        # Seen from one side, a tapered body also passes for a longer one with no taper.
        best = with_taper(plain)
        best = best if best is plain else with_rim(best)
        if np.abs(best.row[TAPER:NOISE]).max() < _SLIGHT_TAPER and _leaves_only_noise(plain):
            best = plain
        return Shaped(as_fit(best), plain, _leaves_only_noise(best), best)

    @property
    def redundancy(self) -> float:
        return self.best.redundancy

    def drawn_in(self) -> "Shaped":
        """As it is reported: a rough fit does not run on past its points."""
        best = self.best if self.is_noise else within_points(self.best)
        return self if best is self.best else replace(self, fit=as_fit(best), best=best)


class Cloud:
    """The thinned points of a scan in its own frame and units (see `own_frame`).

    Shares of it are given as `members`: ascending indices into `points`.
    """

    def __init__(self, scan: Scan, sample: Sample) -> None:
        self.scan, self.sample = scan, sample
        self.rays = self.sample.rays[:, 3:] if self.sample.knows_directions else None

    def __len__(self) -> int:
        return len(self.sample.rays)

    @cached_property
    def points(self) -> Floats:
        return self.sample.rays[:, :3].astype(float)

    def _share(self, members: Ints, hollow: bool) -> Scan:
        """The members as a scan in which other parts' hits make no false outline.

        A hollow share is seen from inside, where a solid cannot be, so its rays are left out.
        """
        scan, (hits, clear, invalid) = self.scan, self._ends
        if hollow or not scan.has_rays or surrounds_sensor(hits[members], scan.origin):
            return Scan(hits[members], noise=scan.noise)
        margin, own = _BESIDE * self.sample.summary[GAUGES, 2], self._places[0][:, members]
        low, high = own.min(axis=1) - margin, own.max(axis=1) + margin
        near, near_clear, near_invalid = (
            (u > low[0]) & (u < high[0]) & (v > low[1]) & (v < high[1]) for u, v, _ in self._places
        )
        near[members] = False
        behind = self._places[0][2] > high[2]
        passing = np.concatenate([clear[near_clear], hits[near & behind]])
        blind = np.concatenate([invalid[near_invalid], hits[near & ~behind]])
        return replace(
            scan,
            points=hits[members],
            clear=None if scan.clear is None else passing,
            invalid=blind if len(blind) else None,
        )

    def fit(self, members: Ints, hollow: bool) -> Shaped:
        """The best fit of a share, which may be flat."""
        return Shaped.of(
            search(Problem(sample_scan(self._share(members, hollow)), self.scan.noise))
        )

    def distances(self, shape: Superellipsoid) -> Floats:
        """(N,) signed distances from the surface of a shape in the scan's frame, in own units."""
        table = hypothesis(shape, self.sample)[None]
        table[0, NOISE] = 1.0
        return np.asarray(self._bare.converge(table, unknowns_of(shape), _MEASURE).residuals[0])

    def hits_of(self, members: Ints) -> Ints:
        """Indices of the scan's points that the members stand for."""
        order, chosen = self.sample.order, np.zeros(len(self), bool)
        chosen[members] = True
        return np.sort(order[chosen[np.arange(len(order)) * len(self) // len(order)]])

    @cached_property
    def _bare(self) -> Problem:
        return Problem(self.sample).without_outline()

    @cached_property
    def _ends(self) -> list[Floats]:
        """Of the thinned hits, the clear rays and the invalid ones, in the scan's frame."""
        scan, none = self.scan, np.empty((0, 3))
        others = [none if ends is None else ends for ends in (scan.clear, scan.invalid)]
        return [scan.points[self.sample.chosen], *(at_most(ends, 8 * MAX_RAYS) for ends in others)]

    @cached_property
    def _places(self) -> list[Floats]:
        return [self._place(ends) for ends in self._ends]

    def _place(self, ends: Floats) -> Floats:
        """(3, N) lateral positions and depths of points in the scan's frame."""
        place = (self.sample.frame.inverse().apply(ends) / self.sample.scale).T.copy()
        place[:2] /= np.maximum(1 + self.sample.summary[GAUGES, 1] * place[2], 1e-3)
        return place


def hypothesis(shape: Superellipsoid, sample: Sample) -> Floats:
    """A shape in the scan's frame as a row of the fitting tables, without noise or prior."""
    own, row = sample.frame.inverse() @ shape.pose, np.zeros(FIELDS, np.float32)
    center, size = own.translation / sample.scale, shape.size / sample.scale
    row[CENTER:NOISE] = np.concatenate(
        [center, own.rotation.ravel(), size, shape.shape, shape.taper]
    )
    return row


def unknowns_of(shape: Superellipsoid) -> int:
    return TAPERED_UNKNOWNS if shape.taper.any() else PLAIN_UNKNOWNS


def _leaves_only_noise(solution: Solution) -> bool:
    """Lone strays count as noise; runs of them may be another part."""
    off = np.abs(solution.residuals) > 3
    pairs = off[1:] & off[:-1]
    runs = np.count_nonzero(pairs[2:] & pairs[:-2])
    by_chance = len(off) * (np.count_nonzero(off) / len(off)) ** 4
    return bool(solution.redundancy == 1 and runs < 3 + 3 * by_chance)
