"""Advice, the automatic plan and exploration, through the bus."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.daemon.storage.draft import Draft
from beliefscan.daemon.storage.folder import DRAFT_FILE, LIBRARY_FILE
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import RefusedError, commands, events
from benchmarks.blocks import milled
from tests.daemon.harness import PATIENCE, cli, outcome, until

EXAMPLE = Path(__file__).parents[2] / "examples/outside_planner.py"
STEPPED = milled(((0, 44), (0, 34), (0, 40)), [((0, 20), (0, 14), (24, 40))])


def test_the_default_plan_follows_its_own_advice(rig):
    heard = list(rig.follow(commands.Identify(views=2)))
    first, second = (event for event in heard if isinstance(event, events.View))
    advice = [event for event in heard if isinstance(event, events.Advice)]
    assert [(one.run, one.view) for one in advice] == [(first.run, 1), (first.run, 2)]
    best = advice[0].positions[0]
    assert second.position["turn"] % 360 == pytest.approx(best.position["turn"] % 360)
    np.testing.assert_allclose(second.toward, best.toward, atol=1e-6)
    assert heard[-1].verdicts[0].object == "lemon"


def test_objects_that_no_view_separates_are_called_indistinguishable(rig, state):
    file = LibraryFile(state / LIBRARY_FILE)
    file.add(replace(file.load()["lemon"], name="lime"), file.source("lemon"))
    verdict = rig.identify()
    assert (verdict.reason, verdict.object) == ("indistinguishable", None)
    assert sorted(verdict.candidates) == ["lemon", "lime"]
    assert verdict.views <= 2


def test_the_outside_planner(rig, state):
    command = [sys.executable, EXAMPLE, state]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True)
    assert "verdict: lemon (identified" in printed.stdout


def test_the_library_ranks_an_objects_views(state):
    printed = cli("library", "views", "block", "--state", state, "--json").stdout
    ranked = [json.loads(line) for line in printed.splitlines()]
    assert sorted(view["class"] for view in ranked) == list(range(len(ranked)))
    assert ranked[0]["belief"] > 0.99
    assert "nearest rival" in cli("library", "views", "block", "--state", state).stdout
    assert "no 'blok'" in cli("library", "views", "blok", "--state", state, exit_code=2).stderr


def stop_after_one_view(rig, emulated, state, name):
    emulated.clock.speed = 40
    reply = rig.request(commands.Teach(name=name))
    until((state / DRAFT_FILE).exists)
    progress = until(lambda: rig.status().progress)
    rig.stop()
    emulated.clock.speed = np.inf
    assert outcome(rig, reply).error == "stopped"
    rig.call(commands.Reset())
    rig.call(commands.Home())
    return progress


@pytest.mark.slow
def test_a_stopped_lesson_goes_on_and_takes_the_underside(rig, emulated, state):
    emulated.place(STEPPED)
    progress = stop_after_one_view(rig, emulated, state, "stepped")
    assert progress.seconds_left > 0
    kept = Draft.load(state / DRAFT_FILE).scans
    assert "went on" in rig.call(commands.Teach(name="stepped")).notes[0]
    [upper] = LibraryFile(state / LIBRARY_FILE).source("stepped")
    np.testing.assert_allclose(upper[0].points, kept[0].points, atol=1e-3)
    assert not (state / DRAFT_FILE).exists()

    emulated.place(STEPPED, rotation_about(np.eye(3)[0], 90))
    cli("learn", "stepped", "--underside", "--state", state)
    [whole] = LibraryFile(state / LIBRARY_FILE).source("stepped")
    assert len(whole) > len(upper)
    emulated.place(STEPPED, rotation_about(np.array([1, 0.3, 0]), 180))
    assert rig.identify().object == "stepped"


@pytest.mark.slow
def test_a_lesson_begins_afresh_if_the_part_has_moved(rig, emulated, state):
    stop_after_one_view(rig, emulated, state, "fruit")
    emulated.nudge(6)
    assert "afresh" in rig.call(commands.Teach(name="fruit")).notes[0]


def test_an_underside_needs_an_upper_side(rig):
    with pytest.raises(RefusedError, match="on the rig first"):
        rig.call(commands.Teach(name="new", underside=True))
