"""`beliefscan run`."""

import math
import os
import queue
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import click
from msgspec.structs import replace

from beliefscan.compute.errors import InputError
from beliefscan.compute.simulation import DEMO_OBJECTS, Solid
from beliefscan.daemon.bus.admission import raise_descriptor_limit
from beliefscan.daemon.cli.place import simulated_mesh
from beliefscan.daemon.config import Config, load_config
from beliefscan.daemon.logs import set_up_logging
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.emulators.rehearsal import rehearsal_rig
from beliefscan.drivers.emulators.rig import NETWORKED, SENSORS
from beliefscan.drivers.files import MILLIMETRES_PER
from beliefscan.protocol.state_folders import STATE_VARIABLE, own_state

# A stop passes through few threads, and each may wait this long for the interpreter.
THREAD_SWITCH_INTERVAL = 0.001


@click.command("run")
@click.option("--config", "config_path", type=click.Path(path_type=Path), help="A TOML file.")
@click.option(
    "--simulate",
    metavar="OBJECT",
    help=f"Emulate a rig with this on its table: a mesh file, {', '.join(DEMO_OBJECTS)} or empty.",
)
@click.option(
    "--rehearse",
    is_flag=True,
    help="Emulate the config's own rig, and open no real port. --simulate says what is on it.",
)
@click.option(
    "--sensor-driver",
    type=click.Choice([*SENSORS, *NETWORKED]),
    help="The simulated rig's sensor; `camera` is a rough 3D camera.  [default: optoncdt]",
)
@click.option("--units", type=click.Choice(list(MILLIMETRES_PER)), help="Of the simulated mesh.")
@click.option(
    "--speed",
    type=click.FloatRange(0.1),
    default=math.inf,
    help="How much faster than life the emulated rig runs.  [default: as fast as it can]",
)
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    envvar=STATE_VARIABLE,
    metavar="DIR",
    help="Holds the library, the journal and the sockets.  [default: under ~/.local/state]",
)
@click.option("--quiet", is_flag=True, help="Log only warnings and errors.")
def run_command(
    config_path: Path | None,
    simulate: str | None,
    rehearse: bool,
    sensor_driver: str | None,
    units: str | None,
    speed: float,
    state: Path | None,
    quiet: bool,
) -> None:
    """Run the daemon until Ctrl-C or SIGTERM.

    With neither --simulate nor hardware in its config, it recognises what clients submit.
    """
    if sensor_driver and (rehearse or simulate is None):
        raise InputError("--sensor-driver goes with --simulate alone. A config names its own.")
    config = load_config(config_path) if config_path else Config()
    set_up_logging(replace(config.log, level="warning") if quiet else config.log)
    state = state or own_state(simulated=rehearse or simulate is not None)
    emulation: AbstractContextManager[EmulatedRig | None] = nullcontext()
    if rehearse:
        if config.hardware is None:
            raise InputError("--rehearse needs a --config that describes a rig; `init` writes one.")
        emulation = rehearsal_rig(config.hardware, _solid(simulate or "lemon", units), speed)
    elif simulate is not None:
        emulation = EmulatedRig(
            _solid(simulate, units),
            fits=DEMO_OBJECTS.values(),
            speed=speed,
            sensor=sensor_driver or "optoncdt",
        )
    os.umask(0o007)
    raise_descriptor_limit()
    sys.setswitchinterval(THREAD_SWITCH_INTERVAL)
    endings = _catch_endings()
    with emulation as emulated, Service(config, state, emulated) as service:
        service.wait(endings)


def _catch_endings() -> queue.SimpleQueue[int]:
    """From now on, signals that would kill us wait in the queue, so that the rig is made safe."""
    endings: queue.SimpleQueue[int] = queue.SimpleQueue()
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if ending != signal.SIGHUP or signal.getsignal(ending) != signal.SIG_IGN:  # nohup
            signal.signal(ending, lambda number, _: endings.put(number))
    return endings


def _solid(name: str, units: str | None) -> Solid | None:
    if name in DEMO_OBJECTS or name == "empty":
        return DEMO_OBJECTS.get(name)
    if not Path(name).is_file():
        raise InputError(f"{name} is neither a mesh file nor one of {', '.join(DEMO_OBJECTS)}.")
    return simulated_mesh(name, units)
