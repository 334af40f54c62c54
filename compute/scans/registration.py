"""Merges views by their stage poses, refined by registration (thesis section 7.2.4).

All views are registered at once, by the symmetric point-to-plane distance (Rusinkiewicz, 2019).
The stages are trusted wherever the surfaces do not contradict them: a view never slides along a
cylinder or a plane, and poses that already fit are left as they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.neighbours import closest, local_planes, sample, spacing, tree_of
from beliefscan.compute.geometry.pose import Pose, rotation_about, unit
from beliefscan.compute.scans.scan import Scan

_MOST_POINTS = 4000  # of a view's surface
_MOST_PROBES = 6000  # over all pairs of views
_NEIGHBOURS = 16
_FEWEST_MATCHES = 30
_MOST_STEPS = 30
_REACH = 0.25  # of the object's radius: the widest gap that may be an error of pose
_NORMALS_AGREE = np.cos(np.radians(35))
_LEAST_GRIP = 0.004  # mean squared gap that a unit motion must open, for it to be observable
_WORTHWHILE = 0.85  # of the gap at the stages' poses


def align(scans: Sequence[Scan]) -> list[Scan]:
    """The same scans with `to_table` refined. The first view that overlaps others stays put."""
    poses = [stage_pose(scan) for scan in scans]
    usable = [at for at, scan in enumerate(scans) if len(scan.points) >= _FEWEST_MATCHES]
    if len(usable) > 1:
        corrections = _register([_Surface(scans[at].moved(poses[at])) for at in usable])
        for at, correction in zip(usable, corrections, strict=True):
            poses[at] = correction @ poses[at]
    return [replace(scan, to_table=pose) for scan, pose in zip(scans, poses, strict=True)]


def fuse(scans: Sequence[Scan], *, refine: bool = True) -> Scan:
    """One cloud in the table's frame, in the order of the scans. Its rays are unknown."""
    placed = [stage_pose(scan).apply(scan.points) for scan in (align(scans) if refine else scans)]
    noises = [scan.noise for scan in scans if scan.noise is not None]
    noise = max(noises) if len(noises) == len(scans) else None
    return Scan(np.concatenate(placed), noise=noise, to_table=Pose())


def stage_pose(scan: Scan) -> Pose:
    if scan.to_table is None:
        raise InputError("scans can be fused only if the pose of each is roughly known")
    return scan.to_table


class _Surface:
    """One view's points and normals, in the table's frame as the stages have it."""

    def __init__(self, scan: Scan) -> None:
        self.points = sample(scan.points, _MOST_POINTS)
        self.tree = tree_of(self.points)
        self.spacing = spacing(self.tree)
        self.normals, _ = local_planes(self.tree, self.points, _NEIGHBOURS)
        self.has_sides = scan.has_rays
        if self.has_sides:
            self.normals *= -np.sign(np.vecdot(self.normals, scan.rays_to(self.points)))[:, None]


@dataclass(frozen=True)
class _Overlap:
    """Where two views show the same spots: (N, 3) points, and the normals that each view has."""

    views: tuple[int, int]
    points: Floats
    normals: tuple[Floats, Floats]
    gaps: Floats


def _register(surfaces: list[_Surface]) -> list[Pose]:
    everything = np.concatenate([surface.points for surface in surfaces])
    center = everything.mean(axis=0)
    radius = float(np.sqrt(everything.var(axis=0).sum()))
    poses = unmoved = [Pose() for _ in surfaces]
    pairs = list(permutations(range(len(surfaces)), 2))
    gaps = []
    for _ in range(_MOST_STEPS):
        probes = max(_MOST_PROBES // len(pairs), 5 * _FEWEST_MATCHES)
        found = (_overlap(surfaces, poses, pair, probes, _REACH * radius) for pair in pairs)
        overlaps = [overlap for overlap in found if len(overlap.gaps) >= _FEWEST_MATCHES]
        if not overlaps:
            return unmoved
        pairs = [overlap.views for overlap in overlaps]
        gaps.append(float(np.mean([np.median(np.abs(overlap.gaps)) for overlap in overlaps])))
        steps = _steps(overlaps, len(surfaces), center, radius)
        poses = [_motion(s, center, radius) @ pose for s, pose in zip(steps, poses, strict=True)]
        if np.abs(steps).max() <= 0.1 * gaps[-1]:
            break
    return poses if gaps[-1] < _WORTHWHILE * gaps[0] else unmoved


def _overlap(
    surfaces: list[_Surface], poses: list[Pose], views: tuple[int, int], probes: int, reach: float
) -> _Overlap:
    source, target = (surfaces[view] for view in views)
    to_table = poses[views[1]]
    to_target = to_table.inverse() @ poses[views[0]]
    points = to_target.apply(sample(source.points, probes))
    normals = to_target.rotate(sample(source.normals, probes))
    distances, matches = closest(target.tree, points)
    facing = target.normals[matches]
    if not (source.has_sides and target.has_sides):
        normals *= np.where(np.vecdot(normals, facing) < 0, -1, 1)[:, None]
    kept = np.flatnonzero((np.vecdot(normals, facing) > _NORMALS_AGREE) & (distances < reach))
    gaps = np.vecdot(
        points[kept] - target.points[matches[kept]], unit(normals[kept] + facing[kept])
    )
    # A point beyond the edge of the other view lies beside its match, not over it.
    over = distances[kept] ** 2 - gaps**2 < target.spacing**2 + (0.3 * gaps) ** 2
    kept = kept[over]
    both = to_table.rotate(normals[kept]), to_table.rotate(facing[kept])
    return _Overlap(views, to_table.apply(points[kept]), both, gaps[over])


def _steps(overlaps: list[_Overlap], count: int, center: Floats, radius: float) -> Floats:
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
    free = np.flatnonzero(weight)[6:]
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
    angle = float(np.degrees(np.linalg.norm(step[3:]) / radius))
    rotation = rotation_about(step[3:], angle) if angle else np.eye(3)
    return Pose(rotation, center - rotation @ center + step[:3])
