"""From stage positions to laser beams, and back.

The *table frame* has its origin at the centre of the table top and z up out of it, and moves with
the table. The *rig frame* is fixed: it is where the table frame lies at turn = tilt = 0. The
turntable rides on the tilt stage, and the sensor on the x and y stages.
"""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose, rotation_about, unit
from beliefscan.compute.rig.axes import TILT, TURN, AxisName, Finite, Settings, X, Y

Vector = tuple[Finite, Finite, Finite]
_UP = np.array([0.0, 0.0, 1.0])


class Geometry(Settings, frozen=True, kw_only=True):
    """Where the sensor and the axes are, in the rig frame. Directions may have any length.

    Attributes:
        sensor: The point from which ranges count, at x = y = 0.
        beam: Direction of the beam; of the middle one for a line scanner or a camera.
        right: The sensor's own x axis, along its line or its picture's rows; by default `x_travel`.
        x_travel: Direction in which the sensor moves as x grows; likewise `y_travel`.
        tilt_axis: A positive tilt turns the table right-handedly about it.
        tilt_pivot: Any point on the tilt axis.
    """

    sensor: Vector
    beam: Vector = (0.0, 1.0, 0.0)
    right: Vector | None = None
    x_travel: Vector = (1.0, 0.0, 0.0)
    y_travel: Vector = (0.0, 0.0, 1.0)
    tilt_axis: Vector = (1.0, 0.0, 0.0)
    tilt_pivot: Vector = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        for name in ("beam", "x_travel", "y_travel", "tilt_axis"):
            if not any(getattr(self, name)):
                raise ValueError(f"`{name}` is a direction, so it cannot be [0, 0, 0]")
        if abs(np.linalg.det(self.sensor_basis())) < 0.05:
            raise ValueError("`beam`, `x_travel` and `y_travel` must not lie in one plane")
        if self.right is not None:
            sine = np.linalg.norm(np.cross(self.right, self.sensor_basis()[2]))
            if sine <= 0.05 * np.linalg.norm(self.right):
                raise ValueError("`right` must be a direction across `beam`")

    def sensor_basis(self) -> Floats:
        """(3, 3) unit rows: x travel, y travel and beam."""
        return unit(np.array([self.x_travel, self.y_travel, self.beam], dtype=float))

    def sensor_axes(self) -> Floats:
        """(3, 3) unit rows of the sensor's own frame: right, down and forward."""
        forward = unit(np.array(self.beam, dtype=float))
        down = unit(np.cross(forward, self.right or self.x_travel))
        return np.array([np.cross(down, forward), down, forward])

    def sensor_pose(self, stop: Floats) -> Pose:
        """From the sensor's own frame to the table frame, at a (4,) stage position."""
        origins, axes = self.place(stop[None], self.sensor_axes()[:, None])
        return Pose(axes[:, 0].T, origins[0])

    def table_pose(self, turn: float, tilt: float) -> Pose:
        """From the table frame to the rig frame."""
        pivot = np.array(self.tilt_pivot, dtype=float)
        tilted = rotation_about(np.array(self.tilt_axis), tilt)
        return Pose(tilted @ rotation_about(_UP, turn), pivot - tilted @ pivot)

    def rays(self, stops: Floats, fan: Floats | None = None) -> tuple[Floats, Floats]:
        """Origins and unit directions of the beams at (N, 4) stage positions, in the table frame.

        Args:
            fan: A line scanner's or a camera's beams; see `beams_of`. The results are (N * B, 3).
        """
        if fan is None:
            origins, beams = self.place(stops, self.sensor_basis()[None, 2:])
            return origins, beams[0]
        origins, axes = self.place(stops, self.sensor_axes()[:, None])
        directions = beams_of(fan) @ axes.transpose(1, 0, 2)
        return np.repeat(origins, len(fan), 0), directions.reshape(-1, 3)

    def rays_along(self, stops: Floats, beams: Floats | None) -> tuple[Floats, Floats]:
        """As `rays`, for one beam at each stop: (N, 3) in the sensor's frame, or the middle one."""
        if beams is None:
            return self.rays(stops)
        origins, directions = self.place(stops, (beams @ self.sensor_axes())[None])
        return origins, directions[0]

    def place(self, stops: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """At (N, 4) stops: the sensor's place, and (K, N or 1, 3) directions of the rig frame.

        Both come out in the table frame, as (N, 3) and (K, N, 3).
        """
        along_x, along_y, _ = self.sensor_basis()
        pivot = np.array(self.tilt_pivot)
        vectors = np.empty((1 + len(directions), len(stops), 3))
        vectors[0] = self.sensor - pivot + stops[:, X, None] * along_x + stops[:, Y, None] * along_y
        vectors[1:] = directions
        level = _turned(vectors, unit(np.array(self.tilt_axis, dtype=float)), -stops[:, TILT])
        level[0] += pivot
        placed = _turned(level, _UP, -stops[:, TURN])
        return placed[0], placed[1:]

    def aim(self, turn: float, tilt: float, points: Floats) -> Floats:
        """The (N, 4) stage positions whose beams pass through (N, 3) points of the table frame."""
        offsets = self.table_pose(turn, tilt).apply(points) - self.sensor
        x, y, _ = np.linalg.solve(self.sensor_basis().T, offsets.T)
        return np.column_stack([np.full_like(x, turn), np.full_like(x, tilt), x, y])

    def away_from_axis(self, points: Floats, stop: Floats, name: AxisName) -> Floats:
        """(N, 3) unit vectors from the turn or tilt axis, at a stop, to table-frame points."""
        axis: Floats = _UP
        through: Floats = np.zeros(3)
        if name == "tilt":
            to_table = self.table_pose(stop[TURN], stop[TILT]).inverse()
            axis = unit(to_table.rotate(np.array(self.tilt_axis, dtype=float)))
            through = to_table.apply(np.array(self.tilt_pivot, dtype=float))
        return unit(np.cross(axis, np.cross(points - through, axis)))


def beams_of(fan: Floats) -> Floats:
    """(B, 3) unit directions in the sensor's own frame.

    Args:
        fan: Those, or (B,) degrees from the middle beam of a line, which grow toward its left.
    """
    if fan.ndim == 2:
        return fan
    angles = np.radians(fan)
    return np.column_stack([-np.sin(angles), np.zeros(len(fan)), np.cos(angles)])


def _turned(vectors: Floats, axis: Floats, degrees: Floats) -> Floats:
    """(..., N, 3) vectors, each rotated about one unit axis by its own of (N,) angles."""
    angles = np.radians(degrees)[:, None]
    x, y, z = axis
    across = vectors @ np.array([[0.0, z, -y], [-z, 0.0, x], [y, -x, 0.0]])
    along = (vectors @ axis)[..., None] * axis
    turned: Floats = along + (vectors - along) * np.cos(angles) + across * np.sin(angles)
    return turned
