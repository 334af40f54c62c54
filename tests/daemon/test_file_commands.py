import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from PIL import Image

from beliefscan.compute.geometry.pose import Pose, rotation_about, unit
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, Placed, cast, scan_view
from beliefscan.daemon.cli import main
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.files import read_file, write_meshes
from tests.drivers.files import samples

NAMES = ("big_sphere", "block", "lemon")
STRANGER = Superellipsoid(np.array([10.0, 30, 60]), np.array([0.2, 1.6]))


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(line, status=0):
    return [json.loads(text) for text in run(f"{line} --json", status).stdout.splitlines()]


def save_views(folder, solid, count, rng):
    folder.mkdir(parents=True)
    for number in range(count):
        np.save(folder / f"{number}.npy", scan_view(solid, rng, noise=0.3).points / 1000)


def save_depth_image(path, names):
    """A table seen from above at a slant, with the objects in a row on it."""
    table = Superellipsoid(np.array([400.0, 400, 10]), np.full(2, 0.1), center=np.r_[0, 0, -10.0])
    things = [
        Placed(DEMO_OBJECTS[name], Pose(translation=np.r_[x, 0, DEMO_OBJECTS[name].size[2]]))
        for x, name in zip((-45, 45), names, strict=False)
    ]
    world = Placed(Group([table, *things]), Pose(rotation_about([1, 0, 0], 140), np.r_[0, 0, 400]))
    pixels = np.stack(
        [*np.meshgrid(np.arange(-80, 80), np.arange(-60, 60)), np.full((120, 160), 300)]
    )
    rays = unit(pixels.reshape(3, -1).T.astype(float))
    depth = cast(world, np.zeros(3), rays)[0] * rays[:, 2]
    depth += np.random.default_rng(0).normal(0, 0.3, len(depth))
    Image.fromarray((10 * depth).round().astype(np.uint16).reshape(120, 160)).save(path)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    for name in NAMES:
        save_views(folder / "learn" / name, DEMO_OBJECTS[name], 8, rng)
        save_views(folder / "test" / name, DEMO_OBJECTS[name], 3, rng)
    save_views(folder / "test" / "stranger", STRANGER, 2, rng)
    write_meshes(folder / "stranger.stl", [STRANGER.mesh(16)])
    save_depth_image(folder / "two.png", ["big_sphere", "block"])
    save_depth_image(folder / "none.png", [])
    camera = {"fx": 300, "fy": 300, "cx": 80, "cy": 60, "depth_scale": 0.1}
    (folder / "intrinsics.json").write_text(json.dumps(camera))
    (folder / "cut.xyz").write_text("1 2 3\n4 5")
    run(f"learn --from {folder}/learn --state {folder}/state")
    return folder


