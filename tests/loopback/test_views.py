"""Profilers and cameras on the emulated rig: true rays, and the same safety as a point sensor."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.geometry.solids import cast
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.rig import KeepOut
from beliefscan.compute.rig.kinematics import beams_of
from beliefscan.compute.rig.range_image import unmatched
from beliefscan.compute.simulation import DEMO_OBJECTS, Group
from beliefscan.drivers.emulators.mishaps import inject
from beliefscan.drivers.faults import Fault, StoppedError
from beliefscan.drivers.rig import Rig, switch_laser_off
from tests.loopback.helpers import failure_of, position_error, with_axis, with_sensor, worst_gap

TURNTABLE = {"grbl": ("turn",)}
PROFILER, CAMERA = {"sensor": "gocator"}, {"sensor": "camera"}
TURNING = PROFILER | {"controllers": TURNTABLE}
BOTH = pytest.mark.parametrize("kind", [PROFILER, CAMERA], ids=["profiler", "camera"])


def box(size, center):
    half = np.array(size) / 2
    return Superellipsoid(half, np.array([0.1, 0.1]), center=np.array(center, dtype=float))


# The posts hide each other and the base, differently along the fan's rays and the view's.
POSTS = Group(
    [box((56, 40, 6), (0, 0, 3)), box((6, 6, 50), (22, -14, 30)), box((20, 6, 40), (18, 14, 25))]
)


def view(rig, turn=0.0):
    return rig.measure(rig.raster(turn, 0, pitch=3))


def beyond(emulated, scan, ends):
    """How far past each end its ray truly meets the part."""
    offsets = ends - scan.origin
    return cast(emulated.world.part, scan.origin, unit(offsets))[0] - np.linalg.norm(
        offsets, axis=1
    )


@pytest.mark.parametrize("kind", [PROFILER, TURNING], ids=["by a stage", "by the table"])
def test_a_sweep_gives_only_rays_that_are_true(start, kind):
    emulated, rig = start(POSTS, **kind)
    scan = view(rig, 25)
    gaps = beyond(emulated, scan, scan.points)
    assert len(scan.points) > 1200 and len(scan.clear) > 5000 and len(scan.invalid) > 100
    assert np.median(np.abs(gaps)) < 0.05
    assert np.mean(gaps < -1.5) < 0.002, "hits that the part would hide"
    assert np.mean(beyond(emulated, scan, scan.clear) < 0) < 0.0005
    assert not emulated.laser_is_on
    assert position_error(emulated, rig) < 0.01


def test_a_camera_gives_the_part_without_the_table(start):
    emulated, rig = start(DEMO_OBJECTS["block"], noise=0.3, **CAMERA)
    scan = view(rig, 25)
    assert len(scan.points) > 2000 and len(scan.clear) > 5000
    assert np.quantile(np.abs(beyond(emulated, scan, scan.points)), 0.95) < 1.5
    emulated.place(None)
    assert len(view(rig).points) == 0


def test_a_black_part_leaves_invalid_rays_and_no_clear_ones_through_it(start):
    emulated, rig = start(**PROFILER)
    read, lemon = emulated.world.ranges, emulated.world.part

    def blind(times, fan):
        rays = emulated.world.geometry.rays(emulated.world.positions(times), fan)
        return np.where(np.isfinite(cast(lemon, *rays)[0]), np.nan, read(times, fan))

    emulated.world.ranges = blind
    scan = view(rig)
    assert len(scan.points) == 0 and len(scan.invalid) > 2000
    assert (beyond(emulated, scan, scan.clear) > 0).all()


@pytest.mark.parametrize("change", [{"is_uniform": True}, {"period": 0.02}, {"split": True}])
def test_other_jobs_and_split_packets_measure_as_well(start, change):
    emulated, rig = start(**PROFILER)
    vars(emulated.sensor).update(change)
    scan = view(rig)
    assert len(scan.points) > 2000
    assert worst_gap(emulated, scan) < 0.25


def test_a_delay_shifts_a_sweep_unless_it_is_stated_or_an_encoder_places_the_profiles(start):
    gaps = []
    for adjust in (with_sensor(), with_sensor(latency=0.02), with_sensor(encoder=-200.0)):
        emulated, rig = start(adjust=adjust, **PROFILER)
        emulated.sensor.lag = 0.02
        gaps.append(worst_gap(emulated, view(rig)))
    assert gaps[0] > 1.2
    assert max(gaps[1:]) < 0.2


def test_an_encoder_shows_a_stall(start):
    emulated, rig = start(adjust=with_sensor(encoder=200.0), **PROFILER)
    emulated.clock.after(1.6, lambda: emulated.motors["y"].stall(emulated.clock.now()))
    assert failure_of(view, rig).fault == Fault.WRONG_POSITION
    assert rig.position is None


def test_time_stamps_at_another_rate_are_a_fault(start):
    emulated, rig = start(**PROFILER)
    emulated.sensor.tick_rate = 1 / 1.024
    assert "time stamps" in str(failure_of(view, rig))


@pytest.mark.parametrize(
    "adjust",
    [
        with_axis("turn", limits=(-100.0, 130.0)),
        lambda rig: replace(rig, keep_out=(KeepOut(name="post", turn=(130.0, 260.0)),)),
    ],
)
def test_a_turning_sweep_keeps_to_limits_and_zones(start, adjust):
    emulated, rig = start(adjust=adjust, **TURNING)
    emulated.nudge(2)
    turns = []
    for tick in range(200):
        emulated.clock.after(0.05 * tick, lambda: turns.append(emulated.true_position.turn))
    scan = view(rig)
    assert -100.01 <= min(turns) < -90 and 120 < max(turns) <= 130.01
    assert len(scan.points) > 1000
    assert worst_gap(emulated, scan) < 0.2


@BOTH
def test_a_stop_darkens_the_laser_and_latches(start, kind):
    emulated, rig = start(**kind)
    lit = []

    def stop_once_lit():
        if emulated.sensor.laser_on:
            rig.stop()
            lit.append(emulated.laser_is_on)
        else:
            emulated.clock.after(0.15, stop_once_lit)

    stop_once_lit()
    for _ in range(2):
        with pytest.raises(StoppedError):
            view(rig)
    assert lit == [False], "the stop itself must darken it"
    assert not emulated.is_moving
    rig.reset()
    assert position_error(emulated, rig) < 0.01
    assert len(view(rig).points) > 2000


@BOTH
def test_the_laser_goes_off_after_a_crash(start, kind):
    emulated, rig = start(**kind)
    rig.sensor.switch_laser(True)
    rig.sensor.link.write(b"\x06\x00")
    rig.sensor.disconnect()
    assert emulated.laser_is_on
    switch_laser_off(emulated.settings.sensor, emulated.clock)
    assert not emulated.laser_is_on


@pytest.mark.parametrize(
    ("mishap", "fault"),
    [
        ("sensor_mute", Fault.SILENT),
        ("sensor_delay", Fault.SILENT),
        ("sensor_blocked", Fault.SILENT),
        ("sensor_vanish", Fault.LINK_LOST),
        ("sensor_reset", Fault.LINK_LOST),
        ("sensor_garble", Fault.GARBLED),
    ],
)
def test_a_fault_in_mid_sweep_halts_the_stages_and_is_mended(start, mishap, fault):
    emulated, rig = start(**PROFILER)
    inject(emulated, mishap, after=1.3)
    assert failure_of(view, rig).fault == fault
    assert not emulated.is_moving
    assert position_error(emulated, rig) < 0.01
    emulated.mend()
    emulated.clock.sleep(6)
    rig.tend()
    assert rig.is_connected and not emulated.laser_is_on
    assert worst_gap(emulated, view(rig)) < 0.2


@pytest.mark.parametrize(
    ("state", "fault", "remedy"),
    [
        ("is_replaying", Fault.MISCONFIGURED, "replay off"),
        ("is_aligned", Fault.MISCONFIGURED, "clear the alignment"),
        ("is_interlocked", Fault.LASER, "did not start"),
    ],
)
def test_a_gocator_that_would_mislead_is_refused(start, state, fault, remedy):
    emulated, rig = start(**PROFILER)
    setattr(emulated.sensor, state, True)
    failure = failure_of(view, rig)
    assert failure.fault == fault and remedy in str(failure)


def test_a_gocator_that_starts_itself_is_stopped_and_reported(start):
    emulated, rig = start(home=False, **PROFILER)
    emulated.sensor.starts_itself = True
    emulated.sensor.power_cycle()
    assert emulated.laser_is_on
    rig.connect()
    assert not emulated.laser_is_on
    assert "power-on" in rig.sensor.advice[0]


@pytest.mark.parametrize("port", ["ADDRESS", "127.0.0.1:", "127.0.0.1:70000", "/dev/ttyUSB0"])
def test_a_port_that_is_no_address_is_refused_unopened(start, port):
    _, rig = start(home=False, believed=with_sensor(port=port), **PROFILER)
    assert "no IPv4 address" in str(failure_of(rig.connect))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"options": {}}, "data sheet"), ({"no_echo_is_clear": True}, "shadows")],
)
def test_settings_that_cannot_work_are_explained(start, change, message):
    emulated, _ = start(home=False, **PROFILER)
    with pytest.raises(InputError, match=message):
        Rig(with_sensor(**change)(emulated.settings), emulated.clock)


@BOTH
def test_a_part_that_was_nudged_is_noticed(start, kind):
    emulated, rig = start(DEMO_OBJECTS["block"], noise=None, **kind)
    view(rig), view(rig, 100)
    assert rig.references_agree()
    emulated.nudge(2.5)
    assert not rig.references_agree()


@pytest.mark.parametrize(
    ("name", "is_jammed"), [("block", True), ("block", False), ("cylinder", False)]
)
def test_a_jammed_table_is_told_from_a_symmetric_part(start, name, is_jammed):
    emulated, rig = start(DEMO_OBJECTS[name], noise=None, **CAMERA)
    emulated.motors["turn"].stall(emulated.clock.now(), is_jammed)
    view(rig), view(rig, 180)
    assert rig.references_agree() != is_jammed


def test_an_edge_that_comes_and_goes_by_a_pixel_is_no_move():
    row = np.array([np.inf, np.inf, 303.0, 301.0, 300.0, 301.0, np.nan, np.nan, np.inf])
    image = np.tile(row, (40, 1))
    thinner = np.where(image == 303, np.nan, image)
    assert unmatched(image, thinner, 0.5) == unmatched(thinner, image, 0.5) == 0
    assert unmatched(image, np.roll(image, 3, axis=1), 0.5) > 40


def test_a_jammed_turning_sweep_does_not_pass_for_a_round_part(start):
    emulated, rig = start(DEMO_OBJECTS["block"], **TURNING)
    emulated.motors["turn"].stall(emulated.clock.now())
    with pytest.raises(InputError, match="jammed"):
        view(rig)


def test_a_jammed_sweep_beside_the_part_does_not_pass_for_an_empty_table(start):
    emulated, rig = start(None, **PROFILER)
    assert not len(view(rig).points)
    emulated.place(DEMO_OBJECTS["block"])
    emulated.motors["y"].stall(emulated.clock.now())
    assert failure_of(view, rig).fault == Fault.WRONG_POSITION
    assert rig.position is None


def test_the_manuals_plug_in_sweeps_a_part(start, monkeypatch):
    emulated, _ = start(home=False, **PROFILER)
    clock, fan = emulated.clock, np.linspace(-14, 14, 300)
    head = SimpleNamespace(model="Acme", close=lambda: None, sent=0)
    head.set_laser = lambda on: setattr(head, "is_lit", on)
    head.clear_buffer = lambda: setattr(head, "sent", int(200 * clock.now()))

    def poll():
        times = np.arange(head.sent, int(200 * clock.now()) + 1) / 200
        head.sent += len(times)
        lines = [emulated.world.ranges(time[None], fan)[:, None] for time in times]
        points = [ranges * beams_of(fan)[:, ::2] for ranges in lines]
        return [
            SimpleNamespace(microseconds=1e6 * t, xz=xz)
            for t, xz in zip(times, points, strict=True)
        ]

    head.poll = poll
    monkeypatch.setitem(sys.modules, "acme_sdk", SimpleNamespace(open=lambda port: head))
    page, plug_in = (Path(__file__).parents[2] / "docs/writing-a-driver.md").read_text(), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], plug_in)
    monkeypatch.setattr(
        "beliefscan.drivers.rig.rig.make_sensor",
        lambda *given: plug_in["AcmeLine"]("sensor", *given),
    )
    with Rig(emulated.settings, clock) as rig:
        rig.home()
        assert worst_gap(emulated, view(rig)) < 0.2
        clock.after(1.0, lambda: setattr(head, "poll", None))
        assert failure_of(view, rig).fault == Fault.LINK_LOST
