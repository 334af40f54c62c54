"""`beliefscan service`."""

import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import click

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli import printable
from beliefscan.daemon.cli.output import say

CONFIG = "etc/beliefscan/beliefscan.toml"
DESTINATIONS = {
    "beliefscan.service": "etc/systemd/system/beliefscan.service",
    "beliefscan-modbus.service": "etc/systemd/system/beliefscan-modbus.service",  # not enabled
    "beliefscan.sysusers": "etc/sysusers.d/beliefscan.conf",
    "70-beliefscan.rules": "etc/udev/rules.d/70-beliefscan.rules",
    "beliefscan.toml": CONFIG,
}
ACTIVATION = (
    ("systemd-sysusers", "beliefscan.conf"),
    ("systemctl", "daemon-reload"),
    ("systemctl", "enable", "beliefscan.service"),
    ("systemctl", "restart", "beliefscan.service"),
)
PROGRAM_IN_UNIT = "/opt/beliefscan/bin/beliefscan"
HIDDEN_FROM_SERVICE = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


@click.group("service")
def service_command() -> None:
    """Run the daemon under systemd."""


@service_command.command("install")
@click.option(
    "--root",
    type=click.Path(file_okay=False, path_type=Path),
    help="Only write the files, under this folder, and start nothing.",
)
def install(root: Path | None) -> None:
    """Install the unit, its user, a udev rule and a config, and start the service.

    A config that is there already is kept. Nothing moves until someone asks.
    """
    if root is None:
        _check_installable()
    program = Path(sys.executable).with_name("beliefscan")
    for name, destination in DESTINATIONS.items():
        path = (root or Path("/")) / destination
        if destination == CONFIG and path.exists():
            say(f"kept  {path}")
            continue
        text = files("beliefscan.systemd").joinpath(name).read_text()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace(PROGRAM_IN_UNIT, f'"{program}"'.replace("%", "%%")))
        path.chmod(0o644)
        say(f"wrote {path}")
    if root is None:
        say("Starting the service. The first start takes up to a minute.")
        for step in ACTIVATION:
            if subprocess.run(step, check=False).returncode:
                raise click.ClickException(
                    f"`{' '.join(step)}` failed: see `journalctl -u beliefscan`"
                )
        say("Running. To command it: sudo usermod -aG beliefscan $USER, and log in again.")


@service_command.command("laser-off")
@click.option("--config", type=click.Path(path_type=Path), required=True)
def laser_off(config: Path) -> None:
    """Turn the laser off with no daemon. The unit runs this whenever the daemon ends."""
    from beliefscan.daemon.config import load_config
    from beliefscan.drivers.faults import DeviceError
    from beliefscan.drivers.rig import switch_laser_off

    if (hardware := load_config(config).hardware) is None:
        return
    try:
        switch_laser_off(hardware.sensor)
    except DeviceError as error:
        raise click.ClickException(printable(f"THE LASER MAY BE ON. {error}")) from None
    say("The laser is off.")


def _check_installable() -> None:
    if os.geteuid() != 0:
        raise InputError("Installing a service takes root. Use sudo, or try it with --root DIR.")
    for needed in (Path(sys.prefix), Path(sys.executable).resolve(), Path(__file__).resolve()):
        if any(needed.is_relative_to(folder) for folder in HIDDEN_FROM_SERVICE):
            raise InputError(
                f"The service's sandbox cannot see {needed}. Make an environment with the system's "
                "Python (python3 -m venv /opt/beliefscan), install there, and run this from it."
            )
