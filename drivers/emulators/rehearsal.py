"""An emulated rig that is built as a user's own config says, to rehearse setting it up."""

import math
import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from beliefscan.compute.errors import InputError
from beliefscan.compute.simulation import Sensor, Solid
from beliefscan.drivers.emulators.design import optics_covering
from beliefscan.drivers.emulators.rig import NETWORKED, SENSORS, STAGES, EmulatedRig
from beliefscan.drivers.sensors.gocator import GocatorOptions
from beliefscan.drivers.settings import RigSettings

_CHANNELS = {"grbl": r"[XYZABC]", "zaber": r"[1-9]\d?(\.[1-9])?"}
_USUAL_NOISE = {"hokuyo": 10.0, "gocator": 0.05, "camera": 0.3, "none": 0.3}
_STAND_INS = {"realsense": "camera"}


def rehearsal_rig(
    hardware: RigSettings, solid: Solid | None, speed: float = math.inf
) -> EmulatedRig:
    """Its `settings` are `hardware` on other ports, so no real device is opened."""
    driver = hardware.sensor.driver
    sensor = replace(hardware.sensor, driver=_STAND_INS.get(driver, driver))
    hardware = replace(hardware, sensor=sensor)
    _check_emulated(hardware)
    return EmulatedRig(
        solid,
        speed=speed,
        sensor=sensor.driver,
        noise=sensor.noise or _USUAL_NOISE.get(sensor.driver, 0.1),
        optics=_optics_of(hardware),
        adjust=partial(_on_ports_of, hardware),
    )


def _optics_of(hardware: RigSettings) -> Sensor:
    sensor, envelope, geometry = hardware.sensor, hardware.envelope, hardware.geometry
    if sensor.driver == "gocator":
        stated = GocatorOptions.of(sensor)
        return Sensor(near=stated.clearance, far=stated.clearance + stated.range)
    standoff = abs((envelope.center - geometry.sensor) @ geometry.sensor_basis()[2])
    return optics_covering(sensor.driver, float(standoff) + 1.2 * envelope.reach)


def _on_ports_of(hardware: RigSettings, design: RigSettings) -> RigSettings:
    folder = Path(design.sensor.port).parent
    controllers = {
        name: replace(controller, port=str(folder / f"controller-{number}"), baud=None)
        for number, (name, controller) in enumerate(hardware.controllers.items())
    }
    sensor = replace(hardware.sensor, port=design.sensor.port, baud=None, noise=design.sensor.noise)
    # The emulated rig has nothing where the real one has its landmarks.
    return replace(hardware, sensor=sensor, controllers=controllers, landmarks=())


def _check_emulated(hardware: RigSettings) -> None:
    stages = {controller.driver for controller in hardware.controllers.values()}
    if unknown := (stages - STAGES.keys()) | ({hardware.sensor.driver} - {*SENSORS, *NETWORKED}):
        raise InputError(f"There is no emulator for the driver {min(unknown)!r} to rehearse with.")
    for name, axis in hardware.axes.items():
        driver = hardware.controllers[axis.controller].driver
        if not re.fullmatch(_CHANNELS[driver], axis.channel):
            raise InputError(f"axes.{name}.channel: {driver} has no channel {axis.channel!r}.")
