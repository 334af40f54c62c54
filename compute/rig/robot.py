"""A robot beside the rig: its frame, its makers' angles, and where it should grip a part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose, rotation_about

# SciPy's notation: capitals turn about the moved axes, small letters about the fixed ones.
EULER_ORDERS: dict[str, Literal["xyz", "ZYX", "XYZ", "ZYZ"]] = {
    "fanuc": "xyz",
    "kuka": "ZYX",
    "staubli": "XYZ",
    "kawasaki": "ZYZ",
}
# Of a tool whose z points down onto the table, and whose x is the table's.
DOWNWARD = np.diag([1.0, -1.0, -1.0])
LEAST_SPREAD = 5.0  # mm, typically, from calibration points to the line that is nearest to them


def makers_angles(rotation: Floats) -> dict[str, list[float]]:
    """A (3, 3) rotation as each maker's three numbers. Only `ur`, a rotation vector, is radians."""
    turn = Rotation.from_matrix(rotation)
    # In a gimbal lock the angles are right, though not the only ones.
    angles = {
        maker: turn.as_euler(order, degrees=True, suppress_warnings=True)
        for maker, order in EULER_ORDERS.items()
    }
    return {maker: three.tolist() for maker, three in (angles | {"ur": turn.as_rotvec()}).items()}


def quaternion_of(rotation: Floats) -> list[float]:
    """w, x, y, z, with w never negative."""
    turn = Rotation.from_matrix(rotation)
    return list(turn.as_quat(canonical=True, scalar_first=True).tolist())


def rotation_from(notation: str, numbers: Sequence[float]) -> Floats:
    """The (3, 3) rotation of a `quaternion` or of a maker's angles."""
    if notation == "quaternion":
        turn = Rotation.from_quat(numbers, scalar_first=True)
    elif notation == "ur":
        turn = Rotation.from_rotvec(numbers)
    else:
        turn = Rotation.from_euler(EULER_ORDERS[notation], numbers, degrees=True)
    return np.asarray(turn.as_matrix(), dtype=float)


def fit_frame(source: Floats, target: Floats) -> Pose:
    """The rigid motion that brings (N, 3) points nearest to their (N, 3) counterparts (Kabsch)."""
    if len(source) < 3 or min(map(_spread, (source, target))) < LEAST_SPREAD:
        raise InputError(
            "The points do not fix a frame. Give three or more, spread over the table and well "
            "away from any one line, in millimetres."
        )
    here, there = source.mean(axis=0), target.mean(axis=0)
    turn = Rotation.align_vectors(target - there, source - here)[0]
    rotation = np.asarray(turn.as_matrix(), dtype=float)
    return Pose(rotation, there - rotation @ here)


@dataclass(frozen=True, eq=False)
class Symmetries:
    """What leaves an object looking the same, in its own frame.

    Attributes:
        turns: (S, 3, 3) rotations.
        axes: (A, 3) unit vectors about which any rotation does: a can has one, a ball three.
        center: (3,) through which all their axes pass.
    """

    turns: Floats
    axes: Floats
    center: Floats

    def nearest(self, pose: Pose, frame: Pose, wanted: Floats) -> Pose:
        """Where a frame on the object lies, turned as near to `wanted` as the symmetries allow.

        Args:
            pose: From the object's frame to the outer one, in which the (3, 3) `wanted` is.
            frame: From that frame to the object's.
        """
        # The angle that is left falls as the trace of `turn @ gap` rises.
        gap = frame.rotation @ wanted.T @ pose.rotation
        turns = [self._best_spin(turn @ gap) @ turn for turn in (np.eye(3), *self.turns)]
        best = max(turns, key=lambda turn: np.trace(turn @ gap))
        return pose @ Pose(best, self.center - best @ self.center) @ frame

    def sigma(self, pose: Pose, covariance: Floats, place: Floats) -> float:
        """The root mean square error of a (3,) place that `nearest` gave, in the outer frame.

        `covariance` is the pose's (6, 6), over translation and a rotation vector in degrees. A spin
        about an axis of symmetry costs nothing, since `nearest` chooses that itself.
        """
        center, axes = pose.apply(self.center), pose.rotate(self.axes)
        to_center, beyond = (
            np.cross(np.eye(3), arm).T for arm in (center - pose.translation, place - center)
        )
        lever = np.radians(to_center + beyond @ (np.eye(3) - axes.T @ axes))
        slopes = np.hstack([np.eye(3), lever])
        return float(np.sqrt(max(np.trace(slopes @ covariance @ slopes.T), 0)))

    def ambiguity(self, point: Floats) -> float:
        """How far a symmetry can carry a (3,) point of the object."""
        arm = point - self.center
        turns = [np.eye(3), *self.turns, *(rotation_about(axis, 180) for axis in self.axes)]
        return max(float(np.linalg.norm(turn @ arm - arm)) for turn in turns)

    def _best_spin(self, gap: Floats) -> Floats:
        if len(self.axes) != 1:
            return gap.T if len(self.axes) else np.eye(3)
        [axis] = self.axes
        sine = axis @ (gap.T - gap)[[2, 0, 1], [1, 2, 0]]
        cosine = np.trace(gap) - axis @ gap @ axis
        return rotation_about(axis, np.degrees(np.arctan2(sine, cosine)))


def _spread(points: Floats) -> float:
    sizes = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return float(np.linalg.norm(sizes[1:]) / np.sqrt(len(points)))
