"""Measuring a row of rays on the move.

The stage crosses the row at a steady speed while the sensor streams at a steady rate, so each has
only one unknown: its offset from the PC's clock. Delays in the PC and the links can only make
things look later, so the least delayed of many observations gives each offset. The delay
that even those have is found by sweeping a row both ways; see `scanning`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.axes import X
from beliefscan.drivers.rig.motion import Motion
from beliefscan.drivers.roles import RangeSensor, StreamingSensor

_POLL_INTERVAL = 0.2  # Grbl's documentation asks for no more than five reports a second.
_GOLDEN = 0.618
_PACKET_INTERVAL = 0.016  # for which a USB adapter may hold bytes back
_LAST_LOOKS = 16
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
        self.sensor.start_stream()
        self.motion.start_leg(end, abs(self.velocity))
        batches: list[_Batch] = []
        x_at_zero = self._stage_offset(self._follow(batches))
        began = self._stream_offset(batches)
        self.sensor.stop_stream()
        self.motion.finish_leg(end)
        if x_at_zero is None or began is None:
            return None
        times = began + np.concatenate([numbers for _, numbers, _ in batches]) * self.sensor.period
        ranges = np.concatenate([ranges for _, _, ranges in batches])
        return Trace(x_at_zero + self.velocity * times, ranges, self.velocity)

    def _follow(self, batches: list[_Batch]) -> Floats:
        """Gather the stream until the stage stops, and give (P, 3) polls: asked, answered, x."""
        clock = self.sensor.link.clock
        deadline = clock.now() + 2 * (self.end.x - self.start.x) / self.velocity + 2
        polls, moving = [], True
        while moving and clock.now() < deadline:
            for _ in range(2):
                batches += self._gather((_POLL_INTERVAL - _PACKET_INTERVAL) / 2, len(batches))
            asked = clock.now()
            moving, x = self.motion.locate("x")
            polls.append((asked, clock.now(), x))
        return np.array(polls).reshape(-1, 3)

    def _gather(self, pause: float, look: int) -> list[_Batch]:
        """Wait, and give the batch that has arrived, if any has."""
        # Uneven waits end at every phase of the stream, one of them just after an arrival.
        link = self.sensor.link
        link.sleep(pause + _PACKET_INTERVAL * ((look + 1) * _GOLDEN % 1))
        numbers, ranges = self.sensor.read_stream()
        return [(link.clock.now(), numbers, ranges)] if len(numbers) else []

    def _stage_offset(self, polls: Floats) -> float | None:
        """Where the steady motion puts the stage at time 0, if the polls agree on it.

        Two must agree as they are. The others may be as late as their answers were slow.
        """
        low, high = self.span
        asked, answered, x = polls[(polls[:, 2] >= low) & (polls[:, 2] <= high)].T
        if len(x) < 2:
            return None
        sense, waits = np.sign(self.velocity), answered - asked
        leads = sense * (x - self.velocity * asked)
        excess = leads - leads.min()
        unexplained = excess - abs(self.velocity) * (waits - waits.min())
        if max(np.sort(excess)[1], np.sort(unexplained)[len(x) // 2]) > _PLACEMENT_TOLERANCE:
            return None
        return float(sense * leads.min())

    def _stream_offset(self, batches: list[_Batch]) -> float | None:
        """When reading 0 was taken, if the stream's start and its end agree on it.

        They do not if its rate is not the one set, or a loss was too long for its counter to show.
        """
        if len(batches) < 3:
            return None
        starts, tolerance = self._starts(batches), 2 * _READING_SPACING / abs(self.velocity)
        if np.ptp(starts) > tolerance:
            # Packets and a busy PC make only some arrivals late, so read on for a prompt one.
            more = [batch for look in range(_LAST_LOOKS) for batch in self._gather(0.0, look)]
            head, tail = starts[: max(len(starts) // 3, 2)], self._starts(more or batches[-1:])
            starts = np.concatenate([starts, tail])
            if max(head.min() - np.ptp(tail), tail.min()) - starts.min() > tolerance:
                return None
        return float(starts.min() - self.sensor.delay)

    def _starts(self, batches: list[_Batch]) -> Floats:
        """For each batch, when reading 0 would have arrived."""
        return np.array([at - numbers[-1] * self.sensor.period for at, numbers, _ in batches])
