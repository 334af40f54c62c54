"""One view's rays, handed out a row at a time so that only those near the part are measured."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.rig.axes import X, Y
from beliefscan.compute.scans.scan import Scan

_PACKING = 3  # rays in a swept row for each of a full raster's
_FINEST = 0.3  # mm between rays; a sweep reads no closer
_UNEVEN = 1.45  # strides; a wider gap gets a row
_SWEPT_MARGIN = 0.15  # of the part's width; a row that ends on the part needs a second pass
_OVERSHOOT = 6.0  # mm beyond the envelope, which show whether a part goes on there


@dataclass(frozen=True)
class Density:
    """How closely rays cover a part. All spacings follow its size.

    Attributes:
        rows: About how many cross a part that looks as wide as it is high.
        aspect: How many times closer than the rows the rays lie, if they are swept.
        widest: Millimetres between rows, at the most, unless that takes over three times as many.
        longest: Millimetres between swept rays, at the most.
    """

    rows: int
    aspect: float
    widest: float = math.inf
    longest: float = math.inf


@dataclass(frozen=True, eq=False)
class _Row:
    """The x of its rays, and of those that hit; stage positions."""

    rays: Floats
    hits: Floats


class SparseRaster:
    """Finds the part, then spreads over it until clear rays surround it.

    Args:
        expected: (N, 3) points of the table frame that outline the part, if its place is known.
        search_spacing: Otherwise, millimetres between the rows that cross the whole table first.
    """

    def __init__(
        self,
        instrument: Instrument,
        turn: float,
        tilt: float,
        density: Density,
        *,
        expected: Floats | None = None,
        search_spacing: float = math.inf,
    ) -> None:
        self._instrument, self._side, self._density = instrument, (turn, tilt), density
        self._whole = instrument.raster(turn, tilt, instrument.pitch)
        self._low, self._high = self._whole[:, X:].min(axis=0), self._whole[:, X:].max(axis=0)
        self._rows: dict[float, _Row] = {}
        self._asked: list[tuple[float, float, float]] = []  # a row's y, and its ends
        self._expected = np.empty((0, 2)) if expected is None else self._aimed(expected)
        self._at, self._left = self._low, 0
        self._first_rows = self._rows_across_table(search_spacing) if expected is None else []
        self._is_begun = False

    def progress(self, share: float) -> tuple[float, float]:
        """Rows done and a guess at their total, with this share of the present rays measured."""
        if not self._instrument.aims_rays:
            return share, 1
        done = len(self._rows)
        return done + share, max(done + self._left, self._density.rows + 1)

    def cover(self, measure: Callable[[Floats], Scan]) -> Scan:
        """Have `measure` scan at (N, 4) stops until none is wanted, and join the new scans."""
        if not self._instrument.aims_rays:
            return measure(self._whole)
        scans = []
        while wanted := self._wanted():
            y, xs = min(wanted, key=lambda row: abs(row[0] - self._at[1]))
            xs = xs[:: -1 if abs(xs[-1] - self._at[0]) < abs(xs[0] - self._at[0]) else 1]
            self._at, self._left = np.array([xs[-1], y]), len(wanted)
            hits: Floats = np.empty(0)
            if len(stops := self._usable(y, xs)):
                scans.append(measure(stops))
                hits = self._aimed(scans[-1].points)[:, 0]
            old = self._rows.get(y, _Row(np.empty(0), np.empty(0)))
            self._rows[y] = _Row(np.sort(np.append(old.rays, xs)), np.append(old.hits, hits))
        self._is_begun = True
        return reduce(Scan.extended, scans)

    def aim(self, targets: Sequence[Floats], most: int) -> bool:
        """Want up to `most` rows, as few as cross the middles of sets of (N, 3) points.

        Returns whether any ray is new, and so whether to call `cover` again.
        """
        if not (targets and self._instrument.aims_rays):
            return False
        spots = [self._aimed(points) for points in targets]
        low, middle, high = np.array([np.quantile(s[:, 1], [0.2, 0.5, 0.8]) for s in spots]).T
        half = np.maximum((high - low) / 2, 2 * _FINEST)
        ys = np.arange((middle - half).min(), (middle + half).max(), _FINEST)
        scores = np.maximum(1 - ((ys[:, None] - middle) / half / 1.5) ** 2, 0)
        scores *= np.abs(ys[:, None] - middle) <= half
        if self._instrument.sweeps:
            # A swept row has all its rays already, so another must lie beside it.
            taken = [*self._rows, *(y for y, _, _ in self._asked), math.inf]
            scores *= np.abs(ys[:, None] - taken).min(axis=1, keepdims=True) > 2 * _FINEST
        for _ in range(most):
            best = int(scores.sum(axis=1).argmax())
            if not scores[best].any():
                break
            for at in np.flatnonzero(scores[best]):
                left, right = spots[at][:, 0].min(), spots[at][:, 0].max()
                spare = max(min(right - left, self._instrument.pitch), 2 * self._fine_step())
                self._asked.append((float(ys[best]), left - spare, right + spare))
            scores[:, scores[best] > 0] = 0
        return self._wants_more()

    def thicken(self, enough: int) -> bool:
        """Want twice the rows, unless there are `enough`. Returns whether any ray is new."""
        while self._density.rows < enough and self._instrument.aims_rays:
            self._density = replace(self._density, rows=2 * self._density.rows)
            if self._wants_more():
                return True
        return False

    def _wants_more(self) -> bool:
        return any(len(self._usable(y, xs)) for y, xs in self._wanted())

    def _aimed(self, points: Floats) -> Floats:
        return self._instrument.model.geometry.aim(*self._side, points)[:, [X, Y]]

    def _usable(self, y: float, xs: Floats) -> Floats:
        """The (N, 4) stops that the rig can reach, and whose rays come near the envelope."""
        model = self._instrument.model
        stops = np.column_stack([np.tile(self._side, (len(xs), 1)), xs, np.full(len(xs), y)])
        stops = stops[model.reachable(stops)]
        near = model.envelope.widened(_OVERSHOOT).crossing(*model.geometry.rays(stops))[0]
        usable: Floats = stops[np.isfinite(near)]
        return usable

    def _wanted(self) -> list[tuple[float, Floats]]:
        """Each row that is wanted now, with the ascending x of its new rays."""
        hits = {y: row.hits for y, row in self._rows.items() if len(row.hits)}
        spans = [(y, *self._table_span(y), self._search_step()) for y in self._first_rows]
        if rows := self._new_rays(spans):
            return rows
        if not hits and len(self._expected):
            rows = self._new_rays(self._over_expected())
        elif hits:
            rows = self._new_rays(self._over_expected()) or self._new_rays(self._around(hits))
        return rows if rows or hits else self._searching()

    def _new_rays(
        self, spans: list[tuple[float, float, float, float]]
    ) -> list[tuple[float, Floats]]:
        """For rows' y, ends and steps: the rays that have no earlier one for a near neighbour."""
        rows = []
        for y, left, right, step in spans:
            xs = step * np.arange(math.floor(left / step), math.ceil(right / step) + 1)
            if y in self._rows:
                xs = xs[np.abs(xs[:, None] - self._rows[y].rays).min(axis=1) > 0.7 * step]
            if len(xs):
                rows.append((y, xs))
        return rows

    def _search_step(self) -> float:
        return self._instrument.pitch / (_PACKING if self._instrument.sweeps else 1)

    def _table_span(self, y: float) -> tuple[float, float]:
        rays = self._whole[np.abs(self._whole[:, Y] - y) <= self._instrument.pitch, X]
        return (rays.min(), rays.max()) if len(rays) else (self._low[0], self._high[0])

    def _rows_across_table(self, spacing: float) -> list[float]:
        """Across the table's top, where anything that stands on it has its foot."""
        envelope = self._instrument.model.envelope
        angles = np.radians(np.arange(0, 360, 10))
        rim = envelope.radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        rim[:, 2] = min(spacing, envelope.radius) / 8
        ys = self._aimed(rim)[:, 1]
        count = max(1, round(np.ptp(ys) / spacing))
        spacing = float(np.ptp(ys)) / count
        if (widest := self._density.widest) < spacing:
            spacing = round(spacing / widest) * widest  # the rows on the part then fit in between
        rows = (ys.min() + ys.max() + spacing * np.arange(1 - count, count, 2)) / 2
        return [*np.clip(rows, self._low[1], self._high[1]).tolist()]

    def _searching(self) -> list[tuple[float, Floats]]:
        """The middle of the widest gap, until the rows are as close as a full raster's."""
        pitch = self._instrument.pitch
        whole = [y for y, row in self._rows.items() if row.rays[0] <= self._table_span(y)[0]]
        ys = np.sort([self._low[1] - pitch, *whole, self._high[1] + pitch])
        widest = int(np.diff(ys).argmax())
        if (gap := ys[widest + 1] - ys[widest]) <= _UNEVEN * pitch:
            return []
        count = max(round(gap / pitch), 2)
        y = float(ys[widest] + gap * (count // 2) / count)
        return self._new_rays([(y, *self._table_span(y), self._search_step())])

    def _stride(self, width: float, height: float) -> float:
        """Millimetres between the rows over a part that looks so large."""
        stride = max(math.sqrt(width * height), height / 1.5) / self._density.rows
        stride = min(stride, max(self._density.widest, stride / 3), height / 4)
        return max(stride, 2 * _FINEST)

    def _step(self, stride: float) -> float:
        """Along a row. Powers of two make a finer step take in the rays of a coarser."""
        wanted, usual = stride, self._search_step()
        if self._instrument.sweeps:
            wanted = min(stride / self._density.aspect, self._density.longest)
        finest = 2.0 ** math.ceil(math.log2(_FINEST / usual))
        return usual * max(2.0 ** round(math.log2(wanted / usual)), finest)

    def _fine_step(self) -> float:
        return max(self._instrument.pitch / _PACKING, _FINEST)

    def _margin(self, stride: float, width: float) -> float:
        return max(stride, _SWEPT_MARGIN * width) if self._instrument.sweeps else stride

    def _over_expected(self) -> list[tuple[float, float, float, float]]:
        """The rows that were asked for, and others between them as the stride requires."""
        if self._is_begun or not len(self._expected):
            return []
        (left, low), (right, high) = self._expected.min(axis=0), self._expected.max(axis=0)
        stride = self._stride(right - left, high - low)
        step, spans = self._step(stride), []
        asked = sorted({y for y, _, _ in self._asked if low < y < high})
        for below, above in pairwise([low - stride / 2, *asked, high + stride / 2]):
            count = math.ceil((above - below) / (_UNEVEN * stride) - 1e-6)
            count = max(count, round((above - below) / stride))
            for y in np.linspace(below, above, count + 1)[1:-1].tolist():
                apart = np.abs(self._expected[:, 1] - y)
                near = self._expected[apart <= apart.min() + stride, 0]
                margin = self._margin(stride, right - left)
                spans.append((y, near.min() - margin, near.max() + margin, step))
        for y in asked:
            near = self._expected[np.abs(self._expected[:, 1] - y) <= 2 * stride, 0]
            if len(near):
                margin = self._margin(stride, right - left)
                spans.append((y, near.min() - margin, near.max() + margin, step))
        return spans

    def _around(self, hits: dict[float, Floats]) -> list[tuple[float, float, float, float]]:
        """The rows that cross the part or bound it, each somewhat longer than the part is wide."""
        ys, crossing = np.sort(list(self._rows)), np.sort(list(hits))
        width = float(np.ptp(np.concatenate(list(hits.values())))) + self._search_step()
        below, above = ys[ys < crossing[0]], ys[ys > crossing[-1]]
        low = (below[-1] + crossing[0]) / 2 if len(below) else crossing[0] - width / 4
        high = (above[0] + crossing[-1]) / 2 if len(above) else crossing[-1] + width / 4
        stride = self._stride(width, high - low)
        if len(self._expected):
            stride = self._stride(*np.ptp(self._expected, axis=0).tolist())
        step, margin = self._step(stride), self._margin(stride, width)

        def across(y: float) -> tuple[float, float, float, float]:
            apart = np.abs(crossing - y)
            near = np.concatenate([hits[k] for k in crossing[apart <= apart.min() + 2 * stride]])
            return y, near.min() - margin, near.max() + margin, step

        spans = [across(y) for y in self._beside(ys, hits, stride)]
        for y, left, right in self._asked:
            if not self._instrument.sweeps:
                spans.append((y, left, right, min(step, self._fine_step())))
            elif y not in self._rows:
                spans.append(across(y))
        for y, row in self._rows.items():
            apart = np.abs(crossing - y)
            if apart.min() > _UNEVEN * stride:
                continue
            # A row goes on where it ended on the part, or its neighbours' hits reach far past it.
            near = np.concatenate([hits[k] for k in crossing[apart <= _UNEVEN * stride]])
            first, last = row.rays[[0, -1]].tolist()
            if row.hits.min(initial=math.inf) < first + step / 2 or near.min() < first - margin:
                spans.append((y, min(near.min(), first) - margin, first, step))
            if row.hits.max(initial=-math.inf) > last - step / 2 or near.max() > last + margin:
                spans.append((y, last, max(near.max(), last) + margin, step))
            if y in hits and not self._instrument.sweeps:
                spans.append((y, row.hits.min(), row.hits.max(), 2 * step))
        return spans

    def _beside(self, ys: Floats, hits: dict[float, Floats], stride: float) -> list[float]:
        """The next row on either side of each that has hits, where the gap there is too wide."""
        rows, widest = [], min(_UNEVEN * stride, max(self._density.widest, stride))
        edges = [self._low[1] - _OVERSHOOT, *ys.tolist(), self._high[1] + _OVERSHOOT]
        for below, above in pairwise(edges):
            if (gap := above - below) > widest + 1e-6:
                onward = gap / max(round(gap / stride), math.ceil(gap / widest - 1e-6))
                rows += [below + onward] * (below in hits) + [above - onward] * (above in hits)
        return rows
