"""Each lane does the same arithmetic, so NumPy's rows can stand in for lanes."""

import numpy as np
import pytest

from beliefscan.compute.simd.lanes import WIDTH
from beliefscan.compute.simd.solves import SOLUTION, SUMS, add_equation, solve_sums


def solved(slopes, values, weights, dampings):
    sums = np.zeros((SUMS, WIDTH))
    for equation in zip(slopes, values, weights, strict=True):
        add_equation.py_func(sums, *equation)
    solve_sums.py_func(sums, *dampings)
    return sums[SOLUTION:]


@pytest.mark.parametrize("dampings", [(0, 0), (0.5, 20)])
def test_each_lane_is_a_damped_least_squares_fit(dampings):
    rng = np.random.default_rng(0)
    slopes, values = rng.normal(size=(30, 6, WIDTH)), rng.normal(size=(30, WIDTH))
    weights = rng.random((30, WIDTH))
    normal = np.einsum("nl,nil,njl->lij", weights, slopes, slopes)
    normal += 1e-4 * normal * np.eye(6) + np.diag(np.repeat(dampings, 3))
    right = np.einsum("nl,nil,nl->li", weights, slopes, values)
    expected = np.matvec(np.linalg.inv(normal), right)
    np.testing.assert_allclose(solved(slopes, values, weights, dampings).T, expected, atol=1e-10)


def test_unknowns_that_nothing_measures_stay_at_zero():
    slopes, ones = np.zeros((1, 6, WIDTH)), np.ones((1, WIDTH))
    slopes[0, 2] = 2
    solution = solved(slopes, 6 * ones, ones, (1e-5, 1e-5))
    np.testing.assert_allclose(solution[:, 0], [0, 0, 3, 0, 0, 0], atol=1e-3)
