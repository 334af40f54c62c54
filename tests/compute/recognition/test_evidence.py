from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

from beliefscan.compute import Scan
from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.recognition import Evidence, accumulate, observe
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from benchmarks.trials import learn_from_views, unposed_view

STRANGER = Superellipsoid(np.array([40.0, 12, 22]), np.array([1.6, 0.5]))


def run(library, scans, **options):
    views = [observe(scan, library) for scan in scans]
    return reduce(accumulate, views, Evidence.start(library, **options))


def views_of(solid, rng, count):
    return [unposed_view(solid, rng) for _ in range(count)]


def test_votes_and_verdict(six, rng):
    evidence = run(six, views_of(DEMO_OBJECTS["cylinder"], rng, 3))
    assert (evidence.outcome, evidence.best, evidence.votes) == (
        "identified",
        "cylinder",
        {"cylinder": 3},
    )
    assert evidence.confidence > 0.998


def test_one_view_is_believed_as_the_view_itself_is(six, rng):
    evidence = run(six, views_of(DEMO_OBJECTS["block"], rng, 1))
    assert evidence.belief == pytest.approx(evidence.seen[0].belief)


@pytest.mark.parametrize("is_posed", [True, False])
def test_repeats_from_one_place_count_once(rng, is_posed):
    short = Superellipsoid(np.array([22.0, 22, 30]), np.array([0.1, 1]))
    solids = {"short": short, "tall": replace(short, size=np.array([22.0, 22, 31]))}
    library = learn_from_views(solids, rng, views=6)
    scans = [scan_view(short, rng, rotation=np.eye(3)) for _ in range(10)]
    scans = scans if is_posed else [replace(scan, to_table=None) for scan in scans]
    once, often = run(library, scans[:1]), run(library, scans)
    assert once.seen[0].state == "ambiguous"
    assert often.outcome is None
    assert often.belief == pytest.approx(once.belief, abs=0.05)
    assert often.votes["short"] == 10


def test_views_that_all_miss_a_height_cannot_vouch_for_it(rng):
    post = Superellipsoid(np.array([15.0, 22, 40]), np.array([0.05, 0.4]))
    library = learn_from_views({"post": post}, rng, views=8)

    def side_view(degrees):
        turn = np.roll(np.eye(3), 2, axis=0) @ rotation_about(np.eye(3)[2], degrees)
        scan = scan_view(replace(post, size=np.array([15.0, 22, 47])), rng, rotation=turn)
        below = scan.to_table.apply(scan.points)[:, 2] < -10
        return replace(scan.select(~below), invalid=scan.points[below])

    evidence = run(library, [side_view(degrees) for degrees in (30, 150, 270)])
    assert (evidence.votes, evidence.outcome) == ({"post": 3}, None)


def test_a_denser_repeat_takes_the_place_of_a_sparse_view(six, rng):
    scans = [scan_view(DEMO_OBJECTS["lemon"], rng, rotation=np.eye(3), pitch=p) for p in (6, 2)]
    assert run(six, scans).weights == (0, 1)


@pytest.mark.parametrize("intruder", [DEMO_OBJECTS["block"], STRANGER])
@pytest.mark.parametrize("when", [0, 3])
def test_one_bad_view_does_not_overturn_three_good_ones(six, rng, intruder, when):
    scans = views_of(DEMO_OBJECTS["cylinder"], rng, 3)
    scans.insert(when, unposed_view(intruder, rng))
    evidence = run(six, scans)
    assert (evidence.outcome, evidence.best) == ("identified", "cylinder")


@pytest.mark.parametrize("stranger", [STRANGER, Superellipsoid(np.full(3, 30.0), np.ones(2))])
def test_unknown_takes_two_views(six, rng, stranger):
    scans = views_of(stranger, rng, 2)
    assert run(six, scans[:1]).outcome is None
    assert (run(six, scans).outcome, run(six, scans).best) == ("unknown", None)


def test_a_known_side_does_not_outvote_two_strange_ones(six, rng):
    scans = views_of(DEMO_OBJECTS["block"], rng, 1) + views_of(STRANGER, rng, 2)
    assert run(six, scans).unknown > 0.95


def test_a_part_that_is_gone_in_the_last_view_gets_no_name(six, rng):
    scans = views_of(DEMO_OBJECTS["lemon"], rng, 3)
    assert run(six, scans).outcome == "identified"
    gone = run(six, [*scans, Scan(np.zeros((0, 3)))])
    assert (gone.outcome, gone.doubt) == (None, "the last view shows nothing, so it may be gone")


def test_no_data_gives_no_name_whatever_the_prior(six):
    priors = {"lemon": 1, "unknown": 1e-6}
    assert run(six, [Scan(np.eye(3))], priors=priors).outcome is None
    assert run(six, [Scan(np.zeros((0, 3)))], priors=priors).outcome == "empty"


def test_a_label_is_sure_when_its_members_together_are(six, rng):
    evidence = run(six, views_of(DEMO_OBJECTS["small_sphere"], rng, 1))
    assert evidence.label == "ball"
    spheres = evidence.belief["small_sphere"] + evidence.belief["big_sphere"]
    assert evidence.labels == pytest.approx({"ball": spheres})
