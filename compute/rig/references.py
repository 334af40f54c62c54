"""Rays that are measured twice, to notice a part that moved or a motor that lost steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig.axes import X, Y


@dataclass(frozen=True, eq=False)
class References:
    """(N, 4) stage positions, and the (N, B) ranges read there; NaN off the part."""

    stops: Floats
    ranges: Floats

    @classmethod
    def choose(cls, stops: Floats, ranges: Floats) -> References | None:
        """Pick a few of a view's readings: the earliest, and those at the part's edges.

        A shift sideways hardly changes the range to a flat face, but it empties a ray at its edge.
        """
        on_part = np.flatnonzero(np.isfinite(ranges).any(axis=1))
        if not len(on_part):
            return None
        x, y = stops[on_part, X], stops[on_part, Y]
        corners = [np.argmax(side * x + up * y) for side in (-1, 1) for up in (-0.3, 0.3)]
        chosen = on_part[np.unique([0, len(on_part) // 2, np.argmax(y), *corners])]
        offsets = stops[chosen] - stops[chosen].mean(axis=0)
        chosen = chosen[np.arctan2(offsets[:, Y], offsets[:, X]).argsort()]  # a short way round
        return cls(stops[chosen], ranges[chosen])

    def well_inside(self) -> References:
        """Of a whole view's readings, up to six on the part, clear of its edges."""
        on_part = np.flatnonzero(np.isfinite(self.ranges).any(axis=1))
        places = self.stops[on_part][:, [X, Y]]
        across, up = (
            np.quantile(places[:, 0], [0.1, 0.5, 0.9]),
            np.quantile(places[:, 1], [0.3, 0.7]),
        )
        aims = np.array(list(product(across, up)))
        chosen = on_part[np.unique(np.linalg.norm(places - aims[:, None], axis=2).argmin(axis=1))]
        return References(self.stops[chosen], self.ranges[chosen])

    def agree(self, readings: Sequence[Floats], tolerance: float) -> bool:
        """Whether the old ranges lie among new (N, B) readings, at the stops and then beside.

        One ray in five may differ, as strays do. A ray that now gives no reading differs too, for
        that is how most sensors show empty space. Beside a ray it marks an edge, down whose side
        the range may be any length.
        """
        expected = np.isfinite(self.ranges)
        old, new = self.ranges[expected], np.array(readings)[:, expected]
        shortest, longest = np.fmin.reduce(new), np.fmax.reduce(new)
        longest[np.isnan(new[1:]).any(axis=0)] = np.inf
        same = (old >= shortest - tolerance) & (old <= longest + tolerance)
        return bool(5 * np.count_nonzero(~same) <= len(old))
