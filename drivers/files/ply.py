"""Stanford PLY: clouds, range scans and polygon meshes, as text or binary.

NumPy reads the elements directly. trimesh's loader takes a cut-off text file for a whole one,
cannot read binary files that mix polygon sizes, and parses text a line at a time.
"""

import re
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.polygons import triangulate
from beliefscan.drivers.files.rows import check_count, filled_lines, parse_rows, text_lines

UNITS_COMMENT = "comment units mm"

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    "char": "i1",
    "short": "i2",
    "int": "i4",
    "float": "f4",
    "double": "f8",
    "uchar": "u1",
    "ushort": "u2",
    "uint": "u4",
}
_CAMERA = ("view_px", "view_py", "view_pz")
_CORNERS = ("vertex_indices", "vertex_index")
_WANTED = {"vertex": ("x", "y", "z"), "face": _CORNERS, "camera": _CAMERA}

# A property's value in each row. Lists of mixed lengths stay a Python list.
Columns = dict[str, NDArray[Any] | list[Any]]


class _Property(NamedTuple):
    name: str
    value: np.dtype[Any]
    length: np.dtype[Any] | None  # Set for lists: the type of the count before the values.


@dataclass
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)


def parse_ply(data: bytes) -> Contents:
    end = re.search(rb"end_header[ \t]*(\r\n|\n|\r|$)", data)
    header = [line.split() for line in text_lines(data[: end.start()])] if end else []
    if not end or ["ply"] not in header:
        raise InputError("it has no whole PLY header. Copy or export it again")
    encoding = next((words[1] for words in header if words[:1] == ["format"]), "")
    if encoding not in _BYTE_ORDERS:
        raise InputError(f"its format {encoding!r} is none of {', '.join(_BYTE_ORDERS)}")
    elements = _elements(header, _BYTE_ORDERS[encoding])
    body, elements = data[end.end() :], [element for element in elements if element.count]
    if encoding == "ascii":
        tables, surplus = _read_text(body, elements)
    else:
        tables, surplus = _read_binary(body, elements), 0

    corners = [tables["face"][name] for name in _CORNERS if name in tables.get("face", {})]
    if "face" in tables and not corners:
        raise InputError(f"its faces lack the property {_CORNERS[0]}. Export it again")
    camera = _vectors(tables.get("camera", {}), _CAMERA)
    if "vertex" in tables and not {"x", "y", "z"} <= tables["vertex"].keys():
        raise InputError("its vertices lack one of the properties x, y and z")
    points = _vectors(tables.get("vertex", {}), _WANTED["vertex"])
    return Contents(
        points,
        faces=triangulate(points, corners[0]) if corners else None,
        # PCL writes a camera of zeros when it knows none.
        sensor=camera[0] if camera.any() else None,
        units="mm" if UNITS_COMMENT.split() in header else None,
        skipped=surplus,
        remarks=(
            f"the last {surplus:,} of its rows are more than its header states, and are skipped",
        )
        * bool(surplus),
    )


def _elements(header: list[list[str]], byte_order: str) -> list[_Element]:
    def dtype(name: str) -> np.dtype[Any]:
        return np.dtype(byte_order + np.dtype(_TYPES.get(name, name)).str[1:])

    elements: list[_Element] = []
    for words in header:
        match words:
            case ["element", name, count] if count.isdigit():
                elements.append(_Element(name, int(count)))
            case ["property", "list", length, value, name] if elements:
                elements[-1].properties.append(_Property(name, dtype(value), dtype(length)))
            case ["property", value, name] if elements:
                elements[-1].properties.append(_Property(name.lower(), dtype(value), None))
            case ["element" | "property", *_]:
                raise InputError(f"its header line {' '.join(words)!r} is not valid PLY")
    return elements


def _read_text(body: bytes, elements: list[_Element]) -> tuple[dict[str, Columns], int]:
    """The elements' columns, and how many rows follow them."""
    lines = filled_lines(body.rstrip(b"\0\x1a"))
    stated = sum(element.count for element in elements)
    if elements and len(lines) > stated:
        lines = _unwrapped(lines, elements[0])
        lines = [line for line in lines if not line.lstrip().startswith(("#", "comment"))]
    # Among several elements, there is no telling which has the surplus.
    check_count(len(lines) if elements[1:] else min(len(lines), stated), stated, "rows")
    tables, start = {}, 0
    for element in elements:
        if element.name in _WANTED:
            tables[element.name] = _text_columns(lines[start : start + element.count], element)
        start += element.count
    return tables, len(lines) - stated


