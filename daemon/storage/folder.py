"""A daemon's state folder."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from beliefscan.compute.errors import InputError
from beliefscan.daemon.storage.private import (
    make_private_file,
    make_private_folder,
    shut_out_others,
)
from beliefscan.protocol.state_folders import COMMANDS_SOCKET, EVENTS_SOCKET

LIBRARY_FILE = "library.db"
JOURNAL_FILE = "journal.db"
DRAFT_FILE = "lesson.draft"
KEYS_FILE = "keys.json"
LOCK_FILE = "daemon.lock"
REACHED_FILE = "journal.reached"
SENSOR_FILE = "sensor.toml"
STOP_FILE = "stop.latch"
MAX_SOCKET_PATH = 107
_OUR_NAMES = (
    *(LIBRARY_FILE, JOURNAL_FILE, REACHED_FILE, DRAFT_FILE, KEYS_FILE, LOCK_FILE, STOP_FILE),
    *(SENSOR_FILE, EVENTS_SOCKET, COMMANDS_SOCKET),
)


class AlreadyServedError(OSError):
    """Another daemon holds the folder."""


@contextmanager
def hold(state: Path) -> Iterator[None]:
    """Be the folder's only daemon. A second bind would silently take over the first's sockets."""
    if len(os.fsencode(state.absolute() / COMMANDS_SOCKET)) > MAX_SOCKET_PATH:
        raise InputError(
            f"The path of {state / COMMANDS_SOCKET} is longer than the {MAX_SOCKET_PATH} bytes "
            "that a socket's may be. Name a shorter folder with --state."
        )
    with lock(state):
        _keep_private(state)
        try:
            yield
        finally:
            for name in (EVENTS_SOCKET, COMMANDS_SOCKET):
                (state / name).unlink(missing_ok=True)


@contextmanager
def lock(state: Path) -> Iterator[None]:
    """Keep any other daemon out of the folder, which is made if need be."""
    make_private_folder(state)
    make_private_file(state / LOCK_FILE)
    with (state / LOCK_FILE).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyServedError(
                f"Another daemon is serving {state}. End it, or name another folder with --state."
            ) from None
        yield


def _keep_private(state: Path) -> None:
    """Close what was copied in, or made by hand. A folder that has other uses keeps its mode."""
    entries = list(state.iterdir())
    ours = [path for path in entries if path.name.startswith(_OUR_NAMES)]
    is_ours = ours == entries and not state.stat().st_mode & stat.S_ISVTX  # unlike /tmp
    for path in [*ours, state] if is_ours else ours:
        shut_out_others(path)
