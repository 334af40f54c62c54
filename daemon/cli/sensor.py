"""`beliefscan sensor`."""

from contextlib import closing
from pathlib import Path

import click

from beliefscan.compute.errors import InputError
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.daemon.cli.files.failures import naming
from beliefscan.daemon.cli.files.inputs import Inputs, input_options, sensor_text
from beliefscan.daemon.cli.files.library import loaded
from beliefscan.daemon.cli.files.paths import FILE, check_is_no_input, files_argument
from beliefscan.daemon.cli.options import json_option, state_option
from beliefscan.daemon.cli.output import note, print_json, say
from beliefscan.daemon.operations.sensor_file import read_sensor, write_sensor
from beliefscan.daemon.storage.folder import JOURNAL_FILE, LIBRARY_FILE, SENSOR_FILE


@click.command("sensor")
@files_argument(required=False)
@click.option("--part", metavar="NAME", help="The scans show this object.  [default: a flat plate]")
@click.option("--run", type=click.IntRange(1), help="Take the scans of this run of the journal.")
@click.option("--library", type=FILE, help="That holds the part.  [default: the daemon's]")
@click.option("--output", type=FILE, help="Save it here instead of in the state folder.")
@click.option("--clear", is_flag=True, help="Forget the stored one: estimate it from each scan.")
@input_options
@state_option
@json_option
def sensor_command(
    files: list[Path],
    part: str | None,
    run: int | None,
    library: Path | None,
    output: Path | None,
    clear: bool,
    inputs: Inputs,
    state: Path,
    as_json: bool,
) -> None:
    """Measure how the sensor errs, from scan FILES of a flat plate or a good part, and store that.

    With --sensor-model it is stated instead. With nothing, the stored one is shown.
    """
    stated, path = inputs.stated_sensor, output or state / SENSOR_FILE
    if sum(map(bool, (files, run, stated, clear))) > 1:
        raise click.UsageError("Give only one of FILES, --run, --sensor-model and --clear.")
    if (part and not (files or run)) or (run and not part):
        raise click.UsageError("--part needs FILES or --run, and --run needs --part.")
    check_is_no_input(output, files)
    if output and output.suffix != ".toml":
        raise InputError(f"cannot write {output}: its name must end in .toml")
    if output and output.exists():
        with naming(f"{output} is left as it is"):
            read_sensor(output)  # it may be the rig's config
    if clear:
        path.unlink(missing_ok=True)
    elif files or run or stated:
        scans = _recorded(state, run) if run else [_scan(inputs, one, part) for one in files]
        sensor = stated or _measured(scans, part, library or state / LIBRARY_FILE)
        if not path.parent.is_dir():
            raise InputError(
                f"There is no folder {path.parent}. Name one with --state or --output."
            )
        write_sensor(path, sensor)
        note(f"Saved in {path}.")
    if not path.exists():
        note("No sensor model is stored, so it is estimated from each scan.")
    elif as_json:
        print_json(read_sensor(path))
    else:
        say(sensor_text(read_sensor(path)))


def _scan(inputs: Inputs, path: Path, part: str | None) -> Scan:
    reading = inputs.read(path)
    return inputs.one_object(reading) if part else reading.scan()


def _recorded(state: Path, run: int) -> list[Scan]:
    from beliefscan.daemon.operations.replay import scans_to_learn
    from beliefscan.daemon.storage.journal import Journal

    with closing(Journal(state / JOURNAL_FILE)) as journal:
        return scans_to_learn(journal, run)


def _measured(scans: list[Scan], part: str | None, library: Path) -> SensorModel:
    from beliefscan.compute.inspection.reference import sensor_on_part, sensor_on_plate
    from beliefscan.daemon.operations.verify import object_named

    if part is None:
        return sensor_on_plate(scans)
    return sensor_on_part(scans, object_named(loaded(library), part))
