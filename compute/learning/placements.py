"""What each placement of an object showed, and how the placements lie on one another."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.bvh import nearest_distances
from beliefscan.compute.geometry.ordering import farthest_first
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.matching.fine_icp import fine_icp
from beliefscan.compute.matching.guesses import guesses_by_pairs, telling_pairs
from beliefscan.compute.matching.proposals import BY_PAIRS, PAIRS, icp_reach
from beliefscan.compute.matching.search import Target, search
from beliefscan.compute.models.shape import Misfit
from beliefscan.compute.models.surface import Surface, build_surface
from beliefscan.compute.progress import Progress, Steps
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.surfels import Surfels, fused_surfels, raw_surfels
from beliefscan.compute.simd.tables import evenly

_MOST_SURFACES = 24
_FEWEST_MERGED = 6  # placements; fewer seldom cover enough to be joined rightly
_COSTS = (0.35, 0.35, 0.5, 0.6, np.inf)  # up to which each pass takes a placement as fitting
_SMOOTHED_NOISE = 0.3  # the share of the scans' noise that stays in a surface
_SURFEL_ERROR = 0.02  # spacings
_HELD_OUT = 8
_MOST_SIGHTS = 24


@dataclass(frozen=True, eq=False)
class Placement:
    """One smooth layer of surfels, and the (V, 3) lines of sight; none if the rays are unknown."""

    surfels: Surfels
    sights: Floats

    @staticmethod
    def of(scans: Sequence[Scan], step: Callable[[], None] = lambda: None) -> "Placement":
        """`step` is called for each scan."""
        sights = [scan.rays_to(scan.points).mean(axis=0) for scan in scans if scan.has_rays]
        known = unit(np.array(sights)) if len(sights) == len(scans) else np.empty((0, 3))
        layers = []
        for scan in scans:
            step()
            layers.append(raw_surfels(scan))
        return Placement(fused_surfels(layers), known)

    def surface(self) -> Surface:
        sights = self.sights
        if len(sights) > _MOST_SIGHTS:
            sights = sights[farthest_first(sights, _MOST_SIGHTS)]
        return build_surface(self.surfels.mesh().triangles, self.surfels, sights=sights)

    def moved(self, pose: Pose) -> "Placement":
        return Placement(self.surfels.moved(pose), pose.rotate(self.sights))


def registered(groups: list[list[Scan]], progress: Progress) -> tuple[list[Placement], Misfit]:
    """Placements in the first one's frame, the most complete first, and their misfit.

    Each group of scans is in a frame of its own.
    """
    step = Steps(sum(map(len, groups)), progress)
    scans = [_as_one(group) for group in groups]
    placements = [Placement.of(groups[0], step)]
    surface, noise = placements[0].surface(), scans[0].noise
    least = _SMOOTHED_NOISE * noise + _SURFEL_ERROR * placements[0].surfels.spacing
    if not groups[1:]:
        misfits = [_misfit(PreparedScan(one), surface) for one in _held_out(groups[0])]
        return placements, Misfit(max(least, float(np.median(misfits))), 0.0)

    # Placements that fit well go first, so that the doubtful have more to go by.
    waiting, misfits, sound, merged = list(range(1, len(groups))), [], [*groups[0]], 1
    shares = []
    for highest in _COSTS:
        for at in [*waiting]:
            step.linger()
            pose, cost = lay_on(scans[at], surface)
            if cost > highest:
                continue
            waiting.remove(at)
            moved = [scan.moved(pose) for scan in groups[at]]
            placements.append(Placement.of(moved, step))
            misfits.append(_misfit(scans[at], surface, pose))
            shares.append(_share_off(scans[at], surface, pose, math.hypot(misfits[-1], noise)))
            sound += moved if cost < _COSTS[-2] else []
            if len(sound) > 1.2 * merged:
                surface, merged = Placement.of(sound, step.linger).surface(), len(sound)
    if len(placements) > _MOST_SURFACES:
        summaries = np.array([one.surfels.points.mean(axis=0) for one in placements])
        placements = [placements[at] for at in farthest_first(summaries, _MOST_SURFACES)]
    if len(groups) >= _FEWEST_MERGED:
        placements.insert(0, Placement.of(sound, step.linger))
    spread = max(least, float(np.quantile(misfits, 0.4)))
    return placements, Misfit(spread, float(np.quantile(shares, 0.75)))


def _held_out(scans: list[Scan]) -> list[Scan]:
    return [scans[at] for at in evenly(np.arange(len(scans)), _HELD_OUT)]


def lay_on(scan: PreparedScan, surface: Surface) -> tuple[Pose, float]:
    """The pose from the scan's given frame that lays most of it on the surface, and its cost."""
    pairs = telling_pairs(scan.local_surface, scan.has_rays, 2 * PAIRS)
    target = Target(scan.probes, scan.radius, scan.noise)
    found = search(target, [surface], [guesses_by_pairs(pairs, surface)], BY_PAIRS)
    if not found:
        return Pose(translation=surface.samples[:, :3].mean(axis=0) - scan.frame.translation), 1.0
    poses, costs = fine_icp(scan, surface, found[0].poses[:4], 2 * icp_reach(scan), 512, 3)
    return Pose.unpack(poses[costs.argmin()]) @ scan.frame.inverse(), float(costs.min())


def _as_one(scans: list[Scan]) -> PreparedScan:
    if not scans[1:]:
        return PreparedScan(replace(scans[0], clear=None, invalid=None))
    return PreparedScan(Scan(np.concatenate([evenly(scan.points, 4000) for scan in scans])))


def _misfit(scan: PreparedScan, surface: Surface, pose: Pose | None = None) -> float:
    """A standard deviation, from the small groups of hits that lie nearest to the surface."""
    local = scan.local_surface
    centers = ((pose or Pose()) @ scan.frame).apply(local.centers)
    gaps = nearest_distances(surface.tree, centers)
    third_of_half_normal = 0.43
    return float(np.quantile(gaps, 1 / 3)) / third_of_half_normal


def _share_off(scan: PreparedScan, surface: Surface, pose: Pose, sigma: float) -> float:
    distances = nearest_distances(surface.tree, (pose @ scan.frame).apply(scan.probes))
    return float(np.mean(distances > 4 * sigma))
