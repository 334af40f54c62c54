"""An optoNCDT ILD1420, which wakes with its laser on and its stream running."""

import numpy as np

from beliefscan.drivers.emulators.sensor import EmulatedSensor
from beliefscan.drivers.sensors import optoncdt_wire as wire

_CHOICES = {
    "OUTPUT": ("RS422", "NONE"),
    "LASERPOW": ("FULL", "OFF"),
    "MEASRATE": ("2", "0.25", "0.5", "1", "4"),
    "OUTADD_RS422": ("NONE", "COUNTER"),
    "OUTREDUCEDEVICE": ("NONE",),
    "MASTERMV": ("NONE",),
    "AVERAGE": ("NONE",),
    "OUTHOLD": ("NONE",),
    "TRIGGER": ("NONE",),
}
_PIPELINE = 3


class EmulatedOptoNcdt(EmulatedSensor):
    """It takes text commands, and streams binary values.

    Attributes:
        interlock_open: The laser-on input keeps the laser off, whatever is commanded.
    """

    factory_baud = 921600
    interlock_open = False
    model = "ILD1420"

    def power_cycle(self) -> None:
        self._modes = {name: choices[0] for name, choices in _CHOICES.items()}
        self.laser_on = True
        self._first_count = 0
        self._stray_error = False
        self.set_streaming(True)

    def opened(self) -> None:
        self._stray_error = True

    def receive(self, data: bytes) -> None:
        for line in self.lines_in(data):
            answer = "E210 Unknown command" if self._stray_error else self._execute(line.split())
            self._stray_error = False
            self.send(f"{answer}\r\n".encode() + wire.PROMPT)

    def update(self) -> None:
        period = 1e-3 / float(self._modes["MEASRATE"])
        if (readings := self.streamed(period, _PIPELINE * period)) is None:
            return
        numbers, ranges = readings
        codes = np.rint(((ranges - self.near) / self.span + 0.01) * wire.FULL_SCALE / 1.02)
        codes[codes > wire.FULL_SCALE] = wire.TOO_FAR
        codes[codes < 0] = wire.TOO_NEAR
        codes[~np.isfinite(ranges)] = wire.NO_PEAK
        if self.interlock_open or not self.laser_on:
            codes[:] = wire.LASER_OFF
        values = codes.astype(int)[:, None]
        if self._modes["OUTADD_RS422"] == "COUNTER":
            values = np.column_stack([self._first_count + numbers, values])
        blocks = (values[..., None] >> [0, 6, 12] & 0x3F | [0x00, 0x40, 0xC0]).astype(np.uint8)
        blocks[:, 0, 2] &= 0xBF
        self.stream(blocks.tobytes())

    def _execute(self, words: list[str]) -> str:
        match words:
            case []:
                return ""
            case ["GETINFO"]:
                name = f"Name:            {self.model}-{self.span:.0f}"
                return f"{name}\r\nSerial:          1\r\nMeasuring range: {self.span:.2f}mm"
            case ["GETOUTINFO_RS422"]:
                return f"GETOUTINFO_RS422 {self._modes['OUTADD_RS422']} DIST1".replace(" NONE", "")
            case [name, value] if value in _CHOICES.get(name, ()):
                self._modes[name] = value
                self.laser_on = self._modes["LASERPOW"] == "FULL"
                if name == "OUTPUT":
                    self.set_streaming(value == "RS422")
                    self._first_count = round(self.now * 1000 * float(self._modes["MEASRATE"]))
                return ""
            case [name, _] if name in _CHOICES:
                return "E236 Value is out of range or the format is invalid"
            case _:
                return "E210 Unknown command"
