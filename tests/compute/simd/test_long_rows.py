import numba
import numpy as np

from beliefscan.compute.simd.long_rows import LONG, add_row


@numba.njit
def add(target, at, source, of, weight):
    add_row(target, at, source, of, weight)


def test_adding_a_row_matches_numpy(rng):
    matrix, row = rng.normal(size=(5, LONG)), rng.normal(size=LONG)
    expected = matrix.copy()
    expected[3] += -0.7 * expected[1]
    expected[4] += 2 * row
    add(matrix, 3, matrix, 1, -0.7)
    add(matrix, 4, row, 0, 2.0)
    np.testing.assert_allclose(matrix, expected, atol=1e-14)
