"""Finds the driver that a config names, among ours and those that other packages plug in."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points

from beliefscan.compute.errors import InputError
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.roles import Drive, RangeSensor, Stage
from beliefscan.drivers.settings import ControllerSettings, SensorSettings

STAGES = "beliefscan.stages"
SENSORS = "beliefscan.sensors"
_BUILT_IN = {
    STAGES: {"grbl": "stages.grbl:Grbl", "zaber": "stages.zaber:Zaber"},
    SENSORS: {
        "optoncdt": "sensors.optoncdt:OptoNcdt",
        "rf60x": "sensors.rf60x:Rf60x",
        "hokuyo": "sensors.hokuyo:Hokuyo",
        "gocator": "sensors.gocator:Gocator",
        "realsense": "sensors.realsense:RealSense",
        "camera": "emulators.camera:SimulatedCamera",
        "none": "sensors.absent:NoSensor",
    },
}


def installed_drivers(group: str) -> dict[str, EntryPoint]:
    ours = [
        EntryPoint(name, f"beliefscan.drivers.{path}", group)
        for name, path in _BUILT_IN[group].items()
    ]
    return {entry.name: entry for entry in (*entry_points(group=group), *ours)}


def make_stage(
    name: str, settings: ControllerSettings, clock: Clock, drives: Mapping[str, Drive]
) -> Stage:
    name = f"controllers.{name}"
    stage: Stage = _load(STAGES, name, settings.driver, Stage)(name, settings, clock, drives)
    return stage


def make_sensor(settings: SensorSettings, clock: Clock) -> RangeSensor:
    driver = _load(SENSORS, "sensor", settings.driver, RangeSensor)
    sensor: RangeSensor = driver("sensor", settings, clock)
    return sensor


def _load(group: str, section: str, driver: str, role: type) -> type:
    drivers = installed_drivers(group)
    if driver not in drivers:
        choices = ", ".join(sorted(drivers))
        raise InputError(f"{section}.driver: there is no {driver!r}; choose from {choices}")
    try:
        loaded = drivers[driver].load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"{section}.driver: {driver!r} cannot be loaded: {error}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, role)):
        raise InputError(f"{section}.driver: {drivers[driver].value} is not a {role.__name__}")
    return loaded
