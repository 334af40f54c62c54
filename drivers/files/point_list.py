"""Point lists: XYZ, CSV, PTS and the like, as scanners and spreadsheets write them.

Where it is in doubt which numbers are the coordinates, the file is refused.
"""

import re
import warnings
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.cells import (
    DELIMITERS,
    MOST_HEADER_LINES,
    cells_of,
    coordinate,
    is_comment,
    is_missing,
    is_number,
    names_of,
    plain,
)
from beliefscan.drivers.files.columns import (
    MOST_UNNAMED_COLUMNS,
    NAME_THEM,
    Columns,
    check_leads_with_coordinates,
    named_columns,
    other_columns,
)
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.rows import check_count

_CHUNK_LINES = 20_000
# Signs of a comma within a number: a piece that begins with 0, and a coordinate such as 1,400.5.
_CUT_DECIMAL = re.compile(r"\d,0\d[\d.]*(,|$)")
_CUT_THOUSANDS = re.compile(r"([^,]*\.\d+,){0,2}-?[1-9]\d{0,2},\d{3}\.")
_CUT_NUMBERS = "Write numbers with decimal points and no thousands separators"


@dataclass(frozen=True)
class _Layout:
    """Where the numbers start, and how a row is written: with `width` to `widest` values."""

    start: int
    delimiter: str | None
    width: int
    widest: int
    columns: tuple[int, ...]
    units: str | None
    is_named: bool


def parse_point_list(lines: list[str]) -> Contents:
    layout = _find_layout(lines)
    _check_decimal_marks(lines[layout.start : layout.start + MOST_HEADER_LINES], layout)
    # PTS files state the number of points on a line of its own before each block.
    counts = [int(line) for line in lines[: layout.start] if line.strip().isdecimal()]
    chunks = []
    for start in range(layout.start, len(lines), _CHUNK_LINES):
        chunk = lines[start : start + _CHUNK_LINES]
        decimal_commas = layout.delimiter != "," and "," in "".join(chunk[::100])
        try:
            chunks.append(_parse_tidy(list(map(plain, chunk)) if decimal_commas else chunk, layout))
        except (ValueError, UserWarning):
            chunks.append(_parse_untidy(chunk, start + 1, layout, counts))
    points = np.concatenate(chunks)
    if counts:
        check_count(len(points), sum(counts), "points")
    _check_only_coordinates(points, lines, layout)
    return Contents(points, units=layout.units)


def _find_layout(lines: list[str]) -> _Layout:
    """The layout of the first line of numbers, under the names of its columns if it has any."""
    for start, line in enumerate(lines[:MOST_HEADER_LINES]):
        for delimiter in DELIMITERS:
            cells = cells_of(line, delimiter)
            if is_comment(line) or sum(map(is_number, cells)) < 3:
                continue
            width = _filled(cells)
            named, widest = _header(lines[:start], delimiter, width) or (None, width)
            if not (named or all(map(is_number, cells[:3]))):
                continue
            while start and _is_flawed_row(lines[start - 1], delimiter, len(cells)):
                start -= 1
            columns = named or _unnamed_columns(lines, start, delimiter, width)
            # pandas heads unnamed columns with their numbers.
            is_numbered = cells == list(map(str, range(width)))
            start += is_numbered and "." in "".join(lines[start : start + 2])
            return _Layout(start, delimiter, width, widest, *columns, is_named=bool(named))
    raise InputError(
        "it holds no points. Put x, y and z first on each line, or under a header line that "
        f"names them. {_CUT_NUMBERS}"
    )


def _header(above: list[str], delimiter: str | None, width: int) -> tuple[Columns, int] | None:
    """The columns that the nearest line with x, y and z names, and the most that a row may hold."""
    below: list[str] = []
    for line in reversed(above):
        names = names_of(line, delimiter)
        if not (named := named_columns(names, below, is_comment(line))):
            below = names
            continue
        first = min(named.xyz)
        if delimiter is None and width == 3 and max(named.xyz) == first + 2:
            return named._replace(xyz=tuple(at - first for at in named.xyz)), width  # a sentence
        # Spaces may part a name's words, R leaves its row labels unnamed, and commas cut numbers.
        is_shifted = delimiter is None and len(names) > width and max(named.xyz) > 2
        may_be_labelled = len(names) == width - 1 and not is_comment(line)
        if is_shifted or may_be_labelled or (len(names) < width and delimiter == ","):
            raise InputError(
                f"its header has {len(names)} names, but its first row has {width} values. "
                f"Give each column one name. {_CUT_NUMBERS}"
            )
        return named, max(len(names), width)
    return None


