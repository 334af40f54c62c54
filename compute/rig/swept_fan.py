"""Turns a profiler's sweep into a view from one point.

A swept fan's rays neither meet nor run parallel, and a `Scan`'s must. So a point of view is chosen
from which they differ least, and only those of its rays are kept that run through space which the
sweep saw to be empty. The hits are the measured points themselves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.rig.axes import AXES, TURN, AxisName, X
from beliefscan.compute.rig.model import RigModel
from beliefscan.compute.rig.profiles import beam_numbers, fan_ranges, joined
from beliefscan.compute.rig.range_image import RangeImage, unmatched
from beliefscan.compute.rig.readings import on_part

_PIXELS_PER_BEAM = 0.75
_MOST_PIXELS_ACROSS = 256
_MOST_DIVERGENCE = np.radians(50)  # between a hit's true ray and the view's
_STEEPEST = 5.0  # depth over width, of a surface that is still told from an edge
_LOST_PROFILES = 3.5  # a step this many times the usual one is a gap
_DROPOUT = 2  # beams
_STRETCHES = 16  # of a sweep, whose usual profiles are compared


def sweep_span(model: RigModel, stop: Floats, name: AxisName) -> tuple[float, float]:
    """The positions of a linear axis between which the fan cuts the envelope."""
    angles = np.radians(np.arange(0, 360, 5))
    rim = model.envelope.radius * np.column_stack([np.cos(angles), np.sin(angles)])
    rims = np.vstack([np.insert(rim, 2, z, axis=1) for z in (0, model.envelope.height)])
    ((positions, _),) = crossings(model, stop, name, rims)
    return float(positions.min()), float(positions.max())


@dataclass(frozen=True, eq=False)
class SweptFan:
    """Profiles that were taken while one axis moved.

    Attributes:
        stop: (4,) the side that is looked at; the other axes stood there.
        positions: (P,) of that axis, ascending.
        profiles: P of (K, 2) points along the line and the middle beam.
        velocity: Of the axis, if the positions come from time stamps; else 0.
    """

    model: RigModel
    stop: Floats
    axis: AxisName
    positions: Floats
    profiles: Sequence[Floats]
    fan: Floats
    velocity: float

    def readings(self) -> tuple[Floats, Floats, Floats]:
        """Each point's (N, 4) stage position, (N, 3) beam in the sensor's frame, and range."""
        rows, beams, ranges = self._polar
        return self._stops[rows], beams, ranges

    def stands_still(self, noise: float) -> bool:
        """Whether all profiles are the same to within a beam, as they are if the axis is jammed."""
        stretches = np.array_split(self._ranges, min(_STRETCHES, len(self._ranges)))
        first, *others = (np.sort(ranges, axis=0)[None, len(ranges) // 2] for ranges in stretches)
        tolerance = self._cell + 4 * noise
        changes = (
            unmatched(first, one, tolerance) + unmatched(one, first, tolerance) for one in others
        )
        return max(changes, default=0) <= 1

    def image(self, noise: float) -> RangeImage:
        envelope, (pose, size, pitch) = self.model.envelope, self._view
        steps = (np.arange(size) - (size - 1) / 2) * pitch
        grid = np.stack([*np.meshgrid(steps, steps), np.ones((size, size))], axis=-1)
        origin, rays = pose.translation, pose.rotate(unit(grid.reshape(-1, 3)))
        enter, leave = envelope.crossing(np.broadcast_to(origin, rays.shape), rays)
        ends = origin + np.nan_to_num(leave, nan=1.0)[:, None] * rays
        hit, clear, is_wanted = *np.zeros((2, len(rays)), bool), np.isfinite(enter)

        points, sines, pixels, shown = self._hits(noise)
        lengths = np.linalg.norm(points - origin, axis=1)
        # Just before a hit, a ray is within a beam's width of the true one, and needs no proof.
        proven = lengths - self._cell * np.minimum(_STEEPEST, 1.5 / np.maximum(sines, 1e-6))
        # Shadows and steep faces lie behind the nearest of the readings that border them.
        bordered = np.fmin(_bridged(self._ranges), _bridged(self._ranges.T).T)
        is_seen = self._is_empty(unit(points - origin), proven, bordered + 4 * noise)
        hit[pixels[is_seen]], ends[pixels[is_seen]] = True, points[is_seen]

        rest = np.setdiff1d(np.flatnonzero(is_wanted), shown)
        proven = np.maximum(leave[rest] - _STEEPEST * self._cell, enter[rest])
        clear[rest] = self._is_empty(rays[rest], proven, _bridged(self._ranges, _DROPOUT))
        ends[rest] = origin + proven[:, None] * rays[rest]
        # Outside the envelope, rays end only at readings: those tell of a part that overhangs.
        beside = self._beside_envelope(noise)
        pixels = self._pixels(beside)[0]
        is_free = ~(hit | clear)[pixels]
        ends[pixels[is_free]], is_wanted[pixels[is_free]] = beside[is_free], True
        hit, clear, is_wanted = (each.reshape(size, size) for each in (hit, clear, is_wanted))
        origins, rays, ranges = self._rays
        off_part = (origins + ranges[:, None] * rays)[~on_part(*self._rays, envelope, noise)]
        return RangeImage(origin, ends.reshape(size, size, 3), hit, clear, is_wanted, off_part)

    @cached_property
    def _stops(self) -> Floats:
        stops = np.tile(self.stop, (len(self.positions), 1))
        stops[:, AXES.index(self.axis)] = self.positions
        return stops

    @cached_property
    def _polar(self) -> tuple[Ints, Floats, Floats]:
        rows, points = joined(self.profiles)
        ranges = np.hypot(*points.T)
        return rows, np.insert(points / ranges[:, None], 1, 0, axis=1), ranges

    @cached_property
    def _ranges(self) -> Floats:
        return fan_ranges(self.profiles, self.fan)

    @cached_property
    def _cell(self) -> float:
        """Millimetres between beams, at the envelope."""
        apex = self.model.geometry.sensor_pose(self.stop).translation
        distance = np.linalg.norm(self.model.envelope.center - apex)
        return float(distance * np.radians(self.fan[1] - self.fan[0]))

    @cached_property
    def _view(self) -> tuple[Pose, int, float]:
        """The view's pose, its pixels a side, and their pitch at unit depth."""
        envelope, sensor = self.model.envelope, self.model.geometry.sensor_pose(self.stop)
        # The rays spread along the line and not along a linear sweep. Twice as far off, a point
        # of view errs by half the spread either way.
        sight = (envelope.center - sensor.translation) * (1 if self.axis == "turn" else 2)
        distance, forward = float(np.linalg.norm(sight)), unit(sight)
        down = unit(np.cross(forward, sensor.rotation[:, 0]))
        pose = Pose(
            np.column_stack([np.cross(down, forward), down, forward]), envelope.center - sight
        )
        half = np.tan(np.arcsin(min(envelope.reach / distance, 0.95)))
        size = min(
            int(2 * half * distance / self._cell * _PIXELS_PER_BEAM) + 1, _MOST_PIXELS_ACROSS
        )
        return pose, size, 2 * half / size

    @cached_property
    def _rays(self) -> tuple[Floats, Floats, Floats]:
        """The true (N, 3) origins and directions in the table frame, and their ranges."""
        geometry, (rows, beams, ranges) = self.model.geometry, self._polar
        apexes, axes = geometry.place(self._stops, geometry.sensor_axes()[:, None])
        return apexes[rows], beams[:, :1] * axes[0, rows] + beams[:, 2:] * axes[2, rows], ranges

    def _pixels(self, points: Floats) -> tuple[Ints, Floats, Floats]:
        """For (N, 3) points: their pixels, how far off the middles of those, and their depths."""
        pose, size, pitch = self._view
        local = pose.inverse().apply(points)
        places = local[:, :2] / local[:, 2:] / pitch + (size - 1) / 2
        cells = np.clip(np.rint(places), 0, size - 1)
        return (cells @ (1, size)).astype(int), np.abs(places - cells).sum(axis=1), local[:, 2]

    def _beside_envelope(self, noise: float) -> Floats:
        """(N, 3) the readings that lie just outside it, above the table."""
        envelope, (origins, rays, ranges) = self.model.envelope, self._rays
        points = origins + ranges[:, None] * rays
        points = points[points[:, 2] > envelope.floor + 4 * noise]
        gaps = envelope.distance(points)
        return np.asarray(points[(gaps > 4 * noise) & (gaps < _STEEPEST * self._cell)])

    def _hits(self, noise: float) -> tuple[Floats, Floats, Ints, Ints]:
        """Of the nearest surface in each pixel, the reading that is nearest to its middle.

        Returns:
            Those points, the sines between their true rays and the view's, and their pixels; then
            all pixels that show anything of the part.
        """
        (pose, size, _), (origins, rays, ranges) = self._view, self._rays
        kept = on_part(origins, rays, ranges, self.model.envelope, noise)
        rays, points = rays[kept], origins[kept] + ranges[kept, None] * rays[kept]
        pixels, off_middle, depths = self._pixels(points)
        nearest = np.full(size * size, np.inf)
        np.minimum.at(nearest, pixels, depths)
        cosines = np.minimum(np.vecdot(rays, unit(points - pose.translation)), 1)
        is_front = depths < nearest[pixels] + _STEEPEST * self._cell + 6 * noise
        usable = np.flatnonzero(is_front & (cosines > np.cos(_MOST_DIVERGENCE)))
        usable = usable[np.argsort(off_middle[usable])]
        chosen = usable[np.unique(pixels[usable], return_index=True)[1]]
        return points[chosen], np.sqrt(1 - cosines[chosen] ** 2), pixels[chosen], pixels

    def _is_empty(self, rays: Floats, lengths: Floats, ranges: Floats) -> Flags:
        """Whether the envelope is empty along rays of the view, by the sweep's (P, B) ranges."""
        origin, envelope = self._view[0].translation, self.model.envelope
        enter = envelope.crossing(np.broadcast_to(origin, rays.shape), rays)[0]
        depths = np.nan_to_num(np.maximum(lengths - enter, 0))
        # Between four readings, space is empty up to the nearest.
        ranges = np.minimum(ranges[:-1], ranges[1:])
        ranges = np.minimum(ranges[:, :-1], ranges[:, 1:])
        steps = np.diff(self.positions)
        ranges[steps > _LOST_PROFILES * np.median(steps)] = np.nan
        # Steps so short that the next sample is among the next readings.
        sine = (
            np.sin(_MOST_DIVERGENCE) if self.axis == "turn" else self._view[1] * self._view[2] / 2
        )
        is_empty = np.ones(len(rays), bool)
        for back in np.arange(0, depths.max(initial=0) + 1e-9, self._cell / sine):
            open_ = np.flatnonzero(is_empty & (depths >= back))
            samples = origin + (lengths[open_] - back)[:, None] * rays[open_]
            is_empty[open_] = self._is_before(samples, ranges)
        return is_empty

    def _is_before(self, points: Floats, ranges: Floats) -> Flags:
        is_before, first = np.zeros(len(points), bool), self.positions[0]
        for positions, local in crossings(self.model, self.stop, self.axis, points):
            if self.axis == "turn":
                positions = first + (positions - first) % 360
            rows = np.searchsorted(self.positions, positions) - 1
            beams = np.floor(beam_numbers(local[:, 0], local[:, 2], self.fan))
            inside = (rows >= 0) & (rows < len(ranges)) & (beams >= 0) & (beams < ranges.shape[1])
            reach = ranges[rows[inside], beams[inside].astype(int)]
            is_before[inside] |= np.hypot(local[inside, 0], local[inside, 2]) < reach
        return is_before


