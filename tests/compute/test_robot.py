import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose, random_rotation, rotation_about, unit
from beliefscan.compute.rig.robot import (
    DOWNWARD,
    Symmetries,
    fit_frame,
    makers_angles,
    quaternion_of,
    rotation_from,
)

X, Y, Z = np.eye(3)


def random_pose(rng):
    return Pose(random_rotation(rng), rng.normal(0, 30, 3))


def turned(axes, angles):
    return np.linalg.multi_dot(list(map(rotation_about, axes, angles)))


@pytest.mark.parametrize(
    "rotation",
    [random_rotation(np.random.default_rng(0)), np.eye(3), DOWNWARD, rotation_about(Y, 90)],
)
def test_each_makers_angles_give_the_rotation_back(rotation):
    angles = makers_angles(rotation)
    w, *vector = quaternion = quaternion_of(rotation)
    sine = np.linalg.norm(vector)
    rebuilt = [
        turned((Z, Y, X), angles["fanuc"][::-1]),
        turned((Z, Y, X), angles["kuka"]),
        turned((X, Y, Z), angles["staubli"]),
        turned((Z, Y, Z), angles["kawasaki"]),
        rotation_about(angles["ur"] if sine else X, np.degrees(np.linalg.norm(angles["ur"]))),
        rotation_about(vector if sine else X, np.degrees(2 * np.arctan2(sine, w))),
        *(rotation_from(*pair) for pair in (angles | {"quaternion": quaternion}).items()),
    ]
    np.testing.assert_allclose(rebuilt, [rotation] * len(rebuilt), atol=1e-7)


def test_three_points_fix_a_frame_unless_they_lie_in_a_line():
    truth = random_pose(np.random.default_rng(0))
    points = np.array([[30.0, 0, 0], [-20, 25, 0], [-20, -25, 0]])
    np.testing.assert_allclose(fit_frame(points, truth.apply(points)).apply(Z), truth.apply(Z))
    for poor in points[:2], points * (1, 0.1, 1), points / 1000:
        with pytest.raises(InputError, match="do not fix"):
            fit_frame(poor, truth.apply(poor))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_round", [False, True])
def test_the_nearest_symmetric_pose_is_the_one_that_a_search_finds(seed, is_round):
    rng = np.random.default_rng(seed)
    axis, across, _ = random_rotation(rng)
    flips = [np.eye(3), rotation_about(across, 180)]
    steps = np.arange(0, 360, 0.5 if is_round else 60)
    group = [rotation_about(axis, step) @ flip for step in steps for flip in flips]
    center, pose, frame = rng.normal(0, 20, 3), random_pose(rng), random_pose(rng)
    wanted = random_rotation(rng)
    axes = np.reshape([unit(axis)] * is_round, (-1, 3))
    found = Symmetries(np.array(flips if is_round else group), axes, center).nearest(
        pose, frame, wanted
    )
    every = [pose @ Pose(turn, center - turn @ center) @ frame for turn in group]
    best = min(every, key=lambda one: np.linalg.norm(one.rotation - wanted))
    np.testing.assert_allclose(found.rotation, best.rotation, atol=0.01)
    np.testing.assert_allclose(found.translation, best.translation, atol=0.5)


def test_a_ball_is_gripped_just_as_wanted():
    pose = random_pose(np.random.default_rng(0))
    ball = Symmetries(np.empty((0, 3, 3)), np.eye(3), 5 * X)
    found = ball.nearest(pose, Pose(DOWNWARD, 5 * X + 20 * Z), DOWNWARD)
    np.testing.assert_allclose(found.rotation, DOWNWARD, atol=1e-9)
    np.testing.assert_allclose(found.translation, pose.apply(5 * X) + 20 * Z)


@pytest.mark.parametrize("axes", [np.empty((0, 3)), np.eye(3)[2:], np.eye(3)])
def test_the_sigma_of_a_pick_is_that_of_picks_from_poses_drawn_at_random(axes):
    rng = np.random.default_rng(0)
    symmetries = Symmetries(np.empty((0, 3, 3)), axes, rng.normal(0, 20, 3))
    pose, frame = random_pose(rng), random_pose(rng)
    pick, root = pose @ frame, rng.normal(0, 0.1, (6, 6))
    gaps = []
    for error in rng.normal(size=(400, 6)) @ root.T:
        turn = rotation_about(error[3:], np.linalg.norm(error[3:]))
        drawn = Pose(turn @ pose.rotation, pose.translation + error[:3])
        gaps.append(symmetries.nearest(drawn, frame, pick.rotation).translation - pick.translation)
    sigma = symmetries.sigma(pose, root @ root.T, pick.translation)
    assert sigma == pytest.approx(np.sqrt(3 * np.mean(np.square(gaps))), rel=0.1)
