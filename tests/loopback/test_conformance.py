"""What every driver of a role must do. See conftest.py for running these on real devices."""

import os
from pathlib import Path

import numpy as np
import pytest

from beliefscan.compute.rig import AXES, StagePosition
from beliefscan.compute.rig.kinematics import beams_of
from beliefscan.daemon.config import load_config
from beliefscan.drivers.emulators.rig import SENSORS
from beliefscan.drivers.faults import StoppedError
from beliefscan.drivers.rig import Rig
from beliefscan.drivers.rig.motion import NotHomedError
from beliefscan.drivers.roles import ProfileSensor, Stage, StreamingSensor, ViewSensor
from tests.loopback.helpers import CONTROLLERS

REAL = os.environ.get("BELIEFSCAN_TEST_CONFIG")


def only_if_asked(what):
    variable = f"BELIEFSCAN_TEST_{what}"
    unasked = bool(REAL) and os.environ.get(variable) != "1"
    return pytest.mark.skipif(unasked, reason=f"set {variable}=1")


def connected(start, **emulated):
    with Rig(load_config(Path(REAL)).hardware) if REAL else start(home=False, **emulated)[1] as rig:
        rig.connect()
        yield rig


@pytest.fixture(params=["real"] if REAL else CONTROLLERS)
def rig(request, start):
    yield from connected(start, controllers=CONTROLLERS.get(request.param))


@pytest.fixture(params=["real"] if REAL else [*SENSORS, "gocator", "camera"])
def sensor(request, start):
    for rig in connected(start, sensor=request.param):
        yield rig.sensor


def a_step_away(rig, name):
    index = AXES.index(name)
    here, (low, high) = rig.position[index], rig.model.limits[:, index]
    return rig.position._replace(
        **{name: min(here + 5, high) if here < high else max(here - 5, low)}
    )


class TestStage:
    def test_identifies_itself_and_reports_every_channel_at_rest(self, rig):
        for stage in (device for device in rig.devices if isinstance(device, Stage)):
            report = stage.report()
            assert stage.identity
            assert not report.moving
            assert report.positions.keys() >= stage.drives.keys()

    def test_connects_again_with_its_position_unknown(self, rig):
        rig.close()
        rig.connect()
        assert rig.is_connected
        assert rig.position is None

    def test_refuses_to_move_until_homed(self, rig):
        with pytest.raises(NotHomedError):
            rig.move(StagePosition())

    @only_if_asked("MOTION")
    def test_moves_each_axis_in_about_the_time_predicted(self, rig):
        rig.home()
        for name in filter(rig.model.can_move, AXES):
            target, began = a_step_away(rig, name), rig.clock.now()
            predicted = rig.model.travel_time(rig.position, target)
            rig.move(target)
            assert rig.position == target
            assert 0.8 * predicted < rig.clock.now() - began < 1.5 * predicted + 0.3

    @only_if_asked("MOTION")
    def test_keeps_its_position_through_a_stop(self, rig):
        rig.home()
        home, target = rig.position, a_step_away(rig, next(filter(rig.model.can_move, AXES)))
        rig.stop()
        with pytest.raises(StoppedError):
            rig.move(target)
        assert rig.position == home
        rig.reset()
        rig.move(target)
        assert rig.position == target


class TestSensor:
    def test_identifies_itself_and_its_range(self, sensor):
        assert sensor.identity
        assert 0 <= sensor.near < sensor.far
        assert sensor.noise > 0
        sensor.check_modes()

    def test_connects_again(self, sensor):
        before = sensor.identity
        sensor.connect()
        assert sensor.identity == before

    @only_if_asked("LASER")
    def test_reads_each_beam_within_its_range(self, sensor):
        sensor.switch_laser(True)
        ranges = sensor.read()
        assert len(ranges) % 2 == 1
        assert ranges.shape[1] == (1 if sensor.fan is None else len(sensor.fan))
        if sensor.fan is not None and isinstance(sensor, ViewSensor):
            ranges = ranges * beams_of(sensor.fan)[:, 2]
        echoes = ranges[np.isfinite(ranges)]
        assert len(echoes), "put something in front of the sensor"
        assert 0.95 * sensor.near <= echoes.min() <= echoes.max() <= 1.02 * sensor.far

    @only_if_asked("LASER")
    def test_works_again_after_a_halt(self, sensor):
        sensor.switch_laser(True)
        sensor.halt()
        with pytest.raises(StoppedError):
            sensor.read()
        sensor.link.resume()
        sensor.recover()
        sensor.switch_laser(True)
        assert np.isfinite(sensor.read()).any()

    @only_if_asked("LASER")
    def test_streams_at_its_stated_rate(self, sensor):
        if not isinstance(sensor, StreamingSensor):
            pytest.skip("this sensor does not stream")
        sensor.switch_laser(True)
        sensor.start_stream()
        began = sensor.link.clock.now()
        sensor.link.sleep(0.5)
        numbers, ranges = sensor.read_stream()
        elapsed = sensor.link.clock.now() - began
        sensor.stop_stream()
        assert numbers.tolist() == list(range(len(ranges)))
        assert len(numbers) * sensor.period == pytest.approx(elapsed, rel=0.1)

    @only_if_asked("LASER")
    def test_stamps_its_profiles_in_seconds(self, sensor):
        if not isinstance(sensor, ProfileSensor):
            pytest.skip("this sensor is no profiler")
        sensor.switch_laser(True)
        sensor.start_stream()
        clock, starts = sensor.link.clock, []
        for look in range(40):
            sensor.link.sleep(0.05 + look / 7000)
            latest = sensor.await_profiles(1)[-1]
            starts.append(clock.now() - latest.time)
        sensor.stop_stream()
        # A clock that is 1% out drifts by 15 ms between the two.
        assert min(starts[:10]) == pytest.approx(min(starts[-10:]), abs=0.008)
        assert np.nanmax(np.abs(latest.points[:, 0])) <= 0.55 * sensor.width
