"""Files of the kinds that trouble users of other tools, from the `field` folder of the data."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from beliefscan.daemon.cli import main

pytestmark = pytest.mark.skipif("BELIEFSCAN_DATA" not in os.environ, reason="needs BELIEFSCAN_DATA")

HOOK = {"points": 283, "extent": [51.5, 39.9, 26.4]}
MOUND = {"points": 224, "extent": [38, 26, 8.7]}
DEPTH = "depth_tenth_mm.png --intrinsics"
READ = {
    "hook_sentinel_mm.xyz": {**HOOK, "invalid": 120},
    "hook_zeros_moved.xyz": {**HOOK, "invalid": 200},
    f"{DEPTH} cam_depth_units.json": {"extent": [50, 33, 18]},
    f"{DEPTH} cam_bop_scene.json": {"extent": [50, 33, 18]},
    f"{DEPTH} cam_nested_K.json --depth-scale 0.1": {"extent": [50, 33, 18]},
    "depth_hundredth_mm.png --intrinsics cam_scale_0.01mm.json": {"extent": [50, 33, 18]},
    "error_cell_first.csv": {"points": 29, "invalid": 1},
    "block.3mf": {"extent": [30, 20, 10]},
    "heightmap_matrix.csv --pitch 2": MOUND,
    "heightmap_with_axes.csv": MOUND,
    "heightmap_float.tiff --pitch 2": MOUND,
    "upper_fields.pcd": {"points": 29},
    "windows_nan.xyz": {"points": 29, "invalid": 2},
    "../shop/housing.step": {"extent": [60, 40, 30]},
}
REFUSED = {
    "fuse front.xyz side.xyz --poses poses_inverted.json --export T.ply": "Invert",
    "learn hook front.xyz side.xyz --poses poses_inverted.json --library T.db": "Invert",
    "inspect turntable_polar.csv": "angle",
    "inspect hook_uvxyz.csv": "u, v, x, y, z",
    "inspect heightmap_matrix.csv": "height map",
}


@pytest.fixture(autouse=True)
def field(tmp_path, monkeypatch):
    data = Path(os.environ["BELIEFSCAN_DATA"]).resolve()
    (tmp_path / "shop").symlink_to(data / "shop")
    (tmp_path / "field").mkdir()
    for path in (data / "field").iterdir():
        (tmp_path / "field" / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path / "field")


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(line):
    return [json.loads(text) for text in run(f"{line} --json").stdout.splitlines()]


def extent(path):
    return sorted(run_json(f"inspect {path}")[0]["extent"], reverse=True)


@pytest.mark.parametrize("arguments", READ)
def test_files_are_read(arguments):
    [facts] = run_json(f"inspect {arguments}")
    for name, value in READ[arguments].items():
        assert facts[name] == pytest.approx(value, abs=0.5)


@pytest.mark.parametrize("line", REFUSED)
def test_files_are_refused_with_the_cause(line):
    assert REFUSED[line] in run(line, status=2).stderr


@pytest.mark.parametrize("poses", ["right", "flat16"])
def test_views_are_fused(poses):
    run(f"fuse front.xyz side.xyz --poses poses_{poses}.json --export T.ply")
    assert extent("T.ply") == pytest.approx([50, 35, 28], abs=1)


def test_a_meshed_scan_is_learned_without_its_table():
    run("learn hook hook_on_table_meshed.ply --scene --units mm --library T.db")
    run("library --library T.db export hook T.ply")
    assert extent("T.ply") == pytest.approx([52, 40, 26], abs=8)


def test_parts_with_concave_faces_are_learned_and_found_among_markers():
    Path("P").mkdir()
    for name in ("block.3mf", "hook.obj", "channel_concave.obj"):
        shutil.copy(name, "P")
    learned = run("learn --from P --units mm --library T.db").stdout
    assert "learned block from a mesh of 30 x 20 x 10 mm" in learned
    scans = "channel_view.npy hook_sentinel_mm.xyz hook_zeros_moved.xyz"
    views = run_json(f"recognize {scans} --each --library T.db")
    assert [view["best"] for view in views] == ["channel_concave", "hook", "hook"]
    assert max(view["unknown"] for view in views) < 0.5


def learn(**meshes):
    for name, mesh in meshes.items():
        run(f"learn {name} {mesh} --units mm --library T.db")


def recognize(scan):
    view, _, verdict = run_json(f"recognize {scan} --library T.db")
    return view, verdict


def test_a_plate_is_known_and_posed_by_its_holes():
    learn(plate3="plate_3holes.obj")
    view, verdict = recognize("plate_undrilled_view.npy")
    assert (view["best"], verdict["object"]) == (None, None)
    words = run("recognize plate_undrilled_view.npy --library T.db").stdout
    assert "nearest is plate3: the 8.0 mm hole at" in words
    assert words.count("is missing") == 3

    rotation = [[0.859, -0.513, 0], [-0.456, -0.764, -0.456], [0.234, 0.391, -0.890]]
    pose = recognize("plate_3holes_view.npy")[0]["pose"]
    np.testing.assert_allclose(pose["rotation"], rotation, atol=0.01)

    learn(plate4="plate_4holes.obj")
    view, verdict = recognize("plate_4holes_view.npy")
    assert view["passed"] == ["plate4"]
    assert verdict["object"] in ("plate4", None)


def test_a_keyway_that_may_face_away_leaves_the_shaft_undecided():
    learn(keyed="shaft_keyed.obj")
    assert recognize("shaft_plain_view.npy")[1]["reason"] == "budget"


def test_a_flange_lists_its_eight_turns():
    learn(flange="flange.obj")
    view, _ = recognize("flange_view.npy")
    symmetry = view["pose"]["symmetry"]
    assert (view["best"], len(symmetry["rotations"]), symmetry["axes"]) == ("flange", 8, [])
