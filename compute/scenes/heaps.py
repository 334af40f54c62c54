"""Whether a run that matched no one object has seen several, and which.

A rig's rays may lie in rows too far apart to divide an image by. So the scene search only proposes
how the topmost part lies, and the hits on it and off it are weighed over all the run's views.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.neighbours import closest, tree_of, voxel_means
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.fine_icp import fit_points
from beliefscan.compute.models.shape import SurfaceIndex
from beliefscan.compute.recognition import Evidence, accumulate, observe
from beliefscan.compute.recognition.assumptions import OFF_DEVIATIONS
from beliefscan.compute.recognition.one_pose import PoseHypothesis
from beliefscan.compute.recognition.rays import connected
from beliefscan.compute.scans.sampling import MIN_POINTS
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.bodies import Body, bodies_of
from beliefscan.compute.scenes.image import range_image
from beliefscan.compute.scenes.leads import Board
from beliefscan.compute.scenes.patches import find_patches
from beliefscan.compute.scenes.pool import search_board
from beliefscan.compute.scenes.rivals import challenge
from beliefscan.compute.scenes.weighing import DOUBT, close_names
from beliefscan.compute.simd.tables import evenly

Holds = Callable[[Floats], Flags]  # which of (N, 3) points of the table frame belong to one thing

_LINK = 2.5  # pitches
_MOST_THINGS = 6
_VIEWS, _LEADS = 3, 8  # that are searched; from each
_TRIES = 4
_HITS = 512
_SAME_HITS = 0.9


def heap_names(evidence: Evidence) -> list[str] | None:
    """The objects that can be named if there is surely more than one thing, or else None.

    Of things that lie apart one must be known. Of things that touch two must, or any excess
    material would be a heap.
    """
    posed = [(v.contenders, v.to_table) for v in evidence.seen if v.contenders and v.to_table]
    if not posed:
        return None
    first, scans = posed[0][0], [tested.scan.scan.moved(to_table) for tested, to_table in posed]
    lumps = list(_lumps(scans, _LINK * first.scan.pitch))
    apart = [_weighed(evidence, scans, holds) for holds in lumps] if len(lumps) > 1 else []
    tolerance = float(np.median([known.tolerance for known in evidence.library.objects]))
    reach = OFF_DEVIATIONS * first.sensor.noise + tolerance
    if not (things := [*filter(_is_known, apart)] or _touching(evidence, scans, reach)):
        return None
    return [one.best for one in things if one.best and len(close_names(one)) == 1]


def _lumps(scans: list[Scan], link: float) -> Iterator[Holds]:
    """By the hits' places on the table, so that what one view hides parts nothing."""
    points = np.vstack([scan.points for scan in scans]) * (1, 1, 0)
    spots, owners = voxel_means(points, link / 4)
    labels, tree = connected(spots, link), tree_of(spots)
    counts = np.bincount(labels[owners])
    for label in np.argsort(-counts)[: min(np.count_nonzero(counts >= MIN_POINTS), _MOST_THINGS)]:

        def holds(points: Floats, label: int = label) -> Flags:
            return np.asarray(labels[closest(tree, points * (1, 1, 0))[1]] == label)

        yield holds


def _touching(run: Evidence, scans: list[Scan], reach: float) -> list[Evidence]:
    """Two known things, as the hits within `reach` mm of some body and the rest; or none."""
    hits = evenly(np.vstack([scan.points for scan in scans]), _HITS)
    bodies = [*map(_body_of, run.poses[:_LEADS])]
    bodies += [body for scan in scans[:_VIEWS] for body in _leads(scan, run.library.surfaces)]
    bodies = [_settled(body, hits, reach) for body in bodies]
    bodies.sort(key=lambda body: np.count_nonzero(body.distances(hits) < reach))
    tried: list[Flags] = []
    while bodies and len(tried) < _TRIES:
        body = bodies.pop()
        is_on = _on(body, reach)
        own = is_on(hits)
        if np.count_nonzero(~own) < MIN_POINTS:
            break
        if any((own & other).sum() > _SAME_HITS * (own | other).sum() for other in tried):
            continue
        tried.append(own)
        rest = _weighed(run, scans, _on(body, reach, False))
        if not (rest.votes and rest.poses):
            continue
        other = _body_of(rest.poses[0])
        if _is_known(rest):
            first = _weighed(run, scans, _all_of(is_on, _on(other, reach, False)))
            if _is_known(first) and not _body_of(first.poses[0]).overlaps(other, reach):
                return [first, rest]
        bodies.append(other)  # it may part the hits better
    return []


def _on(body: Body, reach: float, wanted: bool = True) -> Holds:
    return lambda points: (body.distances(points) < reach) == wanted


def _all_of(one: Holds, other: Holds) -> Holds:
    return lambda points: one(points) & other(points)


def _body_of(lying: PoseHypothesis) -> Body:
    surface = lying.known.shape.surfaces[lying.sightings[-1].match.surface]
    return Body(surface, lying.pose.inverse())


def _leads(scan: Scan, index: SurfaceIndex) -> list[Body]:
    """Posed from the scan's frame."""
    image = range_image(scan, index.diameters.min())
    leads = search_board(Board(find_patches(image, index.diameters.max())), index, 0)[1][:_LEADS]
    return [one.posed_from(image.frame.inverse()) for one in bodies_of(leads, index)]


def _settled(body: Body, hits: Floats, reach: float) -> Body:
    near = hits[body.distances(hits) < 3 * reach]
    if len(near) < MIN_POINTS:
        return body
    about = Pose(translation=near.mean(axis=0))
    [pose] = fit_points(
        near - about.translation, body.surface, (body.pose @ about).packed(), reach / 3
    )
    return Body(body.surface, Pose.unpack(pose) @ about.inverse())


def _weighed(run: Evidence, scans: list[Scan], holds: Holds) -> Evidence:
    """A thing's hits as a run of their own, to which the others' rays show nothing."""
    evidence, siblings = Evidence.start(run.library), partial(challenge, library=run.library)
    for scan in scans:
        own = holds(scan.points)
        hidden = np.vstack([scan.points[~own], *([] if scan.invalid is None else [scan.invalid])])
        alone = replace(scan, points=scan.points[own], invalid=hidden)
        view = observe(alone, run.library, hints=evidence.hints, challenge=siblings)
        evidence = accumulate(evidence, view)
    return evidence


def _is_known(thing: Evidence) -> bool:
    return bool(thing.best and thing.poses and thing.unknown < DOUBT)
