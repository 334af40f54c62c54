"""One run: scans go in, and views, votes and a verdict are committed and published."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import msgspec
import numpy as np
import structlog

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.planning import Goal, Suggestion, advise, cut_short, proof
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes import Find, heap_names
from beliefscan.daemon.operations import messages
from beliefscan.daemon.operations.recognizer import Step
from beliefscan.daemon.operations.replay import recognizer_under, weigh_again
from beliefscan.daemon.operations.robot import (
    Sharpening,
    loading_position,
    table_at_loading,
    table_to_robot,
    with_picks,
)
from beliefscan.daemon.operations.scenes import one_for_run
from beliefscan.daemon.operations.sensor_file import stored_sensor
from beliefscan.daemon.service.state import Lease
from beliefscan.daemon.service.work.context import Rays, WorkerContext
from beliefscan.daemon.service.work.submitted import check_extension, count_rays
from beliefscan.daemon.storage.arrays import scan_to_blob
from beliefscan.daemon.storage.journal import Conditions
from beliefscan.drivers.rig import Rig
from beliefscan.protocol import commands, events

MOST_RAYS = 15_000_000  # of all its views, hit or not; they are held for as long as the run is open
MOVED = (
    "Reference rays disagree with the scans: the part moved, or a motor jammed or lost steps. "
    "Run `beliefscan home` and scan again; if it recurs, try `beliefscan calibrate --check`."
)
SEVERAL = "More than one thing is on the table. Leave one, and scan again"
UNSETTLED = (
    "too little of the part shows, at a noise of {noise:g} mm, to rule out a variant. Stand it on "
    "another side, widen the tilt's limits, raise scan.max_views, or teach it with a larger "
    "--tolerance"
)

log = structlog.get_logger()


class Run:
    """An open run. It belongs to the worker's thread.

    Attributes:
        library: As it was when the run began.
        evidence: Of the views that are closed.
        open_view: One that may yet get more rays. Its evidence is as if it had voted.
        sights: (S, 3) in the table frame, of the views that the rig took, the open one included.
        overhang: In words, if a scan has shown that the part crosses the envelope. The rig is then
            halted, and all that is left to do is to `finish`.
        goal: What the advice and the automatic plan look at, beyond telling the objects apart.
        suggestions: Where to look next, best first, as of the last view that the rig took.
        advice: The same as published; None if the last view was submitted.
    """

    def __init__(self, context: WorkerContext, options: commands.RunOptions, lease: Lease) -> None:
        context.refresh_library()
        if not context.library.names:
            raise InputError("The library is empty. Teach it an object with `beliefscan learn`.")
        self.context = context
        self.lease = lease
        self.library = context.library
        self.open_view: Step | None = None
        self.verdict: events.Verdict | None = None
        self.sights: Floats = np.empty((0, 3))
        self.overhang: str | None = None
        self.goal: Goal = proof
        self.suggestions: list[Suggestion] = []
        self.advice: events.Advice | None = None
        self._tag = options.tag
        self._has_measured = False
        self._rays = 0
        self._sensor = stored_sensor(context.library_file.path.parent)
        self._find: Find | None = None
        self._entries = context.entries
        self._orientation = options.orientation
        self._sharpening = Sharpening(context.config.scan.pick_sigma)
        self._robot = table_to_robot(context.config, table_at_loading(context.config))
        self._conditions = Conditions(
            version=context.board.version,
            method=options.method,
            confidence=options.confidence or context.config.scan.confidence,
            priors=options.priors,
            calibration=context.config.hardware,
        )
        self._recognizer = recognizer_under(self._conditions, self.library)
        self.evidence = self._recognizer.no_evidence
        revision = context.board.library_revision
        self.number = context.journal.open_run(self._conditions, revision, options.tag)
        context.board.run = self.number
        context.board.counters["runs"] += 1

    def measure(self, rays: Rays, then_to: StagePosition | None = None) -> None:
        """Scan, to begin a view or to extend the open one.

        The rig moves on to `then_to` while the scan is being recognised.
        """
        context = self.context
        if not self._has_measured:
            context.on_rig(lambda rig: rig.forget_references())
            self._has_measured = True
        devices, rig = context.devices, context.devices.rig
        began = rig.clock.now()
        self.lease.check()
        task = f"view {self.evidence.views + 1}"
        with context.board.progress_of(task, self.lease.check) as report:
            scan = context.measure(rays, report)
        if not self.open_view:
            self._note_sight()
        self.add(scan, devices.position, rig.clock.now() - began, then_to=then_to)

    def add_from_camera(self, scene: Scan) -> None:
        """Add an outside camera's scan, in its own frame, as of where the stages stand."""
        scan, is_new = self.context.homed_rig().place(scene), not self.open_view
        self.add(scan, self.context.devices.position)
        if is_new:
            self._note_sight()

    def add_scene(self, scene: Scan) -> None:
        """Begin a view with this run's thing, out of all that a scene holds."""
        scene = replace(scene, sensor=scene.sensor or self._sensor)
        finds = self._recognizer.finds(scene, self.context.background)
        self.add_find(one_for_run(finds, self._find))

    def add_find(self, find: Find) -> None:
        """Begin a view with a thing that was found in a scene."""
        self.add(find.scan, None, find=find if find.view.library is self.library else None)
        self._find = find

    def add(
        self,
        scan: Scan,
        position: events.Position | None,
        rig_seconds: float = 0.0,
        find: Find | None = None,
        then_to: StagePosition | None = None,
    ) -> None:
        """Begin a view with the scan, or extend the open one. `find` is its own, if known."""
        if self.evidence.views >= commands.MAX_VIEWS:
            raise InputError(f"A run takes at most {commands.MAX_VIEWS} views. Finish this one.")
        scan = replace(scan, sensor=scan.sensor or self._sensor)
        rays = self._rays + count_rays(scan)
        if rays > MOST_RAYS:
            raise InputError(f"A run takes at most {MOST_RAYS:,} rays. Finish this one.")
        timings = {"scan": rig_seconds}
        if earlier := self.open_view:
            check_extension(earlier.scan, scan)
            scan, find = earlier.scan.extended(scan), None
            timings = earlier.timings | {"scan": earlier.timings["scan"] + rig_seconds}
        if position:
            self.overhang = self.context.halt_if_outside(scan)
        with self._moving(None if self.overhang else then_to):
            self.open_view = self._recognizer.step(self.evidence, find or scan, timings, position)
        self._rays = rays

    def preview(self) -> tuple[events.View, events.Votes]:
        """What closing the open view would publish."""
        assert self.open_view is not None
        return self.open_view.messages(self.number, robot=self._robot)

    def close_view(self) -> tuple[events.View, events.Votes]:
        """Let the open view vote, commit and publish it, and advise on the next."""
        latest, context = self.open_view, self.context
        assert latest is not None
        scan, (view, votes) = latest.scan, self.preview()
        stamped = context.publisher.record(view, votes, scan=scan_to_blob(scan, latest.found))
        self.evidence, self.open_view = latest.evidence, None
        context.publisher.publish(messages.cloud_message(scan, run=self.number, number=view.view))
        context.board.counters["views"] += 1
        context.trim_journal()
        log.debug("view", run=self.number, view=view.view, state=view.state, best=view.best)
        can_move = latest.position and not self.overhang
        self.advice = self._advise(latest.timings["scan"]) if can_move else None
        return cast(tuple[events.View, events.Votes], tuple(stamped))

    def set_priors(self, priors: dict[str, float] | None) -> events.Votes:
        """Weigh all views again, and publish the new totals."""
        if self.open_view:
            self.close_view()
        conditions = msgspec.structs.replace(self._conditions, priors=priors)
        journal, recognizer = self.context.journal, recognizer_under(conditions, self.library)
        self.evidence = weigh_again(recognizer, journal, self.number)
        journal.amend_run(self.number, conditions)
        self._conditions, self._recognizer = conditions, recognizer
        votes = messages.votes_message(self.evidence, run=self.number)
        return cast(events.Votes, self.context.publisher.record(votes)[0])

    def cut_short(self) -> None:
        """Withhold a name whose proof the views did not finish. The journal tells `replay` so."""
        if self.evidence.outcome == "identified":
            self.evidence = cut_short(self.evidence)
            self._conditions = msgspec.structs.replace(self._conditions, is_cut_short=True)
            self.context.journal.amend_run(self.number, self._conditions)

    def finish(
        self,
        undecided: events.Reason = "budget",
        amend: Callable[[events.Verdict], events.Verdict] = lambda verdict: verdict,
    ) -> events.Verdict:
        """Give the verdict, once the rig has shown that what it measured still holds."""
        if self.open_view:
            self.close_view()
        if self.overhang:
            return self.abandon("outside", f"{self.overhang} (to go on, run `beliefscan reset`)")
        if self._has_measured and not self.context.on_rig(self._still_holds):
            return self.abandon("moved", MOVED)
        self.lease.check()
        if self._has_measured and (config := self.context.config).robot:
            loading = self.context.position._replace(**loading_position(config))
            self.context.on_rig(lambda rig: rig.move(loading))
            self.lease.check()
        return self._end(self._explained(amend(self._conclusion(undecided))))

    def wants_sharper_picks(self) -> bool:
        """Whether the object is named, but another view should place its pick frames better."""
        entry = self._entries.get(self.evidence.best or "")
        return bool(entry and entry.picks) and self._sharpening.wants_more(
            self._conclusion("budget")
        )

    def abandon(self, reason: events.Reason, detail: str) -> events.Verdict:
        """End with no conclusion."""
        return self._end(messages.no_verdict(self.number, self.evidence.views, reason, detail))

    @contextmanager
    def _moving(self, target: StagePosition | None) -> Iterator[None]:
        if target is None:
            yield
            return
        devices = self.context.devices
        move = devices.begin(lambda: devices.rig.move(target))
        try:
            yield
        finally:
            devices.result(move)

    def _still_holds(self, rig: Rig) -> bool:
        """Stages that are off make a part seem to move, so their fault comes first."""
        agree = rig.references_agree()
        rig.confirm_stages()
        return agree

    def _explained(self, verdict: events.Verdict) -> events.Verdict:
        """With what the rig can add to a verdict that has no name."""
        if not len(self.sights) or verdict.reason in ("identified", "empty"):
            return verdict
        if verdict.reason == "unknown" and (names := heap_names(self.evidence)) is not None:
            several = messages.no_verdict(self.number, verdict.views, "several", SEVERAL)
            return msgspec.structs.replace(several, candidates=names)
        is_spent = verdict.views >= self.context.config.scan.max_views
        is_spent &= verdict.reason == "budget" and verdict.confidence < self._conditions.confidence
        if (is_spent or verdict.reason == "indistinguishable") and len(verdict.candidates) == 1:
            advice = UNSETTLED.format(noise=self.context.instrument.noise)
            detail = "; ".join(filter(None, [verdict.detail, advice]))
            return msgspec.structs.replace(verdict, detail=detail)
        return verdict

    def _note_sight(self) -> None:
        context = self.context
        self.sights = np.vstack([self.sights, context.instrument.sight_at(context.position)])

    def _conclusion(self, undecided: events.Reason) -> events.Verdict:
        """The verdict, with poses for where the table stands now."""
        config, devices = self.context.config, self.context.hardware
        robot = table_to_robot(config, devices.position if devices else None)
        verdict = messages.verdict_message(
            self.evidence, run=self.number, undecided=undecided, robot=robot
        )
        pose, to_robot = verdict.nearest.pose if verdict.nearest else verdict.pose, None
        if robot and pose and pose.frame == "robot":
            to_robot = messages.motion_message(robot)
        if verdict.object is None:
            return msgspec.structs.replace(verdict, to_robot=to_robot)
        entry = self._entries[verdict.object]
        verdict = msgspec.structs.replace(verdict, number=entry.number, to_robot=to_robot)
        usual = config.robot.orientation if config.robot and to_robot else None
        orientation, confidence = self._orientation or usual, self._conditions.confidence
        return with_picks(
            verdict, self.evidence, entry.picks, orientation, confidence, config.scan.pick_sigma
        )

    def _advise(self, view_seconds: float) -> events.Advice:
        context = self.context
        self.suggestions = advise(
            self.evidence,
            context.instrument,
            context.position,
            self.sights,
            view_seconds,
            self.goal,
        )
        advice = messages.advice_message(
            self.suggestions, context.instrument.model, run=self.number, number=self.evidence.views
        )
        return context.publisher.publish(advice)

    def _end(self, verdict: events.Verdict) -> events.Verdict:
        self.context.board.run = None
        visible = self._find.visible if self._find else None
        verdict = msgspec.structs.replace(verdict, tag=self._tag, visible=visible)
        [stamped] = self.context.publisher.record(verdict)
        self.verdict = cast(events.Verdict, stamped)
        log.info("verdict", run=self.number, object=verdict.object, reason=verdict.reason)
        return self.verdict
