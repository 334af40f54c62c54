"""`beliefscan demo`."""

import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import click
from click.core import ParameterSource

from beliefscan.daemon.cli.connection import connect, follow
from beliefscan.daemon.cli.display import show
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import note
from beliefscan.daemon.cli.web import check_web_extra, page_of, wait_for_interrupt
from beliefscan.daemon.launch import launched
from beliefscan.protocol import Client, RefusedError, commands

WATCHABLE_SPEED = 10  # times faster than life


@click.command("demo")
@click.option(
    "--object",
    "name",
    default="lemon",
    show_default=True,
    help="What to put on the table; see `beliefscan run --help`.",
)
@click.option("--views", type=click.IntRange(1, commands.MAX_VIEWS), default=3, show_default=True)
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the library and the journal here.  [default: a temporary folder]",
)
@click.option("--web", is_flag=True, help="Show it in your browser, and go on until Ctrl-C.")
@json_option
def demo_command(name: str, views: int, state: Path | None, web: bool, as_json: bool) -> None:
    """Start a daemon on an emulated rig, teach it six objects, and have it identify one.

    With no option but --views it goes on to name a drilled plate, and to reject a faulty twin.
    """
    is_chosen = click.get_current_context().get_parameter_source("name") != ParameterSource.DEFAULT
    shows_twins = not (is_chosen or state or web or as_json)
    if web:
        check_web_extra()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the daemon ends with us
    with ExitStack() as stack:
        state = state or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="beliefscan-"))
        )
        note("Starting a daemon on an emulated rig. The first start compiles its kernels.")
        pace = ["--speed", str(WATCHABLE_SPEED)] if web else []
        stack.enter_context(launched(state, "--simulate", name, "--quiet", *pace))
        if web:
            note(f"Watch and operate it at {stack.enter_context(page_of(state, opens=True))}")
        client = stack.enter_context(connect(state, started=True))
        known = ", ".join(entry.name for entry in client.request(commands.ListObjects()).objects)
        note(f"It knows {known}.\nIt has not been told what is on its table: {name}.")
        note("It scans through its serial drivers. This process hears the rest over ZeroMQ:\n")
        run = commands.Identify(views=views)
        if web:
            with suppress(RefusedError):  # the page's Stop ends the run, but not the demo
                follow(client, run, as_json)
            with suppress(KeyboardInterrupt):
                wait_for_interrupt()
        else:
            follow(client, run, as_json)
        if shows_twins:
            _show_twins(client)
        note(f"\nNext: `beliefscan run --simulate {name}`, and `beliefscan scan` beside it.")


def _show_twins(client: Client) -> None:
    from beliefscan.compute.simulation.plates import HOLES, drilled_plate  # slow to import
    from beliefscan.protocol.points import pack_points

    good, faulty = (
        pack_points(drilled_plate(holes).triangles.reshape(-1, 3))
        for holes in (HOLES, dict(list(HOLES.items())[1:]))
    )
    note(f"\nNow it learns a plate with {len(HOLES)} holes from its CAD model.")
    follow(client, commands.Teach(name="plate", triangles=good), quiet=True)
    for triangles, words in (good, "A good plate"), (faulty, "Its twin, with a hole missing,"):
        note(f"\n{words} is laid on the table:")
        client.call(commands.Place(objects=[commands.Thing(triangles=triangles, yaw=30)]))
        show(follow(client, commands.Identify(), quiet=True).verdicts[0])
