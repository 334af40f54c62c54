"""Once a part is seen to cross the envelope, nothing moves until a reset."""

import numpy as np
import pytest

from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.daemon.modbus import cycle
from beliefscan.daemon.modbus.registers import Order, Result
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.drivers.emulators.motor import EmulatedMotor
from beliefscan.protocol import RefusedError, commands

ROBOT = {"rotation": np.eye(3).tolist(), "translation": [500, 0, 0]}


@pytest.fixture
def moves(monkeypatch):
    """The targets that the motors have been given since the last scan ended."""
    targets, go, measure = [], EmulatedMotor.go, WorkerContext.measure

    def noted_go(motor, now, target, *rates):
        targets.append(target)
        go(motor, now, target, *rates)

    def noted_measure(*arguments):
        scan = measure(*arguments)
        targets.clear()
        return scan

    monkeypatch.setattr(EmulatedMotor, "go", noted_go)
    monkeypatch.setattr(WorkerContext, "measure", noted_measure)
    return targets


@pytest.fixture
def rig(emulated, serve, connect):
    emulated.place(DEMO_OBJECTS["block"])
    emulated.nudge(22)
    serve(emulated, robot=ROBOT)
    return connect()


@pytest.mark.parametrize(
    "command",
    [commands.Identify(), commands.Identify(plan="fixed", views=3)],
    ids=["auto", "fixed"],
)
def test_a_run_ends_where_it_stands(rig, emulated, moves, command):
    [verdict] = rig.call(command).verdicts
    assert (verdict.reason, verdict.object, moves) == ("outside", None, [])
    assert verdict.views < 3
    for words in ("side, 40 mm", "stages were not confirmed", "beliefscan reset"):
        assert words in verdict.detail
    assert not emulated.laser_is_on
    with pytest.raises(RefusedError, match="crosses the envelope"):
        rig.call(commands.Home())
    rig.call(commands.Reset())
    status = rig.status()
    assert (status.state, status.homed, moves) == ("ready", True, [])


def test_a_planners_next_move_is_refused_even_if_it_is_queued(rig, moves):
    rig.call(commands.Move(position={"turn": 270}))  # from where the overhang shows
    rig.start()
    rig.request(commands.Scan(more=True))
    with pytest.raises(RefusedError, match="crosses the envelope"):
        rig.call(commands.Move(position={"turn": 180}))
    [run] = rig.request(commands.ListRuns()).runs
    assert (run.reason, run.views, rig.status().state, moves) == ("outside", 1, "fault", [])


def test_a_plcs_cycle_does_not_return_to_loading(rig, moves):
    outcome = cycle.run(cycle.Caller(rig, lambda: None), Order(), ())
    assert (outcome.result, rig.status().at_loading, moves) == (Result.OUTSIDE, False, [])


def test_a_lesson_ends_too_and_work_goes_on_after_a_reset(rig, emulated, moves):
    with pytest.raises(RefusedError, match="crosses the envelope"):
        rig.call(commands.Teach(name="cut"))
    assert (rig.status().state, moves) == ("fault", [])
    emulated.place(None)
    rig.call(commands.Reset())
    assert rig.identify().reason == "empty"
