"""Scans and moves through the real drivers, compared with the emulated truth."""

import numpy as np
import pytest
import structlog
from msgspec.structs import replace

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.recognition import Library, observe
from beliefscan.compute.rig import KeepOut, StagePosition, UnsafeMoveError
from beliefscan.compute.simulation import DEMO_OBJECTS, cast
from tests.loopback.helpers import (
    CONTROLLERS,
    position_error,
    with_axis,
    with_controllers,
    with_sensor,
    worst_gap,
)


@pytest.mark.parametrize("sweep", [False, True])
@pytest.mark.parametrize(("sensor", "stages"), [("optoncdt", "grblhal"), ("rf60x", "mixed")])
def test_a_scan_holds_the_part_and_not_the_table(start, sensor, stages, sweep):
    emulated, rig = start(
        sensor=sensor, controllers=CONTROLLERS[stages], adjust=with_sensor(sweep=sweep)
    )
    stops, progress = rig.raster(70, 25, pitch=6), []
    scan = rig.measure(stops, lambda *counts: progress.append(counts))
    assert len(scan.points) > 35
    assert worst_gap(emulated, scan) < 0.12
    assert len(scan.points) + len(scan.clear) + len(scan.invalid) == len(stops)
    assert len(scan.clear) > 100
    to_part, _ = cast(emulated.world.part, scan.clear - 600 * scan.direction, scan.direction)
    assert (to_part > 599).all()
    assert progress[-1] == (len(stops), len(stops))
    assert not emulated.laser_is_on
    assert rig.references_agree()


def test_sweeping_saves_rig_time(start):
    times = []
    for sweep in (True, False):
        _, rig = start(adjust=with_sensor(sweep=sweep))
        stops = rig.raster(0, 0, pitch=2)[400:550]
        if sweep:
            rig.measure(stops[::-1])  # which measures the latency
        began = rig.clock.now()
        rig.measure(stops)
        times.append(rig.clock.now() - began)
    assert times[0] < times[1] / 3


@pytest.mark.parametrize(
    ("sensor", "delay", "stated", "backdrop"),
    [
        ("optoncdt", 0.016, 0.0, True),
        ("optoncdt", 0.016, 0.0, False),
        ("optoncdt", 0.0, 0.03, True),
        ("optoncdt", 0.05, 0.0, True),
        ("rf60x", 0.016, 0.0, True),
    ],
)
def test_a_streams_delay_is_measured_and_corrected(start, sensor, delay, stated, backdrop):
    emulated, rig = start(sensor=sensor, believed=with_sensor(latency=stated), dropout=0.03)
    emulated.sensor.delay = delay
    if not backdrop:
        emulated.world.backdrop = np.inf
    assert worst_gap(emulated, rig.measure(rig.raster(0, 0, 6))) < 0.3
    assert rig.latency.seconds == pytest.approx(delay, abs=0.002)


@pytest.mark.parametrize("reason", ["time", "reconnection", "disagreement"])
def test_a_delay_that_changes_is_measured_again(start, reason):
    emulated, rig = start()
    stops = rig.raster(0, 0, 9)
    rig.measure(stops)
    emulated.sensor.delay = 0.03
    if reason == "time":
        emulated.clock.sleep(600)
    elif reason == "reconnection":
        rig.sensor.link.close()
    else:
        rig.forget_references()
        rig.measure(stops)
        assert not rig.references_agree()
    assert worst_gap(emulated, rig.measure(stops)) < 0.12


def test_a_stream_that_comes_in_packets_is_swept_at_full_speed(start):
    emulated, rig = start()
    emulated.sensor.packet_interval = 0.016
    with structlog.testing.capture_logs() as logged:
        assert worst_gap(emulated, rig.measure(rig.raster(0, 0, 6))) < 0.3
    assert logged == []


