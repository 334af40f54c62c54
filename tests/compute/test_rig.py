from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.rig import (
    Axis,
    Envelope,
    Geometry,
    KeepOut,
    RigModel,
    StagePosition,
    UnsafeMoveError,
    raster,
)
from beliefscan.compute.rig.model import MAX_WINDING
from beliefscan.compute.rig.readings import scan_of_part

SKEWED = Geometry(
    sensor=(3, -150, 60), beam=(0.05, 1, -0.2), tilt_axis=(1, 0.1, 0), tilt_pivot=(0, 4, -20)
)
AXES = {
    "turn": Axis(speed=90, acceleration=360, settle=0.1),
    "tilt": Axis(limits=(-10, 80), speed=45, acceleration=180),
    "x": Axis(limits=(-80, 80), speed=50, acceleration=500),
    "y": Axis(limits=(-80, 80), speed=50, acceleration=500),
}
MODEL = RigModel(SKEWED, AXES, Envelope(radius=40, height=60))
HOME = StagePosition()


def with_turn_limits(limits):
    return replace(MODEL, axes=AXES | {"turn": Axis(limits=limits, speed=90, acceleration=360)})


def test_rays_agree_with_the_table_pose():
    stops = np.random.default_rng(0).uniform(-70, 70, (20, 4))
    for (turn, tilt, x, y), origin, direction in zip(stops, *SKEWED.rays(stops), strict=True):
        pose = SKEWED.table_pose(turn, tilt)
        np.testing.assert_allclose(pose.apply(origin), np.add(SKEWED.sensor, (x, 0, y)))
        np.testing.assert_allclose(pose.rotate(direction), unit(np.array(SKEWED.beam)))


def test_a_positive_tilt_shows_the_top():
    _, directions = Geometry(sensor=(0, -100, 0)).rays(np.array([StagePosition(tilt=90)]))
    np.testing.assert_allclose(directions, [[0, 0, -1]], atol=1e-12)


def test_aimed_beams_pass_through_their_points():
    points = np.random.default_rng(0).uniform(-30, 30, (10, 3))
    origins, directions = SKEWED.rays(SKEWED.aim(130, 25, points))
    np.testing.assert_allclose(unit(points - origins), directions, atol=1e-12)


def test_travel_time_is_the_slowest_axis_and_its_settling():
    ends = np.array([[0, 0, 0, 0], [0, 0, 0.2, 0], [0, 0, 50, 10], [270, 0, 10, 0]])
    np.testing.assert_allclose(MODEL.travel_time(HOME, ends), [0, 0.09, 1.15, 1.35])


@pytest.mark.parametrize(
    ("limits", "start", "asked", "reached"),
    [
        (None, 350, 10, 370),
        ((-180, 180), 170, 190, -170),
        (None, MAX_WINDING, 40, MAX_WINDING - 320),
    ],
)
def test_the_turn_wraps_within_its_limits(limits, start, asked, reached):
    route = with_turn_limits(limits).route(StagePosition(start), StagePosition(asked))
    assert route == [StagePosition(reached)]


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (MODEL, StagePosition(x=81), "x 81 is outside its limits, -80 to 80 mm"),
        (MODEL, StagePosition(y=float("nan")), "finite"),
        (with_turn_limits((0, 90)), StagePosition(turn=100), "turn 100 is outside"),
        (replace(MODEL, axes={"x": AXES["x"]}), StagePosition(tilt=1), "no tilt axis"),
        (replace(MODEL, keep_out=[KeepOut(name="post", x=(5, 6))]), StagePosition(x=9), "'post'"),
    ],
)
def test_a_refusal_names_its_cause(model, target, message):
    with pytest.raises(UnsafeMoveError, match=message):
        model.route(HOME, target)


def test_the_table_turns_the_long_way_past_a_zone():
    model = replace(MODEL, keep_out=[KeepOut(name="clamp", turn=(350, 355))])
    assert model.route(HOME, StagePosition(turn=-30)) == [StagePosition(turn=330)]


def test_no_route_ever_touches_an_obstacle():
    tall = Envelope(radius=40, height=130, clearance=25)
    model = replace(MODEL, envelope=tall, keep_out=[KeepOut(name="post", x=(0, 30), y=(-20, 20))])
    rng = np.random.default_rng(0)
    places = rng.uniform([-180, -10, -80, -80], [180, 80, 80, 80], (150, 4))
    assert 0.5 < model.reachable(places).mean() < 0.9
    legs = []
    for start, end in pairwise(places[model.reachable(places)]):
        try:
            legs.append(model.route(StagePosition(*start), StagePosition(*end)))
        except UnsafeMoveError:
            continue
        for here, there in pairwise([start, *np.array(legs[-1])]):
            between = here + rng.random((200, 4)) * (there - here)
            assert tall.distance(SKEWED.rays(between)[0]).min() > tall.clearance
            assert not model.keep_out[0].touches(between, between).any()
    assert len(legs) > 60
    assert max(map(len, legs)) > 1


def test_a_raster_covers_the_envelope_at_its_pitch():
    stops = raster(MODEL, 40, 30, pitch=4)
    origins, directions = SKEWED.rays(stops)
    inside = np.random.default_rng(0).uniform([-25, -25, 3], [25, 25, 57], (200, 3))
    gaps = np.linalg.norm(np.cross(inside[:, None] - origins, directions), axis=2)
    assert 2 < gaps.min(axis=1).max() < 4 * 0.72
    assert np.median(np.abs(np.diff(stops, axis=0)).sum(axis=1)) == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize(
    ("tilt", "pitch", "message"),
    [(0, 0.001, "at least"), (0, float("nan"), "at least"), (85, 4, "tilt 85 is outside")],
)
def test_an_impossible_raster_is_refused(tilt, pitch, message):
    with pytest.raises(InputError, match=message):
        raster(MODEL, 0, tilt, pitch)


@pytest.mark.parametrize(
    ("rise", "end", "kind"),
    [
        (-0.5, (0, 0, 20), "points"),
        (-0.5, (0, 10, 0), "clear"),
        (-0.5, (0, 70, 10), "clear"),
        (-0.5, (0, -70, 60), "invalid"),
        (0.0, (0, -20, 0.2), "invalid"),
        (0.5, (0, 0, 0), "invalid"),
    ],
)
def test_readings_are_sorted_by_where_they_end(rise, end, kind):
    direction = unit(np.array([[0, 1, rise]]))
    rays = (end - 100 * direction, direction, np.array([100.0]))
    scan = scan_of_part(*rays, MODEL.envelope, far=300, noise=0.1)
    np.testing.assert_allclose(getattr(scan, kind), [end], atol=1e-9)
