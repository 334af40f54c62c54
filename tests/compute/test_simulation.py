import numpy as np
import pytest

from beliefscan.compute.geometry.pose import Pose, random_rotation, unit
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.simulation import (
    DEMO_OBJECTS,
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
