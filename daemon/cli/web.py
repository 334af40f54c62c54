"""`beliefscan web`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from beliefscan.daemon.cli.connection import daemon_options, endpoint_of
from beliefscan.daemon.cli.output import note, say


@click.command("web")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="[default: any that is free]"
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="IP",
    help="The address to listen on. Any but loopback needs --certificate.",
)
@click.option(
    "--certificate",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Serve HTTPS, with the certificate and key in this PEM file.",
)
@click.option(
    "--token-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the token in this private file, so that with --port the address stays the same.",
)
@click.option("--open", "opens", is_flag=True, help="Open the page in your browser.")
@daemon_options
def web_command(where: Path, opens: bool, **listening: Any) -> None:
    """Serve the operator's page, and print its address.

    The address holds a secret token. Whoever has it can watch and move the rig.
    """
    check_web_extra()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), page_of(where, opens=opens, **listening) as address:
        say(address)
        wait_for_interrupt()


def check_web_extra() -> None:
    if find_spec("aiohttp") is None:
        raise click.UsageError("The page needs aiohttp: pip install 'beliefscan[web]'")


@contextmanager
def page_of(where: Path, *, opens: bool, **listening: Any) -> Iterator[str]:
    """Serve the page of a daemon, which need not be up yet, and yield its address."""
    from beliefscan.daemon.web import opened_in_browser, serving

    with (
        serving(endpoint_of(where), **listening) as address,
        opened_in_browser(address) if opens else nullcontext(),
    ):
        yield address


def wait_for_interrupt() -> None:
    note("The page is served until you press Ctrl-C.")
    while True:
        signal.pause()
