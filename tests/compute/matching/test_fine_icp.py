from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import Pose, rotation_about, unit
from beliefscan.compute.matching.fine_icp import fine_icp, fit_points
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.simulation import scan_view

CORNER_ON = rotation_about(np.array([1.0, -1, 0.2]), 130)
REACH = 0.5


def starts_around(pose, rng):
    """Eight packed poses that are off by 5 degrees and 2 mm."""
    errors = [Pose(rotation_about(a, 5), 2 * b) for a, b in unit(rng.normal(size=(8, 2, 3)))]
    return np.array([(error @ pose).packed() for error in errors])


def worst_gap(poses, truth, points):
    gaps = [Pose.unpack(pose).apply(points) - truth.apply(points) for pose in poses]
    return np.linalg.norm(gaps, axis=2).max()


@pytest.mark.parametrize("has_rays", [True, False])
@pytest.mark.parametrize("strays", [0, 0.2])
def test_a_pose_is_recovered_and_the_cost_counts_the_misses(
    meshes, free_forms, rng, has_rays, strays
):
    scan = scan_view(meshes["bracket"], rng, noise=0.05, rotation=CORNER_ON)
    is_stray = rng.random(len(scan.points)) < strays
    throws = rng.uniform(5, 20, len(is_stray)) * is_stray
    points = scan.points - throws[:, None] * unit(scan.points)
    prepared = PreparedScan(replace(scan, points=points, origin=scan.origin if has_rays else None))
    shape = free_forms["bracket"].shape
    truth = shape.frame.inverse() @ scan.to_table @ prepared.frame
    starts = starts_around(truth, rng)
    given = starts.copy()
    poses, costs = fine_icp(prepared, shape.surfaces[0], starts, REACH, len(points), 5)
    assert worst_gap(poses, truth, prepared.hits[:, :3]) < 0.1
    assert costs == pytest.approx(is_stray.mean(), abs=0.03)
    np.testing.assert_array_equal(starts, given)
    rotations = poses[:, :9].reshape(-1, 3, 3)
    assert np.abs(rotations @ rotations.mT - np.eye(3)).max() < 1e-4


def test_a_plane_does_not_slide(meshes, free_forms, rng):
    scan = scan_view(meshes["plate"], rng, noise=0.05, rotation=np.eye(3))
    prepared = PreparedScan(scan.select(np.abs(scan.points[:, :2]).max(axis=1) < 25))
    shape = free_forms["plate"].shape
    truth = shape.frame.inverse() @ scan.to_table @ prepared.frame
    start = truth @ Pose(translation=np.array([0, 0, -1.0]))
    poses, _ = fine_icp(prepared, shape.surfaces[0], start.packed(), REACH, 200, 3)
    assert worst_gap(poses, truth, prepared.hits[:, :3]) < 0.1


def test_points_all_round_are_laid_on_the_surface(free_forms, rng):
    [surface] = free_forms["brick"].shape.surfaces
    points = surface.samples[:203, :3]
    poses = fit_points(points, surface, starts_around(Pose(), rng), REACH)
    assert worst_gap(poses, Pose(), points) < 0.05
