"""`beliefscan jog` and `beliefscan range`, for aiming the sensor."""

import contextlib
import math
import time
from pathlib import Path
from statistics import median
from typing import Any

import click

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.connection import connect, daemon_options, stopping_on_interrupt
from beliefscan.daemon.cli.display import position_text
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import print_json, say
from beliefscan.protocol import commands

# The laser is lit for one such spell at a time, so it goes out even if this process is killed.
_SPELL = 0.25


@click.command("jog")
@daemon_options
@click.option("--turn", type=float, metavar="DEGREES")
@click.option("--tilt", type=float, metavar="DEGREES")
@click.option("--x", type=float, metavar="MM")
@click.option("--y", type=float, metavar="MM")
@click.option("--to", "absolute", is_flag=True, help="The numbers are positions, not steps.")
@click.option("--loading", is_flag=True, help="Go to the loading position.")
@json_option
def jog_command(where: Path, absolute: bool, loading: bool, as_json: bool, **axes: Any) -> None:
    """Move the stages by the steps given, within their limits and by a safe path."""
    asked: Any = {name: value for name, value in axes.items() if value is not None}
    if not (asked or loading) or not all(map(math.isfinite, asked.values())):
        raise InputError("Say where to go, as in `jog --x -5`, `jog --to --turn 90` or --loading.")
    with connect(where, started=True) as client:
        if not absolute:
            if abs(asked.get("turn", 0)) >= 180:
                raise InputError("The table takes the short way round: step less than 180 degrees.")
            here = client.status().position or {}
            asked = {name: here.get(name, 0.0) + step for name, step in asked.items()}
        with stopping_on_interrupt(client):
            position = client.call(commands.Move(position=asked, loading=loading)).position or {}
    if as_json:
        print_json({"position": position})
    else:
        say(position_text(position))


@click.command("range")
@daemon_options
@click.option("--seconds", type=click.FloatRange(0, 300), default=10.0, show_default=True)
@json_option
def range_command(where: Path, seconds: float, as_json: bool) -> None:
    """Turn the laser on for a while, and print the range where the stages stand."""
    with contextlib.suppress(KeyboardInterrupt), connect(where, started=True) as client:
        deadline = time.monotonic() + seconds
        while True:
            ranges = client.call(commands.Range(seconds=_SPELL)).ranges
            if as_json:
                print_json({"ranges": ranges})
            else:
                say(_in_words(ranges))
            if not time.monotonic() < deadline:
                return
            # An emulated rig answers at once.
            time.sleep(_SPELL / 5)


def _in_words(ranges: list[float | None]) -> str:
    echoes = [distance for distance in ranges if distance is not None]
    if not echoes:
        return "no reading"
    if len(ranges) == 1:
        return f"{echoes[0]:.3f} mm"
    summary = f"nearest {min(echoes):.0f} mm, median {median(echoes):.0f} mm"
    return f"{summary}, from {len(echoes)} of {len(ranges)} beams"
