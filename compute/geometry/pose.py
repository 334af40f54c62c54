"""Rigid motions and directions."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from beliefscan.compute.arrays import Floats


@dataclass(frozen=True, eq=False)
class Pose:
    """A rigid motion: `rotation @ point + translation`, in millimetres."""

    rotation: Floats = field(default_factory=lambda: np.eye(3))
    translation: Floats = field(default_factory=lambda: np.zeros(3))

    def apply(self, points: Floats) -> Floats:
        """Move (..., 3) points."""
        return points @ self.rotation.T + self.translation

    def rotate(self, directions: Floats) -> Floats:
        """Turn (..., 3) directions."""
        return directions @ self.rotation.T

    def move_plane(self, plane: Floats) -> Floats:
        """Move a (4,) normal and height."""
        normal = self.rotate(plane[:3])
        return np.append(normal, plane[3] + normal @ self.translation)

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.translation @ self.rotation)

    def packed(self) -> Floats:
        """(12,) as kernels take it: the rotation by rows, then the translation."""
        return np.concatenate([self.rotation.ravel(), self.translation])

    @staticmethod
    def unpack(numbers: Floats) -> Pose:
        numbers = numbers.astype(float)
        return Pose(numbers[:9].reshape(3, 3), numbers[9:])

    @staticmethod
    def of_step(step: Floats) -> Pose:
        """From (6,) a shift in mm and a rotation vector in radians."""
        angle = float(np.linalg.norm(step[3:]))
        return Pose(rotation_about(step[3:], np.degrees(angle)) if angle else np.eye(3), step[:3])

    def __matmul__(self, first: Pose) -> Pose:
        return Pose(self.rotation @ first.rotation, self.apply(first.translation))


def unit(vectors: Floats) -> Floats:
    """Scale (..., 3) vectors to length one."""
    lengths: Floats = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return vectors / lengths[..., None]


def rotation_about(axis: Floats, degrees: float) -> Floats:
    """The (3, 3) right-handed rotation about an axis of any length."""
    x, y, z = unit(np.asarray(axis, dtype=float))
    cross = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    angle = np.radians(degrees)
    rotation: Floats = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
    return rotation


def rotation_vector(rotation: Floats) -> Floats:
    """(3,) the axis of a rotation times its angle in radians."""
    from scipy.spatial.transform import Rotation

    vector: Floats = Rotation.from_matrix(rotation).as_rotvec()
    return vector


def frame_along(direction: Floats) -> Floats:
    """A (3, 3) rotation whose third column is the given direction."""
    forward = unit(np.asarray(direction, dtype=float))
    right = unit(np.cross(np.eye(3)[np.argmin(np.abs(forward))], forward))
    return np.column_stack([right, np.cross(forward, right), forward])


def random_rotation(rng: np.random.Generator) -> Floats:
    """A (3, 3) rotation drawn uniformly."""
    quaternion = rng.normal(size=4)
    half_angle = np.arctan2(np.linalg.norm(quaternion[1:]), quaternion[0])
    return rotation_about(quaternion[1:], np.degrees(2 * half_angle))


def spread_directions(count: int) -> Floats:
    """(count, 3) unit vectors that cover the sphere evenly, on a Fibonacci spiral."""
    steps = np.arange(count) + 0.5
    height = 1 - 2 * steps / count
    angle = np.pi * (1 + np.sqrt(5)) * steps
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
