from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.planning import fresh_side, rank_views
from beliefscan.compute.recognition import Evidence, Library, learn_object
from beliefscan.compute.rig import KeepOut, StagePosition, UnsafeMoveError
from beliefscan.compute.simulation import DEMO_OBJECTS
from benchmarks.blocks import milled
from benchmarks.cast_rig import CastRig, instrument_for, random_turn

UP = np.eye(3)[2]
# At turn 0 the sensor looks along +y, so this shows a side and the -x end.
WINDOW_AWAY = rotation_about(UP, 60)


def auto_run(instrument, solid, library, rotation, rng):
    rig = CastRig(instrument, solid, rotation, rng)
    return rig, rig.identify(library)


def test_advice_points_at_the_side_that_differs(instrument, solids, look_alikes, rng):
    rig = CastRig(instrument, solids["window"], WINDOW_AWAY, rng)
    evidence = rig.full_view(Evidence.start(look_alikes), 0, 0)
    assert evidence.seen[0].state == "ambiguous"
    suggestions = rig.advice(evidence)
    best = suggestions[0]
    assert best.sight @ WINDOW_AWAY[:, 0] < -0.5
    assert 0.6 < best.gain < 1.1
    rates = [side.gain / (10 + side.seconds) for side in suggestions]
    assert rates == sorted(rates, reverse=True)
    assert rig.full_view(evidence, *best.position[:2]).outcome == "identified"


@pytest.mark.parametrize("name", ["blank", "window"])
def test_following_the_advice_names_either(name, instrument, solids, look_alikes, rng):
    for _ in range(3):
        _, evidence = auto_run(instrument, solids[name], look_alikes, random_turn(rng), rng)
        assert (evidence.outcome, evidence.best) == ("identified", name)
        assert evidence.views <= 5


def test_a_missing_feature_is_proved_only_by_seeing_both_ends(instrument, solids, look_alikes, rng):
    rig, evidence = (
        CastRig(instrument, solids["blank"], np.eye(3), rng),
        Evidence.start(look_alikes),
    )
    for turn in (60, 120):
        evidence = rig.full_view(evidence, turn, 0)
    assert evidence.belief["window"] > 0.1
    assert rig.full_view(evidence, 270, 0).belief["window"] < 0.01


def test_stages_that_are_off_do_not_rule_the_true_object_out(instrument, solids, look_alikes, rng):
    evidence = Evidence.start(look_alikes)
    for turn, slip in (30, 0), (90, 4), (150, -4):
        rig = CastRig(instrument, solids["window"], rotation_about(UP, slip), rng)
        evidence = rig.full_view(evidence, turn, 0)
    assert evidence.belief["window"] > 0.1


def test_no_view_is_advised_when_the_difference_is_underneath(instrument, rng):
    stock, step = ((0, 56), (0, 38), (0, 44)), ((0, 20), (0, 12), (30, 44))
    solid, twin = milled(stock, [step]), milled(stock, [step, ((20, 40), (10, 30), (0, 6))])
    library = Library([learn_object("solid", solid), learn_object("pocketed", twin)])
    rig, evidence = auto_run(instrument, twin, library, random_turn(rng), rng)
    assert evidence.outcome is None
    assert evidence.views <= 4
    assert rig.advice(evidence) == []


def test_a_size_that_no_view_has_shown_is_looked_for(primitives, rng):
    deeper = Superellipsoid(np.array([20.0, 21, 24]), np.array([0.1, 0.1]))
    rig = CastRig(instrument_for([deeper]), deeper, np.eye(3), rng)
    evidence = rig.full_view(Evidence.start(primitives), 0, -20)
    assert evidence.outcome is None
    assert abs(rig.advice(evidence)[0].sight[1]) < 0.9
    while evidence.outcome is None:
        evidence = rig.advised_view(evidence)
    assert evidence.outcome == "unknown"


def test_advice_keeps_to_safe_routes(instrument, solids, look_alikes, rng):
    zones = [KeepOut(name="clamp", turn=(100, 200)), KeepOut(name="cable", tilt=(30, 90))]
    model = replace(instrument.model, keep_out=zones)
    rig = CastRig(replace(instrument, model=model), solids["window"], WINDOW_AWAY, rng)
    suggestions = rig.advice(rig.full_view(Evidence.start(look_alikes), 0, 0))
    assert suggestions
    for side in suggestions:
        assert model.route(rig.position, side.position)[-1] == side.position
        assert not 100 <= side.position.turn % 360 <= 200
        assert side.position.tilt < 30


def test_a_rig_that_can_reach_no_view_says_so(instrument):
    model = replace(instrument.model, keep_out=[KeepOut(name="all", tilt=(-10, 90))])
    with pytest.raises(UnsafeMoveError, match="keep-out"):
        fresh_side(replace(instrument, model=model), StagePosition(tilt=-20), np.empty((0, 3)))


@pytest.mark.parametrize("sweeps", [True, False])
def test_a_few_rows_name_a_plain_object(sweeps, primitives, rng):
    instrument = instrument_for([], sweeps=sweeps)
    for name in primitives.names:
        rig, evidence = auto_run(instrument, DEMO_OBJECTS[name], primitives, random_turn(rng), rng)
        assert (evidence.outcome, evidence.best) == ("identified", name)
        assert rig.rays < 0.7 * len(instrument.raster(0, 0, 3, packing=3 if sweeps else 1))


def test_views_that_show_the_window_rank_first(solids, look_alikes):
    ranked = rank_views("window", look_alikes, noise=0.2, mesh=solids["window"])
    assert ranked[0].toward[0] > 0.3
    assert ranked[0].belief > 0.95
    assert (ranked[-1].rival, ranked[-1].informative) == ("blank", 0)
    assert sum(view.share for view in ranked) == pytest.approx(1)
