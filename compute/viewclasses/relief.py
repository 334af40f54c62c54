"""A few numbers for how an object looks from each viewpoint, whichever way up it is seen."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.geometry.pose import frame_along
from beliefscan.compute.geometry.solids import cast
from beliefscan.compute.viewclasses.sphere import VIEWPOINTS

_GRID = 16
_HULL_POINTS = 1500


def relief_features(mesh: Mesh, center: Floats, radius: float) -> Floats:
    """(320, 6) lengths in radii: the outline's size and spreads, then slope, bulge and bumps."""
    across, depths = _depth_maps(mesh, center, radius)
    return np.array([_describe(*view) for view in zip(across, depths, strict=True)]) / radius


def _depth_maps(mesh: Mesh, center: Floats, radius: float) -> tuple[Floats, Floats]:
    """(320, N, 2) places and (320, N) depths of parallel rays, on grids fitted to each outline."""
    corners = sample(mesh.triangles.reshape(-1, 3), _HULL_POINTS) - center
    planes = np.array([frame_along(viewpoint)[:, :2] for viewpoint in VIEWPOINTS])
    planes = planes @ np.linalg.eigh(planes.mT @ np.cov(corners.T) @ planes)[1]
    flat = planes.mT @ corners.T
    low, high = flat.min(axis=2)[:, None], flat.max(axis=2)[:, None]
    steps = (np.indices((_GRID, _GRID)).reshape(2, -1).T + 0.5) / _GRID
    across = low + steps * (high - low)
    origins = center + across @ planes.mT + 2 * radius * VIEWPOINTS[:, None]
    ranges, _ = cast(mesh, origins.reshape(-1, 3), -VIEWPOINTS.repeat(len(steps), axis=0))
    return across, ranges.reshape(len(VIEWPOINTS), -1)


def _describe(across: Floats, depths: Floats) -> Floats:
    hit = np.isfinite(depths)
    if hit.sum() < 4:
        return np.zeros(6)
    size = np.sqrt(np.ptp(across, axis=0).prod() * hit.mean() / (4 * np.pi))  # a disc's spread
    places, depths = across[hit] - across[hit].mean(axis=0), depths[hit] - depths[hit].mean()
    variances, axes = np.linalg.eigh(places.T @ places / len(places))
    spreads = np.sqrt(np.maximum(variances, 1e-12))
    whitened = places @ axes / spreads
    slopes = whitened.T @ depths / len(depths)
    left = depths - whitened @ slopes
    bulge = left @ (whitened**2).sum(axis=1) / len(depths)  # negative when looking into a hollow
    return np.array([size, *spreads, np.hypot(*slopes), bulge, left.std()])
