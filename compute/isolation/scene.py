"""From a scan of a table top to scans of the objects on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.neighbours import (
    local_planes,
    sample,
    spacing,
    tree_of,
    voxel_means,
)
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.isolation.background import Background
from beliefscan.compute.isolation.pieces import Surface
from beliefscan.compute.isolation.scene_rays import SceneRays
from beliefscan.compute.isolation.table import Table, find_table
from beliefscan.compute.scans.scan import Scan

_FEWEST_POINTS = 30
_MOST_POINTS = 400_000
_MOST_CELLS = 20_000
_SMALLEST_CELL = 1e-3  # mm


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One object's scan, in the scene's frame, and which of the scene's hits it holds."""

    scan: Scan
    hits: Ints


def split_scene(
    scan: Scan,
    background: Background | None = None,
    is_whole: Callable[[Scan], bool] | None = None,
) -> list[SceneObject]:
    """The objects on the table, largest first; none if it is empty.

    Shape alone cannot tell two stacked objects from one with a waist. Before a lump is cut up,
    `is_whole` is asked whether it is known to be one object.
    """
    found = _objects(scan, background, is_whole or (lambda _: False))
    return sorted(found, key=lambda one: -len(one.hits))


def isolate(scan: Scan, background: Background | None = None) -> Scan:
    """The largest thing on the table, uncut. If the table is empty, so is the scan."""
    if found := split_scene(scan, background, lambda _: True):
        return found[0].scan
    return replace(scan, points=scan.points[:0], clear=scan.points, invalid=None)


def _objects(
    scan: Scan, background: Background | None, is_whole: Callable[[Scan], bool]
) -> list[SceneObject]:
    kept = np.sort(sample(np.arange(len(scan.points)), _MOST_POINTS))
    # Repeated points would make the cloud seem denser than it is.
    kept = kept[np.sort(np.unique(scan.points[kept] @ np.sqrt([2, 3, 5]), return_index=True)[1])]
    scan = scan.select(kept)
    table = find_table(scan)
    if background is not None:
        standing = ~background.explains(scan)
    elif table is not None:
        standing = table.clearance(scan.points) > 1
    else:
        raise InputError(
            "no table shows in the scan. If it holds one object that is already cut out, do not "
            "treat it as a scene; otherwise give a scan of the empty rig as the background"
        )
    if np.count_nonzero(standing) < _FEWEST_POINTS:
        return []
    things = _Things(scan, np.flatnonzero(standing), table)
    pieces = []
    for lump in things.surface.lumps():
        if background is None and table and not table.carries(things.cells[lump]):
            continue
        split = things.surface.split(lump)
        pieces += [lump] if len(split) > 1 and is_whole(things.cut_out(lump)) else split
    if pieces:
        pieces = things.surface.rejoined(pieces, things.overshoot)
    return [SceneObject(things.cut_out(piece), kept[things.hits_of(piece)]) for piece in pieces]


class _Things:
    """What is neither table nor background, without flying pixels and thinned to even cells."""

    def __init__(self, scan: Scan, hits: Ints, table: Table | None) -> None:
        self._scan, self._table = scan, table
        self._rays = SceneRays(scan) if scan.has_rays else None
        tree = tree_of(scan.points[hits])
        self._noise = float(np.median(local_planes(tree, sample(tree.data, 500), 30)[1]))
        if self._rays and not (flying := self._rays.flying(hits, self._noise)).all():
            hits = hits[~flying]
        self._hits = hits
        crowding = max(2, np.sqrt(tree.n / _MOST_CELLS))
        cell = max(crowding * spacing(tree), 3 * self._noise, _SMALLEST_CELL)
        self.cells, self._owners = voxel_means(scan.points[hits], cell)

        self._upright = table.frame if table else scan.to_table or Pose()
        toward = self._upright.rotate(-scan.rays_to(self.cells)) if scan.has_rays else None
        self.surface = Surface(self._upright.apply(self.cells), toward, cell)

    def hits_of(self, cells: Ints) -> Ints:
        return self._hits[np.isin(self._owners, cells)]

    def cut_out(self, cells: Ints) -> Scan:
        hits = self.hits_of(cells)
        if self._rays is None:
            return self._scan.select(hits)
        return self._rays.cut_out(hits, self._noise, self._table)

    def overshoot(self, upright_points: Floats) -> Floats:
        if self._rays is None:
            return np.full(len(upright_points), np.nan)
        return self._rays.overshoot(self._upright.inverse().apply(upright_points))
