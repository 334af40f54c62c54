"""Measures the rays that it is asked for, stopping for each or sweeping past whole rows."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import structlog

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import StagePosition
from beliefscan.drivers.rig.motion import Motion
from beliefscan.drivers.rig.sweep import Sweep, rows_of, steady_ranges
from beliefscan.drivers.roles import RangeSensor

Progress = Callable[[int, int], None]


@contextmanager
def laser_on(sensor: RangeSensor) -> Iterator[None]:
    """After a failure the laser is left to the rig's safe state, which handles dead links too."""
    sensor.switch_laser(True)
    yield
    sensor.switch_laser(False)


def measure_ranges(
    motion: Motion,
    sensor: RangeSensor,
    stops: Floats,
    progress: Progress | None = None,
    *,
    may_sweep: bool = True,
) -> tuple[Floats, Floats]:
    """Visit (N, 4) stage positions in order.

    Returns:
        The (N, 4) positions of the readings, which in a sweep differ a little from those asked
        for, and their (N, B) ranges.
    """
    visited: list[Floats] = []
    ranges: list[Floats] = []
    motion.move(StagePosition(*stops[0].tolist()))
    with laser_on(sensor):
        for places, readings in _batches(motion, sensor, stops, may_sweep):
            visited.extend(places)
            ranges.extend(readings)
            if progress:
                progress(len(ranges), len(stops))
    # A device may have restarted without a word.
    sensor.check_modes()
    motion.check()
    return np.array(visited), np.array(ranges)


def _batches(
    motion: Motion, sensor: RangeSensor, stops: Floats, may_sweep: bool
) -> Iterator[tuple[Floats, Floats]]:
    """Positions and ranges, a swept row or a single stop at a time."""
    speed = math.inf
    for row in rows_of(stops):
        while may_sweep and (sweep := Sweep.plan(motion, sensor, row, speed)):
            if swept := sweep.run():
                yield swept
                break
            # At half the speed, the same jitter displaces a reading half as far.
            speed = abs(sweep.velocity) / 2
            structlog.get_logger().warning("a sweep lost readings or timing", next_speed=speed)
        else:
            for stop in row:
                motion.move(StagePosition(*stop.tolist()))
                yield stop[None], steady_ranges(sensor.read())[None]
