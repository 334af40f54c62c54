"""Failures that users of these devices have reported to other projects, named beside each test."""

import pytest
import serial

from beliefscan.compute.rig import StagePosition
from beliefscan.drivers.emulators.rig import SENSORS
from beliefscan.drivers.faults import Fault
from beliefscan.drivers.rig.motion import NotHomedError
from beliefscan.drivers.roles import StreamingSensor
from tests.loopback.helpers import (
    CONTROLLERS,
    failure_of,
    position_error,
    with_axis,
    with_controllers,
    worst_gap,
)


# gnea/grbl#160, pyserial/pyserial#124
@pytest.mark.parametrize("restarts", [True, False])
def test_reopening_forgets_the_position_whether_or_not_the_board_restarts(start, restarts):
    emulated, rig = start()
    emulated.stages["grbl"].restarts_on_open = restarts
    rig.move(StagePosition(x=20))
    rig.close()
    with pytest.raises(NotHomedError):
        rig.move(StagePosition())
    rig.home()
    assert position_error(emulated, rig) < 0.01


# svenhb/GRBL-Plotter#69
def test_a_board_held_in_reset_is_given_up_on_and_dtr_can_be_lowered(start, monkeypatch):
    emulated, rig = start(home=False, believed=with_controllers(dtr=False))
    emulated.stages["grbl"].silent = True
    levels, really_open = [], serial.Serial.open
    # A pseudo-terminal has no DTR line to look at.
    monkeypatch.setattr(serial.Serial, "open", lambda p: (levels.append(p.dtr), really_open(p)))
    began = rig.clock.now()
    assert "dtr = false" in str(failure_of(rig.connect))
    assert rig.clock.now() - began < 10
    assert levels == [True, False]


# zapmaker/GrblHoming#30
def test_a_restart_while_idle_is_noticed_before_the_next_move(start):
    emulated, rig = start(adjust=with_controllers(homing="in_place"))
    rig.move(StagePosition(x=50))
    stage = emulated.stages["grbl"]
    stage.stored[22] = 0
    stage.power_cycle()
    stage.heard.clear()
    emulated.clock.sleep(3)
    assert failure_of(rig.move, StagePosition(x=55)).fault == Fault.RESET
    assert b"G1" not in bytes(stage.heard)


# gnea/grbl#1115, python-microscope/microscope#120
@pytest.mark.parametrize("stages", ["grblhal", "zaber"])
def test_a_move_is_done_only_when_the_stage_rests_at_its_target(start, stages):
    emulated, rig = start(controllers=CONTROLLERS[stages])
    rig.move(StagePosition(turn=170, x=-40))
    assert not emulated.is_moving
    assert position_error(emulated, rig) < 0.01
    emulated.clock.after(0.3, lambda: emulated.motors["x"].freeze(emulated.clock.now()))
    assert failure_of(rig.move, StagePosition(x=40)).fault == Fault.WRONG_POSITION


# gnea/grbl#906
def test_an_axis_that_sagged_while_connecting_is_homed_again(start):
    emulated, rig = start()
    rig.close()
    emulated.motors["tilt"].slip(rig.clock.now(), -7)
    rig.home()
    assert position_error(emulated, rig) < 0.01


# labscript-suite/labscript-devices#39
def test_an_unhomed_zaber_is_called_so_rather_than_believed(start):
    emulated, rig = start(controllers=CONTROLLERS["zaber"])
    emulated.stages["zaber"].power_cycle()
    assert "not homed" in str(failure_of(rig.tend))
    assert rig.position is None


# magao-x/MagAOX#95
@pytest.mark.parametrize(
    ("stages", "channel"), [("zaber", "7"), ("zaber", "1.4"), ("zaber", "X"), ("grbl", "A")]
)
def test_an_absent_axis_is_found_on_connecting(start, stages, channel):
    believed = with_axis("y", channel=channel)
    _, rig = start(controllers=CONTROLLERS[stages], believed=believed, home=False)
    message = str(failure_of(rig.connect))
    assert "channel" in message
    assert channel in message


# GEECS-BELLA/GEECS-Plugins#450
def test_a_zaber_warning_is_named_and_does_not_stop_work_or_hide_a_fault(start):
    emulated, rig = start(controllers=CONTROLLERS["zaber"])
    flags = emulated.stages["zaber"].axes[2, 1].flags
    flags.add("WL")
    rig.move(StagePosition(turn=40))
    assert ["WL" in advice for advice in rig.devices[0].advice] == [True]
    flags.add("WM")
    assert failure_of(rig.tend).fault == Fault.WRONG_POSITION


# SkoltechRobotics/rplidar#34, ros-drivers/urg_node#23
@pytest.mark.parametrize("driver", SENSORS)
def test_a_sensor_connects_from_power_on_and_after_an_unclean_exit(start, driver):
    emulated, rig = start(sensor=driver)
    sensor = rig.sensor
    sensor.switch_laser(True)
    if isinstance(sensor, StreamingSensor):
        sensor.start_stream()
    else:
        sensor.link.write(b"MD0044072501000\n")
    sensor.link.write(b"HAL")
    sensor.link.close()
    emulated.clock.sleep(3)
    rig.connect()
    assert not emulated.laser_is_on
    assert worst_gap(emulated, rig.measure(rig.raster(0, 0, pitch=15))) < 0.7


# AdroitAnandAI/SLAM-on-Raspberry-Pi#1
def test_readings_lost_from_a_stream_are_counted(start):
    emulated, rig = start()
    sensor = rig.sensor
    sensor.switch_laser(True)
    sensor.start_stream()
    for silent in (False, True, False):
        emulated.sensor.silent = silent
        sensor.link.sleep(0.05)
    numbers, _ = sensor.read_stream()
    assert numbers[-1] + 1 - len(numbers) == pytest.approx(0.05 / sensor.period, abs=1)


# ros-drivers/urg_node#60, pyserial/pyserial#86
def test_a_second_program_cannot_disturb_a_port(start):
    emulated, rig = start(sensor="hokuyo")
    with pytest.raises(serial.SerialException):
        serial.Serial(emulated.settings.sensor.port, exclusive=True)
    assert len(rig.measure(rig.raster(0, 0, pitch=15)).points)


# open-rdc/orne_navigation#144
def test_a_vanished_port_is_retried_with_back_off_under_its_stable_name(start, monkeypatch):
    emulated, rig = start(sensor="hokuyo")
    with emulated.clock.lock:
        emulated.sensor.unplug()
    assert failure_of(rig.tend).fault == Fault.LINK_LOST
    attempts, really_open = [], rig.sensor.link.open
    monkeypatch.setattr(rig.sensor.link, "open", lambda: (attempts.append(1), really_open()))
    for second in range(60):
        if second == 45:
            emulated.sensor.power_cycle()
            emulated.sensor.plug_in()
        emulated.clock.sleep(1)
        rig.tend()
    assert 5 < len(attempts) < 12
    assert len(rig.measure(rig.raster(0, 0, pitch=15)).points)
