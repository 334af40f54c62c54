"""Zaber stages on their ASCII protocol; several may share the port as a chain.

Flags that mean a failed move or a doubtful position are faults: every `F` flag, and `WR` and
`WM` once homed. The others, such as `WL`, are logged once, and the work goes on for as long as the
stage arrives where it was sent.

A stage that is told to stop while it brakes halts dead, and may lose steps. So each motion gets one
`stop`, and the position is given up if it takes a second.
"""

import re
import threading
from collections.abc import Mapping

import structlog

from beliefscan.drivers.faults import Fault, ParseError
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.roles import Drive, Report, Stage
from beliefscan.drivers.settings import ControllerSettings
from beliefscan.drivers.stages import zaber_wire as wire

_REPLY_TIMEOUT = 0.5
# Every command but `stop` can safely be sent twice.
_ATTEMPTS = 3
_POLL_INTERVAL = 0.03
_BRAKING_MARGIN = 0.2  # seconds
_LEAST_SPEED = 100  # microsteps a second; less means that `scale` was not set

_UNREFERENCED = ("WR", "WM")
_CURED_BY_HOMING = (*_UNREFERENCED, "WH")
_FLAGS = {
    "FS": (Fault.STALL, "stalled and stopped"),
    "FE": (Fault.LIMIT, "met a limit"),
    "FQ": (Fault.ALARM, "has an encoder error"),
    "FH": (Fault.ALARM, "was stopped by its emergency input"),
    "WR": (Fault.RESET, "is not homed: it has lost its reference, as after a power cut"),
    "WM": (Fault.WRONG_POSITION, "was pushed out of place while at rest"),
}


