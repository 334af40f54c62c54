"""The kernels against plain NumPy."""

import numpy as np

from beliefscan.compute.geometry.pose import Pose, spread_directions, unit
from beliefscan.compute.geometry.surfels import mesh_surfels
from beliefscan.compute.matching.fine_icp import ROBUST
from beliefscan.compute.planning.contrast import Posed, differences, misfits
from beliefscan.compute.planning.exposure import exposure
from beliefscan.compute.planning.shapes import OUTLINE_GRIP, PATCHES, nearest_sights, shape_of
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


def test_a_shifted_copy_differs_by_the_shift_along_each_normal(primitives):
    shape, shift = shape_of(primitives["lemon"]), np.array([0.5, -0.8, 0.3])
    gaps = differences([Posed(shape, Pose()), Posed(shape, Pose(translation=shift))])
    np.testing.assert_allclose(gaps[0, 1, :, 0], shape.normals @ shift, atol=0.15)
    np.testing.assert_allclose(gaps[1, 0, :, 0], shape.normals @ -shift, atol=0.15)
    assert not gaps[..., 1].any()


def test_misfit_is_what_a_least_squares_pose_leaves(primitives, rng):
    shape, sights = shape_of(primitives["block"]), unit(rng.normal(size=(3, 3)))
    gaps = rng.uniform([-0.5, 0], [0.5, 0.05], (19, PATCHES, 2))
    whole, parts = misfits(Posed(shape, Pose()), gaps, sights, (0.04, 2.0))
    for side, found in zip(nearest_sights(sights), whole, strict=True):
        hits, outline = shape.shown[side].T
        roots = np.sqrt(hits + OUTLINE_GRIP * outline)[:, None]
        steps = np.linalg.lstsq(shape.slopes * roots, gaps[..., 0].T * roots)[0]
        squared = (gaps[..., 0] - (shape.slopes @ steps).T) ** 2
        near, far = (squared / (v + squared / (2 * ROBUST)) for v in (0.04, 2.0))
        expected = np.maximum(near, 2 * ROBUST * gaps[..., 1]) * hits + far * outline
        np.testing.assert_allclose(found, expected.sum(axis=1), rtol=0.02)
    np.testing.assert_allclose(parts, expected, atol=2e-3)
