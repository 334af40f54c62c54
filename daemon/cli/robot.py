"""`beliefscan calibrate --robot`."""

from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import click
import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.display import position_text
from beliefscan.daemon.cli.hardware import update_config
from beliefscan.daemon.cli.output import note, numbers_text, print_json, say
from beliefscan.daemon.config import Config, load_config, read_toml
from beliefscan.daemon.operations.robot import stands_at, table_at_loading, table_to_robot
from beliefscan.daemon.operations.robot_teaching import Pairs, Points, identified, robot_frame
from beliefscan.daemon.storage.folder import JOURNAL_FILE
from beliefscan.daemon.storage.journal import Journal
from beliefscan.protocol import Client, NoDaemonError, Verdict

TOUCH_ERROR = 0.3  # mm by which a careful operator and the robot together may miss a point


def calibrate_robot(
    path: Path, points_file: Path, state: Path, *, check: bool, tolerance: float, as_json: bool
) -> None:
    """Find the robot's frame and save it in the config at `path`, or only `check` the saved one."""
    config, points = load_config(path), read_toml(points_file, Points, "list of points")
    table = table_at_loading(config)
    _check_table_is_there(config, state)
    pairs = Pairs.of(points, partial(_verdict, state))
    to_robot = table_to_robot(config, table) if check else robot_frame(pairs, points.upside_down)
    if to_robot is None or not points.point:
        raise InputError(f"To check, {path} needs a [robot] and {points_file} a point.")
    residuals, allowed = pairs.residuals(to_robot), TOUCH_ERROR + tolerance
    worst = int(np.argmax(residuals))
    found = {
        "rotation": to_robot.rotation.round(9).tolist(),
        "translation": to_robot.translation.round(4).tolist(),
        **table,
    }
    is_good = residuals[worst] <= allowed
    if as_json:
        facts = {"residual": residuals[worst], "residuals": residuals, "allowed": allowed}
        print_json(found | facts | {"good": is_good})
    else:
        say(f"The table's centre is at {numbers_text(to_robot.translation)} in the robot's frame.")
        say(f"The points miss by {numbers_text(residuals)} mm.")
        say(f"Residual {residuals[worst]:.3f} mm; up to {allowed:.3f} mm is allowed.")
    if not is_good:
        raise click.ClickException(
            f"Point {worst + 1} misses by most. Check its numbers and the robot's tool, and touch "
            "it again. Nothing was saved."
        )
    if not check:
        backup = update_config(path, ("robot",), found)
        note(f"Saved in {path}; the old file is {backup.name}. Start the daemon again to use it.")


def _verdict(state: Path, run: int) -> Verdict:
    with closing(Journal(state / JOURNAL_FILE)) as journal:
        return identified(journal, run)


def _check_table_is_there(config: Config, state: Path) -> None:
    """Points that were touched with the table turned fit perfectly, and give a wrong frame."""
    with suppress(NoDaemonError), Client(state) as client:
        status = client.status()
        if status.has_rig and not stands_at(status.position, table_at_loading(config)):
            raise InputError(
                "The robot must touch the points, or put the part down, with the table at "
                f"{position_text(table_at_loading(config))}. It is not there now. Take it there "
                "with `beliefscan jog --to`, and repeat any that were taken elsewhere."
            )
