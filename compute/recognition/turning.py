"""Finds the turn of a nearly round part, which only a small feature shows and no search feels."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.recognition.assumptions import NARROWEST_VARIANT
from beliefscan.compute.recognition.likelihood import Match
from beliefscan.compute.recognition.rays import (
    AGREES,
    DISAGREES,
    NORMAL,
    POINT,
    RESIDUAL,
    cast_rays,
)
from beliefscan.compute.recognition.variants import variants_of
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.simd.tables import evenly

_LOOSE = 10.0  # the squared motion along the normals under any other turn, over that one's
_FLAT = 1e-3  # normals that spread less than this in some direction leave that shift open
_STEP = NARROWEST_VARIANT / 2  # mm, at the rays furthest from the axis
_RAYS, _MOST_STEPS = 32, 240
_FINALISTS = 8  # turns that are then tried on all the rays
_CURED = 1.0  # the fewest rays that a turn must bring to agree


def better_turn(scan: PreparedScan, sensor: SensorModel, match: Match) -> Floats | None:
    """The packed pose, turned about its loosest axis, in which the rays that do not agree
    come nearest to it. None if there is no such axis, or no turn helps."""
    surface, variants = match.known.shape.surfaces[match.surface], variants_of(match.known)
    tests = cast_rays(scan, surface, match.tested, sensor, variants.model_sigma)
    rays = evenly(np.flatnonzero(tests.outcomes != AGREES), _RAYS)
    if len(rays) <= 2 * _CURED:
        return None
    agreeing = tests.table[: len(scan.hits)][tests.outcomes[: len(scan.hits)] == AGREES]
    if (loose := _loose_axis(agreeing[:, POINT:NORMAL], agreeing[:, NORMAL:RESIDUAL])) is None:
        return None
    axis, pivot = loose
    lever = np.linalg.norm(np.cross(tests.table[rays, POINT:NORMAL] - pivot, axis), axis=1).max()
    steps = min(math.ceil(math.tau * lever / _STEP) + 1, _MOST_STEPS)
    turns = [rotation_about(axis, 360 * step / steps) for step in range(steps)]
    to_model = Pose.unpack(match.tested)
    poses = [(Pose(turn, pivot - turn @ pivot) @ to_model).packed() for turn in turns]

    def misses(pose: Floats, chosen: Ints | None = None) -> float:
        tested = cast_rays(scan, surface, pose, sensor, variants.model_sigma, chosen)
        shares = np.minimum(np.abs(tested.table[:, RESIDUAL]) / _STEP, 1)
        return float(np.maximum(shares, tested.outcomes == DISAGREES) @ (tested.outcomes != AGREES))

    counts = np.array([misses(pose, rays) for pose in poses])
    best = np.argsort(counts)[:_FINALISTS]
    helpful = [poses[at] for at in best if counts[at] < counts[0] - _CURED]
    turned = min([poses[0], *helpful], key=misses) if helpful else poses[0]
    return None if turned is poses[0] else turned


def _loose_axis(points: Floats, normals: Floats) -> tuple[Floats, Floats] | None:
    """The direction of the axis about which a turn hardly moves (N, 3) points along their normals,
    and a point on it. None if no axis stands out."""
    levers = np.cross(points, normals)
    shifts = np.linalg.lstsq(normals, -levers, rcond=_FLAT)[0]
    left = levers + normals @ shifts
    squares, axes = np.linalg.eigh(left.T @ left)
    if not squares[1] > _LOOSE * squares[0]:
        return None
    return axes[:, 0], np.cross(axes[:, 0], shifts @ axes[:, 0])
