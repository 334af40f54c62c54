from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.scans import registration
from beliefscan.compute.scans.icp import register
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


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (Pose.inverse, "Invert"),
        (lambda pose: Pose(pose.rotation, pose.translation / 1000), "are in metres"),
        (lambda pose: Pose(pose.rotation, pose.translation * 1000), "scans in metres"),
        (lambda pose: Pose(pose.rotation, pose.translation / 25.4), "are in inches"),
        (lambda pose: Pose(pose.rotation.T, pose.translation), "transposed"),
    ],
)
@pytest.mark.parametrize("angles", [(20, 70), (20, 140, 260)])
def test_misstated_poses_are_refused_with_the_likely_cause(slip, cause, angles):
    views = views_of("block", angles, noise=0.1)
    with pytest.raises(InputError, match=f"do not meet.*{cause}"):
        align([replace(view, to_table=slip(view.to_table)) for view in views])


@pytest.mark.parametrize(("shift", "fault"), [(500, "far from"), (14, "across")])
def test_the_one_view_with_a_wrong_pose_is_named(shift, fault):
    views = views_of("block", [20, 50, 80, 110], noise=0.1)
    views[1] = shifted(views[1], Pose(rotation_about([1, 0, 0], 50), np.full(3, float(shift))))
    with pytest.raises(InputError, match=f"scan 2 of 4 lies {fault}"):
        align(views)


def test_opposite_sides_and_adjoining_tiles_need_not_overlap():
    rng = np.random.default_rng(0)
    turns = [rotation_about([1, 0, 0], angle) for angle in (0, 180)]
    sides = [scan_view(DEMO_OBJECTS["cylinder"], rng, noise=0.1, rotation=turn) for turn in turns]
    tile = Scan(rng.uniform(0, [20, 20, 0.1], (300, 3)), direction=np.array([0, 0, -1.0]))
    tiles = [replace(tile, to_table=Pose(translation=np.r_[21.0 * at, 0, 0])) for at in range(14)]
    for views in (sides, tiles):
        assert max(map(error, align(views), views)) < 0.1


def test_each_of_many_views_is_mended_against_a_few_others(monkeypatch):
    rng, sizes = np.random.default_rng(0), []
    truth = views_of("round_block", range(0, 360, 12), noise=0.05)
    starts = [truth[0], *(shifted(v, Pose(translation=rng.normal(0, 0.7, 3))) for v in truth[1:])]

    def counting(views, *more):
        sizes.append(len(views))
        return register(views, *more)

    monkeypatch.setattr(registration, "register", counting)
    assert max(map(error, align(starts), truth)) < 0.3
    assert sum(size > 5 for size in sizes) == 1
    assert max(sizes) < len(truth) / 2
