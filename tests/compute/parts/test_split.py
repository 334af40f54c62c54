from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute import Scan, fit_parts, fit_superellipsoid
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, random_rotation, rotation_about, unit
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.parts.split import MAX_PARTS
from beliefscan.compute.scans.outside import outer_points
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, scan_view
from benchmarks.blocks import milled
from benchmarks.toys import HEAD, USUAL, Toy

TOY = Toy(USUAL)
FACING = rotation_about(np.array([1, 0, 0]), -100)


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def solid(size, shape, center=(0, 0, 0)):
    return Superellipsoid(np.array(size, float), np.array(shape), center=np.array(center, float))


def test_each_part_of_a_toy_gets_its_own_points_and_shape(rng):
    scan = scan_view(TOY.solid, rng, rotation=FACING, noise=0.3)
    parts, owners = fit_parts(scan), TOY.owners(scan)
    found = [np.bincount(owners[part.hits]).argmax() for part in parts]
    assert sorted(found) == list(range(6))
    for number, part in zip(found, parts, strict=True):
        assert (owners[part.hits] == number).mean() > 0.85
        truth = TOY.shapes[number].moved(scan.to_table.inverse())
        assert np.linalg.norm(part.center - truth.center) < 4
    np.testing.assert_allclose(np.sort(parts[0].size), np.sort(HEAD.size), atol=1.5)
    np.testing.assert_allclose(np.sort(np.abs(parts[0].taper)), [0.18, 0.22], atol=0.05)


@pytest.mark.parametrize("name", DEMO_OBJECTS)
def test_a_superellipsoid_stays_whole_despite_strays(name, rng):
    scan = scan_view(DEMO_OBJECTS[name], rng)
    [part] = fit_parts(scan)
    np.testing.assert_allclose(part.size, fit_superellipsoid(scan).size)
    assert len(part.hits) == len(scan.points)
    thrown = (rng.random(len(scan.points)) < 0.2) * rng.uniform(-25, 25, len(scan.points))
    assert (
        len(fit_parts(replace(scan, points=scan.points + unit(scan.points) * thrown[:, None]))) == 1
    )


def test_a_convex_body_of_another_shape_stays_whole(rng):
    corners = 30 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1.0]])
    pyramid = Mesh(corners, np.array([[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]]))
    assert [len(fit_parts(scan_view(pyramid, rng, noise=0.1))) for _ in range(5)] == [1] * 5


def test_a_thin_stem_survives(rng):
    lolly = Group([solid((25, 25, 25), (1, 1)), solid((2, 2, 25), (0.1, 1), (0, 0, -45))])
    _, stem = fit_parts(scan_view(lolly, rng, rotation=FACING, noise=0.3))
    assert len(stem.hits) > 30
    assert stem.size.min() < 3 < 15 < stem.size.max()


def test_both_walls_of_a_cup_are_one_part(rng):
    can = solid((30, 30, 35), (0.1, 1)).mesh(24)
    cup = Mesh(can.vertices, can.faces[can.triangles[:, :, 2].max(axis=1) < 30])
    [part] = fit_parts(scan_view(cup, rng, rotation=rotation_about(np.eye(3)[0], 130), noise=0.3))
    assert np.isclose(part.size, 30, atol=1).sum() >= 2


def test_a_part_in_front_makes_no_false_outline(rng):
    behind, front = solid((25, 25, 25), (1, 1)), solid((14, 40, 6), (0.1, 0.1), (22, 0, -50))
    parts = fit_parts(scan_view(Group([behind, front]), rng, rotation=np.eye(3), noise=0.3))
    ball = max(parts, key=lambda part: part.center[2])
    assert len(parts) == 2
    assert np.abs(ball.radial_gap(ball.center + 25 * np.eye(3))).max() < 1


def test_a_fused_cloud_shows_every_part(rng):
    views = [scan_view(TOY.solid, rng, noise=0.3) for _ in range(8)]
    parts = fit_parts(Scan(np.vstack([view.to_table.apply(view.points) for view in views])))
    assert len(parts) == 6
    for shape in TOY.shapes:
        assert min(np.linalg.norm(part.center - shape.center) for part in parts) < 2


