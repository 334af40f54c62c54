"""Where a daemon keeps its state, and so where clients find it."""

import os
import socket
from pathlib import Path

STATE_VARIABLE = "BELIEFSCAN_STATE"
SERVICE_STATE = Path("/var/lib/beliefscan")
EVENTS_SOCKET = "events.sock"
COMMANDS_SOCKET = "commands.sock"


def own_state(*, simulated: bool) -> Path:
    """The user's own state folder. A simulated rig never shares a real one's."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return home / ("beliefscan-simulated" if simulated else "beliefscan")


def default_state() -> Path:
    """The state folder that is meant when none is named.

    That is $BELIEFSCAN_STATE, or else the folder of a daemon that is up, or else the first that
    exists, trying the system service's, the user's own and the simulated rig's in that order.
    """
    if named := os.environ.get(STATE_VARIABLE):
        return Path(named)
    folders = [SERVICE_STATE, own_state(simulated=False), own_state(simulated=True)]
    serving = [folder for folder in folders if is_served(folder)]
    existing = [folder for folder in folders if folder.is_dir()]
    return (serving or existing or folders[1:])[0]


def is_served(state: Path) -> bool:
    """Whether a daemon that we may use listens there. One that was killed leaves its socket."""
    return connection_error(state / COMMANDS_SOCKET) is None


def connection_error(path: Path) -> OSError | None:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except BlockingIOError:  # a daemon is there, but frozen, and its backlog is full
            return None
        except OSError as error:
            return error
    return None


def ipc_address(state: Path, name: str) -> str:
    return f"ipc://{state.absolute() / name}"
