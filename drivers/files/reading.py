"""From a path to a scan or a mesh in millimetres, whatever the format."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.scans.scan import Scan
from beliefscan.drivers.files.brep import parse_brep
from beliefscan.drivers.files.contents import Contents, UnitsFrom
from beliefscan.drivers.files.gltf import parse_gltf
from beliefscan.drivers.files.grids import Grid, depth_points, height_points
from beliefscan.drivers.files.images import parse_range_image
from beliefscan.drivers.files.intrinsics import FOLDER_INTRINSICS, Intrinsics, intrinsics_for
from beliefscan.drivers.files.limits import read_bytes
from beliefscan.drivers.files.markers import has_range, moved_origin
from beliefscan.drivers.files.matrix import find_matrix
from beliefscan.drivers.files.meshed_scans import is_range_grid, sort_out
from beliefscan.drivers.files.npy import parse_npy
from beliefscan.drivers.files.obj import parse_obj
from beliefscan.drivers.files.pcd import parse_pcd
from beliefscan.drivers.files.ply import parse_ply
from beliefscan.drivers.files.point_list import parse_point_list
from beliefscan.drivers.files.poses import FOLDER_POSES, read_pose
from beliefscan.drivers.files.rows import text_lines
from beliefscan.drivers.files.stl import parse_stl
from beliefscan.drivers.files.threemf import parse_3mf
from beliefscan.drivers.files.units import MILLIMETRES_PER, guess_units, span

_IMAGES = (".png", ".tif", ".tiff")
_PARSERS: dict[str, Callable[[bytes], Contents | Grid]] = {
    **dict.fromkeys([".step", ".stp"], partial(parse_brep, kind="step")),
    **dict.fromkeys([".iges", ".igs"], partial(parse_brep, kind="iges")),
    ".3mf": parse_3mf,
    ".stl": parse_stl,
    ".obj": parse_obj,
    ".ply": parse_ply,
    ".pcd": parse_pcd,
    ".npy": parse_npy,
    **dict.fromkeys(_IMAGES, parse_range_image),
}
_GLTF = (".glb", ".gltf")
_POINT_LISTS = (".xyz", ".xyzn", ".xyzrgb", ".pts")
_TABLES = (".asc", ".csv", ".tsv", ".txt")  # of points or of heights
SUFFIXES = (*_PARSERS, *_GLTF, *_POINT_LISTS, *_TABLES)
CAD_SUFFIXES = (".step", ".stp", ".iges", ".igs", ".3mf", ".stl", ".obj")  # the most exact first
_POINTS_FROM_A_MESH = 20_000


@dataclass(frozen=True)
class ReadOptions:
    """What the user knows and the file may not say.

    Attributes:
        units: A key of `MILLIMETRES_PER`, for files that do not state their own.
        sensor: The sensor's position, in the file's frame and units.
        scene: The file holds a whole table top, which makes other sizes plausible.
        intrinsics: For depth images, or the JSON file that holds them.
        depth_scale: Millimetres per count of a depth image or a height map.
        poses: The table of the scans' poses; by default poses.json beside them, if it exists.
        pitch: Millimetres from column to column and from row to row of a height map.
    """

    units: str | None = None
    sensor: tuple[float, float, float] | None = None
    scene: bool = False
    intrinsics: Intrinsics | Path | None = None
    depth_scale: float | None = None
    poses: Path | None = None
    pitch: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.depth_scale is not None and not 0 < self.depth_scale < np.inf:
            raise InputError("The depth scale must be a positive number.")


@dataclass(frozen=True, eq=False)
class Reading:
    """A file's valid points, and how they were read. `units` is None if they cannot be told."""

    path: Path
    contents: Contents
    units: str | None
    units_from: UnitsFrom
    poses: Path | None

    @property
    def skipped(self) -> int:
        """How many readings had no range."""
        return self.contents.skipped

    @property
    def is_mesh(self) -> bool:
        """Whether it is a model of a whole part. A scan that has faces is not."""
        return self.contents.kind == "mesh"

    def scan(self) -> Scan:
        """The points in millimetres. A mesh gives points spread over its outer surface."""
        contents, scale = self.contents, self.scale()
        to_table = read_pose(self.poses, self.path, scale) if self.poses else None
        points = self._points() * scale
        if contents.sensor is not None:
            return Scan(points, origin=contents.sensor * scale, to_table=to_table)
        if self.is_mesh or contents.direction is not None:
            return Scan(points, direction=contents.direction, to_table=to_table)
        from beliefscan.compute.scans.sensor_guess import with_guessed_sensor  # loads Numba

        if contents.likely_sensor is not None:
            origin = contents.likely_sensor * scale
            if with_guessed_sensor(points - origin).origin is not None:
                return Scan(points, origin=origin, to_table=to_table)
        return replace(with_guessed_sensor(points), to_table=to_table)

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

    def _points(self) -> Floats:
        points, faces = self.contents.points, self.contents.faces
        if faces is None or (not self.is_mesh and is_range_grid(points, faces)):
            return points
        from beliefscan.compute.scans.outside import outer_points  # loads Numba

        return outer_points(Mesh(points, faces), _POINTS_FROM_A_MESH)


