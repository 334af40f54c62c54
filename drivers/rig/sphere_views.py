"""Looks at a reference sphere from all round, for calibration."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.rig import RigModel, StagePosition, facing, raster
from beliefscan.compute.rig.axes import TILT, TURN, X
from beliefscan.compute.rig.sphere import SphereSighting, sight_sphere
from beliefscan.drivers.rig.rig import Rig
from beliefscan.drivers.rig.scanning import Progress
from beliefscan.drivers.rig.sweep import can_sweep
from beliefscan.drivers.roles import ProfileSensor

# Where the views lie, as shares of the ranges of turn and tilt. Uneven steps keep a wrong scale of
# the turn from passing for a right one.
_FULL = [
    *((turn, 0.0) for turn in (0, 0.13, 0.3, 0.48, 0.68, 0.85)),
    *((turn, 0.5) for turn in (0.75, 0.25)),
    *((turn, 1.0) for turn in (0.1, 0.4, 0.6, 0.9)),
]
_QUICK = [(0, 0), (0.3, 0), (0.55, 1), (0.8, 1)]
# A sphere that is only stuck down should stay put.
_MOST_TILT = 35.0
_SIDESTEP = 8.0  # mm, by which a whole view is taken off centre, to show the linear stages' travel


def scan_sphere(
    rig: Rig, radius: float, *, quick: bool = False, progress: Progress | None = None
) -> list[SphereSighting]:
    """Scan from several sides with a point sensor or a profiler, less views with no sphere."""
    report = progress or (lambda done, total: None)
    if not isinstance(rig.sensor, ProfileSensor):
        return _scan_by_rasters(rig, radius, quick, report)
    stops, sightings = calibration_stops(rig.model, quick=quick), []
    for stop in stops:
        swept = rig.sweep_profiles(stop)
        places, beams, ranges = swept.readings()
        velocity = StagePosition(**{swept.axis: swept.velocity})
        sightings.append(sight_sphere(rig.model, places, ranges, radius, beams, velocity))
        report(len(sightings), len(stops))
    return list(filter(None, sightings))


def take_clouds(rig: Rig, *, quick: bool, progress: Progress) -> list[tuple[Floats, Floats]]:
    """A camera's (N, 3) points from all round, each with its (4,) position."""
    stops, clouds = calibration_stops(rig.model, quick=quick), []
    for stop in stops:
        clouds.append((stop, rig.cloud(stop)))
        progress(len(clouds), len(stops))
    return clouds


def calibration_stops(model: RigModel, *, quick: bool = False) -> Floats:
    """(V, 4) positions from which a profiler or a camera sees all round."""
    if not model.can_move("turn"):
        raise InputError("calibrating needs a turntable: measure this rig with a ruler")
    stops = np.vstack([facing(model, turn, tilt) for turn, tilt in _sides(model, quick)])
    aside = stops.copy()
    aside[:, X:] += _SIDESTEP * np.resize([[1, 0], [-1, 1], [0, -1]], (len(stops), 2))
    aside[:, X:] = np.clip(aside, *model.limits)[:, X:]
    return np.where(model.reachable(aside)[:, None], aside, stops)


def _sides(model: RigModel, quick: bool) -> Floats:
    """(V, 2) turns and tilts."""
    low, high = model.limits
    first_turn = max(low[TURN], min(0, high[TURN] - 360))
    level = model.neutral.tilt
    steepest = max(np.clip([_MOST_TILT, -_MOST_TILT], low[TILT], high[TILT]), key=abs)
    spans = min(high[TURN] - first_turn, 360), steepest - level
    return np.asarray((first_turn, level) + np.array(_QUICK if quick else _FULL) * spans)


def _scan_by_rasters(
    rig: Rig, radius: float, quick: bool, progress: Progress
) -> list[SphereSighting]:
    model = rig.model
    if rig.sensor.fan is not None:
        raise InputError("a line scanner is too coarse to calibrate: measure it with a ruler")
    if not all(model.can_move(name) for name in ("turn", "x", "y")):
        raise InputError("calibrating needs turn, x and y stages: measure this rig with a ruler")
    pitch, packing = radius / (3 if quick else 5), 4 if can_sweep(rig.sensor) else 1
    rasters = [
        raster(model, turn, tilt, pitch, packing=packing) for turn, tilt in _sides(model, quick)
    ]
    total, before = sum(map(len, rasters)), 0
    sightings = []

    def report(done: int, _: int) -> None:
        progress(before + done, total)

    for stops in rasters:
        visited, ranges = rig.measure_ranges(stops, report)
        before += len(stops)
        if sighting := sight_sphere(model, visited, ranges[:, 0], radius):
            sightings.append(sighting)
    return sightings
