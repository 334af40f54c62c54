"""Whether a run that matched no one object has seen several, and which."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.bvh import nearest_points
from beliefscan.compute.geometry.neighbours import closest, tree_of, voxel_means
from beliefscan.compute.recognition import Evidence, accumulate, observe
from beliefscan.compute.recognition.assumptions import OFF_DEVIATIONS
from beliefscan.compute.recognition.one_pose import PoseHypothesis
from beliefscan.compute.recognition.rays import connected
from beliefscan.compute.scans.sampling import MIN_POINTS
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.scene import find_in_scene

Holds = Callable[[Floats], Flags]  # which of (N, 3) points of the table frame belong to one thing

_LINK = 2.5  # pitches
_MOST_THINGS = 6
_EVEN = 0.8  # a scan's spacing over its pitch, from which it makes an image


def heap_names(evidence: Evidence) -> list[str] | None:
    """The objects that can be named if there is surely more than one thing, or else None.

    Things that touch must be two that can be named, or any excess material would be a heap.
    """
    posed = [(v.contenders, v.to_table) for v in evidence.seen if v.contenders and v.to_table]
    if not posed:
        return None
    first, scans = posed[0][0], [tested.scan.scan.moved(to_table) for tested, to_table in posed]
    lumps = list(_lumps(scans, _LINK * first.scan.pitch))
    if len(lumps) > 1 and (names := _names(evidence, scans, lumps)):
        return names
    if first.scan.spacing > _EVEN * first.scan.pitch:
        finds = find_in_scene(scans[0], evidence.library)
        names = [one.view.best for one in finds if one.view.best]
    elif evidence.poses:
        names = _names(evidence, scans, _on_and_off(evidence.poses[0], first.sensor.noise))
    else:
        return None
    return names if len(names) > 1 else None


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


def _on_and_off(lying: PoseHypothesis, noise: float) -> list[Holds]:
    tree, back = lying.known.shape.surfaces[0].tree, lying.pose.inverse()
    reach = OFF_DEVIATIONS * noise + lying.known.tolerance

    def is_on(points: Floats) -> Flags:
        gaps: Floats = np.linalg.norm(nearest_points(tree, back.apply(points))[0], axis=1)
        return gaps < reach

    return [is_on, lambda points: ~is_on(points)]


def _names(run: Evidence, scans: list[Scan], things: list[Holds]) -> list[str]:
    """Each thing's hits are a run of their own, to which the others' rays show nothing."""
    names = []
    for holds in things:
        evidence = Evidence.start(run.library, confidence=run.required)
        for scan in scans:
            own = holds(scan.points)
            hidden = np.vstack(
                [scan.points[~own], *([] if scan.invalid is None else [scan.invalid])]
            )
            alone = replace(scan, points=scan.points[own], invalid=hidden, support=None)
            evidence = accumulate(evidence, observe(alone, run.library))
        if evidence.outcome == "identified" and evidence.best:
            names.append(evidence.best)
    return names
