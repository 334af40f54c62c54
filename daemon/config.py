"""The config file. Every key has a default but those that describe the hardware."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta

from beliefscan.compute.errors import InputError
from beliefscan.compute.rig.axes import Finite, Positive, Settings
from beliefscan.daemon.bus.settings import BusSettings
from beliefscan.daemon.logs import LogSettings
from beliefscan.drivers.settings import RigSettings, Text
from beliefscan.protocol.commands import Orientation, Placement

MAX_CONFIG_BYTES = 2**20

T = TypeVar("T")


class ScanSettings(Settings, frozen=True, kw_only=True):
    """How the daemon looks at a part when it drives a run.

    Attributes:
        pitch: Millimetres between the rays of a raster.
        step: Degrees that the fixed plan turns the table between views.
        tilt: The fixed plan's tilt; by default the one within limits that is nearest to 0.
        max_views: Where a run that is still not sure gives up.
        confidence: The belief that a verdict needs.
        pick_sigma: The error of a pick frame, in mm, down to which a run goes on looking.
    """

    pitch: Positive = 3.0
    step: Annotated[float, Meta(ge=1, le=180)] = 40.0
    tilt: Finite | None = None
    max_views: Annotated[int, Meta(ge=1, le=1000)] = 9
    confidence: Annotated[float, Meta(gt=0.5, lt=1)] = 0.99
    pick_sigma: Positive = 0.2


class SceneSettings(Settings, frozen=True, kw_only=True):
    """`background` names a scan of the empty rig, which is taken out of submitted scenes."""

    background: Text
    units: Literal["mm", "m"] | None = None


class RobotSettings(Placement, frozen=True):
    """From the table's frame to the robot's.

    Attributes:
        turn: With `tilt`, where the table stands for this to hold; by default as for loading.
        orientation: What pick frames are turned nearest to; by default straight onto the table.
    """

    turn: Finite | None = None
    tilt: Finite | None = None
    orientation: Orientation | None = None


class JournalSettings(Settings, frozen=True, kw_only=True):
    limit_mb: Annotated[float, Meta(ge=1, le=1e9)] = 2000.0

    @property
    def limit(self) -> int:
        return round(self.limit_mb * 1e6)


class Config(Settings, frozen=True, kw_only=True):
    """A whole file. With no `hardware` the daemon recognises only scans that are submitted.

    Attributes:
        name: Names the rig in every message.
        robot: The frame in which poses are published.
    """

    name: Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,100}\Z")] = "rig"
    hardware: RigSettings | None = None
    scan: ScanSettings = ScanSettings()
    scene: SceneSettings | None = None
    robot: RobotSettings | None = None
    journal: JournalSettings = JournalSettings()
    bus: BusSettings = BusSettings()
    log: LogSettings = LogSettings()


def read_toml(path: Path, kind: type[T], noun: str) -> T:
    """Read and check a file that people write. Errors name the file and the key."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise ValueError(f"it is larger than any {noun}; check the path")
        return msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), kind)
    except OSError as error:
        raise InputError(f"Cannot read the {noun} {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {_in_toml_terms(str(error))}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def load_config(path: Path) -> Config:
    config = read_toml(path, Config, "config")
    if config.scene is None:
        return config
    background = path.parent / Path(config.scene.background).expanduser()
    scene = msgspec.structs.replace(config.scene, background=str(background))
    return msgspec.structs.replace(config, scene=scene)


def _in_toml_terms(message: str) -> str:
    problem, _, key = message.partition(" - at `")
    problem = problem.removeprefix("Object contains ").removeprefix("Object ")
    if "matching regex" in problem:
        problem = "must be a short line of text, and not empty"
    key = key.replace("key` in `", "").strip("$.`")
    return (f"{key}: " if key else "") + problem.replace(" field `", " key `")
