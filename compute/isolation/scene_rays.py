"""A scan as its sensor sees it: which rays lie side by side, and what each one met."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.neighbours import (
    closest,
    nearest,
    sample,
    spacing,
    tree_of,
    voxel_means,
)
from beliefscan.compute.geometry.pose import frame_along
from beliefscan.compute.scans.scan import Scan

if TYPE_CHECKING:
    from scipy.spatial import KDTree

    from beliefscan.compute.isolation.table import Table

_STEEPEST = 6.0  # range per pitch; a surface steeper than this cannot be told from a jump
_MARGIN = 0.15  # of an object's size: the band around it whose rays are kept


class SceneRays:
    """The rays of a scan that has them."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self._distance = float(np.median(self.scan.ranges_to(sample(scan.points, 1000))))

    def places(self, points: Floats) -> Floats:
        """(N, 3) the points moved along their rays to one range, where they form an image."""
        shifts = self._distance - self.scan.ranges_to(points)
        return points + self.scan.rays_to(points) * shifts[:, None]

    @cached_property
    def _ends(self) -> Floats:
        """Where every ray with a reading ended: the hits, then the clear ones."""
        clear = self.scan.clear
        return self.scan.points if clear is None else np.concatenate([self.scan.points, clear])

    @cached_property
    def _end_ranges(self) -> Floats:
        return self.scan.ranges_to(self._ends)

    @cached_property
    def _image(self) -> KDTree:
        return tree_of(self.places(self._ends))

    @cached_property
    def _pitch(self) -> float:
        return spacing(self._image)

    def flying(self, hits: Ints, noise: float) -> Flags:
        """Which hits hang in a jump, as where one pixel mixes an edge with what lies behind."""
        _, beside = nearest(self._image, self._image.data[hits], 9)
        steps = self._end_ranges[beside] - self._end_ranges[hits, None]
        jump = _STEEPEST * self._pitch + 5 * noise
        in_between = (steps.max(axis=1) > jump) & (steps.min(axis=1) < -jump)
        return np.asarray(in_between | ((np.abs(steps) < jump).sum(axis=1) < 2))

    def overshoot(self, points: Floats) -> Floats:
        """(N,) how far the ray through each point went on beyond it; NaN if it gave no reading."""
        distances, rays = closest(self._image, self.places(points))
        beyond = self._end_ranges[rays] - self.scan.ranges_to(points)
        return np.where(distances < 1.5 * self._pitch, beyond, np.nan)

    def cut_out(self, hits: Ints, noise: float, table: Table | None) -> Scan:
        """The scan of these hits alone, with the rays around them sorted into clear and invalid."""
        places = self._image.data[hits]
        low, high = places.min(axis=0), places.max(axis=0)
        margin = max(_MARGIN * float(np.max(high - low)), 4 * self._pitch)
        boxed = (self._image.data > low - margin) & (self._image.data < high + margin)
        around = np.setdiff1d(np.flatnonzero(boxed.all(axis=1)), hits, assume_unique=True)
        ends, ranges = self._ends[around], self._end_ranges[around]
        # Coarse cells stand in for the hits, as a search among all of them would be slow.
        cells, owners = voxel_means(places, 3 * self._pitch)
        farthest = np.full(len(cells), -np.inf)
        np.maximum.at(farthest, owners, self._end_ranges[hits])
        _, beside = closest(tree_of(cells), self._image.data[around])
        # A ray that ends level with the edge may have met a neighbour that hides the rest.
        clear = ranges > farthest[beside] + 3 * noise + 2 * self._pitch
        unsure = ~clear
        if table is not None:
            # No object goes on below the table, so its rays are clear all the way. Those at the
            # foot are left out: they may have met the object within the table's thickness.
            on_table = np.abs(table.clearance(ends)) < 1
            foot, _ = tree_of(self._ends[hits]).query(ends, distance_upper_bound=table.thickness)
            clear, unsure = (clear | on_table) & np.isinf(foot), unsure & ~on_table
            onward = np.maximum(farthest.max() + margin - ranges, 0) * on_table
            ends = ends + self.scan.rays_to(ends) * onward[:, None]
        invalid = np.concatenate([ends[unsure], self._dropouts(cells)])
        return replace(self.scan, points=self._ends[hits], clear=ends[clear], invalid=invalid)

    def _dropouts(self, cells: Floats) -> Floats:
        """Points in the wide gaps beside an object: dropouts, shadows and the window's edge."""
        across = frame_along(self.scan.rays_to(cells).mean(axis=0))[:, :2].T
        offsets = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]) @ across
        probes = self.places((cells[:, None] + 8 * self._pitch * offsets).reshape(-1, 3))
        probes, _ = voxel_means(probes, 3 * self._pitch)
        return probes[closest(self._image, probes)[0] > 5 * self._pitch]
