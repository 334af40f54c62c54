"""A known object's parts laid over a scan, at the pose that a verifier found."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.fitting.fit import Fit, as_fit
from beliefscan.compute.fitting.layout import (
    NOISE,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    SHAPE,
    SIZE,
    STRAYS,
)
from beliefscan.compute.fitting.problem import Problem
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.learning.parts import KnownPart
from beliefscan.compute.matching.forms import symmetries
from beliefscan.compute.parts.cloud import Cloud, hypothesis, unknowns_of
from beliefscan.compute.parts.pieces import middle
from beliefscan.compute.scans.sampling import MIN_POINTS

_CORE = 0.75  # gauge within which a ray cannot pass a part by
_FEWEST_THROUGH = 10
_POSE_ERROR = 0.02  # of the scan's radius
_MOST_RAYS, _STEPS = 512, 6
_LOOSE_SIZE, _LOOSE_SHAPE = 0.15, np.array([0.2, 0.2, 0.1, 0.1])
_ROUGH_TRUST = 0.05


class Overlay:
    """Lengths are in the cloud's own units.

    Attributes:
        distances: (P, N) from each part to each point, negative inside.
        margins: (P,) how far a point may lie from a part and still be on it.
        owners: (N,) the part that each point is on, or -1.
    """

    def __init__(self, cloud: Cloud, parts: Sequence[KnownPart], pose: Pose) -> None:
        self.cloud, self.parts, self.pose = cloud, parts, pose
        self.placed = [part.moved(pose) for part in parts]
        self.distances = np.array([cloud.distances(shape) for shape in self.placed])
        gaps = np.abs(self.distances)
        nearest, least = gaps.argmin(axis=0), gaps.min(axis=0)
        self.noise = 1.48 * middle(least)
        reaches = np.array([part.reach for part in parts]) / cloud.sample.scale
        self.margins = np.hypot(reaches + _POSE_ERROR, 3.5 * self.noise)
        self.owners: Ints = np.where(least < self.margins[nearest], nearest, -1)
        self._is_solid = np.array([part.is_solid for part in parts])

    def shown(self) -> list[tuple[int, Ints]]:
        """The parts with enough points for a fit, each with its members; most points first."""
        counts = np.bincount(self.owners + 1)[1:]
        order = np.argsort(-counts)[: np.count_nonzero(counts >= MIN_POINTS)]
        return [(at, np.flatnonzero(self.owners == at)) for at in order.tolist()]

    def owner_of(self, members: Ints) -> int:
        """The part that most of these points are on, or -1."""
        return int(np.bincount(self.owners[members] + 1).argmax()) - 1

    def unexplained(self) -> float:
        """The share of the points that are on no part. Lone strays hardly count."""
        return float(((self.owners[1:] < 0) & (self.owners[:-1] < 0)).mean())

    def measure(self, at: int, members: Ints) -> Fit:
        """Fit a part to its points. The known shape only fills in what they do not show."""
        sample, shape = self.cloud.sample, self.placed[at]
        rays = sample.rays[members[:: -(-len(members) // _MOST_RAYS)]]
        # Only a solid part is sure to be seen from outside, and to leave independent residuals.
        is_solid = self.parts[at].is_solid
        own = replace(sample, rays=rays, knows_directions=sample.knows_directions and is_solid)
        problem = Problem(own, self.cloud.scan.noise).without_outline()
        row, unknowns = hypothesis(shape, sample), unknowns_of(shape)
        row[NOISE], row[STRAYS] = self.noise + _POSE_ERROR, 0.02
        row[PRIOR_MEAN:PRIOR_PRECISION] = row[SIZE:NOISE]
        spreads = np.concatenate([_LOOSE_SIZE * row[SIZE:SHAPE], _LOOSE_SHAPE])
        row[PRIOR_PRECISION::8] = spreads**-2
        trusted = problem if is_solid else problem.trusted(_ROUGH_TRUST)
        minima = trusted.converge(row[None], unknowns, (16, _MOST_RAYS, 0, _STEPS, 2, 0.1, 0.0))
        return as_fit(Solution.at(problem, minima, minima.table, unknowns))

    def missing(self) -> int:
        """How many solid parts the rays pass through. One that is hidden says nothing."""
        return sum(self._is_missing(at) for at, part in enumerate(self.parts) if part.is_solid)

    def beyond(self) -> Flags:
        """(N,) which points stand clear of every part, and nearest to a solid one."""
        excess = self.distances - self.margins[:, None]
        beyond: Flags = (excess.min(axis=0) > 0) & self._is_solid[excess.argmin(axis=0)]
        return beyond

    def turned(self) -> list["Overlay"]:
        """The overlays that leave the main part where it is, and no part beyond the outline."""
        main = self.parts[0]
        turns, _ = symmetries(np.append(main.size, main.shape), 2 * main.reach)
        keeps_ends = (turns[:, 2, 2] > 0) | (not main.taper.any())
        is_turn = turns.trace(axis1=1, axis2=2) < 3
        poses = (
            self.pose @ main.pose @ Pose(turn) @ main.pose.inverse()
            for turn in turns[keeps_ends & is_turn]
        )
        return [Overlay(self.cloud, self.parts, pose) for pose in poses if self._is_inside(pose)]

    def _is_inside(self, pose: Pose) -> bool:
        sample = self.cloud.sample
        planes, to_own = Problem(sample).planes, sample.frame.inverse() @ pose
        points = np.vstack([part.surface_points(40) for part in self.parts[1:]])
        heights = to_own.apply(points) / sample.scale @ planes[:, :3].T - planes[:, 3]
        return bool((heights < self.margins.max()).all())

    def _is_missing(self, at: int) -> bool:
        distances, margin = self.distances[at], self.margins[at]
        # A rough part may be a pocket in this one, and a ray that ends on no part may be a stray.
        on_solid = np.append(self._is_solid, False)[self.owners]
        through = (distances < -margin) & on_solid
        if self.cloud.rays is not None:
            astray = np.flatnonzero((distances > margin) & on_solid)
            through[astray] = self._crossed(at, astray)
        confirming = np.count_nonzero(self.owners == at)
        return bool(np.count_nonzero(through) >= max(_FEWEST_THROUGH, confirming / 2))

    def _crossed(self, at: int, members: Ints) -> Flags:
        """Whether the ray to each member passes through the part's core on its way."""
        sample, shape = self.cloud.sample, self.placed[at]
        own = sample.frame.inverse() @ shape.pose
        stretch = own.rotation * (sample.scale / shape.size)
        ends = (sample.rays[members, :3] - own.translation / sample.scale) @ stretch
        ways = sample.rays[members, 3:] @ stretch
        past = np.vecdot(ends, ways) / np.vecdot(ways, ways)
        closest: Floats = ends - past[:, None] * ways
        crossed: Flags = (past > 0) & (np.vecdot(closest, closest) < 3 * _CORE**2)
        crossed[crossed] = shape.gauge(shape.pose.apply(closest[crossed] * shape.size)) < _CORE
        return crossed
