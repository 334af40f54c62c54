"""CSV that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Sequence
from typing import IO

from beliefscan.daemon.cli import printable

FORMULA_STARTS = tuple("=+-@\N{FULLWIDTH EQUALS SIGN}")


def write_csv(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Quoting all text keeps a cell whole where a spreadsheet splits at semicolons.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_defused, row) for row in rows)


def _defused(cell: object) -> object:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell).replace("\n", " ")
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
