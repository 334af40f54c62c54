"""How far apart two sweeps of one row lie. Swept opposite ways, a delay moves them apart."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from beliefscan.compute.arrays import Floats

# All in millimetres.
_STEP = 0.05
_SHARP_WITHIN = 0.5
_NOTICEABLE_SHIFT = 2.0
# An edge counts as this high at most, so that one stray reading cannot outweigh it.
_HIGHEST_EDGE = 10.0
_WINDOW = 5  # readings
_CLEARLY_WORSE = 2.0  # times the least mismatch


@dataclass(frozen=True, eq=False)
class RowProfile:
    """(N,) ascending `x` and their finite `ranges`."""

    x: Floats
    ranges: Floats

    @classmethod
    def of(cls, x: Floats, ranges: Floats, far: float) -> "RowProfile":
        """Stray readings and short dropouts are outvoted. A longer gap is an edge, to `far`."""
        order = np.argsort(x)
        x, ranges = x[order], ranges[order]
        echoed = np.isfinite(ranges)
        if not echoed.any():
            return cls(x, np.full(len(x), far))
        filled = np.interp(x, x[echoed], ranges[echoed])
        return cls(
            x, np.where(_around(echoed).any(axis=1), np.median(_around(filled), axis=1), far)
        )

    def at(self, x: Floats) -> Floats:
        return np.asarray(np.interp(x, self.x, self.ranges))

    def shows_shift(self, span: tuple[float, float], noise: float) -> bool:
        """False for a row so flat that it would read the same if shifted."""
        x = np.arange(*span, _STEP)
        return bool((np.abs(self.at(x + _NOTICEABLE_SHIFT) - self.at(x)) > 6 * noise).any())


def row_offset(
    first: RowProfile, second: RowProfile, span: tuple[float, float], most: float
) -> tuple[float, bool]:
    """By how much, up to `most`, `first` shows things further along x than `second` does.

    Returns:
        The offset over `span`, and whether it is sharp. One that is neither sharp nor clearly
        better than none is given as 0.
    """
    x = np.arange(*span, _STEP)
    steps = int(most / _STEP)
    offsets = np.arange(-steps, steps + 1) * _STEP

    def mismatch(offset: float) -> float:
        gaps = first.at(x + offset / 2) - second.at(x - offset / 2)
        return float(np.minimum(gaps**2, _HIGHEST_EDGE**2).sum())

    mismatches = np.array([mismatch(offset) for offset in offsets])
    best = float(offsets[np.argmin(mismatches)])
    plausible = mismatches <= _CLEARLY_WORSE * mismatches.min()
    is_sharp = bool(np.abs(offsets[plausible] - best).max() <= _SHARP_WITHIN)
    return (best if is_sharp or not plausible[steps] else 0.0), is_sharp


def _around(values: Floats) -> Floats:
    """(N, _WINDOW): each value with its neighbours."""
    return sliding_window_view(np.pad(values, _WINDOW // 2, mode="edge"), _WINDOW)
