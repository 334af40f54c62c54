"""Looks for what would keep a rig from working well. Nothing moves and the laser stays off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.rig import AXES, RigModel, facing, raster
from beliefscan.compute.rig.axes import TILT
from beliefscan.compute.rig.kinematics import beams_of
from beliefscan.compute.rig.profiles import swept_axis
from beliefscan.compute.rig.swept_fan import crossings
from beliefscan.compute.scans.sensor_model import USUAL_MAX_SLANT
from beliefscan.drivers.faults import DeviceError, Fault
from beliefscan.drivers.links import rivals
from beliefscan.drivers.links.serial_link import SerialLink, serial_ports
from beliefscan.drivers.rig.rig import Rig
from beliefscan.drivers.roles import Camera, ProfileSensor, RangeSensor

_ALL = 0.97  # of the envelope
_TILTS = 19
_BRLTTY = (
    "brltty, for braille displays, seizes CH340, CP210x and FTDI adapters. Unless you need it: "
    "sudo apt remove brltty, and plug them in again."
)


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    text: str


def check_layout(rig: Rig) -> Iterator[Finding]:
    """What can be told without opening a port."""
    model, settings = rig.model, rig.settings
    for device in (settings.sensor, *settings.controllers.values()):
        if re.fullmatch(r"/dev/tty(USB|ACM)\d+", device.port):
            advice = "This name can change at any restart: use the one in /dev/serial/by-id."
            yield Finding("warning", device.port, advice)
    if "tilt" in model.axes and not model.can_move("tilt"):
        yield Finding("warning", "axes.tilt", "It is never moved until `limits` is set.")
    if not model.can_move("turn"):
        yield Finding("warning", "axes", "With no turntable, only one side of a part shows.")
    if warning := level_beam(model):
        yield Finding("warning", "geometry.beam", warning)
    if not model.reachable(np.array([settings.home]))[0]:
        text = "It is in a keep-out zone or too near the envelope, so no move could leave it."
        yield Finding("problem", "home", f"{text} Correct `home`, the zone or the geometry.")
    if model.can_move("x") and model.can_move("y") and not rig.takes_whole_views:
        stops = model.geometry.aim(model.neutral.turn, model.neutral.tilt, _points_inside(model))
        if (share := model.reachable(stops).mean()) < _ALL:
            text = f"The beam reaches only {share:.0%} of it: check the geometry and the limits."
            yield Finding("warning" if share else "problem", "envelope", text)


def level_beam(model: RigModel) -> str | None:
    """A warning, if at no tilt the beam comes down steeply enough to read a level face."""
    low, high = model.limits[:, TILT]
    stops = np.outer(np.linspace(low, high, _TILTS), np.eye(4)[TILT])
    steepest = float(np.degrees(np.arcsin(-model.geometry.rays(stops)[1][:, 2].min())))
    if steepest > 90 - USUAL_MAX_SLANT - 0.5:
        return None
    slope = "is level" if steepest < 1 else f"comes down at only {steepest:.0f} degrees"
    return (
        f"The beam {slope}, so it cannot see the tops of flat parts, nor the holes in them. "
        "Mount the sensor to look down by 30 degrees or more, or add a tilt axis with `limits`."
    )


def check_devices(rig: Rig) -> Iterator[Finding]:
    """Connect to each device in turn."""
    is_port_missing = False
    for device in rig.devices:
        name = device.link.name
        is_serial = isinstance(device.link, SerialLink)
        if is_serial and (holders := rivals.holders_of(device.link.port)):
            text = f"Its port is open in {', '.join(holders)}, which may take its replies."
            yield Finding("warning", name, text)
        try:
            device.connect()
        except DeviceError as error:
            is_port_missing |= is_serial and error.fault in (Fault.NO_PORT, Fault.LINK_LOST)
            yield Finding(
                "problem", name, error.detail + (_other_ports(error) if is_serial else "")
            )
            continue
        yield Finding("ok", name, device.identity)
        yield from (Finding("warning", name, advice) for advice in device.advice)
    if rivals.brltty_is_running() or (is_port_missing and rivals.brltty_is_installed()):
        yield Finding("warning", "ports", _BRLTTY)
    if rig.has_sensor and rig.sensor.link.is_open:
        try:
            is_whole = isinstance(rig.sensor, Camera | ProfileSensor)
            yield (_check_field if is_whole else _check_range)(rig.model, rig.sensor)
        except InputError as error:
            yield Finding("problem", "envelope", str(error))


def _other_ports(error: DeviceError) -> str:
    ports = serial_ports() if error.fault == Fault.NO_PORT else {}
    return f". This machine has {', '.join(ports)}" if ports else ""


def _points_inside(model: RigModel) -> Floats:
    envelope = model.envelope
    points = envelope.center + np.random.default_rng(0).uniform(-1, 1, (2000, 3)) * envelope.reach
    return np.asarray(points[envelope.distance(points) == 0])


def _check_field(model: RigModel, sensor: RangeSensor) -> Finding:
    """How much of the envelope lies within a camera's picture, or a profiler's swept fan."""
    assert sensor.fan is not None
    (stop,), points = facing(model, model.neutral.turn, model.neutral.tilt), _points_inside(model)
    if isinstance(sensor, ProfileSensor):
        name = swept_axis(model)
        low, high = model.limits[:, AXES.index(name)]
        passes = [
            local[(name == "turn") | (positions >= low) & (positions <= high)] * (1, 0, 1)
            for positions, local in crossings(model, stop, name, points)
        ]
        sweep = f", swept by {name}"
    else:
        passes, sweep = [model.geometry.sensor_pose(stop).inverse().apply(points)], ""
    beams = beams_of(sensor.fan)
    slopes = beams[:, :2] / beams[:, 2:]

    def is_seen(local: Floats) -> Flags:
        across, depths = local[:, :2], local[:, 2:]
        within = (across >= depths * slopes.min(axis=0)) & (across <= depths * slopes.max(axis=0))
        return np.asarray((within & (depths >= sensor.near) & (depths <= sensor.far)).all(axis=1))

    share = np.any([is_seen(local) for local in passes], axis=0).sum() / len(points)
    text = (
        f"{share:.0%} of it lies in the sensor's field of view, from {sensor.near:.0f} to "
        f"{sensor.far:.0f} mm{sweep}."
    )
    if share >= _ALL:
        return Finding("ok", "envelope", text)
    advice = "Move the sensor, check the geometry and the limits, or make the envelope smaller."
    return Finding("warning" if share else "problem", "envelope", f"{text} {advice}")


def _check_range(model: RigModel, sensor: RangeSensor) -> Finding:
    stops = raster(model, model.neutral.turn, model.neutral.tilt, pitch=model.envelope.reach / 10)
    enter, leave = model.envelope.crossing(*model.geometry.rays(stops))
    text = (
        f"It lies {enter.min():.0f} to {leave.max():.0f} mm from the sensor, which measures "
        f"from {sensor.near:.0f} to {sensor.far:.0f} mm."
    )
    if sensor.near <= enter.min() and leave.max() <= sensor.far:
        return Finding("ok", "envelope", text)
    hopeless = sensor.far < enter.min() or leave.max() < sensor.near
    advice = "Move the sensor, or make the envelope smaller."
    return Finding("problem" if hopeless else "warning", "envelope", f"{text} {advice}")
