"""Registers views all at once, by the symmetric point-to-plane distance (Rusinkiewicz, 2019).

The stated poses are trusted wherever the surfaces do not contradict them: a view never slides
along a cylinder or a plane, and poses that already fit are left as they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.neighbours import (
    closest,
    local_planes,
    nearest,
    sample,
    spacing,
    tree_of,
)
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.scans.scan import Scan

if TYPE_CHECKING:
    from scipy.spatial import KDTree

FEWEST_MATCHES = 30
REACH = 0.25  # of the object's radius: the widest gap that may be an error of pose

_MOST_POINTS = 4000  # of a view's surface
_MOST_PROBES = 6000  # over all pairs of views
_NEIGHBOURS = 16
_MOST_STEPS = 30
_NORMALS_AGREE = np.cos(np.radians(35))
_LEAST_GRIP = 0.004  # mean squared gap that a unit motion must open, for it to be observable
_WORTHWHILE = 0.85  # of the gap at the stated poses


class SampledView:
    """A sample of one view's points in random order, with normals, in the scan's own frame."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.points = np.random.default_rng(0).permutation(sample(scan.points, _MOST_POINTS))
        self.center = self.points.mean(axis=0)
        self.radius = float(np.sqrt(self.points.var(axis=0).sum()))
        self.tree = tree_of(self.points)
        self.spacing = spacing(self.tree)
        self.normals, scatter = local_planes(self.tree, self.points, _NEIGHBOURS)
        self.noise = float(np.median(scatter))
        if scan.has_rays:
            self.normals *= -np.sign(np.vecdot(self.normals, scan.rays_to(self.points)))[:, None]

    def depths_of(self, points: Floats) -> Floats:
        """How far behind this view's hits each of the (N, 3) points lies; negative in front.

        It is zero for those that none of its rays passes.
        """
        if not self.scan.has_rays:
            return np.zeros(len(points))
        rays, pitch = self._rays
        aside, near = nearest(rays, self._across(points), 4)
        hits, ranges = self.scan.ranges_to(self.points)[near], self.scan.ranges_to(points)
        depths = ranges - np.clip(ranges, hits.min(axis=1), hits.max(axis=1))
        return np.where(aside[:, 0] < pitch, depths, 0.0)

    @cached_property
    def direction(self) -> Floats:
        """The mean of the rays, or zeros if they are unknown."""
        return self.scan.rays_to(self.points).mean(axis=0) if self.scan.has_rays else np.zeros(3)

    @cached_property
    def _rays(self) -> tuple[KDTree, float]:
        tree = tree_of(self._across(self.points))
        return tree, spacing(tree)

    def _across(self, points: Floats) -> Floats:
        """Coordinates that all the points of one ray share."""
        rays = self.scan.rays_to(points)
        if self.scan.origin is not None:
            return rays
        return points - self.scan.ranges_to(points)[:, None] * rays


@dataclass(frozen=True)
class Overlap:
    """Where two views show the same spots: (N, 3) points, and the normals that each view has."""

    views: tuple[int, int]
    points: Floats
    normals: tuple[Floats, Floats]
    gaps: Floats


