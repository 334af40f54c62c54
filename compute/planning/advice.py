"""Where to look next: the reachable sides that tell the most for the time that they take."""

from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.planning.forecast import Forecast, novelty
from beliefscan.compute.planning.goals import Goal, OpenFeatures, proof
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.planning.reach import Reach
from beliefscan.compute.recognition import Evidence
from beliefscan.compute.rig import StagePosition

_SUGGESTIONS = 5
_MOST_TRIES, _MOST_FOR_SIZES = 2, 5  # views
_WORTHWHILE = 0.03  # share of the doubt that a view must be expected to remove


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A position that a safe route leads to.

    Attributes:
        sight: (3,) the beam there, in the table frame.
        gain: Expected information about what the object is, in bits.
        seconds: That the route takes.
        is_needed: The run is undecided, or the side shows something that the goal has open.
    """

    position: StagePosition
    sight: Floats
    gain: float
    seconds: float
    is_needed: bool = True


def advise(
    evidence: Evidence,
    instrument: Instrument,
    position: StagePosition,
    seen: Floats,
    view_seconds: float,
    goal: Goal = proof,
) -> list[Suggestion]:
    """The best few sides, best first. There are none if no reachable view would help.

    Args:
        seen: (S, 3) lines of sight of the run's views, in the table frame.
        view_seconds: How long a scan takes once the stages are there.
    """
    left = goal(evidence)
    gains = _goal_gains(left, instrument, seen)
    if evidence.outcome and (sides := best_sides(gains, instrument, position, view_seconds)):
        return sides
    forecast = Forecast(evidence, instrument, seen)
    telling = forecast.gains(instrument.viewpoints.sights)
    gains += telling * (telling > _WORTHWHILE * forecast.doubt)
    sides = best_sides(gains, instrument, position, view_seconds)
    # What doubt a name leaves is then mostly of that size, so the forecast's sides show it.
    is_size_open = any(one.is_size_open for one in left) and len(seen) < _MOST_FOR_SIZES
    return [replace(side, is_needed=is_size_open or not evidence.outcome) for side in sides]


def _goal_gains(left: list[OpenFeatures], instrument: Instrument, seen: Floats) -> Floats:
    """(V,) the worth of the open features that each viewpoint shows."""
    sights = instrument.viewpoints.sights
    gains = np.zeros(len(sights))
    for one in left:
        # What views that bear the pose out should have shown and did not, gives no reading. In one
        # that contradicts it, the feature itself may be the cause.
        sound = [s.view.vantage for s in one.lying.sightings if s.match.nominal > s.view.spoilt]
        tries = [vantage.sight for vantage in sound if vantage and vantage.sight is not None]
        both = np.vstack([*tries, sights])
        areas = Reach(one.lying.known, one.lying.pose, instrument, both, one.worth > 0).areas
        tried, shown = areas[: len(tries)], areas[len(tries) :]
        worth = one.worth * (np.count_nonzero(tried, axis=0) < _MOST_TRIES)
        gains += (shown / shown.max(axis=0, initial=1e-9)) ** 0.25 @ worth
    return gains * novelty(sights, seen)


def best_sides(
    gains: Floats,
    instrument: Instrument,
    position: StagePosition,
    view_seconds: float,
    count: int = _SUGGESTIONS,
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
