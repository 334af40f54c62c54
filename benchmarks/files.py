"""Reading large files and loading a large library."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pypcd4 import Encoding, PointCloud

from beliefscan.compute.recognition import learn_object
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.files import read_file, write_cloud
from benchmarks.report import Options, Row, timed
from benchmarks.shapes import random_shape
from benchmarks.trials import unposed_view

POINTS, LIBRARY_OBJECTS = 2_000_000, 1000


def run(options: Options) -> list[Row]:
    with TemporaryDirectory() as folder:
        return [*_reading(Path(folder), options), _loading(Path(folder), options)]


def _reading(folder: Path, options: Options) -> list[Row]:
    count = options.trials(POINTS)
    points = options.rng().normal(0, 30, (count, 3))
    np.save(folder / "array.npy", points)
    write_cloud(folder / "binary.ply", [points])
    cloud = PointCloud.from_xyz_points(points)
    cloud.save(folder / "compressed.pcd", Encoding.BINARY_COMPRESSED)
    np.savetxt(folder / "text.csv", points, "%.4f", ",", header="x,y,z", comments="")
    return [
        Row(f"read {count:,} points from {path.name}", f"{timed(read_file, [path])[1]:.2f} s")
        for path in sorted(folder.iterdir())
    ]


def _loading(folder: Path, options: Options) -> Row:
    count, path = options.trials(LIBRARY_OBJECTS), folder / "library.db"
    fill_library(path, count, options.rng())
    _, seconds = timed(lambda path: LibraryFile(path).load(), [path])
    return Row(f"load a library of {count:,} single-part objects", f"{seconds:.2f} s")


def fill_library(path: Path, count: int, rng: np.random.Generator) -> None:
    """With the demo objects from their meshes, and up to that count random shapes from scans."""
    file = LibraryFile(path, create=True)
    others = {f"shape {number}": random_shape(rng) for number in range(len(DEMO_OBJECTS), count)}
    for name, solid in {**DEMO_OBJECTS, **others}.items():
        source = (
            solid.mesh() if name in DEMO_OBJECTS else [unposed_view(solid, rng) for _ in range(4)]
        )
        file.add(learn_object(name, source), source)