@pytest.fixture(autouse=True)
def workplace(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BELIEFSCAN_STATE", "state")


def is_picture(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L")).std() > 10


def scan_counts():
    return {entry["name"]: entry["scans"] for entry in run_json("library")}


def test_inspect_goes_on_past_a_bad_file_and_then_fails():
    [facts] = run_json("inspect cut.xyz test/big_sphere/0.npy", status=2)
    assert (facts["units"], facts["sensor"]) == ("m", [0, 0, 0])
    assert facts["points"] == len(np.load(facts["file"]))
    assert facts["extent"][:2] == pytest.approx([50, 50], abs=4)
    assert "cut.xyz: line 2" in run("inspect cut.xyz", status=2).stderr
    assert "the table is empty" in run("inspect none.png --scene").stdout


def test_fit_gives_each_object_of_a_scene_with_a_mesh_and_a_picture():
    *objects, empty = run_json("fit two.png none.png --scene --export out.ply --plot out.png")
    sizes = sorted(sorted(found["parts"][0]["size"]) for found in objects)
    expected = sorted(sorted(DEMO_OBJECTS[name].size) for name in ("big_sphere", "block"))
    np.testing.assert_allclose(sizes, expected, atol=2.5)
    assert empty["parts"] == []
    assert trimesh.load_mesh("out.ply").body_count == 2
    assert is_picture("out.png")
    assert "half-sizes  25.0" in run("fit test/big_sphere/0.npy").stdout.replace("24.9", "25.0")


def test_fit_says_when_it_guessed_the_sensor_and_refuses_one_among_the_points():
    file = "test/lemon/0.npy"
    assert "guessed" in run(f"fit {file}").stdout
    assert run_json(f"fit {file}")[0]["sensor_guessed"]
    assert not run_json(f"fit {file} --sensor 0,0,0")[0]["sensor_guessed"]
    inside = ",".join(map(str, np.load(file).mean(axis=0)))
    assert "all round the sensor" in run(f"fit {file} --sensor={inside}", 2).stderr


def test_views_of_one_run_end_in_a_verdict():
    messages = run_json("recognize test/lemon --plot out.png")
    assert [message["type"] for message in messages] == ["view", "votes"] * 3 + ["verdict"]
    assert [message["seq"] for message in messages[:6:2]] == [1, 2, 3]
    assert messages[0]["file"] == "test/lemon/0.npy"
    assert (messages[-1]["object"], messages[-1]["reason"]) == ("lemon", "identified")
    assert is_picture("out.png")


@pytest.mark.parametrize("method", ["default", "thesis"])
def test_unrelated_files_get_a_view_each(method):
    files = " ".join(f"test/{name}/0.npy" for name in NAMES)
    views = run_json(f"recognize cut.xyz {files} --each --method {method}", status=2)
    assert tuple(view["best"] for view in views) == NAMES


def test_a_run_with_a_bad_file_gives_no_verdict():
    assert run_json("recognize test/lemon cut.xyz", status=2) == []


@pytest.mark.parametrize("command", ["fit", "recognize", "learn new"])
def test_scans_that_show_no_solid_are_refused_by_name(command):
    points = np.load("test/lemon/0.npy")
    np.save("few.npy", points[::100])
    np.save("flat.npy", points * [1, 1, 0])
    assert "too few" in run(f"{command} few.npy", status=2).stderr
    assert "flat.npy: its points lie in one plane" in run(f"{command} flat.npy", status=2).stderr


def test_likely_slips_are_pointed_out():
    assert "pass --scene" in run("recognize two.png").stderr
    assert "mm across" in run("inspect test/lemon/0.npy --units mm").stderr
    assert "NAME" in run("learn test/lemon/0.npy test/lemon/1.npy", status=2).stderr
    assert "folder named" in run("learn --from test/lemon", status=2).stderr


def test_priors_rule_objects_out_and_must_name_them():
    [view] = run_json("recognize test/lemon/0.npy --each --prior lemon=0 --prior block=1")
    assert view["best"] != "lemon"
    assert "pear" in run("recognize test/lemon --prior pear=1", status=2).stderr


def test_each_object_of_a_scene_gets_a_verdict():
    messages = run_json("recognize two.png none.png --scene")
    views = [message["best"] for message in messages if message["type"] == "view"]
    assert sorted(views[:2]) == ["big_sphere", "block"]
    assert [message["run"] for message in messages if message["type"] == "verdict"] == [1, 2, 3]
    assert messages[-1]["reason"] == "empty"


def test_more_scans_of_a_known_name_never_replace_the_old_unasked():
    assert "--add" in run("learn lemon test/lemon", status=2).stderr
    assert scan_counts()["lemon"] == 8
    for _ in range(2):
        run("learn lemon test/lemon --add")
        assert scan_counts()["lemon"] == 11
    run("learn lemon test/lemon --replace")
    assert scan_counts()["lemon"] == 3


def test_learning_a_folder_again_skips_what_is_known_and_survives_a_bad_object():
    before = run_json("library")
    Path("learn/bad").mkdir()
    shutil.copy("cut.xyz", "learn/bad")
    assert run_json("learn --from learn", status=2) == []
    assert run_json("library") == before


def test_a_mesh_needs_units_and_is_then_recognised_under_its_label():
    assert "--units" in run("learn new stranger.stl --library new.db", status=2).stderr
    assert not Path("new.db").exists()
    run("learn new stranger.stl --units mm --label wedges --tolerance 0.5 --library new.db")
    verdict = run_json("recognize test/stranger --library new.db")[-1]
    assert (verdict["object"], verdict["label"]) == ("new", "wedges")


def test_a_folder_may_mix_cad_and_scans_and_nothing_is_skipped_in_silence():
    shutil.copytree("learn/lemon", "shop/lemon")
    Path("shop/pin.step").write_text(samples.step([(0, 1, 3)], ".CENTI."))
    for name in ("wedge.stl", "pin.stl", "pin.sldprt", "drawing.pdf", "hinge.ipt"):
        shutil.copy("stranger.stl", f"shop/{name}")
    for scan in Path("shop/lemon").iterdir():
        np.save(scan, np.load(scan) * 1000)
    result = run("learn --from shop --units mm --library new.db", status=2)
    names = [entry["name"] for entry in run_json("library list --library new.db")]
    assert sorted(names) == ["lemon", "pin", "wedge"]
    assert "learned pin from a mesh of 20 x 20 x 30 mm" in result.stdout
    for said in ("Skipping shop/pin.stl", "Skipping shop/drawing.pdf", "Error: shop/hinge.ipt"):
        assert said in result.stderr
    assert "Error: shop/pin" not in result.stderr


def test_nothing_of_an_implausible_size_is_learned():
    assert "--units m." in run("learn tiny test/lemon --units mm", status=2).stderr
    assert "--units mm" in run("learn huge stranger.stl --units m", status=2).stderr
    assert scan_counts().keys() == set(NAMES)


def test_a_scan_with_faces_is_cut_from_its_table_and_a_model_is_not():
    save_depth_image("ball.png", ["big_sphere"])
    points = read_file("ball.png").contents.points
    trimesh.Trimesh(points, samples.grid_faces(120, 160), process=False).export("ball.ply")
    run("learn ball ball.ply --scene --library new.db")
    run("library --library new.db export ball kept.ply")
    assert trimesh.load("kept.ply").extents.max() < 55
    assert "closed model" in run("learn new stranger.stl --units mm --scene", status=2).stderr


def test_options_that_do_not_apply_are_pointed_out():
    said = run("inspect stranger.stl --sensor 0,0,9 --pitch 1 --depth-scale 1").stderr
    for option in ("--sensor", "--pitch", "--depth-scale"):
        assert f"{option} does not apply" in said
    assert "need FILES" in run("learn mug --scene", status=2).stderr
    assert " m across" in run("inspect two.png --depth-scale 10").stderr


def test_learning_a_twin_warns():
    [report] = run_json("learn twin learn/block")
    assert any("block" in warning for warning in report["warnings"])


def test_library_upkeep():
    run("library backup copy.db")
    run("library --library copy.db remove block")
    assert len(run_json("library list --library copy.db")) == 2
    assert "block" in run("library").stdout
    run("library export lemon lemon.ply")
    assert len(trimesh.load("lemon.ply").vertices) > 1000

    with closing(sqlite3.connect("state/library.db")) as database, database:
        database.execute("UPDATE objects SET checksum = 0")
    assert "library rebuild" in run("recognize test/lemon", status=2).stderr
    run("library rebuild")
    assert run_json("recognize test/lemon")[-1]["object"] == "lemon"


def test_an_object_that_was_stored_with_wrong_poses_is_still_rebuilt_and_exported():
    rng = np.random.default_rng(0)
    scans = [scan_view(DEMO_OBJECTS["lemon"], rng, noise=0.3) for _ in range(4)]
    wrong = [replace(scan, to_table=Pose(scan.to_table.rotation)) for scan in scans]
    LibraryFile(Path("old.db"), create=True).add(learn_object("lemon", [scans]), [wrong])
    with closing(sqlite3.connect("old.db")) as database, database:
        database.execute("UPDATE objects SET model_version = 0")
    assert run_json("recognize test/lemon --library old.db")[-1]["object"] == "lemon"
    assert "do not meet" in run("library --library old.db export lemon lemon.ply").stderr


def test_evaluate_counts_mistakes_and_strangers():
    shutil.move("test/lemon/0.npy", "test/block/misfiled.npy")
    [result] = run_json("evaluate test --plot out.png")
    assert result["accuracy"] == pytest.approx(10 / 11)
    assert result["confusion"]["block"] == {"block": 3, "lemon": 1}
    assert (result["unknown_rate"], result["strangers_unknown_rate"]) == (0, 1)
    assert result["calibration_error"] > 0.05
    assert is_picture("out.png")
    assert "misfiled.npy" in run("evaluate test").stdout


def test_fuse_mends_poses_and_writes_one_cloud():
    rng, poses = np.random.default_rng(0), {}
    Path("turn").mkdir()
    for angle, error in ((0, 0), (40, 2)):
        turn = rotation_about([1, 1, 0], angle)
        scan = scan_view(DEMO_OBJECTS["big_sphere"], rng, noise=0.05, rotation=turn)
        np.save(f"turn/{angle}.npy", scan.points)
        top = np.c_[scan.to_table.rotation, scan.to_table.translation + error]
        poses[f"{angle}.npy"] = [*top.tolist(), [0, 0, 0, 1]]
    assert "--poses" in run("fuse turn --export out.ply", status=2).stderr
    Path("turn/poses.json").write_text(json.dumps(poses))
    run("fuse turn --export out.ply")
    radii = np.linalg.norm(trimesh.load("out.ply").vertices, axis=1)
    np.testing.assert_allclose(radii, 25, atol=0.3)

    for matrix in poses.values():
        for row in matrix[:3]:
            row[3] /= 1000
    Path("turn/poses.json").write_text(json.dumps(poses))
    for command in ("fuse turn --export wrong.ply", "learn new turn"):
        assert "are in metres" in run(command, status=2).stderr
    assert not Path("wrong.ply").exists()


@pytest.mark.parametrize("command", ["fit", "fuse"])
def test_an_export_never_overwrites_a_scan(command):
    Path("scan.ply").write_text("precious")
    assert "one of the files to read" in run(f"{command} . --export scan.ply", 2).stderr
    assert Path("scan.ply").read_text() == "precious"


def test_fitting_a_file_loads_neither_the_recogniser_nor_the_daemon():
    command = [sys.executable, "-X", "importtime", "-m", "beliefscan.daemon"]
    fit = [*command, "fit", "test/lemon/0.npy", "--json"]
    imports = subprocess.run(fit, check=True, capture_output=True, text=True).stderr
    assert "beliefscan.compute.fitting" in imports
    for unused in ("compute.recognition", "compute.planning", "daemon.config", "trimesh"):
        assert unused not in imports
