import numpy as np
import pytest

from beliefscan.compute.geometry.ordering import farthest_first, kd_order
from beliefscan.compute.simd.lanes import WIDTH


def leaves_by_sorting(points, indices, edges):
    if len(edges) == 2:
        return [set(indices)]
    own, half = points[indices], len(edges) // 2
    ranked = indices[own[:, np.ptp(own, axis=0).argmax()].argsort()]
    low, high = np.split(ranked, [edges[half] - edges[0]])
    return leaves_by_sorting(points, low, edges[: half + 1]) + leaves_by_sorting(
        points, high, edges[half:]
    )


@pytest.mark.parametrize(("count", "leaves"), [(5, 1), (8, 8), (101, 16), (1000, 64), (1024, 0)])
def test_leaves_match_splitting_by_sorting(count, leaves):
    points = np.random.default_rng(count).normal(size=(count, 3)) * [3, 2, 1]
    edges = np.linspace(0, count, (leaves or count // WIDTH) + 1).astype(int)
    found = [set(leaf) for leaf in np.split(kd_order(points, leaves), edges[1:-1])]
    assert found == leaves_by_sorting(points, np.arange(count), edges)


@pytest.mark.parametrize("count", [17, 300, 4500])
def test_aligned_runs_are_nodes_whatever_the_count(count):
    places = np.random.default_rng(0).permutation(count)
    order = kd_order(np.outer(places, [0, 1, 0]))
    np.testing.assert_array_equal(places[order] // WIDTH, np.arange(count) // WIDTH)


@pytest.mark.parametrize("values", [1, 3])
def test_equal_points_are_all_kept(values):
    points = np.random.default_rng(0).integers(values, size=(500, 3))
    assert sorted(kd_order(points)) == sorted(kd_order(points, 32)) == list(range(500))


@pytest.mark.parametrize("dimensions", [3, 6])
def test_farthest_first_matches_numpy(dimensions):
    points = np.random.default_rng(0).normal(1e5, 10, (300, dimensions))
    chosen = [np.linalg.norm(points - points.mean(axis=0), axis=1).argmax()]
    while len(chosen) < 40:
        chosen.append(np.linalg.norm(points[:, None] - points[chosen], axis=2).min(axis=1).argmax())
    np.testing.assert_array_equal(farthest_first(points, 40), chosen)
