"""`beliefscan calibrate`."""

import signal
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
import numpy as np
import tomlkit

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.rig import Geometry
from beliefscan.compute.rig.calibration import Calibration, calibrate, misfit
from beliefscan.compute.rig.sphere import Sighting
from beliefscan.daemon.cli import printable
from beliefscan.daemon.cli.hardware import (
    config_option,
    load_hardware,
    open_rig,
    rehearse_option,
    update_config,
)
from beliefscan.daemon.cli.options import json_option, state_option
from beliefscan.daemon.cli.output import note, print_json, progress_bar, say
from beliefscan.daemon.cli.robot import calibrate_robot
from beliefscan.drivers.faults import DeviceError
from beliefscan.drivers.rig import Rig
from beliefscan.drivers.rig.sphere_views import survey_sphere
from beliefscan.drivers.settings import RigSettings

LENGTH = click.FloatRange(0, 1000, min_open=True)
_NOTABLE_LAG = 0.05  # mm
_NOTABLE_LATENCY = 0.002  # seconds
_OFF_AXIS = 15.0  # mm


@click.command("calibrate")
@config_option
@click.option("--diameter", type=LENGTH, help="Of the sphere, in millimetres.")
@click.option("--top", type=LENGTH, help="Its top's height over the table.  [default: diameter]")
@click.option("--check", is_flag=True, help="Only test the present calibration; change nothing.")
@click.option("--tolerance", type=LENGTH, default=0.1, show_default=True, help="Beyond the noise.")
@click.option(
    "--robot",
    "points",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Find a robot's frame instead, from the points that this file lists. Nothing moves.",
)
@state_option
@rehearse_option
@json_option
def calibrate_command(
    path: Path,
    points: Path | None,
    state: Path,
    diameter: float | None,
    top: float | None,
    check: bool,
    tolerance: float,
    rehearse: bool,
    as_json: bool,
) -> None:
    """Find the rig's geometry from a matt sphere, and save it in the config.

    Stop the daemon, and fix the sphere on the table at least 15 mm from its axis. The stages home
    and then move for many minutes: keep clear of the rig.
    """
    if points and not (diameter or top or rehearse):
        calibrate_robot(path, points, state, check=check, tolerance=tolerance, as_json=as_json)
        return
    if points or diameter is None:
        raise click.UsageError("Give the sphere's --diameter, or else --robot FILE.")
    if (hardware := load_hardware(path)) is None:
        raise InputError(f"{path} describes no rig. `beliefscan init {path}` adds one.")
    # The emulated sphere has no stand.
    radius, top = diameter / 2, diameter if rehearse else top or diameter
    if not radius < top <= hardware.envelope.height:
        raise InputError("The sphere must stand inside the envelope: check --diameter and --top.")
    sphere = Superellipsoid(np.full(3, radius), np.ones(2))
    with open_rig(hardware, rehearse=rehearse, part=sphere, off_axis=_OFF_AXIS) as rig:
        sightings = _survey(rig, radius, quick=check)
        allowed, latency = rig.noise + tolerance, rig.latency.seconds
        if rehearse:
            note(f"The real rig would take about {rig.clock.now() / 60:.0f} minutes.")
    if check:
        residual = misfit(hardware.geometry, sightings, radius, top)
        if as_json:
            print_json({"residual": residual, "allowed": allowed, "good": residual <= allowed})
        else:
            say(f"Residual {residual:.3f} mm; up to {allowed:.3f} mm is allowed.")
        if not residual <= allowed:
            raise click.ClickException("The rig has changed. Check its stages, and calibrate it.")
        return
    found = calibrate(hardware.geometry, hardware.home, sightings, radius, top)
    _report(found, latency, as_json)
    if problems := list(_problems(found, hardware, allowed)):
        raise click.ClickException("\n".join(["Nothing was saved.", *problems]))
    if rehearse:
        note("This was a rehearsal, so nothing was saved.")
        return
    backup = save_geometry(path, found.geometry)
    note(f"Saved in {path}; the old file is {backup.name}. Start the daemon again to use it.")


def save_geometry(path: Path, geometry: Geometry) -> Path:
    return update_config(path, ("hardware", "geometry"), _rounded(geometry))


def _survey(rig: Rig, radius: float, *, quick: bool) -> list[Sighting]:
    # Leaving by an exception makes the rig safe, which dying of a signal would not.
    endings = (signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in endings}
    try:
        with progress_bar("Scanning the sphere") as progress:
            rig.home()
            return survey_sphere(rig, radius, quick=quick, progress=progress)
    except DeviceError as error:
        raise click.ClickException(printable(str(error))) from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _report(found: Calibration, latency: float, as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    say(tomlkit.dumps({"hardware": {"geometry": _rounded(found.geometry)}}))
    say(f"Residual {found.residual:.3f} mm over {found.hits} hits.")
    say(
        f"Standard errors: {found.position_error:.3f} mm for the sensor's place, "
        f"{found.angle_error:.3f} degrees for its beam."
    )
    if abs(found.lag) > _NOTABLE_LAG:
        say(
            f"Readings trail the x stage by {found.lag:.2f} mm. "
            f"Add {2 * found.lag:.2f} to axes.x.backlash."
        )
    if abs(latency) > _NOTABLE_LATENCY:
        say(
            f"Sweeps were corrected for a delay of {1000 * latency:.0f} ms. Backlash in x looks "
            "the same: to measure that, calibrate once with `sweep = false`."
        )


def _problems(found: Calibration, hardware: RigSettings, allowed: float) -> Iterator[str]:
    if not found.residual <= allowed:
        yield (
            f"The residual is over {allowed:.3f} mm. Check the sphere's diameter, that it is matt "
            "and fixed, and that nothing else is on the table."
        )
        return
    for name, gain in found.gains.items():
        fault = "runs backwards" if gain < 0 else f"moves {gain:.4f} times as far as it is told"
        scale = hardware.axes[name].scale / (round(gain) if abs(gain + 1) < 0.002 else gain)
        yield f"{name} {fault}. Set axes.{name}.scale = {scale:.6g}, check its limits, and repeat."
    if found.gains.get("turn", 1) < 0:
        yield "A reversed x looks just the same: `jog --x 5` must move the sensor to its right."


def _rounded(geometry: Geometry) -> dict[str, list[float]]:
    vectors = msgspec.structs.asdict(geometry).items()
    return {key: [round(value, 6) for value in vector] for key, vector in vectors if vector}
