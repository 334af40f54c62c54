"""A run that inspects a part: sparse views until its pose is known, then dense ones."""

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.inspection import Inspection
from beliefscan.compute.planning import goals
from beliefscan.compute.planning.inspecting import inspection_rays
from beliefscan.compute.scans.sampling import check_faces_sensor
from beliefscan.daemon.operations import messages, verify
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.plans import PLANS
from beliefscan.daemon.service.work.run import Run
from beliefscan.daemon.service.work.submitted import scan_of
from beliefscan.protocol import commands, events

MOST_DENSE_VIEWS = 16
_ANOTHER_SHAPE = 0.25  # of the rays, that end nowhere near the model


class Verification:
    """Making one raises whatever is wrong with the command, before a run is opened."""

    def __init__(self, context: WorkerContext, command: commands.Verify) -> None:
        context.refresh_library()
        self._context, self._command = context, command
        self._inspector = verify.inspector_for(context.library, command, on_rig=not command.scans)
        self._number = context.entries[command.name].number
        self._scans = [scan_of(one) for one in command.scans]
        for scan in self._scans:
            check_faces_sensor(scan)
        if not self._scans:
            context.devices.rig.check_has_sensor()
        self._plan = None if self._scans else PLANS["auto"](context)

    def carry_out(self, run: Run) -> events.Done:
        for scan in self._inspector.framed(self._scans):
            run.lease.check()
            run.add(scan, position=None)
            self._close_view(run)
        found = self._inspect_on_rig(run) if self._plan else self._inspector.inspect()
        named, views = self._named(run), run.evidence.views
        message = verify.inspection_message(found, None if named == found.known.name else named)
        if named != found.known.name:
            run.evidence = self._inspector.evidence  # which has this object's pose

        def amended(own: events.Verdict) -> events.Verdict:
            judged = verify.inspected(replace(own, views=views), message, self._number)
            return replace(judged, checked_patches=messages.in_ninths(found.checked_patches()))

        verdict = run.finish(amend=amended)
        deviations = verify.map_message(found) if self._command.map and verdict.inspection else None
        return events.Done(id=self._command.id, run=run.number, verdicts=[verdict], map=deviations)

    def _inspect_on_rig(self, run: Run) -> Inspection:
        context, inspector, plan = self._context, self._inspector, self._plan
        assert plan is not None
        run.goal = goals.inspection(self._command.name)
        while True:
            plan.scan_view(run, more_follow=False)
            self._close_view(run)
            found = inspector.inspect()
            is_spent = run.evidence.views >= context.config.scan.max_views
            if is_spent or plan.is_done(run) or self._is_over(run, found):
                break
        sights = np.empty((0, 3))
        while found.spot_map and len(sights) < MOST_DENSE_VIEWS and not self._is_over(run, found):
            rays = inspection_rays(found.spot_map, context.instrument, context.position, sights)
            if rays is None:
                break
            run.measure(rays)
            sights = np.vstack([sights, run.sights[-1]])
            self._close_view(run)
            found = inspector.inspect()
        return found

    def _is_over(self, run: Run, found: Inspection) -> bool:
        """A part that fails is measured to the end, unless it is nothing like the object."""
        if run.overhang:
            return True
        if found.result != "fail":
            return found.result == "pass"
        # Until the recogniser agrees, a wrong pose may be to blame.
        is_refused = self._inspector.evidence.outcome == "unknown"
        if found.spot_map is None or found.spot_map.readings.is_astray.mean() > _ANOTHER_SHAPE:
            return is_refused
        return self._command.fail_fast and self._inspector.evidence.outcome is not None

    def _close_view(self, run: Run) -> None:
        assert run.open_view is not None
        self._inspector.add(run.open_view.scan)
        run.close_view()

    @staticmethod
    def _named(run: Run) -> str | None:
        return run.evidence.best if run.evidence.outcome == "identified" else None
