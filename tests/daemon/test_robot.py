import json
import tomllib
from itertools import takewhile
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import tomlkit
from scipy.spatial.transform import Rotation

from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.rig.robot import DOWNWARD, makers_angles, rotation_from
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.daemon.config import Config
from beliefscan.daemon.operations.robot import Sharpening, pose_of, with_picks
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.protocol import commands, events
from beliefscan.protocol.points import pack_scan
from benchmarks.blocks import milled
from tests.daemon.harness import cli

X, Y, Z = np.eye(3)
BRACKET = milled(((0, 44), (0, 32), (0, 24)), [((8, 44), (8, 32), (6, 24))])
GRIP = np.array([24.0, 4, 24])
ROBOT = Pose(rotation_about([0.02, -0.01, 1], 117), np.array([612.0, -188, 95]))  # from the rig's
MARKS = np.array([[40.0, 0, 0], [0, 40, 0], [-40, 0, 0], [0, -40, 0]])


@pytest.fixture(scope="module")
def bracket():
    return learn_object("bracket", BRACKET)


@pytest.fixture
def emulated(cleanup, state, bracket):
    LibraryFile(state / "library.db").add(bracket, BRACKET)
    return cleanup.enter_context(EmulatedRig(BRACKET, seed=1))


@pytest.fixture
def calibrate(state):
    config = state / "rig.toml"
    config.write_text('name = "cell"  # kept\n')

    def calibrate(points, *options, exit_code=0):
        (state / "points.toml").write_text(tomlkit.dumps({"point": points}))
        words = "--robot", state / "points.toml", "--config", config, "--state", state
        return cli("calibrate", *words, *options, exit_code=exit_code)

    return calibrate


def saved(state):
    return tomllib.loads((state / "rig.toml").read_text())


def touched(places=MARKS, error=0.0):
    rng = np.random.default_rng(0)
    return [
        {"table": mark.tolist(), "robot": (ROBOT.apply(place) + rng.normal(0, error, 3)).tolist()}
        for mark, place in zip(MARKS, places, strict=False)
    ]


def as_the_robot_finds_it(emulated):
    """The part's true pose, with the table wherever it truly is."""
    turn, tilt, *_ = emulated.true_position
    return ROBOT @ emulated.settings.geometry.table_pose(turn, tilt) @ emulated.world.part.pose


def put_down(emulated, rng):
    emulated.place(BRACKET, rotation_about(Z, rng.uniform(0, 360)))
    emulated.nudge(*rng.uniform(-7, 7, 2))


def degrees_between(one, other):
    return np.degrees(Rotation.from_matrix(one.T @ other).magnitude())


def test_a_part_at_a_random_pose_is_picked_after_calibrating_from_touched_points(
    emulated, calibrate, serve, connect, state
):
    report = json.loads(calibrate(touched(error=0.05), "--json").stdout)
    assert 0.01 < report["residual"] < 0.2
    assert "# kept" in (state / "rig.toml").read_text()
    cli("library", "pick", "bracket", "top", "--at", ",".join(map(str, GRIP)), "--state", state)
    serve(emulated, **saved(state))
    rig, rng = connect(), np.random.default_rng(0)
    for _ in range(3):
        put_down(emulated, rng)
        [pick] = rig.identify().picks
        truth = as_the_robot_finds_it(emulated)
        assert np.linalg.norm(pick.translation - truth.apply(GRIP)) < 0.5
        tool = rotation_from("kuka", pick.angles["kuka"])
        assert degrees_between(tool, truth.rotation @ DOWNWARD) < 1
        assert pick.slant < 1
        assert rig.status().at_loading


def test_a_robot_calibrates_by_putting_a_part_down_and_teaches_its_grip(
    emulated, calibrate, serve, connect, state
):
    serve(emulated, robot={"rotation": np.eye(3).tolist(), "translation": [100, 0, 0]})
    rig, rng, points = connect(), np.random.default_rng(1), []
    for _ in range(2):
        put_down(emulated, rng)
        verdict, truth = rig.identify(), as_the_robot_finds_it(emulated)
        orientation = {"fanuc": makers_angles(truth.rotation)["fanuc"]}
        place = {"part": GRIP.tolist(), "robot": truth.apply(GRIP).tolist()}
        points.append({"run": verdict.run, "orientation": orientation, **place})
    calibrate(points)
    found = pose_of(msgspec.convert(saved(state), Config).robot)
    assert np.linalg.norm(found.apply(MARKS) - ROBOT.apply(MARKS), axis=1).max() < 0.5

    tool = Pose(translation=100 * X) @ emulated.world.part.pose @ Pose(DOWNWARD, GRIP)
    at, turned = (
        ",".join(map(str, three))
        for three in (tool.translation, makers_angles(tool.rotation)["ur"])
    )
    words = f"--at={at}", f"--orientation=ur={turned}", "--run", verdict.run, "--state", state
    cli("library", "pick", "bracket", "top", *words)
    taught = LibraryFile(state / "library.db").entry("bracket").picks["top"]
    np.testing.assert_allclose(taught.translation, GRIP, atol=0.3)
    assert "did not identify" in cli("library", "pick", "block", "top", *words, exit_code=2).stderr

    emulated.place(DEMO_OBJECTS["block"])
    points[0]["run"] = rig.identify().run
    assert "symmetric" in calibrate(points, exit_code=2).stderr
    rig.move(turn=30)
    assert "not there now" in calibrate(touched(), exit_code=2).stderr


