import numba
import numpy as np

from beliefscan.compute.simd.lanes import (
    WIDTH,
    exp2,
    gather,
    group_total,
    lane_numbers,
    log2,
    rows_of,
    scratch,
    total,
    where,
)


@numba.njit
def exercise(values, results):
    given, out, spare = rows_of(values), rows_of(results), scratch(2)
    x = given[0]
    out[0] = log2(abs(x))
    out[1] = exp2(x)
    out[2] = where((x > 1) | ~(x > -1.0), 2 * x - 1, -x / 3)
    out[3] = group_total(x, 4)
    out[4] = gather(given, 15 - lane_numbers())
    spare[1] = total(x)
    spare[1, 3] = given[0, 5]
    out[5] = spare[1]


def test_operations_match_numpy():
    rng = np.random.default_rng(0)
    for _ in range(200):
        x = (rng.normal(size=WIDTH) * 10 ** rng.uniform(-3, 0.9)).astype(np.float32)
        results = np.empty((6, WIDTH), np.float32)
        exercise(x, results.ravel())
        np.testing.assert_allclose(results[0], np.log2(np.abs(x)), atol=6e-6)
        np.testing.assert_allclose(results[1], np.exp2(x), rtol=5e-6)
        expected = [
            np.where(np.abs(x) > 1, 2 * x - 1, -x / 3),
            x.reshape(4, 4).sum(axis=1).repeat(4),
            x[::-1],
            np.where(np.arange(WIDTH) == 3, x[5], x.sum()),
        ]
        np.testing.assert_allclose(results[2:], expected, atol=1e-4)
