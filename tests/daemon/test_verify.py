import csv
import json

import numpy as np
import pytest
import trimesh

from beliefscan.compute.recognition import learn_object
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.compute.simulation.plates import HOLES, drilled_plate
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.files import write_cloud
from beliefscan.protocol import commands
from tests.compute.test_inspection import PIMPLED, PLATE, scans_of
from tests.daemon.harness import cli


@pytest.fixture(scope="module")
def plate():
    return learn_object("=plate", PLATE)


@pytest.fixture
def verify(state, plate):
    LibraryFile(state / "library.db").add(plate, PLATE)

    def verify(*arguments, exit_code=3):
        result = cli("verify", "=plate", *arguments, "--state", state, exit_code=exit_code)
        return (
            json.loads(result.stdout.splitlines()[-1]) if "--json" in arguments else result.output
        )

    return verify


def cloud_of(solid, path):
    write_cloud(path, [scan.to_table.apply(scan.points) for scan in scans_of(solid)])
    return path


def test_files_are_judged_with_no_daemon(verify, state):
    good, flawed = cloud_of(PLATE, state / "good.ply"), cloud_of(PIMPLED, state / "flawed.ply")
    assert "pass: =plate at ±0.2 mm" in verify(good, exit_code=0)

    targets = [state / name for name in ("map.ply", "sizes.csv", "map.png")]
    found = verify(flawed, "--map", targets[0], "--csv", targets[1], "--plot", targets[2], "--json")
    assert (found["object"], found["result"], len(found["features"])) == ("=plate", "fail", 11)
    assert found["deviations"][0]["center"] == pytest.approx([45, 27, 8], abs=1)
    cloud = trimesh.load(targets[0])
    is_red = cloud.colors[:, 0] > 1.5 * cloud.colors[:, 1].astype(float)
    assert is_red.any()
    assert np.abs(cloud.vertices[is_red] - [45, 27, 8]).max() < 4
    with targets[1].open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["object"] for row in rows} == {"'=plate"}
    assert [row["kind"] for row in rows if row["result"] == "fail"] == ["part", "deviation"]
    assert targets[2].read_bytes().startswith(b"\x89PNG")

    verify(flawed, "--exempt", "41,23,7,49,31,10", exit_code=0)
    for slip, complaint in {
        ("--exempt", "underside"): "Only a rig",
        ("--exempt", "1,2,3"): "X0,Y0,Z0",
        ("--tolerance", "nan"): "tolerance",
        ("--map", good): "one of the files to read",
    }.items():
        assert complaint in verify(good, *slip, exit_code=2)


def test_parts_on_the_rig_are_judged_and_only_a_pass_counts_as_identified(
    verify, rig, emulated, state
):
    emulated.place(PLATE)
    assert "exempt the `underside`" in verify("--json")["detail"]
    passed = verify("--exempt", "underside", "--json", exit_code=0)
    [thickness] = [one for one in passed["features"] if one["name"] == "thickness"]
    assert thickness["measured"] == pytest.approx(8, abs=0.05)

    emulated.place(drilled_plate(HOLES | {(2, 0): 8.5}))
    [verdict] = rig.call(commands.Verify(name="=plate", fail_fast=True)).verdicts
    assert (verdict.reason, verdict.object, verdict.pose) == ("failed", None, None)
    assert "hole at (45, 9, 4)" in verdict.detail
    emulated.place(DEMO_OBJECTS["lemon"])
    assert verify("--json")["instead"] == "lemon"
    rig.call(commands.Place(objects=[commands.Thing(name="=plate", at=(25, 0))]))
    [verdict] = rig.call(commands.Verify(name="=plate")).verdicts
    assert (verdict.reason, verdict.inspection) == ("outside", None)
    assert verdict.views < 3
    rig.call(commands.Reset())
    verify(cloud_of(PIMPLED, state / "flawed.ply"), "--tag", "from a file")
    assert "no object 'plat'" in cli("verify", "plat", "--state", state, exit_code=2).output

    totals = rig.request(commands.SummarizeRuns()).totals
    assert totals.objects == {"=plate": 1}
    assert totals.rejects.items() >= {"failed": 3, "incomplete": 1}.items()
    kept = json.loads(cli("runs", 2, "--json", "--state", state).stdout.splitlines()[-1])
    assert kept["inspection"] == passed


def test_a_profiler_measures_a_part_from_the_table_that_it_read(verify, serve, cleanup):
    serve(cleanup.enter_context(EmulatedRig(PLATE, sensor="gocator", seed=1)))
    # Time stamps place each sweep only to a tenth of a millimetre.
    found = verify("--exempt", "underside", "--tolerance", 0.4, "--json", exit_code=0)
    assert [one["measured"] for one in found["features"][:3]] == pytest.approx(
        [54, 36, 8], abs=0.15
    )
