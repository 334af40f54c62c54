"""Divides what stands on a table into objects.

Points that hang together form a lump. Lumps are cut where objects touch, and pieces that
occlusion or dropouts have parted are put together again.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.neighbours import closest, local_planes, nearest, sample, tree_of
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.isolation.cuts import LEAST_SHARE, components, find_cut, share_over

_FEWEST_CELLS = 12
_LINK = 2.2  # cells
_SPECK = 0.04  # of the largest piece

# How far rays went on beyond (N, 3) points: negative where they are hidden, NaN where unknown.
Overshoot = Callable[[Floats], Floats]


class Surface:
    """(N, 3) points about `cell` apart, with z up, and which of them are linked.

    `toward` holds directions to the side from which each was seen; None if that is unknown.
    """

    def __init__(self, points: Floats, toward: Floats | None, cell: float) -> None:
        self.points, self.cell = points, cell
        tree = tree_of(points)
        self.links = tree.query_pairs(_LINK * cell, output_type="ndarray")
        self.normals, _ = local_planes(tree, points, 14)
        if toward is None:
            # Away from the middle of the points around, as on any convex stretch.
            toward = points - points[nearest(tree, points, 100)[1]].mean(axis=1)
            toward[:, 2] += 0.2 * cell
        self.normals *= np.where(np.vecdot(self.normals, toward) < 0, -1, 1)[:, None]

    def lumps(self) -> list[Ints]:
        linked = components(len(self.points), self.links)
        return [lump for lump in linked if len(lump) >= _FEWEST_CELLS]

    def split(self, lump: Ints) -> list[Ints]:
        """The lump cut into stacked or touching objects."""
        chosen = np.zeros(len(self.points), dtype=bool)
        chosen[lump] = True
        links = (np.cumsum(chosen) - 1)[self.links[chosen[self.links].all(axis=1)]]
        side = find_cut(self.points[lump], self.normals[lump], links, self.cell)
        return [lump] if side is None else self.split(lump[side]) + self.split(lump[~side])

    def rejoined(self, pieces: list[Ints], overshoot: Overshoot) -> list[Ints]:
        """The pieces, with those of one object made one, and without specks in mid-air."""
        pairs = []
        for pair in combinations(range(len(pieces)), 2):
            small, large = sorted((pieces[at] for at in pair), key=len)
            if (
                self._is_fragment(small, large)
                or self._is_outside_of(small, large)
                or self._is_outside_of(large, small)
                or self._continues(small, large, overshoot)
            ):
                pairs.append(pair)
        groups = components(len(pieces), np.array(pairs, dtype=int).reshape(-1, 2))
        joined = [np.sort(np.concatenate([pieces[at] for at in group])) for group in groups]
        speck = _SPECK * max(map(len, joined))
        return [piece for piece in joined if len(piece) > speck or not self._floats(piece)]

    def _floats(self, piece: Ints) -> bool:
        return bool(self.points[piece, 2].min() > 3 * self.cell)

    def _is_fragment(self, small: Ints, large: Ints) -> bool:
        """Whether a piece is, say, the handle of a mug or the bottom of a box."""
        mine, theirs = sample(self.points[small], 200), self.points[large]
        reach = 0.25 * float(np.ptp(theirs, axis=0).max())
        if share_over(mine, theirs, reach) == 0:
            return False
        gap = closest(tree_of(theirs), mine)[0].min()
        if len(small) < _SPECK * len(large) and gap < 4 * self.cell:
            return True
        if len(small) < LEAST_SHARE * len(large) and self._floats(small) and gap < reach:
            # One that sits wholly on top is another object.
            return bool(mine[:, 2].min() < theirs[:, 2].max() - 2 * self.cell)
        low, high = np.percentile(theirs[:, 2], [1, 99]) + np.array([-2, 2]) * self.cell
        level = low < np.median(mine[:, 2]) and mine[:, 2].max() < high
        return bool(level and share_over(mine, theirs, 2 * self.cell) > 0.8)

    def _is_outside_of(self, piece: Ints, inside: Ints) -> bool:
        """Whether two pieces are the near and far wall of one vessel, whose rim gave no echo."""
        walls = inside[np.abs(self.normals[inside, 2]) < 0.9]
        rim = self.points[inside, 2].max() + 3 * self.cell
        if len(walls) < _FEWEST_CELLS or self.points[piece, 2].max() > rim:
            return False
        inward, places = unit(self.normals[walls, :2]), self.points[walls, :2]
        tangents = inward[:, ::-1] * [1, -1]
        axis, _, _, spreads = np.linalg.lstsq(tangents, np.vecdot(tangents, places))
        hollow = np.mean(np.vecdot(inward, unit(axis - places)) > 0.8) > 0.7
        radius = np.percentile(np.linalg.norm(places - axis, axis=1), 95) + 3 * self.cell
        around = np.linalg.norm(self.points[piece, :2] - axis, axis=1) < radius
        return bool(hollow and spreads[1] > 0.25 * spreads[0] and around.mean() > 0.7)

    def _continues(self, small: Ints, large: Ints, overshoot: Overshoot) -> bool:
        """Whether much of a piece lies in the planes of another, with only an occluder between."""
        starts, ends = sample(small, 60), sample(large, 300)
        chords = self.points[ends] - self.points[starts, None]
        lengths = np.linalg.norm(chords, axis=2)
        facing = self.normals[starts, None] + self.normals[ends]
        parallel = self.normals[starts] @ self.normals[ends].T > 0.95
        level = np.abs(np.vecdot(chords, facing)) / 2 < 0.5 * self.cell + 0.02 * lengths
        near = lengths < 3 * np.ptp(self.points[large], axis=0).max()
        partners = parallel & level & near
        matched = np.flatnonzero(partners.sum(axis=1) >= 3)
        if len(matched) < 0.3 * len(starts):
            return False
        shortest = np.where(partners, lengths, np.inf).argmin(axis=1)[matched]
        along = np.linspace(0.1, 0.9, 9)[:, None, None]
        between = self.points[starts[matched]] + along * chords[matched, shortest]
        beyond = overshoot(between.reshape(-1, 3)) / (2 * self.cell)
        return bool(np.mean(beyond > 1) < 0.05 and np.mean(beyond < -1) > 0.3)
