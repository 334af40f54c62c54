from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.scans.registration import align, fuse
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view, training_scans


def views_of(name, angles, noise, seed=0):
    rng = np.random.default_rng(seed)
    tilt = rotation_about([1, 0, 0], 50)
    turns = [tilt @ rotation_about([0, 0, 1], angle) for angle in angles]
    return [scan_view(DEMO_OBJECTS[name], rng, pitch=1, noise=noise, rotation=t) for t in turns]


def shifted(scan, pose):
    return replace(scan, to_table=pose @ scan.to_table)


def error(scan, truth):
    gaps = scan.to_table.apply(scan.points) - truth.to_table.apply(truth.points)
    return np.linalg.norm(gaps, axis=1).mean()


@pytest.mark.parametrize("with_rays", [True, False])
def test_wrong_stage_poses_are_mended(with_rays):
    truth = views_of("round_block", [20, 50, 80], noise=0.05)
    starts = [
        truth[0],
        shifted(truth[1], Pose(rotation_about([1, 2, 0], 3), np.array([2, 0, -2]))),
        shifted(truth[2], Pose(rotation_about([0, 1, 3], -3), np.array([0, 2, 2]))),
    ]
    if not with_rays:
        starts = [replace(scan, origin=None) for scan in starts]
    assert max(map(error, align(starts), truth)) < 0.15


@pytest.mark.parametrize("name", DEMO_OBJECTS)
def test_right_poses_are_left_alone_in_noisy_views_that_hardly_overlap(name):
    for scans in training_scans(DEMO_OBJECTS[name], np.random.default_rng(1), samples=4):
        assert max(map(error, align(scans), scans)) < 0.3


def test_a_sphere_is_shifted_into_place_but_not_turned():
    truth = views_of("big_sphere", [0, 40], noise=0.3)
    aligned = align([truth[0], shifted(truth[1], Pose(translation=np.array([1.0, 2, 1])))])
    radii = np.linalg.norm(fuse(aligned[1:]).points, axis=1)
    assert np.abs(radii - 25).mean() < 0.25
    assert error(aligned[1], truth[1]) < 1


def test_fusing_keeps_every_point_and_copes_with_an_empty_view():
    views = views_of("big_sphere", [0, 180], noise=0)
    fused = fuse([*views, views[0].select(np.arange(0))])
    assert len(fused.points) == sum(len(view.points) for view in views)
    np.testing.assert_allclose(np.linalg.norm(fused.points, axis=1), 25, atol=0.1)
    assert not fused.has_rays


def test_views_without_poses_are_refused():
    with pytest.raises(InputError, match="pose"):
        fuse([Scan(np.zeros((50, 3)))])
