"""`beliefscan library`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.progress import part_of
from beliefscan.compute.scans.pose_checks import PoseError
from beliefscan.compute.scans.registration import fuse
from beliefscan.daemon.cli.files.failures import Failures
from beliefscan.daemon.cli.files.library import (
    label_option,
    library_options,
    loaded,
    tolerance_option,
)
from beliefscan.daemon.cli.files.library_check import check
from beliefscan.daemon.cli.files.paths import FILE
from beliefscan.daemon.cli.files.upkeep import SUBCOMMANDS, source_texts, time_text
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import note, print_json, print_table, progress_bar, say
from beliefscan.daemon.operations.teaching import Lesson
from beliefscan.daemon.storage.library import Entry, LibraryFile
from beliefscan.drivers.files import write_cloud, write_meshes

if TYPE_CHECKING:
    from beliefscan.compute.planning import RankedView


@click.group("library", invoke_without_command=True, commands=SUBCOMMANDS)
@library_options
@json_option
def library_command(library_path: Path, as_json: bool) -> None:
    """List or change the library. A running daemon takes up changes at its next run."""
    context = click.get_current_context()
    context.default_map = {
        name: {"as_json": as_json} for name in ("list", "views", "history", "check")
    }
    if context.invoked_subcommand is None:
        _list(library_path, as_json)


library_command.add_command(check)


@library_command.command("list")
@library_options
@json_option
def list_objects(library_path: Path, as_json: bool) -> None:
    """List the objects. This is the default."""
    _list(library_path, as_json)


@library_command.command()
@click.argument("names", nargs=-1, required=True)
@library_options
def remove(names: tuple[str, ...], library_path: Path) -> None:
    """Remove objects for good, with their revisions and the scans that they were learned from."""
    LibraryFile(library_path).remove(*names)
    say(f"removed {', '.join(names)}")


@library_command.command()
@click.argument("names", nargs=-1)
@tolerance_option
@label_option
@library_options
def rebuild(
    names: tuple[str, ...], tolerance: float | None, label: str | None, library_path: Path
) -> None:
    """Learn all objects, or the named ones, again from their stored scans and meshes."""
    file, failures = LibraryFile(library_path), Failures()
    names = names or tuple(file.entries())
    with progress_bar("rebuilding") as report:
        for done, name in enumerate(names):
            with failures.noted():
                lesson = Lesson(file, name, tolerance=tolerance, label=label)
                lesson.learn_again(part_of(report, done, len(names)))
                say(f"rebuilt {name}")
    failures.exit_if_any()


@library_command.command()
@click.argument("name")
@click.option(
    "--noise",
    type=click.FloatRange(0, 100, min_open=True),
    default=0.2,
    show_default=True,
    metavar="MM",
    help="Of the sensor to simulate.",
)
@library_options
@json_option
def views(name: str, noise: float, library_path: Path, as_json: bool) -> None:
    """Rank an object's characteristic views by how well they tell it from the others."""
    from beliefscan.compute.planning import rank_views

    source, library = LibraryFile(library_path).source(name), loaded(library_path)
    mesh = source if isinstance(source, Mesh) else None
    with progress_bar("simulating views") as report:
        ranked = rank_views(name, library, noise=noise, mesh=mesh, progress=report)
    if as_json:
        for view in ranked:
            facts = vars(view).copy()
            print_json({"class": facts.pop("number"), **facts})
        return
    header = ("class", "seen from", "share", "belief", "informative", "nearest rival")
    print_table(header, map(_view_row, ranked))


@library_command.command()
@click.argument("target", type=FILE)
@library_options
def backup(target: Path, library_path: Path) -> None:
    """Copy the library to TARGET, even while it is in use."""
    LibraryFile(library_path).backup(target)
    say(f"copied {library_path} to {target}")


@library_command.command()
@click.argument("name")
@click.argument("target", type=FILE)
@library_options
def export(name: str, target: Path, library_path: Path) -> None:
    """Write what an object was learned from, in mm: its mesh, or its scans as one PLY cloud.

    Scans with poses are fused. Each specimen, and each scan without a pose, has its own colour.
    """
    source = LibraryFile(library_path).source(name)
    if isinstance(source, Mesh):
        write_meshes(target, [source])
        return
    clouds = []
    for scans in source:
        posed = all(scan.to_table is not None for scan in scans)
        try:
            clouds += [fuse(scans).points] if posed else [scan.points for scan in scans]
        except PoseError as error:
            note(f"Warning: {error}")
            clouds.append(fuse(scans, refine=False).points)
    write_cloud(target, clouds)


def _list(path: Path, as_json: bool) -> None:
    entries = LibraryFile(path).entries().values()
    if as_json:
        for entry in entries:
            print_json(entry)
    elif entries:
        print_table(
            ("name", "label", "tolerance", "from", "learned", "number", "revision"),
            map(_row, entries),
        )
    else:
        note(f"{path} holds no objects yet.")


def _view_row(view: RankedView) -> tuple[object, ...]:
    toward = " ".join(f"{round(value, 2) + 0:5.2f}" for value in view.toward.tolist())
    figures = f"{view.share:.0%}", f"{view.belief:.3f}", f"{view.informative:.0%}"
    return view.number, toward, *figures, view.rival or ""


def _row(entry: Entry) -> tuple[object, ...]:
    facts = entry.label or "", *source_texts(entry), time_text(entry.learned)
    return entry.name, *facts, entry.number, entry.revision
