"""The replies and binary values of the optoNCDT ILD1220, ILD1320 and ILD1420."""

import re
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.drivers.faults import ParseError

PROMPT = b"->"
COUNTER_MODULUS = 1 << 18
FULL_SCALE = 65520
NO_PEAK, TOO_NEAR, TOO_FAR, LASER_OFF = 262076, 262077, 262078, 262082
# Millimetres from the sensor's face to the start of the range, by measuring range.
RANGE_START = {10: 20.0, 25: 25.0, 50: 35.0, 100: 50.0, 200: 60.0, 500: 100.0}

# A value is a low, a middle and a high byte, told by their top bits. The high byte also tells a
# block's first value from the later ones. We ask for blocks of a counter and a distance.
_BLOCK = re.compile(rb"[\x00-\x3f][\x40-\x7f][\x80-\xbf][\x00-\x3f][\x40-\x7f][\xc0-\xff]")
_VALUE = re.compile(rb"[\x00-\x3f][\x40-\x7f][\x80-\xff]")
BLOCK_SIZE = 6


@dataclass(frozen=True)
class Info:
    name: str
    serial: str
    measuring_range: float


def reply_text(raw: bytes) -> str:
    """The text before a prompt, less any values that the stream mixed into it."""
    return _VALUE.sub(b"", raw).decode("ascii", "replace").strip()


def refusal(text: str) -> str | None:
    match = re.search(r"\bE\d{3}\b.*", text)
    return match[0].strip() if match else None


def parse_info(raw: bytes) -> Info:
    pairs = (line.partition(":") for line in reply_text(raw).splitlines())
    fields = {key.strip(): value.strip() for key, _, value in pairs}
    span = re.fullmatch(r"([1-9]\d{0,3}(?:\.\d+)?) ?mm", fields.get("Measuring range", ""))
    if span is None or "Name" not in fields:
        raise ParseError(f"{raw[:60]!r} in answer to GETINFO")
    # There is no checksum, and every distance is scaled by this number.
    if not re.search(rf"-{float(span[1]):.0f}(?!\d)", fields["Name"]):
        raise ParseError(f"a range of {span[0]} for the model {fields['Name'][:40]!r}")
    return Info(fields["Name"], fields.get("Serial", ""), float(span[1]))


def parse_blocks(raw: bytes) -> tuple[Ints, Ints, bytes]:
    """Counters, distance codes and the unfinished rest. Blocks that lost a byte are skipped."""
    blocks = _BLOCK.findall(raw)
    bits = np.frombuffer(b"".join(blocks), np.uint8).reshape(-1, 2, 3) & 0x3F
    values = bits @ np.array([1, 1 << 6, 1 << 12])
    return values[:, 0], values[:, 1], raw[1 - BLOCK_SIZE :]


def to_millimetres(codes: Ints, measuring_range: float, no_echo: float) -> Floats:
    """Distances from the start of the range; inf for too far, and NaN for other errors."""
    distances = (1.02 * codes / FULL_SCALE - 0.01) * measuring_range
    distances[codes > FULL_SCALE] = np.nan
    distances[codes == NO_PEAK] = no_echo
    distances[codes == TOO_FAR] = np.inf
    return distances
