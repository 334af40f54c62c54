"""`beliefscan scan`."""

from pathlib import Path
from typing import Any, get_args

import click

from beliefscan.daemon.cli.connection import connect, daemon_options, follow
from beliefscan.daemon.cli.options import (
    confidence_option,
    json_option,
    method_option,
    orientation_option,
    priors_option,
)
from beliefscan.protocol import commands


@click.command("scan")
@click.option(
    "--plan",
    type=click.Choice(get_args(commands.Plan)),
    default=commands.Identify().plan,
    show_default=True,
    help="How the next view is chosen.",
)
@click.option(
    "--views", type=click.IntRange(1, commands.MAX_VIEWS), help="Take exactly this many views."
)
@priors_option
@confidence_option
@method_option
@click.option("--tag", help="Kept with the run in the journal: a serial number, say.")
@orientation_option("Turn a symmetric part's pick frames as near to this as can be.")
@daemon_options
@json_option
def scan_command(where: Path, as_json: bool, **options: Any) -> None:
    """Have the daemon identify what is on the table. It looks until it is sure."""
    with connect(where, started=True) as client:
        follow(client, commands.Identify(**options), as_json)
