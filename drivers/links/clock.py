"""Rig time. Drivers do all their waiting through a clock, so that an emulated rig can run fast."""

import select
import time
from collections.abc import Iterable
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since an arbitrary start; never goes back."""

    def sleep(self, seconds: float) -> None: ...

    def wait_readable(self, descriptor: int, timeout: float) -> bool:
        """Wait until a port has bytes or has closed; false if the time ran out first."""


class SystemClock:
    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def wait_readable(self, descriptor: int, timeout: float) -> bool:
        return bool(readable([descriptor], timeout))


def readable(descriptors: Iterable[int], timeout: float = 0.0) -> list[int]:
    """Those that have bytes or have closed. `select` would fail on a number above 1023."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poller.poll(1000 * timeout)]
