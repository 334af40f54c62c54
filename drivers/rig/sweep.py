"""Measuring a row of rays on the move.

The stage crosses the row at a steady speed while the sensor streams at a steady rate, so each has
only one unknown: its offset from the PC's clock. Delays in the PC and the links can only make
things look later, so the least delayed of many observations gives each offset.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.axes import X
from beliefscan.drivers.rig.motion import Motion
from beliefscan.drivers.roles import RangeSensor, StreamingSensor

_POLL_INTERVAL = 0.2  # Grbl's documentation asks for no more than five reports a second.
_GOLDEN = 0.618
_LEAST_CRUISE = 3.3 * _POLL_INTERVAL
_READING_SPACING = 0.25  # mm
_PLACEMENT_TOLERANCE = 0.2  # mm

# When some readings arrived, their serial numbers and their ranges.
_Batch = tuple[float, Ints, Floats]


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
            speed, axis.speed, _READING_SPACING / sensor.period, (last - first) / _LEAST_CRUISE
        )
        run_up = speed**2 / (2 * axis.acceleration) + speed * axis.settle + _READING_SPACING
        sweeping = (last - first + 2 * run_up) / speed + 2 * speed / axis.acceleration
        if sweeping > motion.model.travel_time(row[:-1], row[1:]).sum():
            return None
        sense = 1 if row[0, X] < row[-1, X] else -1
        ends = np.repeat(row[:1], 2, axis=0)
        ends[::sense, X] = first - run_up, last + run_up
        start, end = (StagePosition(*stop) for stop in ends.tolist())
        if not motion.model.is_direct(start, end):
            return None
        return cls(motion, sensor, row, start, end, sense * speed)

    def run(self) -> tuple[Floats, Floats] | None:
        """The (N, 4) positions and (N, 1) ranges; None if their timing cannot be trusted."""
        self.motion.move(self.start)
        (end,) = self.motion.model.route(self.motion.known_position(), self.end)
        self.sensor.start_stream()
        self.motion.start_leg(end, abs(self.velocity))
        polls, batches = self._follow()
        self.sensor.stop_stream()
        self.motion.finish_leg(end)
        x_at_zero = self._stage_offset(polls)
        began = self._stream_offset(batches)
        if x_at_zero is None or began is None:
            return None
        times = began + np.concatenate([numbers for _, numbers, _ in batches]) * self.sensor.period
        ranges = np.concatenate([ranges for _, _, ranges in batches])
        return self._pick(x_at_zero + self.velocity * times, ranges)

    def _follow(self) -> tuple[Floats, list[_Batch]]:
        """Until the stage stops: (P, 2) times and positions, and the stream in timed batches."""
        link = self.sensor.link
        deadline = link.clock.now() + 2 * (self.end.x - self.start.x) / self.velocity + 2
        polls, moving = [], True
        batches: list[_Batch] = []
        while moving and link.clock.now() < deadline:
            for _ in range(2):
                # Uneven waits end at every phase of the stream, one of them just after a reading.
                link.sleep(_POLL_INTERVAL / 2 + self.sensor.period * (len(batches) * _GOLDEN % 1))
                numbers, ranges = self.sensor.read_stream()
                if len(numbers):
                    batches.append((link.clock.now(), numbers, ranges))
            asked = link.clock.now()
            moving, x = self.motion.locate("x")
            polls.append((asked, x))
        return np.array(polls).reshape(-1, 2), batches

    def _stage_offset(self, polls: Floats) -> float | None:
        """Where the steady motion puts the stage at time 0, if most of the polls agree on it."""
        times, x = polls.T
        cruising = (x >= self.row[:, X].min()) & (x <= self.row[:, X].max())
        sense = np.sign(self.velocity)
        leads = np.sort(sense * (x - self.velocity * times)[cruising])
        if len(leads) < 2 or leads[len(leads) // 2] - leads[0] > _PLACEMENT_TOLERANCE:
            return None
        return float(sense * leads[0])

    def _stream_offset(self, batches: list[_Batch]) -> float | None:
        """When reading 0 was taken, if the stream's start and its end agree on it.

        They do not if its rate is not the one set, or a loss was too long for its counter to show.
        """
        starts = [arrival - numbers[-1] * self.sensor.period for arrival, numbers, _ in batches]
        if not starts:
            return None
        drift = max(min(starts[:2]), min(starts[-2:])) - min(starts)
        if drift * abs(self.velocity) > 2 * _READING_SPACING:
            return None
        return float(min(starts) - self.sensor.delay - self.sensor.settings.latency)

    def _pick(self, x: Floats, ranges: Floats) -> tuple[Floats, Floats] | None:
        """For each ray asked for, the median of the three readings nearest to it."""
        if len(x) < 3:
            return None
        order = np.argsort(x)
        nearest = np.rint(np.interp(self.row[:, X], x[order], np.arange(len(x)))).astype(int)
        trios = order[np.clip(nearest, 1, len(x) - 2) + np.array([[-1], [0], [1]])]
        if np.abs(x[trios] - self.row[:, X]).max() > 3 * _READING_SPACING:
            return None
        stops = self.row.copy()
        stops[:, X] = x[trios[1]]
        return stops, steady_ranges(ranges[trios])[:, None]
