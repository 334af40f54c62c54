"""Where to look when the daemon drives a run, and the loop that follows a plan."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import Protocol

import numpy as np

from beliefscan.compute.planning import Look, fresh_side
from beliefscan.compute.rig import StagePosition, UnsafeMoveError
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.run import Run
from beliefscan.protocol import commands, events


class Plan(Protocol):
    """Chooses the rays of one run. Making one raises whatever keeps the rig from scanning."""

    def scan_view(self, run: Run, more_follow: bool) -> None:
        """Measure the next view, and leave it open."""

    def is_done(self, run: Run) -> bool:
        """Whether the plan has no view left that the verdict needs."""


class AutoPlan:
    """Follows the advice, and aims rays at what the candidates dispute and the goal has open."""

    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        fresh_side(context.instrument, context.position, np.empty((0, 3)))

    def scan_view(self, run: Run, more_follow: bool) -> None:
        instrument, position = self._context.instrument, self._context.position
        if run.suggestions:
            side = run.suggestions[0]
        else:
            side = fresh_side(instrument, position, run.sights, run.library)
        look = Look(instrument, run.evidence, side, run.goal)
        run.measure(look.raster)
        while run.open_view and not run.overhang:
            if not look.wants_more(run.open_view.evidence, run.sights):
                break
            run.measure(look.raster)

    def is_done(self, run: Run) -> bool:
        return run.evidence.views > 0 and not any(side.is_needed for side in run.suggestions)


class FixedPlan:
    """A full raster at each of equal steps of the table, leaving out what cannot be reached."""

    def __init__(self, context: WorkerContext) -> None:
        model, settings = context.homed_rig().model, context.config.scan
        tilt = model.neutral.tilt if settings.tilt is None else settings.tilt
        self._raster = partial(context.instrument.raster, tilt=tilt, pitch=settings.pitch)
        turns = np.arange(0, 360, settings.step).tolist() if model.can_move("turn") else [0.0]
        reachable = []
        for turn in turns:
            with suppress(UnsafeMoveError):
                self._raster(turn)
                reachable.append(turn)
        self._turns = cycle(reachable or turns)
        self._next = self._raster(next(self._turns))

    def scan_view(self, run: Run, more_follow: bool) -> None:
        stops, self._next = self._next, self._raster(next(self._turns))
        run.measure(stops, then_to=StagePosition(*self._next[0].tolist()) if more_follow else None)

    def is_done(self, run: Run) -> bool:
        return run.evidence.outcome is not None


PLANS: dict[commands.Plan, Callable[[WorkerContext], Plan]] = {"auto": AutoPlan, "fixed": FixedPlan}


def follow_plan(run: Run, plan: Plan, views: int | None) -> events.Verdict:
    """Take exactly `views` views, or with None as many as it takes to be sure."""
    while run.evidence.views < (views or run.context.config.scan.max_views):
        if not views and plan.is_done(run) and not run.wants_sharper_picks():
            break
        plan.scan_view(run, more_follow=run.evidence.views + 1 < (views or 0))
        if run.overhang:
            return run.finish()
        run.close_view()
    if not (views or plan.is_done(run)):
        run.cut_short()
    return run.finish("indistinguishable" if plan.is_done(run) else "budget")
