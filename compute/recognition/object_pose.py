"""What a verifier says of one scan."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose


@dataclass(frozen=True, eq=False)
class ObjectPose:
    """How an object lies.

    Attributes:
        pose: From the object's frame to the outer one.
        covariance: (6, 6) of its translation (mm) and a rotation vector (degrees), outer frame.
        turns: (S, 3, 3) rotations in the object's frame that leave it looking the same.
        axes: (A, 3) axes in the object's frame about which any rotation does.
        rivals: Other poses that fit, each with its log likelihood less that of `pose`.
        center: (3,) in the object's frame, through which the axes of the symmetries pass.
    """

    pose: Pose
    covariance: Floats
    turns: Floats
    axes: Floats
    rivals: tuple[tuple[Pose, float], ...] = ()
    center: Floats = field(default_factory=lambda: np.zeros(3))

    def moved(self, motion: Pose) -> "ObjectPose":
        change = np.zeros((6, 6))
        change[:3, :3] = change[3:, 3:] = motion.rotation
        covariance = change @ self.covariance @ change.T
        rivals = tuple((motion @ rival, deficit) for rival, deficit in self.rivals)
        return ObjectPose(
            motion @ self.pose, covariance, self.turns, self.axes, rivals, self.center
        )

    def corrected_to(self, pose: Pose) -> "ObjectPose":
        """Another way for the object to lie on the same points, which pin it as firmly."""
        covariance = about_another_origin(self.covariance, pose.translation - self.pose.translation)
        return ObjectPose(pose, covariance, self.turns, self.axes, (), self.center)


def about_another_origin(covariance: Floats, shift: Floats) -> Floats:
    """A pose's (6, 6) covariance, for an origin that is fixed to the object (3,) away."""
    lever = np.eye(6)
    lever[:3, 3:] = np.radians(np.cross(np.eye(3), shift).T)
    return lever @ covariance @ lever.T


@dataclass(frozen=True, eq=False)
class Matches:
    """For K objects: (K,) log likelihood ratios against an object that is not in the library.

    `poses` has a function for each object that was verified, which gives its pose in the scan.
    `near_misses` has, for primitives that fit, the (2, 5) log likelihood ratios to them of
    strangers with one size or exponent larger, or smaller.
    """

    log_ratios: Floats
    poses: dict[int, Callable[[], ObjectPose]]
    near_misses: dict[int, Floats] = field(default_factory=dict)
