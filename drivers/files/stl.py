"""STL meshes, through trimesh."""

import io
import re

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.rows import check_count, filled_lines

_HEADER_BYTES = 84
_TRIANGLE_BYTES = 50


def parse_stl(data: bytes) -> Contents:
    import trimesh

    # Binary files may begin with "solid" too, but their triangle count holds a zero byte.
    if b"\0" in data[:_HEADER_BYTES]:
        stated = int.from_bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
        check_count(max(len(data) - _HEADER_BYTES, 0) // _TRIANGLE_BYTES, stated, "triangles")
        data = data[: _HEADER_BYTES + stated * _TRIANGLE_BYTES]
    else:
        text = "\n".join(" ".join(line.split()) for line in filled_lines(data)).lower()
        # Normals are not needed, and exporters write all sorts for those of slivers.
        data = re.sub(r"facet normal .*", "facet normal 0 0 0", text).encode()
        if b"endsolid" not in data.rpartition(b"\n")[2]:
            raise InputError("it is cut short, or no STL file: it does not end with 'endsolid'")
    shapes = trimesh.load_scene(io.BytesIO(data), "stl", process=False).geometry.values()
    solids = [Mesh(shape.vertices, shape.faces) for shape in shapes if len(shape.vertices)]
    if not solids:
        return Contents(np.empty((0, 3)))
    whole = Mesh.joined(solids)
    mesh = trimesh.Trimesh(whole.vertices, whole.faces, process=False)
    if np.isfinite(whole.vertices).all():
        with np.errstate(invalid="ignore"):  # merging rounds to integers, which markers overflow
            mesh.merge_vertices()
    return Contents(np.array(mesh.vertices), np.array(mesh.faces))
