"""Measuring a row of rays on the move.

`steady_pass` ties the readings to places. The delay that even the promptest have is found by
sweeping a row both ways; see `scanning`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.axes import X
from beliefscan.drivers.rig.motion import Motion
from beliefscan.drivers.rig.steady_pass import LEAST_CRUISE, SteadyPass, run_up_for
from beliefscan.drivers.roles import RangeSensor, StreamingSensor

_READING_SPACING = 0.25  # mm


def steady_ranges(readings: Floats) -> Floats:
    """The medians of (R, B) readings, for odd R.

    Links without checksums can flip a bit, and a median, unlike a mean, never invents a range
    between the two sides of an edge. Sorting puts inf and then NaN last.
    """
    middle: Floats = np.sort(readings, axis=0)[len(readings) // 2]
    return middle


def can_sweep(sensor: RangeSensor) -> TypeGuard[StreamingSensor]:
    return isinstance(sensor, StreamingSensor) and sensor.settings.sweep


def rows_of(stops: Floats) -> list[Floats]:
    """Split (N, 4) positions into runs in which only x changes."""
    changes = np.delete(np.diff(stops, axis=0), X, axis=1).any(axis=1)
    return np.split(stops, np.flatnonzero(changes) + 1)


@dataclass(frozen=True, eq=False)
class Trace:
    """The (N,) ranges of one sweep, and where x was on their arrival, less the known delays."""

    arrival_x: Floats
    ranges: Floats
    velocity: float

    def x(self, latency: float) -> Floats:
        return self.arrival_x - self.velocity * latency

    def pick(self, row: Floats, latency: float) -> tuple[Floats, Floats] | None:
        """For each of (R, 4) rays, the median of the three readings nearest to it.

        Returns:
            Their (R, 4) positions and (R, 1) ranges; None if readings are missing.
        """
        x = self.x(latency)
        order = np.argsort(x)
        nearest = np.rint(np.interp(row[:, X], x[order], np.arange(len(x)))).astype(int)
        trios = order[np.clip(nearest, 1, len(x) - 2) + np.array([[-1], [0], [1]])]
        if np.abs(x[trios] - row[:, X]).max() > 3 * _READING_SPACING:
            return None
        stops = row.copy()
        stops[:, X] = x[trios[1]]
        return stops, steady_ranges(self.ranges[trios])[:, None]


@dataclass(frozen=True, eq=False)
class Sweep:
    motion: Motion
    sensor: StreamingSensor
    row: Floats
    start: StagePosition
    end: StagePosition
    velocity: float

    @classmethod
    def plan(cls, motion: Motion, sensor: RangeSensor, row: Floats, speed: float) -> Sweep | None:
        """At no more than `speed`; None if stopping is quicker, or there is no room to run up."""
        first, last = row[:, X].min(), row[:, X].max()
        if not (can_sweep(sensor) and first < last):
            return None
        axis = motion.model.axes["x"]
        speed = min(
            speed, axis.speed, _READING_SPACING / sensor.period, (last - first) / LEAST_CRUISE
        )
        run_up = run_up_for(axis, speed) + _READING_SPACING
        sweeping = (last - first + 2 * run_up) / speed + 2 * speed / axis.acceleration
        if sweeping > motion.model.travel_time(row[:-1], row[1:]).sum():
            return None
        sense = 1 if row[0, X] < row[-1, X] else -1
        ends = np.repeat(row[:1], 2, axis=0)
        ends[::sense, X] = first - run_up, last + run_up
        start, end = (StagePosition(*stop) for stop in ends.tolist())
        if not motion.model.is_direct(start, end):
            return None
        return cls(motion, sensor, row, start, end, float(sense * speed))

    @property
    def span(self) -> tuple[float, float]:
        return float(self.row[:, X].min()), float(self.row[:, X].max())

    def reversed(self) -> Sweep:
        return replace(self, start=self.end, end=self.start, velocity=-self.velocity)

    def run(self) -> Trace | None:
        """None if the timing cannot be trusted."""
        self.motion.move(self.start)
        (end,) = self.motion.model.route(self.motion.known_position(), self.end)
        sensor, batches = self.sensor, []

        def gather() -> float | None:
            numbers, ranges = sensor.read_stream()
            batches.append((numbers * sensor.period, ranges))
            return float(numbers[-1] * sensor.period) if len(numbers) else None

        sensor.start_stream()
        x_at_zero = SteadyPass(self.motion, sensor.link, "x", self.span, self.velocity, gather).run(
            end
        )
        sensor.stop_stream()
        self.motion.finish_leg(end)
        if x_at_zero is None:
            return None
        times, ranges = map(np.concatenate, zip(*batches, strict=True))
        return Trace(x_at_zero + self.velocity * (times - sensor.delay), ranges, self.velocity)
