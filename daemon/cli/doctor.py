"""`beliefscan doctor`."""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from beliefscan.daemon.cli.hardware import config_option, load_hardware, open_rig, rehearse_option
from beliefscan.daemon.cli.init import unedited_lines
from beliefscan.daemon.cli.options import json_option, state_option
from beliefscan.daemon.cli.output import print_json, say
from beliefscan.drivers.rig.checkup import Finding, check_devices, check_layout
from beliefscan.protocol import Client, NoDaemonError, Status


@click.command("doctor")
@config_option
@state_option
@rehearse_option
@json_option
def doctor_command(path: Path, state: Path, rehearse: bool, as_json: bool) -> None:
    """Check the config, ports, permissions and devices, and say how to mend each problem.

    Nothing moves, and the laser stays off. While a daemon has the rig, it is asked instead.
    """
    problems = 0
    for finding in _findings(path, state, rehearse):
        problems += finding.level == "problem"
        if as_json:
            print_json(finding)
        else:
            say(f"{finding.level:<8} {finding.subject}: {finding.text}")
    if problems:
        raise click.ClickException(f"{problems} to mend.")


def _findings(path: Path, state: Path, rehearse: bool) -> Iterator[Finding]:
    hardware = load_hardware(path)
    yield _check_config(path)
    status = _daemon_status(state)
    yield _check_state(state) if status is None else _check_daemon(status)
    if hardware is None:
        yield Finding("warning", "config", f"It has no rig: `beliefscan init {path}` adds one.")
        return
    with open_rig(hardware, rehearse=rehearse) as rig:
        yield from check_layout(rig)
        if rehearse or status is None or status.simulated or not status.has_rig:
            yield from check_devices(rig)


def _check_config(path: Path) -> Finding:
    if unedited := unedited_lines(path.read_text(encoding="utf-8-sig")):
        advice = "Put in your rig's values, or delete the mark SET where the example is right."
        text = f"{path} still has the examples for {', '.join(unedited)}. {advice}"
        return Finding("problem", "config", text)
    return Finding("ok", "config", str(path))


def _daemon_status(state: Path) -> Status | None:
    try:
        with Client(state) as client:
            return client.status()
    except (NoDaemonError, PermissionError):
        return None


def _check_state(state: Path) -> Finding:
    existing = next(path for path in (state, *state.absolute().parents) if os.path.lexists(path))
    if existing.is_dir() and os.access(existing, os.W_OK | os.X_OK):
        return Finding("ok", "state", f"{state} can be written; no daemon is using it.")
    advice = "Join its group (beliefscan, for the service), or choose another with --state."
    return Finding("problem", "state", f"This user cannot write to {existing}. {advice}")


def _check_daemon(status: Status) -> Finding:
    if status.fault:
        return Finding(
            "problem", "daemon", f"{status.fault.rstrip('.')}. Then run `beliefscan reset`."
        )
    return Finding("ok", "daemon", f"It is {status.state}. End it to have its devices checked.")
