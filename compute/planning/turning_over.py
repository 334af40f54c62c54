"""Joining the scans of a part that has been turned over to those from before.

The two sets share only the part's sides. A way of joining them is believed if those sides meet,
if neither set reaches into space that the other saw empty, and if no other way would do as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.neighbours import closest, sample, tree_of
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.learning.placements import Placement
from beliefscan.compute.matching.fine_icp import fine_icp
from beliefscan.compute.matching.guesses import guesses_by_pairs, telling_pairs
from beliefscan.compute.matching.proposals import PAIRS, icp_reach
from beliefscan.compute.matching.search import ALL, Round, Target, distinct, search
from beliefscan.compute.planning.hull import shadows_of
from beliefscan.compute.rig import Envelope
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.registration import align, stage_pose
from beliefscan.compute.scans.sampling import MIN_POINTS
from beliefscan.compute.scans.scan import Scan

_ROUNDS = (
    Round(1, ALL, probes=32, outline_points=0, reaches=(0.3, 0.2, 0.1, 0.06)),
    Round(1, 256, probes=256, outline_points=0, reaches=(0.1, 0.05, 0.03, 0.02, 0.02, 0.02)),
)
_TURNED = np.cos(np.radians(40))  # between the part's two upward directions
_CANDIDATES = 24
_PROBES = 1500
_LEAST_SHARED, _MOST_INTRUDING, _SAME = 0.2, 0.003, 0.985  # shares of a surface
_SNUG = 0.2  # spacings
_RIVALRY = 0.85  # of the best way's shared surface


class MergeError(Exception):
    """The scans cannot be joined with confidence. The message says why."""


class _Side:
    """What one placement showed, in its own table frame."""

    def __init__(self, scans: Sequence[Scan]) -> None:
        placed = [scan.moved(stage_pose(scan)) for scan in scans if len(scan.points) >= MIN_POINTS]
        if not placed or not all(scan.has_rays for scan in placed):
            raise MergeError("the scans do not tell where their rays ran")
        self.placement = Placement.of(placed)
        self.surfels = self.placement.surfels
        self.probes = sample(np.hstack([self.surfels.points, self.surfels.normals]), _PROBES)
        self._tree = tree_of(self.surfels.points)
        self._shadows = shadows_of(placed, self.placement.sights)

    def meets(self, other: "_Side", pose: Pose, within: float = 0.5) -> Flags:
        """Which of the other's probes, moved by the pose, lie `within` spacings of this surface."""
        points, spacing = pose.apply(other.probes[:, :3]), self.surfels.spacing
        apart, near = closest(self._tree, points)
        heights = np.vecdot(points - self.surfels.points[near], self.surfels.normals[near])
        is_on: Flags = (apart < 2 * spacing) & (np.abs(heights) < within * spacing)
        return is_on

    def intruded(self, other: "_Side", pose: Pose) -> float:
        """The share of the other's probes that would lie in empty space, or in the table."""
        points, slack = pose.apply(other.probes[:, :3]), self.surfels.spacing
        is_held = [shadow.holds(points, 2.5 * slack, slack / 2) for shadow in self._shadows]
        return 1 - float(np.all([*is_held, points[:, 2] > -slack], axis=0).mean())


@dataclass(frozen=True, eq=False)
class _Joint:
    pose: Pose  # from the later table frame to the earlier
    shared: float


def merge_turned_over(
    earlier: Sequence[Scan], later: Sequence[Scan], envelope: Envelope
) -> list[Scan]:
    """All the scans, with `to_table` leading to the earlier ones' frame. Raises MergeError."""
    old, new = _Side(earlier), _Side(later)
    upright, turned = _candidates(old, new)
    if any(old.meets(new, pose).mean() > _SAME for pose in upright):
        raise MergeError("it looks just as it did before")
    if envelope.support is not None:
        turned = [_rested(old, new, pose) for pose in turned]
    joints = [
        _Joint(pose, shared)
        for pose in turned
        if (shared := float(old.meets(new, pose, _SNUG).mean())) > _LEAST_SHARED
        and max(old.intruded(new, pose), new.intruded(old, pose.inverse())) < _MOST_INTRUDING
    ]
    if not joints:
        raise MergeError("too little of it matches what was seen before")
    best, *others = sorted(joints, key=lambda joint: -joint.shared)
    for rival in (joint for joint in others if joint.shared > _RIVALRY * best.shared):
        shifts = rival.pose.apply(new.probes[:, :3]) - best.pose.apply(new.probes[:, :3])
        if np.linalg.norm(shifts, axis=1).mean() < old.surfels.spacing:
            continue
        is_alike = old.meets(new, rival.pose) | new.meets(new, best.pose.inverse() @ rival.pose)
        is_symmetry = old.meets(old, rival.pose @ best.pose.inverse())
        if max(is_alike.mean(), is_symmetry.mean()) < _SAME:
            raise MergeError("its sides fit together in more than one way")
    return align([*earlier, *(replace(s, to_table=best.pose @ stage_pose(s)) for s in later)])


def _candidates(old: _Side, new: _Side) -> tuple[list[Pose], list[Pose]]:
    """Poses that lay much of the new surface on the old: the same way up, and turned."""
    surface, scan = old.placement.surface(), PreparedScan(Scan(new.surfels.points))
    guesses = guesses_by_pairs(telling_pairs(scan.local_surface, False, 2 * PAIRS), surface)
    target, up = Target.of(scan, is_whole=False), scan.frame.rotation[2]

    def best_of(is_turned: bool) -> list[Pose]:
        poses = guesses[(guesses[:, 6:9] @ up < _TURNED) == is_turned]
        for step in _ROUNDS:
            if len(poses):
                poses = search(target, [surface], [poses], [step])[0].poses
                poses = poses[(poses[:, 6:9] @ up < _TURNED) == is_turned]
        kept = poses[distinct(poses, scan.radius, 0.15, _CANDIDATES)]
        if len(kept):
            kept = fine_icp(scan, surface, kept, icp_reach(scan) / 2, _PROBES, 4)[0]
        return [Pose.unpack(numbers) @ scan.frame.inverse() for numbers in kept]

    return best_of(False), best_of(True)


def _rested(old: _Side, new: _Side, pose: Pose) -> Pose:
    """Upright sides leave the height open, but the new underside must have stood on the table."""
    points, normals = pose.apply(new.probes[:, :3]), pose.rotate(new.probes[:, 3:])
    is_level = np.abs(normals[:, 2]) > 0.5
    lowest = points[normals[:, 2] < -0.9, 2]
    if (is_level & old.meets(new, pose) & (normals[:, 2] > 0)).mean() > 0.03 or len(lowest) < 10:
        return pose
    feet: Floats = lowest[lowest < np.quantile(lowest, 0.05) + 0.1 * new.surfels.spacing]
    return Pose(translation=np.array([0, 0, -np.median(feet)])) @ pose
