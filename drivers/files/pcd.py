"""The Point Cloud Library's PCD, in its three encodings."""

import io
import re
import struct

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.limits import MOST_BYTES, check_limit
from beliefscan.drivers.files.rows import check_count, filled_lines, parse_rows

_MOST_VALUES = 10_000


def parse_pcd(data: bytes) -> Contents:
    from pypcd4 import MetaData

    end = re.search(rb"[\r\n][ \t]*DATA[ \t]+\w+[ \t]*(\r\n|\n|\r|$)", data)
    if not end:
        raise InputError("it has no whole PCD header. Copy or export it again")
    # pypcd4 accepts version 0.7 alone, and demands COUNT, which the format makes optional.
    lines = [line.strip() for line in filled_lines(data[: end.end()]) if "VERSION" not in line]
    lines = [_lower_axes(line) if line.startswith("FIELDS") else line for line in lines]
    sizes = [line.split()[1:] for line in lines if line.startswith("SIZE")]
    header = MetaData.parse_header(["COUNT" + " 1" * len(sizes[0] if sizes else ""), *lines])
    if not {"x", "y", "z"} <= set(header.fields):
        raise InputError(f"it holds no points: its fields are {', '.join(header.fields)}")

    check_limit(sum(header.count), _MOST_VALUES, "values a point", "Export only x, y and z")
    layout, body = header.build_dtype(), data[end.end() :]
    if header.data == "ascii":
        rows = filled_lines(body)
        check_count(len(rows), header.points, "points")
        points = parse_rows(rows, len(layout), [layout.names.index(axis) for axis in "xyz"])
    else:
        if header.data == "binary":
            check_count(min(len(body) // layout.itemsize, header.points), header.points, "points")
        elif header.points:
            _check_compressed(body, header.points, layout.itemsize)
        points = _binary_points(header.compose_header().encode() + body)

    # Zeros are what PCL writes when nobody has set a viewpoint.
    sensor = np.array(header.viewpoint[:3])
    return Contents(
        points,
        sensor=sensor if sensor.any() else None,
        camera_frame=min(header.width, header.height) > 1,
    )


def _lower_axes(names: str) -> str:
    return re.sub(r"\b[XYZ]\b", lambda axis: axis[0].lower(), names)


def _check_compressed(body: bytes, points: int, point_size: int) -> None:
    packed, unpacked = struct.unpack_from("<II", body.ljust(8, b"\0"))
    check_count(min(len(body), 8 + packed), 8 + packed, "bytes")
    check_limit(unpacked, MOST_BYTES, "bytes when unpacked", "Crop or thin it first")
    check_count(unpacked // point_size, points, "points")


def _binary_points(data: bytes) -> Floats:
    from pypcd4 import PointCloud

    table = PointCloud.from_fileobj(io.BytesIO(data)).pc_data
    return np.stack([table[axis] for axis in "xyz"], axis=1, dtype=float)
