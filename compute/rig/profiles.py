"""A line profiler's points as a fan of beams, and the axis that sweeps it over the part."""

from collections.abc import Sequence

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.rig.axes import AxisName
from beliefscan.compute.rig.model import RigModel

BEAMS = 256  # fewer than any profiler has points, so that no beam falls between two
_LEAST_CROSSING = 0.5  # the cosine between a stage's travel and the normal of the fan's plane


def fan_across(width: float, depth: float) -> Floats:
    """(BEAMS,) ascending degrees, in equal steps, that cover a line so long at that depth."""
    half = np.degrees(np.arctan2(width / 2, depth))
    return np.linspace(-half, half, BEAMS)


def joined(profiles: Sequence[Floats]) -> tuple[Ints, Floats]:
    """The (N, 2) points of all (K, 2) profiles that are readings, and which profile each is of."""
    rows = np.repeat(np.arange(len(profiles)), [len(points) for points in profiles])
    points = np.concatenate(profiles)
    is_read = np.isfinite(points[:, 0]) & (points[:, 1] > 0)
    return rows[is_read], points[is_read]


def beam_numbers(across: Floats, depths: Floats, fan: Floats) -> Floats:
    """Where points of the fan's plane lie among its beams; a fraction lies between two."""
    numbers: Floats = (np.degrees(np.arctan2(-across, depths)) - fan[0]) / (fan[1] - fan[0])
    return numbers


def fan_ranges(profiles: Sequence[Floats], fan: Floats) -> Floats:
    """(P, B) the nearest reading about each beam, or NaN."""
    rows, points = joined(profiles)
    beams = np.rint(beam_numbers(points[:, 0], points[:, 1], fan)).astype(int)
    inside = (beams >= 0) & (beams < len(fan))
    ranges = np.full(len(profiles) * len(fan), np.inf)
    np.minimum.at(ranges, (rows * len(fan) + beams)[inside], np.hypot(*points[inside].T))
    return np.where(np.isinf(ranges), np.nan, ranges).reshape(len(profiles), len(fan))


def swept_axis(model: RigModel) -> AxisName:
    """The linear stage that best carries the line sideways, or else the turntable."""
    normal = model.geometry.sensor_axes()[1]
    names: tuple[AxisName, ...] = ("x", "y")
    crossings = np.abs(model.geometry.sensor_basis()[:2] @ normal) * [*map(model.can_move, names)]
    if crossings.max() > _LEAST_CROSSING:
        return names[int(crossings.argmax())]
    if model.can_move("turn") and abs(normal[2]) < _LEAST_CROSSING:
        return "turn"
    raise InputError(
        "No stage sweeps the profiler's line over the part. It needs an x or y stage that runs "
        "across the line, or a turntable and an upright line. Check `right` in [hardware.geometry]."
    )
