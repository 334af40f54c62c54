"""`beliefscan calibrate`."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import click
import msgspec
import numpy as np
import tomlkit
from click.core import ParameterSource

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.rig import Geometry, facing
from beliefscan.compute.rig.calibration import Calibration, calibrate, misfit
from beliefscan.compute.simulation import Solid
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
from beliefscan.daemon.operations.calibration import (
    CalibrationScans,
    Cloud,
    scans_of_part,
    scans_of_sphere,
)
from beliefscan.daemon.service.stop_file import is_stopped
from beliefscan.daemon.storage.folder import LIBRARY_FILE
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.faults import DeviceError
from beliefscan.drivers.files import ReadOptions, read_file
from beliefscan.drivers.rig import Rig
from beliefscan.drivers.rig.scanning import Progress
from beliefscan.drivers.rig.sphere_views import scan_sphere, take_clouds
from beliefscan.drivers.roles import Camera, ProfileSensor
from beliefscan.drivers.settings import MAX_LATENCY, RigSettings
from beliefscan.protocol.state_folders import SERVICE_STATE, STATE_VARIABLE, own_state

LENGTH = click.FloatRange(0, 1000, min_open=True)
_NOTABLE_LAG = 0.05  # mm
_NOTABLE_LATENCY = 0.002  # seconds
_OFF_AXIS = 15.0  # mm


@click.command("calibrate")
@config_option
@click.option("--diameter", type=LENGTH, help="Of the sphere, in millimetres.")
@click.option("--top", type=LENGTH, help="Its top's height over the table.  [default: diameter]")
@click.option("--part", metavar="NAME", help="With a camera: look at this taught part instead.")
@click.option(
    "--view",
    "views",
    type=(click.FloatRange(-3600, 3600), click.Path(path_type=Path)),
    multiple=True,
    metavar="TURN FILE",
    help="With no sensor of the rig's own: your camera's scan at that turn. Give four or more.",
)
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
    part: str | None,
    views: Sequence[tuple[float, Path]],
    check: bool,
    tolerance: float,
    rehearse: bool,
    as_json: bool,
) -> None:
    """Find the rig's geometry from a matt sphere, and save it in the config.

    End the daemon, and fix the sphere on the table at least 15 mm from its axis. The stages home
    and then move for up to many minutes: keep clear of the rig.
    """
    if points and not (diameter or top or part or views or rehearse):
        calibrate_robot(path, points, state, check=check, tolerance=tolerance, as_json=as_json)
        return
    if points or bool(diameter) == bool(part) or (part and top):
        raise click.UsageError("Give the sphere's --diameter, or --part NAME, or --robot FILE.")
    if (hardware := load_hardware(path)) is None:
        raise InputError(f"{path} describes no rig. `beliefscan init {path}` adds one.")
    solid: Solid
    of_clouds: Callable[[Sequence[Cloud]], CalibrationScans]
    if diameter:
        # The emulated sphere has no stand.
        radius, top = diameter / 2, diameter if rehearse else top or diameter
        if not radius < top <= hardware.envelope.height:
            raise InputError(
                "The sphere must stand inside the envelope: check --diameter and --top."
            )
        solid = Superellipsoid(np.full(3, radius), np.ones(2))
        of_clouds = partial(scans_of_sphere, hardware.model(), radius=radius, top=top)
    else:
        library = LibraryFile(state / LIBRARY_FILE)
        known = library.load()[library.entry(part or "").name]
        solid, of_clouds = known.mesh(), partial(scans_of_part, hardware.model(), known=known)

    if not (rehearse or views):
        _refuse_if_stopped(state)
    with open_rig(hardware, rehearse=rehearse, part=solid, off_axis=_OFF_AXIS) as rig:
        is_camera = isinstance(rig.sensor, Camera) or not rig.has_sensor
        if views and rig.has_sensor:
            raise InputError("This rig takes its own views. Leave --view out.")
        if not (views or rig.has_sensor):
            raise InputError("This rig has no sensor. Give your camera's scans: --view TURN FILE.")
        if part and not is_camera:
            raise InputError("Only a camera is calibrated on a part. Give a sphere's --diameter.")
        if views:
            scans = of_clouds([_read_cloud(rig, turn, file) for turn, file in views])
        elif is_camera:
            with _homed(rig) as progress:
                clouds = take_clouds(rig, quick=check, progress=progress)
            scans = of_clouds(clouds)
        else:
            assert top is not None
            with _homed(rig) as progress:
                scans = CalibrationScans(
                    scan_sphere(rig, radius, quick=check, progress=progress), radius, top
                )
        # Until a camera has been calibrated, its smooth error is not known.
        is_unknown = is_camera and hardware.sensor.smooth_error is None
        allowed = rig.error * (2 if is_unknown else 1) + tolerance
        if rehearse:
            note(f"The real rig would take about {max(rig.clock.now() / 60, 1):.0f} min.")
    seen = scans.sightings, scans.radius, scans.top
    if check:
        residual = misfit(hardware.geometry, *seen)
        if as_json:
            print_json({"residual": residual, "allowed": allowed, "good": residual <= allowed})
        else:
            say(f"Residual {residual:.3f} mm; up to {allowed:.3f} mm is allowed.")
        if not residual <= allowed:
            raise click.ClickException("The rig has changed. Check its stages, and calibrate it.")
        return
    found = calibrate(hardware.geometry, hardware.home, *seen)
    found = replace(found, sensor=scans.sensor or found.sensor)
    tables: dict[str, object] = {"geometry": _rounded(found.geometry)}
    if is_camera and found.sensor:
        tables["sensor"] = {key: round(value, 3) for key, value in asdict(found.sensor).items()}
    elif isinstance(rig.sensor, ProfileSensor) and not hardware.sensor.encoder:
        tables["sensor"] = {"latency": round(hardware.sensor.latency + found.delay, 5)}
    _report(found, tables, 0.0 if rig.takes_whole_views else rig.latency.seconds, as_json)
    if problems := list(_problems(found, hardware, allowed)):
        raise click.ClickException("\n".join(["Nothing was saved.", *problems]))
    if rehearse:
        note("This was a rehearsal, so nothing was saved.")
        return
    backup = update_config(path, ("hardware",), tables)
    note(f"Saved in {path}; the old file is {backup.name}. Start the daemon again to use it.")


def _refuse_if_stopped(state: Path) -> None:
    """Unless the state folder is named, either of a real rig's usual ones may hold the latch."""
    source = click.get_current_context().get_parameter_source("state")
    is_named = source is not ParameterSource.DEFAULT or os.environ.get(STATE_VARIABLE)
    for folder in (state,) if is_named else (SERVICE_STATE, own_state(simulated=False)):
        try:
            stopped = is_stopped(folder)
        except PermissionError:
            raise InputError(
                f"You may not read {folder}, which says whether the rig was stopped. Join the "
                "group that owns it, or name this rig's folder with --state."
            ) from None
        if stopped:
            raise click.ClickException(
                f"The rig was stopped, so nothing may move. Start its daemon (of {folder}), run "
                "`beliefscan reset`, end the daemon, and calibrate again."
            )


