"""How commands reach a running daemon and wait for its work."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli import printable
from beliefscan.daemon.cli.display import show
from beliefscan.daemon.cli.options import state_option
from beliefscan.daemon.cli.output import Report, progress_bar
from beliefscan.protocol import Client, Done, Endpoint, RefusedError, Status, commands
from beliefscan.protocol.events import Progress

STARTING_GRACE = 5.0  # seconds for a daemon that was launched a moment ago to open its sockets


def daemon_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --state and --key, and pass whichever says where the daemon is as `where`."""

    @state_option
    @click.option(
        "--key",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar="BELIEFSCAN_KEY",
        help="Reach a daemon over the network, with a file from `beliefscan keys add`.",
    )
    @functools.wraps(command)
    def located(state: Path, key: Path | None, **others: Any) -> None:
        command(where=key or state, **others)

    return located


def endpoint_of(where: Path) -> Endpoint:
    """The daemon that a key file or a state folder leads to."""
    try:
        return Endpoint.at(where)
    except ValueError as error:
        raise InputError(str(error)) from None


@contextmanager
def connect(where: Path, *, started: bool = False, **options: Any) -> Iterator[Client]:
    """A client whose refusals end the command. With `started`, first wait out the warm-up."""
    endpoint = endpoint_of(where)
    try:
        with Client(endpoint, **{"wait": STARTING_GRACE * started, **options}) as client:
            if started:
                with closing(ProgressBars()) as bars:
                    client.wait_until_started(lambda status: bars.show(status.progress))
            yield client
    except RefusedError as refusal:
        if refusal.code == "invalid":
            raise InputError(str(refusal)) from None
        raise click.ClickException(printable(str(refusal))) from None


@contextmanager
def stopping_on_interrupt(client: Client) -> Iterator[None]:
    """Have Ctrl-C stop the rig. Merely leaving would let a move or a homing go on to its end."""
    try:
        yield
    except KeyboardInterrupt:
        client.stop()
        raise click.ClickException("Stopped. `beliefscan reset` lifts the stop.") from None


def follow(
    client: Client, command: commands.Work, as_json: bool = False, *, quiet: bool = False
) -> Done:
    """Have the work done, printing its events, with a bar for whatever is in progress."""
    with closing(ProgressBars()) as bars:
        for event in client.follow(command):
            if isinstance(event, Done):
                return event
            bars.show(event.progress if isinstance(event, Status) else None)
            if not (quiet or isinstance(event, Status)):
                show(event, as_json)
    raise AssertionError("follow ends with the done event")


class ProgressBars:
    """Draws the daemon's progress, with a new bar for each task."""

    def __init__(self) -> None:
        self._bar = ExitStack()
        self._reports: dict[str, Report] = {}

    def show(self, progress: Progress | None) -> None:
        if progress is None or progress.task not in self._reports:
            self.close()
        if progress is not None:
            if not self._reports:
                self._reports[progress.task] = self._bar.enter_context(progress_bar(progress.task))
            self._reports[progress.task](progress.done, progress.total)

    def close(self) -> None:
        self._bar.close()
        self._reports.clear()
