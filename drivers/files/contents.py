"""What every format's parser returns."""

from dataclasses import dataclass
from typing import Literal

from beliefscan.compute.arrays import Floats, Ints

Kind = Literal["points", "depth image", "height map", "meshed scan", "mesh"]
UnitsFrom = Literal["option", "file", "size", "default"]


@dataclass(frozen=True, eq=False)
class Contents:
    """A file's geometry, in the file's own units.

    Attributes:
        points: (N, 3), not finite where the sensor measured nothing.
        faces: (F, 3) indices into the points, if the file has faces.
        kind: A parser names `mesh` only if its format never holds scans.
        sensor: (3,) sensor position, if the file states one.
        likely_sensor: (3,) its position as the markers for missing ranges suggest.
        direction: (3,) of the rays, if they are parallel.
        units: The unit of length, if the parser could tell it.
        units_from: How it could.
        camera_frame: The file is a whole image of a depth camera.
        skipped: Readings without a range that are already left out of `points`.
        remarks: What the parser assumed or passed over, as clauses for the user.
    """

    points: Floats
    faces: Ints | None = None
    kind: Kind = "points"
    sensor: Floats | None = None
    likely_sensor: Floats | None = None
    direction: Floats | None = None
    units: str | None = None
    units_from: UnitsFrom = "file"
    camera_frame: bool = False
    skipped: int = 0
    remarks: tuple[str, ...] = ()
