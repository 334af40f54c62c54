"""Measures the rays that it is asked for, stopping for each or sweeping past whole rows."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import structlog

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.row_offset import RowProfile, row_offset
from beliefscan.drivers.rig.motion import Motion
from beliefscan.drivers.rig.sweep import Sweep, Trace, rows_of, steady_ranges
from beliefscan.drivers.roles import RangeSensor
from beliefscan.drivers.settings import MAX_LATENCY

Progress = Callable[[int, int], None]

_REMEASURE_AFTER = 600.0  # seconds
# An error in the latency shifts a faster sweep further, so it holds up to this multiple only.
_FASTER = 1.5
_SPEED_REGAINED = 1.25  # with each row after a sweep was slowed

log = structlog.get_logger()


class Latency:
    """Seconds by which streamed readings trail the stage's reports, as rows swept both ways show.

    Backlash in x that the config leaves out looks the same, and is taken up with it.
    """

    def __init__(self, sensor: RangeSensor) -> None:
        self.seconds = sensor.settings.latency
        self._sensor = sensor
        self.forget()

    def forget(self) -> None:
        """Have it measured again, on the next row that can show it."""
        self._measured_at, self._speed = -math.inf, 0.0

    def update(self, sweep: Sweep, trace: Trace) -> bool:
        """Sweep the row back again if a measurement is due; false if that sweep failed."""
        sensor, speed = self._sensor, abs(sweep.velocity)
        now = sensor.link.clock.now()
        if now - self._measured_at < _REMEASURE_AFTER and speed <= _FASTER * self._speed:
            return True
        there = self._profile(trace)
        if not there.shows_shift(sweep.span, sensor.settings.noise or sensor.noise):
            return True
        if (back := sweep.reversed().run()) is None:
            return False
        most = 2 * speed * MAX_LATENCY
        offset, is_sharp = row_offset(there, self._profile(back), sweep.span, most)
        self.seconds += offset / (2 * sweep.velocity)
        if is_sharp:
            self._measured_at, self._speed = now, speed
        return True

    def _profile(self, trace: Trace) -> RowProfile:
        return RowProfile.of(trace.x(self.seconds), trace.ranges, self._sensor.far)


@contextmanager
def laser_on(sensor: RangeSensor) -> Iterator[None]:
    """After a failure the laser is left to the rig's safe state, which handles dead links too."""
    sensor.switch_laser(True)
    yield
    sensor.switch_laser(False)


def measure_ranges(
    motion: Motion,
    sensor: RangeSensor,
    latency: Latency,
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
    first = Sweep.plan(motion, sensor, rows_of(stops)[0], math.inf) if may_sweep else None
    motion.move(first.start if first else StagePosition(*stops[0].tolist()))
    with laser_on(sensor):
        for places, readings in _batches(motion, sensor, latency, stops, may_sweep):
            visited.extend(places)
            ranges.extend(readings)
            if progress:
                progress(len(ranges), len(stops))
    # A device may have restarted without a word.
    sensor.check_modes()
    motion.check()
    return np.array(visited), np.array(ranges)


def _batches(
    motion: Motion, sensor: RangeSensor, latency: Latency, stops: Floats, may_sweep: bool
) -> Iterator[tuple[Floats, Floats]]:
    """Positions and ranges, a swept row or a single stop at a time."""
    speed = math.inf
    for row in rows_of(stops):
        speed *= _SPEED_REGAINED
        while may_sweep and (sweep := Sweep.plan(motion, sensor, row, speed)):
            trace = sweep.run()
            is_timed = trace and latency.update(sweep, trace)
            if trace and is_timed and (swept := trace.pick(row, latency.seconds)):
                yield swept
                break
            # At half the speed, the same jitter displaces a reading half as far.
            tell = log.warning if speed == math.inf else log.debug
            speed = abs(sweep.velocity) / 2
            tell("a sweep lost readings or timing, and is repeated", speed=round(speed, 1))
        else:
            for stop in row:
                motion.move(StagePosition(*stop.tolist()))
                yield stop[None], steady_ranges(sensor.read())[None]
