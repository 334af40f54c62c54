"""Grbl's quirks, on the emulator."""

import pytest

from beliefscan.compute.rig import StagePosition
from beliefscan.drivers.faults import Fault
from tests.loopback.helpers import (
    CONTROLLERS,
    failure_of,
    position_error,
    with_axis,
    with_controllers,
)


@pytest.fixture(params=["grbl", "grblhal"])
def bench(request, start):
    emulated, rig = start(controllers=CONTROLLERS[request.param], home=False)
    return emulated, rig, emulated.stages["grbl"]


@pytest.mark.parametrize("stored", [{}, {10: 2}, {13: 1}, {10: 0, 13: 1}])
def test_work_offsets_and_inch_reports_do_not_shift_a_move(bench, stored):
    emulated, rig, grbl = bench
    grbl.stored |= stored
    grbl.work_offset = 4.3
    rig.home()
    rig.move(StagePosition(turn=40 * grbl.is_hal, x=25.3, y=-8))
    assert position_error(emulated, rig) < 0.01


def test_only_an_endless_turntable_may_be_left_out_of_homing(start):
    emulated, rig = start(home=False)
    stored = emulated.stages["grbl"].stored
    stored[44] = 0b00011
    assert "leaves channel B where it is" in str(failure_of(rig.home))
    stored[45] = 0b10000
    rig.home()


def test_a_report_that_came_unasked_is_not_taken_for_the_answer(bench):
    emulated, rig, grbl = bench
    rig.home()
    grbl.receive(b"?")
    emulated.clock.sleep(0.1)
    emulated.motors["x"].freeze(emulated.clock.now(), count=7.0)
    assert failure_of(rig.tend).fault == Fault.WRONG_POSITION


def test_an_unanswered_status_query_is_asked_again(bench):
    _, rig, grbl = bench
    rig.home()
    grbl.ignored_queries = 1
    rig.move(StagePosition(x=5))
    assert rig.position.x == 5


@pytest.mark.parametrize("held", [False, True])
def test_the_ok_that_a_reset_gives_a_dwell_is_not_an_arrival(bench, held):
    emulated, rig, grbl = bench
    rig.home()
    if held:
        emulated.clock.after(0.2, lambda: grbl.receive(b"!"))
    emulated.clock.after(0.5, grbl.soft_reset)
    assert failure_of(rig.move, StagePosition(x=60)).fault == Fault.RESET
    assert rig.position is None


def test_a_hold_from_the_controllers_own_button_is_named(bench):
    emulated, rig, grbl = bench
    rig.home()
    emulated.clock.after(0.2, lambda: grbl.receive(b"!"))
    assert "Hold" in str(failure_of(rig.move, StagePosition(x=60)))


def test_an_error_does_not_stick(bench):
    _, rig, grbl = bench
    rig.home()
    grbl.receive(b"Q")
    assert failure_of(rig.move, StagePosition(x=5)).fault == Fault.REFUSED
    rig.home()
    rig.move(StagePosition(x=5))


def test_settings_that_disagree_with_the_config_are_named(start):
    _, rig = start(home=False, believed=with_axis("y", speed=200))
    assert "$111=12000" in str(failure_of(rig.connect))
    emulated, rig = start(home=False)
    emulated.stages["grbl"].stored[22] = 0
    assert "in_place" in str(failure_of(rig.connect))


def test_a_bootloader_that_any_byte_keeps_waiting_is_left_in_peace(bench):
    _, rig, grbl = bench
    grbl.bootloader_listens = True
    rig.home()
    assert rig.position == StagePosition()


@pytest.mark.parametrize("linear_feed", [0, 1])
def test_a_turn_keeps_to_its_speed_whatever_the_feed_applies_to(start, linear_feed):
    emulated, rig = start(believed=with_axis("turn", speed=8))
    emulated.stages["grbl"].stored[701] = linear_feed
    began = rig.clock.now()
    rig.move(StagePosition(turn=90, x=-1))
    assert rig.clock.now() - began == pytest.approx(90 / 8, abs=0.3)


