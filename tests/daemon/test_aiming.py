"""`jog`, `range` and `doctor` against a running daemon."""

import json

import pytest
from msgspec.structs import replace

from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.protocol import Client
from tests.daemon.harness import cli


@pytest.fixture
def emulated(cleanup):
    def with_loading(settings):
        return replace(settings, loading={"y": 50.0})

    return cleanup.enter_context(EmulatedRig(DEMO_OBJECTS["lemon"], seed=1, adjust=with_loading))


@pytest.fixture
def command(rig, state):
    cli("home", "--state", state)
    return lambda *words, **options: cli(*words, "--state", state, **options)


def test_jog_steps_unless_told_to_go_to_a_position(command, emulated):
    command("jog", "--x", -5, "--turn", 20)
    command("jog", "--x", -5)
    assert emulated.true_position == pytest.approx((20, 0, -10, 0), abs=0.01)
    position = json.loads(command("jog", "--to", "--x", 3, "--json").stdout)["position"]
    assert position == {"turn": 20, "tilt": 0, "x": 3, "y": 0}
    command("jog", "--loading")
    assert emulated.true_position == pytest.approx((20, 0, 3, 50), abs=0.01)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Say where"),
        (["--x", "nan"], "Say where"),
        (["--x", 500], "outside its limits"),
        (["--x", 1e300], "x"),
        (["--turn", 270], "short way"),
    ],
)
def test_a_bad_jog_moves_nothing(command, emulated, words, message):
    assert message in command("jog", *words, exit_code=2).stderr
    assert emulated.true_position == pytest.approx((0, 0, 0, 0), abs=0.01)


@pytest.mark.parametrize("words", [["home"], ["jog", "--x", 5]])
def test_ctrl_c_stops_the_stages(command, rig, monkeypatch, words):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Client, "call", interrupted)
    monkeypatch.setattr(Client, "follow", interrupted)
    assert "Stopped" in command(*words, exit_code=1).stderr
    assert rig.status().state == "stopped"


def test_range_prints_the_distance_and_leaves_the_laser_off(command, emulated):
    distance, unit = command("range", "--seconds", 0).stdout.split()
    assert (float(distance), unit) == (pytest.approx(102, abs=3), "mm")
    assert not emulated.laser_is_on
    command("jog", "--y", 60)
    emulated.world.backdrop = float("inf")
    assert command("range", "--seconds", 0).stdout == "no reading\n"


def test_doctor_asks_a_running_daemon(command, state):
    (state / "rig.toml").touch()
    assert "daemon: It is" in command("doctor", "--config", state / "rig.toml").stdout
