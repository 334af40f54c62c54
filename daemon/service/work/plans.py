"""Where to look when the daemon drives a run, and the loop that follows a plan."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import Protocol

import numpy as np

from beliefscan.compute.planning import Look, fresh_side
from beliefscan.compute.rig import StagePosition, UnsafeMoveError
from beliefscan.compute.rig.axes import TILT
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.run import Run
from beliefscan.protocol import commands, events


class Plan(Protocol):
    """Chooses the rays of one run. Making one raises whatever keeps the rig from scanning."""

    def scan_view(self, run: Run, more_follow: bool) -> None:
        """Measure the next view, and leave it open."""

    def is_stuck(self, run: Run) -> bool:
        """Whether no further view could decide the run."""


class AutoPlan:
    """Follows the advice, and scans each side only as densely as the candidates require."""

    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._first = fresh_side(context.instrument, context.position, np.empty((0, 3)))

    def scan_view(self, run: Run, more_follow: bool) -> None:
        instrument = self._context.instrument
        if run.suggestions:
            side = run.suggestions[0]
        elif run.evidence.views:
            side = fresh_side(instrument, self._context.position, run.sights)
        else:
            side = self._first
        look = Look(instrument, run.library, side)
        run.measure(look.raster)
        while run.open_view and look.wants_more(run.open_view.evidence, run.sights):
            run.measure(look.raster)

    def is_stuck(self, run: Run) -> bool:
        return run.evidence.views > 0 and not run.suggestions


class FixedPlan:
    """A full raster at each of equal steps of the table, leaving out what cannot be reached."""

    def __init__(self, context: WorkerContext) -> None:
        model, settings = context.homed_rig().model, context.config.scan
        level = float(np.clip(0.0, *model.limits[:, TILT]))
        tilt = level if settings.tilt is None else settings.tilt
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

    def is_stuck(self, run: Run) -> bool:
        return False


PLANS: dict[commands.Plan, Callable[[WorkerContext], Plan]] = {"auto": AutoPlan, "fixed": FixedPlan}


def follow_plan(run: Run, plan: Plan, views: int | None) -> events.Verdict:
    """Take exactly `views` views, or with None as many as it takes to be sure."""
    while run.evidence.views < (views or run.context.config.scan.max_views):
        is_over = run.evidence.outcome or plan.is_stuck(run)
        if not views and is_over and not run.wants_sharper_picks():
            break
        plan.scan_view(run, more_follow=run.evidence.views + 1 < (views or 0))
        run.close_view()
    return run.finish("indistinguishable" if plan.is_stuck(run) else "budget")
