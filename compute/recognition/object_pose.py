"""How an object lies, how well that is known, and which other poses are the same or as good."""

from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.shape import Shape

RIVAL_RANGE = 7.0  # in log likelihood below the best pose

_SAME_TURN = 0.13  # radians
_SAME_PLACE = 0.05  # diameters


@dataclass(frozen=True, eq=False)
class ObjectPose:
    """How an object lies.

    Attributes:
        pose: From the object's frame to the outer one.
        covariance: (6, 6) of its translation (mm) and a rotation vector (degrees), outer frame.
            Turns about `axes` are left out of it.
        turns: (S, 3, 3) rotations in the object's frame that leave it looking the same.
        axes: (A, 3) axes in the object's frame about which any rotation does.
        center: (3,) in the object's frame, through which the axes of both pass.
        rivals: Other poses that fit, each with its log likelihood less that of `pose`.
    """

    pose: Pose
    covariance: Floats
    turns: Floats
    axes: Floats
    center: Floats
    rivals: tuple[tuple[Pose, float], ...] = ()

    @staticmethod
    def of_model(
        shape: Shape, pose: Pose, covariance: Floats, rivals: list[tuple[Pose, float]]
    ) -> "ObjectPose":
        """From poses of the model's frame, and the covariance of a shift and turn within that."""
        symmetry, frame, back = shape.symmetry, shape.frame, shape.frame.inverse()
        change = np.zeros((6, 6))
        change[:3, :3], change[3:, 3:] = pose.rotation, np.degrees(pose.rotation)
        change[:3, 3:] = pose.rotation @ np.cross(np.eye(3), back.translation).T
        return ObjectPose(
            pose @ back,
            change @ covariance @ change.T,
            frame.rotation @ symmetry.turns @ frame.rotation.T,
            frame.rotate(symmetry.axes),
            frame.apply(symmetry.center),
            tuple((rival @ back, deficit) for rival, deficit in rivals),
        )

    def moved(self, motion: Pose) -> "ObjectPose":
        change = np.zeros((6, 6))
        change[:3, :3] = change[3:, 3:] = motion.rotation
        return replace(
            self,
            pose=motion @ self.pose,
            covariance=change @ self.covariance @ change.T,
            rivals=tuple((motion @ rival, deficit) for rival, deficit in self.rivals),
        )


def is_same_pose(shape: Shape, pose: Floats, poses: Floats | list[Floats]) -> Flags:
    """Which of N packed poses into the model's frame a symmetry turns into about this one."""
    if not len(poses):
        return np.empty(0, bool)
    others = np.asarray(poses)
    symmetry, rotations = shape.symmetry, others[:, :9].reshape(-1, 3, 3)
    between = pose[:9].reshape(3, 3) @ rotations.mT
    moved = np.matvec(between, symmetry.center - others[:, 9:]) + pose[9:]
    is_near: Flags = np.linalg.norm(moved - symmetry.center, axis=1) < _SAME_PLACE * shape.diameter
    if len(symmetry.axes) > 1:
        return is_near
    if len(symmetry.axes):
        axis = symmetry.axes[0]
        cosines = between @ axis @ (symmetry.turns @ axis).T
    else:
        cosines = (between.reshape(-1, 9) @ symmetry.turns.reshape(-1, 9).T - 1) / 2
    is_near &= cosines.max(axis=1) > np.cos(_SAME_TURN)
    return is_near


def pose_among(shape: Shape, poses: list[tuple[Pose, Floats, float]]) -> ObjectPose:
    """The best of some poses of the model's frame, each with its covariance and log likelihood."""
    (pose, covariance, best), *others = sorted(poses, key=lambda entry: -entry[2])
    kept, rivals = [pose.inverse().packed()], []
    for other, _, log_likelihood in others:
        packed = other.inverse().packed()
        if log_likelihood > best - RIVAL_RANGE and not is_same_pose(shape, packed, kept).any():
            kept.append(packed)
            rivals.append((other, log_likelihood - best))
    return ObjectPose.of_model(shape, pose, covariance, rivals)