class Zaber(Stage):
    factory_baud = 115200

    _homed = False
    _message_id = 0
    _addresses: dict[str, tuple[int, int]]
    _speeds: dict[str, int]

    def __init__(
        self, name: str, settings: ControllerSettings, clock: Clock, drives: Mapping[str, Drive]
    ) -> None:
        super().__init__(name, settings, clock, drives)
        self._first_stop = threading.Lock()  # taken by whoever sends it

    def handshake(self) -> None:
        self._homed = False
        self._addresses = {channel: self._address(channel) for channel in self.drives}
        self.link.write(b"\n/stop\n")
        self.link.drain(0.1)
        self._speeds = {}
        for channel, drive in self.drives.items():
            if drive.speed < _LEAST_SPEED:
                detail = f"the `scale` of channel {channel} must be its microsteps per mm or degree"
                raise self.link.error(Fault.MISCONFIGURED, detail)
            self._ask(channel, "warnings clear")
            self._speeds[channel] = self._number(channel, "get maxspeed")
            self._set_speed(channel, drive.speed)
            acceleration = max(round(drive.acceleration / wire.ACCELERATION_UNIT), 1)
            if self._number(channel, "get accel") != acceleration:
                self._ask(channel, f"set accel {acceleration}")
        self._first_stop = threading.Lock()
        self.identity = f"Zaber, channels {', '.join(self.drives)}"

    def halt(self) -> None:
        self.link.interrupt(b"/stop\n" if self._first_stop.acquire(blocking=False) else b"")

    def recover(self) -> None:
        braking = max((d.speed / d.acceleration for d in self.drives.values()), default=0.0)
        if self.finish_move(braking + _BRAKING_MARGIN).moving:
            self.link.write(b"\n/stop\n")
            if self.finish_move(braking + _BRAKING_MARGIN).moving:
                raise self.link.error(Fault.ALARM, "it did not stop; switch it off")
            detail = "it stopped only when told twice, and may have lost steps"
            raise self.link.error(Fault.WRONG_POSITION, f"{detail}: check the cable, then home")
        self._first_stop = threading.Lock()

    def home(self) -> None:
        self._homed = False
        for channel in self.drives:
            self._ask(channel, "warnings clear")
            if self.settings.homing == "in_place":
                self._ask(channel, f"set pos {self._number(channel, 'get pos')}")
                continue
            self._ask(channel, "home")
            if self.finish_move(self.settings.homing_timeout).moving:
                detail = f"channel {channel} found no home switch within `homing_timeout`"
                raise self.link.error(Fault.HOMING_FAILED, detail)
        self._homed = True

    def start_move(self, targets: Mapping[str, float], speeds: Mapping[str, float]) -> None:
        for channel, target in targets.items():
            self._set_speed(channel, speeds[channel])
            self._ask(channel, f"move abs {round(target)}")

    def finish_move(self, timeout: float) -> Report:
        deadline = self.link.clock.now() + timeout
        for channel in self.drives:
            while self._ask(channel, "").busy and self.link.clock.now() < deadline:
                self.link.sleep(_POLL_INTERVAL)
        return self.report()

    def report(self) -> Report:
        reports = [self.report_promptly(channel) for channel in self.drives]
        positions = {channel: at for report in reports for channel, at in report.positions.items()}
        return Report(any(report.moving for report in reports), positions)

    def report_promptly(self, channel: str) -> Report:
        reply = self._ask(channel, "get pos")
        return Report(reply.busy, {channel: self._value(reply)})

    def step(self, channel: str) -> float:
        return 1.0

    def _address(self, channel: str) -> tuple[int, int]:
        match = re.fullmatch(r"([1-9]\d?)(?:\.([1-9]))?", channel)
        if match is None:
            detail = (
                f'`channel` must be a device, "1", or a device and axis, "1.2": not {channel!r}'
            )
            raise self.link.error(Fault.MISCONFIGURED, detail)
        return int(match[1]), int(match[2] or 1)

    def _set_speed(self, channel: str, speed: float) -> None:
        value = max(round(speed / wire.SPEED_UNIT), 1)
        if value != self._speeds[channel]:
            self._ask(channel, f"set maxspeed {value}")
            self._speeds[channel] = value

    def _number(self, channel: str, words: str) -> int:
        return self._value(self._ask(channel, words))

    def _value(self, reply: wire.Reply) -> int:
        return self.link.parse(wire.parse_number, reply.data.encode())

    def _ask(self, channel: str, words: str) -> wire.Reply:
        reply = self._exchange(channel, words)
        if reply.flag != "--" and words != "warnings clear":
            # A reply shows only the gravest flag, which can hide a lost reference.
            listed = self._exchange(channel, "warnings").data.split()[1:]
            for flag in (reply.flag, *listed):
                self._heed(channel, flag)
        if not reply.accepted:
            detail = f"channel {channel} refused {words!r} with {reply.data}"
            advice = "check its `channel`, `limits`, `scale` and `speed`"
            raise self.link.error(Fault.REFUSED, f"{detail}: {advice}")
        return reply

    def _heed(self, channel: str, flag: str) -> None:
        if flag.startswith("F") or (flag in _UNREFERENCED and self._homed):
            fault, cause = _FLAGS.get(flag, (Fault.ALARM, "has switched its motor off"))
            detail = f"channel {channel} {cause} (flag {flag}). Check the stage, then home"
            raise self.link.error(fault, detail)
        advice = f"Channel {channel} shows the warning {flag}: see Zaber's list of warning flags."
        if flag.startswith("W") and flag not in _CURED_BY_HOMING and advice not in self.advice:
            self.advice.append(advice)
            structlog.get_logger().warning("stage warning", device=self.link.name, advice=advice)

    def _exchange(self, channel: str, words: str) -> wire.Reply:
        failure = self.link.silent(f"{words or 'a status poll'!r} on channel {channel}")
        for _ in range(_ATTEMPTS):
            self._message_id = (self._message_id + 1) % 100
            header = (*self._addresses[channel], self._message_id)
            self.link.write(wire.encode_command(*header, words))
            for raw in self.link.lines(_REPLY_TIMEOUT):
                try:
                    reply = wire.parse_line(raw)
                except ParseError as error:
                    failure = self.link.garbled(str(error))
                    continue
                if reply and (reply.device, reply.axis, reply.id) == header:
                    return reply
        raise failure
