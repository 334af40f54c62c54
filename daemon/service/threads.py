"""The daemon's threads, each of which shows that it is making progress."""

import threading
import time
from collections.abc import Callable

import structlog

WAIT = 0.1

log = structlog.get_logger()


class Pulse:
    """A sign of progress. A thread that gives none for `patience` seconds counts as stalled."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.beat()

    def beat(self) -> None:
        self._last = time.monotonic()

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() - self._last > self._patience


class Loop:
    """A thread that calls `step(timeout)` until it is closed. A step may wait so long for work.

    Attributes:
        error: What killed the thread, if anything did.
    """

    def __init__(self, name: str, step: Callable[[float], None], pulse: Pulse) -> None:
        self.name = name
        self.pulse = pulse
        self.error: Exception | None = None
        self._step = step
        self._closing = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def close(self, timeout: float = 10.0) -> None:
        """End after one more whole step, which sees all that was done before this call."""
        self._closing = True
        self._thread.join(timeout)
        if self._thread.is_alive():
            log.error("thread will not end", thread=self.name)

    def _run(self) -> None:
        is_last = False
        try:
            while not is_last:
                is_last = self._closing
                self._step(0 if is_last else WAIT)
                self.pulse.beat()
        except Exception as error:
            self.error = error
