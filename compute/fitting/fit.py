"""Fitting as users call it: points in, a superellipsoid with its uncertainty out."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.fitting.background import foreground
from beliefscan.compute.fitting.extent import with_rim, within_points
from beliefscan.compute.fitting.layout import (
    CENTER,
    NOISE,
    ROTATION,
    SHAPE,
    SIZE,
    STRAYS,
    TAPER,
)
from beliefscan.compute.fitting.problem import Problem
from beliefscan.compute.fitting.search import search, with_taper
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.fitting.uncertainty import express
from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.scans.sampling import Sample, sample_scan
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_guess import sample_from_origin

_ORIGIN = np.zeros(3)
_FAR_SIDE_GAIN = 0.8  # per point; more than ignoring true rays gains by shortening the residuals


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit(Superellipsoid):
    """A superellipsoid fitted to a scan, in the scan's frame and units.

    Attributes:
        covariance: (11, 11) of size, shape, centre and a rotation vector (degrees, in the scan's
            frame); (13, 13) with the taper appended if there is one.
        noise: The residuals' standard deviation along the ray.
        inliers: Share of the points that lie on the surface.
        residue: The part of `noise` that neighbouring points share: misfit, not sensor noise.
    """

    covariance: Floats
    noise: float
    inliers: float
    residue: float

    def moved(self, pose: Pose) -> "Fit":
        change = np.eye(len(self.covariance))
        change[5:8, 5:8] = change[8:11, 8:11] = pose.rotation
        placed, covariance = pose @ self.pose, change @ self.covariance @ change.T
        return replace(
            self, rotation=placed.rotation, center=placed.translation, covariance=covariance
        )

    def prediction_error(self, points: Floats) -> Floats:
        """(N,) standard deviations of the surface's position, along its normal, at surface points.

        This is the surface prediction error of Arbel's section 7.2.6.
        """
        reach = 1e-4 * self.size.min()
        here = self.gauge(points)
        slope = np.array([self.gauge(points + reach * axis) - here for axis in np.eye(3)]) / reach
        steps = [reach] * 3 + [1e-4] * 2 + [reach] * 3 + [1e-2] * 3 + [1e-4] * 2
        changes = np.diag(steps)[: len(self.covariance)]
        jacobian = np.array([(self._changed(c).gauge(points) - here) / c.sum() for c in changes])
        variance = np.einsum("in,ij,jn->n", jacobian, self.covariance, jacobian)
        error: Floats = np.sqrt(variance) / np.linalg.norm(slope, axis=0)
        return error

    def _changed(self, change: Floats) -> Superellipsoid:
        size, shape, shift, turn, taper = np.split(change, [3, 5, 8, 11])
        rotation = rotation_about(turn, turn.sum()) @ self.rotation if turn.any() else self.rotation
        return Superellipsoid(
            self.size + size, self.shape + shape, rotation, self.center + shift, self.taper + taper
        )


def fit_superellipsoid(points: ArrayLike | Scan, *, taper: bool = False) -> Fit:
    """Fit one superellipsoid to (N, 3) points, in any units, or to a `Scan`.

    Bare points are taken as seen from the origin if they can be; rows that are not finite are
    skipped. With `taper`, the result is tapered if that explains the points better.

    Raises:
        InputError: The points are too few, flat, not (N, 3), or all round the scan's origin.
    """
    solution = with_rim(solve(points) if isinstance(points, Scan) else _solve_points(points))
    best = with_taper(solution) if taper else solution
    return as_fit(within_points(best) if best.redundancy > 1 else best)


def solve(scan: Scan, sample: Sample | None = None) -> Solution:
    """The untapered fit of a scan, in the form that recognition builds on."""
    return search(problem_of(scan, sample))


def problem_of(scan: Scan, sample: Sample | None = None) -> Problem:
    """What `solve` searches. Raises InputError for a scan that shows no solid.

    Pass the scan's sample if it is at hand. The problem's own may leave out leaked background.
    """
    sample = sample or sample_scan(scan)
    if (kept := foreground(scan, sample)) is not None:
        sample = sample_scan(scan.select(kept)).within(kept)
    if sample.is_flat:
        raise InputError(
            "The points lie in one plane, so they show no solid. "
            "Check that the scan has depth, or scan from another side."
        )
    return Problem(sample, scan.noise)


def as_fit(solution: Solution) -> Fit:
    return fit_of_row(solution.problem.sample, solution.row, solution.covariance(), solution.shared)


def fit_of_row(sample: Sample, row: Floats, covariance: Floats, shared: float = 0.0) -> Fit:
    """A hypothesis and its covariance, from the sample's own frame and units into the scan's."""
    unknowns, first = len(covariance), TAPER + 2
    out = np.zeros(first + unknowns * unknowns)
    express(row, covariance, sample.summary, np.zeros((2, unknowns, unknowns)), out)
    noise = float(row[NOISE]) * sample.scale
    return Fit(
        out[SIZE:SHAPE],
        out[SHAPE:TAPER],
        out[ROTATION:SIZE].reshape(3, 3),
        out[CENTER:ROTATION],
        out[TAPER:first],
        covariance=out[first:].reshape(unknowns, unknowns),
        noise=noise,
        inliers=1 - float(row[STRAYS]),
        residue=noise * math.sqrt(shared),
    )


def _solve_points(given: ArrayLike) -> Solution:
    points = np.asarray(given, dtype=float)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"Expected an (N, 3) array of x, y, z, but its shape is {points.shape}.")
    try:
        sample = sample_from_origin(points)
    except InputError:
        points = points[np.isfinite(points).all(axis=1)]
        sample = sample_from_origin(points)
    if sample is None:
        return solve(Scan(points))
    seen = solve(Scan(points, _ORIGIN), sample)
    if seen.redundancy == 1:
        return seen
    # The inside of a vessel is seen from where a solid cannot be, and fits better with no rays.
    blind = solve(Scan(points))
    return blind if seen.cost_per_hit() - blind.cost_per_hit() > _FAR_SIDE_GAIN else seen
