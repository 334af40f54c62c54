"""One sample as the descent sees it, and the minima found in it."""

import copy
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.fitting.descent import Stage, descend
from beliefscan.compute.fitting.layout import COLUMNS, FIELDS, NOISE_FLOOR, PLAIN_UNKNOWNS, TRUST
from beliefscan.compute.fitting.starts import SEARCH_FORMS, outline_planes, promote
from beliefscan.compute.scans.own_frame import PLANES
from beliefscan.compute.scans.sampling import MAX_RAYS, Sample

_BLUR = 0.15
# Student's degrees of freedom. An edge that is only assumed may be an occlusion or a leak.
_PROVEN_TAIL, _ASSUMED_TAIL = 30.0, 3.0
_PRECISION = 4e-5  # own units: what float32 and the polynomial logarithm resolve
_NOTHING = np.empty((0, COLUMNS, COLUMNS), np.float32), np.empty((0, 0), np.float32)
_SAME_FORM = SEARCH_FORMS[:1]
_EXACT: Stage = (16, MAX_RAYS, PLANES, 20, 2, 0.05, 0.0)


@dataclass(slots=True, eq=False)
class Minima:
    """Converged hypotheses: (H, FIELDS) rows, Hessians and residuals, as `descend` gives them."""

    table: Floats
    hessians: Floats
    residuals: Floats


class Problem:
    """The hits and outline of a sample. `noise` is the least that the sensor has, in mm."""

    __slots__ = ("planes", "sample", "settings")

    def __init__(self, sample: Sample, noise: float | None = None) -> None:
        self.sample = sample
        planes = np.empty((PLANES, 6), np.float32)
        tail = _PROVEN_TAIL if sample.is_outline_proven else _ASSUMED_TAIL
        count = outline_planes(sample.edge, sample.slack, sample.summary, tail, planes)
        self.planes: Floats = planes[:count]
        floor = max(noise / sample.scale, _PRECISION) if noise else _PRECISION
        self.settings = np.array([1, floor, _BLUR if sample.knows_directions else 1], np.float32)

    def trusted(self, weight: float) -> "Problem":
        """The same problem with each hit counting for `weight` of an independent one."""
        other = copy.copy(self)
        other.settings = self.settings.copy()
        other.settings[TRUST] = weight
        return other

    def coarsened(self, floor: float) -> "Problem":
        """The same problem with at least so much noise, in own units."""
        other = self.trusted(self.settings[TRUST])
        other.settings[NOISE_FLOOR] = max(floor, self.settings[NOISE_FLOOR])
        return other

    def bounded_by(self, planes: Floats) -> "Problem":
        """The same hits with another outline."""
        other = copy.copy(self)
        other.planes = planes
        return other

    def without_outline(self) -> "Problem":
        return self.bounded_by(self.planes[:0])

    def improve(self, table: Floats, stage: Stage, unknowns: int = PLAIN_UNKNOWNS) -> Floats:
        """Descend in place, as far as the stage says."""
        descend(table, self.sample.rays, self.planes, self.settings, unknowns, stage, *_NOTHING)
        return table

    def converge(
        self, table: Floats, unknowns: int = PLAIN_UNKNOWNS, stage: Stage = _EXACT
    ) -> Minima:
        """Descend in place, by default to the exact minima on every ray."""
        rays, planes = self.sample.rays, self.planes
        hessians = np.empty((len(table), COLUMNS, COLUMNS), np.float32)
        residuals = np.empty((len(table), len(rays) + len(planes)), np.float32)
        descend(table, rays, planes, self.settings, unknowns, stage, hessians, residuals)
        return Minima(table, hessians, residuals)

    def assess(self, row: Floats, unknowns: int, blur: float = 0.0) -> Minima:
        """The cost and Hessian of one hypothesis as it stands."""
        return self.converge(row[None].copy(), unknowns, (16, MAX_RAYS, PLANES, 0, 2, 0.0, blur))


def best_of(table: Floats, count: int, forms: Ints = _SAME_FORM) -> Floats:
    """A new table of the `count` best distinct hypotheses, each in all the forms."""
    finalists = np.empty((count * len(forms), FIELDS), np.float32)
    promote(table, forms, finalists)
    return finalists
