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
        beam: Direction of the beam; of the middle one for a line scanner.
        x_travel: Direction in which the sensor moves as x grows; likewise `y_travel`.
        tilt_axis: A positive tilt turns the table right-handedly about it.
        tilt_pivot: Any point on the tilt axis.
    """

    sensor: Vector
    beam: Vector = (0.0, 1.0, 0.0)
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

    def sensor_basis(self) -> Floats:
        """(3, 3) unit rows: x travel, y travel and beam."""
        return unit(np.array([self.x_travel, self.y_travel, self.beam], dtype=float))

    def table_pose(self, turn: float, tilt: float) -> Pose:
        """From the table frame to the rig frame."""
        pivot = np.array(self.tilt_pivot, dtype=float)
        tilted = rotation_about(np.array(self.tilt_axis), tilt)
        return Pose(tilted @ rotation_about(_UP, turn), pivot - tilted @ pivot)

    def rays(self, stops: Floats, fan: Floats | None = None) -> tuple[Floats, Floats]:
        """Origins and unit directions of the beams at (N, 4) stage positions, in the table frame.

        Args:
            fan: (B,) angles of a line scanner's beams, in degrees from the middle one, in the plane
                of `beam` and `x_travel` and growing toward -x. The results are (N * B, 3).
        """
        along_x, along_y, beam = self.sensor_basis()
        pivot = np.array(self.tilt_pivot)
        origins = self.sensor - pivot + stops[:, X, None] * along_x + stops[:, Y, None] * along_y
        directions = np.broadcast_to(beam, origins.shape)
        if fan is not None:
            angles = np.radians(fan)[:, None]
            spread = np.cos(angles) * beam - np.sin(angles) * unit(along_x - along_x @ beam * beam)
            directions = np.tile(spread, (len(stops), 1))
            origins, stops = np.repeat(origins, len(fan), 0), np.repeat(stops, len(fan), 0)
        both = np.stack([origins, directions])
        level = _turned(both, unit(np.array(self.tilt_axis, dtype=float)), -stops[:, TILT])
        level[0] += pivot
        origins, directions = _turned(level, _UP, -stops[:, TURN])
        return origins, directions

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


def _turned(vectors: Floats, axis: Floats, degrees: Floats) -> Floats:
    """(..., N, 3) vectors, each rotated about one unit axis by its own of (N,) angles."""
    angles = np.radians(degrees)[:, None]
    x, y, z = axis
    across = vectors @ np.array([[0.0, z, -y], [-z, 0.0, x], [y, -x, 0.0]])
    along = (vectors @ axis)[..., None] * axis
    turned: Floats = along + (vectors - along) * np.cos(angles) + across * np.sin(angles)
    return turned
