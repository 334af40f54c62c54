"""Measures a few rays again, to find the faults that no device reports."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import RigModel, StagePosition
from beliefscan.compute.rig.axes import TILT, TURN
from beliefscan.compute.rig.references import References

TRIAL_DEGREES = 30.0  # of a move that shows whether a stage is jammed
_LEAST_FACING = 0.65  # a cosine


@dataclass(frozen=True, eq=False)
class Recheck:
    """Compares reference rays with new readings.

    Attributes:
        read: Stops at (N, 4) positions, and gives their (N, B) ranges.
        slack: Millimetres that the part may seem to shift.
    """

    model: RigModel
    read: Callable[[Floats], Floats]
    slack: float
    noise: float

    @property
    def tolerance(self) -> float:
        return self.slack + 4 * self.noise

    def repeats(self, references: References) -> bool:
        """On a steep face a tiny shift changes the range, so a doubt is settled beside the ray."""
        readings = []
        for shift in (0, -self.slack, self.slack):
            beside = references.stops + np.array(StagePosition(x=shift))
            stops = np.where(self.model.reachable(beside)[:, None], beside, references.stops)
            readings.append(self.read(stops))
            if references.agree(readings, self.tolerance):
                return True
        return False

    def finds_jam(self, side: References, earlier: Floats) -> bool:
        """Whether the table has failed to turn or tilt between a (4,) position and a whole side.

        A jammed stage repeats every reading faithfully, so it is tried with a move of its own.
        """
        if side.ranges.shape[1] > 1:
            return False  # A line scanner is too coarse to tell.
        probes = side.well_inside()
        steps = np.sign(earlier - probes.stops[0]) * TRIAL_DEGREES * np.eye(4)
        return any(
            step.any() and self._changes_nothing(probes, step) and self._misses(probes, step)
            for step in steps[[TURN, TILT]]
        )

    def _changes_nothing(self, probes: References, step: Floats) -> bool:
        stops = probes.stops + step
        return bool(self.model.reachable(stops).all()) and all(
            abs(self.read(stop[None])[0, 0] - before) <= self.tolerance
            for stop, before in zip(stops, probes.ranges[:, 0], strict=True)
        )

    def _misses(self, probes: References, step: Floats) -> bool:
        """Whether beams pass through where the probed points should be, after a step either way.

        This tells a jam from a round part on the axis, whose ranges rightly stay the same.
        """
        geometry = self.model.geometry
        origins, directions = geometry.rays(probes.stops)
        points = origins + probes.ranges * directions
        outward = geometry.away_from_axis(points, probes.stops[0], "turn" if step[TURN] else "tilt")
        missed = 0
        for place in (probes.stops[0] + step, probes.stops[0] - step):
            stops = geometry.aim(place[TURN], place[TILT], points)
            origins, directions = geometry.rays(stops)
            # A point that is carried to the side of a round part is met at a graze, or not at all.
            usable = (np.abs(outward @ directions[0]) > _LEAST_FACING) & self.model.reachable(stops)
            if usable.any():
                expected = np.linalg.norm(points - origins, axis=1)[usable]
                # A shorter range proves nothing: the part may hide the point.
                beyond = self.read(stops[usable])[:, 0] - expected
                missed += int(np.count_nonzero(beyond > self.tolerance + 2 * self.slack))
        return missed > 1
