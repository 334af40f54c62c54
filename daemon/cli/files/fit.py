"""`beliefscan fit`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from beliefscan import compute
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.cli.files.failures import Failures, naming
from beliefscan.daemon.cli.files.inputs import Inputs, input_options
from beliefscan.daemon.cli.files.paths import FILE, check_is_no_input, files_argument
from beliefscan.daemon.cli.files.plots import plot_fits
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import numbers_text, print_json, say
from beliefscan.daemon.cli.plotting import plot_option
from beliefscan.drivers.files import write_meshes

if TYPE_CHECKING:
    from beliefscan.compute.parts import Part


@click.command("fit")
@files_argument()
@click.option("--export", type=FILE, help="Write the fitted surfaces as PLY, OBJ or STL, in mm.")
@plot_option
@input_options
@json_option
def fit_command(
    files: list[Path], export: Path | None, plot: Path | None, inputs: Inputs, as_json: bool
) -> None:
    """Fit superellipsoids to the object in each of FILES, or with --scene to every object."""
    check_is_no_input(export, files)
    failures = Failures()
    fitted = []
    for path in files:
        scans = []
        with failures.noted():
            scans = inputs.objects(path)
        for number, scan in enumerate(scans, 1):
            title = f"{path}, object {number}" if len(scans) > 1 else str(path)
            with failures.noted(), naming(title):
                parts = _parts(scan)
                is_guess = path in inputs.with_guessed_sensor
                if as_json:
                    _print_json(path, number, scan, parts, is_guess)
                else:
                    say(_describe(title, scan, parts, is_guess))
                if parts and (export or plot):
                    fitted.append((title, scan, parts))
    if export and fitted:
        write_meshes(export, [part.mesh() for _, _, parts in fitted for part in parts])
    if plot and fitted:
        plot_fits(plot, fitted)
    failures.exit_if_any()


def _parts(scan: Scan) -> list[Part]:
    return compute.fit_parts(scan) if len(scan.points) else []


def _print_json(path: Path, number: int, scan: Scan, parts: list[Part], is_guess: bool) -> None:
    from beliefscan.daemon.operations.messages import part_message

    facts = {"file": str(path), "object": number if parts else None, "points": len(scan.points)}
    print_json(
        facts | {"sensor_guessed": is_guess, "parts": [part_message(part) for part in parts]}
    )


def _describe(title: str, scan: Scan, parts: list[Part], is_guess: bool) -> str:
    if not parts:
        return f"{title}: the table is empty"
    lines = [f"{title}: {len(scan.points):,} points"]
    if is_guess and scan.origin is not None:
        lines.append(f"  sensor      guessed at {numbers_text(scan.origin)} mm; see --sensor")
    for number, part in enumerate(parts, 1):
        deviations = np.sqrt(np.diag(part.covariance))
        values = [*part.size, *part.shape]
        known = [f"{v:.2f} ± {d:.2f}" for v, d in zip(values, deviations, strict=False)]
        lines += [f"  part {number}, {len(part.hits):,} points"] * (len(parts) > 1)
        lines += [
            f"  half-sizes  {', '.join(known[:3])} mm",
            f"  shape       {', '.join(known[3:])}",
            *[f"  taper       {numbers_text(part.taper)}"] * bool(part.taper.any()),
            f"  centre      {numbers_text(part.center)} mm",
            f"  z axis      {numbers_text(part.rotation[:, 2])}",
            f"  misfit      {part.noise:.3f} mm, with {part.inliers:.0%} of the points on it",
        ]
    return "\n".join(lines)
