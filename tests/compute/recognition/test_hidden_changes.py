"""Changes that a pose, a sensor's error or the allowance for bad views could hide."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import rotation_about, rotation_vector
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition import Evidence, Library, accumulate, learn_object, observe
from beliefscan.compute.recognition.assumptions import SHOWS
from beliefscan.compute.recognition.belief import Likelihoods
from beliefscan.compute.recognition.holes import rays_at_mouths
from beliefscan.compute.recognition.relatives import _shown_in, with_relatives
from beliefscan.compute.recognition.variants import FIRST_PLACE, variants_of
from beliefscan.compute.simulation import ROUGH
from tests.compute.recognition.test_variants import (
    CIRCLE,
    HOLES,
    UP,
    plate,
    posed_or_not,
    run,
    shaft,
    views,
)

AROUND = np.vstack([CIRCLE[::8] - 0.4 * UP, CIRCLE[4::8] + 0.4 * UP])


@pytest.fixture(scope="module")
def shafts():
    return Library([learn_object("shaft", shaft(3))])


@pytest.fixture(scope="module")
def plates():
    return Library([learn_object("plate", plate(HOLES, bore=4))])


@posed_or_not
def test_a_flat_that_is_too_deep_gets_no_name_through_a_rough_sensor(shafts, rng, is_posed):
    sights = [(-1, 0.3, 0.2), (-1, -0.4, -0.3), (1, 0, 0.5), (0.2, 1, -0.5)]
    assert run(shafts, views(shaft(3), rng, sights, ROUGH, is_posed)).outcome == "identified"
    assert run(shafts, views(shaft(4.4), rng, sights, ROUGH, is_posed)).unknown > 0.9


def test_a_flat_that_no_side_shows_gets_no_name_without_poses(shafts, rng):
    evidence = run(shafts, views(shaft(0), rng, AROUND[::2], is_posed=False))
    assert evidence.outcome != "identified"
    logs = evidence.likelihoods.tested[0]
    assert logs[FIRST_PLACE + PATCHES :].max() - logs[0] > np.log(5)


def test_a_shaft_without_its_flat_would_fit_at_every_turn(shafts):
    counts = variants_of(shafts["shaft"]).machined.poses_without
    assert np.count_nonzero(counts > 1) == 1
    assert 18 <= counts.max() <= 26


def test_a_shaft_is_posed_by_a_sliver_of_its_flat(shafts, rng):
    for degrees in (70, 80, -75):
        [scan] = views(shaft(3), rng, [rotation_about(UP, degrees) @ (-1, 0, 0.3)])
        between = scan.to_table @ observe(scan, shafts).pose.pose
        assert np.degrees(np.linalg.norm(rotation_vector(between.rotation))) < 3


@pytest.mark.parametrize("drilled", [3, 2])
def test_rays_are_counted_into_open_holes_and_across_closed_ones(plates, rng, drilled):
    [scan] = views(plate(HOLES[:drilled], bore=4), rng, [(0.1, 0.2, -1)], ROUGH)
    tested = observe(scan, plates).contenders
    known, best = plates["plate"], tested.best
    surface = known.shape.surfaces[0]
    mouths = rays_at_mouths(tested.scan, surface, best.tested, variants_of(known), tested.sensor)
    across = np.pi * 2**2 / 1.2**2
    assert np.count_nonzero(mouths.entered > across / 3) == drilled
    assert np.count_nonzero(mouths.stopped > across / 2) == 3 - drilled
    assert mouths.stopped.sum() == np.count_nonzero(mouths.stopped_at >= 0)
    assert sum(one.gain > 5 for one in best.anomalies) == 3 - drilled


def test_views_that_each_show_another_change_are_not_dismissed_as_bad(plates):
    def view(changed=None):
        logs = np.full(FIRST_PLACE + len(variants_of(plates["plate"]).place_priors), -30.0)
        logs[changed or 0] = 0.0
        sound = Likelihoods({0: logs}, -1e3, -30.0)
        return sound.doubted(sound.totals(plates))

    def odds(*seen):
        run = Likelihoods({0: sum(one.tested[0] for one in seen)}, -1e3, -1e3)
        totals = with_relatives(run, seen, [1.0] * len(seen), plates).totals(plates)
        return np.exp(totals[1] - totals[0])

    assert odds(view(), view(), view(), view()) < 1e-3
    assert odds(view(), view(), view(1), view(17)) > 10


def test_a_view_that_shows_the_part_changed_withholds_the_name_until_that_side_fits(plates, rng):
    good, odd = plate(HOLES, bore=4), (0.2, 0.1, -1)
    sound = views(good, rng, [*AROUND[4:], *AROUND[:4] * (1, 1, 0.2)])
    [bent] = views(good, rng, [odd])
    on_part = bent.to_table.apply(bent.points)
    bulges = np.sin(on_part[:, 0]) * np.sin(on_part[:, 1]) * (on_part[:, 0] > 10)
    bent = replace(bent, points=bent.points + np.outer(2 * bulges, UP))
    evidence = run(plates, [*sound, bent])
    assert (evidence.best, evidence.outcome) == ("plate", None)
    assert evidence.doubt == "view 9 shows it in place but not as taught; scan that side again"
    assert run(plates, [*sound, bent, *views(good, rng, [odd])]).doubt is None


def test_at_least_so_many_views_show_a_change(rng):
    ratios, weights = rng.uniform(0, 30, 4), [1.0, 0.5, 1.0, 0.2]
    chances = SHOWS * np.array(weights)
    for fewest in (1, 2):
        ways = [np.array(shown) for shown in product([0, 1], repeat=4) if sum(shown) >= fewest]
        expected = sum(np.where(shown, chances * ratios, 1 - chances).prod() for shown in ways)
        assert _shown_in(ratios[:, None], weights, fewest) == pytest.approx([expected])


def test_rims_are_where_features_end(plates):
    known = plates["plate"]
    hole = next(one for one in known.shape.features if one.kind == "hole")
    across = np.cross(hole.axis, (1, 0, 0)) * hole.width / 2
    heights = np.array([-3, -2, 0, 2.5])
    distances = variants_of(known).machined.rim_distances(
        hole.center + across + np.outer(heights, hole.axis)
    )
    np.testing.assert_allclose(distances, 3 - np.abs(heights), atol=0.02)


def test_the_same_view_again_changes_nothing(plates, rng):
    view = observe(*views(plate(HOLES, bore=4), rng, [(0.5, 0.4, -1)]), plates)
    once = accumulate(Evidence.start(plates), view)
    assert accumulate(once, view).belief == pytest.approx(once.belief, abs=1e-3)
