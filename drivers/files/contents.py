"""What every format's parser returns."""

from dataclasses import dataclass

from beliefscan.compute.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Contents:
    """A file's geometry, in the file's own units.

    Attributes:
        points: (N, 3), not finite where the sensor measured nothing.
        faces: (F, 3) indices into the points, if the file is a mesh.
        sensor: (3,) sensor position, if the file states one.
        units: The unit of length, if the file states one.
        camera_frame: The file is a whole image of a depth camera.
    """

    points: Floats
    faces: Ints | None = None
    sensor: Floats | None = None
    units: str | None = None
    camera_frame: bool = False
