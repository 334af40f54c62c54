from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from beliefscan.compute import Scan, fit_superellipsoid
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, random_rotation, rotation_about, unit
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.scans.sampling import sample_scan
from beliefscan.compute.scans.sensor_guess import with_guessed_sensor
from beliefscan.compute.simulation import DEMO_OBJECTS, cast, scan_view
from benchmarks.shapes import random_shape, random_view, squared_deviation, surface_error

AHEAD = Pose(translation=np.array([0.0, 0.0, 400.0]))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def errors(views, prepare=lambda points: points):
    return np.array([surface_error(t, fit_superellipsoid(prepare(p))) for t, p in views])


def raster(solid, rng, background=500.0):
    """Ray ends (n, n, 3) and which of them are hits."""
    x, y = np.meshgrid(*[np.arange(-80, 80, 1.73)] * 2)
    rays = unit(np.stack([x, y, np.full_like(x, 400)], axis=-1))
    ranges = cast(solid, np.zeros(3), rays.reshape(-1, 3))[0].reshape(x.shape)
    hit = np.isfinite(ranges)
    return rays * (np.where(hit, ranges, background) + rng.normal(size=x.shape))[..., None], hit


@pytest.mark.parametrize(
    ("sensor", "median", "within"),
    [
        ({}, 0.15, 0.97),
        ({"strays": 0.2}, 0.2, 0.93),
        ({"noise": 0.01}, 0.003, 0.97),
        ({"noise": 3}, 0.4, 0.8),
    ],
)
def test_one_view_gives_the_whole_surface(rng, sensor, median, within):
    found = errors([random_view(rng, **sensor) for _ in range(80)])
    assert np.median(found) < median
    assert np.mean(found < 1) >= within


def test_confidence_region_holds_the_truth(rng):
    views = [random_view(rng) for _ in range(300)]
    deviations = [squared_deviation(truth, fit_superellipsoid(points)) for truth, points in views]
    assert 0.9 <= np.mean(np.less(deviations, 11.07)) <= 0.99


@pytest.mark.parametrize("noise", [0.01, 0.3, 3])
def test_noise_and_strays_are_estimated(rng, noise):
    fit = fit_superellipsoid(random_view(rng, strays=0.1, noise=noise)[1])
    assert fit.noise == pytest.approx(noise, rel=0.15)
    assert fit.inliers == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("has_rays", [True, False])
def test_frame_units_and_order_do_not_matter(rng, has_rays):
    for _ in range(10):
        scan = Scan(random_view(rng)[1], np.zeros(3) if has_rays else None)
        pose = Pose(random_rotation(rng), rng.normal(0, 1e4, 3))
        other = scan.moved(pose).select(rng.permutation(len(scan.points)))
        metres = Scan(other.points / 1e3, other.origin / 1e3 if has_rays else None)
        expected, found = fit_superellipsoid(scan).moved(pose), fit_superellipsoid(metres)
        np.testing.assert_allclose(found.size * 1e3, expected.size, atol=0.05)
        np.testing.assert_allclose(found.center * 1e3, expected.center, atol=0.05)
        np.testing.assert_allclose(found.covariance[8:, 8:], expected.covariance[8:, 8:], 0.1, 0.02)


def test_same_input_same_output(rng):
    points = random_view(rng)[1]
    first = fit_superellipsoid(points)
    fit_superellipsoid(random_view(rng)[1])
    assert np.array_equal(first.covariance, fit_superellipsoid(points).covariance)


def test_without_a_sensor_position(rng):
    assert np.median(errors([random_view(rng) for _ in range(30)], Scan)) < 0.4


@pytest.mark.parametrize("count", [30, 1000, 200_000])
def test_whole_surfaces(rng, count):
    truth = random_shape(rng).moved(AHEAD)
    cloud = truth.surface_points(count) + rng.normal(0, 0.05, (count, 3))
    assert surface_error(truth, fit_superellipsoid(cloud)) < 0.1


def test_the_origin_is_the_sensor_only_if_the_points_show_from_there(rng):
    truth, points = random_view(rng)
    assert with_guessed_sensor(points).has_rays
    assert with_guessed_sensor(points[rng.random(len(points)) < 0.4]).has_rays
    assert not with_guessed_sensor(truth.surface_points(2000)).has_rays
    assert not with_guessed_sensor(points - truth.center).has_rays
    behind = Pose(translation=np.array([30.0, 20, -800]))
    thinned = behind.apply(points[rng.random(len(points)) < 0.6])
    assert surface_error(truth.moved(behind), fit_superellipsoid(thinned)) < 1


@pytest.mark.parametrize("noise", [0.01, 1])
def test_a_box_seen_face_on_has_an_uncertain_depth(rng, noise):
    box = Superellipsoid(np.array([30.0, 20, 25]), np.full(2, 0.03))
    fit = fit_superellipsoid(scan_view(box, rng, rotation=np.eye(3), noise=noise))
    spreads, depth = np.sqrt(np.diag(fit.covariance)[:3]), np.abs(fit.rotation[2]).argmax()
    assert abs(fit.size[depth] - 25) < 3 * spreads[depth]
    assert spreads[depth] > 4 * np.delete(spreads, depth).max()
    front, back = fit.prediction_error(fit.center + np.outer([-1, 1], [0, 0, fit.size[depth]]))
    assert front < 0.2
    assert back == pytest.approx(2 * spreads[depth], rel=0.2)


