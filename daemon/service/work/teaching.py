"""Changing the library through the daemon. It teaches on the rig, from scans or from a run."""

from contextlib import AbstractContextManager

from beliefscan.compute.errors import InputError
from beliefscan.compute.models.library import DEFAULT_TOLERANCE
from beliefscan.compute.progress import Progress
from beliefscan.compute.recognition import review
from beliefscan.daemon.operations.replay import scans_to_learn
from beliefscan.daemon.operations.teaching import Lesson, Taught
from beliefscan.daemon.operations.upkeep import amend, roll_back
from beliefscan.daemon.service.state import Lease
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.exploring import Exploration
from beliefscan.daemon.service.work.submitted import scan_of
from beliefscan.protocol import commands


def teach(context: WorkerContext, command: commands.Teach, lease: Lease) -> list[str]:
    """Learn and store an object. Returns what the user should be told."""
    if bool(command.scans) + (command.run is not None) + command.underside > 1:
        raise InputError("Teach from `scans`, from a `run` or an `underside`: only one of them.")
    lesson = Lesson(
        context.library_file,
        command.name,
        add=command.add,
        replace=command.replace,
        underside=command.underside,
        tolerance=command.tolerance,
        label=command.label,
    )
    exploration = None
    if command.run is not None:
        scans = scans_to_learn(context.journal, command.run)
    elif command.scans:
        scans = [scan_of(points) for points in command.scans]
    else:
        lesson.check_takes_scans()
        tolerance = lesson.tolerance or DEFAULT_TOLERANCE
        exploration = Exploration(context, lesson.name, tolerance, lease)
        scans = exploration.scans()
    taught: Taught | None
    with _learning(context, lease) as report:
        if command.underside:
            taught = lesson.learn_underside(scans, context.instrument.model.envelope, report)
        else:
            taught = lesson.learn([scans], report)
    if exploration:
        exploration.forget()
    if taught is None:
        return [f"{lesson.name} was learned from this already."]
    context.refresh_library()
    notes = [*(exploration.notes if exploration else []), *taught.notes]
    return notes + review(taught.known, taught.source, context.library)


def change_library(
    context: WorkerContext,
    command: commands.Amend | commands.RollBack | commands.Forget,
    lease: Lease,
) -> list[str]:
    """Returns what was done, in words."""
    file = context.library_file
    match command:
        case commands.Amend():
            notes = [amend(file, command)]
        case commands.RollBack():
            with _learning(context, lease) as report:
                notes = [roll_back(file, command.name, command.revision, report)]
        case commands.Forget():
            file.remove(command.name)
            notes = []
    context.refresh_library()
    return notes


def _learning(context: WorkerContext, lease: Lease) -> AbstractContextManager[Progress]:
    def check() -> None:
        lease.check()
        context.beat()

    return context.board.progress_of("learning", check)
