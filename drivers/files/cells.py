"""The cells of a line of text, as scanners and spreadsheets write them."""

import csv
import re
import unicodedata

import numpy as np

from beliefscan.compute.errors import InputError

DELIMITERS = (";", "\t", "|", ",", None)  # None stands for any run of spaces.
MOST_HEADER_LINES = 200

_MISSING = {"", "na", "n/a", "null", "none"}
# A spreadsheet's errors, in any language: #N/A, #DIV/0!, #NAME?, #WERT!, #NV.
_SHEET_ERROR = r"#(?:N/[AD]|NV|N/B|[^\W\d]+(?:/0)?[!?])(?=$|[\s,;|\"])"
_IS_SHEET_ERROR = re.compile(_SHEET_ERROR).fullmatch
_STARTS_COMMENT = re.compile(rf"\s*(?!{_SHEET_ERROR}[\s,;|]+[-+#\d.,;])(#|//|%)").match
_TRAILING_COMMENT = re.compile(rf" (?!{_SHEET_ERROR})#.*")


def cells_of(line: str, delimiter: str | None) -> list[str]:
    if "#" in line:
        line = _TRAILING_COMMENT.sub("", line)
    if delimiter is None:
        return [cell.strip('"') for cell in line.split()]
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def names_of(line: str, delimiter: str | None) -> list[str]:
    """The cells of a header, which may be a comment and have full-width letters and brackets."""
    line = unicodedata.normalize("NFKC", line).translate({0x3010: "[", 0x3011: "]"})
    return cells_of(re.sub(r"^[#/% ]*(\w+: )?|\s+(?=[(\[])", "", line), delimiter)


def is_comment(line: str) -> bool:
    return bool(_STARTS_COMMENT(line))


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or bool(_IS_SHEET_ERROR(cell))


def is_number(cell: str) -> bool:
    try:
        float(plain(cell))
    except ValueError:
        return False
    return True


def plain(text: str) -> str:
    return text.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def coordinate(cell: str, line_number: int) -> float:
    """NaN if the cell says that there is none."""
    try:
        return float(plain(cell))
    except ValueError:
        if is_missing(cell):
            return np.nan
    raise InputError(
        f"line {line_number} holds {cell[:30]!r} where a coordinate should be. "
        "Write plain numbers, or remove the line"
    )
