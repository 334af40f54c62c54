"""`beliefscan modbus`."""

import asyncio
import signal
from importlib.util import find_spec
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any

import click

from beliefscan.daemon.cli.connection import daemon_options, endpoint_of
from beliefscan.daemon.cli.options import exempt_option
from beliefscan.daemon.cli.output import say
from beliefscan.daemon.logs import LogSettings, set_up_logging


@click.command("modbus", context_settings={"auto_envvar_prefix": "BELIEFSCAN_MODBUS"})
@click.option(
    "--port", type=click.IntRange(0, 65535), default=502, show_default=True, help="0 is any."
)
@click.option(
    "--host",
    type=ip_address,
    default="127.0.0.1",
    show_default=True,
    metavar="IP",
    help="The address to listen on. Any but loopback needs --allow.",
)
@click.option(
    "--allow",
    type=ip_network,
    multiple=True,
    metavar="IP",
    help="A peer that may connect, or a network such as 192.0.2.8/29. May be repeated.",
)
@click.option("--low-word-first", is_flag=True, help="In values that take two registers.")
@exempt_option("underside")
@daemon_options
def modbus_command(
    where: Path, host: Any, port: int, allow: Any, low_word_first: bool, exempt: Any
) -> None:
    """Let a PLC start runs and read their results, over Modbus TCP.

    The daemon need not be up yet. Whoever can connect can move the rig.
    """
    if find_spec("pymodbus") is None:
        raise click.UsageError("Modbus needs pymodbus: pip install 'beliefscan[modbus]'")
    from beliefscan.daemon.modbus.server import Listening, serving
    from beliefscan.daemon.modbus.station import Station

    listening, station = Listening(host, port, allow), Station(endpoint_of(where), exempt)
    set_up_logging(LogSettings())

    async def serve() -> None:
        ending = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, ending.set)
        async with serving(station, listening, low_word_first) as bound:
            say(f"Serving Modbus TCP on {host}, port {bound}")
            await ending.wait()

    with station.working():
        asyncio.run(serve())
