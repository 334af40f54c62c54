"""Riftek RF602, RF603 and RF605 and Acuity AR100 point sensors, at their factory address."""

import math
from collections.abc import Sequence

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.drivers.faults import Fault
from beliefscan.drivers.links.serial_link import SerialLink
from beliefscan.drivers.roles import StreamingSensor
from beliefscan.drivers.sensors import rf60x_wire as wire

_ADDRESS = 1
_REPLY_TIMEOUT = 0.5
_READINGS = 3
_BITS_PER_RESULT = 4 * 11
_LINE_LOAD = 0.9
# The period is counted in microseconds, but by the RF605 in tens of them.
_COARSE_TICK = 10
_TRIAL_TIME = 0.3
# No averaging and no holding of an old result: both would smear the part's edges.
_MODES = {wire.AVERAGING: 1, wire.HOLD_TIME: 0, wire.ZERO_HIGH: 0, wire.ZERO_LOW: 0}
_TRIGGERED_OR_TIME_AVERAGED = 0b100001


class Rf60x(StreamingSensor):
    factory_baud = 9600
    parity = "E"

    link: SerialLink
    _microseconds: int
    _knows_tick: bool
    _unfinished: bytes
    _last_counter: int | None
    _number: int

    def handshake(self) -> None:
        self.recover()
        identity = self._ask(wire.IDENTITY.size, wire.IDENTIFY)
        _, firmware, serial, base, span = wire.IDENTITY.unpack(identity)
        # With no checksum, only a second reading can vouch for the scale of every range.
        if not span or identity != self._ask(wire.IDENTITY.size, wire.IDENTIFY):
            raise self.link.garbled("an identity that makes no sense")
        self.identity = f"RF60x {base}/{span}, firmware {firmware}, serial {serial}"
        self.near, self.far, self.noise = float(base), float(base + span), span / 2000
        self.delay = _BITS_PER_RESULT / self.link.baud
        ticks = math.ceil(max(self.delay / _LINE_LOAD * 1e6, 1000) / _COARSE_TICK)
        self._microseconds = _COARSE_TICK * min(ticks, 0xFFFF // _COARSE_TICK)
        self.period, self._knows_tick = self._microseconds / 1e6, False
        self._set_period(self._microseconds)
        (mode,) = self._ask(1, wire.READ, wire.MODE)
        for parameter, value in {
            wire.MODE: mode & ~_TRIGGERED_OR_TIME_AVERAGED,
            **_MODES,
        }.items():
            self._set(parameter, value)

    def halt(self) -> None:
        self.link.interrupt(wire.encode_request(_ADDRESS, wire.WRITE, wire.LASER, 0))

    def recover(self) -> None:
        self.stop_stream()
        self.switch_laser(False)

    def switch_laser(self, on: bool) -> None:
        self._set(wire.LASER, int(on))

    def check_modes(self) -> None:
        if self._ask(1, wire.READ, wire.HOLD_TIME)[0] != _MODES[wire.HOLD_TIME]:
            raise self.link.restarted()

    def read(self) -> Floats:
        return self._ranges([self._ask(2, wire.RESULT) for _ in range(_READINGS)])[:, None]

    def start_stream(self) -> None:
        if not self._knows_tick:
            self._find_tick()
        self._begin_stream()

    def read_stream(self) -> tuple[Ints, Floats]:
        results, self._unfinished = wire.parse_stream(self._unfinished + self.link.read(0))
        numbers = []
        for result in results:
            if self._last_counter is not None:
                self._number += (result.counter - self._last_counter - 1) % wire.COUNTER_MODULUS + 1
            self._last_counter = result.counter
            numbers.append(self._number)
        return np.array(numbers, dtype=int), self._ranges([result.data for result in results])

    def stop_stream(self) -> None:
        self._send(wire.STOP_STREAM)
        self.link.drain()

    def _begin_stream(self) -> None:
        self._unfinished, self._last_counter, self._number = b"", None, 0
        self._send(wire.START_STREAM)

    def _find_tick(self) -> None:
        """Time the stream, since the identity is not known to tell the models apart.

        Not on connecting: a sensor whose laser is off need not be measuring.
        """
        began = self.link.clock.now()
        self._begin_stream()
        self.link.sleep(max(_TRIAL_TIME, 3 * _COARSE_TICK * self.period))
        share = len(self.read_stream()[0]) * self.period / (self.link.clock.now() - began)
        self.stop_stream()
        is_coarse = 0.5 < share * _COARSE_TICK < 2
        if is_coarse:
            self._set_period(self._microseconds // _COARSE_TICK)
        self._knows_tick = is_coarse or share > 0.5

    def _set_period(self, ticks: int) -> None:
        self._set(wire.PERIOD_HIGH, ticks >> 8)
        self._set(wire.PERIOD_LOW, ticks & 0xFF)

    def _ranges(self, results: Sequence[bytes]) -> Floats:
        codes = np.frombuffer(b"".join(results), "<u2")
        ranges = self.near + codes * ((self.far - self.near) / wire.FULL_SCALE)
        return np.select([codes == 0, codes > wire.FULL_SCALE], [self.no_echo, np.nan], ranges)

    def _set(self, parameter: int, value: int) -> None:
        self._send(wire.WRITE, parameter, value)
        if self._ask(1, wire.READ, parameter)[0] != value:
            detail = f"parameter {parameter:#04x} did not take the value {value}; check the cable"
            raise self.link.error(Fault.REFUSED, detail)

    def _send(self, code: int, *arguments: int) -> None:
        self.link.write(wire.encode_request(_ADDRESS, code, *arguments))

    def _ask(self, size: int, code: int, *arguments: int) -> bytes:
        self._send(code, *arguments)
        raw = b""
        while len(raw) < 2 * size:
            if not (more := self.link.read(_REPLY_TIMEOUT)):
                raise self.link.silent(f"request {code} (it must be at address 1, in binary mode)")
            raw += more
        if len(raw) > 2 * size:
            raise self.link.garbled("more than was asked for")
        return self.link.parse(wire.parse_answer, raw).data
