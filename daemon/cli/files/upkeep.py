"""The subcommands of `beliefscan library` that change an object or tell its history."""

from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.rig.robot import DOWNWARD, quaternion_of
from beliefscan.daemon.cli.files.library import label_option, library_options, tolerance_option
from beliefscan.daemon.cli.options import json_option, orientation_option
from beliefscan.daemon.cli.output import (
    counted,
    note,
    numbers_text,
    print_json,
    print_table,
    progress_bar,
    say,
)
from beliefscan.daemon.operations.robot import rotation_of
from beliefscan.daemon.operations.robot_teaching import identified, pick_from_run
from beliefscan.daemon.operations.upkeep import amend, roll_back
from beliefscan.daemon.storage.folder import JOURNAL_FILE
from beliefscan.daemon.storage.journal import Journal
from beliefscan.daemon.storage.library import Entry, LibraryFile
from beliefscan.protocol import commands
from beliefscan.protocol.replies import RevisionSummary


@click.command()
@click.argument("name")
@click.argument("new_name")
@library_options
def rename(name: str, new_name: str, library_path: Path) -> None:
    """Give an object another name. It keeps its number and its revisions."""
    _amend(library_path, name=name, new_name=new_name)


@click.command("set")
@click.argument("name")
@click.option(
    "--number", type=click.IntRange(1, commands.MAX_OBJECT_NUMBER), help="What a PLC knows it by."
)
@tolerance_option
@label_option
@library_options
def set_facts(name: str, library_path: Path, **facts: Any) -> None:
    """Change an object's number, tolerance or label, without learning it again.

    An empty label takes it away.
    """
    if all(fact is None for fact in facts.values()):
        raise click.UsageError("Give --number, --tolerance or --label.")
    _amend(library_path, name=name, **facts)


@click.command()
@click.argument("name")
@library_options
@json_option
def history(name: str, library_path: Path, as_json: bool) -> None:
    """List an object's revisions. The last is the one in use."""
    revisions = LibraryFile(library_path).history(name)
    if as_json:
        for revision in revisions:
            print_json(revision)
        return
    rows = (
        (one.revision, time_text(one.saved), one.label or "", *source_texts(one), one.change)
        for one in revisions
    )
    print_table(("revision", "saved", "label", "tolerance", "from", "change"), rows)


@click.command()
@click.argument("name")
@click.option(
    "--to",
    "revision",
    type=click.IntRange(1),
    metavar="REVISION",
    help="[default: the last that differs]",
)
@library_options
def rollback(name: str, revision: int | None, library_path: Path) -> None:
    """Bring back an object's earlier shape, label, tolerance and pick frames, as a new revision."""
    with progress_bar("learning") as report:
        done = roll_back(LibraryFile(library_path), name, revision, report)
    say(done)


@click.command()
@click.argument("name")
@click.argument("frame", required=False)
@click.option("--at", metavar="X,Y,Z", help="Where the tool's point goes, in the object's frame.")
@orientation_option("How the tool is turned.  [default: its z against the object's]")
@click.option(
    "--run",
    type=click.IntRange(1),
    help="--at and --orientation are the robot's own, with its tool on the part of this run.",
)
@click.option("--remove", is_flag=True, help="Remove the pick frame.")
@click.option(
    "--restore", type=click.IntRange(1), metavar="REVISION", help="Take up that revision's frames."
)
@library_options
def pick(
    name: str,
    frame: str | None,
    at: str | None,
    orientation: commands.Orientation | None,
    run: int | None,
    remove: bool,
    restore: int | None,
    library_path: Path,
) -> None:
    """Say where a robot grips the object NAME, as the pick frame FRAME; or list those frames."""
    file = LibraryFile(library_path)
    if (
        (bool(at) + remove != bool(frame))
        or (frame and restore)
        or (not at and (run or orientation))
    ):
        raise click.UsageError("Give a FRAME with --at or --remove; or --restore; or only a NAME.")
    if run and not orientation:
        raise click.UsageError("With --run, give the tool's --orientation as the robot shows it.")
    if frame and at:
        pose = Pose(rotation_of(orientation) if orientation else DOWNWARD, np.array(_place(at)))
        if run:
            state: Path = click.get_current_context().params["state"]
            with closing(Journal(state / JOURNAL_FILE)) as journal:
                pose = pick_from_run(file, name, identified(journal, run), pose)
        placement = {"rotation": pose.rotation.tolist(), "translation": pose.translation.tolist()}
        _amend(library_path, name=name, picks={frame: placement})
    elif frame:
        _amend(library_path, name=name, picks={frame: None})
    elif restore:
        earlier = file.contents(name).get(restore)
        if not (earlier and earlier.picks):
            raise InputError(f"{name!r} had no pick frames at revision {restore}.")
        say(amend(file, commands.Amend(name=name, picks=dict(earlier.picks))))
    elif picks := file.entry(name).picks:
        rows = (
            (
                title,
                numbers_text(one.translation),
                numbers_text(quaternion_of(np.array(one.rotation))),
            )
            for title, one in picks.items()
        )
        print_table(("pick", "at", "quaternion"), rows)
    else:
        note(f"{name} has no pick frames.")


SUBCOMMANDS = (rename, set_facts, history, rollback, pick)


def time_text(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time):%Y-%m-%d %H:%M}"


def source_texts(facts: Entry | RevisionSummary) -> tuple[str, str]:
    """The tolerance, and what it was learned from."""
    tolerance = "default" if facts.tolerance is None else f"{facts.tolerance:g} mm"
    return tolerance, counted(facts.scans, "scan") if facts.scans else "a mesh"


def _amend(path: Path, **fields: Any) -> None:
    try:
        command = msgspec.convert(fields, commands.Amend)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("$.", "")) from None
    say(amend(LibraryFile(path), command))


def _place(text: str) -> commands.Triple:
    try:
        x, y, z = msgspec.convert([float(word) for word in text.split(",")], commands.Triple)
    except ValueError:
        raise click.BadParameter("give three numbers, as in 10,0,2.5", param_hint="--at") from None
    return x, y, z
