"""A sensor model in a file. The one in a state folder serves every scan that states none."""

from dataclasses import asdict
from pathlib import Path

from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.daemon.config import read_toml
from beliefscan.daemon.storage.durable import replace_file
from beliefscan.daemon.storage.folder import SENSOR_FILE
from beliefscan.protocol.commands import SensorErrors


def sensor_of(stated: SensorErrors) -> SensorModel:
    return SensorModel(stated.noise, stated.smooth_error, stated.max_slant)


def read_sensor(path: Path) -> SensorModel:
    return sensor_of(read_toml(path, SensorErrors, "sensor model"))


def stored_sensor(state: Path) -> SensorModel | None:
    return read_sensor(state / SENSOR_FILE) if (state / SENSOR_FILE).exists() else None


def write_sensor(path: Path, sensor: SensorModel) -> None:
    lines = (f"{key} = {value:.4g}\n" for key, value in asdict(sensor).items())
    replace_file(path, "".join(lines).encode(), 0o664)  # the daemon may be another user