@pytest.mark.parametrize(
    ("points", "exit_code", "cause"),
    [
        (touched(MARKS[:2]), 2, "three or more"),
        ([], 2, "three or more"),
        (touched(MARKS * (1, -1, 1)), 2, "upside down"),
        (touched(MARKS + np.outer([0, 0, 3, 0], X)), 1, "Point 3 misses"),
        ([{"robot": [1, 2, 3]}], 2, "give `table`"),
        ([{"robot": [1, 2], "table": [0, 0, 0]}], 2, "point[0].robot"),
    ],
)
def test_doubtful_points_save_nothing(calibrate, state, points, exit_code, cause):
    assert cause in calibrate(points, exit_code=exit_code).stderr
    assert "robot" not in saved(state)


def test_a_check_notices_that_the_robot_has_shifted(calibrate, state):
    calibrate(touched())
    before = saved(state)
    calibrate(touched(), "--check")
    calibrate(touched(MARKS + X), "--check", exit_code=1)
    assert saved(state) == before


def test_a_pose_is_for_where_the_table_stands_even_if_the_run_did_not_move_it(
    emulated, serve, connect
):
    serve(emulated, robot={"rotation": ROBOT.rotation.tolist(), "translation": [612, -188, 95]})
    rig = connect()
    rig.move(turn=70, tilt=20)
    rig.start()
    rng = np.random.default_rng(0)
    for _ in range(3):
        scan = scan_view(emulated.world.part, rng, noise=0.2)
        to_table = scan.to_table.rotation, scan.to_table.translation
        rig.call(
            commands.Submit(scan=pack_scan(scan.points, origin=scan.origin, to_table=to_table))
        )
    pose = pose_of(rig.finish().pose)
    assert emulated.true_position[:2] == pytest.approx((70, 20), abs=0.01)
    np.testing.assert_allclose(
        pose.apply(GRIP), as_the_robot_finds_it(emulated).apply(GRIP), atol=0.5
    )


def test_with_no_loading_position_set_the_table_goes_level(rig, emulated, state):
    rig.move(turn=70, tilt=20, x=5)
    assert not rig.status().at_loading
    cli("jog", "--loading", "--state", state)
    assert emulated.true_position[:3] == pytest.approx((0, 0, 5), abs=0.01)


def test_a_symmetric_part_is_picked_from_above_and_turned_as_asked(rig, emulated, state):
    block = DEMO_OBJECTS["block"]
    LibraryFile(state / "library.db").add(
        learn_object("block", mesh := block.mesh(24).moved(Pose(translation=30 * X))),
        mesh,
        replace=True,
    )
    cli("library", "pick", "block", "1", "--at", f"35,0,{block.size[2]}", "--state", state)
    emulated.place(block, rotation_about(X, 180))
    for yaw, side in (10, 5), (170, -5):
        [pick] = rig.identify(orientation=commands.Orientation(kuka=(yaw, 0, 180))).picks
        np.testing.assert_allclose(pick.translation, [side, 0, 2 * block.size[2]], atol=0.5)


@pytest.mark.parametrize(
    ("log_odds", "turn", "doubtful"), [(-1, 0, ["end"]), (-9, 0.1, []), (-9, 1, ["end"])]
)
def test_a_pick_that_a_rival_or_a_loose_pose_would_move_is_left_out(log_odds, turn, doubtful):
    level = np.eye(3).tolist()
    symmetry = events.Symmetry([level], [], [0, 0, 0])
    pose = events.ObjectPose("table", level, [0, 0, 0], np.diag([0] * 5 + [turn**2]), symmetry)
    verdict = events.Verdict(
        run=1, object="a", confidence=1, views=1, pose=pose, reason="identified"
    )
    rivals = [(Pose(rotation_about(Z, 1.5)), log_odds)]
    evidence = SimpleNamespace(pose=SimpleNamespace(pose=Pose(), rivals=rivals))
    picks = {name: commands.Placement(level, (x, 0, 0)) for name, x in (("hub", 0), ("end", 90))}
    verdict = with_picks(verdict, evidence, picks, None, 0.99, 0.2)
    assert verdict.doubtful_picks == doubtful
    assert {pick.name for pick in verdict.picks} == picks.keys() - doubtful


@pytest.mark.parametrize(
    ("sigmas", "views"), [([0.1], 1), ([0.9, 0.5, 0.15], 3), ([0.6] * 9, 3), ([None] * 9, 3)]
)
def test_a_run_looks_on_for_its_picks_while_that_helps(sigmas, views):
    sharpening = Sharpening(0.2)
    verdicts = (
        SimpleNamespace(picks=[SimpleNamespace(sigma=one)] * bool(one), doubtful_picks=not one)
        for one in sigmas
    )
    assert 1 + len(list(takewhile(sharpening.wants_more, verdicts))) == views
