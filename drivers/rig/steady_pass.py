"""Ties a sensor's stream to the places of an axis that moves past at a steady speed.

The stage's motion and the sensor's time stamps each have only one unknown: their offset from the
PC's clock. Delays in the PC and the links can only make things look later, so the least delayed of
many observations gives each offset.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import Axis, AxisName, StagePosition
from beliefscan.drivers.links.link import Link
from beliefscan.drivers.rig.motion import Motion

_POLL_INTERVAL = 0.2  # Grbl's documentation asks for no more than five reports a second.
_GOLDEN = 0.618
_PACKET_INTERVAL = 0.016  # for which a USB adapter may hold bytes back
_LAST_LOOKS = 16
_PLACEMENT_TOLERANCE = 0.2  # mm
_STREAM_TOLERANCE = 0.5  # mm
LEAST_CRUISE = 3.3 * _POLL_INTERVAL


def run_up_for(axis: Axis, speed: float) -> float:
    """The travel in which an axis gathers this speed and settles."""
    return speed**2 / (2 * axis.acceleration) + speed * axis.settle


def cruising_speed(axis: Axis, travel: float) -> float:
    """The highest at which a travel with both its run-ups leaves time to be tied to the clock."""
    steady = (LEAST_CRUISE + 2 * axis.settle) * axis.acceleration
    return min(axis.speed, (math.sqrt(steady**2 + 4 * travel * axis.acceleration) - steady) / 2)


@dataclass(frozen=True, eq=False)
class SteadyPass:
    """One move of an axis, during which a sensor streams.

    Attributes:
        link: The sensor's.
        span: The positions between which the axis has its `velocity`.
        gather: Keeps what the sensor has sent, and gives the latest time stamp in that, if any.
        millimetres: That the beam moves over the part, for each of the axis's units.
    """

    motion: Motion
    link: Link
    name: AxisName
    span: tuple[float, float]
    velocity: float
    gather: Callable[[], float | None]
    millimetres: float = 1.0

    def run(self, end: StagePosition) -> float | None:
        """Begin the leg, and gather until the axis stops. The caller finishes the leg.

        Returns:
            Where the steady motion had the axis when a reading stamped 0 would have arrived. None
            if the timing cannot be trusted.
        """
        travel = getattr(end, self.name) - getattr(self.motion.known_position(), self.name)
        self.motion.start_leg(end, abs(self.velocity))
        starts: list[float] = []
        at_zero = self._stage_offset(self._follow(starts, travel / self.velocity))
        began = self._stream_offset(np.array(starts))
        return None if at_zero is None or began is None else at_zero + self.velocity * began

    def _follow(self, starts: list[float], seconds: float) -> Floats:
        """Gather until the stage stops, and give (P, 3) polls: asked, answered, position."""
        clock = self.link.clock
        deadline = clock.now() + 2 * seconds + 2
        polls, moving = [], True
        while moving and clock.now() < deadline:
            for _ in range(2):
                starts += self._look((_POLL_INTERVAL - _PACKET_INTERVAL) / 2, len(starts))
            asked = clock.now()
            moving, position = self.motion.locate(self.name)
            polls.append((asked, clock.now(), position))
        return np.array(polls).reshape(-1, 3)

    def _look(self, pause: float, look: int) -> list[float]:
        """Wait, and tell by what has arrived, if anything, when a stamp of 0 would have."""
        # Uneven waits end at every phase of the stream, one of them just after an arrival.
        self.link.sleep(pause + _PACKET_INTERVAL * ((look + 1) * _GOLDEN % 1))
        stamp = self.gather()
        return [] if stamp is None else [self.link.clock.now() - stamp]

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
        worst = max(np.sort(excess)[1], np.sort(unexplained)[len(x) // 2])
        if worst * self.millimetres > _PLACEMENT_TOLERANCE:
            return None
        return float(sense * leads.min())

    def _stream_offset(self, starts: Floats) -> float | None:
        """When a stamp of 0 would have arrived, if the stream's start and its end agree on it.

        They do not if its rate is not the one set, or a loss was too long for its counter to show.
        """
        if len(starts) < 3:
            return None
        tolerance = _STREAM_TOLERANCE / abs(self.velocity * self.millimetres)
        if np.ptp(starts) > tolerance:
            # Packets and a busy PC make only some arrivals late, so read on for a prompt one.
            more = [start for look in range(_LAST_LOOKS) for start in self._look(0.0, look)]
            head, tail = starts[: max(len(starts) // 3, 2)], np.array(more or starts[-1:])
            starts = np.concatenate([starts, tail])
            if max(head.min() - np.ptp(tail), tail.min()) - starts.min() > tolerance:
                return None
        return float(starts.min())
