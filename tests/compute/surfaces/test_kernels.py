"""The verifier's kernels against plain NumPy."""

import numpy as np
from scipy.spatial.transform import Rotation

from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.matching.search import BY_VIEWS, distinct, search
from beliefscan.compute.matching.steps import pose_numbers
from beliefscan.compute.scans.free_space import KNOWN, NEAR_V, PIXEL, SHAPE, map_free_space
from beliefscan.compute.scans.prepared import prepare
from beliefscan.compute.simulation import scan_view
from beliefscan.compute.surfaces.verification import as_pose, fit_sheet

BRICK = 2
HALF_SIZE = np.array([32, 22, 14])


def height_above_brick(points):
    beyond = np.abs(points) - HALF_SIZE
    return np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(None, 0)


def corner_view(meshes, rng, noise):
    turn = rotation_about(np.array([1.0, -1, 0.2]), 50)
    scan = scan_view(meshes["brick"], rng, noise=noise, rotation=turn)
    sight = prepare(scan)
    return sight, scan.to_table @ sight.frame


def test_gaps_are_distances_from_the_surface(meshes, index, rng):
    sight, truth = corner_view(meshes, rng, noise=0.3)
    fit = fit_sheet(sight, index.sheets[BRICK], 0, 0.1, pose_numbers([truth]), True, final=True)
    errors = np.abs(fit.gaps - height_above_brick(as_pose(fit.poses[0]).apply(fit.hits)))
    assert np.quantile(errors, 0.9) < 1e-3
    assert errors.max() < 1


def test_search_and_polish_draw_a_rough_guess_onto_the_surface(meshes, index, rng):
    sight, truth = corner_view(meshes, rng, noise=0.02)
    guess = truth @ Pose(rotation_about(np.array([1.0, 2, 0]), 15), np.array([4.0, -3, 3]))
    [found] = search(sight, [index.sheets[BRICK]], [pose_numbers([guess])], BY_VIEWS, 1.0)
    assert np.abs(height_above_brick(as_pose(found.poses[0]).apply(sight.probes))).mean() < 0.3
    fit = fit_sheet(sight, index.sheets[BRICK], 0, 0.1, found.poses, True, final=True)
    assert np.abs(as_pose(fit.poses[0]).apply(fit.hits) - truth.apply(fit.hits)).max() < 0.03
    assert fit.intrusion < 0.005


def test_each_pixel_holds_its_nearest_hit(rng):
    hits = np.column_stack([rng.uniform(-20, 20, (60, 2)), np.zeros(60)])
    space = map_free_space(hits, None, None, 0.0, 1.0)
    shape, pixel = space.gauges[SHAPE : SHAPE + 2].astype(int), space.gauges[PIXEL]
    centers = space.gauges[:2] + pixel * (np.indices(shape).reshape(2, -1).T + 0.5)
    held = np.linalg.norm(space.pixels.reshape(-1, 4)[:, : NEAR_V + 1] - centers, axis=1)
    nearest = np.linalg.norm(centers[:, None] - hits[:, :2], axis=2).min(axis=1)
    assert np.mean(held - nearest > pixel) < 0.01


def test_only_clear_rays_show_empty_space():
    grid = np.column_stack([np.indices((30, 30)).reshape(2, -1).T - 14.5, np.zeros(900)])
    is_hit = np.abs(grid).max(axis=1) < 8
    all_round, one_side, none = (
        map_free_space(grid[is_hit], grid[~is_hit & chosen], None, 0.0, 1.0)
        for chosen in (True, grid[:, 0] > 8, False)
    )
    assert all_round.enclosure > 0.95
    assert 0.1 < one_side.enclosure < 0.4
    assert not none.pixels[KNOWN::4].any()


def test_distinct_keeps_the_first_of_each_cluster(rng):
    turns = Rotation.random(6, rng=rng)[[0, 1, 0, 2, 1, 3, 3]].as_matrix()
    poses = pose_numbers([Pose(turn, rng.normal(0, 0.1, 3)) for turn in turns])
    assert distinct(poses, 30.0, 0.1).tolist() == [0, 1, 3, 5]
    assert distinct(poses, 30.0, 0.1, 2).tolist() == [0, 1]
