"""From `starting` to `ready`."""

import contextlib
import gc
from collections.abc import Callable

import numpy as np
import structlog
from msgspec.structs import replace

from beliefscan.compute import warm_up
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.simulation import DEMO_OBJECTS, training_scans
from beliefscan.daemon.operations import messages
from beliefscan.daemon.service.notify import notify
from beliefscan.daemon.service.work.context import ClosingError, WorkerContext
from beliefscan.drivers.faults import DeviceError, StoppedError
from beliefscan.drivers.rig import Rig

log = structlog.get_logger()


def start_up(context: WorkerContext, simulated: bool) -> None:
    """Raises what makes the daemon useless. A missing device only leaves it in `fault`."""
    board, check = context.board, context.keep_going
    if context.hardware:
        _connect(context, home=simulated)  # first, since it turns off a laser that was left on
    close_interrupted_runs(context)
    context.trim_journal()
    with contextlib.suppress(ClosingError):
        with board.progress_of("compiling (first start only)", check) as report:
            warm_up(report)
        context.refresh_library()
        if simulated and not context.library.names:
            with board.progress_of("learning the demo objects", check) as report:
                _learn_demo_objects(context, report)
        gc.freeze()  # a full collection of all that Numba made would hold up a stop
        board.machine.enter("ready")
        notify(READY=1)
        library = str(context.library_file.path)
        log.info("ready", rig=context.config.name, objects=board.objects, library=library)


def close_interrupted_runs(context: WorkerContext, but: int | None = None) -> None:
    """Give a verdict to each run that a crash or a full disk left open."""
    for run in context.journal.open_runs():
        if run.run != but:
            detail = "The daemon ended, or could not write, before the run did."
            verdict = messages.no_verdict(run.run, run.views, "interrupted", detail)
            context.publisher.record(replace(verdict, tag=run.tag))
            log.warning("closed an interrupted run", run=run.run)


def _connect(context: WorkerContext, home: bool) -> None:
    try:
        context.on_rig(Rig.home if home else Rig.connect)
    except DeviceError as error:
        context.board.fault(error)
    except StoppedError:
        pass


def _learn_demo_objects(context: WorkerContext, report: Callable[[int, int], None]) -> None:
    rng = np.random.default_rng(0)
    learned = []
    for count, (name, solid) in enumerate(DEMO_OBJECTS.items()):
        report(count, len(DEMO_OBJECTS))
        scans = training_scans(solid, rng)
        learned.append((learn_object(name, scans), scans))
    for known, scans in learned:
        context.library_file.add(known, scans)
    context.refresh_library()
