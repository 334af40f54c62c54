"""A sensor model in a file. The one in a state folder serves every scan that states none."""

from dataclasses import asdict
from pathlib import Path

from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.daemon.config import read_toml
from beliefscan.protocol.commands import SensorErrors

SENSOR_FILE = "sensor.toml"


def sensor_of(stated: SensorErrors) -> SensorModel:
    return SensorModel(stated.noise, stated.smooth_error, stated.max_slant)


def read_sensor(path: Path) -> SensorModel:
    return sensor_of(read_toml(path, SensorErrors, "sensor model"))


def stored_sensor(state: Path) -> SensorModel | None:
    return read_sensor(state / SENSOR_FILE) if (state / SENSOR_FILE).exists() else None


def write_sensor(path: Path, sensor: SensorModel) -> None:
    """At once, since a daemon may be reading it."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_text("".join(f"{key} = {value:.4g}\n" for key, value in asdict(sensor).items()))
    draft.replace(path)
