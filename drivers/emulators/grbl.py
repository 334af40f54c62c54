"""Grbl 1.1 and grblHAL, as far as a host that moves stages can tell."""

import math
import re
from collections import deque
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from beliefscan.drivers.emulators.motor import EmulatedMotor
from beliefscan.drivers.emulators.terminal import Terminal
from beliefscan.drivers.stages.grbl_wire import AXIS_LETTERS

_BOOT_TIME = 1.5
_STEPS_PER_UNIT = 250.0
_SEARCH = 1.5
_WORD = re.compile(r"([A-Z])(-?\d*\.?\d*)")
_REAL_TIME = re.compile(rb"([?!\x18])")


class EmulatedGrbl(Terminal):
    """It is grblHAL if it has a motor beyond X, Y and Z.

    Attributes:
        stored: The `$` settings.
        work_offset: Left behind by another program, on every axis.
        restarts_on_open: Like an Arduino, whose reset pin is tied to DTR.
        bootloader_listens: Each byte starts its wait for an upload again, as on an old Nano.
        version: Of plain Grbl; before 1.1 its reports have another form.
        emergency_stop: Whether that input is active; likewise `door_is_open`.
        ignored_queries: So many of the next status queries get no answer.
    """

    _dwell: float | None

    def __init__(
        self, path: Path, rng: np.random.Generator, motors: Mapping[str, EmulatedMotor]
    ) -> None:
        super().__init__(path, 115200, rng)
        self.motors = motors
        self.letters = AXIS_LETTERS[: max(2, *map(AXIS_LETTERS.index, motors)) + 1]
        self.is_hal = len(self.letters) > 3
        self.stored: dict[int, float] = {1: 255, 10: 1, 13: 0, 20: 0, 21: 0, 22: 1, 23: 0, 27: 1}
        for letter, motor in motors.items():
            index, scale = self.letters.index(letter), abs(motor.axis.scale)
            self.stored[100 + index] = _STEPS_PER_UNIT
            self.stored[110 + index] = 60 * motor.axis.speed * scale
            self.stored[120 + index] = motor.axis.acceleration * scale
            self.stored[130 + index] = scale * (float(np.ptp(motor.axis.limits or 0)) + 360)
        if self.is_hal:
            self.stored |= {37: 0, 701: 0}
            self.stored |= {44: 2 ** len(self.letters) - 1, 376: 2 ** len(self.letters[3:]) - 1}
        self.work_offset = 0.0
        self.restarts_on_open = True
        self.bootloader_listens = self.emergency_stop = self.door_is_open = False
        self.version = "1.1h"
        self.ignored_queries = 0
        self.power_cycle()

    def power_cycle(self) -> None:
        for motor in self.motors.values():
            motor.freeze(self.now, 0.0)
        self._clear()
        self._mode = "Alarm" if self.stored[22] else "Idle"
        self._boots_at: float | None = self.now + _BOOT_TIME

    def opened(self) -> None:
        if self.restarts_on_open:
            self.power_cycle()

    def hit_limit(self) -> None:
        self._alarm(1)
        self._deaf = True

    def press_emergency_stop(self) -> None:
        self.emergency_stop = True
        self._alarm(10)
        self._say("[MSG:Emergency stop - clear, then reset to continue]")

    def open_door(self) -> None:
        self.door_is_open = True
        self._hold()
        self._mode = "Door"
        self._say("[MSG:Check Door]")

    def mend(self) -> None:
        super().mend()
        self.emergency_stop = self.door_is_open = False

    def soft_reset(self) -> None:
        """As from the host, or the board's reset input."""
        if self.emergency_stop:
            return
        if self._mode == "Home" or self._is_moving:
            self._alarm(6 if self._mode == "Home" else 3)
        if self._dwell is not None and not self.is_hal:
            self._say("ok")
        self._mode = "Alarm" if self._mode == "Alarm" else "Idle"
        self._clear()
        self._greet()

    def receive(self, data: bytes) -> None:
        if self._boots_at is not None and self.bootloader_listens:
            self._boots_at = self.now + _BOOT_TIME
        for piece in _REAL_TIME.split(data) if self._boots_at is None else ():
            if piece == b"\x18":
                self.soft_reset()
            elif self._deaf or self._mode == "Home":
                continue
            elif piece == b"?":
                self._report()
            elif piece == b"!":
                self._hold()
            elif not (self.emergency_stop or self._mode == "Door"):
                self._lines.extend(self.lines_in(piece))
                self.update()

    def next_change(self) -> float:
        if self._boots_at is not None:
            return self._boots_at
        if self._mode == "Home" or self._meets_switch:
            return self._arrives
        waiting = self._dwell is not None and self._mode == "Idle"
        return max(self._arrives, self._dwell or 0) + 0.01 if waiting else math.inf

    def update(self) -> None:
        if self.now >= self.next_change():
            if self._boots_at is not None:
                self._boots_at = None
                self._greet()
            elif self._mode == "Home":
                self._finish_homing()
            elif self._meets_switch:
                self.hit_limit()
            else:
                self._dwell = None
                self._go_idle()
                self._say("ok")
        while self._lines and self._dwell is None and self._mode != "Home":
            self._execute(self._lines.popleft().replace(" ", "").upper())

    @property
    def _arrives(self) -> float:
        return max(motor.arrives for motor in self.motors.values())

    @property
    def _is_moving(self) -> bool:
        return self.now < self._arrives

    def _clear(self) -> None:
        self.forget_partial_line()
        self._lines: deque[str] = deque()
        self._dwell = None
        self._feed = 0.0
        self._last_error = self._reports = 0
        self._deaf = self._meets_switch = self._inverse_time = False

    def _say(self, *lines: str) -> None:
        self.send("".join(f"{line}\r\n" for line in lines).encode())

    def _greet(self) -> None:
        hal = "GrblHAL 1.1f ['$' or '$HELP' for help]"
        self._say("", hal if self.is_hal else f"Grbl {self.version} ['$' for help]")
        if self.emergency_stop:
            self.press_emergency_stop()
        elif self.door_is_open:
            self.open_door()
        elif self._mode == "Alarm":
            self._say("[MSG:'$H'|'$X' to unlock]")

    def _alarm(self, code: int) -> None:
        for motor in self.motors.values():
            motor.freeze(self.now)
        self._mode, self._meets_switch = "Alarm", False
        self._say(f"ALARM:{code}")

    def _hold(self) -> None:
        if self._mode == "Idle":
            self._mode, self._meets_switch = "Hold", False
            for motor in self.motors.values():
                motor.brake(self.now)

    def _report(self) -> None:
        if self.ignored_queries:
            self.ignored_queries -= 1
            return
        states = {
            "Idle": ("Idle", "Run"),
            "Hold": ("Hold:0", "Hold:1"),
            "Door": ("Door:1", "Door:2"),
        }
        state = states.get(self._mode, (self._mode,) * 2)[self._is_moving]
        label, offset = ("MPos", 0.0) if int(self.stored[10]) & 1 else ("WPos", self.work_offset)
        counts = {letter: motor.count(self.now) for letter, motor in self.motors.items()}
        position = self._numbers([counts.get(letter, 0.0) - offset for letter in self.letters])
        offsets = ""
        if self._reports % 10 == self.is_hal:
            offsets = f"|WCO:{self._numbers([self.work_offset] * len(self.letters))}"
        self._reports += 1
        pins = "E" * self.emergency_stop + "D" * self.door_is_open
        if self.version < "1.1":
            self._say(f"<{state},MPos:{position},WPos:{position}>")
        else:
            self._say(f"<{state}|{label}:{position}|FS:0,0{pins and f'|Pn:{pins}'}{offsets}>")

    def _numbers(self, values: list[float]) -> str:
        return ",".join(
            f"{value / 25.4:.4f}" if self.stored[13] and not self._is_rotary(k) else f"{value:.3f}"
            for k, value in zip(self.letters, values, strict=True)
        )

    def _execute(self, line: str) -> None:
        if line.startswith("$"):
            error = self._system_command(line)
        elif line:
            # grblHAL repeats an error until it is sent an empty line.
            error = (self.is_hal and self._last_error) or self._g_code(line)
        else:
            error = 0
        self._last_error = error
        if self._dwell is None and self._mode != "Home" and not self._deaf:
            self._say(f"error:{error}" if error else "ok")

    def _system_command(self, line: str) -> int:
        if line == "$$":
            self._say(*(f"${number}={value:g}" for number, value in sorted(self.stored.items())))
        elif line == "$X":
            self._mode = "Idle" if self._mode == "Alarm" else self._mode
        elif line != "$H":
            return 3
        elif not self.stored[22]:
            return 5
        else:
            self._mode = "Home"
            for letter, motor in self.motors.items():
                speed, acceleration = self._limits(letter)
                here, reach = motor.count(self.now), _SEARCH * self._travel(letter)
                goal = min(max(self._next_home(letter), here - reach), here + reach)
                motor.go(self.now, goal, speed / 2, acceleration)
        return 0

    def _next_home(self, letter: str) -> float:
        """An endless table meets its switch once in every lap, going the one way."""
        motor, way = self.motors[letter], self._homeward(letter)
        if motor.axis.limits is not None:
            return motor.count_at_home
        here = motor.count(self.now)
        ahead = round(way * (motor.count_at_home - here), 6) % (360 * abs(motor.axis.scale))
        return here + way * ahead

    def _finish_homing(self) -> None:
        missed = (
            motor.stalled or abs(motor.count(self.now) - self._next_home(letter)) > 1e-5
            for letter, motor in self.motors.items()
        )
        if any(missed):
            self._alarm(9)
            return
        for letter, motor in self.motors.items():
            if motor.axis.limits is None:
                motor.forget_laps(self.now)
            motor.freeze(self.now, self._switch(letter) - self._homeward(letter) * self.stored[27])
        self._mode = "Idle"
        self._say("ok")

    def _g_code(self, line: str) -> int:
        if self._mode == "Alarm":
            return 9
        if _WORD.sub("", line):
            return 1
        try:
            words = [(letter, float(number)) for letter, number in _WORD.findall(line)]
        except ValueError:
            return 2
        codes = {number for letter, number in words if letter == "G"}
        values = {letter: number for letter, number in words if letter != "G"}
        if codes - {1, 4, 21, 53, 90, 93, 94} or values.keys() - {*self.letters, "F", "P"}:
            return 20
        if self._inverse_time:
            self._feed = 0.0
        self._inverse_time = 93 in codes or (self._inverse_time and 94 not in codes)
        self._feed = values.get("F", self._feed * 60) / 60
        offset = 0.0 if 53 in codes else self.work_offset
        targets = {letter: values[letter] + offset for letter in values.keys() & self.motors}
        if 4 in codes:
            self._dwell = self.now
        elif targets and self._feed <= 0:
            return 22
        elif self.stored[20] and any(not -self._travel(k) <= at <= 0 for k, at in targets.items()):
            self._alarm(2)
            self._deaf = True
        elif targets and self._mode == "Idle":
            self._move(targets)
        return 0

    def _go_idle(self) -> None:
        for letter, motor in self.motors.items():
            if self.stored[1] != 255 and not self._has(37, letter):
                motor.release(self.now)

    def _has(self, mask: int, letter: str) -> bool:
        return bool(int(self.stored.get(mask, 0)) >> self.letters.index(letter) & 1)

    def _is_rotary(self, letter: str) -> bool:
        return bool(int(self.stored.get(376, 0)) << 3 >> self.letters.index(letter) & 1)

    def _travel(self, letter: str) -> float:
        return self.stored[130 + self.letters.index(letter)]

    def _homeward(self, letter: str) -> int:
        return -1 if self._has(23, letter) else 1

    def _switch(self, letter: str) -> float:
        return -self._travel(letter) if self._has(23, letter) else 0.0

    def _trips_switch(self, letter: str, end: float) -> bool:
        hard = int(self.stored[21])
        is_armed = hard & 1 and not (hard & 4 and self._is_rotary(letter))
        return bool(is_armed) and self._homeward(letter) * (end - self._switch(letter)) >= 0

    def _limits(self, letter: str) -> tuple[float, float]:
        index = self.letters.index(letter)
        return self.stored[110 + index] / 60, self.stored[120 + index]

    def _move(self, targets: Mapping[str, float]) -> None:
        """Along a straight line, at the pace that the most burdened motor allows."""
        ends = {k: round(end * _STEPS_PER_UNIT) / _STEPS_PER_UNIT for k, end in targets.items()}
        spans = {k: abs(end - self.motors[k].count(self.now)) for k, end in ends.items()}
        length = math.hypot(*spans.values())
        shares = {letter: span / length for letter, span in spans.items() if span}
        if not shares:
            return
        linear = math.hypot(*(span for k, span in spans.items() if not self._is_rotary(k)))
        feed = self._feed
        if self._inverse_time:
            feed *= length
        elif self.stored.get(701) and linear:
            feed *= length / linear
        speed = min(feed, *(self._limits(k)[0] / share for k, share in shares.items()))
        acceleration = min(self._limits(k)[1] / share for k, share in shares.items())
        for letter, share in shares.items():
            if self._trips_switch(letter, ends[letter]):
                ends[letter], self._meets_switch = self._switch(letter), True
            self.motors[letter].go(self.now, ends[letter], speed * share, acceleration * share)
