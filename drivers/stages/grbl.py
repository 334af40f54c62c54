"""Grbl 1.1 and grblHAL. One line is in flight at a time, and no stored setting is written."""

import re
from collections.abc import Iterator, Mapping

from beliefscan.drivers.faults import DeviceError, Fault, ParseError
from beliefscan.drivers.roles import Report, Stage
from beliefscan.drivers.stages import grbl_wire as wire
from beliefscan.drivers.stages.grbl_settings import HOMING_IS_OFF, StoredSettings

_REPLY_TIMEOUT = 1.0
# Opening the port restarts most Arduino boards. Their bootloaders wait for an upload for up to so
# long, and begin the wait again at any byte.
_BOOT_TIME = 2.0
_ATTEMPTS = 3
_LAST_WORD_TIMEOUT = 0.3
_SHORTEST_MOVE = 0.001  # seconds
_HOLD_TIMEOUT = 10.0
# A controller that reports work positions gives their offset in at least every 30th report.
_REPORTS_PER_OFFSET = 31

_ALARMS = {
    1: (Fault.LIMIT, "a limit switch tripped"),
    2: (Fault.LIMIT, "the target is beyond the controller's own soft limits ($130 to $135)"),
    3: (Fault.RESET, "it was reset while moving"),
    6: (Fault.HOMING_FAILED, "it was reset while homing"),
    7: (Fault.HOMING_FAILED, "the door opened while homing"),
    8: (Fault.HOMING_FAILED, "a home switch did not release; raise the pull-off, $27"),
    9: (Fault.HOMING_FAILED, "no home switch was found within 1.5 times the travel, $130 to $135"),
    10: (Fault.ALARM, "the emergency stop was pressed or, on plain Grbl, dual-axis homing failed"),
    12: (Fault.LIMIT, "a limit switch is engaged"),
    17: (Fault.STALL, "a motor driver reports a fault"),
}
_ERRORS = {
    5: HOMING_IS_OFF,
    8: "it is not idle",
    9: "it is locked by an alarm; home it",
    20: "it does not know that word; check `channel`",
}
_DOOR_IS_OPEN = "its safety door is open: close it"
# grblHAL's inputs that keep it from restarting.
_PINS = {
    "E": "its emergency stop is pressed: release it (if none is wired, invert the input with $14)",
    "F": "a motor driver reports a fault: check the driver and its supply",
}


def _understood(raw: bytes) -> wire.Line | None:
    try:
        return wire.parse_line(raw)
    except ParseError:
        return None


