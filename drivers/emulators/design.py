"""The settings of a plausible rig that is big enough for given parts."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.rig import AXES, AxisName, Envelope, Geometry
from beliefscan.compute.simulation import ROUGH, Sensor, Solid, as_mesh
from beliefscan.drivers.emulators.world import resting
from beliefscan.drivers.sensors.optoncdt_wire import RANGE_START
from beliefscan.drivers.settings import (
    AxisSettings,
    ControllerSettings,
    RigSettings,
    SensorSettings,
)

_LEAST_RADIUS, _LEAST_HEIGHT, _LARGEST_REACH = 40.0, 68.0, 1000.0
USUAL_NOISE = 0.2  # mm
_MARGIN = 1.08
_SPANS = (200, 500)
_LOOKING_DOWN = math.radians(20)
_LOOKING_DOWN_UNTILTED = math.radians(35)  # where no tilt stage can show a part's top
CAMERAS = ("camera", "none")
# A Gocator 2340's range, and the reach of the largest envelope that it covers.
_PROFILER, _PROFILER_REACH = Sensor(near=190, far=400, steepest=80), 60.0
_PROFILER_WIDTH, _PROFILER_BASELINE = 0.485, 0.25  # of `far`
_CAMERA_STANDOFF = 6.0  # times the envelope's reach
_TILT_LIMITS = (-20.0, 60.0)
_CHANNELS: dict[str, dict[AxisName, str]] = {
    "grbl": {"x": "X", "y": "Y", "turn": "A", "tilt": "B"},
    "zaber": {"x": "1.1", "y": "1.2", "turn": "2", "tilt": "3"},
}
_SCALES = {"grbl": 1.0, "zaber": 4000.0}


def envelope_for(solids: Iterable[Solid]) -> Envelope:
    """Holds the demo objects, and each of the solids as it rests on the table."""
    radius, height = _LEAST_RADIUS, _LEAST_HEIGHT
    for solid in solids:
        x, y, z = as_mesh(resting(solid)).vertices.T
        radius = max(radius, _MARGIN * float(np.hypot(x, y).max()))
        height = max(height, _MARGIN * float(z.max()))
    envelope = Envelope(radius=radius, height=height)
    if envelope.reach > _LARGEST_REACH:
        raise InputError(
            f"the part is {2 * envelope.reach:.0f} mm across, too large for the emulated rig: "
            "check its units"
        )
    return envelope


def optics_for(driver: str, envelope: Envelope) -> Sensor:
    """The range of the smallest sensor that sees the whole envelope."""
    if driver == "gocator":
        scale = max(envelope.reach / _PROFILER_REACH, 1)
        return replace(_PROFILER, near=scale * _PROFILER.near, far=scale * _PROFILER.far)
    if driver in CAMERAS:
        return optics_covering(driver, (_CAMERA_STANDOFF + 3) * envelope.reach)
    needed = 2.2 * envelope.reach
    return _optics(driver, next((s for s in _SPANS if s >= needed), math.ceil(needed)))


def optics_covering(driver: str, distance: float) -> Sensor:
    """The range of the smallest sensor that measures so far."""
    if driver in CAMERAS:
        return replace(ROUGH, near=distance / 4, far=distance)
    spans = (span for span, near in RANGE_START.items() if near + span >= distance)
    return _optics(driver, next(spans, math.ceil(distance)))


def baseline_for(driver: str, geometry: Geometry, optics: Sensor) -> tuple[float, float, float]:
    """From the laser to the receiver, in the rig frame. A profiler's lies off its fan's plane."""
    x, y, z = -geometry.sensor_axes()[1] * _PROFILER_BASELINE * optics.far * (driver == "gocator")
    return x, y, z


def _optics(driver: str, span: int) -> Sensor:
    if driver == "hokuyo":
        return Sensor(near=20, far=5600)
    near = RANGE_START.get(span, 0.0)
    return Sensor(near=near, far=near + span)


def design_rig(
    folder: Path,
    envelope: Envelope,
    sensor: str,
    noise: float,
    controllers: Mapping[str, Collection[AxisName]],
) -> RigSettings:
    """A rig whose sensor looks a little downward, and whose table tilts about the part's middle.

    Args:
        folder: Where the ports' names lie.
        controllers: The axes of each, under its driver's name.
    """
    optics, axes = optics_for(sensor, envelope), {*chain(*controllers.values())}
    standoff = envelope.reach + max(optics.near + 10, 70)
    down, right, options = _LOOKING_DOWN, None, {}
    if sensor == "hokuyo":
        standoff += envelope.reach
    elif sensor in CAMERAS:
        standoff = _CAMERA_STANDOFF * envelope.reach
    elif sensor == "gocator":
        standoff, right = (optics.near + optics.far) / 2, None if "y" in axes else (0.0, 0.0, 1.0)
        options = {"clearance": optics.near, "range": optics.far - optics.near}
        options["width"] = _PROFILER_WIDTH * optics.far
    if sensor in (*CAMERAS, "gocator") and "tilt" not in axes:
        down = _LOOKING_DOWN_UNTILTED
    # No sensor is finer than the steps that it reports in.
    noise = max(noise, 0.5 if sensor == "hokuyo" else 0.01)
    beam = np.array([0, math.cos(down), -math.sin(down)])
    geometry = Geometry(
        sensor=tuple((envelope.center - standoff * beam).tolist()),
        beam=tuple(beam.tolist()),
        right=right,
        y_travel=(0.0, math.sin(down), math.cos(down)),
        tilt_pivot=tuple(envelope.center.tolist()),
    )
    return RigSettings(
        sensor=SensorSettings(
            driver=sensor, port=str(folder / "sensor"), noise=noise, options={**options}
        ),
        controllers={
            driver: ControllerSettings(driver=driver, port=str(folder / driver))
            for driver in controllers
        },
        axes={
            name: _axis(name, driver, math.ceil(envelope.reach + 15))
            for driver, names in controllers.items()
            for name in names
        },
        geometry=geometry,
        envelope=envelope,
    )


def settings_for(solids: Iterable[Solid]) -> RigSettings:
    """The usual emulated rig, big enough for the solids however they lie. It has no ports."""
    sizes = [float(np.linalg.norm(np.ptp(as_mesh(one).vertices, axis=0))) for one in solids]
    size = _MARGIN * max(sizes, default=0.0)
    envelope = Envelope(radius=max(_LEAST_RADIUS, size / 2), height=max(_LEAST_HEIGHT, size))
    return design_rig(Path(), envelope, "optoncdt", USUAL_NOISE, {"grbl": AXES})


def _axis(name: AxisName, driver: str, travel: float) -> AxisSettings:
    limits, speed, acceleration, settle = {
        "turn": (None, 90.0, 360.0, 0.1),
        "tilt": (_TILT_LIMITS, 45.0, 180.0, 0.1),
    }.get(name, ((-travel, travel), 80.0, 800.0, 0.05))
    return AxisSettings(
        controller=driver,
        channel=_CHANNELS[driver][name],
        scale=_SCALES[driver],
        limits=limits,
        speed=speed,
        acceleration=acceleration,
        settle=settle,
    )
