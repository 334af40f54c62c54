"""When the automatic plan goes on and when it ends, for runs that are only simulated."""

from collections.abc import Callable

from beliefscan.compute.arrays import Floats
from beliefscan.compute.planning.advice import Suggestion, advise
from beliefscan.compute.planning.first_view import USUAL_VIEW_SECONDS, fresh_side
from beliefscan.compute.planning.goals import Goal, cut_short, proof
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.recognition import Evidence
from beliefscan.compute.rig import StagePosition


def needed_side(
    evidence: Evidence,
    instrument: Instrument,
    position: StagePosition,
    seen: Floats,
    view_seconds: float = USUAL_VIEW_SECONDS,
    goal: Goal = proof,
) -> Suggestion | None:
    """Where to look next; None once the verdict needs no other view. Arguments as for `advise`."""
    if not evidence.views:
        return fresh_side(instrument, position, seen, evidence.library)
    sides = advise(evidence, instrument, position, seen, view_seconds, goal)
    return next((side for side in sides if side.is_needed), None)


def run_to_end(
    evidence: Evidence,
    next_side: Callable[[Evidence], Suggestion | None],
    add_view: Callable[[Evidence, Suggestion], Evidence],
    most_views: int,
) -> Evidence:
    """The evidence that a verdict would be given on."""
    while side := next_side(evidence):
        if evidence.views >= most_views:
            return cut_short(evidence)
        evidence = add_view(evidence, side)
    return evidence
