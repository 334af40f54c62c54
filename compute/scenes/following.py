"""Tells which finds of several posed scenes are one thing."""

from collections.abc import Sequence

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.recognition import View
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.bodies import body_in
from beliefscan.compute.scenes.finding import Find

SAME_THING = 0.5  # an `overlap`

_HITS = 100
_NEAR = 0.06  # diameters; poses of cameras are rough
_UNSEEN = 0.3  # of its size, by which a thing of no known shape may go on beyond its hits


def group_finds(scenes: Sequence[Sequence[Find]]) -> list[dict[int, Find]]:
    """For each thing, its find by the number of each scene that shows it. Scans need `to_table`."""
    things: list[dict[int, Find]] = []
    for number, finds in enumerate(scenes):
        overlaps = np.zeros((len(things), len(finds)))
        for at, thing in enumerate(things):
            overlaps[at] = [max(overlap(one, find) for one in thing.values()) for find in finds]
        left = dict(enumerate(finds))
        while overlaps.size and overlaps.max() > SAME_THING:
            row, column = divmod(int(overlaps.argmax()), len(finds))
            things[row][number] = left.pop(column)
            overlaps[row] = overlaps[:, column] = 0
        things += [{number: find} for find in left.values()]
    return things


def overlap(one: Find, other: Find) -> float:
    """From 0 to 1: the share of either's hits that lie on the other, in the table's frame."""
    mine, theirs = _on_table(one.scan), _on_table(other.scan)
    if not (len(mine) and len(theirs)):
        return 0.0
    if one.view.passed or other.view.passed:
        return max(_share_on(one.view, theirs), _share_on(other.view, mine))
    return max(_share_by(mine, theirs), _share_by(theirs, mine))


def _on_table(scan: Scan) -> Floats:
    return (scan.to_table or Pose()).apply(sample(scan.points, _HITS))


def _share_on(view: View, points: Floats) -> float:
    body = body_in(view, (view.to_table or Pose()).inverse()) if view.passed else None
    if not body:
        return 0.0
    return float(np.mean(body.distances(points) < _NEAR * body.surface.diameter))


def _share_by(hits: Floats, points: Floats) -> float:
    slack = _UNSEEN * float(np.ptp(hits, axis=0).max())
    is_within = (points > hits.min(axis=0) - slack) & (points < hits.max(axis=0) + slack)
    return float(np.mean(is_within.all(axis=1)))
