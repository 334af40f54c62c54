"""Where the table waits for a robot, and what a verdict tells that robot."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.rig import AXES
from beliefscan.compute.rig.robot import (
    DOWNWARD,
    Symmetries,
    makers_angles,
    quaternion_of,
    rotation_from,
)
from beliefscan.daemon.config import Config
from beliefscan.protocol import commands, events

if TYPE_CHECKING:
    from beliefscan.compute.recognition import Evidence

_SAME_POSITION = 0.2  # mm or degrees: more than half a motor's step
_SAME_PICK_MM, _SAME_PICK_DEGREES = 1.0, 2.0
_TOO_LOOSE = 5.0  # times the sigma that was wanted
_WORTH_A_VIEW = 0.9  # of the sigma that there was two views ago


def loading_position(config: Config) -> events.Position:
    """Where the stages go for a change of part. The axes that it leaves out stay where they are."""
    loading = config.hardware.loading if config.hardware else {}
    stated = {str(axis): at for axis, at in loading.items()}
    return stated if stated and not config.robot else _calibrated_at(config) | stated


def table_at_loading(config: Config) -> events.Position:
    """The turn and the tilt at which a robot works."""
    position = _calibrated_at(config) | loading_position(config)
    return {"turn": position["turn"], "tilt": position["tilt"]}


def stands_at(position: events.Position | None, target: events.Position) -> bool:
    if position is None:
        return False
    gaps = {axis: position.get(axis, 0.0) - wanted for axis, wanted in target.items()}
    gaps["turn"] = math.remainder(gaps.get("turn", 0.0), 360)
    return all(abs(gap) <= _SAME_POSITION for gap in gaps.values())


def table_to_robot(config: Config, position: events.Position | None) -> Pose | None:
    """For the table at this position. None with no robot, or if a rig's position is not known."""
    if config.robot is None or (config.hardware and position is None):
        return None
    if config.hardware is None or position is None:
        return pose_of(config.robot)
    then, now = (
        config.hardware.geometry.table_pose(at.get("turn", 0.0), at.get("tilt", 0.0))
        for at in (_calibrated_at(config), position)
    )
    return pose_of(config.robot) @ then.inverse() @ now


def with_picks(
    verdict: events.Verdict,
    evidence: Evidence,
    picks: Mapping[str, commands.Placement],
    orientation: commands.Orientation | None,
    confidence: float,
    wanted_sigma: float,
) -> events.Verdict:
    """Add where the object's pick frames lie, but for those that the scans leave in doubt."""
    if not picks or verdict.pose is None or (found := evidence.pose) is None:
        return verdict
    pose, symmetries = pose_of(verdict.pose), symmetries_of(verdict.pose)
    down = pose_of(verdict.to_robot).rotation @ DOWNWARD if verdict.to_robot else DOWNWARD
    wanted = rotation_of(orientation) if orientation else down
    least = math.log((1 - confidence) / confidence)
    rivals = [pose @ found.pose.inverse() @ one for one, odds in found.rivals if odds > least]
    certain, doubtful = [], []
    for name, placement in picks.items():
        frame = pose_of(placement)
        pick = symmetries.nearest(pose, frame, wanted)
        sigma = symmetries.sigma(pose, np.array(verdict.pose.covariance), pick.translation)
        others = (symmetries.nearest(rival, frame, pick.rotation) for rival in rivals)
        if sigma <= _TOO_LOOSE * wanted_sigma and all(_is_same(pick, other) for other in others):
            certain.append(_pick_message(name, pick, wanted, sigma))
        else:
            doubtful.append(name)
    certain.sort(key=lambda pick: pick.slant)
    return replace(verdict, picks=certain, doubtful_picks=doubtful)


class Sharpening:
    """Tells whether a run whose object is named should go on looking, for its picks' sake.

    One view often names a part and yet leaves it free to slide one way.
    """

    def __init__(self, wanted_sigma: float) -> None:
        self._wanted = wanted_sigma
        self._sigmas = [math.inf, math.inf]

    def wants_more(self, verdict: events.Verdict) -> bool:
        """Ask once after each view. It gives up when two in a row have hardly helped."""
        sigma = max((pick.sigma for pick in verdict.picks), default=0.0)
        self._sigmas.append(_TOO_LOOSE * self._wanted if verdict.doubtful_picks else sigma)
        return self._wanted < self._sigmas[-1] < _WORTH_A_VIEW * self._sigmas[-3]


def pose_of(motion: commands.Placement | events.Motion | events.ObjectPose) -> Pose:
    return Pose(np.array(motion.rotation, float), np.array(motion.translation, float))


def symmetries_of(pose: events.ObjectPose) -> Symmetries:
    symmetry = pose.symmetry
    turns, axes = np.reshape(symmetry.rotations, (-1, 3, 3)), np.reshape(symmetry.axes, (-1, 3))
    return Symmetries(turns, axes, np.array(symmetry.center))


def rotation_of(orientation: commands.Orientation) -> Floats:
    return rotation_from(*orientation.stated)


def _calibrated_at(config: Config) -> events.Position:
    """The turn and the tilt for which the robot's frame is stated."""
    hardware, robot = config.hardware, config.robot
    table: events.Position = {}
    neutral = hardware.model().neutral if hardware else (0.0, 0.0)
    for axis, level in zip(AXES[:2], neutral, strict=False):
        stated = getattr(robot, axis, None)
        loading = hardware.loading.get(axis, level) if hardware else level
        table[axis] = loading if stated is None else stated
    return table


def _is_same(one: Pose, other: Pose) -> bool:
    cosine = (np.trace(one.rotation.T @ other.rotation) - 1) / 2
    is_near = math.dist(one.translation, other.translation) <= _SAME_PICK_MM
    return is_near and bool(cosine >= math.cos(math.radians(_SAME_PICK_DEGREES)))


def _pick_message(name: str, pick: Pose, wanted: Floats, sigma: float) -> events.Pick:
    return events.Pick(
        name=name,
        rotation=pick.rotation.tolist(),
        translation=pick.translation.tolist(),
        quaternion=quaternion_of(pick.rotation),
        angles=makers_angles(pick.rotation),
        sigma=sigma,
        slant=math.degrees(math.acos(np.clip(pick.rotation[:, 2] @ wanted[:, 2], -1, 1))),
    )
