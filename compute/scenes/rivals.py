"""Proposes every object that might fit a scan cut out of a scene, so that no name wins unopposed.

What shows of a part is often common to its whole family. A sibling then fits with one corner of
its box where the part's is, and differs at the hidden end.
"""

from itertools import permutations, product
from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.guesses import guesses_by_pairs, telling_pairs
from beliefscan.compute.matching.proposals import BY_PAIRS, Proposal, refined
from beliefscan.compute.matching.search import ALL, Found, Round, Target, search
from beliefscan.compute.models.library import Library
from beliefscan.compute.models.shape import SurfaceIndex
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition.belief import Likelihoods
from beliefscan.compute.recognition.contenders import Contenders
from beliefscan.compute.recognition.likelihood import Match
from beliefscan.compute.recognition.object_pose import is_same_pose
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scenes.bodies import Body
from beliefscan.compute.simd.tables import evenly

_CORNERS = np.array([*product((-1.0, 1.0), repeat=3)])
_TURNS = np.array([np.diag(c)[[*order]] for order in permutations(range(3)) for c in _CORNERS])
_TURNS = _TURNS[np.linalg.det(_TURNS) > 0]  # those of a cube
_HOLDS = 0.7  # of the hits' extent, the least of a box that they may lie in
_MOST_POSES = 4  # of a surface, from the scene's leads
_PAIRS = 48
_MOST_PROPOSALS, _MOST_WIDE, _MOST_CONGRUENT = 5, 15, 16
_AS_CLOSE = 0.1  # in cost
_LEVEL = 2.0  # in log likelihood; a match so close to the best needs no second test
_HITS, _UNLIKE = 96, 0.06  # that are compared; the share of them that may lie off a sibling

_ON_CUT = Round(ALL, ALL, probes=96, outline_points=48, reaches=(0.08, 0.05, 0.04, 0.04))
_IN_PLACE = (
    Round(ALL, ALL, probes=16, outline_points=16, reaches=(0.1,)),
    Round(32, 32, probes=64, outline_points=64, reaches=(0.06,)),
)

_boxes: WeakKeyDictionary[SurfaceIndex, Floats] = WeakKeyDictionary()


def proposals_from(
    scan: PreparedScan, index: SurfaceIndex, starts: list[Body], is_wide: bool
) -> list[Proposal]:
    """Bodies that are posed from the scene's frame, settled on the scan.

    If the search `is_wide`, the scan's own pairs propose every surface too.
    """
    target = Target.of(scan, is_whole=True)
    guesses: dict[Surface, list[Floats]] = {one: [] for one in index.surfaces}
    for body in starts:
        guesses[body.surface].append(body.posed_from(scan.frame).pose.packed())
    poses = (np.array(own[:_MOST_POSES], np.float32) for own in guesses.values())
    found = search(target, index.surfaces, poses, [_ON_CUT])
    if is_wide:
        pairs = telling_pairs(scan.local_surface, scan.has_rays, _PAIRS)
        more = (guesses_by_pairs(pairs, surface) for surface in index.surfaces)
        found += search(target, index.surfaces, more, BY_PAIRS)
    found.sort(key=lambda one: one.costs[0])
    # A longer sibling fits the hits as closely. Only the search's cost knows of the clear rays.
    rough = {one.surface: float(one.costs[0]) for one in reversed(found)}
    proposed = refined(scan, index.surfaces, found)
    proposed.sort(key=lambda one: one.cost + rough[one.surface])
    return sorted(proposed[: _MOST_WIDE if is_wide else _MOST_PROPOSALS], key=lambda one: one.cost)


def challenge(contenders: Contenders, library: Library) -> Likelihoods:
    """Test the likeliest match's siblings, each laid where the two have a like end."""
    scan, index = contenders.scan, library.surfaces
    target = Target.of(scan, is_whole=True)
    best = _likeliest(contenders)
    guesses = _guesses_by_boxes(scan.probes, index, best)
    found = search(target, index.surfaces, guesses, _IN_PLACE)
    return contenders.weigh_as_posed(_congruent(contenders, library, best, found))


def _likeliest(contenders: Contenders) -> Match:
    matches = (one for own in contenders.matches.values() for one in own)
    return max(matches, key=lambda one: one.nominal)


def _congruent(
    contenders: Contenders, library: Library, best: Match, found: list[Found]
) -> list[Proposal]:
    """Those that lie along nearly all the hits as the best does. Second poses come last."""
    scan, index, sensor = contenders.scan, library.surfaces, contenders.sensor
    hits = evenly(scan.sound_hits, _HITS)[:, :3]
    reach = sensor.sigma
    own = Body(best.known.shape.surfaces[best.surface], Pose.unpack(best.tested)).distances(hits)
    ranked = []
    for at, poses, costs in found:
        known, surface = library.objects[index.owners[at]], index.surfaces[at]
        earlier = contenders.matches.get(int(index.owners[at]), [])
        taken = [one.tested for one in earlier if one.nominal > best.nominal - _LEVEL]
        for pose, cost in zip(poses.astype(float), costs, strict=True):
            if cost > found[0].costs[0] + _AS_CLOSE:
                break
            if is_same_pose(known.shape, pose, taken).any():
                continue
            if np.mean(Body(surface, Pose.unpack(pose)).distances(hits) > own + reach) < _UNLIKE:
                ranked.append((len(taken), cost, Proposal(at, pose, cost)))
                taken.append(pose)
    return [entry[2] for entry in sorted(ranked, key=lambda entry: entry[:2])[:_MOST_CONGRUENT]]


def _guesses_by_boxes(hits: Floats, index: SurfaceIndex, match: Match) -> list[Floats]:
    """For each surface, (H, 12) poses that put a corner of its box at one of a match's."""
    at = index.surfaces.index(match.known.shape.surfaces[match.surface])
    pose = Pose.unpack(match.tested)
    if index not in _boxes:
        hulls = (one.hull for one in index.surfaces)
        _boxes[index] = np.array([(hull.min(axis=0), hull.max(axis=0)) for hull in hulls])
    middles, halves = _boxes[index].mean(axis=1), np.ptp(_boxes[index], axis=1) / 2
    seen = np.ptp(np.quantile(pose.apply(hits), [0.02, 0.98], axis=0), axis=0)
    holds = (2 * halves[:, None] > _HOLDS * np.abs(_TURNS) @ seen).all(axis=2)
    owners, turns = np.nonzero(holds)
    from_corners = (pose.translation - middles[at] - _CORNERS * halves[at]) @ _TURNS.mT
    poses = np.empty((len(turns), len(_CORNERS), 12), np.float32)
    poses[..., :9] = (_TURNS @ pose.rotation).reshape(-1, 1, 9)[turns]
    poses[..., 9:] = middles[owners, None] + (_CORNERS @ _TURNS.mT)[turns] * halves[owners, None]
    poses[..., 9:] += from_corners[turns]
    return np.split(poses.reshape(-1, 12), len(_CORNERS) * np.cumsum(holds.sum(axis=1))[:-1])
