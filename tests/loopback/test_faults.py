"""Every mishap ends in a safe state and a named fault, or does no harm."""

import math
import subprocess
import sys
import threading
from contextlib import nullcontext

import msgspec
import numpy as np
import pytest
import structlog
from msgspec.structs import replace

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, Placed
from beliefscan.drivers.emulators.mishaps import inject
from beliefscan.drivers.emulators.rig import SENSORS
from beliefscan.drivers.faults import DeviceError, Fault, StoppedError
from beliefscan.drivers.rig.motion import NotHomedError
from beliefscan.drivers.settings import Landmark
from tests.loopback.helpers import CONTROLLERS, failure_of, position_error, worst_gap

DAMAGED = {Fault.GARBLED, Fault.SILENT, Fault.REFUSED, Fault.WRONG_POSITION, Fault.LASER}
STAGES = ["grbl", "grblhal", "zaber"]


def scan_with(emulated, rig, mishap):
    inject(emulated, mishap, after=1.2)
    return rig.measure(rig.raster(0, 0, pitch=9))


@pytest.mark.parametrize("stages", STAGES)
@pytest.mark.parametrize(
    ("mishap", "faults"),
    [
        ("stage_mute", {Fault.SILENT}),
        ("stage_garble", DAMAGED),
        ("stage_delay", {Fault.SILENT}),
        ("stage_vanish", {Fault.LINK_LOST}),
        ("stage_blocked", {Fault.LINK_LOST}),
        ("stage_reset", {Fault.RESET}),
        ("stage_limit", {Fault.LIMIT}),
    ],
)
def test_a_stage_fault_turns_the_laser_off_and_forbids_motion(start, stages, mishap, faults):
    emulated, rig = start(controllers=CONTROLLERS[stages])
    assert failure_of(scan_with, emulated, rig, mishap).fault in faults
    assert not emulated.laser_is_on
    emulated.mend()
    emulated.clock.sleep(6)
    rig.tend()
    assert rig.is_connected
    with pytest.raises(NotHomedError):
        rig.move(StagePosition())
    rig.home()
    assert position_error(emulated, rig) < 0.01


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize(
    ("mishap", "faults"),
    [
        ("sensor_mute", {Fault.SILENT}),
        ("sensor_delay", {Fault.SILENT}),
        ("sensor_vanish", {Fault.LINK_LOST}),
        ("sensor_blocked", {Fault.LINK_LOST}),
        ("sensor_reset", {Fault.RESET, Fault.SILENT}),
    ],
)
def test_a_sensor_fault_halts_the_stages_and_keeps_their_position(start, sensor, mishap, faults):
    emulated, rig = start(sensor=sensor)
    assert failure_of(scan_with, emulated, rig, mishap).fault in faults
    assert not emulated.is_moving
    assert position_error(emulated, rig) < 0.01
    emulated.mend()
    emulated.clock.sleep(6)
    rig.tend()
    assert not emulated.laser_is_on
    assert worst_gap(emulated, rig.measure(rig.raster(0, 0, pitch=15))) < 0.7


@pytest.mark.parametrize(
    ("sensor", "stages"), [("optoncdt", "grbl"), ("rf60x", "zaber"), ("hokuyo", "grblhal")]
)
def test_split_and_slightly_late_replies_do_no_harm(start, sensor, stages):
    emulated, rig = start(sensor=sensor, controllers=CONTROLLERS[stages], home=False)
    for device in emulated.devices:
        device.split, device.delay = True, 0.001
    rig.home()
    assert worst_gap(emulated, rig.measure(rig.raster(0, 0, pitch=15))) < 0.7


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("seed", range(3))
def test_garbled_readings_are_outvoted_or_end_the_scan(start, sensor, seed):
    emulated, rig = start(sensor=sensor, seed=seed)
    try:
        assert worst_gap(emulated, scan_with(emulated, rig, "sensor_garble")) < 0.7
    except DeviceError as error:
        assert error.fault in DAMAGED