def test_a_spell_of_bad_timing_slows_only_the_next_few_rows(start):
    emulated, rig = start()
    grbl, ends = emulated.stages["grbl"], []
    grbl.stored[110] *= 0.4
    emulated.clock.after(30, lambda: grbl.stored.update({110: 2.5 * grbl.stored[110]}))
    with structlog.testing.capture_logs() as logged:
        rig.measure(rig.raster(0, 0, 3), lambda *_: ends.append(rig.clock.now()))
    assert np.diff(ends)[-8:].max() < 2
    assert [type(each["speed"]) for each in logged if each["log_level"] == "warning"] == [float]


def test_an_rf605_which_counts_in_tens_of_microseconds_sweeps_as_fast(start):
    times = []
    for tick in (1e-6, 1e-5):
        emulated, rig = start(sensor="rf60x")
        emulated.sensor.tick = tick
        assert worst_gap(emulated, rig.measure(rig.raster(0, 0, 9))) < 0.12
        times.append(rig.clock.now())
    assert times[1] == pytest.approx(times[0], rel=0.05)


def test_a_row_is_measured_again_if_the_stage_is_not_steady(start):
    emulated, rig = start()
    emulated.stages["grbl"].stored[110] *= 0.6
    assert worst_gap(emulated, rig.measure(rig.raster(0, 0, 6))) < 0.12


@pytest.mark.parametrize("sweep", [False, True])
@pytest.mark.parametrize(("stated", "is_sharp"), [(0.0, False), (0.8, True)])
def test_backlash_is_compensated(start, sweep, stated, is_sharp):
    def believed(settings):
        return with_axis("x", backlash=stated)(with_sensor(sweep=sweep)(settings))

    emulated, rig = start(adjust=with_axis("x", backlash=0.8), believed=believed)
    assert (worst_gap(emulated, rig.measure(rig.raster(0, 0, 7))) < 0.12) == is_sharp


def test_a_line_scanner_takes_a_row_at_each_stop(start):
    crate = Superellipsoid(np.array([120.0, 90, 100]), np.array([0.3, 0.3]))
    emulated, rig = start(crate, sensor="hokuyo", noise=5.0)
    stops = rig.raster(30, 0, pitch=15)
    scan = rig.measure(stops)
    assert len(scan.points) > 30 * len(stops)
    assert worst_gap(emulated, scan) < 30
    assert len(scan.clear) == 0
    assert scan.direction @ rig.model.geometry.rays(stops)[1][0] > 0.99


def test_a_rig_without_x_turns_the_table_instead(start):
    emulated, rig = start(controllers={"zaber": ("turn", "y")})
    scan = rig.measure(rig.raster(0, 0, pitch=10))
    assert np.ptp(scan.points[:, 0]) > 30
    assert worst_gap(emulated, scan) < 0.12


def test_an_empty_table_gives_no_hits(start):
    _, rig = start(None)
    scan = rig.measure(rig.raster(0, 30, pitch=8))
    assert len(scan.points) == len(scan.invalid) == 0


def test_dropouts_are_not_taken_for_empty_space(start):
    _, rig = start(dropout=1.0)
    scan = rig.measure(rig.raster(0, 0, pitch=8))
    assert len(scan.points) == 0
    assert len(scan.invalid) > 20


def test_shadows_fall_on_the_side_away_from_the_receiver(start):
    _, rig = start(baseline=60.0)
    scan = rig.measure(rig.raster(90, 30, pitch=5))
    sideways = rig.model.geometry.table_pose(90, 30).apply(scan.invalid)[:, 0]
    assert len(sideways) > 3
    assert (sideways < 1).all()


def test_the_rig_is_sized_for_a_large_mesh(start):
    box = Superellipsoid(np.array([140.0, 60, 150]), np.array([0.2, 0.2]))
    _, rig = start(box.mesh(12))
    heights = rig.measure(rig.raster(45, 0, pitch=25)).points[:, 2]
    assert heights.min() < 30
    assert 290 < heights.max() < 301


