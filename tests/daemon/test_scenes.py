"""Whole table tops, submitted to the daemon."""

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.simulation import DEMO_OBJECTS, Placed
from beliefscan.protocol import commands
from beliefscan.protocol.points import pack_scan
from tests.compute.test_isolation import CAMERA, TABLE, box, photograph

FIXTURE = box((60, 60, 70), (0, 70, 0))


def standing(name, x):
    solid = DEMO_OBJECTS[name]
    return Placed(solid, Pose(translation=np.array([x, -30, solid.size[2]])))


def scene(*things):
    return pack_scan(photograph(things)[0].points, origin=CAMERA)


def test_a_survey_gives_a_verdict_for_each_object(client):
    top = scene(standing("lemon", -60), standing("small_sphere", 60))
    verdicts = client.call(commands.Survey(scan=top)).verdicts
    assert {verdict.object for verdict in verdicts} == {"lemon", "small_sphere"}
    for verdict in verdicts:
        x = -60 if verdict.object == "lemon" else 60
        assert verdict.pose.translation[0] == pytest.approx(x, abs=2)
        assert verdict.visible > 0.8
    assert [each.reason for each in client.call(commands.Survey(scan=scene())).verdicts] == [
        "empty"
    ]


def test_the_stored_empty_rig_is_taken_away(serve, connect, state):
    np.save(state / "empty.npy", photograph([], (TABLE, FIXTURE), seed=1)[0].points - CAMERA)
    serve(scene={"background": str(state / "empty.npy"), "units": "mm"})
    client = connect()
    client.start()
    points = photograph([standing("lemon", 0)], (TABLE, FIXTURE))[0].points - CAMERA
    assert client.submit(points, origin=(0, 0, 0), scene=True).view.best == "lemon"


def test_a_find_says_what_was_checked_and_keeps_its_name_under_new_priors(client):
    client.start()
    view = client.call(commands.Submit(scan=scene(standing("lemon", 0)), scene=True)).view
    assert 0.2 < view.checked < 0.7
    assert 0 < view.resolution < 20
    assert client.call(commands.SetPriors(priors={"lemon": 0.1})).votes.best == "lemon"
