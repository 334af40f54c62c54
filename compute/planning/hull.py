"""The most space that a part can fill, given the rays that have passed it by."""

from collections.abc import Sequence

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.neighbours import nearest, spacing, tree_of
from beliefscan.compute.geometry.pose import frame_along, unit
from beliefscan.compute.rig import Envelope
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.surfels import Surfels

_CELLS = 30  # along the longest side
_NEIGHBOURS = 6


class Shadow:
    """What lies behind one view's hits, which are in the table frame. The rest was seen empty."""

    def __init__(self, hits: Floats, sight: Floats) -> None:
        self._frame = frame_along(sight)
        own = hits @ self._frame
        self._tree, self._depths = tree_of(own[:, :2]), own[:, 2]
        self._reach = 1.5 * spacing(self._tree)

    def holds(self, points: Floats, beside: float, ahead: float) -> Flags:
        """Which of (N, 3) points lie in the shadow, or at most so many mm beside or ahead of it."""
        own = points @ self._frame
        apart, near = nearest(self._tree, own[:, :2], _NEIGHBOURS)
        is_behind = own[:, 2:] > self._depths[near] - ahead - apart
        return np.asarray((is_behind & (apart < max(self._reach, beside))).any(axis=1))


def shadows_of(scans: Sequence[Scan], sights: Floats) -> list[Shadow]:
    pairs = zip(scans, sights, strict=True)
    return [Shadow(scan.points, sight) for scan, sight in pairs if len(scan.points)]


def hull_surface(shadows: Sequence[Shadow], envelope: Envelope) -> Surfels:
    """The surface of the space that lies in the envelope and in every shadow."""
    from scipy.ndimage import binary_erosion, gaussian_filter

    low = np.array([-envelope.radius, -envelope.radius, envelope.floor])
    high = np.array([envelope.radius, envelope.radius, envelope.height])
    # The first round finds the part, which may be small beside the envelope.
    for _ in range(2):
        cell = float((high - low).max()) / _CELLS
        shape = np.ceil((high - low) / cell).astype(int) + 4
        centers = low + cell * (np.indices(tuple(shape)).reshape(3, -1).T - 1.5)
        is_solid = (envelope.distance(centers) < cell / 2) & (centers[:, 2] > envelope.floor)
        for shadow in shadows:
            is_solid[is_solid] = shadow.holds(centers[is_solid], 0.7 * cell, 0.7 * cell)
        if not is_solid.any():
            break
        low, high = centers[is_solid].min(axis=0) - cell, centers[is_solid].max(axis=0) + cell
    solid = is_solid.reshape(shape)
    is_skin = (solid & ~binary_erosion(solid)).ravel()
    slopes = np.array(np.gradient(gaussian_filter(solid.astype(float), 1.0))).reshape(3, -1).T
    return Surfels(centers[is_skin], unit(1e-12 - slopes[is_skin]), cell, is_skin.sum() * cell**2)
