"""A stepper motor and its load, as functions of time."""

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.drivers.settings import AxisSettings

_SAG = 0.5


@dataclass(frozen=True)
class _Travel:
    """Speeding up for `ramp` seconds, cruising, then braking from `velocity` to rest at `end`."""

    began: float
    start: float
    end: float
    velocity: float = 0.0
    acceleration: float = 1.0
    ramp: float = 0.0
    cruise: float = 0.0

    @property
    def ends(self) -> float:
        return self.began + self.ramp + self.cruise + abs(self.velocity) / self.acceleration

    def count_at(self, times: Floats) -> Floats:
        elapsed = np.minimum(np.maximum(times, self.began), self.ends) - self.began
        ramping = np.minimum(elapsed, self.ramp)
        braking = np.maximum(elapsed - self.ramp - self.cruise, 0)
        half = math.copysign(self.acceleration / 2, self.velocity)
        gone = half * (ramping**2 - braking**2) + self.velocity * (elapsed - ramping)
        counts: Floats = self.start + gone
        return counts


class EmulatedMotor:
    """The controller sees its `count`. The load is where the axis truly is, in the rig's units."""

    def __init__(self, axis: AxisSettings, load: float, *, bears_load: bool = False) -> None:
        self.axis = axis
        self.bears_load = bears_load
        self.stalled = False
        self._travel = _Travel(0.0, 0.0, 0.0)
        self._load = load
        self._zero = -load * axis.scale

    @property
    def arrives(self) -> float:
        return self._travel.ends

    @property
    def count_at_home(self) -> float:
        return self._zero + self.axis.home * self.axis.scale

    def count(self, now: float) -> float:
        travel = self._travel
        return travel.end if now >= travel.ends else float(travel.count_at(np.array(now)))

    def load_at(self, times: Floats) -> Floats | float:
        """At (N,) ascending times; one number if it stands still."""
        if self.stalled:
            return self._load
        if times[0] >= self.arrives:
            driven = (self._travel.end - self._zero) / self.axis.scale
            return min(max(self._load, driven), driven + self.axis.backlash)
        drives = (self._travel.count_at(times) - self._zero) / self.axis.scale
        loads: Floats = np.clip(self._load, drives, drives + self.axis.backlash)
        return loads

    def go(self, now: float, target: float, speed: float, acceleration: float) -> None:
        start = self._mark(now)
        distance = abs(target - start)
        peak = min(speed, math.sqrt(distance * acceleration))
        ramp = peak / acceleration
        cruise = distance / peak - ramp if peak else 0.0
        velocity = math.copysign(peak, target - start)
        self._travel = _Travel(now, start, target, velocity, acceleration, ramp, cruise)

    def brake(self, now: float) -> None:
        old, start = self._travel, self._mark(now)
        gained = old.acceleration * (now - old.began) if old.ramp else math.inf
        speed = max(min(abs(old.velocity), gained, old.acceleration * (old.ends - now)), 0)
        end = start + math.copysign(speed**2 / (2 * old.acceleration), old.velocity)
        self._travel = _Travel(
            now, start, end, math.copysign(speed, old.velocity), old.acceleration
        )

    def freeze(self, now: float, count: float | None = None) -> None:
        """Stop dead, and perhaps give the present place a new count."""
        here = self._mark(now)
        count = here if count is None else count
        self._zero += count - here
        self._travel = _Travel(now, count, count)

    def stall(self, now: float, stalled: bool = True) -> None:
        """While stalled, the count goes on and the load does not."""
        self._mark(now)
        self.stalled = stalled

    def slip(self, now: float, distance: float) -> None:
        """Move the load without the count, as when steps are lost."""
        self._mark(now)
        self._load += distance
        self._zero -= distance * self.axis.scale

    def forget_laps(self, now: float) -> None:
        """Count an endless table's angle from the nearest home."""
        self._mark(now)
        self.slip(now, -360 * round((self._load - self.axis.home) / 360))

    def release(self, now: float) -> None:
        """Switch the holding current off."""
        if self.bears_load:
            self.slip(now, -_SAG)

    def _mark(self, now: float) -> float:
        count = self.count(now)
        if self.stalled:
            self._zero = count - self._load * self.axis.scale
        self._load = np.asarray(self.load_at(np.array([now]))).item()
        return count
