"""A stored scan of the empty rig."""

from __future__ import annotations

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.neighbours import local_planes, nearest, sample, spacing, tree_of
from beliefscan.compute.scans.scan import Scan

_MOST_POINTS = 60_000
_NEIGHBOURS = 16
_DEVIATIONS = 4.5


class Background:
    """The surfaces that are always there: table, fixture and walls. Build it once for many scans.

    If it and a scan both have `to_table` they are compared in the table's frame, so that a fixture
    may turn with the stage. Otherwise they must share a frame.
    """

    def __init__(self, empty: Scan) -> None:
        if len(empty.points) < _NEIGHBOURS:
            raise InputError("the scan of the empty rig holds too few points. Scan it again")
        self._to_table = empty.to_table
        self._tree = tree_of(sample(empty.points, _MOST_POINTS))
        points = self._tree.data
        self._normals, roughness = local_planes(self._tree, points, _NEIGHBOURS)
        distances, around = nearest(self._tree, points, _NEIGHBOURS)
        self._reach = np.minimum(distances[:, -1], 10 * spacing(self._tree))
        self._centers = points[around].mean(axis=1)
        noise = np.maximum(roughness[around].mean(axis=1), np.median(roughness))
        self._thickness = _DEVIATIONS * noise + 0.02 * self._reach

    def explains(self, scan: Scan) -> Flags:
        """Which of the scan's hits lie on these surfaces."""
        points: Floats = scan.points
        if self._to_table is not None and scan.to_table is not None:
            points = (self._to_table.inverse() @ scan.to_table).apply(points)
        distances, at = self._tree.query(points, distance_upper_bound=2 * self._reach.max())
        at = np.minimum(at, self._tree.n - 1)
        heights = np.abs(np.vecdot(points - self._centers[at], self._normals[at]))
        thickness = self._thickness[at]
        return np.asarray((heights < thickness) & (distances < self._reach[at] + thickness))
