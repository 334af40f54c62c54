"""A rig as a source of views: the sides that it can look from, and what each costs in time."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import RigModel, StagePosition, UnsafeMoveError, facing, raster
from beliefscan.compute.rig.axes import TILT, TURN

_TURN_STEP, _TILT_STEP = 20.0, 25.0  # degrees
_LEAST_SLOPE = 0.15  # of a beam: a flatter one shows neither a part's top nor the table around it
_LEAST_COVER = 0.6  # share of the best side's rays that a side must be able to reach
_PROBES_ACROSS = 8


@dataclass(frozen=True, eq=False)
class Viewpoints:
    """(V, 4) stage positions that aim at the envelope, and their (V, 3) beams on the table."""

    stops: Floats
    sights: Floats


@dataclass(frozen=True, eq=False)
class Instrument:
    """A rig with its sensor.

    Attributes:
        pitch: Millimetres between the rays of a full raster.
        noise: The sensor's standard deviation.
        fan: Whether the sensor is a line scanner.
        sweeps: Whether a row is measured on the move, and so takes no longer for more rays.
        whole_views: Whether one position stands for a whole side, as with a profiler or a camera.
    """

    model: RigModel
    pitch: float
    noise: float
    fan: bool = False
    sweeps: bool = False
    whole_views: bool = False

    @property
    def aims_rays(self) -> bool:
        """Whether single rays can be placed at will. Other rigs take whole rasters."""
        return (
            not (self.fan or self.whole_views)
            and self.model.can_move("x")
            and self.model.can_move("y")
        )

    @cached_property
    def viewpoints(self) -> Viewpoints:
        """Those of a grid of turns and tilts from which the rig can scan."""
        sides = np.array(list(product(self._turns(), self._tilts())))
        sights = self.model.geometry.rays(np.pad(sides, ((0, 0), (0, 2))))[1]
        envelope, rise = self.model.envelope, sights[:, 2]
        middles, covers = np.zeros((len(sides), 4)), np.zeros(len(sides))
        for at in np.flatnonzero(rise <= max(-_LEAST_SLOPE, rise.min() + _LEAST_SLOPE / 2)):
            turn, tilt = sides[at].tolist()
            with suppress(UnsafeMoveError):
                stops = self.raster(turn, tilt, 2 * envelope.reach / _PROBES_ACROSS)
                aimed = self.model.geometry.aim(turn, tilt, envelope.center[None])
                middles[at], covers[at] = stops[np.abs(stops - aimed).sum(1).argmin()], len(stops)
        # A keep-out zone that cuts into a view would leave it with part of the object.
        is_usable = covers > _LEAST_COVER * covers.max()
        return Viewpoints(middles[is_usable], sights[is_usable])

    def sight_at(self, position: StagePosition) -> Floats:
        """(3,) the beam in the table frame."""
        sight: Floats = self.model.geometry.rays(np.array([position]))[1][0]
        return sight

    def raster(self, turn: float, tilt: float, pitch: float, packing: int = 1) -> Floats:
        if self.whole_views:
            return facing(self.model, turn, tilt)
        return raster(self.model, turn, tilt, pitch, fan=self.fan, packing=packing)

    def way_to(self, start: StagePosition, stop: Floats) -> tuple[StagePosition, float] | None:
        """Where the safe route to a (4,) stop ends and its seconds, or None if there is none."""
        try:
            route = self.model.route(start, StagePosition(*stop.tolist()))
        except UnsafeMoveError:
            return None
        legs = np.array([start, *route])
        return route[-1], float(self.model.travel_time(legs[:-1], legs[1:]).sum())

    def _turns(self) -> Floats:
        low, high = self.model.limits[:, TURN]
        if high - low >= 360:
            return np.arange(0, 360, _TURN_STEP) + float(np.clip(0, low, high - 360))
        return _spaced(low, high, _TURN_STEP)

    def _tilts(self) -> Floats:
        low, high = self.model.limits[:, TILT]
        return _spaced(low, high, _TILT_STEP)


def _spaced(low: float, high: float, step: float) -> Floats:
    """Both ends, and as few as keep to the step between."""
    return np.linspace(low, high, int(np.ceil((high - low) / step)) + 1)
