"""What the commands that open a rig's ports themselves have in common."""

import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import tomlkit

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.service import CONFIG
from beliefscan.daemon.config import load_config
from beliefscan.daemon.logs import set_up_logging
from beliefscan.daemon.storage.durable import replace_file
from beliefscan.drivers.rig import Rig
from beliefscan.drivers.settings import RigSettings

if TYPE_CHECKING:
    from beliefscan.compute.simulation import Solid

LOCAL_CONFIG = Path("beliefscan.toml")
SERVICE_CONFIG = Path("/", CONFIG)


def usual_config() -> Path:
    return SERVICE_CONFIG if SERVICE_CONFIG.exists() and not LOCAL_CONFIG.exists() else LOCAL_CONFIG


def load_hardware(path: Path) -> RigSettings | None:
    """The rig that a config describes. Its drivers' logs are sent to stderr."""
    if not path.exists():
        raise InputError(f"There is no {path}. Name one with --config, or run `beliefscan init`.")
    config = load_config(path)
    set_up_logging(config.log)
    return config.hardware


def update_config(path: Path, table: Sequence[str], values: Mapping[str, object]) -> Path:
    """Change only these keys of a table or its tables, at once. Returns the old file's copy."""
    path = path.resolve()
    old, mode = path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
    document = tomlkit.parse(old.decode("utf-8-sig"))
    inner: Any = document
    for key in table:
        inner = inner.setdefault(key, tomlkit.table())
    for key, value in values.items():
        if isinstance(value, Mapping):
            inner.setdefault(key, tomlkit.table()).update(value)
        else:
            inner[key] = value
    backup = path.with_name(f"{path.name}.bak")
    replace_file(backup, old, mode)
    replace_file(path, tomlkit.dumps(document).encode(), mode)
    return backup


@contextmanager
def open_rig(
    hardware: RigSettings, *, rehearse: bool, part: "Solid | None" = None, off_axis: float = 0.0
) -> Iterator[Rig]:
    """The real rig or, to rehearse, an emulated one with a part so far from the table's axis."""
    if not rehearse:
        with Rig(hardware) as rig:
            yield rig
        return
    from beliefscan.drivers.emulators.rehearsal import rehearsal_rig  # brings in Numba

    with rehearsal_rig(hardware, part) as emulated, Rig(emulated.settings, emulated.clock) as rig:
        emulated.nudge(off_axis)
        yield rig


rehearse_option = click.option(
    "--rehearse", is_flag=True, help="Use emulators of the config's devices; open no real port."
)
config_option = click.option(
    "--config",
    "path",
    type=click.Path(path_type=Path),
    default=usual_config,
    metavar="FILE",
    help=f"The rig's config.  [default: ./{LOCAL_CONFIG}, or else the service's]",
)
