"""`beliefscan place`."""

import math
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import click

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.daemon.cli.connection import connect, daemon_options
from beliefscan.daemon.cli.files.inputs import numbers_in
from beliefscan.daemon.cli.output import note, say
from beliefscan.drivers.files import MILLIMETRES_PER, ReadOptions, read_file
from beliefscan.protocol import commands
from beliefscan.protocol.points import pack_points


@click.command("place")
@click.argument("things", metavar="MESH...", nargs=-1, required=True)
@click.option(
    "--at",
    "places",
    type=lambda text: tuple(numbers_in(text, "X,Y")),
    multiple=True,
    metavar="X,Y",
    help="Where its middle goes, in mm.  [default: in a row across the table's middle]",
)
@click.option("--yaw", "yaws", type=float, multiple=True, metavar="DEG", help="Turn it so far.")
@click.option(
    "--rest",
    "rests",
    type=click.IntRange(0, 1000),
    multiple=True,
    metavar="N",
    help="Lay it in its Nth likeliest resting pose.  [default: 0, the way up that it was drawn]",
)
@click.option("--units", type=click.Choice(list(MILLIMETRES_PER)), help="Of the mesh files.")
@daemon_options
def place_command(
    things: tuple[str, ...],
    places: tuple[tuple[float, float], ...],
    yaws: tuple[float, ...],
    rests: tuple[int, ...],
    units: str | None,
    where: Path,
) -> None:
    """Change what lies on a running simulated rig's table.

    Each MESH is a file, a demo object or an object of the library; `empty` clears the table.
    Repeat an option to give it for each in turn. Things that overlap are stacked.
    """
    names = [name for name in things if name != "empty"]
    if max(len(places), len(yaws), len(rests)) > len(names):
        raise click.UsageError("Give --at, --yaw and --rest at most once for each MESH.")
    if not all(map(math.isfinite, yaws)):
        raise click.UsageError("--yaw takes a number of degrees.")
    objects = []
    for name, at, yaw, rest in zip_longest(names, places, yaws, rests):
        corners = simulated_mesh(name, units).triangles if Path(name).is_file() else None
        objects.append(
            commands.Thing(
                name=name if corners is None else None,
                triangles=None if corners is None else pack_points(corners.reshape(-1, 3)),
                at=at,
                yaw=yaw or 0.0,
                rest=rest or 0,
            )
        )
    with connect(where, started=True) as client:
        for remark in client.call(commands.Place(objects=objects)).notes:
            note(remark)
    say(f"placed {', '.join(names)}" if names else "cleared the table")


def simulated_mesh(name: str, units: str | None) -> Mesh:
    reading = read_file(name, ReadOptions(units=units))
    if reading.units_from == "size" and reading.units:  # nothing is learned, so a guess will do
        note(f"Taking {name} to be in {reading.units}; see --units.")
        reading = replace(reading, units_from="option")
    return reading.mesh()
