import numpy as np
import pytest

from beliefscan.compute.simd.lanes import WIDTH
from beliefscan.compute.simd.tables import evenly, to_rows


@pytest.mark.parametrize("count", [1, WIDTH, WIDTH + 1, 50])
def test_each_entry_gets_a_lane_and_the_first_fill_up_the_rest(count):
    table = np.arange(3.0 * count).reshape(3, count).T
    rows = to_rows(table)
    assert (rows.dtype, rows.shape) == (np.float32, (3 * WIDTH * -(-count // WIDTH),))
    for at in range(len(rows) // 3):
        lane = rows.reshape(-1, 3, WIDTH)[at // WIDTH, :, at % WIDTH]
        np.testing.assert_array_equal(lane, table[at % count])


@pytest.mark.parametrize(("count", "most"), [(0, 4), (4, 4), (5, 4), (9, 1), (1000, 7)])
def test_evenly_takes_the_middle_of_each_equal_stretch(count, most):
    kept = min(count, most)
    middles = [int((at + 0.5) * count / kept) for at in range(kept)]
    assert evenly(np.arange(count), most).tolist() == middles
