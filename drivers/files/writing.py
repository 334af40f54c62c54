"""Clouds and meshes, in millimetres, as files that MeshLab and CloudCompare open."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.drivers.files.ply import UNITS_COMMENT

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")


def write_cloud(path: Path, clouds: Sequence[Floats]) -> None:
    """Write (N, 3) clouds as one PLY file, each in a colour of its own."""
    import trimesh

    cloud = trimesh.PointCloud(np.concatenate(clouds), _colours(clouds))  # type: ignore[no-untyped-call]
    _write(path, cloud, (".ply",))


def write_coloured(path: Path, points: Floats, colours: Floats) -> None:
    """Write an (N, 3) cloud as a PLY file, with (N, 3) red, green and blue from 0 to 1."""
    import trimesh

    cloud = trimesh.PointCloud(points, np.rint(255 * colours).astype(np.uint8))  # type: ignore[no-untyped-call]
    _write(path, cloud, (".ply",))


def write_meshes(path: Path, meshes: Sequence[Mesh]) -> None:
    """Write meshes as one PLY, OBJ or STL file, each in a colour of its own where it can."""
    import trimesh

    whole, colours = Mesh.joined(list(meshes)), _colours([mesh.vertices for mesh in meshes])
    joined = trimesh.Trimesh(whole.vertices, whole.faces, vertex_colors=colours, process=False)
    _write(path, joined, (".ply", ".obj", ".stl"))


def _colours(groups: Sequence[Floats]) -> NDArray[np.uint8]:
    palette = np.array([list(bytes.fromhex(colour[1:])) for colour in PALETTE], dtype=np.uint8)
    return np.repeat(palette[np.arange(len(groups)) % len(palette)], list(map(len, groups)), axis=0)


def _write(path: Path, geometry: Any, suffixes: tuple[str, ...]) -> None:
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    data = geometry.export(file_type=suffix[1:])
    if suffix == ".ply":
        data = data.replace(b"element", f"{UNITS_COMMENT}\nelement".encode(), 1)
    try:
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