def test_zaber_reports_a_stall(start):
    emulated, rig = start(controllers=CONTROLLERS["zaber"])
    assert failure_of(scan_with, emulated, rig, "stage_stall").fault == Fault.STALL


@pytest.mark.parametrize("mishap", ["stage_stall", "stage_slip", "part_nudged"])
def test_reference_rays_notice_what_grbl_cannot(start, mishap):
    emulated, rig = start()
    rig.measure(rig.raster(0, 0, pitch=9))
    scan_with(emulated, rig, mishap)
    assert not rig.references_agree()


def test_a_shift_along_a_flat_face_shows_with_no_backdrop(start):
    emulated, rig = start(DEMO_OBJECTS["block"])
    emulated.world.backdrop = math.inf
    rig.measure(rig.raster(0, -20, pitch=5))
    assert rig.references_agree()
    emulated.nudge(5.0)
    assert not rig.references_agree()


@pytest.mark.parametrize(
    ("name", "off_axis", "jammed"),
    [
        ("block", 0, "turn"),
        ("small_sphere", 6, "turn"),
        ("cylinder", 0, "tilt"),
        ("big_sphere", 0, None),
    ],
)
def test_a_table_that_was_jammed_from_the_start_is_found(start, name, off_axis, jammed):
    emulated, rig = start(DEMO_OBJECTS[name], noise=0.1)
    emulated.nudge(off_axis)
    if jammed:
        emulated.motors[jammed].stall(emulated.clock.now())
    for turn, tilt in ((0, 0), (120, 35 * (jammed != "turn"))):
        rig.measure(rig.raster(turn, tilt, pitch=7))
    assert rig.references_agree() == (jammed is None)


def test_a_landmark_shows_steps_lost_before_the_run_and_forces_homing(start):
    on_rim = StagePosition(x=30.0, y=-46.0)
    _, rig = start()
    measured = float(rig.measure_ranges([on_rim])[1][0, 0])
    landmark = Landmark(position={"tilt": 0, "x": on_rim.x, "y": on_rim.y}, range=measured)
    emulated, rig = start(adjust=lambda settings: replace(settings, landmarks=(landmark,)))
    assert rig.references_agree()
    emulated.motors["x"].slip(emulated.clock.now(), 3.0)
    rig.measure(rig.raster(0, 0, pitch=12))
    assert not rig.references_agree()
    assert rig.position is None
    rig.home()
    rig.forget_references()
    assert rig.references_agree()


@pytest.mark.parametrize("stages", STAGES)
def test_a_jammed_axis_fails_homing(start, stages):
    emulated, rig = start(controllers=CONTROLLERS[stages], home=False)
    emulated.motors["y"].stall(0)
    assert failure_of(rig.home).fault in {Fault.HOMING_FAILED, Fault.STALL}
    assert rig.position is None


def test_an_open_interlock_is_a_fault_and_not_an_empty_table(start):
    emulated, rig = start()
    emulated.sensor.interlock_open = True
    assert failure_of(rig.measure, rig.raster(0, 0, pitch=9)).fault == Fault.LASER


@pytest.mark.parametrize("sensor", ["optoncdt", "rf60x"])
def test_a_sensor_that_restarts_while_idle_is_switched_off(start, sensor):
    emulated, rig = start(sensor=sensor)
    emulated.sensor.power_cycle()
    assert failure_of(rig.tend).fault == Fault.RESET
    assert not emulated.laser_is_on


def test_the_laser_is_watched_while_a_stage_is_away(start):
    emulated, rig = start()
    with emulated.clock.lock:
        emulated.stages["grbl"].unplug()
    assert failure_of(rig.tend).fault == Fault.LINK_LOST
    emulated.sensor.power_cycle()
    assert failure_of(rig.tend).device == "sensor"
    assert not emulated.laser_is_on


