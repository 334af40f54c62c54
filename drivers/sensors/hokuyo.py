"""Hokuyo line scanners on SCIP 2.0. Their errors are centimetres, so they suit only large parts."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.drivers.faults import Fault
from beliefscan.drivers.roles import RangeSensor
from beliefscan.drivers.sensors import scip_wire as wire

_REPLY_TIMEOUT = 2.0
_HALF_FAN = 45  # degrees
_NOISE = 10.0
_OK, _ALREADY_ON, _SCAN = "00", "02", "99"


class Hokuyo(RangeSensor):
    factory_baud = 19200

    _steps: range

    def handshake(self) -> None:
        # A URG-04LX wakes in SCIP 1.1, whose reply to this has another form.
        self.link.write(b"\nSCIP2.0\n")
        self.recover()
        found = self.link.parse(wire.parse_parameters, self._command("PP"))
        self.identity = found.model
        self.near, self.far, self.noise = float(found.near), float(found.far), _NOISE
        half = found.steps_per_turn * _HALF_FAN // 360
        first = max(found.front_step - half, found.first_step)
        self._steps = range(first, min(found.front_step + half, found.last_step) + 1)
        self.fan = (np.array(self._steps) - found.front_step) * 360 / found.steps_per_turn

    def halt(self) -> None:
        self.link.interrupt(b"QT\n")

    def recover(self) -> None:
        self.link.write(b"QT\n")
        self.link.drain(0.3)
        self.switch_laser(False)

    def switch_laser(self, on: bool) -> None:
        self._command("BM" if on else "QT")

    def read(self) -> Floats:
        # MD measures after the request, whereas GD may return a scan begun before it.
        request = f"MD{self._steps[0]:04}{self._steps[-1]:04}010"
        self._command(f"{request}01")
        codes = self.link.parse(wire.parse_distances, self._reply(f"{request}00", (_SCAN,)))
        if len(codes) != len(self._steps):
            raise self.link.garbled(f"{len(codes)} ranges in place of {len(self._steps)}")
        no_echo = np.where(codes <= 1, self.no_echo, np.nan)
        return np.where(codes < wire.LEAST_DISTANCE, no_echo, codes)[None]

    def _command(self, command: str) -> bytes:
        self.link.write(f"{command}\n".encode())
        return self._reply(command, (_OK, _ALREADY_ON) if command == "BM" else (_OK,))

    def _reply(self, echo: str, good: tuple[str, ...]) -> bytes:
        raw = self.link.read_until(wire.END, _REPLY_TIMEOUT)
        if raw is None:
            raise self.link.silent(echo)
        reply = self.link.parse(wire.parse_reply, raw)
        if reply.echo != echo.encode():
            raise self.link.garbled(f"{reply.echo[:40]!r} in answer to {echo}")
        if reply.status not in good:
            broken = echo == "BM" or "50" <= reply.status <= "98"
            detail = f"{echo} gave status {reply.status}; switch it off and on"
            raise self.link.error(Fault.LASER if broken else Fault.REFUSED, detail)
        return raw
