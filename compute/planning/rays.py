"""One view's rays, handed out a row at a time so that only those near the part are measured.

The rays are always some of the full raster's, so a view that keeps asking for more ends as that.
"""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.rig.axes import X, Y
from beliefscan.compute.scans.scan import Scan

_PACKING = 3  # rays in a swept row for each of a full raster's
_FIRST_ROW = 0.15  # of the envelope, below its middle: parts stand on the table
_SWEPT_MARGIN = 0.25  # of the part's width; a row that ends on the part needs a second pass


class SparseRaster:
    """Finds the part, then spreads over it until clear rays surround it.

    Args:
        rows: About how many rows are to cross the part.
        aspect: How many times closer than the rows the rays may lie, if they are swept.
    """

    def __init__(
        self, instrument: Instrument, turn: float, tilt: float, rows: int, aspect: int
    ) -> None:
        self._instrument, self._side, self._wanted_rows = instrument, (turn, tilt), rows
        self._aspect = aspect
        self._packing = min(_PACKING, aspect) if instrument.sweeps and instrument.aims_rays else 1
        self._stops = instrument.raster(turn, tilt, instrument.pitch, self._packing)
        self._ys, row = np.unique(self._stops[:, Y], return_inverse=True)
        self._xs, column = np.unique(self._stops[:, X], return_inverse=True)
        self._numbers = np.full((len(self._ys), len(self._xs)), -1)
        self._numbers[row, column] = np.arange(len(self._stops))
        self._is_open: Flags = self._numbers >= 0
        self._is_hit = np.zeros_like(self._is_open)
        self._is_begun = np.zeros(len(self._ys), bool)
        self._is_dense = np.zeros(len(self._ys), bool)
        low, high = instrument.model.geometry.aim(turn, tilt, np.eye(3)[[2, 2]] * [[0], [1]])[:, Y]
        self._rising = 1 if high >= low else -1
        self._at = round((0.5 - _FIRST_ROW * self._rising) * (len(self._ys) - 1)), 0
        self._steps = np.zeros(len(self._ys), int)  # between each row's rays
        self._heights = np.zeros(len(self._ys))  # of each row's highest hit

    def progress(self, share: float) -> tuple[float, float]:
        """Rows done and a guess at their total, with this share of the present rays measured."""
        if not self._instrument.aims_rays:
            return share, 1
        begun, asked = int(self._is_begun.sum()), int((self._is_dense & ~self._is_begun).sum())
        return begun - 1 + share, max(begun + max(asked, 1), self._wanted_rows + 1)

    def cover(self, measure: Callable[[Floats], Scan]) -> Scan:
        """Have `measure` scan at (N, 4) stops until none is wanted, and join the new scans."""
        if not self._instrument.aims_rays:
            return measure(self._stops)
        scans = []
        while (stops := self._next_row()) is not None:
            scans.append(measure(stops))
            self._note(scans[-1].points)
        return reduce(Scan.extended, scans)

    def ask_for(self, points: Floats, worth: Floats, reach: float) -> bool:
        """Want the rows that pass within `reach` mm of the most worth, among (N, 3) points.

        Returns whether any ray among them is new, and so whether to call `cover` again.
        """
        heights = self._instrument.model.geometry.aim(*self._side, points)[:, Y]
        scores = np.exp(-(((self._ys[:, None] - heights) / reach) ** 2)) @ worth
        is_whole = self._is_dense | (self._is_begun & self._instrument.sweeps)
        rows = np.flatnonzero((scores > scores.max() / 3) & ~is_whole)
        stride = max(1, math.ceil(len(rows) / self._wanted_rows))
        self._is_dense[rows[stride // 2 :: stride]] = True
        return self._wants_more()

    def thicken(self, enough: int) -> bool:
        """Want twice the rows, unless there are `enough`. Returns whether any ray is new."""
        while self._wanted_rows < enough:
            self._wanted_rows *= 2
            if self._wants_more():
                return True
        return False

    def _wants_more(self) -> bool:
        return bool(self._is_hit.any() and (self._is_open & self._around_part()).any())

    def _note(self, hits: Floats) -> None:
        stops = self._instrument.model.geometry.aim(*self._side, hits)
        rows = _nearest(self._ys, stops[:, Y])
        self._is_hit[rows, _nearest(self._xs, stops[:, X])] = True
        np.maximum.at(self._heights, rows, hits[:, 2])

    def _next_row(self) -> Floats | None:
        wanted = self._is_open & (self._around_part() if self._is_hit.any() else self._searching())
        rows = np.flatnonzero(wanted.any(axis=1))
        if not len(rows):
            return None
        row = rows[np.abs(rows - self._at[0]).argmin()]
        columns = np.flatnonzero(wanted[row])
        if abs(columns[-1] - self._at[1]) < abs(columns[0] - self._at[1]):
            columns = columns[::-1]
        self._is_open[row, columns], self._is_begun[row], self._at = False, True, (row, columns[-1])
        self._steps[row] = np.diff(self._measured(row)).max(initial=0)
        stops: Floats = self._stops[self._numbers[row, columns]]
        return stops

    def _searching(self) -> Flags:
        """The first row, then always the middle of the widest gap, until none is left."""
        wanted = np.zeros_like(self._is_open)
        begun, rows = np.flatnonzero(self._is_begun), np.arange(len(self._ys))
        if self._is_begun.all():
            return ~wanted
        if len(begun):
            gaps = np.abs(rows[:, None] - [-1, *begun, len(rows)]).min(axis=1)
            row = int((gaps * (2 - self._rising * rows / len(rows))).argmax())
        else:
            row = self._at[0]
        rays = 3 * self._wanted_rows * (self._aspect if self._instrument.sweeps else 1)
        step = max(1, len(self._xs) // rays)
        wanted[row, int(self._is_open[row].argmax()) :: step] = True
        return wanted

    def _around_part(self) -> Flags:
        """The rows that cross the part or bound it, each somewhat longer than the part is wide."""
        hit_rows, hit_columns = np.nonzero(self._is_hit)
        width = int(np.ptp(hit_columns)) + 1
        extent = max(width / self._packing, float(np.ptp(hit_rows)))
        stride = max(1, round(extent / self._wanted_rows))
        step = margin = stride
        if self._instrument.sweeps:
            step = math.ceil(stride * self._packing / self._aspect)
            margin = max(step, round(_SWEPT_MARGIN * width))
        wanted, columns = np.zeros_like(self._is_open), np.arange(len(self._xs))
        for row in self._rows_to_cover(np.unique(hit_rows), stride):
            apart = np.abs(hit_rows - row)
            near = hit_columns[apart <= max(apart.min(), stride)]
            wanted[row] = (columns >= near.min() - margin) & (columns <= near.max() + margin)
            if not self._is_dense[row] or self._instrument.sweeps:
                wanted[row] &= columns % step == 0
            is_coarse = not self._instrument.sweeps and self._steps[row] >= 2 * step
            if self._is_begun[row] and not (self._is_dense[row] or is_coarse):
                wanted[row] &= self._unfinished(row, near, margin)
        return wanted

    def _measured(self, row: int) -> Ints:
        return np.flatnonzero((self._numbers[row] >= 0) & ~self._is_open[row])

    def _unfinished(self, row: int, near: Ints, margin: int) -> Flags:
        """Beyond a row's ends: where it ended on the part, or the hits `near` it reach far past."""
        first, last = self._measured(row)[[0, -1]]
        beyond = np.zeros(len(self._xs), bool)
        beyond[:first] = self._is_hit[row, first] or near.min() < first - margin
        beyond[last + 1 :] = self._is_hit[row, last] or near.max() > last + margin
        return beyond

    def _rows_to_cover(self, hit_rows: Ints, stride: int) -> list[int]:
        """Those begun or asked for, and the next on either side of each row with hits."""
        begun, last = np.flatnonzero(self._is_begun), len(self._ys) - 1
        ends = hit_rows[[0, -1]]
        is_bounded = ends != begun[[0, -1]]
        # A row beyond one that met the part's foot would only meet the table.
        foot = int(self._rising < 0)
        is_grounded = self._heights[ends[foot]] < stride * self._instrument.pitch
        is_bounded[foot] |= is_grounded
        if is_bounded.all() and len(hit_rows) < 0.75 * self._wanted_rows:
            # The part is flatter than it is wide.
            stride = max(1, round((np.ptp(hit_rows) + stride) / self._wanted_rows))
        rows = set(np.flatnonzero(self._is_begun | self._is_dense).tolist())
        for row in hit_rows.tolist():
            for sense in (-1, 1):
                gaps = (begun - row) * sense
                gap = gaps[gaps > 0].min(initial=2 * last)
                is_table = is_grounded and row == ends[foot] and sense != self._rising
                if gap > 1.3 * stride and not is_table:
                    rows.add(min(max(row + sense * min(stride, gap // 2), 0), last))
        return sorted(rows)


def _nearest(marks: Floats, values: Floats) -> Ints:
    """The index of the nearest of ascending marks, for each value."""
    return np.searchsorted((marks[1:] + marks[:-1]) / 2, values)
