"""The clock of an emulated rig, which also runs its devices.

When a driver waits, time jumps from one device event to the next, in the driver's own thread. So
rig time and timeouts come out the same on a fast PC and on a loaded one. When no driver has used
the clock for a moment, a background thread lets time flow, for clients in other processes. It flows
no faster than life, since those clients do not, and since a driver may only have been kept waiting.
"""

import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable

from beliefscan.drivers.emulators.device import EmulatedDevice
from beliefscan.drivers.links.clock import readable

_TICK = 0.01
_IDLE_AFTER = 0.25


class EmulatedClock:
    """Rig time, which jumps ahead whenever a driver waits.

    Attributes:
        speed: Rig seconds per real second, at most. Infinite runs as fast as the PC can.
        lock: Hold it to change a device from another thread.
    """

    def __init__(self, speed: float = math.inf) -> None:
        self.speed = speed
        self.lock = threading.RLock()
        self._time = 0.0
        self._devices: list[EmulatedDevice] = []
        self._alarms: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._last_used = -math.inf
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._flow, name="emulated rig", daemon=True)
        self._thread.start()

    def attach(self, device: EmulatedDevice) -> None:
        with self.lock:
            device.advance(self._time)
            self._devices.append(device)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        with self.lock:
            for device in self._devices:
                device.close()

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        """Do something, such as causing a fault, so many seconds of rig time from now."""
        with self.lock:
            heapq.heappush(self._alarms, (self._time + seconds, next(self._order), action))

    def now(self) -> float:
        return self._time

    def sleep(self, seconds: float) -> None:
        self._wait([], seconds)

    def wait_readable(self, descriptor: int, timeout: float) -> bool:
        return self._wait([descriptor], timeout)

    def take_input(self) -> None:
        """Have the devices act on all that has been written to them."""
        with self.lock:
            ports = self._ports()
            while ready := readable(ports):
                for descriptor in ready:
                    ports[descriptor].take_input()

    def _ports(self) -> dict[int, EmulatedDevice]:
        with self.lock:
            return {fd: each for each in self._devices if (fd := each.descriptor) is not None}

    def _wait(self, descriptors: list[int], timeout: float) -> bool:
        deadline = self._time + timeout
        while True:
            self._last_used = time.monotonic()
            self.take_input()
            if descriptors and readable(descriptors):
                return True
            if self._time >= deadline:
                return False
            if (speed := self.speed) < math.inf:
                time.sleep(max(self._next_event(deadline) - self._time, 0) / speed)
            self._step(deadline)

    def _next_event(self, deadline: float) -> float:
        with self.lock:
            alarm = self._alarms[0][0] if self._alarms else math.inf
            return min(deadline, alarm, *(device.next_event() for device in self._devices))

    def _step(self, deadline: float) -> None:
        with self.lock:
            self._time = max(self._time, self._next_event(deadline))
            for device in self._devices:
                device.advance(self._time)
            while self._alarms and self._alarms[0][0] <= self._time:
                heapq.heappop(self._alarms)[2]()

    def _flow(self) -> None:
        now = time.monotonic()
        while not self._closed.is_set():
            if self._is_idle():
                # Wake when a device is spoken to or has something to say, as a real one would.
                due = self._next_event(self._time + _TICK) - self._time
                readable(self._ports(), max(due, 0))
            else:
                self._closed.wait(_TICK)
            before, now = now, time.monotonic()
            deadline = self._time + (now - before) * min(self.speed, 1)
            while self._is_idle() and self._time < deadline:
                self._step(deadline)
            self.take_input()

    def _is_idle(self) -> bool:
        return time.monotonic() - self._last_used > _IDLE_AFTER
