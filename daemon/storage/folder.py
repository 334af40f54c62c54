"""A daemon's state folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from beliefscan.compute.errors import InputError
from beliefscan.protocol.state_folders import COMMANDS_SOCKET, EVENTS_SOCKET

LIBRARY_FILE = "library.db"
JOURNAL_FILE = "journal.db"
DRAFT_FILE = "lesson.draft"
KEYS_FILE = "keys.json"
LOCK_FILE = "daemon.lock"
MAX_SOCKET_PATH = 107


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
    state.mkdir(mode=0o770, parents=True, exist_ok=True)
    with (state / LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyServedError(
                f"Another daemon is serving {state}. End it, or name another folder with --state."
            ) from None
        for name in (LIBRARY_FILE, JOURNAL_FILE):
            if not (state / name).exists():
                (state / name).touch(0o660)  # SQLite would keep the operators' group from writing
        try:
            yield
        finally:
            for name in (EVENTS_SOCKET, COMMANDS_SOCKET):
                (state / name).unlink(missing_ok=True)
