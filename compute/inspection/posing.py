"""Sorts a run's scans into groups that share a frame, each with the pose that the run found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.inspection.readings import PosedScan
from beliefscan.compute.recognition import Evidence, View
from beliefscan.compute.recognition.likelihood import Match
from beliefscan.compute.recognition.object_pose import is_same_pose
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.scan import Scan

_AGREEING = 2 / 3  # of the scans


@dataclass(frozen=True, eq=False)
class ScanGroup:
    """Scans that share a frame, and the pose from that frame to the model's.

    Attributes:
        surface: The number of the object's surface that suits the scans.
        is_located: Whether they could not as well show another side of the object.
    """

    scans: list[PosedScan]
    to_model: Pose
    surface: int
    is_located: bool


def groups_of(evidence: Evidence, scans: dict[View, PreparedScan]) -> list[ScanGroup]:
    """For the one object of the evidence's library. The largest group comes first."""
    groups, shape = [], evidence.library.objects[0].shape
    numbered = [(number, view, scan) for number, (view, scan) in enumerate(scans.items())]
    if evidence.poses:
        best = evidence.poses[0]
        posed = [PosedScan(n, s, v.to_table @ s.frame) for n, v, s in numbered if v.to_table]
        groups.append(ScanGroup(posed, best.pose.inverse(), best.sightings[-1].match.surface, True))
    is_symmetric = len(shape.symmetry.turns) > 1 or len(shape.symmetry.axes) > 0
    for number, view, scan in numbered:
        if not view.to_table and (match := best_match(view)):
            pose = view.pose_of(evidence.library.names[0])
            is_located = not (is_symmetric or (pose and pose.rivals))
            alone = [PosedScan(number, scan, scan.frame)]
            groups.append(ScanGroup(alone, _to_model(view, match), match.surface, is_located))
    groups.sort(key=lambda group: -sum(len(one.scan.hits) for one in group.scans))
    return [replace(group, is_located=True) for group in groups[:1]] + groups[1:]


def share_a_frame(views: Sequence[View]) -> bool:
    """Whether scans with no poses show the object lying in one place, as registered ones do."""
    matches = [(view, match) for view in views if (match := best_match(view))]
    if len(matches) < 2:
        return False
    shape = matches[0][1].known.shape
    poses = np.array([_to_model(view, match).packed() for view, match in matches])
    most = max(np.count_nonzero(is_same_pose(shape, pose, poses)) for pose in poses)
    # A sensor that stands still sees a turned part in one place too, if that looks the same.
    sights = np.array([_sight(view) for view, _ in matches])
    has_moved = not sights.any() or (sights @ sights.T).min() < 0.9
    return bool(has_moved and most >= max(2, _AGREEING * len(matches)))


def in_their_frame(scans: Sequence[Scan]) -> list[Scan]:
    return [replace(scan, to_table=Pose()) for scan in scans]


def best_match(view: View) -> Match | None:
    return view.contenders.best if view.contenders and view.contenders.matches else None


def _to_model(view: View, match: Match) -> Pose:
    assert view.contenders is not None
    return (view.contenders.scan.frame @ match.pose).inverse()


def _sight(view: View) -> list[float]:
    assert view.contenders is not None
    scan = view.contenders.scan
    sight: list[float] = (scan.frame.rotation[:, 2] * scan.has_rays).tolist()
    return sight