def _unnamed_columns(lines: list[str], start: int, delimiter: str | None, width: int) -> Columns:
    """The first three, unless they may well not be x, y and z."""
    filled = [line for line in lines[:start] if line.strip(" \t,;|")]
    above = filled[-1] if filled else ""
    if width == 3:
        # The names may have a row of units under them.
        headers = [list(filter(None, names_of(line, delimiter))) for line in filled[-2:]]
        found = [other_columns(names) for names in headers if len(names) == 3]
        return found[-1] if found else Columns()
    if not is_comment(above) and sum(map(bool, cells_of(above, delimiter))) == width:
        raise InputError(f"its header does not name x, y and z: {above[:60]!r}. Name them so")
    if width > MOST_UNNAMED_COLUMNS:
        raise InputError(f"its rows hold {width:,} values. Write one point on each line")
    rows = [line for line in lines[start : start + MOST_HEADER_LINES] if line.strip()]
    if delimiter == "," and (
        any(map(_CUT_DECIMAL.search, rows)) or all(map(_CUT_THOUSANDS.match, rows))
    ):
        raise InputError(f"its commas seem to part both values and digits. {_CUT_NUMBERS}")
    return Columns()


def _check_decimal_marks(lines: list[str], layout: _Layout) -> None:
    rows = [cells_of(line, layout.delimiter) for line in lines if not is_comment(line)]
    numbers = [row[at] for row in rows for at in layout.columns if at < len(row)]
    with_comma = [number for number in numbers if "," in number]
    if with_comma and any("." in number for number in numbers):
        raise InputError(f"it has both points and commas, as in {with_comma[0]!r}. {_CUT_NUMBERS}")


def _is_flawed_row(line: str, delimiter: str | None, width: int) -> bool:
    """Tells a first row with a bad value from a title, which may be skipped in silence."""
    cells = cells_of(line, delimiter)
    is_data = sum(map(is_number, cells)) >= 2 or (any(cells) and all(map(is_missing, cells[:3])))
    return is_data and len(cells) == width and not is_comment(line)


def _check_only_coordinates(points: Floats, lines: list[str], layout: _Layout) -> None:
    """Spreadsheets and data frames add row numbers and totals, which would pass for points."""
    first = points[1:, 0]
    counts_up = (first[1:] > first[:-1]).all() and (first == np.rint(first)).all()
    if layout.width > 3 and len(first) > 4 and counts_up:
        raise InputError(f"its first column numbers the rows. {NAME_THEM}")
    if layout.width > 3 and not layout.is_named:
        some = lines[layout.start :: len(lines) // MOST_HEADER_LINES + 1]
        rows = [cells_of(line, layout.delimiter)[: layout.width] for line in some]
        table = [[plain(cell) for cell in row] for row in rows if all(map(is_number, row))]
        whole = [row for row in table if len(row) == layout.width]
        check_leads_with_coordinates(np.array(whole, dtype=float).reshape(-1, layout.width))
    last = next(line for line in reversed(lines) if any(cells_of(line, layout.delimiter)))
    if re.match(r"\W*(total|sum|mean|average)", last, re.IGNORECASE) and not is_comment(last):
        raise InputError(f"its last line is no point: {last[:60]!r}. Remove it")


def _parse_tidy(lines: list[str], layout: _Layout) -> Floats:
    """The quick way, for rows of equal length."""
    # Where all is numbers, reading every column shows rows that are too long as well as too short.
    is_numbers = all(map(is_number, cells_of(lines[0], layout.delimiter)))
    columns = None if is_numbers else [*layout.columns, layout.width - 1]
    with warnings.catch_warnings(action="error"):
        table = np.loadtxt(
            lines,
            delimiter=layout.delimiter,
            usecols=columns,
            quotechar='"',
            comments=None,
            ndmin=2,
        )
    if not is_numbers:
        if 0 not in layout.columns and any(map(is_comment, lines)):
            raise ValueError("rows that are commented out")
        return table[:, :3]
    if not max(layout.width - 1, *layout.columns) < table.shape[1] <= layout.widest:
        raise ValueError("rows of another length")
    return table[:, layout.columns]


def _parse_untidy(lines: list[str], first: int, layout: _Layout, counts: list[int]) -> Floats:
    """The slow way, which allows for gaps and can name the line at fault. Extends `counts`."""
    points = []
    for number, line in enumerate(lines, first):
        cells = cells_of(line, layout.delimiter)
        if is_comment(line) or not any(cells):
            continue
        if counts and line.strip().isdecimal():
            counts.append(int(line))
        elif len(cells) < max(layout.width, max(layout.columns) + 1):
            raise InputError(
                f"line {number} holds {len(cells)} of {layout.width} values: {line[:60]!r}. "
                "Mend or remove it; if the file is cut short, export it again"
            )
        elif any(map(is_number, cells[layout.widest :])):
            raise InputError(
                f"line {number} holds more than {layout.widest} values: {line[:60]!r}. "
                f"{_CUT_NUMBERS}"
            )
        else:
            points.append([coordinate(cells[column], number) for column in layout.columns])
    return np.array(points, dtype=float).reshape(-1, 3)


def _filled(cells: list[str]) -> int:
    return max(at for at, cell in enumerate(cells) if cell) + 1