@pytest.mark.parametrize("scale", [1e-3, 40])
def test_neither_units_nor_frame_nor_order_matter(scale, rng):
    scan = scan_view(TOY.solid, rng, rotation=FACING)
    other = Scan(scale * rng.permutation(scan.points), scan.origin).moved(
        Pose(random_rotation(rng))
    )
    counts = [sorted(len(part.hits) for part in fit_parts(one)) for one in (scan, other)]
    np.testing.assert_allclose(*counts, atol=5)


def test_every_point_of_a_large_scan_has_at_most_one_part(rng):
    scan = scan_view(TOY.solid, rng, rotation=FACING, pitch=0.6, noise=0.3)
    parts, owners = fit_parts(scan), TOY.owners(scan)
    hits = np.concatenate([part.hits for part in parts])
    assert len(set(hits)) == len(hits) > 0.98 * len(scan.points)
    assert all(np.bincount(owners[part.hits]).max() > 0.8 * len(part.hits) for part in parts)


def test_a_heap_of_identical_points_is_no_part(rng):
    scan = scan_view(TOY.solid, rng, rotation=FACING)
    heap = np.tile([60.0, 0.0, 380.0], (200, 1))
    parts = fit_parts(replace(scan, points=np.vstack([scan.points, heap])))
    assert [part.hits.max() < len(scan.points) for part in parts] == [True] * 6


def test_clutter_gives_a_bounded_number_of_parts(rng):
    blobs = rng.uniform(-100, 100, (60, 1, 3)) + rng.normal(size=(60, 50, 3))
    assert len(fit_parts(Scan(blobs.reshape(-1, 3)))) <= MAX_PARTS


@pytest.mark.parametrize(("count", "depth", "cause"), [(5, 1, "too few"), (200, 0, "one plane")])
def test_points_that_show_no_solid_are_refused(count, depth, cause, rng):
    with pytest.raises(InputError, match=cause):
        fit_parts(Scan(rng.random((count, 3)) * [1, 1, depth]))


def block(*ranges):
    return milled(ranges, [])


def test_a_thin_top_and_its_legs_are_parts_of_their_true_sizes():
    corners = [(x, y) for x in (-70, 70) for y in (-42, 42)]
    legs = [block((x - 3, x + 3), (y - 3, y + 3), (0, 70)) for x, y in corners]
    table = Mesh.joined([block((-80, 80), (-50, 50), (70, 78)), *legs])
    top, *others = (np.sort(part.size) for part in fit_parts(Scan(outer_points(table, 20_000))))
    np.testing.assert_allclose(top, [4, 50, 80], atol=0.3)
    np.testing.assert_allclose(others, [[3, 3, 35]] * 4, rtol=0.12)


def test_a_mesh_gives_only_its_outer_faces():
    ribs = [block((x, x + 0.2), (-15, 15), (-9, 9)) for x in range(-25, 26, 5)]
    points = outer_points(Mesh.joined([block((-30, 30), (-20, 20), (-12, 12)), *ribs]), 4000)
    assert len(points) == pytest.approx(4000, rel=0.1)
    np.testing.assert_allclose(np.abs(points / [30, 20, 12]).max(axis=1), 1)


def test_a_mug_ends_at_its_rim_and_its_height_is_in_doubt(rng):
    walls = [solid((radius, radius, 80), (0.1, 1)).mesh(48) for radius in (40, 38)]
    mug = Mesh.joined(
        [Mesh(w.vertices, w.faces[w.triangles[:, :, 2].max(axis=1) < 1]) for w in walls]
    )
    bumpy = replace(mug, vertices=mug.vertices + 0.5 * np.sin(mug.vertices[:, ::-1] / 9))
    scans = [
        Scan(outer_points(bumpy, 4000)),
        *(scan_view(bumpy, rng, noise=0.2) for _ in range(12)),
    ]
    mains = [fit_parts(scan)[0] for scan in scans]
    assert max(part.size.max() for part in mains) < 58
    height = np.abs(mains[0].rotation[2]).argmax()
    assert mains[0].size[height] == pytest.approx(40, abs=2)
    assert mains[0].covariance[height, height] > 5**2
