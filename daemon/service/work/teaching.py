"""Changing the library through the daemon. It teaches on the rig, or from data that it has."""

from contextlib import AbstractContextManager

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.decimation import decimated
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.models.library import DEFAULT_TOLERANCE
from beliefscan.compute.progress import Progress
from beliefscan.compute.recognition import review
from beliefscan.daemon.operations.replay import scans_to_learn
from beliefscan.daemon.operations.teaching import Lesson, Taught
from beliefscan.daemon.operations.upkeep import amend, roll_back
from beliefscan.daemon.service.state import Lease
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.exploring import Exploration
from beliefscan.daemon.service.work.submitted import mesh_of, scan_of
from beliefscan.drivers.files import is_plausible, span
from beliefscan.protocol import commands


def teach(context: WorkerContext, command: commands.Teach, lease: Lease) -> list[str]:
    """Learn and store an object. Returns what the user should be told."""
    sources = (command.scans or None, command.triangles, command.run, command.underside or None)
    if sum(source is not None for source in sources) > 1:
        raise InputError("Teach from only one of `scans`, `triangles`, a `run` or an `underside`.")
    lesson = Lesson(
        context.library_file,
        command.name,
        add=command.add,
        replace=command.replace,
        underside=command.underside,
        tolerance=command.tolerance,
        label=command.label,
    )
    exploration, mesh = None, None if command.triangles is None else _part(command.triangles)
    if command.run is not None:
        scans = scans_to_learn(context.journal, command.run)
    elif command.scans or mesh:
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
            taught = lesson.learn(mesh or [scans], report)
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


def _part(triangles: commands.Bulk) -> Mesh:
    mesh = mesh_of(triangles)
    if not is_plausible(size := span(mesh.vertices)):
        raise InputError(f"The mesh is {size:.3g} mm across. Check its units.")
    return decimated(mesh, len(mesh.faces))  # which welds its corners


def _learning(context: WorkerContext, lease: Lease) -> AbstractContextManager[Progress]:
    def check() -> None:
        lease.check()
        context.beat()

    return context.board.progress_of("learning", check)
