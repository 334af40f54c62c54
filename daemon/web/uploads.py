"""CAD files that pages send. They are read here, so that the daemon gets only meshes."""

import secrets
import threading
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec import Struct

from beliefscan.compute.errors import InputError
from beliefscan.drivers.files import CAD_SUFFIXES, MILLIMETRES_PER, Reading, read_file
from beliefscan.protocol.points import pack_points

SUFFIXES = (*CAD_SUFFIXES, ".ply")
MOST_BYTES = 100_000_000
MOST_TRIANGLES = 900_000  # fit in one command
KEPT = 4


class Upload(Struct, frozen=True):
    """A file as it was read.

    Attributes:
        sizes: Its box in mm, for each unit that it may be in: only one, if it states its own.
    """

    id: str
    triangles: int
    sizes: dict[str, list[float]]
    remarks: tuple[str, ...]


def check_file(name: str, size: int) -> None:
    """Raise InputError for what can be refused before it is received."""
    if Path(name).suffix.lower() not in SUFFIXES:
        raise InputError(f"{name} is not read. Choose a file that ends in {', '.join(SUFFIXES)}.")
    if size > MOST_BYTES:
        raise InputError(
            f"{name} is larger than the page's limit of {MOST_BYTES / 1e6:.0f} MB. "
            "Export the one part, or a coarser mesh."
        )


class Uploads:
    """Holds the last few. Safe to use from any thread."""

    def __init__(self) -> None:
        self._readings: OrderedDict[str, Reading] = OrderedDict()
        self._reading = threading.Lock()  # one at a time, to bound the memory

    def add(self, name: str, data: bytes) -> Upload:
        with self._reading:
            reading, id = _read(name, data), secrets.token_hex(8)
            contents = reading.contents
            if not reading.is_mesh or contents.faces is None:
                raise InputError(f"{name} is a scan. Choose a model of the whole part.")
            if len(contents.faces) > MOST_TRIANGLES:
                raise InputError(
                    f"{name} has {len(contents.faces):,} triangles, and the page's limit is "
                    f"{MOST_TRIANGLES:,}. Export a coarser mesh."
                )
            self._readings[id] = reading
            if len(self._readings) > KEPT:
                self._readings.popitem(last=False)
        extent = np.ptp(contents.points, axis=0)
        sizes = {units: (extent * MILLIMETRES_PER[units]).tolist() for units in _units_of(reading)}
        return Upload(id, len(contents.faces), sizes, contents.remarks)

    def triangles(self, id: str, units: str) -> bytes:
        """As a command takes them."""
        if (reading := self._readings.get(id)) is None:
            raise InputError("The file is no longer held. Choose it again.")
        if units not in _units_of(reading):
            raise InputError("Choose the units that the file is in.")
        mesh = replace(reading, units=units, units_from="option").mesh()
        return pack_points(mesh.triangles.reshape(-1, 3))


def _read(name: str, data: bytes) -> Reading:
    with TemporaryDirectory(prefix="beliefscan-") as folder:
        path = Path(folder, "part" + Path(name).suffix)
        path.write_bytes(data)
        try:
            return read_file(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from error


def _units_of(reading: Reading) -> list[str]:
    is_stated = reading.units_from != "size"
    return [reading.units] if reading.units and is_stated else list(MILLIMETRES_PER)
