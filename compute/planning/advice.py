"""Where to look next: the reachable sides that tell the most for the time that they take."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.planning.forecast import Forecast
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.recognition import Evidence
from beliefscan.compute.rig import StagePosition

_SUGGESTIONS = 5
_WORTHWHILE = 0.03  # share of the doubt that a view must be expected to remove


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A position that a safe route leads to.

    Attributes:
        sight: (3,) the beam there, in the table frame.
        gain: Expected information about what the object is, in bits.
        seconds: That the route takes.
    """

    position: StagePosition
    sight: Floats
    gain: float
    seconds: float


def advise(
    evidence: Evidence,
    instrument: Instrument,
    position: StagePosition,
    seen: Floats,
    view_seconds: float,
) -> list[Suggestion]:
    """The best few sides, best first. There are none if no reachable view would help.

    Args:
        seen: (S, 3) lines of sight of the run's views, in the table frame.
        view_seconds: How long a scan takes once the stages are there.
    """
    forecast = Forecast(evidence, instrument, seen)
    gains = forecast.gains(instrument.viewpoints.sights)
    gains[gains <= _WORTHWHILE * forecast.doubt] = 0
    return best_sides(gains, instrument, position, view_seconds, _SUGGESTIONS)


def best_sides(
    gains: Floats, instrument: Instrument, position: StagePosition, view_seconds: float, count: int
) -> list[Suggestion]:
    """Up to `count` of the viewpoints whose (V,) gains are positive, by gain per second."""
    sides = instrument.viewpoints
    rates = gains / (view_seconds + instrument.model.travel_time(position, sides.stops) + 1e-3)
    found: list[Suggestion] = []
    for at in np.argsort(-rates)[: np.count_nonzero(gains > 0)].tolist():
        if way := instrument.way_to(position, sides.stops[at]):
            found.append(Suggestion(way[0], sides.sights[at], float(gains[at]), way[1]))
        if len(found) == count:
            break
    # A detour round an obstacle may have changed the order.
    return sorted(found, key=lambda side: (view_seconds + side.seconds) / side.gain)
