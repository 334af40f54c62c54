"""Teaching through the daemon: on the rig, from submitted scans, or from a recorded run."""

from beliefscan.compute.errors import InputError
from beliefscan.compute.planning import MergeError, merge_turned_over
from beliefscan.compute.recognition import check_name, learn_object, review
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.surfaces import DEFAULT_TOLERANCE
from beliefscan.daemon.operations.replay import scans_to_learn
from beliefscan.daemon.service.state import Lease
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.exploring import Exploration
from beliefscan.daemon.service.work.submitted import scan_of
from beliefscan.daemon.storage.library import Entry
from beliefscan.protocol import commands

Specimens = list[list[Scan]]


def teach(context: WorkerContext, lesson: commands.Teach, lease: Lease) -> list[str]:
    """Learn and store an object. Returns what the user should be told."""
    # All that can be refused is refused before minutes are spent scanning.
    entry, source = _known_so_far(context, lesson)
    tolerance = lesson.tolerance or (entry.tolerance if entry else None)
    label = lesson.label or (entry.label if entry else None)
    exploration, notes = None, []
    if lesson.run is not None:
        source.append(scans_to_learn(context.journal, lesson.run))
    elif lesson.scans:
        source.append([scan_of(points) for points in lesson.scans])
    else:
        exploration = Exploration(context, lesson.name, tolerance or DEFAULT_TOLERANCE, lease)
        source.append(exploration.scans())
        notes = exploration.notes
    if lesson.underside:
        envelope = context.instrument.model.envelope
        try:
            source[-2:] = [merge_turned_over(source[-2], source[-1], envelope)]
        except MergeError as reason:
            notes.append(
                f"The underside was kept as a placement of its own, not merged: {reason}. "
                "Laying the part on its side shows more of both ends."
            )
    known = learn_object(lesson.name, source, tolerance=tolerance, label=label)
    lease.check()
    context.library_file.add(known, source, replace=entry or lesson.replace)
    if exploration:
        exploration.forget()
    context.refresh_library()
    return notes + review(known, source, context.library)


def _known_so_far(context: WorkerContext, lesson: commands.Teach) -> tuple[Entry | None, Specimens]:
    """The entry that the lesson adds to, if any, and its scans."""
    name, file = lesson.name, context.library_file
    for text in filter(None, (name, lesson.label)):
        check_name(text)
    if lesson.scans and lesson.run is not None:
        raise InputError("Teach from `scans` or from a `run`, not from both.")
    entry = None if lesson.replace else file.entries().get(name)
    if lesson.underside and (lesson.scans or lesson.run is not None or not entry):
        raise InputError(f"Teach {name!r} on the rig first. Then turn it over for its underside.")
    if entry and not (lesson.add or lesson.underside):
        raise InputError(f"{name!r} is known already. Add to it, replace it, or use another name.")
    earlier = file.source(name) if entry else []
    if not isinstance(earlier, list):
        raise InputError(f"{name!r} was learned from a mesh, to which scans cannot be added.")
    if lesson.underside and not all(scan.to_table for scan in earlier[-1]):
        raise InputError(f"{name!r} was learned from scans with no poses. Add to it instead.")
    return entry, earlier
