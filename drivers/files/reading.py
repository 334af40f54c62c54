"""From a path to a scan or a mesh in millimetres, whatever the format."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.scans.scan import Scan
from beliefscan.drivers.files.cad import parse_obj, parse_stl
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.depth_image import Intrinsics, intrinsics_for, parse_depth_image
from beliefscan.drivers.files.npy import parse_npy
from beliefscan.drivers.files.pcd import parse_pcd
from beliefscan.drivers.files.ply import parse_ply
from beliefscan.drivers.files.point_list import parse_point_list
from beliefscan.drivers.files.poses import FOLDER_POSES, read_pose
from beliefscan.drivers.files.units import MILLIMETRES_PER, guess_units, span

_PARSERS: dict[str, Callable[[bytes], Contents]] = {
    ".ply": parse_ply,
    ".pcd": parse_pcd,
    ".npy": parse_npy,
    ".stl": parse_stl,
    ".obj": parse_obj,
    **dict.fromkeys([".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc"], parse_point_list),
    **dict.fromkeys([".csv", ".tsv", ".txt"], parse_point_list),
}
SUFFIXES = (*_PARSERS, ".png")
_LARGEST_FILE_BYTES = 2**30
_POINTS_FROM_A_MESH = 20_000


@dataclass(frozen=True)
class ReadOptions:
    """What the user knows and the file may not say.

    Attributes:
        units: A key of `MILLIMETRES_PER`, for files that do not state their own.
        sensor: The sensor's position, in the file's frame and units.
        scene: The file holds a whole table top, which makes other sizes plausible.
        intrinsics: For depth images.
        depth_scale: Millimetres per count of a depth image.
        poses: The table of the scans' poses; by default poses.json beside them, if it exists.
    """

    units: str | None = None
    sensor: tuple[float, float, float] | None = None
    scene: bool = False
    intrinsics: Intrinsics | None = None
    depth_scale: float | None = None
    poses: Path | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """A file's valid points, and how they were read. `units` is None if they cannot be told."""

    path: Path
    contents: Contents
    skipped: int
    units: str | None
    units_from: Literal["option", "file", "size"]
    poses: Path | None

    @property
    def is_mesh(self) -> bool:
        return self.contents.faces is not None

    def scan(self) -> Scan:
        """The points in millimetres. A mesh gives points spread over its whole surface."""
        if self.is_mesh:
            return Scan(self._surface_points() * self.scale())
        to_table = read_pose(self.poses, self.path, self.scale()) if self.poses else None
        points = self.contents.points * self.scale()
        if self.contents.sensor is None:
            from beliefscan.compute.scans.sampling import with_guessed_sensor  # loads Numba

            return replace(with_guessed_sensor(points), to_table=to_table)
        return Scan(points, origin=self.contents.sensor * self.scale(), to_table=to_table)

    def mesh(self) -> Mesh:
        """The mesh in millimetres. Its units are never guessed: CAD files are often in inches."""
        if self.contents.faces is None:
            raise InputError(f"{self.path} holds points but no faces, so it is not a mesh")
        if self.units_from == "size":
            raise InputError(
                f"{self.path} is a mesh {span(self.contents.points):.4g} across, and does not "
                f"say in what units. Pass --units ({', '.join(MILLIMETRES_PER)})"
            )
        return Mesh(self.contents.points * self.scale(), self.contents.faces)

    def size(self) -> float:
        """How far the points reach across, in millimetres."""
        return span(self.contents.points) * self.scale()

    def scale(self) -> float:
        """Millimetres per unit of the file."""
        if self.units is None:
            raise InputError(
                f"{self.path} is {span(self.contents.points):.4g} across, which does not tell "
                f"metres from millimetres. Pass --units ({', '.join(MILLIMETRES_PER)})"
            )
        return MILLIMETRES_PER[self.units]

    def _surface_points(self) -> Floats:
        import trimesh

        mesh = trimesh.Trimesh(self.contents.points, self.contents.faces, process=False)
        return np.array(trimesh.sample.sample_surface(mesh, _POINTS_FROM_A_MESH, seed=0)[0])


def read_file(path: Path | str, options: ReadOptions | None = None) -> Reading:
    """Read any supported file. Whatever is wrong with it raises an `InputError` that names it."""
    path, options = Path(path), options or ReadOptions()
    try:
        whole = _parse(path, options)
        contents = _valid_part(whole)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # The format libraries raise all sorts on damaged input.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path}: it is cut short, damaged or not a {path.suffix} file ({cause}). "
            "Copy or export it again"
        ) from error
    if options.sensor is not None:
        contents = replace(contents, sensor=np.array(options.sensor, dtype=float))
    skipped = len(whole.points) - len(contents.points)
    beside = path.with_name(FOLDER_POSES)
    poses = options.poses or (beside if beside.is_file() else None)
    if contents.units:
        return Reading(path, contents, skipped, contents.units, "file", poses)
    if options.units:
        return Reading(path, contents, skipped, options.units, "option", poses)
    units = guess_units(contents.points, options.scene or contents.camera_frame)
    return Reading(path, contents, skipped, units, "size", poses)


def read_scan(path: Path | str, options: ReadOptions | None = None) -> Scan:
    return read_file(path, options).scan()


def read_mesh(path: Path | str, units: str | None) -> Mesh:
    return read_file(path, ReadOptions(units=units)).mesh()


def _parse(path: Path, options: ReadOptions) -> Contents:
    data, suffix = read_bytes(path), path.suffix.lower()
    if suffix == ".png":
        camera = intrinsics_for(path, options.intrinsics, options.depth_scale)
        return parse_depth_image(data, camera)
    if suffix not in _PARSERS:
        raise InputError(f"its name must end in one of {' '.join(SUFFIXES)}")
    if data.startswith(codecs.BOM_UTF16_LE):
        raise InputError("it is UTF-16, which Excel calls Unicode text. Save it as UTF-8 or CSV")
    return _PARSERS[suffix](data)


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise InputError("it is larger than the limit of 1 GiB. Crop or thin it first")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror) from error
    if not data:
        raise InputError("it is empty, so it holds no points")
    return data


def _valid_part(contents: Contents) -> Contents:
    points, faces = contents.points, contents.faces
    if not len(points):
        raise InputError("it holds no points")
    x, y, z = points.T
    valid = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
    if faces is not None and len(faces):
        if not valid.all() or faces.min() < 0 or faces.max() >= len(points):
            raise InputError("its faces use vertices that are missing or NaN. Export it again")
        return contents
    # Depth cameras write zeros for pixels without a range. One such point may be real.
    zeros = (x == 0) & (y == 0) & (z == 0)
    if np.count_nonzero(zeros) > 1:
        valid &= ~zeros
    if not valid.any():
        raise InputError(
            f"it holds no valid points: all {len(points):,} are NaN or zero. "
            "Check that the object was within the sensor's range"
        )
    return replace(contents, points=points if valid.all() else points[valid], faces=None)
