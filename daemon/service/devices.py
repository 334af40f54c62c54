"""The thread that owns the serial devices."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from beliefscan.daemon.service.threads import Pulse
from beliefscan.drivers.faults import DeviceError
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.rig import Rig
from beliefscan.protocol.events import Position

T = TypeVar("T")
TEND_INTERVAL = 1.0


class PulsingClock:
    """A clock that beats whenever a driver waits on it, as drivers do all through a long move."""

    def __init__(self, clock: Clock, pulse: Pulse) -> None:
        self._clock = clock
        self._pulse = pulse
        self.now = clock.now

    def sleep(self, seconds: float) -> None:
        self._pulse.beat()
        self._clock.sleep(seconds)

    def wait_readable(self, descriptor: int, timeout: float) -> bool:
        self._pulse.beat()
        return self._clock.wait_readable(descriptor, timeout)


class Devices:
    """Runs calls on the rig one after another, and checks on it between them.

    Args:
        caller: The pulse of the thread that waits for results; waiting on the rig is progress.
        on_fault: Told of a device that fails while idle.
    """

    def __init__(self, rig: Rig, caller: Pulse, on_fault: Callable[[DeviceError], None]) -> None:
        self.rig = rig
        self._caller = caller
        self._on_fault = on_fault
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._used_at = time.monotonic()

    @property
    def position(self) -> Position | None:
        """Where the axes that the rig has stand, if that is known."""
        if (position := self.rig.position) is None:
            return None
        return {axis: float(getattr(position, axis)) for axis in self.rig.settings.axes}

    def begin(self, call: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._calls.put((future, call))
        return future

    def result(self, future: Future[T]) -> T:
        while not wait([future], timeout=1).done:
            self._caller.beat()
        return future.result()

    def do(self, call: Callable[[], T]) -> T:
        return self.result(self.begin(call))

    def step(self, timeout: float) -> None:
        try:
            future, call = self._calls.get(timeout=timeout)
        except queue.Empty:
            self._tend()
            return
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
        self._used_at = time.monotonic()

    def _tend(self) -> None:
        if time.monotonic() - self._used_at < TEND_INTERVAL:
            return
        try:
            self.rig.tend()
        except DeviceError as error:
            self._on_fault(error)
        self._used_at = time.monotonic()
