"""Proposes objects and poses for a scan, in ever wider searches. No prior has a say in them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.fine_icp import fine_icp
from beliefscan.compute.matching.guesses import guesses_by_pairs, guesses_by_views, telling_pairs
from beliefscan.compute.matching.search import ALL, Found, Round, Target, distinct, search
from beliefscan.compute.matching.superellipsoids import shortlist
from beliefscan.compute.models.library import Library
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.scans.prepared import PreparedScan

BY_VIEWS = (
    Round(ALL, ALL, probes=16, outline_points=8, reaches=(0.5, 0.3, 0.15)),
    Round(14, 64, probes=32, outline_points=16, reaches=(0.25, 0.15, 0.1, 0.08)),
    Round(10, 16, probes=96, outline_points=48, reaches=(0.12, 0.08, 0.06, 0.05, 0.04, 0.04)),
)
BY_ALL_VIEWS = (
    Round(ALL, ALL, probes=24, outline_points=8, reaches=(0.4, 0.2, 0.08)),
    Round(ALL, 512, probes=64, outline_points=16, reaches=(0.15, 0.08, 0.05, 0.03)),
    Round(ALL, 48, probes=192, outline_points=48, reaches=(0.08, 0.05, 0.03, 0.03, 0.03, 0.03)),
)
BY_PAIRS = (
    Round(ALL, ALL, probes=16, outline_points=0, reaches=(0.15,)),
    Round(ALL, 128, probes=32, outline_points=16, reaches=(0.25, 0.15, 0.1, 0.06)),
    Round(16, 16, probes=96, outline_points=48, reaches=(0.12, 0.08, 0.06, 0.05, 0.04, 0.04)),
)
PAIRS = 96

_SHORTLIST, _LONG_LIST = 20, 64
_RANGE = 30.0  # of the shortlist, in log density below the best
_VIEWS, _ALL_VIEWS, _CLOSEST = 20, 192, 4
_REFIT_RANGE = 12.0  # in log evidence below the best
_POSES = 3  # of each surface
_ROUGH_HITS = 192
_ROUGH_RANGE = 0.2  # of costs on a third of those, above the least
_SIBLINGS, _SIBLING = 4, 0.3  # how many; the summed logarithms of their sizes' ratios
_FLIPS = [np.diag(signs) for signs in ((1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1))]


class Proposal(NamedTuple):
    """A surface of the library's index, and a packed pose from the prepared scan's frame to it.

    The cost is about the share of the hits that miss it.
    """

    surface: int
    pose: Floats
    cost: float


def proposals(
    scan: PreparedScan, free: Callable[[], Solution], library: Library
) -> Iterator[list[Proposal]]:
    """One list for each search, best first. Stop asking when one has convinced."""
    index = library.surfaces
    fitted = _by_fit(scan, free(), library) if len(library.superellipsoids[0]) else []
    if len(library.superellipsoids[0]) == len(library):
        yield fitted
    densities = index.log_densities(scan.summary[0])
    ranked, whole = np.argsort(-densities), Target.of(scan, is_whole=True)

    def by_views(chosen: Ints, count: int, rounds: Sequence[Round]) -> list[Found]:
        guesses = [guesses_by_views(scan, index.views[at], count) for at in chosen]
        return _renumbered(
            search(whole, [index.surfaces[at] for at in chosen], guesses, rounds), chosen
        )

    likely = ranked[:_SHORTLIST]
    found = by_views(likely[densities[likely] > densities.max() - _RANGE], _VIEWS, BY_VIEWS)
    others = [Found(one.surface, one.pose[None], found[0].costs[:1]) for one in fitted]
    yield refined(scan, index.surfaces, found + others)

    reach = np.sort(np.linalg.norm(scan.probes, axis=1))[len(scan.probes) * 3 // 4]
    large = np.union1d(ranked[index.diameters[ranked] > 1.5 * reach][:_LONG_LIST], ranked[:1])
    pairs = telling_pairs(scan.local_surface, scan.has_rays, PAIRS)
    surfaces = [index.surfaces[at] for at in large]
    guesses = (guesses_by_pairs(pairs, surface) for surface in surfaces)
    target = Target.of(scan, is_whole=scan.scan.clear is not None)
    hidden = _renumbered(search(target, surfaces, guesses, BY_PAIRS), large)
    yield refined(scan, index.surfaces, hidden)

    closest = np.union1d([entry.surface for entry in found[:_CLOSEST]], ranked[:2])
    yield refined(scan, index.surfaces, by_views(closest, _ALL_VIEWS, BY_ALL_VIEWS))


def by_siblings(scan: PreparedScan, library: Library, at: int, pose: Floats) -> list[Proposal]:
    """Objects of about the size of one that fits in a packed pose, laid in the same box."""
    index, shape = library.surfaces, library.objects[at].shape
    unlike = np.abs(np.log(index.extents / shape.extents)).sum(axis=1)
    unlike[at], found = np.inf, []
    in_box = Pose(translation=-shape.bounds.mean(axis=0)) @ Pose.unpack(pose)
    for other in np.argsort(unlike)[: min(np.count_nonzero(unlike < _SIBLING), _SIBLINGS)]:
        middle = library.objects[other].shape.bounds.mean(axis=0)
        starts = [(Pose(flip, middle) @ in_box).packed() for flip in _FLIPS]
        found.append(Found(int(index.firsts[other]), np.array(starts), np.zeros(len(starts))))
    return refined(scan, index.surfaces, found, len(_FLIPS), _ROUGH_HITS // 2)


def icp_reach(scan: PreparedScan) -> float:
    """How far off a hit may be and still half count as on the surface, before more is known."""
    return math.hypot(1.5 * scan.noise, 0.005 * scan.radius)


def _by_fit(scan: PreparedScan, free: Solution, library: Library) -> list[Proposal]:
    indices, primitives = library.superellipsoids
    found, proposed = shortlist(free, primitives), []
    evidence = found.refits.log_evidence
    for at in np.argsort(-evidence)[: np.count_nonzero(evidence > evidence.max() - _REFIT_RANGE)]:
        owner = indices[found.indices[at]]
        known = library.objects[owner]
        lying: Pose = found.pose(at, known.primitive) @ known.shape.frame
        pose = (lying.inverse() @ scan.frame).packed()
        proposed.append(Proposal(int(library.surfaces.firsts[owner]), pose, 0.0))
    return proposed


def _renumbered(found: list[Found], chosen: Ints) -> list[Found]:
    return [entry._replace(surface=int(chosen[entry.surface])) for entry in found]


def refined(
    scan: PreparedScan,
    surfaces: Sequence[Surface],
    found: list[Found],
    most: int = _POSES,
    hits: int = _ROUGH_HITS,
) -> list[Proposal]:
    """Those that came near the best, taken to the exact surface with a few hits."""
    reach, rough = icp_reach(scan), []
    for entry in found:
        near = entry.costs[:most] < 1.6 * found[0].costs[0] + 0.08
        if near.any():
            starts, surface = entry.poses[:most][near], surfaces[entry.surface]
            rough.append(
                Found(entry.surface, *fine_icp(scan, surface, starts, reach, hits // 3, 2))
            )
    least, proposed = min((entry.costs.min() for entry in rough), default=0.0), []
    for entry in rough:
        if len(starts := entry.poses[entry.costs < least + _ROUGH_RANGE]):
            poses, costs = fine_icp(scan, surfaces[entry.surface], starts, reach, hits, 1)
            order = costs.argsort()
            for at in order[distinct(poses[order], scan.radius, 0.1)]:
                proposed.append(Proposal(entry.surface, poses[at], float(costs[at])))
    return sorted(proposed, key=lambda proposal: proposal.cost)
