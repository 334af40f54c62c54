"""Commands that ask a running daemon for something small."""

import contextlib
from pathlib import Path

import click

from beliefscan.daemon.cli.connection import connect, daemon_options, follow, stopping_on_interrupt
from beliefscan.daemon.cli.display import position_text, show
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import note, print_json, say
from beliefscan.protocol import RefusedError, Status, commands
from beliefscan.protocol.client import USUAL_TOPICS

TOPICS = (*USUAL_TOPICS, "cloud", "done", "failed")


@click.command("status")
@daemon_options
@json_option
def status_command(where: Path, as_json: bool) -> None:
    """Show what the daemon is doing."""
    with connect(where) as client:
        status = client.status()
    lines = (f"{name:<9} {text}" for name, text in _facts(status).items() if text)
    _report(status, as_json, "\n".join(lines))


@click.command("stop")
@daemon_options
@json_option
def stop_command(where: Path, as_json: bool) -> None:
    """Turn the laser off and halt the stages, until `reset`. The daemon goes on running."""
    with connect(where) as client:
        client.stop()
        status = client.status()
    _report(status, as_json, f"Stopped {_rig(status)}. `beliefscan reset` lets it work again.")


@click.command("reset")
@daemon_options
@json_option
def reset_command(where: Path, as_json: bool) -> None:
    """Clear a stop or a fault. Nothing moves."""
    with connect(where, started=True) as client:
        client.call(commands.Reset())
        status = client.status()
    is_lost = status.has_rig and not status.homed
    _report(status, as_json, "Ready; now run `beliefscan home`." if is_lost else "Ready.")


@click.command("home")
@daemon_options
@json_option
def home_command(where: Path, as_json: bool) -> None:
    """Have the stages find their reference positions. They move: keep clear of the rig.

    Ctrl-C stops the rig.
    """
    with connect(where, started=True) as client:
        with stopping_on_interrupt(client):
            follow(client, commands.Home(), as_json)
        status = client.status()
    _report(status, as_json, f"Homed: {position_text(status.position or {})}")


@click.command("watch")
@daemon_options
@json_option
@click.option(
    "--topic", "topics", multiple=True, type=click.Choice(TOPICS), help="May be repeated."
)
@click.option("--after", type=click.IntRange(0), metavar="CURSOR", help="Begin in the past.")
@click.option("--runs", type=click.IntRange(1), help="End after this many verdicts.")
def watch_command(
    where: Path, as_json: bool, topics: tuple[str, ...], after: int | None, runs: int | None
) -> None:
    """Print views, votes, verdicts and changes of state as they are published."""
    topics = topics or USUAL_TOPICS
    with (
        contextlib.suppress(KeyboardInterrupt),
        connect(where, wait=5, topics={*topics, "verdict"}, after=after) as client,
    ):
        verdicts, shown = 0, None
        while verdicts != runs:
            try:
                event = next(client.events())
            except RefusedError as gap:
                if gap.code != "expired":
                    raise
                note(str(gap))
                continue
            verdicts += event.topic() == "verdict/"
            if isinstance(event, Status) and not as_json:
                previous, shown = shown, (event.boot, event.state, event.fault)
                if shown == previous:
                    continue
            if event.topic().rstrip("/") in topics:
                show(event, as_json)


def _report(status: Status, as_json: bool, text: str) -> None:
    if as_json:
        print_json(status)
    else:
        say(text)


def _rig(status: Status) -> str:
    return status.rig + (" (simulated)" if status.simulated else "")


def _facts(status: Status) -> dict[str, str | None]:
    work = status.progress
    unplaced = "not known; run `beliefscan home`" if status.has_rig else "no hardware is configured"
    return {
        "rig": _rig(status),
        "state": status.state + (f", run {status.run}" if status.run else ""),
        "fault": status.fault,
        "progress": f"{work.task}, {work.done:g} of {work.total:g}" if work else None,
        "position": position_text(status.position) if status.position else unplaced,
        "library": f"{status.objects} objects, revision {status.library_revision}",
        "journal": f"{status.journal_bytes / 1e6:.1f} of {status.journal_limit / 1e6:g} MB",
        "warning": status.journal_warning,
        "counters": ", ".join(f"{name} {count}" for name, count in status.counters.items()),
        "version": status.version,
    }
