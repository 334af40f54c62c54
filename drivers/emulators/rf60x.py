"""A Riftek RF603 at address 1, which wakes with its laser on."""

import re
from collections import defaultdict

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.drivers.emulators.sensor import EmulatedSensor
from beliefscan.drivers.sensors import rf60x_wire as wire

_REQUEST = re.compile(
    rb"[\x00\x01](\x82[\x80-\x8f]{2}|\x83[\x80-\x8f]{4}|[\x81\x86\x87\x88])", re.DOTALL
)
_LONGEST_REQUEST = 6
_BITS_PER_RESULT = 44


class EmulatedRf60x(EmulatedSensor):
    """It takes binary requests, and streams on one of them.

    Attributes:
        tick: Seconds in which it counts its stream's period; 1e-5 makes it an RF605.
    """

    factory_baud = 9600
    tick = 1e-6

    def power_cycle(self) -> None:
        self._parameters = defaultdict(int, {wire.LASER: 1, wire.AVERAGING: 1, wire.HOLD_TIME: 2})
        self._parameters[wire.PERIOD_HIGH], self._parameters[wire.PERIOD_LOW] = divmod(5000, 256)
        self.laser_on = True
        self._pending = b""
        self._counter = 0
        self.set_streaming(False)

    def receive(self, data: bytes) -> None:
        self._pending += data
        while request := _REQUEST.search(self._pending):
            self._pending = self._pending[request.end() :]
            self._execute(request[1][0] & 0xF, wire.from_nibbles(request[1][1:]))
        self._pending = self._pending[-_LONGEST_REQUEST:]

    def update(self) -> None:
        ticks = self._parameters[wire.PERIOD_HIGH] << 8 | self._parameters[wire.PERIOD_LOW]
        on_the_line = _BITS_PER_RESULT / self.baud
        if readings := self.streamed(max(ticks * self.tick, on_the_line), on_the_line):
            self.stream(self._results(readings[1]))

    def _execute(self, code: int, arguments: bytes) -> None:
        self.set_streaming(code == wire.START_STREAM)
        if code == wire.IDENTIFY:
            self.send(self._packet(wire.IDENTITY.pack(63, 1, 1, int(self.near), int(self.span))))
        elif code == wire.READ:
            self.send(self._packet(bytes([self._parameters[arguments[0]]])))
        elif code == wire.WRITE:
            self._parameters[arguments[0]] = arguments[1]
            self.laser_on = bool(self._parameters[wire.LASER])
        elif code == wire.RESULT:
            self.send(self._results(self.world.ranges(np.array([self.now]))))

    def _results(self, ranges: Floats) -> bytes:
        codes = np.rint((ranges - self.near) / self.span * wire.FULL_SCALE)
        valid = (codes > 0) & (codes <= wire.FULL_SCALE) & self.laser_on
        results = np.where(valid, codes, 0).astype(int).tolist()
        return b"".join(self._packet(code.to_bytes(2, "little"), fresh=True) for code in results)

    def _packet(self, data: bytes, *, fresh: bool = False) -> bytes:
        self._counter = (self._counter + 1) % wire.COUNTER_MODULUS
        return wire.to_nibbles(data, 0x80 | fresh << 6 | self._counter << 4)
