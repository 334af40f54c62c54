"""The Gocator protocol of firmware 4 to 6, as its manual and LMI's SDK give it. No I/O."""

import struct
from typing import Any, NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.drivers.faults import ParseError

CONTROL_PORT, DATA_PORT = 3190, 3196
STOP, START, SYSTEM_INFO, STATES = 0x1001, 0x100D, 0x4002, 0x4525
OK = 1
READY, RUNNING = 0, 1
STAMP, RAW_PROFILE, UNIFORM_PROFILE = 1, 5, 6
LAST_OF_GROUP = 0x8000
NO_READING = -32768
# The manual's table says microseconds. The SDK and LMI's support notes say 1.024 to each.
TICKS_PER_SECOND = 1.024e6

HEADER = struct.Struct("<IH")  # the whole length, and a command's id or a message's type
STATUS = struct.Struct("<i")
INFO = struct.Struct("<I4s32s4B")  # serial number, address, model, firmware
STATE_LIST = struct.Struct("<I11i")
STAMPS = struct.Struct("<IH2x")  # their count, and the size of each
STAMP_HEAD = struct.Struct("<QQq")  # frame, time, encoder
# The attributes' length, rows, points a row, x and z steps in nm, x and z origins in um.
PROFILE_HEAD = struct.Struct("<HIIIIii")
_LONGEST = 1 << 24


class Message(NamedTuple):
    kind: int
    body: bytes


class States(NamedTuple):
    state: int
    is_aligned: bool
    is_replaying: bool
    starts_itself: bool


class Frame(NamedTuple):
    """A profile's time in seconds, its encoder count, and its (K, 2) x and z in millimetres.

    They count from the middle of the measuring range, and z grows toward the sensor.
    """

    time: float
    encoder: int
    points: Floats


def encode(kind: int, body: bytes = b"") -> bytes:
    return HEADER.pack(HEADER.size + len(body), kind) + body


def parse_header(data: bytes) -> tuple[int, int]:
    """A message's kind, and the length of its body."""
    length, kind = _unpack(HEADER, data)
    if not HEADER.size <= length <= _LONGEST:
        raise ParseError(f"a message that claims {length} bytes")
    return kind, length - HEADER.size


def parse_reply(body: bytes) -> tuple[int, bytes]:
    """The status, and what follows it."""
    return _unpack(STATUS, body)[0], body[STATUS.size :]


def parse_identity(content: bytes) -> str:
    serial, _, model, *version = _unpack(INFO, content)
    name = model.partition(b"\0")[0].decode("ascii", "replace")
    if not name.isprintable():
        raise ParseError(f"the model {name!r}")
    return f"{name}, firmware {'.'.join(map(str, version))}, serial {serial}"


def parse_states(content: bytes) -> States:
    _, state, _, _, aligned, _, source, *_, starts_itself = _unpack(STATE_LIST, content)
    return States(state, bool(aligned), bool(source), bool(starts_itself))


def parse_stream(data: bytes) -> tuple[list[Frame], bytes]:
    """The frames of the whole groups of messages, and the bytes of an unfinished group."""
    frames, group, taken, at = [], [], 0, 0
    while len(data) - at >= HEADER.size:
        kind, length = parse_header(data[at : at + HEADER.size])
        start, at = at + HEADER.size, at + HEADER.size + length
        if at > len(data):
            break
        group.append(Message(kind & ~LAST_OF_GROUP, data[start:at]))
        if kind & LAST_OF_GROUP:
            frames += _frames_of(group)
            group, taken = [], at
    if len(data) - taken > _LONGEST:
        raise ParseError("a group of messages that does not end")
    return frames, data[taken:]


def _frames_of(group: list[Message]) -> list[Frame]:
    stamps = [body for kind, body in group if kind == STAMP]
    profiles = [message for message in group if message.kind in (RAW_PROFILE, UNIFORM_PROFILE)]
    if not profiles:
        return []
    if len(stamps) != 1 or len(profiles) != 1:
        raise ParseError("profiles from several sources, or with no stamp")
    count, size = _unpack(STAMPS, stamps[0])
    rows = _points_of(*profiles[0])
    if count != len(rows) or size < STAMP_HEAD.size:
        raise ParseError(f"{count} stamps of {size} bytes for {len(rows)} profiles")
    heads = (_unpack(STAMP_HEAD, stamps[0][STAMPS.size + at * size :]) for at in range(count))
    return [
        Frame(ticks / TICKS_PER_SECOND, encoder, points[~np.isnan(points[:, 1])])
        for (_, ticks, encoder), points in zip(heads, rows, strict=True)
    ]


def _points_of(kind: int, body: bytes) -> Floats:
    """(rows, points, 2), with NaN for z where there is no reading."""
    attributes, rows, width, x_step, z_step, x_origin, z_origin = _unpack(PROFILE_HEAD, body)
    # Newer firmware has more attributes, so the points begin wherever those end.
    values, per_point = body[2 + attributes :], 2 if kind == RAW_PROFILE else 1
    if not values or len(values) != 2 * rows * width * per_point:
        raise ParseError(f"{len(values)} bytes for {rows} profiles of {width} points")
    codes = np.frombuffer(values, "<i2").reshape(rows, width, per_point)
    points = np.empty((rows, width, 2))
    points[..., 0] = codes[..., 0] if kind == RAW_PROFILE else np.arange(width)
    is_missing = (codes[..., 0] == NO_READING) | (codes[..., -1] == NO_READING)
    points[..., 1] = np.where(is_missing, np.nan, codes[..., -1])
    return np.asarray(points * (x_step / 1e6, z_step / 1e6) + (x_origin / 1e3, z_origin / 1e3))


def _unpack(layout: struct.Struct, data: bytes) -> tuple[Any, ...]:
    if len(data) < layout.size:
        raise ParseError(f"{len(data)} bytes where {layout.size} belong")
    return layout.unpack_from(data)
