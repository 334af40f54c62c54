"""3MF: a zip archive of XML models, whose objects are meshes or placed copies of other objects.

trimesh's loader unpacks the whole archive into memory, and stops early in nested assemblies.
"""

import io
import zipfile
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from urllib.parse import unquote
from xml.parsers import expat

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.assembly import Body, assemble
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.limits import MOST_XML_BYTES, check_assembly, check_limit

_RELATIONSHIPS = "_rels/.rels"
_PATH = "http://schemas.microsoft.com/3dmanufacturing/production/2015/06 path"
_UNITS = {
    "micron": ("um", 1),
    "millimeter": ("mm", 1),
    "centimeter": ("cm", 1),
    "inch": ("in", 1),
    "foot": ("in", 12),
    "meter": ("m", 1),
}
_SUPPORTS = ("support", "solidsupport")

_Key = tuple[str, str]  # an object's file within the archive, and its id there


@dataclass
class _Object:
    coordinates: "array[float]" = field(default_factory=lambda: array("d"))
    corners: "array[int]" = field(default_factory=lambda: array("q"))
    components: list[tuple[_Key, Floats]] = field(default_factory=list)


class _Package:
    """Collects what the archive's XML files say, an element at a time."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.objects: dict[_Key, _Object] = {}
        self.build = self._open = _Object()
        self.unit = "millimeter"
        self._root = "3d/3dmodel.model"
        members = {_normal(member.filename): member for member in archive.infolist()}
        names = [_RELATIONSHIPS, *(name for name in members if name.endswith(".model"))]
        unpacked = sum(members[name].file_size for name in names)
        check_limit(unpacked, MOST_XML_BYTES, "bytes of XML", "Export a coarser mesh")
        for name in names:
            self._file = name
            parser = expat.ParserCreate(namespace_separator=" ")
            parser.StartElementHandler = self._start
            parser.StartDoctypeDeclHandler = _refuse_doctype
            with archive.open(members[name]) as stream:
                while block := stream.read(2**22):
                    parser.Parse(block)
            parser.Parse(b"", True)

    def _start(self, tag: str, stated: dict[str, str]) -> None:
        match tag.rpartition(" ")[2]:
            case "vertex":
                self._open.coordinates.extend([float(stated[axis]) for axis in "xyz"])
            case "triangle":
                self._open.corners.extend([int(stated[name]) for name in ("v1", "v2", "v3")])
            case "object":
                self._open = _Object()
                is_support = stated.get("type") in _SUPPORTS
                self.objects[self._file, stated["id"]] = _Object() if is_support else self._open
            case "build":
                self._open = self.build if self._file == self._root else _Object()
            case "component" | "item":
                key = _normal(stated.get(_PATH, self._file)), stated["objectid"]
                self._open.components.append((key, _placement(stated.get("transform"))))
                check_assembly(len(self._open.components), 0)
            case "model" if self._file == self._root:
                self.unit = stated.get("unit", self.unit)
            case "Relationship" if stated["Type"].endswith("/3dmodel"):
                self._root = _normal(stated["Target"])

    def bodies(self) -> list[Body]:
        @cache
        def size(key: _Key) -> tuple[int, int]:
            return total(self.objects[key])

        def total(whole: _Object) -> tuple[int, int]:
            sizes = [(1, len(whole.corners) // 3), *(size(key) for key, _ in whole.components)]
            return sum(count for count, _ in sizes), sum(count for _, count in sizes)

        check_assembly(*total(self.build))
        return list(self._placed(self.build, np.eye(4)))

    def _placed(self, whole: _Object, placement: Floats) -> Iterator[Body]:
        if whole.corners:
            vertices, faces = np.asarray(whole.coordinates), np.asarray(whole.corners)
            yield Body(vertices.reshape(-1, 3), faces.reshape(-1, 3), placement)
        for key, within in whole.components:
            yield from self._placed(self.objects[key], placement @ within)


def parse_3mf(data: bytes) -> Contents:
    """The objects that the file builds, without their supports."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        package = _Package(archive)
    contents = assemble(package.bodies())
    units, factor = _UNITS[package.unit]
    return replace(contents, points=factor * contents.points, kind="mesh", units=units)


def _normal(name: str) -> str:
    return unquote(name).lstrip("/").lower()


def _placement(transform: str | None) -> Floats:
    """3MF lists the twelve numbers of a matrix that multiplies rows from the right."""
    matrix = np.eye(4)
    if transform:
        matrix[:3] = np.array(transform.split(), dtype=float).reshape(4, 3).T
    return matrix


def _refuse_doctype(*_: object) -> None:
    raise InputError("it holds a DOCTYPE, which 3MF forbids. Export it again")
