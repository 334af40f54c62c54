import json
from contextlib import closing

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.simulation import DEMO_OBJECTS, ROUGH, Sensor, scan_view
from beliefscan.daemon.storage.arrays import scan_from_blob
from beliefscan.daemon.storage.journal import Journal
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.files import write_cloud
from beliefscan.protocol import commands
from benchmarks.blocks import cube_with_three_cuts, milled
from tests.daemon.harness import cli


@pytest.fixture
def sensor(state):
    def sensor(*arguments, exit_code=0):
        result = cli("sensor", *arguments, "--json", "--state", state, exit_code=exit_code)
        return json.loads(result.stdout) if result.stdout else result.stderr

    return sensor


def files_of(solid, folder, sensor, count=1, **view):
    rng, paths = np.random.default_rng(0), [folder / f"{at}.ply" for at in range(count)]
    for path in paths:
        write_cloud(path, [scan_view(solid, rng, pitch=1.2, sensor=sensor, **view).points])
    return [*paths, "--sensor", "0,0,0"]


def test_it_is_measured_on_a_plate_or_a_known_part(sensor, state):
    plate, slanted = milled(((0, 150), (0, 150), (0, 1)), []), rotation_about(np.eye(3)[0], 20)
    found = sensor(*files_of(plate, state, Sensor(0.1, warp=0.4), rotation=slanted))
    assert found == pytest.approx({"noise": 0.1, "smooth_error": 0.4, "max_slant": 70}, rel=0.2)

    part = cube_with_three_cuts()
    LibraryFile(state / "library.db").add(learn_object("cube", part), part)
    files = files_of(part, state, ROUGH, 4)
    found = sensor(*files, "--part", "cube")
    assert found == pytest.approx({"noise": 0.3, "smooth_error": 0.3, "max_slant": 75}, rel=0.2)
    assert "not of one flat plate" in sensor(*files, exit_code=2)
    assert "lemon" in sensor(*files, "--part", "lemon", exit_code=2)
    assert sensor() == found
    assert "estimated from each scan" in sensor("--clear")


def test_a_stored_one_serves_scans_that_state_none(sensor, rig, state):
    def sensors_of(run):
        with closing(Journal(state / "journal.db")) as journal:
            return [scan_from_blob(packed).sensor for _, packed in journal.scans(run)]

    rig.call(commands.Identify(views=3))
    assert sensor("--run", 1, "--part", "lemon")["noise"] == pytest.approx(0.15, abs=0.05)
    sensor("--sensor-model", "0.3,0.1")
    stored, own = SensorModel(0.3, 0.1), SensorModel(0.4, 0.2, 80)
    rig.call(commands.Identify(views=1))
    scan = scan_view(DEMO_OBJECTS["lemon"], np.random.default_rng(0), pitch=3, noise=0.3)
    rig.start()
    rig.submit(scan.points, origin=scan.origin)
    rig.submit(scan.points, origin=scan.origin, sensor=(0.4, 0.2, 80))
    rig.finish()
    assert [sensors_of(run) for run in (1, 2, 3)] == [[None] * 3, [stored], [stored, own]]

    write_cloud(file := state / "lemon.ply", [scan.points])
    assert "smooth error 0.1 mm" in cli("recognize", file, "--state", state).stderr
    assert "smooth" not in cli("recognize", file, "--library", state / "library.db").stderr
    cli("verify", "lemon", file, "--sensor-model", "0.4,0.2,80", "--state", state, exit_code=3)
    assert sensors_of(4) == [own]

    (state / "sensor.toml").write_text("noise = 0.3\nsmooth = 1")
    assert "sensor.toml" in cli("scan", "--state", state, exit_code=2).stderr
    assert "NOISE,SMOOTH" in sensor("--sensor-model", "-1,0", exit_code=2)


@pytest.mark.parametrize("action", [("--sensor-model", "0.1,0.2"), ("--clear",)])
def test_a_config_that_is_named_as_the_output_is_kept(sensor, state, action):
    config = state / "beliefscan.toml"
    config.write_text("[scan]\npitch = 2\n")
    assert "left as it is" in sensor(*action, "--output", config, exit_code=2)
    assert config.read_text() == "[scan]\npitch = 2\n"