@pytest.mark.parametrize("stages", ["grblhal", "zaber"])
def test_a_reversed_geared_axis_with_its_home_at_one_end(start, stages):
    def adjust(settings):
        return with_axis("x", scale=-2.5 * settings.axes["x"].scale, home=-60)(settings)

    emulated, rig = start(controllers=CONTROLLERS[stages], adjust=adjust)
    assert rig.position.x == -60
    rig.move(StagePosition(x=12.5))
    assert position_error(emulated, rig) < 0.01


def test_the_table_takes_the_short_way_round(start):
    emulated, rig = start()
    rig.move(StagePosition(turn=350))
    assert emulated.true_position.turn == pytest.approx(-10, abs=0.01)


@pytest.mark.parametrize("stages", ["grblhal", "zaber"])
def test_homing_in_place_moves_nothing_and_keeps_a_known_zero(start, stages):
    emulated, rig = start(
        controllers=CONTROLLERS[stages], adjust=with_controllers(homing="in_place"), home=False
    )
    marks = emulated.true_position
    if stages == "zaber":
        for motor in emulated.motors.values():
            motor.freeze(0, 0)
    rig.home()
    assert emulated.true_position == marks
    rig.move(StagePosition(x=9))
    rig.home()
    assert emulated.true_position == pytest.approx(marks, abs=0.01)


def test_a_tilt_stage_with_no_limits_is_never_moved(start):
    emulated, rig = start(controllers=CONTROLLERS["zaber"], adjust=with_axis("tilt", limits=None))
    with pytest.raises(UnsafeMoveError, match="safe range"):
        rig.move(StagePosition(tilt=1))
    assert b"/3 " not in bytes(emulated.stages["zaber"].heard)
    _, rig = start(adjust=with_axis("tilt", limits=None), home=False)
    with pytest.raises(UnsafeMoveError, match="homing would move the tilt"):
        rig.home()


def test_a_move_goes_round_a_keep_out_zone(start):
    zone = KeepOut(name="cable", tilt=(10, 90), y=(-100, 20))
    emulated, rig = start(adjust=lambda settings: replace(settings, keep_out=(zone,)))
    passed = []
    for step in range(100):
        emulated.clock.after(step / 50, lambda: passed.append(emulated.true_position))
    rig.move(StagePosition(tilt=40, y=30))
    assert passed[-1].tilt > 30
    assert not zone.touches(np.array(passed), np.array(passed)).any()


@pytest.mark.parametrize(
    "stops", [[], [[0, 0, 0]], [[0, 0, np.nan, 0]], [[0, 0, 5, 0], [0, 0, 999, 0]]]
)
def test_bad_rays_are_refused_before_anything_moves(start, stops):
    emulated, rig = start()
    with pytest.raises(InputError):
        rig.measure(stops)
    assert emulated.true_position == pytest.approx(StagePosition(), abs=0.01)


@pytest.mark.parametrize("name", ["block", "big_sphere"])
@pytest.mark.parametrize("shift", [(2, 0), (0, 2)])
def test_reference_rays_notice_a_nudged_part(start, name, shift):
    emulated, rig = start(DEMO_OBJECTS[name], noise=0.1)
    for turn in (0, 90):
        rig.measure(rig.raster(turn, 0, pitch=7))
    assert rig.references_agree()
    emulated.nudge(*shift)
    assert not rig.references_agree()
    rig.forget_references()
    assert rig.references_agree()


@pytest.mark.parametrize("build", [{"sensor": "hokuyo"}, {"controllers": {"grbl": ("turn", "y")}}])
@pytest.mark.parametrize(("dropout", "cause"), [(0.0, "empty"), (1.0, "too_little_data")])
def test_rays_that_spread_show_an_empty_table_only_if_they_are_read(start, build, dropout, cause):
    _, rig = start(None, dropout=dropout, **build)
    assert observe(rig.measure(rig.raster(0, 0, pitch=8)), Library([])).cause == cause
