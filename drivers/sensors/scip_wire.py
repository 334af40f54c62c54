"""The replies of Hokuyo's SCIP 2.0 protocol."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Ints
from beliefscan.drivers.faults import ParseError

END = b"\n\n"
# Distances below this are error codes.
LEAST_DISTANCE = 20


@dataclass(frozen=True)
class Reply:
    """`lines` have been checked, and have lost their check characters."""

    echo: bytes
    status: str
    lines: tuple[bytes, ...]


@dataclass(frozen=True)
class Parameters:
    model: str
    near: int
    far: int
    steps_per_turn: int
    first_step: int
    last_step: int
    front_step: int


def check_character(line: bytes) -> bytes:
    return bytes([(sum(line) & 0x3F) + 0x30])


def parse_reply(raw: bytes) -> Reply:
    """Parse what came before an empty line."""
    echo, *checked = raw.lstrip(b"\n").split(b"\n")
    if not checked or len(checked[0]) != 3:
        raise ParseError(f"the reply {raw[:60]!r}")
    # In `KEY:value;c` lines the semicolon is left out of the sum.
    keyed = echo[:2] in (b"PP", b"VV", b"II")
    lines = [line[:-1].removesuffix(b";") if keyed else line[:-1] for line in checked]
    for line, whole in zip(lines, checked, strict=True):
        if check_character(line) != whole[-1:]:
            raise ParseError(f"a wrong check character in {whole[:70]!r}")
    return Reply(echo, lines[0].decode("ascii", "replace"), tuple(lines[1:]))


def parse_parameters(raw: bytes) -> Parameters:
    """Parse the reply to `PP`."""
    lines = (line.decode("ascii", "replace") for line in parse_reply(raw).lines)
    fields = dict(line.partition(":")[::2] for line in lines)
    try:
        numbers = [int(fields[key]) for key in ("DMIN", "DMAX", "ARES", "AMIN", "AMAX", "AFRT")]
        found = Parameters(fields["MODL"], *numbers)
    except (KeyError, ValueError) as error:
        raise ParseError(f"{raw[:60]!r} in answer to PP") from error
    in_order = 0 <= found.first_step <= found.front_step <= found.last_step <= 9999
    if not in_order or found.steps_per_turn <= 0:
        raise ParseError(f"the impossible geometry {found}")
    return found


def parse_distances(raw: bytes) -> Ints:
    """Parse one scan of `MD`. A value can straddle two lines, after the line with the time."""
    digits = np.frombuffer(b"".join(parse_reply(raw).lines[1:]), np.uint8).astype(int) - 0x30
    if len(digits) % 3 or ((digits < 0) | (digits > 0x3F)).any():
        raise ParseError("a scan that does not decode")
    distances: Ints = digits.reshape(-1, 3) @ np.array([1 << 12, 1 << 6, 1])
    return distances
