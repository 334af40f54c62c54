"""Finds the table in a scan."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.neighbours import local_planes, sample, spacing, tree_of
from beliefscan.compute.geometry.pose import Pose, frame_along
from beliefscan.compute.scans.scan import Scan

_SAMPLE = 6000
_FEWEST_POINTS = 30
_TRIALS = 150
_LEAST_SHARE = 0.12  # of the points, for a plane to be a table
_DEVIATIONS = 4.0
_MOST_WARP = 0.02  # of its spread: depth cameras bend a table, but less than an object curves
_UNTOLD = 0.04  # a singular value; a narrow strip does not tell how it bends across
_STANDING_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class Table:
    """A nearly flat surface.

    Attributes:
        frame: From the scan's frame to one with the table in its xy plane and z up.
        spread: RMS distance of its points from their middle.
        warp: (6,) quadratic that gives its height.
        scatter: (6,) quadratic that gives the logarithm of its noise, which grows with range.
        rim: (E, 3) the lines of its convex outline, as outward normals and offsets.
    """

    frame: Pose
    spread: float
    warp: Floats
    scatter: Floats
    rim: Floats

    @property
    def thickness(self) -> float:
        """How far from it, at its middle, a point is still taken to lie on it."""
        return _DEVIATIONS * float(np.exp(self.scatter[0]))

    @property
    def is_flat(self) -> bool:
        return bool(np.abs(self.warp[3:]).max() < _MOST_WARP * self.spread)

    def heights(self, points: Floats) -> Floats:
        """(N,) above it, in mm."""
        return self._heights_and_terms(points)[0]

    def clearance(self, points: Floats) -> Floats:
        """(N,) heights as multiples of the table's own thickness: within 1 is on the table."""
        heights, terms = self._heights_and_terms(points)
        growth: Floats = np.exp(np.clip(terms[:, 1:] @ self.scatter[1:], -1, 1.5))
        return heights / (self.thickness * growth)

    def _heights_and_terms(self, points: Floats) -> tuple[Floats, Floats]:
        local = self.frame.apply(points)
        terms = _quadratic_terms(local[:, :2] / self.spread)
        return local[:, 2] - terms @ self.warp, terms

    def covers(self, points: Floats, slack: float = 0.0) -> Flags:
        """Which of (N, 3) points are over the table rather than beside it."""
        beyond = self.frame.apply(points)[:, :2] @ self.rim[:, :2].T + self.rim[:, 2]
        return np.asarray((beyond <= slack).all(axis=1))

    def carries(self, lump: Floats) -> bool:
        """False for a ripple in the table, and for walls and things beyond its edge."""
        return bool(self.clearance(lump).max() > 2 and self.covers(lump).mean() > 0.3)


def find_table(scan: Scan) -> Table | None:
    """The largest plane; or, where that is a wall or the floor, a nearer one with things on it."""
    points = sample(scan.points, _SAMPLE)
    if len(points) < _FEWEST_POINTS:
        return None
    tree = tree_of(points)
    normals, _ = local_planes(tree, points, 30)
    _, roughness = local_planes(tree, sample(points, 500), 12)
    thickness = 2.5 * float(np.median(roughness)) + 0.02 * spacing(tree)

    found: list[tuple[Table, Flags]] = []
    left = np.ones(len(points), dtype=bool)
    least = max(_LEAST_SHARE * len(points), _FEWEST_POINTS)
    while left.sum() >= least:
        flat = largest_plane(points, normals, left, thickness)
        if flat.sum() < least:
            break
        table = fit_table(scan, points, flat, thickness)
        on_it = np.abs(table.clearance(points)) < 1
        if table.is_flat:
            found.append((table, on_it))
        left &= ~(flat | on_it)
        least = max(least, flat.sum() / 3)
    if not found:
        return None
    laden = [(table, on_it) for table, on_it in found if _carries_something(table, points)]
    if not laden:
        return None if _is_face_of_solid(*found[0], points) else found[0][0]
    if not scan.has_rays:
        return laden[0][0]
    return min(laden, key=lambda pair: np.median(scan.ranges_to(points[pair[1]])))[0]


def largest_plane(points: Floats, normals: Floats, left: Flags, thickness: float) -> Flags:
    """Tries the tangent planes at many points, and refits the best one to its inliers."""
    seeds = sample(np.column_stack([points, normals])[left], _TRIALS)
    heights = points[left] @ seeds[:, 3:].T - np.vecdot(seeds[:, :3], seeds[:, 3:])
    best = seeds[np.argmax((np.abs(heights) < thickness).sum(axis=0))]
    center: Floats = best[:3]
    normal: Floats = best[3:]
    for _ in range(5):
        flat = left & (np.abs((points - center) @ normal) < thickness)
        if flat.sum() < 3:
            break
        center, normal = _plane_through(points[flat])
    return np.asarray(flat & (np.abs(normals @ normal) > 0.8))


def _plane_through(points: Floats) -> tuple[Floats, Floats]:
    return points.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1][:, 0]


def fit_table(scan: Scan, points: Floats, flat: Flags, thickness: float) -> Table:
    """Through those of (N, 3) points that are `flat`, and any others that turn out to be on it."""
    from scipy.spatial import ConvexHull

    center, up = _plane_through(points[flat])
    heights = (points - center) @ up
    if scan.has_rays:
        downward = scan.rays_to(center[None])[0] @ up > 0
    else:
        downward = np.sum(heights < -2 * thickness) > np.sum(heights > 2 * thickness)
    rotation = frame_along(-up if downward else up).T
    frame = Pose(rotation, -rotation @ center)
    local = frame.apply(points)
    spread = float(np.sqrt(local[flat].var(axis=0).sum()))
    terms = _quadratic_terms(local[:, :2] / spread)
    for _ in range(4):
        warp = np.linalg.lstsq(terms[flat], local[flat, 2], _UNTOLD)[0]
        gaps = np.abs(local[:, 2] - terms @ warp)
        # The floor keeps the logarithm of quantised or noise-free ranges in bounds.
        floor = 0.3 * np.mean(gaps[flat]) + 0.03 * thickness
        scatter = np.linalg.lstsq(terms[flat], np.log(gaps[flat] + floor), _UNTOLD)[0]
        scatter[0] += np.log(1.25)  # from that mean to a standard deviation
        table = Table(frame, spread, warp, scatter, np.empty((0, 3)))
        if np.count_nonzero(closer := np.abs(table.clearance(points)) < 0.8) > len(warp):
            flat = closer
    on_it = local[flat, :2]
    return Table(frame, spread, warp, scatter, ConvexHull(on_it, qhull_options="QJ").equations)


def _quadratic_terms(places: Floats) -> Floats:
    x, y = np.clip(places, -3, 3).T
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y]).T


def _is_face_of_solid(table: Table, on_it: Flags, points: Floats) -> bool:
    """Tells a box that was scanned by itself from an empty table."""
    under = (table.clearance(points) < -1) & table.covers(points, 2 * table.thickness)
    return bool(under.sum() > 0.5 * on_it.sum())


def _carries_something(table: Table, points: Floats) -> bool:
    standing = points[(table.clearance(points) > 2) & table.covers(points)]
    return len(standing) > _STANDING_SHARE * len(points)
