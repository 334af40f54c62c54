"""Looks for what would keep a rig from working well. Nothing moves and the laser stays off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.rig import RigModel, raster
from beliefscan.compute.rig.axes import TILT, TURN
from beliefscan.drivers.faults import DeviceError, Fault
from beliefscan.drivers.links import rivals
from beliefscan.drivers.links.serial_link import serial_ports
from beliefscan.drivers.rig.rig import Rig
from beliefscan.drivers.roles import RangeSensor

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
    if not model.reachable(np.array([settings.home]))[0]:
        text = "It is in a keep-out zone or too near the envelope, so no move could leave it."
        yield Finding("problem", "home", f"{text} Correct `home`, the zone or the geometry.")
    if model.can_move("x") and model.can_move("y"):
        turn, tilt = _level_view(model)
        inside = np.random.default_rng(0).uniform(-1, 1, (1000, 3)) * model.envelope.reach
        inside += model.envelope.center
        stops = model.geometry.aim(turn, tilt, inside[model.envelope.distance(inside) == 0])
        if (share := model.reachable(stops).mean()) < 0.97:
            text = f"The beam reaches only {share:.0%} of it: check the geometry and the limits."
            yield Finding("warning" if share else "problem", "envelope", text)


def check_devices(rig: Rig) -> Iterator[Finding]:
    """Connect to each device in turn."""
    is_port_missing = False
    for device in rig.devices:
        name = device.link.name
        if holders := rivals.holders_of(device.link.port):
            text = f"Its port is open in {', '.join(holders)}, which may take its replies."
            yield Finding("warning", name, text)
        try:
            device.connect()
        except DeviceError as error:
            is_port_missing |= error.fault in (Fault.NO_PORT, Fault.LINK_LOST)
            yield Finding("problem", name, error.detail + _other_ports(error))
            continue
        yield Finding("ok", name, device.identity)
        yield from (Finding("warning", name, advice) for advice in device.advice)
    if rivals.brltty_is_running() or (is_port_missing and rivals.brltty_is_installed()):
        yield Finding("warning", "ports", _BRLTTY)
    if rig.sensor.link.is_open:
        yield _check_range(rig.model, rig.sensor)


def _other_ports(error: DeviceError) -> str:
    ports = serial_ports() if error.fault == Fault.NO_PORT else {}
    return f". This machine has {', '.join(ports)}" if ports else ""


def _level_view(model: RigModel) -> tuple[float, float]:
    nearest = np.clip(0, *model.limits)
    return float(nearest[TURN]), float(nearest[TILT])


def _check_range(model: RigModel, sensor: RangeSensor) -> Finding:
    try:
        stops = raster(model, *_level_view(model), pitch=model.envelope.reach / 10)
    except InputError as error:
        return Finding("problem", "envelope", str(error))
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
