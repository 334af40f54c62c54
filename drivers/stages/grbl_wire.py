"""The lines that Grbl 1.1 and grblHAL send."""

import re
from dataclasses import dataclass

from beliefscan.drivers.faults import ParseError

STATUS_QUERY, FEED_HOLD, SOFT_RESET = b"?", b"!", b"\x18"
AXIS_LETTERS = "XYZABC"

_STATUS = re.compile(r"<(Idle|Run|Hold|Jog|Alarm|Door|Check|Home|Sleep|Tool)(:\d+)?\|([^<>]*)>")
_COORDINATES = re.compile(r"-?\d{1,9}\.\d{1,6}(,-?\d{1,9}\.\d{1,6})*")


@dataclass(frozen=True)
class Reply:
    """The answer to a line: `ok`, or the number of an error."""

    error: int | None = None


@dataclass(frozen=True)
class Alarm:
    code: int


@dataclass(frozen=True)
class Banner:
    """The controller has restarted, and forgotten every pending command."""

    text: str


@dataclass(frozen=True)
class Setting:
    number: int
    value: str


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Status:
    """A status report, in the controller's report unit. `machine = work + offset`.

    `pins` has a letter for each input that is active.
    """

    state: str
    machine: tuple[float, ...] | None
    work: tuple[float, ...] | None
    offset: tuple[float, ...] | None
    pins: str = ""


Line = Reply | Alarm | Banner | Setting | Note | Status


def parse_line(raw: bytes) -> Line:
    text = raw.decode("ascii", "replace").strip()
    if text == "ok":
        return Reply()
    if match := _STATUS.fullmatch(text):
        return _status(match[1] + (match[2] or ""), match[3])
    if match := re.fullmatch(r"(error|ALARM):(\d{1,3})", text):
        return Reply(int(match[2])) if match[1] == "error" else Alarm(int(match[2]))
    if match := re.fullmatch(r"\$(\d{1,4})=(.*)", text):
        return Setting(int(match[1]), match[2])
    # A restart can cut into another line, and a bootloader can add noise.
    if match := re.search(r"(Grbl\w* \d\S*) \[.*help\]", text):
        return Banner(match[1])
    if re.fullmatch(r"|\[.*\]|>.*:ok", text):
        return Note(text)
    raise ParseError(f"the line {raw[:60]!r}")


def _status(state: str, body: str) -> Status:
    fields = dict(field.partition(":")[::2] for field in body.split("|"))
    machine, work, offset = (_coordinates(fields.get(key)) for key in ("MPos", "WPos", "WCO"))
    if machine is None and work is None:
        raise ParseError(f"a status report with no position, {body[:60]!r}")
    return Status(state, machine, work, offset, fields.get("Pn", ""))


def _coordinates(text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    if not _COORDINATES.fullmatch(text):
        raise ParseError(f"the position {text[:60]!r}")
    return tuple(map(float, text.split(",")))