def register(surfaces: Sequence[SampledView], stated: Sequence[Pose], fixed: int = 0) -> list[Pose]:
    """Refined poses. The first `fixed` views stay put, or else the first that overlaps others."""
    poses = list(stated)
    centers = np.array([pose.apply(s.center) for s, pose in zip(surfaces, poses, strict=True)])
    center = centers.mean(axis=0)
    radius = float(np.sqrt(centers.var(axis=0).sum() + np.mean([s.radius**2 for s in surfaces])))
    pairs = [(a, b) for a, b in permutations(range(len(surfaces)), 2) if a >= fixed]
    gaps = []
    for _ in range(_MOST_STEPS):
        probes = max(_MOST_PROBES // len(pairs) // max(fixed, 1), 5 * FEWEST_MATCHES)
        found = (overlap_of(surfaces, poses, pair, probes, REACH * radius) for pair in pairs)
        overlaps = [overlap for overlap in found if len(overlap.gaps) >= FEWEST_MATCHES]
        if not overlaps:
            return list(stated)
        pairs = [overlap.views for overlap in overlaps]
        gaps.append(float(np.mean([np.median(np.abs(overlap.gaps)) for overlap in overlaps])))
        steps = _steps(overlaps, len(surfaces), fixed, center, radius)
        poses = [_motion(s, center, radius) @ pose for s, pose in zip(steps, poses, strict=True)]
        if np.abs(steps).max() <= 0.1 * gaps[-1]:
            break
    return poses if gaps[-1] < _WORTHWHILE * gaps[0] else list(stated)


def overlap_of(
    surfaces: Sequence[SampledView],
    poses: Sequence[Pose],
    views: tuple[int, int],
    probes: int,
    reach: float,
) -> Overlap:
    source, target = (surfaces[view] for view in views)
    to_table = poses[views[1]]
    to_target = to_table.inverse() @ poses[views[0]]
    points = to_target.apply(source.points[:probes])
    normals = to_target.rotate(source.normals[:probes])
    distances, matches = closest(target.tree, points)
    facing = target.normals[matches]
    if not (source.scan.has_rays and target.scan.has_rays):
        normals *= np.where(np.vecdot(normals, facing) < 0, -1, 1)[:, None]
    kept = np.flatnonzero((np.vecdot(normals, facing) > _NORMALS_AGREE) & (distances < reach))
    gaps = np.vecdot(
        points[kept] - target.points[matches[kept]], unit(normals[kept] + facing[kept])
    )
    # A point beyond the edge of the other view lies beside its match, not over it.
    over = distances[kept] ** 2 - gaps**2 < target.spacing**2 + (0.3 * gaps) ** 2
    kept = kept[over]
    both = to_table.rotate(normals[kept]), to_table.rotate(facing[kept])
    return Overlap(views, to_table.apply(points[kept]), both, gaps[over])


def _steps(
    overlaps: list[Overlap], count: int, fixed: int, center: Floats, radius: float
) -> Floats:
    """(count, 6) Gauss-Newton steps: a shift, and a rotation vector times the radius."""
    hessian, grip = np.zeros((2, 6 * count, 6 * count))
    gradient, weight = np.zeros((2, 6 * count))
    for overlap in overlaps:
        arms = (overlap.points - center) / radius
        one, other = (np.hstack([n, np.cross(arms, n)]) for n in overlap.normals)
        rows = (one + other) / 2
        scale = 3 * np.median(np.abs(overlap.gaps)) + 1e-9 * radius
        weights = 1 / (1 + (overlap.gaps / scale) ** 2) ** 2
        at = np.concatenate([6 * view + np.arange(6) for view in overlap.views])
        signs = [[1, -1], [-1, 1]]
        hessian[np.ix_(at, at)] += np.kron(signs, rows.T * weights @ rows)
        # Noisy normals seem to resist any motion. Those of two views agree only on real features.
        grip[np.ix_(at, at)] += np.kron(signs, one.T * weights @ other)
        gradient[at] += np.kron(signs[0], rows.T * weights @ overlap.gaps)
        weight[at] += weights.sum()
    free = np.flatnonzero(weight)
    free = free[free >= 6 * fixed] if fixed else free[6:]
    scales = weight[free] ** -0.5
    strengths, motions = np.linalg.eigh(
        (grip + grip.T)[np.ix_(free, free)] * np.outer(scales, scales) / 2
    )
    basis = scales[:, None] * motions[:, strengths > _LEAST_GRIP]
    steps = np.zeros(6 * count)
    reduced = basis.T @ hessian[np.ix_(free, free)] @ basis
    steps[free] = -basis @ np.linalg.solve(reduced, basis.T @ gradient[free])
    return steps.reshape(count, 6)


def _motion(step: Floats, center: Floats, radius: float) -> Pose:
    about_zero = Pose.of_step(np.append(step[:3], step[3:] / radius))
    return Pose(translation=center) @ about_zero @ Pose(translation=-center)