def test_a_stop_that_the_sensor_does_not_confirm_is_a_fault(start):
    emulated, rig = start()
    emulated.clock.after(0.35, lambda: (setattr(emulated.sensor, "silent", True), rig.stop()))
    with pytest.raises(StoppedError):
        list(rig.live_ranges(5))
    assert emulated.laser_is_on
    assert failure_of(rig.tend).fault == Fault.SILENT
    emulated.mend()
    rig.tend()
    assert not emulated.laser_is_on


def test_a_loss_too_long_for_the_streams_counter_does_not_shift_a_row(start):
    emulated, rig = start(sensor="rf60x")
    stops = rig.raster(0, 0, pitch=3)
    row = stops[abs(stops[:, 3]) < 0.1]
    rig.move(StagePosition(*row[0]))
    emulated.clock.after(0.35, lambda: setattr(emulated.sensor, "silent", True))
    emulated.clock.after(0.5, emulated.mend)
    assert worst_gap(emulated, rig.measure(row)) < 0.12


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("stages", STAGES)
def test_a_stop_in_mid_scan_keeps_the_position(start, sensor, stages):
    emulated, rig = start(sensor=sensor, controllers=CONTROLLERS[stages])
    stops = rig.raster(0, 0, pitch=5)
    emulated.clock.after(2.1, rig.stop)
    with pytest.raises(StoppedError):
        rig.measure(stops)
    assert not emulated.laser_is_on
    assert not emulated.is_moving
    assert position_error(emulated, rig) < 0.01
    rig.reset()
    rig.move(StagePosition(x=3))
    assert position_error(emulated, rig) < 0.01


@pytest.mark.parametrize("stages", STAGES)
@pytest.mark.parametrize("work", ["home", "measure"])
def test_a_stop_is_written_by_the_caller_while_the_worker_is_stuck(start, stages, work):
    emulated, rig = start(controllers=CONTROLLERS[stages])
    rig.move(StagePosition(x=60, y=60))
    (stage,) = emulated.stages.values()
    seen = []

    def stop_from_another_thread():
        seen.append(emulated.is_moving)
        stage.heard.clear()
        stopper = threading.Thread(target=rig.stop)
        stopper.start()
        stopper.join()
        seen.extend([emulated.laser_is_on, bytes(stage.heard)])

    emulated.clock.after(0.5, stop_from_another_thread)
    with pytest.raises(StoppedError):
        rig.home() if work == "home" else rig.measure(rig.raster(0, 0, pitch=5))
    stop = b"/stop\n" if stages == "zaber" else {"home": b"!\x18", "measure": b"!"}[work]
    assert seen == [True, False, stop]
    assert not emulated.is_moving
    assert (rig.position is None) == (work == "home")
    rig.reset()
    rig.home()


@pytest.mark.parametrize("trouble", ["blocked port", "broken driver"])
@pytest.mark.parametrize("victim", [0, -1])
def test_one_device_never_holds_up_anothers_stop(start, victim, trouble):
    emulated, rig = start()
    rig.sensor.switch_laser(True)
    emulated.stages["grbl"].heard.clear()
    if trouble == "blocked port":
        emulated.devices[victim].block()
    else:
        rig.devices[victim].halt = lambda: 1 / 0
    with structlog.testing.capture_logs():
        rig.stop()
    assert emulated.laser_is_on == (victim == -1)
    assert bytes(emulated.stages["grbl"].heard) == (b"" if victim == 0 else b"!")
    vars(rig.devices[victim]).pop("halt", None)


def test_a_zaber_is_stopped_once_however_often_the_rig_is(start):
    emulated, rig = start(controllers=CONTROLLERS["zaber"])
    for goal in (60, -20):
        for seconds in (0.3, 0.32, 0.34):
            emulated.clock.after(seconds, rig.stop)
        with pytest.raises(StoppedError):
            rig.move(StagePosition(x=goal, turn=2 * goal))
        assert abs(rig.position.x - goal) > 10
        assert position_error(emulated, rig) < 0.01
        rig.reset()


