"""Rows of numbers written as text, as in ASCII PLY, ASCII PCD and point lists."""

import re
from collections.abc import Sequence

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError

# How Microsoft's C libraries print what is not finite: 1.#QNAN, -1.#IND00, -nan(ind).
_WINDOWS_NAN = {b"#": rb"1\.#[A-Z]\w*(?:[eE]\+0+)?", b"(": rb"nan\(\w*\)"}


def without_windows_nan(data: bytes) -> bytes:
    for sign, pattern in _WINDOWS_NAN.items():
        # Most files have the sign in their header at most, which spares searching the rest.
        if re.compile(pattern).search(data, 0, data.rfind(sign) + 40):
            data = re.sub(pattern, b"nan", data)
    return data


def text_lines(data: bytes) -> list[str]:
    return without_windows_nan(data).decode("utf-8-sig", errors="replace").splitlines()


def filled_lines(data: bytes) -> list[str]:
    return list(filter(str.strip, text_lines(data)))


def check_count(found: int, stated: int, what: str) -> None:
    """Refuse a file that holds another number of entries than its header states."""
    if found < stated:
        raise InputError(
            f"it is cut short: it holds {found:,} of the {stated:,} {what} that its header "
            "states. Copy or export it again"
        )
    if found > stated:
        raise InputError(
            f"it holds {found:,} {what} but its header states {stated:,}. Export it again"
        )


def parse_rows(lines: Sequence[str], width: int, columns: Sequence[int]) -> Floats:
    """(N, len(columns)) values from lines that each hold `width` numbers between spaces."""
    if not lines:
        return np.empty((0, len(columns)))
    for line in (lines[0], lines[-1]):
        if (found := len(line.split())) != width:
            raise InputError(
                f"the row {line[:60]!r} holds {found} values where the header states {width}. "
                "The file is cut short or damaged; export it again"
            )
    return np.loadtxt(lines, usecols=columns, ndmin=2, comments=None)