def read_file(path: Path | str, options: ReadOptions | None = None) -> Reading:
    """Read any supported file. Whatever is wrong with it raises an `InputError` that names it."""
    path, options = Path(path), options or ReadOptions()
    try:
        parsed = _parse(path, options)
        whole = _from_grid(parsed, path, options) if isinstance(parsed, Grid) else parsed
        contents = _valid_part(whole, options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # The format libraries raise all sorts on damaged input.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path}: it is cut short, damaged or not a {path.suffix} file ({cause}). "
            "Copy or export it again"
        ) from error
    is_scan = contents.kind != "mesh"
    if options.sensor is not None and is_scan:
        contents = replace(contents, sensor=np.array(options.sensor, dtype=float))
    beside = path.with_name(FOLDER_POSES)
    poses = options.poses or (beside if is_scan and beside.is_file() else None)
    return Reading(path, contents, *_units(contents, options), poses)


def read_scan(path: Path | str, options: ReadOptions | None = None) -> Scan:
    return read_file(path, options).scan()


def read_mesh(path: Path | str, units: str | None) -> Mesh:
    return read_file(path, ReadOptions(units=units)).mesh()


def _parse(path: Path, options: ReadOptions) -> Contents | Grid:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES and path.exists():
        raise InputError(unknown_ending(path))
    data = read_bytes(path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("it is UTF-16, which Excel calls Unicode text. Save it as UTF-8 or CSV")
    if suffix in _PARSERS:
        return _PARSERS[suffix](data)
    if suffix in _GLTF:
        # The standard says metres, but many exporters write the model's numbers as they are.
        return replace(parse_gltf(data, path.parent), units=None if options.units else "m")
    lines = text_lines(data)
    matrix = find_matrix(lines, expected=bool(options.pitch) and suffix in _TABLES)
    return matrix or parse_point_list(lines)


def unknown_ending(path: Path) -> str:
    return (
        f"{path.suffix or 'such'} files are not read. Export a part as STEP or STL, and a scan "
        f"as PLY. The name must end in one of {' '.join(SUFFIXES)}"
    )


def _from_grid(grid: Grid, path: Path, options: ReadOptions) -> Contents:
    """Rays fan out from a camera if there are intrinsics, and run parallel if there is a pitch."""
    if grid.axes or (options.pitch and not options.intrinsics):
        return height_points(grid, options.pitch, options.depth_scale, options.units)
    if options.pitch:
        raise InputError("pass --intrinsics if it is a depth image or else --pitch, but not both")
    if camera := intrinsics_for(path, options.intrinsics):
        return depth_points(grid, camera, options.depth_scale)
    rows, columns = grid.values.shape
    is_image = path.suffix.lower() in _IMAGES
    raise InputError(
        f"it is a grid of {columns:,} x {rows:,} ranges. If it is a height map, pass --pitch MM, "
        "the distance between its cells. If it is a depth image, pass --intrinsics FX,FY,CX,CY, "
        f"or put {FOLDER_INTRINSICS} beside it"
        + ("" if is_image else ". If it holds points, give each a row, with shape (N, 3)")
    )


def _valid_part(contents: Contents, options: ReadOptions) -> Contents:
    points = contents.points
    if not len(points) + contents.skipped:
        raise InputError("it holds no points")
    if contents.faces is not None and len(contents.faces):
        said_to_be_scan = bool(options.scene or options.sensor or options.poses)
        return sort_out(contents, said_to_be_scan)
    valid = has_range(points) if len(points) else np.zeros(0, dtype=bool)
    skipped = contents.skipped + len(points) - int(np.count_nonzero(valid))
    if not valid.any():
        raise InputError(
            f"it holds no valid points: all {skipped:,} are NaN, zero or marked as missing. "
            "Check that the object was within the sensor's range"
        )
    sensor = moved_origin(points, valid)
    points = points if valid.all() else points.compress(valid, axis=0)
    return replace(contents, points=points, faces=None, skipped=skipped, likely_sensor=sensor)


def _units(contents: Contents, options: ReadOptions) -> tuple[str | None, UnitsFrom]:
    if contents.units:
        return contents.units, contents.units_from
    if options.units:
        return options.units, "option"
    return guess_units(contents.points, options.scene or contents.camera_frame), "size"
