import numpy as np
import pytest

from beliefscan.drivers.files import read_file
from beliefscan.drivers.files.markers import has_range
from tests.drivers.files.samples import dome, npy, text

POINTS = dome().reshape(-1, 3)
CODES = [-999.99, -9999, 9999, -99999.9999, -32768, 65535, -(2**31), np.finfo("f4").min, -1e6, 0]


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("axes", [[2], [0, 1, 2]])
@pytest.mark.parametrize(("units", "scale"), [("mm", 1), ("m", 0.001)])
def test_markers_are_skipped_and_counted_and_do_not_sway_the_units(saved, code, axes, units, scale):
    marked = np.tile(POINTS * scale, (3, 1))
    marked[len(POINTS) :, axes] = code
    reading = read_file(saved("a.npy", npy(marked)))
    assert (reading.skipped, reading.units) == (2 * len(POINTS), units)
    np.testing.assert_array_equal(reading.contents.points, POINTS * scale)


def test_several_kinds_of_marker_in_one_file(saved):
    markers = [[1, 2, -999.9999], [3, 4, -999.9997], [5, 6, 99999], *[[31.5, -7, 380]] * 9]
    reading = read_file(saved("a.xyz", text([*markers, *POINTS])))
    assert reading.skipped == len(markers)
    np.testing.assert_array_equal(reading.contents.points, POINTS)


def test_zeros_moved_with_the_cloud_show_where_the_camera_was(saved):
    camera = np.array([250.0, -80, 30])
    scan = read_file(saved("a.xyz", text(np.vstack([np.zeros((9, 3)), POINTS]) + camera))).scan()
    assert (len(scan.points), scan.origin.tolist()) == (len(POINTS), camera.tolist())


def test_one_marker_is_found_in_a_large_cloud():
    points = np.random.default_rng(0).normal(400, 20, (100_000, 3))
    points[54_321, 1] = -9999
    assert np.flatnonzero(~has_range(points)).tolist() == [54_321]


def test_exact_planes_coarse_steps_and_doubled_points_are_no_markers():
    table = dome(60, 60).reshape(-1, 3) * [3, 3, 0] + [0, 0, 600]
    steps = np.vstack([POINTS * [1, 1, 0] + [0, 0, height] for height in (0, 300)])
    about_a_metre = np.vstack([POINTS + np.r_[0, 0, 600], [[0, 0, 999.9]]])
    doubled = np.tile(POINTS, (6, 1))
    for points in (np.vstack([POINTS, table]), steps + 1, POINTS.round(), about_a_metre, doubled):
        assert has_range(points).all()