@contextmanager
def _homed(rig: Rig) -> Iterator[Progress]:
    # Leaving by an exception makes the rig safe, which dying of a signal would not.
    endings = (signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in endings}
    try:
        with progress_bar("Scanning") as progress:
            rig.home()
            yield progress
    except DeviceError as error:
        raise click.ClickException(printable(str(error))) from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _read_cloud(rig: Rig, turn: float, file: Path) -> Cloud:
    points = read_file(file, ReadOptions(scene=True, sensor=(0, 0, 0))).scan().points
    return facing(rig.model, turn, rig.model.neutral.tilt)[0], points[points.any(axis=1)]


def _report(found: Calibration, tables: dict[str, object], latency: float, as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    say(tomlkit.dumps({"hardware": tables}))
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
        if found.geometry.right:
            yield "Check also that `right` in [hardware.geometry] does not point the other way."
        return
    for name, gain in found.gains.items():
        fault = "runs backwards" if gain < 0 else f"moves {gain:.4f} times as far as it is told"
        scale = hardware.axes[name].scale / (round(gain) if abs(gain + 1) < 0.002 else gain)
        yield f"{name} {fault}. Set axes.{name}.scale = {scale:.6g}, check its limits, and repeat."
    if found.gains.get("turn", 1) < 0:
        if "x" in hardware.axes:
            yield "A reversed x looks just the same: `jog --x 5` must move the sensor to its right."
        elif found.geometry.right:
            yield (
                "A profiler's `right` that points the other way looks just the same. If "
                "`jog --turn 10` turns the table anticlockwise, seen from above, negate `right`."
            )
    if abs(hardware.sensor.latency + found.delay) > MAX_LATENCY:
        yield f"Profiles arrive over {MAX_LATENCY} s late. Check the network, or wire an encoder."


def _rounded(geometry: Geometry) -> dict[str, list[float]]:
    vectors = msgspec.structs.asdict(geometry).items()
    return {key: [round(value, 6) + 0.0 for value in vector] for key, vector in vectors if vector}
