"""Points travel as bytes: x, y, z of each in turn, little-endian float32, in millimetres."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from beliefscan.protocol.commands import Placement, Points, SensorErrors

_WIRE_TYPE = np.dtype("<f4")
_POINT_BYTES = 3 * _WIRE_TYPE.itemsize


def pack_points(points: ArrayLike) -> bytes:
    """The bytes of an (N, 3) array."""
    array = np.asarray(points, dtype=_WIRE_TYPE)
    if array.size and (array.ndim != 2 or array.shape[1] != 3):
        raise ValueError(f"points must have the shape (N, 3), not {array.shape}")
    return array.tobytes()


def unpack_points(data: bytes | memoryview) -> NDArray[np.float64]:
    """The (N, 3) array in the bytes."""
    if len(data) % _POINT_BYTES:
        raise ValueError(f"{len(data)} bytes are not whole points of three float32 each")
    with np.errstate(invalid="ignore"):  # widening a signalling NaN warns
        return np.frombuffer(data, _WIRE_TYPE).reshape(-1, 3).astype(np.float64)


def pack_scan(
    points: ArrayLike,
    *,
    origin: ArrayLike | None = None,
    direction: ArrayLike | None = None,
    clear: ArrayLike | None = None,
    invalid: ArrayLike | None = None,
    noise: float | None = None,
    to_table: tuple[ArrayLike, ArrayLike] | None = None,
    sensor: ArrayLike | None = None,
) -> Points:
    """Arrays as the `Points` of a command.

    `to_table` is a (3, 3) rotation and a translation, and `sensor` the fields of `SensorErrors`.
    """
    return Points(
        points=pack_points(points),
        origin=_nested_lists(origin),
        direction=_nested_lists(direction),
        clear=None if clear is None else pack_points(clear),
        invalid=None if invalid is None else pack_points(invalid),
        noise=_nested_lists(noise),
        to_table=None if to_table is None else Placement(*map(_nested_lists, to_table)),
        sensor=None if sensor is None else SensorErrors(*_nested_lists(sensor)),
    )


def _nested_lists(array: ArrayLike | None) -> Any:
    return None if array is None else np.asarray(array, dtype=float).tolist()
