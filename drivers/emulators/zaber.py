"""A chain of Zaber stages."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from beliefscan.drivers.emulators.motor import EmulatedMotor
from beliefscan.drivers.emulators.terminal import Terminal
from beliefscan.drivers.stages.zaber_wire import ACCELERATION_UNIT, SPEED_UNIT, checksum

_COMMAND = re.compile(r"/((?:\d+ ?){0,3})([^:]*)(?::(..))?")
_GRAVEST_FIRST = ("FS", "FE", "WL", "WM", "WR", "NI")
_LIMIT = 1_000_000_000
_LOST_IN_A_DEAD_STOP = 0.2  # millimetres or degrees
_FIXED = {"limit.min": -_LIMIT, "limit.max": _LIMIT}


class _RejectedError(Exception):
    pass


@dataclass
class ZaberAxis:
    motor: EmulatedMotor
    flags: set[str] = field(default_factory=set)
    stored: dict[str, int] = field(default_factory=lambda: {"maxspeed": 153600, "accel": 205})
    homing: bool = False
    travelling: bool = False
    braking: bool = False


class EmulatedZaber(Terminal):
    """Each axis is found in `axes` under its device and axis number. It sends alerts."""

    def __init__(
        self, path: Path, rng: np.random.Generator, motors: Mapping[str, EmulatedMotor]
    ) -> None:
        super().__init__(path, 115200, rng)
        self.motors = motors
        self.axes = {}
        for channel, motor in motors.items():
            device, _, axis = channel.partition(".")
            self.axes[int(device), int(axis or 1)] = ZaberAxis(motor)
        self.power_cycle()

    def power_cycle(self) -> None:
        for axis in self.axes.values():
            # With no reference, a stage reports the far end of its travel.
            axis.motor.freeze(self.now, _LIMIT)
            axis.flags, axis.homing, axis.travelling = {"WR"}, False, False

    def hit_limit(self) -> None:
        for axis in self.axes.values():
            self._abort(axis, "FE")

    def next_change(self) -> float:
        arrivals = (axis.motor.arrives for axis in self.axes.values() if axis.travelling)
        return min(arrivals, default=math.inf)

    def update(self) -> None:
        for (device, number), axis in self.axes.items():
            if axis.travelling and axis.motor.stalled:
                self._abort(axis, "FS")
            elif axis.travelling and self.now >= axis.motor.arrives:
                if axis.homing:
                    axis.motor.freeze(self.now, 0)
                    axis.flags.discard("WR")
                axis.homing = axis.travelling = False
                self._say("!", f"{device:02} {number} IDLE {_gravest([axis])}", checked=False)

    def receive(self, data: bytes) -> None:
        for line in self.lines_in(data):
            command = _COMMAND.fullmatch(line)
            if command is None or command[3] not in (None, checksum(line[1:-3])):
                continue
            numbers = [int(number) for number in command[1].split()]
            device, number = [*numbers, 0, 0][:2]
            echo = f" {numbers[2]:02}" if len(numbers) > 2 else ""
            for address in sorted({key[0] for key in self.axes if device in (0, key[0])}):
                answer = self._answer(address, number, command[2].split())
                self._say("@", f"{address:02} {number}{echo} {answer}", command[3] is not None)

    def _answer(self, device: int, number: int, words: list[str]) -> str:
        axes = [a for (d, n), a in self.axes.items() if d == device and number in (0, n)]
        try:
            if not axes:
                raise _RejectedError("BADAXIS")
            of_device = {"get system.axiscount": len(axes), "get comm.packet.size.max": 80}
            value = of_device.get(" ".join(words))
            values = [value] if value else [self._execute(axis, words) for axis in axes]
            verdict, data = "OK", " ".join(map(str, values))
        except _RejectedError as reason:
            verdict, data = "RJ", str(reason)
        state = "BUSY" if any(axis.travelling for axis in axes) else "IDLE"
        return f"{verdict} {state} {_gravest(axes)} {data}"

    def _execute(self, axis: ZaberAxis, words: list[str]) -> int | str:
        motor = axis.motor
        match words:
            case []:
                pass
            case ["home"]:
                self._go(axis, motor.count_at_home)
                axis.homing = True
            case ["move", "abs", target] if "WR" not in axis.flags:
                self._go(axis, _number(target))
            case ["move", "abs", _]:
                raise _RejectedError("BADDATA")
            case ["stop"] if axis.braking and self.now < motor.arrives:
                motor.freeze(self.now)
                motor.slip(self.now, _LOST_IN_A_DEAD_STOP)
            case ["stop"]:
                motor.brake(self.now)
                axis.homing, axis.braking = False, True
            case ["get", "pos"]:
                return round(motor.count(self.now))
            case ["get", name] if name in axis.stored or name in _FIXED:
                return (axis.stored | _FIXED)[name]
            case ["set", "pos", count]:
                motor.freeze(self.now, _number(count))
                axis.flags.discard("WR")
            case ["set", name, value] if name in axis.stored and _number(value) > 0:
                axis.stored[name] = _number(value)
            case ["warnings"] | ["warnings", "clear"]:
                listed = " ".join([f"{len(axis.flags):02}", *sorted(axis.flags)])
                if "clear" in words:
                    axis.flags &= {"WR"}
                return listed
            case _:
                raise _RejectedError("BADCOMMAND")
        return 0

    def _go(self, axis: ZaberAxis, target: float) -> None:
        pace = axis.stored["maxspeed"] * SPEED_UNIT, axis.stored["accel"] * ACCELERATION_UNIT
        axis.motor.go(self.now, target, *pace)
        axis.travelling, axis.homing, axis.braking = True, False, False

    def _abort(self, axis: ZaberAxis, flag: str) -> None:
        axis.motor.freeze(self.now)
        axis.flags.add(flag)
        axis.homing = axis.travelling = False

    def _say(self, kind: str, body: str, checked: bool) -> None:
        self.send(f"{kind}{body}{f':{checksum(body)}' if checked else ''}\r\n".encode())


def _gravest(axes: list[ZaberAxis]) -> str:
    return next((flag for flag in _GRAVEST_FIRST if any(flag in a.flags for a in axes)), "--")


def _number(text: str) -> int:
    if not re.fullmatch(r"-?\d+", text) or abs(int(text)) > _LIMIT:
        raise _RejectedError("BADDATA")
    return int(text)
