"""The daemon with a profiler, and with a turntable whose camera belongs to a client."""

import numpy as np
import pytest

from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.protocol import RefusedError, commands
from tests.daemon.harness import cli


@pytest.fixture
def serve_with(serve, connect, cleanup):
    def serve_with(sensor):
        emulated = EmulatedRig(DEMO_OBJECTS["block"], sensor=sensor, seed=1)
        serve(cleanup.enter_context(emulated))
        emulated.nudge(5, -3)
        return emulated, connect()

    return serve_with


def test_a_profiler_names_a_part_and_sees_an_overhang_and_an_empty_table(serve_with):
    emulated, client = serve_with("gocator")
    verdict = client.identify()
    assert verdict.object == "block"
    np.testing.assert_allclose(verdict.pose.translation[:2], (5, -3), atol=0.5)
    emulated.nudge(15)
    assert client.identify().reason == "outside"
    client.call(commands.Reset())
    emulated.place(None)
    assert client.identify().reason == "empty"
    assert not emulated.laser_is_on


def test_an_outside_cameras_scans_get_the_tables_pose_and_advice(serve_with):
    emulated, client = serve_with("none")
    with pytest.raises(RefusedError, match="no sensor of its own"):
        client.identify()
    client.start()
    with pytest.raises(RefusedError, match="camera's own frame"):
        client.submit(emulated.sensor.cloud() * (1, 1, -1))
    for turn in (40, 160, 280):
        client.move(turn=turn)
        done = client.submit(emulated.sensor.cloud())
        assert done.view.position["turn"] % 360 == pytest.approx(turn)
        assert done.advice.view == done.view.view
    verdict = client.finish()
    assert verdict.object == "block"
    np.testing.assert_allclose(verdict.pose.translation[:2], (5, -3), atol=0.5)
    client.start()
    emulated.place(None)
    assert client.submit(emulated.sensor.cloud()).view.best is None
    assert client.call(commands.Finish()).verdicts[0].reason == "empty"


def test_a_sensor_driver_is_only_for_a_simulated_rig():
    assert "--simulate" in cli("run", "--sensor-driver", "gocator", exit_code=2).output