class Grbl(Stage):
    factory_baud = 115200
    homes_channels_singly = False

    _homed = False
    _homing = False
    _resetting = False
    _stored: StoredSettings
    _offset: tuple[float, ...] | None
    _positions: dict[str, float]

    def handshake(self) -> None:
        self._homed = self._resetting = False
        list(self._await_banner(_BOOT_TIME))
        self._restart()
        if re.match(r"Grbl (0\.|1\.0)", self.identity):
            detail = f"it runs {self.identity}, whose protocol differs: flash Grbl 1.1 or grblHAL"
            raise self.link.error(Fault.MISCONFIGURED, detail)
        # With its door open it answers nothing else.
        self._offset = self._status().offset
        values = {}
        for line in self._command("$$"):
            if isinstance(line, wire.Setting) and re.fullmatch(r"-?\d{1,9}(\.\d*)?", line.value):
                values[line.number] = float(line.value)
        self._stored = StoredSettings(values)
        self.report()
        has_switches = self.settings.homing == "switches"
        if conflicts := list(self._stored.conflicts(self.drives, has_switches=has_switches)):
            raise self.link.error(Fault.MISCONFIGURED, ". Also, ".join(conflicts))

    def halt(self) -> None:
        # A feed hold keeps the position, but the homing cycle heeds only a reset.
        self.link.interrupt(wire.FEED_HOLD)
        # Looked at only now, when `$H` can no longer be sent.
        if self._homing:
            self.link.interrupt(wire.SOFT_RESET)

    def recover(self) -> None:
        deadline = self.link.clock.now() + _HOLD_TIMEOUT
        # If another stop cut the reset short, it is at rest already, and its banner is our doing.
        may_move = self._homed and not self._resetting
        while may_move and self._status().state not in ("Idle", "Hold:0", "Alarm"):
            if self.link.clock.now() > deadline:
                raise self.link.error(Fault.ALARM, "it did not stop; switch it off")
            self.link.sleep(0.2)
        # At rest, a reset drops the held move and keeps the position.
        self._resetting = True
        self._restart()
        self._resetting = False

    def home(self) -> None:
        self._homed = False
        if self.settings.homing == "in_place":
            self._command("$X")
        else:
            self._homing = True
            self._command("$H", self.settings.homing_timeout)
            self._homing = False
        self._homed = True

    def start_move(self, targets: Mapping[str, float], speeds: Mapping[str, float]) -> None:
        # A banner may be waiting, and after a restart these targets lie somewhere else.
        list(self._lines(0))
        spans = {channel: abs(goal - self._positions[channel]) for channel, goal in targets.items()}
        seconds = max(span / speeds[channel] for channel, span in spans.items())
        words = " ".join(f"{channel}{goal:.4f}" for channel, goal in targets.items())
        if len(targets) == 1:
            mode, feed = "G94", 60 * min(speeds.values())
        else:
            # Firmwares differ on whether a feed counts rotary axes, so state the move's time.
            mode, feed = "G93", 60 / max(seconds, _SHORTEST_MOVE)
        # G53 ignores any work offset that another program has left behind.
        self._command(f"G21G90{mode}G53G1 {words} F{feed:.4f}")

    def finish_move(self, timeout: float) -> Report:
        # The dwell is answered when motion ends, but also just before a reset's banner.
        self._command("G4 P0.01", timeout)
        return self.report()

    def report(self) -> Report:
        for _ in range(_REPORTS_PER_OFFSET):
            status = self._status()
            self._offset = status.offset or self._offset
            if counts := status.machine or self._from_work(status):
                break
        else:
            raise self.link.error(Fault.MISCONFIGURED, "it reports no machine position; set $10=1")
        if self._homed and status.state not in ("Idle", "Run"):
            raise self.link.error(Fault.ALARM, f"its state is {status.state}; check it and home")
        positions = {
            axis: count * self._stored.report_unit(axis)
            for axis, count in zip(wire.AXIS_LETTERS, counts, strict=False)
        }
        if missing := self.drives.keys() - positions.keys():
            detail = f"it has the axes {', '.join(positions)}, but `channel` names {min(missing)!r}"
            raise self.link.error(Fault.GARBLED if self._homed else Fault.MISCONFIGURED, detail)
        self._positions = positions
        return Report(status.state == "Run", positions)

    def step(self, channel: str) -> float:
        # A report in inches is rounded to 0.0025 mm.
        return 1 / self._stored.steps_per_unit(channel) + 0.003

    def _from_work(self, status: wire.Status) -> list[float]:
        return [a + b for a, b in zip(status.work or (), self._offset or (), strict=False)]

    def _restart(self) -> None:
        self._homing, self._offset = False, None
        heard: list[bytes] = []
        for _ in range(_ATTEMPTS):
            self.link.write(wire.SOFT_RESET)
            heard += self._await_banner(_BOOT_TIME)
            if not (heard and isinstance(_understood(heard[-1]), wire.Banner)):
                # What keeps it from restarting shows in its status.
                self.link.write(wire.STATUS_QUERY)
                heard += self._await_banner(_LAST_WORD_TIMEOUT)
            last = _understood(heard[-1]) if heard else None
            if isinstance(last, wire.Banner):
                self.identity = last.text
                self.link.drain(0.2)
                return
            if isinstance(last, wire.Status):
                self._check_inputs(last)
        if heard:
            raise self.link.garbled(f"{heard[-1][:40]!r} in place of Grbl's greeting")
        raise self.link.silent("a reset (if the board stays in reset, set `dtr = false`)")

    def _await_banner(self, timeout: float) -> Iterator[bytes]:
        """The lines that come in this time, or up to a banner."""
        for raw in filter(bytes.strip, self.link.lines(timeout)):
            yield raw
            if isinstance(_understood(raw), wire.Banner):
                return

    def _command(self, text: str, timeout: float = _REPLY_TIMEOUT) -> list[wire.Line]:
        """Send a line, and return what came before its `ok`."""
        self.link.write(f"{text}\n".encode())
        lines: list[wire.Line] = []
        for line in self._lines(timeout):
            if not isinstance(line, wire.Reply):
                lines.append(line)
            elif line.error is None:
                return lines
            else:
                cause = _ERRORS.get(line.error, "see Grbl's list of errors")
                raise self.link.error(Fault.REFUSED, f"{text!r} gave error {line.error}: {cause}")
        if self._homed:
            self.report()
        if self._homing:
            detail = "homing did not end within `homing_timeout`: raise that or the seek rate, $25"
            raise self.link.error(
                Fault.HOMING_FAILED, f"{detail}, and check the switches and cable"
            )
        raise self.link.silent(repr(text))

    def _status(self) -> wire.Status:
        # A report that came unasked, or late, would pass for the answer.
        list(self._lines(0))
        for _ in range(_ATTEMPTS):
            self.link.write(wire.STATUS_QUERY)
            for line in self._lines(_REPLY_TIMEOUT):
                if isinstance(line, wire.Status):
                    self._check_inputs(line)
                    return line
        raise self.link.silent("a status query")

    def _lines(self, timeout: float) -> Iterator[wire.Line]:
        for raw in self.link.lines(timeout):
            line = self.link.parse(wire.parse_line, raw)
            if isinstance(line, wire.Banner):
                raise self.link.restarted()
            if isinstance(line, wire.Alarm):
                raise self._alarm(line.code)
            if line == wire.Note("[MSG:Check Door]"):
                raise self._blocked(_DOOR_IS_OPEN)
            yield line

    def _check_inputs(self, status: wire.Status) -> None:
        for pin, cause in _PINS.items():
            if pin in status.pins:
                raise self._blocked(cause)
        if status.state.startswith("Door"):
            raise self._blocked(_DOOR_IS_OPEN)

    def _blocked(self, cause: str) -> DeviceError:
        return self.link.error(Fault.ALARM, f"{cause}, then home")

    def _alarm(self, code: int) -> DeviceError:
        fault, cause = _ALARMS.get(code, (Fault.ALARM, "see the firmware's list of alarms"))
        return self.link.error(fault, f"alarm {code}: {cause}. Check the rig, then home")
