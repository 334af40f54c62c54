import numpy as np
import pytest
from trimesh.triangles import closest_point

from beliefscan.compute.geometry.bvh import build_bvh, first_hits, nearest_points, triangles_of
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.simulation import DEMO_OBJECTS

# Either side of each count at which the tree gains a leaf or a level.
COUNTS = [1, 16, 17, 256, 257, 4097]


def scattered_triangles(count):
    rng = np.random.default_rng(count)
    return rng.uniform(-50, 50, (count, 1, 3)) + rng.normal(0, 20 / count**0.25, (count, 3, 3))


def ranges_to(triangles, origin, direction):
    edges = (triangles[:, 1:] - triangles[:, :1]).mT
    system = np.concatenate([edges, np.broadcast_to(-direction[:, None], (len(edges), 3, 1))], 2)
    u, v, reach = np.linalg.solve(system, (origin - triangles[:, 0])[..., None])[..., 0].T
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (reach > 0), reach, np.inf)


@pytest.mark.parametrize("count", COUNTS)
def test_the_tree_holds_every_triangle(count):
    triangles = scattered_triangles(count)
    tree, order = build_bvh(triangles)
    assert set(order) == set(range(count))
    np.testing.assert_allclose(triangles_of(tree), triangles[order], atol=1e-4)


@pytest.mark.parametrize("count", COUNTS)
def test_first_hits_match_testing_every_triangle(count):
    triangles, rng = scattered_triangles(count), np.random.default_rng(0)
    origins = rng.uniform(-70, 70, (32, 3))
    aimed = unit(rng.choice(triangles, 16).mean(axis=1) - origins[:16])
    directions = np.vstack([aimed, unit(rng.normal(size=(10, 3))), np.eye(3), -np.eye(3)])
    every = np.array([ranges_to(triangles, *ray) for ray in zip(origins, directions, strict=True)])
    tree, order = build_bvh(triangles)
    ranges, numbers = first_hits(tree, origins, directions)
    np.testing.assert_allclose(ranges, every.min(axis=1), atol=2e-3)
    met = np.where(np.isfinite(ranges), every.argmin(axis=1), -1)
    np.testing.assert_array_equal(np.where(numbers < 0, -1, order[numbers]), met)


@pytest.mark.parametrize("count", COUNTS)
def test_nearest_points_match_testing_every_triangle(count):
    triangles = scattered_triangles(count)
    points = np.random.default_rng(0).uniform(-70, 70, (16, 3))
    tree, order = build_bvh(triangles)
    for point, offset, number in zip(points, *nearest_points(tree, points), strict=True):
        every = point - closest_point(triangles, np.tile(point, (count, 1)))
        nearest = np.linalg.norm(every, axis=1).argmin()
        np.testing.assert_allclose(offset, every[nearest], atol=1e-3)
        assert order[number] == nearest


def test_no_ray_slips_through_an_edge_or_a_corner():
    triangles = DEMO_OBJECTS["big_sphere"].mesh().triangles
    seams = np.vstack([triangles[:, 0], triangles[:, :2].mean(axis=1)])
    ranges, _ = first_hits(build_bvh(triangles)[0], 3 * seams, -unit(seams))
    np.testing.assert_allclose(ranges, 2 * np.linalg.norm(seams, axis=1), atol=1e-2)


def test_triangles_with_no_area_hide_nothing():
    sound = [[0.0, 0, 0], [9, 0, 0], [0, 9, 0]]
    tree, order = build_bvh(np.array([[[5.0, 5, 9]] * 3, [[0, 0, 9], [4, 0, 9], [8, 0, 9]], sound]))
    ranges, met = first_hits(tree, np.array([[2.0, 2, 20]]), -np.eye(3)[2:])
    offsets, nearest = nearest_points(tree, np.array([[2.0, 2, 1]]))
    assert (order[met[0]], order[nearest[0]]) == (2, 2)
    assert [*ranges, *offsets[0]] == pytest.approx([20, 0, 0, 1], abs=1e-5)
