"""The superellipsoid as a shape: plain NumPy, for everything but the inner loops."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, spread_directions


@dataclass(frozen=True, eq=False)
class Superellipsoid:
    """The surface (|x/a|^(2/e2) + |y/b|^(2/e2))^(e2/e1) + |z/c|^(2/e1) = 1 (Arbel, equation 10).

    Attributes:
        size: Half-extents (a, b, c) in millimetres.
        shape: (e1, e2): near 0 is square, 1 round, 2 a diamond.
        rotation: (3, 3) from the object's frame to the outer one.
        center: (3,) in the outer frame.
        taper: (tx, ty): the width along x is scaled by 1 + tx z/c, and likewise along y.
    """

    size: Floats
    shape: Floats
    rotation: Floats = field(default_factory=lambda: np.eye(3))
    center: Floats = field(default_factory=lambda: np.zeros(3))
    taper: Floats = field(default_factory=lambda: np.zeros(2))

    @property
    def pose(self) -> Pose:
        return Pose(self.rotation, self.center)

    def moved(self, pose: Pose) -> Superellipsoid:
        placed = pose @ self.pose
        return Superellipsoid(
            self.size, self.shape, placed.rotation, placed.translation, self.taper
        )

    def gauge(self, points: Floats) -> Floats:
        """For (N, 3) points: below 1 inside, 1 on the surface, above 1 outside."""
        scaled = self.pose.inverse().apply(points) / self.size
        scaled[:, :2] /= np.maximum(1 + scaled[:, 2:] * self.taper, 1e-6)
        return self._unit_gauge(scaled)

    def radial_gap(self, points: Floats) -> Floats:
        """(N,) distances to the surface on lines through the centre; positive outside."""
        reach: Floats = np.linalg.norm(points - self.center, axis=1)
        return reach * (1 - 1 / self.gauge(points))

    def surface_points(self, count: int) -> Floats:
        """(count, 3) points spread over the whole surface."""
        return self._project(spread_directions(count))

    def mesh(self, rings: int = 48) -> Mesh:
        """A closed mesh with outward faces, finest where it bends. `rings` is an even number."""
        around = 2 * rings
        across, up = _superellipse(self.shape[0], rings)[1:rings].T[::-1, :, None]
        section = np.pad(_superellipse(self.shape[1], rings), ((0, 0), (0, 1)))
        grid = across[..., None] * section - up[..., None] * [0, 0, 1]
        vertices = self._project(np.vstack([grid.reshape(-1, 3), [0, 0, -1], [0, 0, 1]]))
        south, north = len(vertices) - 2, len(vertices) - 1
        here = np.arange(south).reshape(-1, around)
        ahead = np.roll(here, -1, axis=1)
        fans = [
            (here[:-1], ahead[:-1], ahead[1:]),
            (here[:-1], ahead[1:], here[1:]),
            (ahead[0], here[0], np.full(around, south)),
            (here[-1], ahead[-1], np.full(around, north)),
        ]
        return Mesh(vertices, np.vstack([np.stack(fan, axis=-1).reshape(-1, 3) for fan in fans]))

    def _unit_gauge(self, scaled: Floats) -> Floats:
        e1, e2 = self.shape
        x, y, z = np.log(np.maximum(np.abs(scaled), 1e-12)).T
        section = e2 / 2 * np.logaddexp(2 / e2 * x, 2 / e2 * y)
        gauge: Floats = np.exp(e1 / 2 * np.logaddexp(2 / e1 * section, 2 / e1 * z))
        return gauge

    def _project(self, directions: Floats) -> Floats:
        scaled = directions / self._unit_gauge(directions)[:, None]
        scaled[:, :2] *= 1 + scaled[:, 2:] * self.taper
        return self.pose.apply(scaled * self.size)


def _superellipse(exponent: float, half: int) -> Floats:
    """(2 half, 2) points round a unit superellipse from +x, with about the same sag between all."""

    def at(angles: Floats) -> Floats:
        points = np.column_stack([np.cos(angles), np.sin(angles)])
        logs = np.log(np.maximum(np.abs(points), 1e-12))
        scaled: Floats = (
            points / np.exp(exponent / 2 * np.logaddexp(*(2 / exponent * logs.T)))[:, None]
        )
        return scaled

    angles = np.linspace(0, np.pi / 2, 1001)
    steps = np.diff(at(angles), axis=0)
    lengths = np.hypot(*steps.T)
    turns = np.abs(np.gradient(np.unwrap(np.arctan2(steps[:, 1], steps[:, 0]))))
    # A chord sags by its length times the angle that it spans.
    shares = np.append(0, np.cumsum(np.sqrt(lengths * turns) + 0.1 * lengths))
    quarter = np.interp(np.linspace(0, shares[-1], half // 2, endpoint=False), shares, angles)
    return at((quarter + np.pi / 2 * np.arange(4)[:, None]).ravel())
