"""`init`, `doctor` and `calibrate`, as a person setting up a rig runs them."""

import json
import re
import shutil
from contextlib import closing

import msgspec
import numpy as np
import pytest
import tomlkit
from click.testing import CliRunner
from msgspec.structs import replace

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.rig import KeepOut, StagePosition
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.daemon.cli import main
from beliefscan.daemon.config import Config, load_config
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.service.stop_file import StopFile
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.links import rivals
from beliefscan.drivers.rig import Rig
from beliefscan.protocol import Client, commands
from beliefscan.protocol.state_folders import own_state
from benchmarks.blocks import milled
from benchmarks.daemons import scratch_state
from benchmarks.rig import remounted, worst_view_error
from tests.daemon.harness import PATIENCE
from tests.loopback.helpers import CONTROLLERS, with_axis, with_sensor

STOCK = (0, 44), (0, 34), (0, 40)
PLAIN, STEPPED = milled(STOCK, []), milled(STOCK, [((0, 20), (0, 14), (24, 40))])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BELIEFSCAN_STATE", str(tmp_path / "state"))


@pytest.fixture
def config(tmp_path):
    return tmp_path / "beliefscan.toml"


@pytest.fixture
def wire_up(start, config, monkeypatch):
    """Starts an emulated rig, writes its config, and has commands keep to its fast clock."""

    def wire_up(believed=lambda settings: settings, solid=DEMO_OBJECTS["small_sphere"], **options):
        emulated, _ = start(solid, home=False, **options)
        emulated.nudge(15)
        monkeypatch.setattr("beliefscan.drivers.rig.rig.SystemClock", lambda: emulated.clock)
        tables = json.loads(
            msgspec.json.encode(believed(emulated.settings)),
            object_hook=lambda table: {k: v for k, v in table.items() if v is not None},
        )
        config.write_text("# line 3's rig\n" + tomlkit.dumps({"hardware": tables}))
        return emulated

    return wire_up


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_init_writes_a_config_that_works_and_leaves_the_tilt_locked(wire_up, config):
    emulated = wire_up(controllers=CONTROLLERS["grbl"])
    config.unlink()
    ports = emulated.settings.sensor.port, emulated.settings.controllers["grbl"].port
    run("init", "--axes", "X, y,tilt", "--sensor-port", ports[0], "--stage-port", ports[1])
    assert not load_config(config).hardware.model().can_move("tilt")
    config.write_text(config.read_text().replace("# SET", "#"))
    result = run("doctor")
    assert result.exit_code == 0
    assert "ILD1420-200" in result.stdout
    assert "never moved" in result.stdout


@pytest.mark.parametrize(("stages", "count"), [("grbl", 9), ("zaber", 12)])
def test_doctor_names_the_examples_that_were_left_in(config, stages, count):
    def left():
        result = run("doctor", "--rehearse", "--json")
        finding = json.loads(result.stdout.splitlines()[0])
        assert (result.exit_code, finding["level"]) == (1, "problem")
        return re.search(r"examples for (.*)\. Put", finding["text"])[1].split(", ")

    run("init", "--stages", stages)
    before = left()
    assert len(before) == count
    edited = config.read_text().replace("radius = 40.0", "radius = 45")
    config.write_text(edited.replace("70.0  # SET", "70.0"), "utf-8-sig", newline="\r\n")
    assert set(before) - set(left()) == {"envelope.radius", "envelope.height"}


