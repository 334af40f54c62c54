"""Finds a rig's geometry from views of a sphere that stands off the table's centre.

With the right geometry, every hit from every turn and tilt lands on one sphere in the table frame.
The ruler's figures are the starting point, and settle what the sphere cannot: the zero of the turn,
and anything about an axis that did not move.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from msgspec.structs import replace
from scipy.optimize import least_squares

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import frame_along, rotation_about, unit
from beliefscan.compute.rig.axes import AXES, TILT, TURN, AxisName, StagePosition, X, Y
from beliefscan.compute.rig.kinematics import Geometry, Vector
from beliefscan.compute.rig.sphere import SphereSighting
from beliefscan.compute.scans.measured_sensor import SQUARE_ON, measured_sensor, robust_sigma
from beliefscan.compute.scans.sensor_model import SensorModel

# The parameters: changes to the geometry, the sphere's place on the table, the factors by which
# the axes move further than told, how far a point sensor's readings trail the x stage, the roll of
# a profiler or a camera about its beam, and the seconds by which a profiler's stamps are late.
_SENSOR, _PIVOT, _DIRECTIONS = slice(0, 3), slice(3, 6), slice(6, 14)
_CENTER, _GAINS, _LAG = slice(14, 16), slice(16, 20), slice(20, 21)
_ROLL, _DELAY = 21, 22
_GEOMETRY = slice(0, 14)
# How far each is expected to be from its start: millimetres, radians, factors or seconds.
_PRIOR = np.repeat([10.0, 0.1, 100.0, 0.3, 1.0, 0.1, 0.05], [6, 8, 2, 4, 1, 1, 1])
_DIRECTION_NAMES = ("beam", "x_travel", "y_travel", "tilt_axis")
_LEAST_GAIN_ERROR = 0.002
_LEAST_OFFSET = 5.0  # mm from the table's axis
_COARSE_HITS = 250
_PATCHES = 3  # of a sphere's face, over each of which a smooth error is about the same
FEWEST_SIGHTINGS = 4


@dataclass(frozen=True)
class Calibration:
    """A rig's geometry as a sphere shows it.

    Attributes:
        residual: RMS distance of the hits from the sphere, in millimetres, less gross outliers.
        gains: For axes whose scale is wrong, how far they truly move per unit; negative if
            backwards. `geometry` then holds only once they are mended.
        lag: Millimetres by which readings trail the x stage, whichever way it goes.
        position_error: Standard error of the sensor's place, and `angle_error` of the beam's
            direction in degrees, apart from the zero of the turn.
        delay: Seconds to add to a profiler's latency.
        sensor: How a profiler or a camera errs, if it gave hits enough to tell.
    """

    geometry: Geometry
    residual: float
    hits: int
    gains: dict[AxisName, float]
    lag: float
    position_error: float
    angle_error: float
    delay: float = 0.0
    sensor: SensorModel | None = None


def calibrate(
    rough: Geometry,
    home: StagePosition,
    sightings: Sequence[SphereSighting],
    radius: float,
    top: float,
) -> Calibration:
    """Fit the geometry to a sphere whose highest point is `top` above the table.

    A mirror image of the rig gives the same readings, so x is taken to run the right way: if it
    does not, the turn is found to be reversed.
    """
    problem = _Problem(rough, home, sightings, radius, top)
    moved = np.ptp(problem.stops, axis=0) > 0
    free = np.ones(len(_PRIOR), dtype=bool)
    free[_GAINS], free[_LAG] = moved, problem.beams is None
    free[_ROLL], free[_DELAY] = problem.beams is not None, problem.velocities.any()
    values, spread = problem.refine(problem.search(free, moved), free)
    if np.hypot(*values[_CENTER]) < _LEAST_OFFSET:
        raise InputError("the sphere is too near the table's axis: move it 15 mm or more outward")
    sensor, inflation = None, 1.0
    if problem.beams is not None and len(problem.on_sphere) > _COARSE_HITS:
        sensor = problem.sensor_errors(values)
        # Hits that share an error count for no more than one.
        shared = sensor.smooth_error**2 / (sensor.smooth_error**2 + sensor.noise**2)
        inflation = np.sqrt(1 + shared * len(problem.on_sphere) / (_PATCHES * len(sightings)))
    doubt = inflation * np.linalg.norm(spread[_GAINS], axis=1)
    wrong = moved & (np.abs(values[_GAINS] - 1) > np.maximum(4 * doubt, _LEAST_GAIN_ERROR))
    free[_GAINS], values[_GAINS] = wrong, np.where(wrong, values[_GAINS], 1)
    values, spread = problem.refine(values, free)
    gains = {AXES[axis]: float(values[_GAINS][axis]) for axis in np.flatnonzero(wrong)}
    residual, hits = problem.residual(values)
    lag, delay = float(values[_LAG][0]), float(values[_DELAY])
    errors = problem.errors(values, inflation * spread)
    return Calibration(problem.geometry(values), residual, hits, gains, lag, *errors, delay, sensor)


def misfit(
    geometry: Geometry, sightings: Sequence[SphereSighting], radius: float, top: float
) -> float:
    """The residual of a geometry as it stands, with only the sphere's place on the table free."""
    problem = _Problem(geometry, StagePosition(), sightings, radius, top)
    free = np.zeros(len(_PRIOR), dtype=bool)
    free[_CENTER] = True
    return problem.residual(problem.refine(problem.start(np.ones(4)), free)[0])[0]


