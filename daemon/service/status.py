"""Gathers and publishes the daemon's status."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version

from beliefscan.daemon.bus.publisher import Publisher
from beliefscan.daemon.operations.robot import stands_at
from beliefscan.daemon.service.devices import Devices
from beliefscan.daemon.service.notify import notify
from beliefscan.daemon.service.state import StateMachine
from beliefscan.protocol.events import Position, Progress, Status

PROGRESS_INTERVAL = 0.2


class StatusBoard:
    """Threads post their facts in the attributes, and `publish` tells subscribers."""

    def __init__(
        self,
        publisher: Publisher,
        devices: Devices | None,
        journal_limit: int,
        save_stop: Callable[[bool], None],
    ) -> None:
        stop_devices = devices.rig.stop if devices else lambda: None
        self.machine = StateMachine(stop_devices, save_stop, self.publish)
        self.version = version("beliefscan")
        self.run: int | None = None
        self.loading: Position = {}
        self.progress: Progress | None = None
        self.objects = self.library_revision = self.journal_bytes = 0
        self.journal_warning: str | None = None
        self.counters = Counter(dict.fromkeys(("runs", "views", "faults", "refused"), 0))
        self._publisher = publisher
        self._devices = devices
        self._journal_limit = journal_limit
        self._published_at = 0.0
        self._told_systemd = ""
        self._lock = threading.Lock()

    def current(self) -> Status:
        return self._publisher.preview(self._gather())

    def publish(self) -> None:
        with self._lock:  # so that an older state cannot be sent after a newer one
            status = self._publisher.publish(self._gather())
            self._published_at = time.monotonic()
            if (line := status.fault or status.state) != self._told_systemd:
                self._told_systemd = line
                notify(STATUS=line)

    def fault(self, cause: Exception | str) -> None:
        self.counters["faults"] += 1
        self.machine.halt("fault", str(cause))

    @contextmanager
    def progress_of(
        self, task: str, check: Callable[[], None]
    ) -> Iterator[Callable[[float, float], None]]:
        """Yield a `report(done, total)` for long work. It first calls `check`, which may raise."""
        began = time.monotonic()

        def report(done: float, total: float) -> None:
            check()
            now = time.monotonic()
            left = (now - began) * (total - done) / done if done else None
            self.progress = Progress(task, float(done), float(total), left)
            if now - self._published_at > PROGRESS_INTERVAL:
                self.publish()

        try:
            yield report
        finally:
            self.progress = None

    def _gather(self) -> Status:
        position = self._devices.position if self._devices else None
        return Status(
            state=self.machine.state,
            fault=self.machine.fault,
            run=self.run,
            progress=self.progress,
            has_rig=self._devices is not None,
            homed=position is not None,
            position=position,
            at_loading=self.machine.state == "ready" and stands_at(position, self.loading),
            objects=self.objects,
            library_revision=self.library_revision,
            journal_bytes=self.journal_bytes,
            journal_limit=self._journal_limit,
            journal_warning=self.journal_warning,
            counters=dict(self.counters),
            version=self.version,
        )
