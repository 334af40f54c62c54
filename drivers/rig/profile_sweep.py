"""One sweep of a line profiler over the envelope, by a linear stage or by the turning table."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import structlog

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import AXES, UNITS, AxisName, StagePosition, UnsafeMoveError
from beliefscan.compute.rig.profiles import BEAMS, swept_axis
from beliefscan.compute.rig.swept_fan import SweptFan, sweep_span
from beliefscan.drivers.faults import Fault
from beliefscan.drivers.rig.motion import Motion
from beliefscan.drivers.rig.scanning import laser_on
from beliefscan.drivers.rig.steady_pass import SteadyPass, cruising_speed, run_up_for
from beliefscan.drivers.roles import Profile, ProfileSensor

_ATTEMPTS = 3
_TIMED_PROFILES = 4
_WIDEST_STEP, _FINEST_STEP = 0.8, 0.4  # between profiles, over that between beams
_LAP = 364.0  # degrees, with some overlap
_HOP = 170.0  # degrees; a longer move of the table would go the other way round
_ENCODER_TOLERANCE = 0.5  # mm

log = structlog.get_logger()


def sweep_profiles(motion: Motion, sensor: ProfileSensor, stop: Floats) -> SweptFan:
    """Sweep the side that a (4,) position looks at. A sweep with doubtful timing is repeated."""
    name, speed = swept_axis(motion.model), math.inf
    for _ in range(_ATTEMPTS):
        sweep = _ProfileSweep.approach(motion, sensor, stop, name)
        with laser_on(sensor):
            swept, speed = sweep.run(speed)
        # A device may have restarted without a word.
        sensor.check_modes()
        motion.check()
        if name == "turn":
            motion.move(StagePosition(*stop.tolist()))
        if swept:
            return swept
        # At half the speed, the same jitter displaces a profile half as far.
        speed /= 2
        log.warning("a sweep lost profiles or timing, and is repeated", speed=round(speed, 1))
    raise sensor.link.garbled("profiles whose time stamps do not keep pace with the stage")


@dataclass(frozen=True, eq=False)
class _ProfileSweep:
    """The stages stand at its start, and `name` is to go to `end`."""

    motion: Motion
    sensor: ProfileSensor
    stop: Floats
    name: AxisName
    end: float

    @classmethod
    def approach(
        cls, motion: Motion, sensor: ProfileSensor, stop: Floats, name: AxisName
    ) -> _ProfileSweep:
        model, axis = motion.model, AXES.index(name)
        run_up = run_up_for(model.axes[name], model.axes[name].speed)
        if name == "turn":
            motion.move(StagePosition(*stop.tolist()))
            stop, lap = np.array(motion.known_position()), _LAP + 2 * run_up
            here = stop[axis]
            low, high = _room(motion, stop, axis, (here - lap, here + lap))
            # An endless table unwinds; one with limits sweeps all that it has.
            if high - here >= lap - 1 and (here <= 0 or here - low < lap - 1):
                low = here
            elif here - low >= lap - 1:
                high = here
        else:
            first, last = sweep_span(model, stop, name)
            low, high = _room(motion, stop, axis, (first - run_up, last + run_up))
            here = motion.known_position()[axis]
        start, end = sorted((low, high), key=lambda place: abs(place - here))
        side = StagePosition(*stop.tolist())
        ends = (side._replace(**{name: place}) for place in (start, end))
        if not (high - low > 1 and model.is_direct(*ends)):
            raise UnsafeMoveError(f"{name} has no room to sweep at {model.describe(side)}")
        hops = math.ceil(abs(start - here) / _HOP) if name == "turn" else 1
        for place in np.linspace(here, start, hops + 1)[1:].tolist():
            motion.move(side._replace(**{name: place}))
        return cls(motion, sensor, stop, name, end)

    def run(self, fastest: float) -> tuple[SweptFan | None, float]:
        """The profiles, unless their places are in doubt, and the speed that was used."""
        motion, sensor, name = self.motion, self.sensor, self.name
        axis, origin = motion.model.axes[name], motion.known_position()
        start, end = getattr(origin, name), origin._replace(**{name: self.end})
        sensor.start_stream()
        resting = sensor.await_profiles(_TIMED_PROFILES)
        period = float(np.median(np.diff([profile.time for profile in resting])))
        if not period > 0:
            raise sensor.link.garbled("time stamps that do not advance")
        allowed = cruising_speed(axis, abs(self.end - start))
        speed = min(fastest, allowed, _WIDEST_STEP * self._beam_step / period)
        velocity, run_up = math.copysign(speed, self.end - start), run_up_for(axis, speed)
        span = min(start, self.end) + run_up, max(start, self.end) - run_up
        profiles, interval = resting[-1:], _FINEST_STEP * self._beam_step / speed

        def gather() -> float | None:
            """A fast sensor gives far more than is needed, and than memory would hold."""
            arrived = sensor.read_stream()
            for time, points, count in arrived:
                if time - profiles[-1].time >= interval:
                    stride = max(len(points) // (2 * BEAMS), 1)
                    profiles.append(Profile(time, points[::stride].copy(), count))
            return arrived[-1].time if arrived else None

        steady = SteadyPass(motion, sensor.link, name, span, velocity, gather, self._millimetres)
        at_zero = steady.run(end)
        motion.finish_leg(end)
        # Also shows that the stream has lasted.
        gather()
        final = sensor.await_profiles(1)[-1]
        sensor.stop_stream()
        if scale := sensor.settings.encoder:
            counts = np.array([profile.encoder for profile in (*profiles, final)], dtype=float)
            positions = start + (counts - counts[0]) / scale
            self._confirm(positions[-1])
            return self._swept(positions[:-1], profiles, span, 0.0), speed
        if at_zero is None:
            return None, speed
        times = np.array([profile.time for profile in profiles]) - sensor.settings.latency
        return self._swept(at_zero + velocity * times, profiles, span, velocity), speed

    @property
    def _millimetres(self) -> float:
        """For each of the axis's units; on the table, at the envelope's rim."""
        return math.radians(self.motion.model.envelope.radius) if self.name == "turn" else 1.0

    @property
    def _beam_step(self) -> float:
        """The gap between beams in the middle of the range, in the axis's units."""
        sensor = self.sensor
        return sensor.width / BEAMS * (1 + sensor.near / sensor.far) / 2 / self._millimetres

    def _swept(
        self, positions: Floats, profiles: list[Profile], span: tuple[float, float], velocity: float
    ) -> SweptFan | None:
        order = np.unique(positions, return_index=True)[1]
        order = order[(positions[order] >= span[0]) & (positions[order] <= span[1])]
        if np.diff([span[0], *positions[order], span[1]]).max() > 8 * self._beam_step:
            return None
        assert self.sensor.fan is not None
        points = [profiles[at].points for at in order]
        model, fan = self.motion.model, self.sensor.fan
        return SweptFan(model, self.stop, self.name, positions[order], points, fan, velocity)

    def _confirm(self, counted: float) -> None:
        if abs(counted - self.end) * self._millimetres > _ENCODER_TOLERANCE:
            where = f"{counted:.2f} {UNITS[self.name]}, not {self.end:.2f}"
            detail = f"the encoder has {self.name} at {where}: check the stage and sensor.encoder"
            raise self.motion.stage_of(self.name).link.error(Fault.WRONG_POSITION, detail)


def _room(
    motion: Motion, stop: Floats, axis: int, wanted: tuple[float, float]
) -> tuple[float, float]:
    """The part of a span of one axis that is open about a (4,) position."""
    low, high = np.clip(wanted, *motion.model.limits[:, axis])
    places = np.linspace(low, high, int(high - low) + 2)
    stops = np.tile(stop, (len(places), 1))
    stops[:, axis] = places
    barred = np.flatnonzero(~motion.model.reachable(stops))
    middle = np.abs(places - stop[axis]).argmin()
    first = barred[barred < middle].max(initial=-1) + 1
    last = barred[barred > middle].min(initial=len(places)) - 1
    return float(places[first]), float(places[last])
