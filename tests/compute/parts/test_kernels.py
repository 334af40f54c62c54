import numpy as np
import pytest
from scipy.spatial import KDTree

from beliefscan.compute.geometry.pose import spread_directions, unit
from beliefscan.compute.parts.graph import NEIGHBOURS, link, links_among
from beliefscan.compute.parts.patches import NORMAL, SCATTER, cover, local_surface
from beliefscan.compute.parts.regions import convex_regions, hollow_regions

DOWN = np.array([0.0, 0.0, -1.0])


def folded_sheet(slope):
    """Two faces that meet along x = 0, in a valley if the slope is positive."""
    x, y = (axis.ravel() for axis in np.mgrid[-19.5:20, 0:20])
    return np.column_stack([x, y, slope * np.abs(x)]) + np.random.default_rng(0).normal(
        0, 0.1, (800, 3)
    )


def patches_from_above(points):
    return cover(points, np.broadcast_to(DOWN, points.shape), link(points), 0.1)


@pytest.mark.parametrize("count", [16, 37, 500])
def test_links_are_the_nearest_neighbours(count):
    points = np.random.default_rng(count).random((count, 3))
    links, expected = link(points), KDTree(points).query(points, NEIGHBOURS)[1]
    assert (links >= 0).mean() > 0.8
    np.testing.assert_array_equal(links[links >= 0], expected[links >= 0])


def test_a_stray_is_linked_to_nothing():
    assert link(np.vstack([folded_sheet(0), [0, 0, 30]]))[-1].tolist() == [800] + [-1] * 15


def test_links_among_some_points_are_renumbered():
    links = np.array([[0, 1, 2], [1, 2, -1], [2, 1, 0]], np.int32)
    assert links_among(links, np.array([0, 2])).tolist() == [[0, -1, 1], [1, -1, 0]]


def test_planes_agree_with_an_eigendecomposition():
    points = folded_sheet(0.5)
    links = link(points)
    for plane, near in zip(local_surface(points, links)[::40], links[::40], strict=True):
        own = points[near[near >= 0]]
        variances, axes = np.linalg.eigh(np.cov(own.T, ddof=3))
        assert abs(plane[NORMAL:SCATTER] @ axes[:, 0]) == pytest.approx(1)
        assert plane[SCATTER] == pytest.approx(np.sqrt(variances[0]))


def test_patches_keep_a_crease_sharp():
    points = folded_sheet(1)
    patches = patches_from_above(points)
    faces = unit(np.column_stack([-np.sign(points[:, 0]), np.zeros(800), np.ones(800)]))
    agreement = np.vecdot(patches.planes[patches.owners, NORMAL:SCATTER], faces)
    assert (agreement[np.abs(points[:, 0]) < 2] > 0.97).mean() > 0.7


def test_normals_face_outward_without_rays():
    points = spread_directions(900) * [3, 2, 1]
    planes = cover(points, None, link(points), 0.01).planes
    assert (np.vecdot(planes[:, :NORMAL], planes[:, NORMAL:SCATTER]) > 0).all()


def test_a_valley_divides_and_a_ridge_does_not():
    valley, ridge = (convex_regions(patches_from_above(folded_sheet(slope))) for slope in (1, -1))
    x = folded_sheet(1)[:, 0]
    assert len(set(ridge)) == 1
    assert not set(valley[x < -2]) & set(valley[x > 2])


def test_the_inside_of_a_bowl_is_one_hollow_region():
    points = 20 * spread_directions(3000)[1800:]
    assert len(set(hollow_regions(patches_from_above(points)))) == 1
