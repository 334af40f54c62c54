"""`beliefscan inspect`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.files.failures import Failures
from beliefscan.daemon.cli.files.inputs import Inputs, input_options
from beliefscan.daemon.cli.files.paths import files_argument
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import note, numbers_text, print_json, say
from beliefscan.drivers.files import Reading

_UNITS_FROM = {
    "option": "as given",
    "file": "as the file states",
    "size": "judging by size",
    "default": "assumed",
}


@click.command("inspect")
@files_argument()
@input_options
@json_option
def inspect_command(files: list[Path], inputs: Inputs, as_json: bool) -> None:
    """Say how FILES are read: their valid points, units, extent and sensor position."""
    failures = Failures()
    for path in files:
        with failures.noted():
            facts = _facts(inputs.read(path))
            if inputs.removes_table and facts["units"]:
                facts["objects"] = [n for scan in inputs.objects(path) if (n := len(scan.points))]
            if as_json:
                print_json(facts)
            else:
                say(_describe(facts))
    failures.exit_if_any()


def _facts(reading: Reading) -> dict[str, Any]:
    """Lengths are millimetres, or the file's own while its units are unknown."""
    contents, scale, sensor = reading.contents, 1.0, None
    try:
        scale = reading.scale()
    except InputError as unknown_units:
        note(str(unknown_units))
    else:
        sensor = None if reading.is_mesh else reading.scan().origin
    low, high = (np.array([end(axis) for axis in contents.points.T]) for end in (np.min, np.max))
    return {
        "file": str(reading.path),
        "kind": contents.kind,
        "points": len(contents.points),
        "invalid": reading.skipped,
        "faces": 0 if contents.faces is None else len(contents.faces),
        "units": reading.units,
        "units_from": reading.units and reading.units_from,
        "extent": (high - low) * scale,
        "center": (high + low) / 2 * scale,
        "sensor": sensor,
        "direction": contents.direction if sensor is None else None,
    }


def _describe(facts: dict[str, Any]) -> str:
    units, sensor, faces = facts["units"], facts["sensor"], facts["faces"]
    length = " mm" if units else ""
    kind, content = facts["kind"], f"{facts['points']:,} points"
    if kind == "mesh":
        content = f"a mesh of {faces:,} triangles"
    elif kind != "points":
        content = f"a {kind} of {content}"
    lines = [
        f"{facts['file']}: {content}"
        + (f" and {facts['invalid']:,} invalid ones" if facts["invalid"] else ""),
        f"  units   {units}, {_UNITS_FROM[facts['units_from']]}" if units else "  units   unknown",
        f"  extent  {numbers_text(facts['extent'], ' x ')}{length}",
        f"  centre  {numbers_text(facts['center'])}{length}",
    ]
    if facts["direction"] is not None:
        lines.append("  sensor  above, with parallel rays")
    elif units and kind != "mesh":
        lines.append("  sensor  " + ("unknown" if sensor is None else f"{numbers_text(sensor)} mm"))
    if "objects" in facts:
        counts = ", ".join(f"{count:,} points" for count in facts["objects"])
        lines.append(f"  objects {counts or 'none: the table is empty'}")
    return "\n".join(lines)
