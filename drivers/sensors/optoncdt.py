"""Micro-Epsilon optoNCDT point sensors.

The stream runs only while a reading is wanted, so nothing that was measured earlier can be waiting
in a buffer. Settings are made afresh on connecting, and none is stored in the sensor.
"""

import re

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.drivers.faults import Fault
from beliefscan.drivers.links.serial_link import SerialLink
from beliefscan.drivers.roles import StreamingSensor
from beliefscan.drivers.sensors import optoncdt_wire as wire

_REPLY_TIMEOUT = 1.0
_KILOHERTZ = (1.0, 0.5, 0.25)
# A value is three cycles old when it is sent.
_PIPELINE = 3
_READINGS = 3
_LINE_LOAD = 0.8
_BITS_PER_BYTE = 10
_MODES = ("MASTERMV NONE", "OUTADD_RS422 COUNTER")
# The simpler models lack some of these.
_OPTIONAL_MODES = ("OUTREDUCEDEVICE NONE", "AVERAGE NONE", "OUTHOLD NONE", "TRIGGER NONE")


class OptoNcdt(StreamingSensor):
    factory_baud = 921600

    link: SerialLink

    _unfinished: bytes
    _last_counter: int | None
    _number: int

    def handshake(self) -> None:
        self.recover()
        info = self.link.parse(wire.parse_info, self._command("GETINFO"))
        if not re.match(r"ILD1[234]20", info.name):
            detail = f"it is an {info.name}, but this driver is for the ILD1220, 1320 and 1420"
            raise self.link.error(Fault.MISCONFIGURED, detail)
        self.identity = f"{info.name}, serial {info.serial}"
        self.near = wire.RANGE_START.get(round(info.measuring_range), 0.0)
        self.far = self.near + info.measuring_range
        self.noise = info.measuring_range / 2000
        capacity = _LINE_LOAD * self.link.baud / (_BITS_PER_BYTE * wire.BLOCK_SIZE)
        kilohertz = next((rate for rate in _KILOHERTZ if 1000 * rate <= capacity), None)
        if kilohertz is None:
            raise self.link.error(Fault.MISCONFIGURED, "it needs 19200 baud or more")
        self.period = 1e-3 / kilohertz
        self.delay = _PIPELINE * self.period
        for command in (f"MEASRATE {kilohertz:g}", *_MODES):
            self._command(command)
        for command in _OPTIONAL_MODES:
            if refusal := wire.refusal(wire.reply_text(self._exchange(command))):
                self.advice.append(f"It refused {command} ({refusal}): see that this is off.")
        if not self._sends_blocks():
            detail = "it does not send a counter and then a distance; restore its factory settings"
            raise self.link.error(Fault.MISCONFIGURED, detail)

    def halt(self) -> None:
        self.link.interrupt(b"LASERPOW OFF\n")

    def recover(self) -> None:
        # The empty line ends any half-sent command, and draws the stray error of a first write.
        self.link.write(b"\nOUTPUT NONE\n")
        self.link.drain(0.1)
        self.switch_laser(False)

    def switch_laser(self, on: bool) -> None:
        self._command("LASERPOW FULL" if on else "LASERPOW OFF")

    def check_modes(self) -> None:
        if not self._sends_blocks():
            raise self.link.restarted()

    def read(self) -> Floats:
        self.start_stream()
        wanted = _PIPELINE + _READINGS
        deadline = self.link.clock.now() + _REPLY_TIMEOUT
        ranges = np.empty(0)
        while len(ranges) < wanted:
            is_last_try = self.link.clock.now() > deadline
            self.link.sleep((wanted - len(ranges)) * self.period)
            ranges = np.concatenate([ranges, self.read_stream()[1]])
            if is_last_try and len(ranges) < wanted:
                raise self.link.silent("a request for readings")
        self.stop_stream()
        return ranges[-_READINGS:, None]

    def start_stream(self) -> None:
        self._command("OUTPUT RS422")
        self._unfinished, self._last_counter, self._number = b"", None, 0

    def read_stream(self) -> tuple[Ints, Floats]:
        counters, codes, self._unfinished = wire.parse_blocks(self._unfinished + self.link.read(0))
        if not len(codes):
            return counters, np.empty(0)
        previous = counters[0] if self._last_counter is None else self._last_counter
        steps = np.diff(counters, prepend=previous) % wire.COUNTER_MODULUS
        if steps.max() * self.period > _REPLY_TIMEOUT:
            raise self.link.garbled("readings out of sequence")
        numbers = self._number + np.cumsum(steps)
        if codes[-1] == wire.LASER_OFF and numbers[-1] >= _PIPELINE:
            raise self.link.error(Fault.LASER, "its laser stays off: check the laser-on input")
        self._last_counter, self._number = int(counters[-1]), int(numbers[-1])
        return numbers, self.near + wire.to_millimetres(codes, self.far - self.near, self.no_echo)

    def stop_stream(self) -> None:
        self._command("OUTPUT NONE")

    def _sends_blocks(self) -> bool:
        order = wire.reply_text(self._command("GETOUTINFO_RS422"))
        return re.search(r"COUNTER\s+DIST", order) is not None

    def _command(self, command: str) -> bytes:
        reply = self._exchange(command)
        if refusal := wire.refusal(wire.reply_text(reply)):
            raise self.link.error(Fault.REFUSED, f"{command} gave {refusal!r}")
        return reply

    def _exchange(self, command: str) -> bytes:
        self.link.write(f"{command}\n".encode())
        reply = self.link.read_until(wire.PROMPT, _REPLY_TIMEOUT)
        if reply is None:
            raise self.link.silent(command)
        return reply
