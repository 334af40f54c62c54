"""`beliefscan verify`."""

from dataclasses import astuple
from pathlib import Path
from typing import Any

import click
import msgspec

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.cli.connection import connect, daemon_options, follow
from beliefscan.daemon.cli.deviation_map import plot_map, write_map
from beliefscan.daemon.cli.files.inputs import Inputs, input_options
from beliefscan.daemon.cli.files.library import loaded
from beliefscan.daemon.cli.files.paths import FILE, check_is_no_input, files_argument
from beliefscan.daemon.cli.options import exempt_option, json_option
from beliefscan.daemon.cli.output import note, print_json, print_table, say
from beliefscan.daemon.cli.plotting import plot_option
from beliefscan.daemon.cli.spreadsheets import write_csv
from beliefscan.daemon.storage.folder import LIBRARY_FILE
from beliefscan.protocol import commands, events
from beliefscan.protocol.points import pack_scan
from beliefscan.protocol.state_folders import is_served

NOT_PASSED = 3  # the exit status
SENT_RAYS = 800_000  # of each kind, which keeps a command within its limit
CSV_COLUMNS = (
    *("object", "kind", "name", "x", "y", "z", "nominal", "measured", "deviation"),
    *("uncertainty", "tolerance", "result"),
)

Judged = tuple[events.Inspection, events.DeviationMap | None]


@click.command("verify")
@click.argument("name")
@files_argument(required=False)
@click.option("--tolerance", type=float, metavar="MM", help="[default: the object's]")
@exempt_option()
@click.option("--fail-fast", is_flag=True, help="On the rig, end at the first proven fault.")
@click.option("--map", "map_path", type=FILE, help="Write a coloured deviation map as PLY.")
@click.option("--csv", "csv_path", type=FILE, help="Write the dimensions and deviations as CSV.")
@plot_option
@click.option("--tag", help="Kept with the run in the journal: a serial number, say.")
@click.option("--library", type=FILE, help="Judge FILES by this library, with no daemon.")
@input_options
@daemon_options
@json_option
def verify_command(
    files: list[Path],
    map_path: Path | None,
    csv_path: Path | None,
    plot: Path | None,
    library: Path | None,
    inputs: Inputs,
    where: Path,
    as_json: bool,
    **asked: Any,
) -> None:
    """Compare the part in scan FILES, or on the rig, with the object NAME at its tolerance.

    The exit status is 3 unless it passes. If a daemon runs, it keeps the result in its journal.
    """
    if not files and (library or inputs.has_options):
        raise click.UsageError("--library and the options for reading files need scan FILES.")
    _check_targets(files, map_path, csv_path, plot)
    try:
        wanted = msgspec.to_builtins(asked) | {"map": bool(map_path or plot)}
        order = msgspec.convert(wanted, commands.Verify)
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from None
    scans = [inputs.one_object(inputs.read(path)) for path in files]
    if files and (library or not (where.is_file() or is_served(where))):
        found, depths = _here(order, scans, library or where / LIBRARY_FILE)
    else:
        found, depths = _by_daemon(order, scans, where, as_json)
    (print_json if as_json else _print)(found)
    if csv_path:
        with csv_path.open("w", newline="", encoding="utf-8") as file:
            write_csv(file, CSV_COLUMNS, _csv_rows(found))
    if depths and depths.depths:
        if map_path:
            write_map(map_path, depths, found.tolerance)
        if plot:
            plot_map(plot, depths, found)
    elif order.map:
        note("Nothing was measured, so no map was written.")
    if found.result != "pass":
        raise click.exceptions.Exit(NOT_PASSED)


def _check_targets(files: list[Path], map_path: Path | None, *others: Path | None) -> None:
    """Finds what would stop the writing before the rig has worked for minutes."""
    if map_path and map_path.suffix.lower() != ".ply":
        raise InputError(f"cannot write {map_path}: its name must end in .ply")
    for target in filter(None, (map_path, *others)):
        check_is_no_input(target, files)
        if not target.parent.is_dir():
            raise InputError(f"cannot write {target}: there is no folder {target.parent}")


def _here(order: commands.Verify, scans: list[Scan], library: Path) -> Judged:
    from beliefscan.daemon.operations import verify

    inspector = verify.inspector_for(loaded(library), order, on_rig=False)
    for scan in inspector.framed(scans):
        inspector.add(scan)
    found = inspector.inspect()
    return verify.inspection_message(found), verify.map_message(found)


def _by_daemon(order: commands.Verify, scans: list[Scan], where: Path, as_json: bool) -> Judged:
    packed = [_packed(scan, SENT_RAYS // len(scans)) for scan in scans]
    with connect(where, started=True) as client:
        done = follow(
            client, msgspec.structs.replace(order, scans=packed), as_json, quiet=not as_json
        )
    [verdict] = done.verdicts
    cut_short = events.Inspection(
        order.name, "incomplete", order.tolerance or 0.0, [], 0.0, [], detail=verdict.detail or ""
    )
    return verdict.inspection or cut_short, done.map


def _packed(scan: Scan, most: int) -> commands.Points:
    clear, invalid = (
        one if one is None else sample(one, most) for one in (scan.clear, scan.invalid)
    )
    return pack_scan(
        sample(scan.points, most),
        origin=scan.origin,
        direction=scan.direction,
        clear=clear,
        invalid=invalid,
        noise=scan.noise,
        sensor=astuple(scan.sensor) if scan.sensor else None,
        to_table=(scan.to_table.rotation, scan.to_table.translation) if scan.to_table else None,
    )


def _print(found: events.Inspection) -> None:
    if found.features:
        header = ("dimension", "nominal", "measured", "uncertainty", "result")
        print_table(header, map(_row, found.features))
    for deviation in found.deviations[3:] if found.instead is None else found.deviations:
        say(f"also: {deviation.detail}")
    at = f" at ±{found.tolerance:g} mm" if found.tolerance else ""  # a run cut short states none
    say(
        f"{found.result}: {found.object}{at}, with {found.checked:.0%} of its surface checked"
        + (f"\n  {found.detail}" if found.detail else "")
    )


def _row(one: events.Measurement) -> tuple[str, ...]:
    figures = (
        ("", "") if one.measured is None else (f"{one.measured:.3f}", f"±{one.uncertainty:.3f}")
    )
    return one.name, f"{one.nominal:.3f}", *figures, one.result


def _csv_rows(found: events.Inspection) -> list[list[object]]:
    """The result for the whole part, each dimension, then each deviation."""

    def row(kind: str, name: str, numbers: list[float | None], result: str) -> list[object]:
        cells = ["" if number is None else round(number, 4) + 0.0 for number in numbers]
        return [found.object, kind, name, *cells, found.tolerance, result]

    rows = [row("part", found.detail, [None] * 7, found.result)]
    for one in found.features:
        change = None if one.measured is None else one.measured - one.nominal
        numbers = [*one.center, one.nominal, one.measured, change, one.uncertainty]
        rows.append(row(one.kind, one.name, numbers, one.result))
    return rows + [
        row("deviation", one.detail, [*one.center, None, None, one.depth, None], "fail")
        for one in found.deviations
    ]