def _unwrapped(lines: list[str], element: _Element) -> list[str]:
    """RealSense gives a vertex's position, normal and colour a line each."""
    values = list(accumulate(len(line.split()) for line in lines[:3]))
    if len(element.properties) not in values[1:]:
        return lines
    each = values.index(len(element.properties)) + 1
    end = min(each * element.count, len(lines))
    return [" ".join(lines[at : at + each]) for at in range(0, end, each)] + lines[end:]


def _text_columns(lines: list[str], element: _Element) -> Columns:
    names = [item.name for item in element.properties]
    wanted = [name for name in _WANTED[element.name] if name in names]
    if not wanted:
        return {}
    if all(item.length is None for item in element.properties):
        values = parse_rows(lines, len(names), [names.index(name) for name in wanted])
        return dict(zip(wanted, values.T, strict=True))
    rows = [_text_row(line.split(), element) for line in lines]
    return {name: [row[name] for row in rows] for name in wanted}


def _text_row(words: list[str], element: _Element) -> dict[str, str | list[str]]:
    row: dict[str, str | list[str]] = {}
    at = 0
    for item in element.properties:
        length = 0 if item.length is None else int(words[at])
        row[item.name] = words[at] if item.length is None else words[at + 1 : at + 1 + length]
        at += 1 + length
    check_count(min(len(words), at), at, f"values of a {element.name}")
    return row


def _read_binary(body: bytes, elements: list[_Element]) -> dict[str, Columns]:
    tables, offset = {}, 0
    for element in elements:
        tables[element.name], offset = _binary_columns(body, offset, element)
    if body[offset:].strip(b"\0 \r\n"):
        raise InputError(
            f"it holds {len(body) - offset:,} bytes more than its header states. Export it again, "
            "and copy it as a binary file"
        )
    return tables


def _binary_columns(body: bytes, offset: int, element: _Element) -> tuple[Columns, int]:
    """An element's columns, and the offset of the next element."""
    layout = _row_layout(body, offset, element)
    lengths = [f"{item.name} length" for item in element.properties if item.length is not None]
    available = (len(body) - offset) // layout.itemsize
    rows = np.frombuffer(body, layout, min(element.count, available), offset)
    alike = all((rows[name] == rows[name][:1]).all() for name in lengths)
    # Shorter rows may yet follow those that are alike, but not more than there are bytes left.
    missing = element.count - len(rows)
    if not lengths or (alike and not 0 < missing < layout.itemsize):
        check_count(len(rows), element.count, f"{element.name} rows")
        return {item.name: rows[item.name] for item in element.properties}, offset + rows.nbytes

    mixed: list[np.void] = []
    while len(mixed) < element.count:
        layout = _row_layout(body, offset, element)
        if offset + layout.itemsize > len(body):
            break
        mixed.append(np.frombuffer(body, layout, 1, offset)[0])
        offset += layout.itemsize
    check_count(len(mixed), element.count, f"{element.name} rows")
    return {item.name: [row[item.name] for row in mixed] for item in element.properties}, offset


def _row_layout(body: bytes, offset: int, element: _Element) -> np.dtype[Any]:
    """The structure of the row at an offset, which depends on the lengths of its lists."""
    fields: list[tuple[str, np.dtype[Any], tuple[int, ...]]] = []
    for name, value, length in element.properties:
        if length is None:
            fields.append((name, value, ()))
            offset += value.itemsize
            continue
        in_file = offset + length.itemsize <= len(body)
        count = int(np.frombuffer(body, length, 1, offset)[0]) if in_file else 0
        fields += [(f"{name} length", length, ()), (name, value, (count,))]
        offset += length.itemsize + count * value.itemsize
    return np.dtype(fields)


def _vectors(columns: Columns, names: tuple[str, ...]) -> Floats:
    if not columns.keys() >= set(names):
        return np.empty((0, 3))
    return np.stack(
        [np.asarray(columns[name]) for name in names], axis=1, dtype=float, casting="unsafe"
    )
