"""Keeps a stop through a restart of the daemon."""

import os
import threading
from pathlib import Path

import structlog

from beliefscan.daemon.storage.folder import STOP_FILE

_STOPPED, _CLEAR = b"stopped\n", b"clear  \n"

log = structlog.get_logger()


class StopFile:
    """A word that is overwritten in place, which takes no new space and does not wait for the disk.

    That outlasts the process at once, and a power cut once `step` has run.

    Attributes:
        was_stopped: What an earlier daemon left. A damaged file counts as a stop.
    """

    def __init__(self, state: Path) -> None:
        self._file = os.open(state / STOP_FILE, os.O_RDWR | os.O_CREAT, 0o660)
        self._unsynced = threading.Event()
        self.was_stopped = os.pread(self._file, len(_CLEAR), 0) not in (b"", _CLEAR)
        self.save(self.was_stopped)

    def save(self, is_stopped: bool) -> None:
        try:
            os.pwrite(self._file, _STOPPED if is_stopped else _CLEAR, 0)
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
