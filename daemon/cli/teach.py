"""The part of `beliefscan learn` that needs the daemon, and how a lesson's end is reported."""

from collections.abc import Iterable
from pathlib import Path

from beliefscan.daemon.cli.connection import connect, follow
from beliefscan.daemon.cli.output import counted, note, numbers_text, print_json, say
from beliefscan.daemon.operations.teaching import stored_name
from beliefscan.protocol import commands


def learn_on_rig(state: Path, lesson: commands.Teach, as_json: bool) -> None:
    with connect(state, started=True, topics=["status"]) as client:
        warnings = follow(client, lesson).notes
        entries = {entry.name: entry for entry in client.request(commands.ListObjects()).objects}
    entry = entries[stored_name(entries, lesson.name)]
    report_learned(entry.name, entry.scans, warnings, as_json)


def report_learned(
    name: str, scans: int, warnings: list[str], as_json: bool, extent: Iterable[float] = ()
) -> None:
    """`extent` is that of a mesh, in millimetres, by which wrong units show."""
    if as_json:
        print_json({"object": name, "scans": scans, "warnings": warnings})
        return
    source = counted(scans, "scan") if scans else f"a mesh of {numbers_text(extent, ' x ')} mm"
    say(f"learned {name} from {source}")
    for warning in warnings:
        note(f"Warning: {warning}")
