"""Looks at a reference sphere from all round, for calibration."""

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.rig import raster
from beliefscan.compute.rig.axes import TILT, TURN
from beliefscan.compute.rig.sphere import Sighting, sight_sphere
from beliefscan.drivers.rig.rig import Rig
from beliefscan.drivers.rig.scanning import Progress
from beliefscan.drivers.rig.sweep import can_sweep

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


def survey_sphere(
    rig: Rig, radius: float, *, quick: bool = False, progress: Progress | None = None
) -> list[Sighting]:
    """Scan the envelope from several sides with a homed rig. Views with no sphere are left out."""
    model = rig.model
    if rig.sensor.fan is not None:
        raise InputError("a line scanner is too coarse to calibrate: measure it with a ruler")
    if not all(model.can_move(name) for name in ("turn", "x", "y")):
        raise InputError("calibrating needs turn, x and y stages: measure this rig with a ruler")
    low, high = model.limits
    first_turn = max(low[TURN], min(0, high[TURN] - 360))
    level = np.clip(0, low[TILT], high[TILT])
    steepest = max(np.clip([_MOST_TILT, -_MOST_TILT], low[TILT], high[TILT]), key=abs)
    spans = min(high[TURN] - first_turn, 360), steepest - level
    views = (first_turn, level) + np.array(_QUICK if quick else _FULL) * spans
    pitch, packing = radius / (3 if quick else 5), 4 if can_sweep(rig.sensor) else 1
    rasters = [raster(model, turn, tilt, pitch, packing=packing) for turn, tilt in views]
    total, before = sum(map(len, rasters)), 0
    sightings = []

    def report(done: int, _: int) -> None:
        if progress:
            progress(before + done, total)

    for stops in rasters:
        visited, ranges = rig.measure_ranges(stops, report)
        before += len(stops)
        if sighting := sight_sphere(model, visited, ranges[:, 0], radius):
            sightings.append(sighting)
    return sightings