def test_doctor_notices_brltty_and_other_users_of_a_port(wire_up, tmp_path, monkeypatch):
    def put(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    monkeypatch.setattr(rivals, "ROOT", tmp_path)
    emulated = wire_up()
    put("usr/lib/udev/rules.d/85-brltty.rules", "a rule")
    put("proc/999999999/comm", "screen\n")
    (tmp_path / "proc/999999999/fd").mkdir()
    (tmp_path / "proc/999999999/fd/5").symlink_to(emulated.sensor.path.resolve())
    said = run("doctor").stdout
    assert "sensor: Its port is open in screen (999999999)" in said
    assert "remove brltty" not in said
    with emulated.clock.lock:
        emulated.sensor.unplug()
    assert "remove brltty" in run("doctor").stdout
    put("etc/udev/rules.d/85-brltty.rules", "")
    assert "remove brltty" not in run("doctor").stdout
    put("proc/999999999/comm", "brltty\n")
    assert "remove brltty" in run("doctor").stdout


def test_setting_up_can_be_rehearsed_with_no_hardware(config):
    run("init", "--sensor-port", "absent", "--stage-port", "also absent")
    text = (
        config.read_text().replace("# SET", "#").replace("= 8.0", "= 80").replace("= 10.0", "= 800")
    )
    config.write_text(text)
    assert run("doctor", "--rehearse").exit_code == 0
    result = run("calibrate", "--diameter", "40", "--rehearse")
    assert result.exit_code == 0
    assert "nothing was saved" in result.stderr
    assert config.read_text() == text


def test_a_rehearsal_names_what_cannot_be_emulated(config):
    run("init")
    config.write_text(config.read_text().replace('"Y"', '"Q"'))
    assert "grbl has no channel 'Q'" in run("doctor", "--rehearse").stderr
    assert "needs a --config" in run("run", "--rehearse").stderr


def test_init_adds_to_a_config_but_never_overwrites_a_rig(config):
    config.write_text('name = "cell"\n[journal]\nlimit_mb = 5')
    assert run("init", "--stages", "zaber", "--sensor-port", 'a"b\\c').exit_code == 0
    loaded, written = load_config(config), config.read_text()
    assert (loaded.name, loaded.hardware.sensor.port) == ("cell", 'a"b\\c')
    assert run("init").exit_code == run("init", "other.toml", "--axes", "z").exit_code == 2
    assert config.read_text() == written


@pytest.mark.parametrize(
    ("believed", "exit_code", "advice"),
    [
        (with_sensor(port="absent"), 1, "plug the device in"),
        (with_sensor(driver="hokuyo"), 1, "check `driver`"),
        (with_sensor(driver="optoncd"), 2, "choose from"),
        (with_axis("x", speed=500), 1, "$110=30000"),
        (with_axis("x", limits=(-10, 10)), 0, "The beam reaches only"),
        (lambda s: replace(s, geometry=replace(s.geometry, sensor=(0, -470, 205))), 1, "Move the"),
        (lambda s: replace(s, keep_out=(KeepOut(name="clamp", x=(-1, 1)),)), 1, "could leave it"),
    ],
)
def test_doctor_says_how_to_mend_and_moves_nothing(wire_up, believed, exit_code, advice):
    emulated = wire_up(believed)
    before = emulated.true_position
    result = run("doctor")
    assert result.exit_code == exit_code
    assert advice in result.output
    assert emulated.true_position == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("limits = [-50.0, 50.0]", "", "axes.x needs `limits"),
        ("limits = [-50.0, 50.0]", "limits = [50, -50]", "[lowest, highest]"),
        ("home = 75.0", "home = 76", "`home` must lie within"),
        ('channel = "Y"', 'channel = "X"', "two axes share"),
        ("SENSOR", "CONTROLLER", "two devices share"),
        ("controllers.main", "controllers.other", "no [controllers.main]"),
        ("beam = [0.0, 1.0, 0.0]", "beam = [1, 0, 0]", "one plane"),
        ("radius = 40.0", "radius = nan", "envelope.radius"),
        ("height = 70.0", "height = 70\n[hardware.loading]\ny = 90", "loading.y"),
    ],
)
def test_a_config_that_contradicts_itself_is_refused(config, old, new, message):
    run("init")
    config.write_text(config.read_text().replace(old, new))
    result = run("doctor")
    assert result.exit_code == 2
    assert message in result.stderr


def test_calibrate_mends_a_config_that_check_rejects(wire_up, config):
    def believed(settings):
        x, y, z = settings.geometry.sensor
        return replace(settings, geometry=replace(settings.geometry, sensor=(x + 2, y, z)))

    wire_up(believed, noise=0.05)
    before = config.read_text()
    assert run("calibrate", "--diameter", "40", "--check").exit_code == 1
    assert config.read_text() == before
    assert "Residual 0.0" in run("calibrate", "--diameter", "40").stdout
    assert config.read_text().startswith("# line 3's rig")
    assert config.with_suffix(".toml.bak").read_text() == before
    assert json.loads(run("calibrate", "--diameter", "40", "--check", "--json").stdout)["good"]


@pytest.mark.slow
def test_calibrate_saves_nothing_while_an_axis_is_reversed(wire_up, config):
    wire_up(with_axis("turn", scale=-1))
    before = config.read_text()
    result = run("calibrate", "--diameter", "40")
    assert result.exit_code == 1
    assert "turn runs backwards. Set axes.turn.scale = 1," in result.stderr
    assert config.read_text() == before


@pytest.mark.parametrize("options", [[], ["--check"]])
@pytest.mark.parametrize("is_named", [True, False])
def test_calibrate_moves_nothing_while_a_stop_awaits_its_reset(
    wire_up, tmp_path, monkeypatch, options, is_named
):
    emulated = wire_up()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for module in ("daemon.cli.calibrate", "protocol.state_folders"):
        monkeypatch.setattr(f"beliefscan.{module}.SERVICE_STATE", tmp_path)  # which is not stopped
    monkeypatch.delenv("BELIEFSCAN_STATE")
    folder = tmp_path / "elsewhere" if is_named else own_state(simulated=False)
    folder.mkdir()
    with closing(StopFile(folder)) as latch:
        latch.save(True)
    before = emulated.true_position
    result = run("calibrate", "--diameter", "40", *options, *["--state", str(folder)] * is_named)
    assert result.exit_code == 1
    assert "beliefscan reset" in result.stderr
    assert emulated.true_position == before


