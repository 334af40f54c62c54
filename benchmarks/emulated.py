"""The real daemon and drivers on an emulated rig, in this process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.recognition import Library
from beliefscan.daemon.config import Config
from beliefscan.daemon.logs import LogSettings, set_up_logging
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.storage.folder import LIBRARY_FILE
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.protocol import Client, commands


def store_library(state: Path, library: Library, meshes: Mapping[str, Mesh]) -> None:
    file = LibraryFile(state / LIBRARY_FILE, create=True)
    for known in library.objects:
        file.add(known, meshes[known.name])


@contextmanager
def served(state: Path, emulated: EmulatedRig, config: Config | None = None) -> Iterator[Client]:
    """The client of a real daemon in this process, which drives an emulated rig."""
    set_up_logging(LogSettings(level="error"))
    with Service(config or Config(), state, emulated), Client(state, timeout=300) as client:
        client.wait_until_started()
        yield client


def rig_seconds(emulated: EmulatedRig, client: Client, command: commands.Work):
    """The rig time of a command from the loading position, and its done event."""
    if client.status().state == "fault":  # as after a part that overhung
        client.call(commands.Reset())
    client.move(turn=0, tilt=0, x=0, y=0)
    began = emulated.clock.now()
    done = client.call(command)
    return emulated.clock.now() - began, done
