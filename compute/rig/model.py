"""A rig as a planner sees it: where it can go, by which route, and how long that takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, permutations

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.rig.axes import (
    AXES,
    TILT,
    TURN,
    UNITS,
    Axis,
    AxisName,
    StagePosition,
    X,
    Y,
    ramped_time,
)
from beliefscan.compute.rig.kinematics import Geometry
from beliefscan.compute.rig.workspace import Envelope, KeepOut

# Controllers count in single precision, so an endless table is never wound further than this.
MAX_WINDING = 20 * 360.0
# A path that passes the clearance by less than this many millimetres may be refused.
_GAP_RESOLUTION = 0.5


class UnsafeMoveError(InputError):
    """A move that was refused before anything moved."""


@dataclass(frozen=True, eq=False)
class RigModel:
    geometry: Geometry
    axes: Mapping[AxisName, Axis]
    envelope: Envelope
    keep_out: Sequence[KeepOut] = ()

    @cached_property
    def limits(self) -> Floats:
        """(2, 4) lowest and highest position; both 0 for an axis that cannot be moved."""
        spans = [(name in self.axes and self.axes[name].limits) or (0, 0) for name in AXES]
        if self._is_endless:
            spans[TURN] = (-MAX_WINDING, MAX_WINDING)
        return np.array(spans, dtype=float).T

    @cached_property
    def neutral(self) -> StagePosition:
        """The position within the limits that is nearest to zero: the table level and unturned."""
        return StagePosition(*np.clip(0.0, *self.limits).tolist())

    def can_move(self, name: AxisName) -> bool:
        low, high = self.limits[:, AXES.index(name)]
        return bool(low < high)

    def reachable(self, stops: Floats) -> Flags:
        """Whether the stages may stand at each of (N, 4) positions."""
        stops = self._unwrapped(stops, stops)
        allowed: Flags = ((stops >= self.limits[0]) & (stops <= self.limits[1])).all(axis=1)
        for zone in self.keep_out:
            allowed &= ~zone.touches(stops, stops)
        return allowed & (self._gap(stops) > _GAP_RESOLUTION)

    def travel_time(self, start: Floats | StagePosition, end: Floats | StagePosition) -> Floats:
        """Seconds for direct moves between (..., 4) positions, settling included."""
        origin = np.asarray(start, dtype=float)
        distance = np.abs(self._unwrapped(np.asarray(end, dtype=float), origin) - origin)
        speed, acceleration, settle = self._paces
        moving = ramped_time(distance, speed, acceleration).max(axis=-1)
        total: Floats = moving + (settle * (distance > 0)).max(axis=-1)
        return total

    def route(self, start: StagePosition, end: StagePosition) -> list[StagePosition]:
        """The stops of a safe way to `end`, whose turn may come out changed by whole laps.

        Controllers do not keep their axes in step, so a leg counts as safe only if every mix of
        its two ends is. When the direct move is not, the axes go one after another.

        Raises:
            UnsafeMoveError: There is no such way. The message names the obstacle.
        """
        origin = np.array(start, dtype=float)
        if not np.isfinite(end).all():
            raise UnsafeMoveError(f"a stage position must be finite, not {tuple(end)}")
        target = self._unwrapped(np.array(end, dtype=float), origin)
        self._check_limits(target)
        obstacle = self._obstacle(origin, target)
        if obstacle is None:
            return [StagePosition(*target.tolist())]
        other_way = target - np.eye(4)[TURN] * 360 * np.sign(target[TURN] - origin[TURN])
        fits = self.limits[0, TURN] <= other_way[TURN] <= self.limits[1, TURN]
        for goal in [target, other_way] if fits else [target]:
            for order in permutations(np.flatnonzero(goal != origin)):
                moved = [np.isin(range(4), order[:count]) for count in range(len(order) + 1)]
                stops = [np.where(flags, goal, origin) for flags in moved]
                if order and not any(self._obstacle(*leg) for leg in pairwise(stops)):
                    return [StagePosition(*stop.tolist()) for stop in stops[1:]]
        raise UnsafeMoveError(f"no safe path to {self.describe(end)}: {obstacle}")

    def is_direct(self, start: StagePosition, end: StagePosition) -> bool:
        """Whether both positions are reachable, and one leg joins them."""
        ends = np.array([start, end], dtype=float)
        return bool(self.reachable(ends).all()) and self._obstacle(*ends) is None

    def describe(self, position: StagePosition) -> str:
        named = zip(AXES, position, strict=True)
        return ", ".join(f"{name} {value:.2f}" for name, value in named if name in self.axes)

    @property
    def _is_endless(self) -> bool:
        return "turn" in self.axes and self.axes["turn"].limits is None

    @cached_property
    def _paces(self) -> Floats:
        absent = Axis(speed=1, acceleration=1, settle=0)
        axes = [self.axes.get(name, absent) for name in AXES]
        return np.array([(axis.speed, axis.acceleration, axis.settle) for axis in axes]).T

    def _unwrapped(self, stops: Floats, near: Floats) -> Floats:
        """The stops with whole laps added to the turn: within its limits, and nearest to `near`."""
        low, high = self.limits[:, TURN]
        turn = stops[..., TURN]
        fewest, most = np.ceil((low - turn) / 360), np.floor((high - turn) / 360)
        laps = np.minimum(np.maximum(np.rint((near[..., TURN] - turn) / 360), fewest), most)
        shifted: Floats = stops + (laps * (fewest <= most))[..., None] * (360, 0, 0, 0)
        return shifted

    def _check_limits(self, target: Floats) -> None:
        for name, value, (low, high) in zip(AXES, target, self.limits.T, strict=True):
            if low <= value <= high:
                continue
            if name not in self.axes:
                raise UnsafeMoveError(f"this rig has no {name} axis")
            if low == high:
                raise UnsafeMoveError(
                    f"{name} is not moved until its safe range is set: add `limits` to axes.{name}"
                )
            raise UnsafeMoveError(
                f"{name} {value:g} is outside its limits, {low:g} to {high:g} {UNITS[name]}"
            )

    def _obstacle(self, start: Floats, end: Floats) -> str | None:
        low, high = np.minimum(start, end), np.maximum(start, end)
        for zone in self.keep_out:
            if zone.touches(low, high):
                return f"it crosses the keep-out zone {zone.name!r}"
        if not (self._sensor_is_always_clear or self._sensor_is_clear(low, high)):
            return f"the sensor would come within {self.envelope.clearance:g} mm of the envelope"
        return None

    @cached_property
    def _sensor_is_always_clear(self) -> bool:
        return self._sensor_is_clear(*self.limits)

    def _gap(self, stops: Floats) -> Floats:
        return self.envelope.distance(self.geometry.rays(stops)[0]) - self.envelope.clearance

    def _sensor_is_clear(self, low: Floats, high: Floats) -> bool:
        """Prove it for a whole box of positions, halving it until each piece's gap covers it."""
        arm = np.linalg.norm(np.subtract(self.geometry.sensor, self.geometry.tilt_pivot))
        arm += np.maximum(np.abs(low), np.abs(high))[[X, Y]].sum()
        millimetres_per_unit = np.array([0.0, 0.0, 1.0, 1.0])
        millimetres_per_unit[TILT] = np.radians(arm)
        centers, half = ((low + high) / 2)[None], (high - low) / 2
        while len(centers):
            gaps, reach = self._gap(centers), half * millimetres_per_unit
            if gaps.min() <= _GAP_RESOLUTION / 2:
                return False
            step = np.eye(4)[np.argmax(reach)] * half / 2
            doubtful = centers[gaps <= reach.sum()]
            centers, half = np.concatenate([doubtful - step, doubtful + step]), half - step
        return True