def test_the_units_last_step_turns_the_laser_off(wire_up, config):
    emulated = wire_up()
    assert emulated.laser_is_on
    assert run("service", "laser-off", "--config", str(config)).exit_code == 0
    assert not emulated.laser_is_on
    with emulated.clock.lock:
        emulated.sensor.unplug()
    assert "MAY BE ON" in run("service", "laser-off", "--config", str(config)).stderr


def five_mm_and_two_degrees_off(settings):
    return replace(settings, geometry=remounted(settings.geometry, np.random.default_rng(2)))


def misplacement(emulated, config):
    return worst_view_error(emulated.settings.model(), load_config(config).hardware.geometry)


def test_calibrate_finds_a_profilers_mounting_and_delay(wire_up, config):
    emulated = wire_up(
        five_mm_and_two_degrees_off, sensor="gocator", controllers={"grbl": ("turn", "y")}
    )
    emulated.sensor.lag = 0.012
    assert misplacement(emulated, config) > 3
    assert run("calibrate", "--diameter", "40").exit_code == 0
    assert misplacement(emulated, config) < 0.1
    assert load_config(config).hardware.sensor.latency == pytest.approx(0.012, abs=0.001)
    assert not emulated.laser_is_on


def test_calibrate_takes_an_outside_cameras_files(wire_up, config):
    emulated, views = wire_up(five_mm_and_two_degrees_off, sensor="none", noise=None), []
    assert "--view TURN FILE" in run("calibrate", "--diameter", "40").stderr
    with Rig(emulated.settings, emulated.clock) as rig:
        rig.home()
        for turn in (0, 50, 110, 170, 230, 300):
            rig.move(StagePosition(turn))
            np.save(f"{turn}.npy", emulated.sensor.cloud() / 1000)
            views += ["--view", str(turn), f"{turn}.npy"]
    assert run("calibrate", "--diameter", "40", *views).exit_code == 0
    assert misplacement(emulated, config) < 0.5


@pytest.mark.slow
def test_a_rough_camera_is_calibrated_then_taught_a_part_and_names_it(wire_up, config, tmp_path):
    emulated = wire_up(five_mm_and_two_degrees_off, sensor="camera", noise=None)
    assert misplacement(emulated, config) > 3
    assert run("calibrate", "--diameter", "40").exit_code == 0
    assert misplacement(emulated, config) < 0.5
    found = load_config(config).hardware
    assert (found.sensor.noise, found.sensor.smooth_error) == pytest.approx((0.3, 0.3), rel=0.3)
    emulated.settings = found  # the daemon knows only what calibrating found
    file = LibraryFile(tmp_path / "library.db", create=True)
    file.add(learn_object("plain", PLAIN), PLAIN)
    with scratch_state() as state:
        shutil.copy(file.path, state)
        with Service(Config(), state, emulated), Client(state, timeout=PATIENCE) as client:
            client.wait_until_started()
            emulated.place(STEPPED)
            assert client.identify().reason == "unknown"
            client.call(commands.Teach(name="stepped"))
            emulated.place(STEPPED, rotation_about(np.eye(3)[2], 130))
            emulated.nudge(-4, 6)
            assert client.identify().object == "stepped"


@pytest.mark.slow
def test_calibrate_finds_a_camera_from_a_taught_part(wire_up, config, tmp_path):
    small = milled(((0, 30), (0, 22), (0, 26)), [((0, 14), (0, 10), (14, 26))])
    emulated = wire_up(five_mm_and_two_degrees_off, small, sensor="camera", noise=None)
    (tmp_path / "state").mkdir()
    file = LibraryFile(tmp_path / "state/library.db", create=True)
    file.add(learn_object("small", small), small)
    assert run("calibrate", "--part", "other").exit_code == 2
    result = run("calibrate", "--part", "small")
    assert result.exit_code == 0, result.output
    assert misplacement(emulated, config) < 0.6
    assert load_config(config).hardware.sensor.noise == pytest.approx(0.3, rel=0.3)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--sensor", "gocator"], "swept by y"),
        (["--sensor", "gocator", "--axes", "turn"], "100% of it lies in the sensor's field"),
        (["--sensor", "realsense"], "100% of it lies in the sensor's field"),
        (["--sensor", "none"], "clients submit"),
    ],
)
def test_a_profiler_or_a_camera_can_be_set_up_with_no_hardware(config, options, said):
    run("init", *options)
    assert "geometry.beam" in run("doctor", "--rehearse").stdout
    config.write_text(config.read_text().replace("# SET", "#"))
    result = run("doctor", "--rehearse")
    assert result.exit_code == 0
    assert said in result.stdout
