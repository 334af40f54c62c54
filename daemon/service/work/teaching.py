"""Teaching through the daemon: on the rig, from submitted scans, or from a recorded run."""

from beliefscan.compute.errors import InputError
from beliefscan.compute.recognition import review
from beliefscan.compute.surfaces import DEFAULT_TOLERANCE
from beliefscan.daemon.operations.replay import scans_to_learn
from beliefscan.daemon.operations.teaching import Lesson, Taught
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

    def check() -> None:
        lease.check()
        context.beat()

    taught: Taught | None
    with context.board.progress_of("learning", check) as report:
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
