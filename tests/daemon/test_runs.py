"""Runs and teaching, through the bus."""

import shutil

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import RefusedError, commands, events
from beliefscan.protocol.points import pack_scan, unpack_points
from tests.daemon.harness import TAUGHT, cli, next_of, seen, submit_run


def test_the_rig_identifies_what_is_on_its_table(rig, emulated):
    heard = list(rig.follow(commands.Identify(plan="fixed", views=2, tag="serial 1")))
    journaled = [event for event in heard if isinstance(event, events.Journaled)]
    first, _, second, votes, verdict = journaled
    assert [event.cursor for event in journaled] == [1, 2, 3, 4, 5]
    assert (first.position["turn"], second.position["turn"]) == (0, 40)
    assert first.timings["scan"] > 5
    assert sum(first.belief.values()) + first.unknown == pytest.approx(1, abs=1e-4)
    assert votes.votes["lemon"] == 2
    assert (verdict.object, verdict.reason, verdict.tag) == ("lemon", "identified", "serial 1")
    assert verdict.simulated
    assert verdict.pose.frame == "table"
    truth = emulated.world.part.pose.translation
    np.testing.assert_allclose(verdict.pose.translation, truth, atol=1.5)
    assert not emulated.laser_is_on


def test_an_empty_table_is_called_empty(rig, emulated):
    emulated.place(None)
    assert rig.identify().reason == "empty"


def test_a_planner_drives_a_run_whose_extended_view_votes_once(rig):
    rig.start()
    rig.move(turn=90)
    sparse = rig.scan(pitch=9.0, more=True)
    whole = rig.scan(pitch=7.0)
    assert whole.view.points > sparse.view.points > 0
    assert (whole.view.view, whole.view.seq, whole.votes.views) == (1, 1, 1)
    with pytest.raises(RefusedError, match="outside its limits"):
        rig.move(tilt=170)
    assert rig.finish().views == 1


def test_poses_come_in_the_robots_frame(emulated, serve, connect):
    turn, shift = rotation_about(np.array([0, 0, 1]), 90), [500.0, 0.0, 0.0]
    serve(emulated, robot={"rotation": turn.tolist(), "translation": shift})
    pose = connect().identify(views=1).pose
    assert pose.frame == "robot"
    truth = turn @ emulated.world.part.pose.translation + shift
    np.testing.assert_allclose(pose.translation, truth, atol=2)


@pytest.mark.parametrize("method", ["default", "thesis"])
def test_submitted_scans_are_recognised(client, method):
    assert submit_run(client, "block", method=method).views == 2
    assert next_of(client, events.View).best == "block"


def test_bad_scans_are_refused_and_the_run_goes_on(client):
    client.start()
    cloud = unpack_points(seen("lemon").points)
    for scan, complaint in [
        (pack_scan([]), "no finite point"),
        (pack_scan(cloud * np.nan), "no finite point"),
        (pack_scan(cloud / 1000), "metres"),
        (pack_scan(cloud * 1e20), "10 km"),
        (commands.Points(bytes(100)), "whole points"),
        (pack_scan(cloud, direction=(0, 0, 0)), "zero"),
    ]:
        with pytest.raises(RefusedError, match=complaint):
            client.call(commands.Submit(scan=scan))
    assert client.submit(cloud[:4]).view.cause == "too_little_data"
    assert client.submit(cloud * [1, 1, 0] + [0, 0, 400]).view.state == "undetermined"
    assert client.finish().object is None


def test_rays_from_another_placement_do_not_extend_a_view(client):
    cloud, here = unpack_points(seen("lemon").points), (np.eye(3), [0, 0, 0])
    client.start()
    first = client.call(commands.Submit(scan=pack_scan(cloud, to_table=here), more=True))
    with pytest.raises(RefusedError, match="to_table"):
        client.submit(cloud, to_table=(rotation_about(np.array([0, 0, 1]), 40), [0, 0, 0]))
    assert client.submit(cloud, to_table=here).view.points == 2 * first.view.points


@pytest.mark.parametrize("kind", ["clear", "invalid"])
def test_a_run_cannot_fill_the_memory_even_with_rays_that_hit_nothing(client, monkeypatch, kind):
    monkeypatch.setattr("beliefscan.daemon.service.work.run.MOST_RAYS", 900)
    ends = np.random.default_rng(0).uniform(-50, 50, (500, 3))
    client.start()
    client.submit(ends[:5], origin=[0, 0, 200], **{kind: ends})
    with pytest.raises(RefusedError, match="at most 900 rays"):
        client.submit(ends[:5], origin=[0, 0, 200], **{kind: ends})
    assert client.finish().views == 1


def test_priors_can_change_within_a_run(client):
    with pytest.raises(RefusedError, match="lemmon"):
        client.start(priors={"lemmon": 1})
    client.start()
    assert client.call(commands.Submit(scan=seen("lemon"))).votes.best == "lemon"
    votes = client.call(commands.SetPriors(priors={"lemon": 0, "block": np.float32(1)})).votes
    assert (votes.views, votes.belief["lemon"]) == (1, pytest.approx(0))


def test_steps_need_a_run_and_moves_a_rig(client):
    with pytest.raises(RefusedError, match="Send `start` first"):
        client.finish()
    with pytest.raises(RefusedError, match="drives no rig"):
        client.identify()


def test_a_run_keeps_its_library_and_the_next_gets_the_new_one(client, state):
    client.start()
    LibraryFile(state / "library.db").remove("lemon")
    assert client.call(commands.Submit(scan=seen("lemon"))).view.best == "lemon"
    client.finish()
    assert submit_run(client, "lemon", views=3).reason == "unknown"


def test_a_library_copied_in_is_taken_up_though_its_revision_is_the_same(client, state):
    shutil.copy(state / "library.db", state / "other.db")
    LibraryFile(state / "library.db").remove("block")
    LibraryFile(state / "other.db").remove("lemon")
    assert submit_run(client, "lemon").object == "lemon"
    (state / "other.db").replace(state / "library.db")
    assert submit_run(client, "block").object == "block"


def test_teaching_from_scans_and_from_a_run(client):
    stranger = submit_run(client, "cylinder", views=4)
    assert stranger.reason == "unknown"
    client.call(commands.Teach(name="can", run=stranger.run))
    client.call(commands.Teach(name="ball", scans=[seen("big_sphere", n) for n in range(4, 7)]))
    assert submit_run(client, "big_sphere").object == "ball"
    assert submit_run(client, "cylinder").object == "can"
    client.call(commands.Forget(name="can"))
    assert {each.name for each in client.request(commands.ListObjects()).objects} == {
        *TAUGHT,
        "ball",
    }


def test_teaching_on_the_rig(rig, emulated, state):
    emulated.place(DEMO_OBJECTS["cylinder"])
    assert "learned can from" in cli("learn", "can", "--state", state).stdout
    assert rig.identify().object == "can"


def test_past_runs_can_be_looked_at(client):
    first, second = submit_run(client, "lemon"), submit_run(client, "block", views=1)
    assert [run.run for run in client.request(commands.ListRuns()).runs] == [second.run, first.run]
    assert client.request(commands.Snapshot()).events[-1] == second
    view = client.request(commands.Snapshot(run=first.run)).events[0]
    [cloud] = client.request(commands.GetCloud(run=first.run, view=1)).events
    assert len(unpack_points(cloud.points)) == view.points
    with pytest.raises(RefusedError, match="no run 99"):
        client.request(commands.Snapshot(run=99))
