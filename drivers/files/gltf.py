"""glTF 2.0, as JSON or binary, through trimesh."""

import io
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import msgspec
import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.assembly import Body, assemble
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.limits import MOST_BODIES, MOST_TRIANGLES, check_limit, read_bytes
from beliefscan.drivers.files.rows import check_count

_BINARY_MAGIC = b"glTF"
_JSON_START = 20
_ONLY_LOOKS = ("material", "texture", "light")  # words in the names of harmless extensions


class _Entry(msgspec.Struct):
    count: int = 0
    uri: str = ""
    sparse: object = None


class _Outline(msgspec.Struct, rename="camel"):
    """What must be checked before the geometry is loaded."""

    accessors: list[_Entry] = []
    buffers: list[_Entry] = []
    nodes: list[_Entry] = []
    extensions_required: list[str] = []


def parse_gltf(data: bytes, folder: Path | None = None) -> Contents:
    """The scene as one mesh or cloud, without units. Its buffers may be files within `folder`."""
    import trimesh

    is_binary = data.startswith(_BINARY_MAGIC)
    if not is_binary:
        data = data.decode("utf-8-sig").encode()
    outline = _checked_outline(_json_chunk(data) if is_binary else data)
    uris = {buffer.uri for buffer in outline.buffers if not buffer.uri.startswith("data:")}
    scene = trimesh.load_scene(
        io.BytesIO(data),
        "glb" if is_binary else "gltf",
        resolver={uri: _buffer(folder, uri) for uri in uris if uri},
        process=False,
        skip_materials=True,
        merge_primitives=True,
    )
    placed = [scene.graph[node] for node in sorted(scene.graph.nodes_geometry, key=str)]
    shapes = [(scene.geometry[name], matrix) for matrix, name in placed]
    bodies = [
        Body(np.asarray(shape.vertices), np.asarray(shape.faces), matrix)
        for shape, matrix in shapes
        if isinstance(shape, trimesh.Trimesh)
    ]
    clouds = [
        Body(np.asarray(shape.vertices), np.empty((0, 3), dtype=int), matrix)
        for shape, matrix in shapes
        if isinstance(shape, trimesh.PointCloud)
    ]
    return assemble(bodies) if bodies else replace(assemble(clouds), faces=None)


def _json_chunk(data: bytes) -> bytes:
    total, length = (int.from_bytes(data[at : at + 4], "little") for at in (8, 12))
    check_count(min(len(data), total), total, "bytes")
    return data[_JSON_START : _JSON_START + length]


def _checked_outline(text: bytes) -> _Outline:
    outline = msgspec.json.decode(text, type=_Outline)
    needs = [name for name in outline.extensions_required if not _is_only_looks(name)]
    if needs or any(accessor.sparse for accessor in outline.accessors):
        raise InputError(
            f"it uses {needs[0][:60] if needs else 'sparse accessors'}, which cannot be read. "
            "Export it without compression, instancing or shape keys"
        )
    values = sum(accessor.count for accessor in outline.accessors)
    check_limit(values, 12 * MOST_TRIANGLES, "values", "Export a coarser mesh")
    check_limit(len(outline.nodes), MOST_BODIES, "nodes", "Export the one part")
    return outline


def _is_only_looks(extension: str) -> bool:
    return any(word in extension for word in _ONLY_LOOKS)


def _buffer(folder: Path | None, uri: str) -> bytes:
    name = Path(unquote(uri))
    if folder is None or name.is_absolute() or ".." in name.parts or not (folder / name).is_file():
        raise InputError(
            f"its data are in {uri[:80]!r}, which is not in its folder. "
            "Copy that file too, or export one .glb"
        )
    return read_bytes(folder / name)
