"""What is truly there: the axes, the table, and the thing on it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.rig import AXES, AxisName, Envelope, Geometry
from beliefscan.compute.rig.axes import TILT, TURN
from beliefscan.compute.simulation import Group, Placed, Sensor, Solid, as_mesh, measure
from beliefscan.drivers.emulators.motor import EmulatedMotor

_HALF_THICKNESS = 3.0


def resting(solid: Solid) -> Placed:
    """The solid, the same way up, standing on the middle of the table."""
    vertices = as_mesh(solid).vertices
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    return Placed(solid, Pose(translation=-np.append((low + high)[:2] / 2, low[2])))


def table_top(envelope: Envelope) -> Superellipsoid:
    """A disc somewhat wider than the envelope, in the table frame."""
    size = np.array([1.2 * envelope.radius, 1.2 * envelope.radius, _HALF_THICKNESS])
    return Superellipsoid(size, np.array([0.1, 1.0]), center=np.array([0, 0, -_HALF_THICKNESS]))


class World:
    """Casts the sensor's rays from where the axes truly are.

    Attributes:
        part: What is on the table, in the table frame.
        optics: Its baseline is in the rig frame.
        backdrop: Range at which every ray that meets nothing else ends.
    """

    def __init__(
        self,
        geometry: Geometry,
        motors: Mapping[AxisName, EmulatedMotor],
        envelope: Envelope,
        optics: Sensor,
        backdrop: float,
        rng: np.random.Generator,
    ) -> None:
        self.geometry = geometry
        self.motors = motors
        self.optics = optics
        self.backdrop = backdrop
        self.part: Placed | None = None
        self._rng = rng
        self.table = table_top(envelope)

    def positions(self, times: Floats) -> Floats:
        """(N, 4) true stage positions at (N,) ascending times."""
        stops = np.zeros((len(times), 4))
        for name, motor in self.motors.items():
            stops[:, AXES.index(name)] = motor.load_at(times)
        return stops

    def ranges(self, times: Floats, fan: Floats | None = None) -> Floats:
        """What the sensor finds at (N,) times: inf beyond its range, NaN for no reading."""
        scene = self.table if self.part is None else Group([self.part, self.table])
        stops, optics = self.positions(times), self.optics
        if any(optics.baseline):
            to_table = self.geometry.table_pose(stops[-1, TURN], stops[-1, TILT]).inverse()
            optics = replace(optics, baseline=tuple(to_table.rotate(np.array(optics.baseline))))
        ranges = measure(scene, *self.geometry.rays(stops, fan), optics, self._rng)
        return np.minimum(ranges, self.backdrop)
