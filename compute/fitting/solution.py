"""A minimum together with how far it can be trusted."""

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.fitting.layout import (
    CENTER,
    COST,
    NOISE,
    PLAIN_UNKNOWNS,
    SHAPE,
    SHIFT_COLUMN,
    SIZE,
    SIZE_COLUMN,
    STRAYS,
    TAPERED_UNKNOWNS,
)
from beliefscan.compute.fitting.problem import Minima, Problem
from beliefscan.compute.fitting.uncertainty import correlation, posterior
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.scans.own_frame import GAUGES
from beliefscan.compute.scans.sampling import sample_scan
from beliefscan.compute.scans.scan import Scan

# Variances per squared unit of bias: shift, turn, size, shape and taper.
_BIAS = {
    count: np.diag(np.repeat([0.4, 0.0, 0.4, 3.0, 3.0], [3, 3, 3, 2, 2])[:count])
    for count in (PLAIN_UNKNOWNS, TAPERED_UNKNOWNS)
}


@dataclass(slots=True, eq=False)
class Solution:
    """One hypothesis, in its sample's own frame and units.

    Attributes:
        problem: With the trust in its hits that their redundancy allows.
        residuals: Of the hits, in standard deviations; `tensions` likewise for the outline.
        redundancy: How many hits count as one.
        shared: The part of the noise's variance that neighbouring hits have in common.
        rivals: Other hypotheses that reached the search's last rounds.
        unseen: (3,) how far each size could run past the points; it adds to the covariance.
    """

    problem: Problem
    row: Floats
    unknowns: int
    residuals: Floats
    tensions: Floats
    redundancy: float
    shared: float
    rivals: Floats
    unseen: Floats | None = None

    @staticmethod
    def at(
        problem: Problem, minima: Minima, rivals: Floats, unknowns: int = PLAIN_UNKNOWNS
    ) -> "Solution":
        """The first of the minima."""
        hits = len(problem.sample.rays)
        residuals, tensions = minima.residuals[0, :hits], minima.residuals[0, hits:]
        redundancy, shared = correlation(residuals, np.empty(hits, np.float32))
        if redundancy > 1 and not problem.sample.has_rays:
            # An order in space puts hits that erred alike together; one by bearing does not.
            bearings = unit(
                problem.sample.rays[:, :3] - minima.table[0, CENTER : CENTER + 3] + 1e-9
            )
            order = sample_scan(Scan(bearings)).order
            redundancy, shared = correlation(residuals[order], np.empty(hits, np.float32))
        trusted = problem.trusted(1 / redundancy) if redundancy > 1 else problem
        row = minima.table[0]
        return Solution(trusted, row, unknowns, residuals, tensions, redundancy, shared, rivals)

    @property
    def bias(self) -> float:
        """The error, in own units, that no number of hits averages out.

        Noise rounds a curved surface off, sparse rays miss its corners, and strays may be mixed
        pixels, which all lie to one side.
        """
        sample, noise = self.problem.sample, float(self.row[NOISE])
        rounding = noise**2
        if not sample.knows_directions:
            # Seen from one side, the body's centre lies well behind that of the points.
            one_sided = min(2 * math.hypot(*self.row[CENTER : CENTER + 3]), 1)
            rounding += 0.25 * noise * one_sided
        coarse = 5 * noise * float(sample.summary[GAUGES, 2]) ** 2 if sample.has_rays else 0.0
        return math.hypot(rounding, coarse, 0.6 * noise * float(self.row[STRAYS]))

    def description_bias(self) -> Floats:
        """(5, 5) the covariance that `bias` adds to size (in mm) and shape."""
        units = np.array([self.problem.sample.scale] * 3 + [1, 1]) * self.bias
        return np.diag(np.diag(_BIAS[PLAIN_UNKNOWNS])[SIZE_COLUMN:] * units**2)

    def cost_per_hit(self) -> float:
        """The mean negative log density of a hit, per millimetre, with no outline or discount."""
        problem = self.problem.trusted(1).without_outline()
        cost = float(problem.assess(self.row, self.unknowns).table[0, COST])
        return cost / len(self.residuals) + math.log(problem.sample.scale)

    def covariance(self) -> Floats:
        """In the order of the Jacobian's columns.

        A grazing ray pins the surface only over a distance that is small beside the noise, and
        may be a stray. The more there is of either, the less such rays are allowed to count.
        """
        noise = float(self.row[NOISE])
        blur = min(0.1 + 2.5 * noise + 1.5 * float(self.row[STRAYS]), 0.9)
        hessian = self.problem.assess(self.row, self.unknowns, blur).hessians[0]
        square = self.unknowns, self.unknowns
        covariance = np.empty(square)
        posterior(self.row, hessian, covariance, np.empty(square))
        covariance += _BIAS[self.unknowns] * self.bias**2
        if self.unseen is not None:
            for first in SHIFT_COLUMN, SIZE_COLUMN:
                covariance[first : first + 3, first : first + 3] += np.diag(self.unseen**2)
        return covariance

    def is_off(self, tolerance: float) -> Flags:
        """Which hits lie further from the fit than noise and `tolerance` mm allow."""
        slack = 1.5 * tolerance / (self.row[NOISE] * self.problem.sample.scale)
        off: Flags = np.abs(self.residuals) > 3 + slack
        return off

    def unexplained(self, tolerance: float) -> float:
        """The share of the hits that form surfaces of their own, over `tolerance` mm off the fit.

        Strays do not count, since their neighbours do not follow them; nor does the background.
        """
        sample, row = self.problem.sample, self.row
        off = self.is_off(tolerance)
        if np.count_nonzero(off) < 3:
            return 0.0
        if sample.has_rays:
            off &= sample.rays[:, 2] < row[CENTER + 2] + 1.2 * row[SIZE:SHAPE].max()
        steps = np.linalg.norm(np.diff(sample.rays[:, :3], axis=0), axis=1)
        linked = off[1:] & off[:-1] & (steps < 2.5 * np.median(steps))
        return np.count_nonzero(linked[1:] & linked[:-1]) / len(off)
