"""The tests of rays and of the outline, on a brick whose true pose is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from beliefscan.compute.geometry.pose import rotation_about, unit
from beliefscan.compute.recognition.assumptions import OUTLINE_SHORTFALL, SIDEWAYS_ERROR
from beliefscan.compute.recognition.displacements import MEASURED, OFFSET
from beliefscan.compute.recognition.outline import compare_outline
from beliefscan.compute.recognition.rays import (
    AGREES,
    DISAGREES,
    GAIN,
    NORMAL,
    POINT,
    RESIDUAL,
    cast_rays,
    connected,
)
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.simulation import scan_view

CORNER_ON = rotation_about(np.array([1.0, -1, 0.2]), 130)
SENSOR, MODEL_SIGMA = SensorModel(0.1, 0.0), 0.1


@pytest.fixture
def shape(free_forms):
    return free_forms["brick"].shape


@pytest.fixture
def scan(meshes, rng):
    return scan_view(meshes["brick"], rng, noise=SENSOR.noise, rotation=CORNER_ON)


@pytest.fixture
def face_on(meshes, rng):
    return scan_view(meshes["brick"], rng, noise=SENSOR.noise, rotation=np.eye(3))


def placed(scan, shape):
    prepared = PreparedScan(scan)
    return prepared, shape.frame.inverse() @ scan.to_table @ prepared.frame


def cast(scan, shape):
    """The tests, and each ray's end and direction in the model's frame."""
    prepared, pose = placed(scan, shape)
    tests = cast_rays(prepared, shape.surfaces[0], pose.packed(), SENSOR, MODEL_SIGMA)
    return tests, pose.apply(prepared.rays[:, :3]), pose.rotate(prepared.rays[:, 3:])


def outline_of(scan, shape):
    prepared, pose = placed(scan, shape)
    surface = shape.surfaces[0]
    return compare_outline(prepared, surface, pose.packed(), shape.bounds, SENSOR, MODEL_SIGMA)


def in_middle(scan, radius=8):
    return np.hypot(*scan.points[:, :2].T) < radius


def test_hits_that_agree_match_the_slab_method(scan, shape):
    tests, ends, rays = cast(scan, shape)
    entries = ((shape.bounds[:, None] - ends) / rays).min(axis=0)
    normals = -np.eye(3)[entries.argmax(axis=1)] * np.sign(rays)
    beyond, cosines = entries.max(axis=1), -np.vecdot(normals, rays)
    assert (tests.outcomes == AGREES).all()
    assert not tests.passes.any()
    table, close = tests.table, np.testing.assert_allclose
    close(table[:, POINT : POINT + 3], ends + beyond[:, None] * rays, atol=1e-3)
    close(table[:, NORMAL : NORMAL + 3], normals, atol=1e-4)
    close(table[:, RESIDUAL], beyond * cosines, atol=1e-3)
    close(table[:, GAIN] ** 2, cosines**2 + SIDEWAYS_ERROR**2 * (1 - cosines**2), atol=1e-4)


@pytest.mark.parametrize("height", [3, -3])
def test_a_bump_or_a_dent_disagrees_by_its_height(face_on, shape, height):
    is_changed = in_middle(face_on)
    points = face_on.points - height * is_changed[:, None] * unit(face_on.points)
    tests, _, _ = cast(replace(face_on, points=points), shape)
    disagrees = tests.outcomes == DISAGREES
    assert disagrees.sum() == is_changed.sum()
    assert tests.table[disagrees, RESIDUAL] == pytest.approx(height, abs=0.4)
    np.testing.assert_array_equal(tests.passes, disagrees & (height < 0))


def test_only_clear_rays_that_cross_the_surface_disagree(face_on, shape):
    is_hole = in_middle(face_on)
    through = 2 * face_on.points[is_hole]
    clear = np.vstack([through, through + 200 * np.eye(3)[0], through / 4])
    holed = replace(face_on.select(~is_hole), clear=clear)
    tests, _, _ = cast(holed, shape)
    crossing, beside, short = tests.outcomes[len(holed.points) :].reshape(3, -1)
    assert (crossing == DISAGREES).all()
    assert (beside == AGREES).all()
    assert (short == AGREES).all()
    assert (tests.table[tests.outcomes == DISAGREES, RESIDUAL] < -1).all()


def test_with_no_rays_a_residual_is_the_distance_to_the_surface(scan, shape):
    tests, ends, _ = cast(Scan(scan.points, to_table=scan.to_table), shape)
    outside = np.maximum(shape.bounds[0] - ends, ends - shape.bounds[1])
    distances = np.linalg.norm(np.maximum(outside, 0), axis=1) + np.minimum(outside.max(axis=1), 0)
    np.testing.assert_allclose(tests.table[:, RESIDUAL], distances, atol=1e-3)


@pytest.mark.parametrize("reach", [0.1, 4, 6, 8, 100])
def test_groups_are_the_components_of_the_graph_of_near_points(rng, reach):
    points = rng.random((300, 3)) * [30, 80, 50]
    count, expected = connected_components(cdist(points, points) < reach)
    labels = connected(points, reach)
    assert set(labels) == set(range(count))
    np.testing.assert_array_equal(labels[:, None] == labels, expected[:, None] == expected)


def test_the_outline_measures_how_far_the_corners_reach_past_each_plane(scan, shape):
    prepared, pose = placed(scan, shape)
    planes, corners = prepared.outline, pose.inverse().apply(shape.surfaces[0].hull)
    reaches = (corners @ planes[:, :3].T).max(axis=0) - planes[:, 3]
    assert ((reaches > -0.1) & (reaches < 2 * prepared.pitch)).all()
    outline = outline_of(scan, shape)
    mean = outline.sums[0, OFFSET, MEASURED] / outline.sums[0, OFFSET, OFFSET]
    assert mean == pytest.approx(np.mean(OUTLINE_SHORTFALL * planes[:, 4] - reaches), abs=0.25)
    assert outline.log_priors[0].argmax() == 0
    assert outline.gap_share < 0.01


def test_hits_that_stop_short_may_be_hidden_but_those_that_go_beyond_are_not(scan, box, shape, rng):
    whole = outline_of(scan, shape)
    cut = outline_of(scan.select(scan.points[:, 0] < 10), shape)
    larger = scan_view(box((74, 54, 38)), rng, noise=SENSOR.noise, rotation=CORNER_ON)
    misfits = [one.sums[:, MEASURED, MEASURED] for one in (whole, cut)]
    assert misfits[1][0] > 20 * max(misfits[0][0], misfits[1][1])
    for outline in (cut, outline_of(larger, shape)):
        own, unrelated = outline.log_priors
        assert (own[1:] < unrelated[1:] - 1).all()


def test_missing_readings_are_a_gap_unless_every_ray_is_accounted_for(face_on, shape):
    is_hole = in_middle(face_on, 14)
    holed = face_on.select(~is_hole)
    outline = outline_of(holed, shape)
    gaps = shape.frame.apply(shape.surfaces[0].samples[outline.is_gap, :3])
    assert 0.5 * is_hole.mean() < outline.gap_share < is_hole.mean()
    assert np.linalg.norm(gaps - (0, 0, -14), axis=1).max() < 14
    accounted = replace(holed, clear=np.empty((0, 3)), invalid=face_on.points[is_hole])
    assert not outline_of(accounted, shape).is_gap.any()
