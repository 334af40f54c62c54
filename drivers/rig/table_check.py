"""Confirms the stages on the table: its top is at height zero, and its rim is round the axis."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.pose import rotation_about, unit
from beliefscan.compute.rig import RigModel
from beliefscan.compute.rig.axes import TILT

_SLOPES, _BEST_SLOPE = (0.25, 0.9), 0.65  # of a beam in which lost steps show as heights
# Degrees from the table's nearest point. Were they mirror images, an axis that jammed while aimed
# at the one would find the rim at the other too.
_BEARINGS = (-65.0, 55.0)
_PAST_ENVELOPE = 2.0  # mm
_FARTHEST = 3.0  # envelope radii
_NO_TABLE = 10.0  # mm off height zero
_DROP = 1.5  # mm below the top, from which a ray has left it


class TableCheck:
    """A reading is (2, 2): for two bearings, the height of the top and the radius of the rim.

    Either is NaN where it cannot be found. No part can hide them, as they lie outside the envelope.

    Args:
        read: Stops at (N, 4) positions, and gives their (N, 1) ranges.
        slack: Millimetres by which the rim may seem to shift.

    Attributes:
        usual: A reading that was taken with the stages known to be right.
    """

    def __init__(
        self, model: RigModel, read: Callable[[Floats], Floats], slack: float, noise: float
    ) -> None:
        self._model, self._read, self._slack, self._noise = model, read, slack, noise
        self.usual: Floats | None = None

    def reading(self, can_aim: bool) -> Floats:
        if not (can_aim and self._side):
            return np.full((2, 2), np.nan)
        rims = [np.nan, np.nan] if self.usual is None else self.usual[:, 1]
        return np.array([self._along(*pair) for pair in zip(_BEARINGS, rims, strict=True)])

    def confirms(self, reading: Floats) -> bool:
        """Whether it is as usual or, the first time, as the config's geometry says."""
        if np.isnan(reading).any():
            return False
        ideal = np.tile([0.0, reading[:, 1].mean()], (2, 1))
        return self.agree(reading, ideal if self.usual is None else self.usual)

    def agree(self, first: Floats, second: Floats) -> bool:
        tolerances = np.array([self._slack + 3 * self._noise, 1.5 * self._slack])
        same = (np.abs(first - second) <= tolerances) | np.isnan(first) & np.isnan(second)
        return bool(same.all())

    @cached_property
    def _side(self) -> tuple[float, float] | None:
        """Always the same turn and tilt, so that a table of any shape reads the same."""
        model = self._model
        turn = model.neutral.turn
        tilts = np.linspace(model.limits[0, TILT], model.limits[1, TILT], 17)
        stops = np.vstack([model.geometry.aim(turn, tilt, np.zeros((1, 3))) for tilt in tilts])
        slopes = -model.geometry.rays(stops)[1][:, 2]
        is_usable = (slopes > _SLOPES[0]) & (slopes < _SLOPES[1]) & model.reachable(stops)
        if not (is_usable.any() and model.can_move("x") and model.can_move("y")):
            return None
        return turn, float(tilts[np.where(is_usable, np.abs(slopes - _BEST_SLOPE), 9).argmin()])

    def _along(self, bearing: float, usual_rim: float) -> tuple[float, float]:
        assert self._side is not None
        model, side = self._model, self._side
        beam = model.geometry.rays(np.array([[*side, 0, 0]]))[1][0]
        way = rotation_about(np.eye(3)[2], bearing) @ unit(-beam * (1, 1, 0))
        inner = model.envelope.radius + _PAST_ENVELOPE
        radii = np.arange(inner, _FARTHEST * inner, self._slack / 2)
        stops = model.geometry.aim(*side, radii[:, None] * way)
        stops = stops[np.logical_and.accumulate(model.reachable(stops))]

        def heights(chosen: list[int]) -> Floats:
            origins, directions = model.geometry.rays(stops[chosen])
            found: Floats = origins[:, 2] + self._read(stops[chosen])[:, 0] * directions[:, 2]
            return found

        if len(stops) < 2 or not abs(top := heights([0])[0]) < _NO_TABLE:
            return np.nan, np.nan

        def on_top(chosen: list[int]) -> Flags:
            return np.asarray(np.abs(heights(chosen) - top) < _DROP + 4 * self._noise)

        if np.isfinite(usual_rim):
            near = np.searchsorted(radii, usual_rim + np.array([-1, 1]) * self._slack)
            if on_top(np.clip(near, 0, len(stops) - 1).tolist()).tolist() == [True, False]:
                return top, usual_rim
        low, high = 0, len(stops) - 1
        if on_top([high])[0]:
            return top, np.nan
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if on_top([middle])[0] else (low, middle)
        return top, (radii[low] + radii[high]) / 2