@pytest.mark.parametrize(
    ("action", "words"), [("press_emergency_stop", "emergency stop"), ("open_door", "door is open")]
)
def test_an_emergency_stop_or_a_door_is_named_for_as_long_as_it_lasts(start, action, words):
    emulated, rig = start()
    emulated.clock.after(1.5, getattr(emulated.stages["grbl"], action))
    began = rig.clock.now()
    assert words in str(failure_of(rig.measure, rig.raster(0, 0, 9)))
    assert rig.clock.now() - began < 2.2
    assert not emulated.laser_is_on
    for emulated.stages["grbl"].restarts_on_open in (False, True):
        failure = failure_of(rig.home)
        assert (failure.fault, words in str(failure)) == (Fault.ALARM, True)
    emulated.mend()
    rig.home()


def test_an_old_grbl_is_called_so(start):
    emulated, rig = start(controllers=CONTROLLERS["grbl"], home=False)
    emulated.stages["grbl"].version = "0.9j"
    assert "Grbl 0.9j, whose protocol differs" in str(failure_of(rig.connect))


def test_homing_that_takes_too_long_is_not_blamed_on_the_baud_rate(start):
    _, rig = start(believed=with_controllers(homing_timeout=0.1), home=False)
    assert failure_of(rig.home).fault == Fault.HOMING_FAILED


def test_a_motor_that_would_let_its_load_sink_is_refused(start):
    emulated, rig = start(controllers=CONTROLLERS["grbl"])
    emulated.stages["grbl"].stored[1] = 25
    rig.move(StagePosition(x=5))
    assert position_error(emulated, rig) > 0.1
    rig.close()
    message = str(failure_of(rig.connect))
    assert "channel Y lets go of its load after each move; set $1=255" in message
    assert "channel X" not in message


@pytest.mark.parametrize(("stored", "self_locking"), [({37: 0b10}, False), ({}, True)])
def test_a_load_that_is_held_in_another_way_is_accepted(start, stored, self_locking):
    emulated, rig = start(
        controllers={"grbl": ("turn", "x", "y")},
        adjust=with_axis("y", self_locking=self_locking),
        home=False,
    )
    emulated.stages["grbl"].stored |= {1: 25} | stored
    rig.home()
    rig.move(StagePosition(y=5))
    assert position_error(emulated, rig) < 0.01


@pytest.mark.parametrize(
    ("limits", "stored", "remedy"),
    [
        (None, {20: 1}, "turns without end, so it would trip the controller's limits; set $20=0,"),
        (None, {21: 1}, "set $21=0,"),
        (None, {132: 200}, "set $132=360"),
        ((-180, 180), {21: 1}, "reach past its home switch"),
        ((-300, 0), {21: 1, 23: 0b100}, "reach past its home switch"),
        ((-360, 0), {21: 1}, "come round to its switch"),
        ((-280, 0), {20: 1, 132: 200}, "need $132=282"),
        ((-350, 0), {20: 1, 21: 1}, None),
        ((0, 350), {20: 1, 21: 1, 23: 0b100}, None),
    ],
)
def test_a_turntable_that_the_controllers_limits_would_stop_is_refused(
    start, limits, stored, remedy
):
    emulated, rig = start(
        controllers={"grbl": ("turn",)},
        adjust=with_axis("turn", channel="Z", limits=limits),
        home=False,
    )
    emulated.stages["grbl"].stored |= stored
    if remedy:
        assert remedy in str(failure_of(rig.connect))
        return
    rig.home()
    for turn in limits:
        rig.move(StagePosition(turn=turn))
        assert position_error(emulated, rig) < 0.01


def test_grblhal_may_spare_a_turntable_its_hard_limits(start):
    emulated, rig = start(controllers={"grbl": ("turn",)}, home=False)
    emulated.stages["grbl"].stored[21] = 0b101
    rig.home()
    rig.move(StagePosition(turn=10))
    assert position_error(emulated, rig) < 0.01


def test_soft_limits_are_refused_on_a_rig_without_switches(start):
    emulated, rig = start(
        controllers=CONTROLLERS["grbl"], adjust=with_controllers(homing="in_place"), home=False
    )
    emulated.stages["grbl"].stored[20] = 1
    assert "set $20=0" in str(failure_of(rig.connect))


def test_a_second_stop_during_recovery_is_not_taken_for_a_restart(start, monkeypatch):
    emulated, rig = start()
    home, link = rig.position, rig.devices[0].link

    def stop_after_the_reset(data, write=link.write):
        write(data)
        if data == b"\x18":
            monkeypatch.undo()
            rig.stop()
            emulated.clock.sleep(0.5)

    monkeypatch.setattr(link, "write", stop_after_the_reset)
    rig.make_safe()
    rig.reset()
    rig.tend()
    assert rig.position == home