def test_a_zaber_that_missed_its_stop_is_told_again_and_must_be_homed(start):
    emulated, rig = start(controllers=CONTROLLERS["zaber"])
    zaber = emulated.stages["zaber"]

    def stop_unheard():
        zaber.silent = True
        rig.stop()
        emulated.clock.take_input()
        zaber.silent = False

    emulated.clock.after(0.1, stop_unheard)
    with pytest.raises(StoppedError):
        rig.move(StagePosition(turn=170))
    assert not emulated.is_moving
    assert emulated.true_position.turn < 100
    assert rig.position is None
    assert "told twice" in str(failure_of(rig.tend))


def test_the_alarm_that_a_stop_causes_in_homing_is_no_fault(start):
    emulated, rig = start()
    rig.move(StagePosition(x=60))
    emulated.clock.after(0.43, rig.stop)
    with pytest.raises(StoppedError):
        rig.home()
    assert rig.is_connected


def test_an_abandoned_scan_and_a_live_range_end_with_the_laser_off(start):
    emulated, rig = start()

    def give_up(*_):
        assert emulated.laser_is_on
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rig.measure(rig.raster(0, 0, pitch=9), give_up)
    assert not emulated.laser_is_on
    assert 5 < len(list(rig.live_ranges(1.0))) <= 10
    assert not emulated.laser_is_on
    live = rig.live_ranges(60)
    next(live)
    live.close()
    assert not emulated.laser_is_on


def test_another_process_turns_the_laser_off_without_numba(start):
    emulated, _ = start(home=False)
    assert emulated.laser_is_on
    script = (
        "import sys, msgspec\n"
        "from beliefscan.drivers.rig import switch_laser_off\n"
        "from beliefscan.drivers.settings import SensorSettings\n"
        "switch_laser_off(msgspec.json.decode(sys.argv[1], type=SensorSettings))\n"
        "assert 'numba' not in sys.modules"
    )
    settings = msgspec.json.encode(emulated.settings.sensor)
    subprocess.run([sys.executable, "-c", script, settings], check=True)
    assert not emulated.laser_is_on


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("axis", ["x", "y", "tilt"])
def test_the_table_shows_lost_steps(start, axis, is_first):
    emulated, rig = start()
    if not is_first:
        rig.confirm_stages()
    emulated.motors[axis].slip(emulated.clock.now(), 4.0)
    assert failure_of(rig.confirm_stages).fault == Fault.WRONG_POSITION
    assert rig.position is None
    rig.home()
    rig.confirm_stages()


@pytest.mark.parametrize("earlier_checks", [0, 1, 2])
@pytest.mark.parametrize("axis", ["x", "y"])
def test_the_table_shows_a_jam(start, axis, earlier_checks):
    """Between runs an axis stands where the last check left it: aimed at the rim."""
    emulated, rig = start()
    for _ in range(earlier_checks):
        rig.confirm_stages()
    emulated.motors[axis].stall(emulated.clock.now())
    assert failure_of(rig.confirm_stages).fault == Fault.HOMING_FAILED


def test_a_table_that_is_not_round_its_axis_costs_one_homing(start):
    emulated, rig = start()
    emulated.world.table = Placed(emulated.world.table, Pose(translation=np.array([3.0, 0, 0])))
    homings = []
    rig.home = lambda home=rig.home: homings.append(home())
    for _ in range(2):
        rig.confirm_stages()
    assert len(homings) == 1


@pytest.mark.parametrize("slip", [0.0, 4.0])
def test_with_no_table_in_sight_the_home_switches_show_lost_steps(start, slip):
    emulated, rig = start()
    emulated.world.table = Group([])
    emulated.motors["x"].slip(emulated.clock.now(), slip)
    rig.measure(rig.raster(0, 0, pitch=9))
    with pytest.raises(DeviceError, match="lost steps") if slip else nullcontext():
        rig.confirm_stages()