def test_a_sphere_has_a_finite_covariance(rng):
    fit = fit_superellipsoid(scan_view(DEMO_OBJECTS["big_sphere"], rng, noise=0))
    np.testing.assert_allclose(fit.size, 25, atol=0.01)
    assert np.linalg.eigvalsh(fit.covariance).min() > 0
    assert 10 < np.sqrt(fit.covariance[8, 8]) < 90


@pytest.mark.parametrize("width", [1, 3])
def test_background_in_the_mask(rng, width):
    for _ in range(8):
        truth = random_shape(rng).moved(AHEAD @ Pose(random_rotation(rng)))
        ends, hit = raster(truth, rng)
        fit = fit_superellipsoid(ends[binary_dilation(hit, iterations=width)])
        assert surface_error(truth, fit) < 0.6


def test_an_occluded_edge_is_no_outline(rng):
    truth = DEMO_OBJECTS["big_sphere"].moved(AHEAD)
    ends, hit = raster(truth, rng)
    hidden = ends[..., 0] / ends[..., 2] > 0.02
    scan = Scan(ends[hit & ~hidden], np.zeros(3), clear=ends[~hit & ~hidden], invalid=ends[hidden])
    assert 0.3 < np.isfinite(sample_scan(scan).slack).mean() < 0.7
    assert surface_error(truth, fit_superellipsoid(scan)) < 0.7
    assert surface_error(truth, fit_superellipsoid(scan.points)) < 1.2


def test_taper_is_used_only_where_it_shows(rng):
    plain = Superellipsoid(np.array([20.0, 20, 35]), np.array([0.4, 1]))
    side_on = np.roll(np.eye(3), 1, axis=0)
    assert not fit_superellipsoid(scan_view(plain, rng), taper=True).taper.any()
    cone = replace(plain, taper=np.full(2, 0.3))
    fit = fit_superellipsoid(scan_view(cone, rng, rotation=side_on, noise=0.3), taper=True)
    np.testing.assert_allclose(np.abs(fit.taper), 0.3, atol=0.05)
    assert fit.covariance.shape == (13, 13)


def test_missing_rows_and_other_array_kinds(rng):
    points = random_view(rng)[1]
    expected = fit_superellipsoid(points).size
    gappy = np.insert(points, [3, 90], np.nan, axis=0)
    for given in (gappy, points.astype(np.float32), np.asfortranarray(points), points.tolist()):
        np.testing.assert_allclose(fit_superellipsoid(given).size, expected, atol=0.02)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.zeros((0, 3)), "too few"),
        (np.eye(3), "too few"),
        (np.full((100, 3), np.nan), "too few"),
        (np.ones((100, 3)), "all the same"),
        (np.ones((100, 2)), r"\(N, 3\)"),
        (np.random.default_rng(0).normal(size=(100, 3)) * [9, 9, 0] + 300, "one plane"),
        (np.outer(np.arange(100), [1, 2, 3]), "one plane"),
    ],
)
def test_bad_input_names_its_cause(points, message):
    with pytest.raises(InputError, match=message):
        fit_superellipsoid(points)


def test_any_cloud_gives_finite_numbers_or_a_clear_error(rng):
    for _ in range(150):
        count = rng.integers(20, 400)
        cloud = rng.standard_t(rng.choice([1, 3, 30]), (count, 3)) * 10 ** rng.uniform(-2, 2, 3)
        cloud = np.round(cloud, rng.integers(0, 4))[rng.integers(count, size=count)]
        try:
            fit = fit_superellipsoid(cloud + rng.choice([0, 500]), taper=bool(rng.integers(2)))
        except InputError:
            continue
        assert np.isfinite([*fit.size, *fit.center, *fit.covariance.ravel(), fit.noise]).all()
        assert (np.diag(fit.covariance) > 0).all()


@pytest.mark.parametrize("degrees", [70, 120, 160, 178])
def test_an_origin_that_was_not_the_sensor_leaves_the_rays_unknown(rng, degrees):
    for _ in range(10):
        truth, points = random_view(rng)
        turn = rotation_about(np.cross(truth.center, rng.normal(size=3)), degrees)
        elsewhere = Pose(random_rotation(rng)) @ Pose(
            translation=turn @ truth.center - truth.center
        )
        points = elsewhere.apply(points)
        assert not with_guessed_sensor(points).has_rays
        assert surface_error(truth.moved(elsewhere), fit_superellipsoid(points)) < 2


def test_a_camera_keeps_its_rays_on_a_bowl_in_rounded_coordinates(rng):
    ball = Superellipsoid(np.full(3, 60.0), np.ones(2)).mesh(24)
    bowl = Mesh(ball.vertices, ball.faces[ball.triangles[:, :, 2].min(axis=1) > 0])
    assert with_guessed_sensor(scan_view(bowl, rng, rotation=np.eye(3)).points.round(1)).has_rays


@pytest.mark.parametrize("origin", [(0, 0, 0), (3, 2, 1), (0, 0, 19)])
def test_points_all_round_the_sensor_are_refused(origin):
    half = DEMO_OBJECTS["block"].surface_points(500)
    with pytest.raises(InputError, match="all round the sensor"):
        fit_superellipsoid(Scan(np.vstack([half, -half]), np.array(origin, dtype=float)))
