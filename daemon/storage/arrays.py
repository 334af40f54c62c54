"""Arrays and scans as bytes for the SQLite files. Nothing here can run code when loaded."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.daemon.storage.database import DamagedFileError

_Packed = dict[str, tuple[str, list[int], memoryview]]
_RAY_FIELDS = ("points", "origin", "direction", "clear", "invalid", "support")


def pack_arrays(arrays: Mapping[str, ArrayLike]) -> bytes:
    """Arrays of numbers or of strings, by name."""
    plain = {name: np.asarray(array) for name, array in arrays.items()}
    if any(array.dtype.hasobject for array in plain.values()):
        raise TypeError("arrays of Python objects cannot be stored")
    return msgspec.msgpack.encode(
        {name: (array.dtype.str, array.shape, array.tobytes()) for name, array in plain.items()}
    )


def unpack_arrays(data: bytes) -> dict[str, NDArray[Any]]:
    try:
        return {
            name: np.frombuffer(content, dtype).reshape(shape).copy()
            for name, (dtype, shape, content) in msgspec.msgpack.decode(data, type=_Packed).items()
        }
    except (ValueError, TypeError) as error:
        raise DamagedFileError(f"Stored data is damaged ({error}). Restore a backup.") from error


def scan_to_blob(scan: Scan, found: Mapping[str, Pose] | None = None) -> bytes:
    """`found` holds the poses of the objects for which the scan was cut out of a scene."""
    arrays = {name: getattr(scan, name) for name in (*_RAY_FIELDS, "noise")}
    arrays["sensor"] = astuple(scan.sensor) if scan.sensor else None
    if scan.to_table is not None:
        arrays |= {"rotation": scan.to_table.rotation, "translation": scan.to_table.translation}
    if found:
        arrays |= {"found": [*found], "found poses": [pose.packed() for pose in found.values()]}
    return pack_arrays({name: array for name, array in arrays.items() if array is not None})


def found_in_blob(data: bytes) -> dict[str, Pose]:
    arrays = unpack_arrays(data)
    pairs = zip(arrays.get("found", ()), arrays.get("found poses", ()), strict=True)
    return {str(name): Pose.unpack(pose) for name, pose in pairs}


def scan_from_blob(data: bytes) -> Scan:
    arrays = unpack_arrays(data)
    return Scan(
        **{name: arrays[name] for name in _RAY_FIELDS if name in arrays},
        noise=float(arrays["noise"]) if "noise" in arrays else None,
        sensor=SensorModel(*arrays["sensor"].tolist()) if "sensor" in arrays else None,
        to_table=Pose(arrays["rotation"], arrays["translation"]) if "rotation" in arrays else None,
    )
