"""A known object's parts laid over a scan, at the pose that was found for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Ints
from beliefscan.compute.fitting.descent import Stage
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
from beliefscan.compute.models.parts import KnownPart
from beliefscan.compute.parts.cloud import Cloud, hypothesis, unknowns_of
from beliefscan.compute.parts.pieces import middle
from beliefscan.compute.scans.sampling import MIN_POINTS

_POSE_ERROR = 0.02  # of the scan's radius
_MOST_RAYS = 512
_REFINE: Stage = (16, _MOST_RAYS, 0, 6, 2, 0.1, 0.0)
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
        minima = trusted.converge(row[None], unknowns, _REFINE)
        return as_fit(Solution.at(problem, minima, minima.table, unknowns))
