"""Where a verified object lies, and how well that is known."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose, frame_along, rotation_about
from beliefscan.compute.matching.steps import GRADIENT
from beliefscan.compute.models.shape import SurfaceModel
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.surfaces.evidence import MODES
from beliefscan.compute.surfaces.verification import SYSTEMATIC, Fitted, as_pose

_ROUGHNESS = 0.11  # slope
_NEGLIGIBLE = 0.005
_LOWER = np.tril_indices(6)


@dataclass(frozen=True, eq=False)
class SurfacePose:
    """An object's place in a scan.

    Attributes:
        pose: From the object's frame to the scan's.
        covariance: (6, 6) of its translation in mm, and of a rotation vector in degrees that is
            applied after its rotation. Both are in the scan's frame. It spans the rivals
            too, unless a symmetry accounts for them.
        rivals: Other poses that fit about as well, each with its log likelihood less the best's.
    """

    pose: Pose
    covariance: Floats
    rivals: tuple[tuple[Pose, float], ...]


def locate(sight: PreparedScan, fit: Fitted, model: SurfaceModel, sheet: int) -> SurfacePose:
    """`sheet` is the fitted one's number within the model."""
    to_sheet = model.placement(sheet).inverse()
    in_scan = [sight.frame @ as_pose(numbers).inverse() for numbers in fit.poses]
    pose, *others = (placed @ to_sheet for placed in in_scan)

    shared = model.error**2 + (SYSTEMATIC * sight.noise) ** 2
    repeats = 1 + len(fit.gaps) / MODES * shared / (shared + sight.noise**2 * fit.slants.mean())
    information = np.zeros((6, 6))
    information[_LOWER] = information.T[_LOWER] = fit.sums[:GRADIENT] / repeats
    information += np.diag(np.repeat([model.diameter**-2, 0.3], 3))
    turn = in_scan[0].rotation
    arm = pose.translation - sight.frame.translation
    slopes = np.block([[turn, np.cross(turn.T, arm).T], [np.zeros((3, 3)), np.degrees(turn)]])
    covariance = slopes @ (np.linalg.inv(information) + _free_spins(fit, information)) @ slopes.T

    deficits = (fit.losses[0] - fit.losses[1:]) * len(fit.gaps) / (2 * repeats)
    weights = np.exp(deficits) / (1 + np.exp(deficits).sum())
    for other, weight in zip(others, weights, strict=True):
        if weight > _NEGLIGIBLE:
            step = _step(pose, _most_alike(other, pose, model))
            covariance += weight * np.outer(step, step)
    return SurfacePose(pose, covariance, tuple(zip(others, deficits.tolist(), strict=True)))


def _free_spins(fit: Fitted, information: Floats) -> Floats:
    """(6, 6) covariance of the turns that only the roughness of a round surface resists.

    One set of bumps fits about as well as another, so the curvature at the best means little.
    """
    shifts = -np.linalg.solve(information[:3, :3], information[:3, 3:])
    stiffness = information[3:, 3:] + information[3:, :3] @ shifts
    resistances, axes = np.linalg.eigh(stiffness / np.trace(information[:3, :3]))
    arms = fit.hits @ fit.poses[0, :9].reshape(3, 3).T
    travels = [np.cross(axis, arms) + shifts @ axis for axis in axes.T]
    is_free = resistances < _ROUGHNESS**2 * np.mean(np.square(travels), axis=1).sum(axis=1)
    spins = np.vstack([shifts, np.eye(3)]) @ axes[:, is_free]
    covariance: Floats = np.pi**2 / 3 * spins @ spins.T
    return covariance


def _most_alike(pose: Pose, aim: Pose, model: SurfaceModel) -> Pose:
    """Of the poses that the model's symmetries make equal to one, the nearest to another."""
    wanted = pose.rotation.T @ aim.rotation
    turns = np.concatenate([np.eye(3)[None], model.symmetry_rotations])
    if len(model.symmetry_axes) > 1:
        turns = wanted[None]
    elif len(model.symmetry_axes):
        axis = model.symmetry_axes[0]
        across = frame_along(axis)[:, :2]
        left = across.T @ turns.transpose(0, 2, 1) @ wanted @ across
        angles = np.arctan2(left[:, 1, 0] - left[:, 0, 1], left[:, 0, 0] + left[:, 1, 1])
        turns = turns @ np.array([rotation_about(axis, angle) for angle in np.degrees(angles)])
    turn = turns[np.einsum("sij,ij->s", turns, wanted).argmax()]
    return pose @ Pose(turn, model.center - turn @ model.center)


def _step(start: Pose, end: Pose) -> Floats:
    """(6,) from one pose to another, in the covariance's terms."""
    turn = end.rotation @ start.rotation.T
    axis = np.linalg.eigh(turn + turn.T)[1][:, 2]
    sine = axis @ (turn - turn.T)[[2, 0, 1], [1, 2, 0]]
    angle = np.degrees(np.arctan2(sine, np.trace(turn) - 1))
    return np.concatenate([end.translation - start.translation, angle * axis])
