"""What the emulated range sensors share."""

import math
from pathlib import Path
from typing import ClassVar

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.drivers.emulators.terminal import Terminal
from beliefscan.drivers.emulators.world import World


class EmulatedSensor(Terminal):
    """It measures between `world.optics.near` and `.far`.

    Attributes:
        packet_interval: Its USB adapter passes the stream on only once in so many seconds.
    """

    factory_baud: ClassVar[int]
    packet_interval = 0.0

    def __init__(self, path: Path, rng: np.random.Generator, world: World) -> None:
        super().__init__(path, self.factory_baud, rng)
        self.world = world
        self.near = world.optics.near
        self.span = world.optics.far - self.near
        self.laser_on = False
        self._stream: tuple[float, int] | None = None
        self.power_cycle()

    def set_streaming(self, streaming: bool) -> None:
        self._stream = (self.now, 0) if streaming else None

    def streamed(self, period: float, lag: float) -> tuple[Ints, Floats] | None:
        """Numbers and ranges of the readings that have reached the host since the last call."""
        if self._stream is None:
            return None
        began, sent = self._stream
        passed_on = self.now - (self.now % self.packet_interval if self.packet_interval else 0)
        due = math.floor((passed_on - self.delay - lag - began) / period + 1e-6) + 1
        if due <= sent:
            return None
        self._stream = began, due
        numbers = np.arange(sent, due)
        return numbers, self.world.ranges(began + numbers * period)