def crossings(
    model: RigModel, stop: Floats, name: AxisName, points: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Each time that the fan's plane passes through (N, 3) points of the table frame: where the
    axis then stands, and the points in the sensor's frame. NaN for those that it never meets."""
    geometry, axis = model.geometry, AXES.index(name)
    pose = geometry.sensor_pose(stop)
    to_sensor = pose.inverse()
    if axis != TURN:
        travel = geometry.sensor_axes() @ geometry.sensor_basis()[axis - X]
        local = to_sensor.apply(points)
        shifts = local[:, 1] / travel[1]
        yield stop[axis] + shifts, local - shifts[:, None] * travel
        return
    normal, places = pose.rotation[:, 1], points[:, 0] + 1j * points[:, 1]
    facing = complex(*normal[:2]) * places.conj()
    cosines = (normal @ pose.translation - normal[2] * points[:, 2]) / (np.abs(facing) + 1e-12)
    spread = np.arccos(np.where(np.abs(cosines) <= 1, cosines, np.nan))
    for angles in (np.angle(facing) + spread, np.angle(facing) - spread):
        turned = places * np.exp(1j * angles)
        local = to_sensor.apply(np.column_stack([turned.real, turned.imag, points[:, 2]]))
        yield stop[TURN] + np.degrees(angles), local


def _bridged(ranges: Floats, longest: float = np.inf) -> Floats:
    """Gaps of NaN along each row, up to a length, filled with the nearer of their borders."""
    count = ranges.shape[1]
    columns, is_read = np.arange(count), ~np.isnan(ranges)
    before = np.maximum.accumulate(np.where(is_read, columns, 0), axis=1)
    after = np.minimum.accumulate(np.where(is_read, columns, count - 1)[:, ::-1], axis=1)[:, ::-1]
    borders = np.fmin(*(np.take_along_axis(ranges, at, axis=1) for at in (before, after)))
    return np.where(after - before <= longest + 1, borders, np.nan)
