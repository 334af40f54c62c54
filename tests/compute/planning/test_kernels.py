"""The kernels against plain NumPy."""

import numpy as np

from beliefscan.compute.geometry.pose import spread_directions
from beliefscan.compute.planning.exposure import exposure
from beliefscan.compute.scans.surfels import mesh_surfels
from beliefscan.compute.simulation import cast
from benchmarks.blocks import fork


def test_exposure_agrees_with_ray_casting():
    mesh = fork()
    surfels, sights = mesh_surfels(mesh), spread_directions(8)
    for sight, cosines in zip(sights, exposure(surfels, sights), strict=True):
        facing = surfels.normals @ -sight
        is_open = np.isinf(cast(mesh, surfels.points + 0.01 * surfels.normals, -sight)[0])
        wrong = np.abs(cosines - np.where(is_open, np.maximum(facing, 0), 0))
        assert wrong.sum() < 0.08 * cosines.sum()
