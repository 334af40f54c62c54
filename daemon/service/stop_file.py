"""Keeps a stop through a restart of the daemon."""

import os
import threading
from pathlib import Path

import structlog

from beliefscan.daemon.storage.folder import STOP_FILE

_STOPPED, _CLEAR = b"stopped\n", b"clear  \n"

log = structlog.get_logger()


def is_stopped(state: Path) -> bool:
    """Whether a stop awaits its reset in that state folder. A damaged file counts as a stop."""
    try:
        return (state / STOP_FILE).read_bytes()[: len(_CLEAR)] not in (b"", _CLEAR)
    except FileNotFoundError:
        return False


class StopFile:
    """A word that is overwritten in place, which takes no new space and does not wait for the disk.

    That outlasts the process at once, and a power cut once `step` has run.

    Attributes:
        was_stopped: What an earlier daemon left.
    """

    def __init__(self, state: Path) -> None:
        self._file = os.open(state / STOP_FILE, os.O_RDWR | os.O_CREAT, 0o660)
        self._unsynced = threading.Event()
        self.was_stopped = is_stopped(state)
        self.save(self.was_stopped)

    def save(self, stopped: bool) -> None:
        try:
            os.pwrite(self._file, _STOPPED if stopped else _CLEAR, 0)
        except OSError as error:
            _complain(error)
        self._unsynced.set()

    def step(self, timeout: float) -> None:
        if self._unsynced.wait(timeout):
            self._unsynced.clear()
            try:
                os.fsync(self._file)
            except OSError as error:
                _complain(error)

    def close(self) -> None:
        os.close(self._file)


def _complain(error: OSError) -> None:
    log.error("a stop or a reset may not outlast a restart", file=STOP_FILE, cause=error.strerror)
