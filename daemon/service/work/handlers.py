"""What each command does."""

import math
from dataclasses import replace
from functools import partial
from typing import assert_never

from msgspec import structs

from beliefscan.compute.errors import InputError
from beliefscan.compute.isolation import isolate
from beliefscan.compute.scans.sampling import check_faces_sensor
from beliefscan.daemon.operations.robot import loading_position
from beliefscan.daemon.operations.scenes import finds_in
from beliefscan.daemon.operations.sensor_file import stored_sensor
from beliefscan.daemon.service.state import Lease
from beliefscan.daemon.service.work.classifying import Classifiers
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.placing import place
from beliefscan.daemon.service.work.plans import PLANS, follow_plan
from beliefscan.daemon.service.work.run import Run
from beliefscan.daemon.service.work.startup import close_interrupted_runs
from beliefscan.daemon.service.work.submitted import scan_of
from beliefscan.daemon.service.work.teaching import change_library, teach
from beliefscan.daemon.service.work.verifying import Verification
from beliefscan.drivers.rig import Rig
from beliefscan.protocol import commands
from beliefscan.protocol.events import Done, Verdict


class Handlers:
    """Carries out commands, and holds the run that they are part of.

    Attributes:
        run: The one that is open. If a handler raises, it is the caller's to end.
        planner_drives: Whether that run was opened by `Start`.
    """

    def __init__(self, context: WorkerContext) -> None:
        self.run: Run | None = None
        self.planner_drives = False
        self._context = context
        self._machine = context.board.machine
        self._classifiers = Classifiers(context)

    def handle(self, command: commands.Work, lease: Lease) -> Done:
        context, id = self._context, command.id
        match command:
            case commands.Reset():
                self._reset(lease)
                return Done(id=id)
            case commands.Home():
                self._refuse_in_run("home")
                self._machine.enter("homing")
                context.on_rig(Rig.home)
                return Done(id=id, position=context.devices.position)
            case commands.Move():
                self._move(command)
                return Done(id=id, position=context.devices.position)
            case commands.Range():
                return Done(id=id, ranges=self._range(command.seconds, lease))
            case commands.Identify():
                context.devices.rig.check_has_sensor()
                plan = PLANS[command.plan](context)
                verdict = follow_plan(self._open(command, lease), plan, command.views)
                self.run = None
                return Done(id=id, run=verdict.run, verdicts=[verdict])
            case commands.Verify():
                verification = Verification(context, command)
                done = verification.carry_out(self._open(command, lease))
                self.run = None
                return done
            case commands.Place():
                self._refuse_in_run("change the part")
                return Done(id=id, notes=place(context, command))
            case commands.Survey():
                return Done(id=id, verdicts=self._survey(command, lease))
            case commands.Start():
                return Done(id=id, run=self._open(command, lease).number)
            case commands.Scan() | commands.Submit():
                return self._add_view(command)
            case commands.SetPriors():
                run = self._own_run()
                return Done(id=id, run=run.number, votes=run.set_priors(command.priors))
            case commands.Finish():
                verdict = self._own_run().finish()
                self.run = None
                return Done(id=id, run=verdict.run, verdicts=[verdict])
            case commands.Teach():
                self._refuse_in_run("teach")
                self._machine.enter("learning")
                return Done(id=id, notes=teach(context, command, lease))
            case commands.Classify():
                return Done(id=id, classification=self._classifiers.classify(command))
            case commands.RollBack():
                self._refuse_in_run("roll back")
                self._machine.enter("learning")
                return Done(id=id, notes=change_library(context, command, lease))
            case commands.Amend() | commands.Forget():
                return Done(id=id, notes=change_library(context, command, lease))
            case _:
                assert_never(command)

    def _reset(self, lease: Lease) -> None:
        close_interrupted_runs(self._context, but=self.run.number if self.run else None)
        if self._context.hardware:
            self._context.on_rig(Rig.reset)
            self._context.on_rig(Rig.connect)
        self._machine.clear(lease)

    def _move(self, command: commands.Move) -> None:
        rig = self._context.homed_rig()
        assert rig.position is not None
        loading = loading_position(self._context.config) if command.loading else {}
        target = rig.position._replace(**loading)._replace(**command.position)
        if self.run is None:
            self._machine.enter("moving")
        elif self.run.open_view:
            self.run.close_view()
        self._context.on_rig(lambda rig: rig.move(target))

    def _range(self, seconds: float, lease: Lease) -> list[float | None]:
        def last_ranges(rig: Rig) -> list[float | None]:
            last = []
            for ranges in rig.live_ranges(seconds):
                last = ranges.tolist()
                if lease.ending:
                    rig.make_safe()
                    lease.check()
            return [value if math.isfinite(value) else None for value in last]

        self._machine.enter("ranging")
        return self._context.on_rig(last_ranges)

    def _survey(self, command: commands.Survey, lease: Lease) -> list[Verdict]:
        self._refuse_in_run("survey")
        context, verdicts, scene = self._context, [], scan_of(command.scan)
        scene = replace(
            scene, sensor=scene.sensor or stored_sensor(context.library_file.path.parent)
        )
        context.refresh_library()
        finds = finds_in(scene, context.library, context.background, command.priors, command.method)
        for at, find in enumerate(finds):
            run = self._open(command, lease)
            run.add_find(find)
            runs = (run.number - at, run.number - at + len(finds) - 1)
            verdicts.append(run.finish(amend=partial(structs.replace, scene_runs=runs)))
            self.run = None
        return verdicts

    def _add_view(self, command: commands.Scan | commands.Submit) -> Done:
        run, context = self._own_run(), self._context
        has_outside_camera = context.hardware and not context.hardware.rig.has_sensor
        if (
            isinstance(command, commands.Submit)
            and has_outside_camera
            and not command.scan.to_table
        ):
            run.add_from_camera(scan_of(command.scan, origin=(0.0, 0.0, 0.0)))
        elif (
            isinstance(command, commands.Submit)
            and command.scene
            and not (command.more or run.open_view)
        ):
            run.add_scene(scan_of(command.scan))
        elif isinstance(command, commands.Submit):
            scan = scan_of(command.scan)
            scan = isolate(scan, context.background) if command.scene else scan
            check_faces_sensor(scan)
            run.add(scan, position=None)
        else:
            turn, tilt, *_ = context.position
            pitch = command.pitch or context.config.scan.pitch
            run.measure(context.instrument.raster(turn, tilt, pitch))
        if run.overhang:
            run.finish()
            run.lease.check()  # the planner hears of it as of any fault
        view, votes = run.preview() if command.more else run.close_view()
        advice = None if command.more else run.advice
        return Done(id=command.id, run=run.number, view=view, votes=votes, advice=advice)

    def _open(self, options: commands.RunOptions, lease: Lease) -> Run:
        self._refuse_in_run("begin another")
        self.run = Run(self._context, options, lease)
        self.planner_drives = isinstance(options, commands.Start)
        self._machine.enter("running")
        return self.run

    def _own_run(self) -> Run:
        if self.run is None:
            raise InputError("No run is open. Send `start` first.")
        return self.run

    def _refuse_in_run(self, action: str) -> None:
        if self.run:
            raise InputError(f"Run {self.run.number} is open. Finish it before you {action}.")
