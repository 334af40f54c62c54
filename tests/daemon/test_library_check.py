import json

from beliefscan.compute.recognition import learn_object
from beliefscan.daemon.storage.library import LibraryFile
from benchmarks.blocks import milled
from tests.daemon.harness import cli

STOCK = ((0, 50), (0, 36), (0, 6))


def test_a_pocket_that_faces_the_table_is_found_out_before_any_part_is_scanned(tmp_path):
    path = tmp_path / "parts.db"
    library = LibraryFile(path, create=True)
    for name, cuts in {"plain": [], "pocketed": [((10, 20), (10, 20), (3, 6))]}.items():
        library.add(learn_object(name, milled(STOCK, cuts)), milled(STOCK, cuts))

    printed = cli("library", "check", "pocketed", "--library", path, "--json").stdout
    trials = {round(one["up"][2]): one for one in map(json.loads, printed.splitlines())}
    upright, face_down = trials[1], trials[-1]
    assert (upright["named"], upright["problems"]) == (True, [])
    assert (face_down["named"], face_down["rivals"]) == (False, ["plain"])
    confused, hidden = face_down["problems"]
    assert confused == f"is not told from plain: lay it in pose {upright['rest']}"
    assert hidden.startswith("no ray reaches the pocket at (15, 15, 4)")
    cli("init", config := tmp_path / "rig.toml")
    on_own_rig = ("library", "check", "plain", "--library", path, "--config", config)
    assert "--noise" in cli(*on_own_rig, exit_code=2).stderr
    assert "beam is level" in cli(*on_own_rig, "--noise", 0.1).stderr
    assert "no object" in cli("library", "check", "plane", "--library", path, exit_code=2).stderr


def test_a_level_beam_is_pointed_out(tmp_path):
    level, raised = tmp_path / "level.toml", tmp_path / "raised.toml"
    assert "tops of flat parts" in cli("init", level).stdout
    assert "tops of flat parts" not in cli("init", raised, "--sensor", "gocator").stdout
    doctor = cli("doctor", "--config", level, "--state", tmp_path, "--rehearse", exit_code=1)
    assert "tops of flat parts" in doctor.stdout
