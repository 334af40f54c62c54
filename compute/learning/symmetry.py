"""Finds the turns that leave a surface as it is."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.geometry.pose import Pose, frame_along, rotation_about, spread_directions
from beliefscan.compute.matching.search import ROLLS, Round, distinct, search
from beliefscan.compute.matching.steps import pose_numbers
from beliefscan.compute.models.surface import Sheet
from beliefscan.compute.scans.free_space import NOTHING_KNOWN
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.simd.lanes import WIDTH
from beliefscan.compute.surfaces.verification import as_pose, fit_sheet

_PROBES = 64 * WIDTH
_FACETS = 0.002  # of the diameter: a mesh's round faces are not quite round
_MISSES = 0.003  # share of the probes that may fall off the surface
_MOST_TURNS = 60  # the icosahedron's
_ODD_ANGLES = (37.0, 101.0, 163.0)
_SAME_TURN = 0.15  # Frobenius distance: 6 degrees
_ROUNDS = (
    Round(1, 10_000, 32, 0, (0.3, 0.2, 0.1, 0.05)),
    Round(1, 256, 256, 0, (0.1, 0.05, 0.03, 0.02, 0.02, 0.02)),
)


def find_symmetries(sheet: Sheet, leeway: float) -> tuple[Floats, Floats, Floats]:
    """The centre, (R, 3, 3) rotations and (A, 3) axes, as `SurfaceModel` describes them.

    A symmetry may move the surface by `leeway` mm.
    """
    surfels = sheet.surfels
    center = _center(surfels.points, surfels.normals)
    sight = _own_sight(sample(surfels.points, _PROBES), center)
    allowed = max(leeway, _FACETS * sheet.diameter)

    def held(*turns: Floats) -> list[Pose]:
        """Each turn as a motion of the sheet onto itself; none at all if one does not fit."""
        motions = []
        for turn in turns:
            start = pose_numbers([Pose(turn, center)])
            fit = fit_sheet(sight, sheet, 0, allowed, start, False, final=True)
            motion = as_pose(fit.poses[0]) @ sight.frame.inverse()
            has_slid = np.linalg.norm(motion.rotation - turn) > _SAME_TURN
            if has_slid or np.mean(np.abs(fit.gaps) > allowed) > _MISSES:
                return []
            motions.append(motion)
        return motions

    slopes = np.cross(surfels.points - center, surfels.normals)
    loosest = np.linalg.eigh(slopes.T @ slopes)[1].T[:2]
    spins, tumbles = (held(*(rotation_about(axis, a) for a in _ODD_ANGLES)) for axis in loosest)
    if spins and tumbles:
        axes, turns = np.eye(3), []
    elif spins:
        axes, turns = loosest[:1], held(rotation_about(frame_along(loosest[0])[:, 0], 180))
    else:
        found = [motion for pose in self_fits(sheet, sight) for motion in held(pose.rotation)]
        axes, turns = np.empty((0, 3)), [one for one in found if np.trace(one.rotation) < 2.98]
        # A nearly round object fits itself here and there, but such fits form no group.
        if not all(held(turns[at - 1].rotation @ one.rotation) for at, one in enumerate(turns)):
            turns = []
    rotations = np.array([one.rotation for one in turns]).reshape(-1, 3, 3)
    return _fixed_point(spins + turns, center), rotations, axes


def self_fits(sheet: Sheet, sight: PreparedScan) -> list[Pose]:
    """Distinct poses in which a sight of the whole sheet lies close to it."""
    turns = np.array([frame_along(way) @ ROLLS for way in spread_directions(96)]).reshape(-1, 9)
    shifts = np.tile(sight.frame.translation, (len(turns), 1))
    [found] = search(sight, [sheet], [np.hstack([turns, shifts]).astype(np.float32)], _ROUNDS, 0.0)
    poses = found.poses[found.costs < 2 * found.costs[0] + 0.05]
    poses = poses[distinct(poses, sight.radius, 0.15, _MOST_TURNS)]
    poses = fit_sheet(sight, sheet, 0, 0.002 * sight.radius, poses, False, final=False).poses
    return [as_pose(numbers) for numbers in poses[distinct(poses, sight.radius, 0.15)]]


def _own_sight(points: Floats, center: Floats) -> PreparedScan:
    hits = np.hstack([points - center, np.zeros_like(points)]).astype(np.float32)
    radius = float(np.linalg.norm(hits, axis=1).mean())
    return PreparedScan(
        frame=Pose(translation=center),
        hits=hits,
        probes=hits[:, :3],
        radius=radius,
        relief=radius,
        noise=0.0,
        space=NOTHING_KNOWN,
        has_rays=False,
        has_outline=False,
        statistics=np.empty(0),
    )


def _center(points: Floats, normals: Floats) -> Floats:
    """The point nearest to all the lines along the normals, which symmetries leave in place."""
    across = 1.001 * np.eye(3) - normals[:, :, None] * normals[:, None, :]
    center: Floats = np.linalg.solve(across.sum(axis=0), np.matvec(across, points).sum(axis=0))
    return center


def _fixed_point(motions: list[Pose], near: Floats) -> Floats:
    """The point that the motions move least."""
    slopes = np.vstack([0.03 * np.eye(3), *(np.eye(3) - one.rotation for one in motions)])
    shifts = np.concatenate([0.03 * near, *(one.translation for one in motions)])
    point: Floats = np.linalg.lstsq(slopes, shifts)[0]
    return point
