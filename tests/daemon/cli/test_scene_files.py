"""Depth images of whole scenes, through the file commands."""

import csv
import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.daemon.cli import main
from tests.daemon.bop_sets import camera, write_data_set

SOLIDS = {1: DEMO_OBJECTS["block"], 2: DEMO_OBJECTS["lemon"]}
STANDING, TURNS = [(1, -70), (2, 0), (1, 70)], (20, 170)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bop")
    write_data_set(folder, SOLIDS, STANDING, TURNS)
    run(folder, "learn", "--from", folder / "models", "--units", "mm")
    return folder


def run(data, *words, status=0):
    result = CliRunner().invoke(main, [*map(str, words), "--library", str(data / "parts.db")])
    assert result.exit_code == status, result.output
    return result


def test_posed_scenes_add_up_object_by_object(data, tmp_path):
    poses = {}
    for image, turn in enumerate(TURNS, 1):
        pose = camera(turn).inverse()
        rows = np.column_stack([pose.rotation, pose.translation]).tolist()
        poses[f"{image:06}.png"] = [*rows, [0, 0, 0, 1]]
    (tmp_path / "poses.json").write_text(json.dumps(poses))
    options = "--poses", tmp_path / "poses.json", "--plot", tmp_path / "finds.png", "--json"
    printed = run(data, "recognize", data / "test/000003/depth", "--scene", *options).stdout
    verdicts = [one for one in map(json.loads, printed.splitlines()) if one["type"] == "verdict"]
    verdicts.sort(key=lambda one: one["pose"]["translation"][0])
    assert [(one["object"], one["views"]) for one in verdicts] == [
        (f"obj_{number:06}", 2) for number, _ in STANDING
    ]
    places = [one["pose"]["translation"][0] for one in verdicts]
    assert places == pytest.approx([x for _, x in STANDING], abs=0.5)
    with Image.open(tmp_path / "finds.png") as picture:
        assert picture.width > 1000


def test_a_data_set_is_scored_and_its_results_are_written(data, tmp_path):
    totals = json.loads(
        run(data, "evaluate", data, "--json", "--results", tmp_path / "r.csv").stdout
    )
    assert [totals[key] for key in ("images", "objects", "found", "names")] == [2, 6, 6, 6]
    with (tmp_path / "r.csv").open() as file:
        rows = list(csv.DictReader(file))
    [lemon] = [row for row in rows if (row["im_id"], row["obj_id"]) == ("1", "2")]
    truth = json.loads((data / "test/000003/scene_gt.json").read_text())["1"][1]
    assert [*map(float, lemon["t"].split())] == pytest.approx(truth["cam_t_m2c"], abs=0.5)
    assert (lemon["scene_id"], len(lemon["R"].split())) == ("3", 9)
    assert len({row["time"] for row in rows}) == 2


def test_a_name_in_the_wrong_place_is_a_mistake_and_bad_truth_is_named(data, tmp_path):
    scene = shutil.copytree(data / "test/000003", tmp_path / "000003")
    (scene / "depth/000002.png").unlink()
    truths = json.loads((scene / "scene_gt.json").read_text())
    truths["1"][1]["cam_t_m2c"][0] += 30
    (scene / "scene_gt.json").write_text(json.dumps(truths), "utf-8-sig")
    totals = json.loads(run(data, "evaluate", scene, "--json").stdout)
    assert [one["answer"] for one in totals["mistakes"]] == ["obj_000002"]
    assert [one["truth"] for one in totals["missed"]] == ["obj_000002"]
    (scene / "scene_gt.json").write_text('{"1": [{"obj_id": 1}]}')
    assert "scene_gt.json" in run(data, "evaluate", scene, status=2).stderr
    (scene / "scene_gt.json").unlink()
    assert "--results" in run(data, "evaluate", scene, status=2).stderr
