"""`beliefscan library check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.daemon.cli.files.library import library_options, loaded
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import counted, note, print_json, progress_bar, say
from beliefscan.daemon.storage.library import LibraryFile

if TYPE_CHECKING:
    from beliefscan.compute.planning.dry_run import Trial


@click.command("check")
@click.argument("names", nargs=-1)
@click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Of the rig.  [default: ./beliefscan.toml, the service's, or else the simulated rig]",
)
@click.option(
    "--noise",
    type=click.FloatRange(0, 100, min_open=True),
    metavar="MM",
    help="Of the sensor.  [default: the config's, or the stored model's]",
)
@library_options
@json_option
def check(
    names: tuple[str, ...],
    config_path: Path | None,
    noise: float | None,
    library_path: Path,
    as_json: bool,
) -> None:
    """Simulate all objects, or the named ones, on the rig in each way that they come to rest.

    It says which are confused, which features no ray reaches, and what would help. Nothing moves.
    """
    from beliefscan.daemon.cli.hardware import usual_config
    from beliefscan.daemon.config import Config, load_config
    from beliefscan.daemon.operations.library_check import dry_run, problems_of
    from beliefscan.daemon.operations.sensor_file import stored_sensor
    from beliefscan.daemon.operations.verify import object_named
    from beliefscan.drivers.emulators.design import settings_for
    from beliefscan.drivers.rig.checkup import level_beam

    library, file, path = (
        loaded(library_path),
        LibraryFile(library_path),
        config_path or usual_config(),
    )
    meshes = {}
    for known in (object_named(library, name) for name in names or library.names):
        source = file.source(known.name)
        meshes[known] = source if isinstance(source, Mesh) else known.mesh()
    config = load_config(path) if config_path or path.exists() else Config()
    note(f"Trying the rig of {path}." if config.hardware else "Trying the simulated rig.")
    hardware = config.hardware or settings_for(meshes.values())
    if advice := level_beam(hardware.model()):
        note(f"Warning: {advice}")
    run = dry_run(library, hardware, config.scan, stored_sensor(library_path.parent), noise)
    troubled = poses = 0
    with progress_bar("simulating") as report:
        results = []
        for done, (known, mesh) in enumerate(meshes.items()):
            report(done, len(meshes))
            results.append(list(run.trials(known, mesh)))
    for trials in results:
        for trial in trials:
            problems = problems_of(trial, trials)
            (_print_json if as_json else _print)(trial, problems)
            troubled, poses = troubled + bool(problems), poses + 1
    note(f"{troubled} of {counted(poses, 'resting pose')} have problems.")


def _print(trial: Trial, problems: list[str]) -> None:
    axis = int(abs(trial.up).argmax())
    up = ("+" if trial.up[axis] > 0 else "-") + "xyz"[axis]
    up = up if abs(trial.up[axis]) > 0.99 else f"about {up}"
    ending = f"named after {counted(trial.views, 'view')}" if trial.is_named else "not named"
    heading = f"{trial.name}, pose {trial.rest} ({up} up, {trial.share:.0%} of drops): {ending}"
    say("\n  ".join([heading, *problems]))


def _print_json(trial: Trial, problems: list[str]) -> None:
    unreached = [
        {"kind": one.kind, "center": one.center, "width": one.width} for one in trial.unreached
    ]
    facts = {key: getattr(trial, key) for key in ("rest", "share", "up", "views", "rivals")}
    found = {"named": trial.is_named, "unreached": unreached, "problems": problems}
    print_json({"object": trial.name, **facts, **found})
