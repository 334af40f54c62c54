import numpy as np
import pytest

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, random_rotation, rotation_about, unit
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.simulation import (
    DEMO_OBJECTS,
    ROUGH,
    Group,
    Placed,
    Sensor,
    cast,
    measure,
    scan_view,
    training_scans,
)

FORWARD = np.array([0.0, 0.0, 1.0])


def random_solid(rng):
    size, shape = rng.uniform(15, 45, 3), rng.uniform(0.1, 1.9, 2)
    return Superellipsoid(size, shape, random_rotation(rng), np.array([3.0, -2.0, 300.0]))


def fan(rng, count=300):
    return unit(rng.uniform(-0.2, 0.2, (count, 3)) * [1, 1, 0] + FORWARD)


@pytest.mark.parametrize("seed", range(8))
def test_superellipsoid_hits_are_the_first_points_inside(seed):
    rng = np.random.default_rng(seed)
    solid, rays = random_solid(rng), fan(rng, 100)
    ranges, _ = cast(solid, np.zeros(3), rays)
    steps = np.arange(220, 380, 0.1)
    inside = solid.gauge((rays[:, None] * steps[:, None]).reshape(-1, 3)).reshape(100, -1) < 1
    marched = np.where(inside.any(axis=1), steps[inside.argmax(axis=1)], np.inf)
    assert np.isfinite(ranges).sum() > 5
    np.testing.assert_allclose(ranges, marched, atol=0.11)


def test_mesh_hits_match_testing_every_triangle():
    rng = np.random.default_rng(0)
    mesh, rays = random_solid(rng).mesh(8), fan(rng)
    first, second, third = mesh.triangles.transpose(1, 0, 2)
    expected = []
    for ray in rays:
        system = np.stack([first - second, first - third, np.tile(ray, (len(first), 1))], axis=2)
        u, v, reach = np.linalg.solve(system, first[..., None])[..., 0].T
        expected.append(reach[(u >= 0) & (v >= 0) & (u + v <= 1)].min(initial=np.inf))
    np.testing.assert_allclose(cast(mesh, np.zeros(3), rays)[0], expected)


def test_normals_of_a_placed_sphere_are_radial():
    center, rays = np.array([5.0, 0.0, 200.0]), fan(np.random.default_rng(0))
    ranges, normals = cast(Placed(DEMO_OBJECTS["big_sphere"], Pose(translation=center)), 0, rays)
    hit = np.isfinite(ranges)
    np.testing.assert_allclose(
        normals[hit], unit(rays[hit] * ranges[hit, None] - center), atol=1e-6
    )
    assert not normals[~hit].any()


def test_tapered_solids_are_hit_on_their_surface():
    solid = Superellipsoid(np.array([20.0, 15, 30]), np.array([0.7, 1]), taper=np.array([0.4, 0.2]))
    scan = scan_view(solid, np.random.default_rng(0), noise=0)
    assert np.abs(solid.radial_gap(scan.to_table.apply(scan.points))).max() < 0.05


def test_sensor_limits_and_shadows():
    def sphere_at(x, z):
        return Placed(DEMO_OBJECTS["small_sphere"], Pose(translation=np.array([x, 0.0, z])))

    def reading(solid, **limits):
        return measure(solid, np.zeros(3), FORWARD, Sensor(**limits), np.random.default_rng(0))[0]

    target = sphere_at(0, 200)
    assert reading(target, baseline=(60, 0, 0)) == pytest.approx(180)
    assert np.isnan(reading(Group([target, sphere_at(30, 90)]), baseline=(60, 0, 0)))
    assert np.isnan(reading(target, near=190))
    assert np.isnan(reading(target, dropout=1))
    assert reading(target, far=170) == np.inf


def test_views_of_a_training_sample_agree_in_its_table_frame():
    views = training_scans(DEMO_OBJECTS["big_sphere"], np.random.default_rng(0), 1, noise=0)[0]
    fused = np.vstack([view.to_table.apply(view.points) for view in views])
    np.testing.assert_allclose(np.linalg.norm(fused, axis=1), 25, atol=1e-4)


def wall(left, right, depth):
    corners = [[left, -999, depth], [right, -999, depth], [right, 999, depth], [left, 999, depth]]
    return Mesh(np.array(corners, dtype=float), np.array([[0, 1, 2], [0, 2, 3]]))


def read_across(solid, origins, sensor, direction=FORWARD):
    return measure(solid, origins, direction, sensor, np.random.default_rng(0))


def test_smooth_error_has_its_size_and_length_and_belongs_to_the_ray():
    solid, sensor = wall(-999, 999, 100), Sensor(warp=0.3, warp_length=10)
    origins = np.random.default_rng(0).uniform(-800, 800, (4000, 3)) * [1, 1, 0]
    errors = read_across(solid, origins, sensor) - 100
    assert errors.std() == pytest.approx(0.3, rel=0.1)
    for step, shared in (1, 0.99), (10, 0.37), (40, 0):
        beside = read_across(solid, origins + np.array([step, 0, 0]), sensor)
        assert np.corrcoef(errors, beside)[0, 1] == pytest.approx(shared, abs=0.2)
    np.testing.assert_allclose(read_across(solid, origins[:5], sensor) - 100, errors[:5])
    slanted = unit(np.array([1.0, 0, 1]))
    from_aside = read_across(solid, origins - [100, 0, 0], sensor, slanted)
    assert abs(np.corrcoef(errors, from_aside)[0, 1]) < 0.25


@pytest.mark.parametrize(("slant", "is_read"), [(77, True), (79, False)])
def test_steep_surfaces_give_no_reading(slant, is_read):
    tilted = Placed(wall(-99, 99, 0), Pose(rotation_about(np.eye(3)[1], slant), 300 * FORWARD))
    assert np.isnan(read_across(tilted, np.zeros(3), ROUGH)[0]) != is_read


def test_a_spot_on_an_edge_reads_between_the_surfaces():
    near, sensor = wall(-50, 0, 100), Sensor(spot=0.5, trail=3)
    origins = np.outer([-0.3, -0.1, 0.1, 0.3], [1, 0, 0])
    step = read_across(Group([near, wall(-50, 50, 110)]), origins, sensor)
    assert step[[0, 3]] == pytest.approx([100, 110])
    assert 101 < step[1] < 105 < step[2] < 109
    outline = read_across(near, origins, sensor)
    assert outline[0] == pytest.approx(100)
    assert 100.3 < outline[1] < 103
    assert np.isinf(outline[2:]).all()


def test_a_rough_view_errs_as_stated_and_does_not_say_so():
    sphere, rng = DEMO_OBJECTS["big_sphere"], np.random.default_rng(0)
    errors = []
    for _ in range(20):
        scan = scan_view(sphere, rng, sensor=ROUGH)
        assert (scan.noise, scan.clear, scan.invalid) == (None, None, None)
        true, _ = cast(Placed(sphere, scan.to_table.inverse()), 0, unit(scan.points))
        errors.append(scan.ranges_to(scan.points) - true)
    assert np.concatenate(errors).std() == pytest.approx(np.hypot(0.3, 0.3), rel=0.15)
