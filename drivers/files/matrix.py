"""Height maps as text: a matrix of heights, with or without its x above and its y to the left."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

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
)
from beliefscan.drivers.files.columns import MOST_UNNAMED_COLUMNS, named_columns
from beliefscan.drivers.files.grids import Grid
from beliefscan.drivers.files.limits import MOST_RANGE_PIXELS, check_limit
from beliefscan.drivers.files.units import units_named

_FEWEST_ROWS = 4  # three may be x, y and z
_BLANKS = ' \t,;|"'
_CORNER = re.compile(r"[xy].{0,8}[\\/].?[xy]", re.IGNORECASE)


def find_matrix(lines: list[str], expected: bool) -> Grid | None:
    """None if the lines are a list of points. Unless it is `expected`, a matrix must be wide."""
    filled = (at for at, line in enumerate(lines) if line.strip(_BLANKS))
    for start in islice(filled, MOST_HEADER_LINES):
        for delimiter in DELIMITERS:
            if len(lines[start].split(delimiter)) < 4 or is_comment(lines[start]):
                continue
            cells = cells_of(lines[start], delimiter)
            is_wide = len(cells) > (3 if expected else MOST_UNNAMED_COLUMNS)
            if not (is_wide or _CORNER.match(cells[0])):
                continue
            if _is_list(lines[: start + 1], delimiter, len(cells)):
                return None
            following = [line for line in lines[start : start + 3 * _FEWEST_ROWS] if line.strip()]
            rows = [cells_of(line, delimiter) for line in following[:_FEWEST_ROWS]]
            is_matrix = len(rows) == _FEWEST_ROWS and all(_is_row(row, len(cells)) for row in rows)
            if is_matrix and (any(map(is_number, cells)) or is_missing(cells[0])):
                return _grid(lines, start, delimiter)
    return None


def _empty_rows_above(lines: list[str], start: int, delimiter: str | None) -> int:
    """Rows without a reading count, but not the one that a spreadsheet has under a title."""
    if delimiter is None:
        return 0
    first, width = start, lines[start].count(delimiter)
    while first and lines[first - 1].count(delimiter) == width:
        if lines[first - 1].strip(_BLANKS):
            return max(start - first - 1, 0)
        first -= 1
    return start - first


def _is_row(cells: list[str], width: int) -> bool:
    numbers = sum(is_number(cell) or is_missing(cell) for cell in cells[1:])
    return abs(len(cells) - width) <= 1 and numbers >= 0.9 * (len(cells) - 1)


def _is_list(above: list[str], delimiter: str | None, width: int) -> bool:
    headers = (names_of(line, delimiter) for line in above)
    return any(len(names) >= width - 1 and named_columns(names, [], False) for names in headers)


def _grid(lines: list[str], start: int, delimiter: str | None) -> Grid:
    first = cells_of(lines[start], delimiter)
    if delimiter is None and len(cells_of(lines[start + 1], None)) == len(first) + 1:
        first.insert(0, "")  # spaces cannot show an empty corner
    corner, width = first[0], len(first)
    cells = width * (len(lines) - start)
    check_limit(cells, MOST_RANGE_PIXELS, "cells", "Crop or thin it first")
    rows = [_numbers([corner if is_number(corner) else "", *first[1:]], start + 1)]
    remarks: tuple[str, ...] = ()
    for number, line in enumerate(lines[start + 1 :], start + 2):
        row = cells_of(line, delimiter)
        if is_comment(line) or (len(row) < 2 and not any(row)):
            continue
        if not (is_number(row[0]) or is_missing(row[0]) or any(map(is_number, row[1:]))):
            if any(len(rest.split(delimiter)) >= width for rest in lines[number:]):
                remarks = (f"only the matrix that ends at line {number} is read",)
            break
        if len(row) < width - (not first[-1]) or any(row[width:]):
            raise InputError(
                f"line {number} holds {len(row)} values, where the rows of this height map hold "
                f"{width}. Mend it; if the file is cut short, export it again"
            )
        rows.append(_numbers([*row, ""][:width], number))
    table = np.array(rows)
    while len(table) > _FEWEST_ROWS and np.isnan(table[-1]).all() and _steps_evenly(table[0, 1:-1]):
        table = table[:-1]  # a spreadsheet's empty rows, under the axes
    if np.isnan(table[:, -1]).all():  # a delimiter ends each line
        table = table[:, :-1]
    grid = _with_axes(table, corner, _stated_units(lines[:start], corner), remarks)
    if len(grid.values) < len(table):
        return grid
    empty = [(_empty_rows_above(lines, start, delimiter), 0), (0, 0)]
    return replace(grid, values=np.pad(grid.values, empty, constant_values=np.nan))


def _numbers(cells: Sequence[str], line_number: int) -> Floats:
    try:
        return np.array([cell or "nan" for cell in cells], dtype=float)
    except ValueError:
        return np.array([coordinate(cell, line_number) for cell in cells])


def _with_axes(table: Floats, corner: str, units: str | None, remarks: tuple[str, ...]) -> Grid:
    has_top, has_left = _is_axis(table[0, 1:], table[1, 1:]), _is_axis(table[1:, 0], table[1:, 1])
    is_labelled = bool(_CORNER.match(corner))
    if not is_labelled and not (has_top and has_left):
        return Grid(table[int(has_top) :, int(has_left) :], None, units, remarks)
    top, left, heights = table[0, 1:], table[1:, 0], table[1:, 1:]
    if not np.isfinite([*top, *left]).all():
        raise InputError("its axes, the first row and the first column, have gaps. Fill them in")
    if not is_labelled and all(
        axis[0] in (0, 1) and axis[1] == axis[0] + 1 for axis in (top, left)
    ):
        return Grid(heights, None, units, remarks)  # mere numbers of rows and columns
    if is_labelled and corner[0] in "xX":
        return Grid(heights.T, (left, top), units, remarks)
    return Grid(heights, (top, left), units, remarks)


def _is_axis(edge: Floats, beside: Floats) -> bool:
    """Whether the edge of a table steps evenly, unlike the heights beside it."""
    return _steps_evenly(edge) and not _steps_evenly(beside)


def _steps_evenly(values: Floats) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values)
        return bool((np.abs(steps - steps.mean()) < 0.5 * abs(steps.mean())).all())


def _stated_units(above: list[str], corner: str) -> str | None:
    """Those in the corner, as in `Y\\X (mm)`, or of a line such as `Unit,um`."""
    words = re.findall(r"[(\[](\w+)", corner)
    for line in above:
        if match := re.match(r"\W*(?:(?:z|height)\W*)?units?\W+(\w+)", line, re.IGNORECASE):
            words.append(match[1])
    return next(filter(None, map(units_named, words)), None)
