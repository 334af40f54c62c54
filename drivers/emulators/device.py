"""What every emulated device has: a place on the emulated clock, and a cable that can go wrong."""

import math
from abc import ABC, abstractmethod
from collections import deque

import numpy as np
from numpy.typing import NDArray


class EmulatedDevice(ABC):
    """All of its methods run under the emulated clock's lock.

    Attributes:
        silent: The cable passes nothing, either way.
        garble: Share of bytes that have one bit flipped, either way.
        split: Replies arrive a few bytes at a time.
        delay: Seconds by which everything from the device is late.
        heard: The latest bytes that reached the device.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.now = 0.0
        self.silent = self.split = False
        self.garble = self.delay = 0.0
        self.heard: deque[int] = deque(maxlen=4096)

    @abstractmethod
    def power_cycle(self) -> None:
        """Restart, as after a dip in the supply."""

    def update(self) -> None:  # noqa: B027
        """Do what has fallen due by `now`."""

    def next_change(self) -> float:
        """When `update` next has something to do."""
        return math.inf

    @abstractmethod
    def plug_in(self) -> None: ...

    @abstractmethod
    def unplug(self) -> None: ...

    @abstractmethod
    def block(self, blocked: bool = True) -> None:
        """Take no bytes from the host, like a device that has hung."""

    def mend(self) -> None:
        """Undo every fault of the cable."""
        self.silent = self.split = False
        self.garble = self.delay = 0.0
        self.plug_in()
        self.block(False)

    def close(self) -> None:
        self.unplug()

    @property
    @abstractmethod
    def descriptor(self) -> int | None:
        """Readable when there is something for `take_input`."""

    @abstractmethod
    def take_input(self) -> None: ...

    @abstractmethod
    def next_event(self) -> float:
        """When `advance` next has something to do."""

    @abstractmethod
    def advance(self, now: float) -> None: ...

    def _flips(self, count: int) -> NDArray[np.uint8]:
        """What a garbling cable does to so many bytes, by exclusive or."""
        flips = (self.rng.random(count) < self.garble) << self.rng.integers(0, 8, count)
        return flips.astype(np.uint8)