class _Problem:
    def __init__(
        self,
        rough: Geometry,
        home: StagePosition,
        sightings: Sequence[SphereSighting],
        radius: float,
        top: float,
    ) -> None:
        if len(sightings) < FEWEST_SIGHTINGS:
            raise InputError(
                f"the sphere showed in only {len(sightings)} views: check that it stands inside "
                "the envelope and within the sensor's range, and check the geometry with a ruler"
            )
        self.rough, self.home = rough, np.array(home)
        self.radius, self.height = radius, top - radius
        self.stops = np.concatenate([each.stops for each in sightings])
        self.ranges = np.concatenate([each.ranges for each in sightings])
        self.sense = np.concatenate([_x_sense(each.stops) for each in sightings])
        beams = [each.beams for each in sightings if each.beams is not None]
        self.beams = np.concatenate(beams) if beams else None
        self.is_camera = self.beams is not None and bool(self.beams[:, 1].any())
        self.views = np.repeat(np.arange(len(sightings)), [len(each.stops) for each in sightings])
        self.velocities = np.array([each.velocity for each in sightings])[self.views]
        self.on_sphere = np.flatnonzero(np.concatenate([each.on_sphere for each in sightings]))
        self.on_table = np.flatnonzero(np.concatenate([each.on_table for each in sightings]))

    def geometry(self, values: Floats) -> Geometry:
        swings = zip(_DIRECTION_NAMES, values[_DIRECTIONS].reshape(4, 2), strict=True)
        geometry = Geometry(
            sensor=_vector(self.rough.sensor + values[_SENSOR]),
            tilt_pivot=_vector(self.rough.tilt_pivot + values[_PIVOT]),
            **{
                name: _vector(unit(frame_along(getattr(self.rough, name)) @ np.append(swing, 1)))
                for name, swing in swings
            },
        )
        if self.beams is None:
            return replace(geometry, right=self.rough.right)
        right = (
            rotation_about(geometry.sensor_basis()[2], np.degrees(values[_ROLL]))
            @ self.rough.sensor_axes()[0]
        )
        return replace(
            geometry, right=_vector(replace(geometry, right=_vector(right)).sensor_axes()[0])
        )

    def rays(self, values: Floats, chosen: Ints) -> tuple[Floats, Floats]:
        stops = self.stops[chosen] - values[_DELAY] * self.velocities[chosen]
        stops = self.home + values[_GAINS] * (stops - self.home)
        stops[:, X] -= values[_LAG] * self.sense[chosen]
        beams = None if self.beams is None else self.beams[chosen]
        return self.geometry(values).rays_along(stops, beams)

    def points(self, values: Floats, chosen: Ints) -> Floats:
        origins, directions = self.rays(values, chosen)
        points: Floats = origins + self.ranges[chosen, None] * directions
        return points

    def gaps(self, values: Floats, chosen: Ints) -> Floats:
        offsets = self.points(values, chosen) - np.append(values[_CENTER], self.height)
        gaps: Floats = np.linalg.norm(offsets, axis=1) - self.radius
        return gaps

    def residual(self, values: Floats) -> tuple[float, int]:
        gaps = np.abs(self.gaps(values, self.on_sphere))
        kept = gaps[gaps <= 8 * np.median(gaps)]
        return float(np.sqrt(np.mean(kept**2))), len(kept)

    def sensor_errors(self, values: Floats) -> SensorModel:
        points, rays = self.points(values, self.on_sphere), self.rays(values, self.on_sphere)[1]
        cosines = -np.vecdot(unit(points - np.append(values[_CENTER], self.height)), rays)
        gaps, least = self.gaps(values, self.on_sphere), 0.0
        if self.is_camera and len(self.on_table):
            # The fit takes up much of an error that is as wide as the sphere, but not on the table.
            slopes = self.rays(values, self.on_table)[1][:, 2].clip(max=-SQUARE_ON)
            least = robust_sigma(self._table_heights(values, self.on_table) / slopes)
        return measured_sensor(points, rays, gaps, cosines, self.views[self.on_sphere], least)

    def start(self, gains: Floats, roll: float = 0.0) -> Floats:
        values = np.zeros(len(_PRIOR))
        values[_GAINS], values[_ROLL] = gains, roll
        values[_CENTER] = self.points(values, self.on_sphere).mean(axis=0)[:2]
        return values

    def search(self, free: Flags, moved: Flags) -> Floats:
        """Try each way that the axes may run, preferring the fewest changes."""
        few = self.on_sphere[:: len(self.on_sphere) // _COARSE_HITS + 1]
        best, least = self.start(np.ones(4)), np.inf
        choices = {TURN: (1, -1, 0.5, -0.5, 2, -2), TILT: (1, -1), X: (1,), Y: (1, -1)}
        ways = (choices[axis] if moved[axis] else (1,) for axis in range(4))
        # A line that only y sweeps looks the same turned end for end as with the turn reversed.
        may_roll = self.beams is not None and (self.is_camera or moved[X] or not moved[Y])
        for *gains, roll in product(*ways, (0.0, np.pi) if may_roll else (0.0,)):
            start = self.start(np.array(gains), roll)
            values, _ = self._solve(start, free, few, 0.1 * self.radius, 12)
            values, _ = self._solve(values, free, few, 0.01 * self.radius, 6)
            # Upside down, the sphere would fit as well, but the table would be over it.
            heights = self.points(values, self.on_table)[:, 2]
            upright = np.sum(heights > self.height) <= len(heights) / 2
            if upright and (gap := np.median(np.abs(self.gaps(values, few)))) < 0.7 * least:
                best, least = values, gap
            if least < (0.025 if self.is_camera else 0.01) * self.radius:
                break
        return best

    def refine(self, values: Floats, free: Flags) -> tuple[Floats, Floats]:
        """The best values, and a (P, P) square root of their covariance."""
        for _ in range(3):
            scatter = max(1.5 * float(np.median(np.abs(self.gaps(values, self.on_sphere)))), 1e-3)
            values, jacobian = self._solve(values, free, self.on_sphere, scatter, 30)
        spread = np.zeros((len(values), len(values)))
        spread[np.ix_(free, free)] = np.linalg.inv(np.linalg.qr(jacobian, mode="r"))
        return values, spread

    def errors(self, values: Floats, spread: Floats) -> tuple[float, float]:
        """Standard errors of the sensor's place and the beam's direction, seen from the sphere."""

        def seen(values: Floats) -> Floats:
            geometry, (x, y) = self.geometry(values), values[_CENTER]
            facing = rotation_about(np.eye(3)[2], np.degrees(np.arctan2(y, x)))
            return np.asarray(np.array([geometry.sensor, geometry.beam]) @ facing)

        changes = np.array([seen(values + 0.01 * step) - seen(values) for step in spread.T]) / 0.01
        position, angle = np.sqrt((changes**2).sum(axis=(0, 2)))
        return float(position), float(np.degrees(angle))

    def _table_heights(self, values: Floats, chosen: Ints) -> Floats:
        """About their own middle, since `top` alone says how high the table is."""
        if not len(chosen):
            return np.empty(0)
        heights = self.points(values, chosen)[:, 2]
        return np.asarray(heights - heights.mean())

    def _solve(
        self, start: Floats, free: Flags, chosen: Ints, scatter: float, steps: int
    ) -> tuple[Floats, Floats]:
        expected = start.copy()
        expected[_GEOMETRY], expected[_ROLL] = 0, np.pi * np.rint(start[_ROLL] / np.pi)
        values = start.copy()
        # A camera's errors leave the sphere's small circle unsure of which way is up.
        floor = self.on_table if self.is_camera and chosen is self.on_sphere else self.on_table[:0]

        def weighted(varied: Floats) -> Floats:
            values[free] = varied
            pulls = ((values - expected) / _PRIOR)[free]
            gaps = np.concatenate([self.gaps(values, chosen), self._table_heights(values, floor)])
            return np.concatenate([gaps / scatter, pulls])

        bound = np.full(len(values), np.inf)
        bound[_DIRECTIONS] = 0.3
        found = least_squares(
            weighted,
            start[free],
            bounds=(-bound[free], bound[free]),
            loss="cauchy",
            f_scale=3,
            x_scale=_PRIOR[free],
            max_nfev=steps,
        )
        values[free] = found.x
        return values, np.asarray(found.jac)


def _x_sense(stops: Floats) -> Floats:
    """Which way the x stage was going at each of (N, 4) positions."""
    return np.sign(np.diff(stops[:, X], prepend=stops[0, X]))


def _vector(array: Floats) -> Vector:
    x, y, z = array.tolist()
    return x, y, z
