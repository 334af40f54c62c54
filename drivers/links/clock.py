"""Rig time. Drivers do all their waiting through a clock, so that an emulated rig can run fast."""

import select
import time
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
        return bool(select.select([descriptor], [], [], timeout)[0])
