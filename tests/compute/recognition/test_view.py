from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute import Scan
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose, random_rotation
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.recognition import Library, learn_object, observe
from beliefscan.compute.recognition.reliability import reliability
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, scan_view
from benchmarks.shapes import twins
from benchmarks.trials import learn_from_views, unposed_view


@pytest.mark.parametrize("method", ["default", "thesis"])
@pytest.mark.parametrize("name", DEMO_OBJECTS)
def test_single_views_vote_for_the_right_object(six, rng, name, method):
    for _ in range(5):
        view = observe(unposed_view(DEMO_OBJECTS[name], rng), six, method=method)
        assert (view.best, view.passed, view.state) == (name, (name,), "informative")
        assert sum(view.belief.values()) + view.unknown == pytest.approx(1)


@pytest.mark.slow
def test_look_alikes_are_named_as_often_as_claimed(rng):
    solids = {name: solid for name, solid in twins().items() if name.startswith(("can", "brick"))}
    library = learn_from_views(solids, rng, views=8)
    views = [(name, observe(unposed_view(solids[name], rng), library)) for name in [*solids] * 30]
    right = [view.likeliest == name for name, view in views]
    assert np.mean(right) > 0.93
    assert reliability([view.probabilities.max() for _, view in views], right).error < 0.04


@pytest.mark.parametrize(
    "stranger",
    [
        Superellipsoid(np.full(3, 22.5), np.ones(2)),
        replace(DEMO_OBJECTS["cylinder"], taper=np.full(2, 0.25)),
        Group([DEMO_OBJECTS["big_sphere"], Superellipsoid(np.array([8.0, 8, 45]), np.ones(2))]),
    ],
)
def test_strangers_match_nothing(six, rng, stranger):
    view = observe(scan_view(stranger, rng, rotation=np.roll(np.eye(3), 1, axis=0)), six)
    assert (view.best, view.state, view.cause) == (None, "undetermined", "poor_match")
    assert view.unknown > 0.8


def test_a_view_that_hides_a_size_cannot_vouch_for_it(rng):
    box = Superellipsoid(np.array([30.0, 20, 25]), np.full(2, 0.03))
    library = Library([learn_object("box", [unposed_view(box, rng) for _ in range(6)])])
    deeper = replace(box, size=np.array([30.0, 20, 29]))
    assert observe(scan_view(deeper, rng, rotation=np.eye(3)), library).belief["box"] < 0.99


def test_too_little_data_changes_no_belief(six, rng):
    flat = rng.normal(size=(200, 3)) * [9, 9, 0]
    clouds = {"empty": [flat[:0]], "too_little_data": [flat[:5], flat, np.ones((50, 3))]}
    for cause, kinds in clouds.items():
        for points in kinds:
            view = observe(Scan(points), six)
            assert (view.state, view.cause, view.best) == ("undetermined", cause, None)
            assert view.belief["lemon"] == pytest.approx(0.15)


def test_a_black_part_is_not_an_empty_table(six):
    ends = np.ones((200, 3))
    assert observe(Scan(ends[:0], clear=ends, invalid=ends[:2]), six).cause == "empty"
    assert observe(Scan(ends[:0], clear=ends, invalid=ends[:20]), six).cause == "too_little_data"


def test_an_empty_library_knows_nothing(rng):
    view = observe(scan_view(DEMO_OBJECTS["lemon"], rng), Library())
    assert (view.unknown, view.best, len(view.parts)) == (1, None, 1)


def test_priors_move_the_belief_but_not_the_likelihood(rng):
    scans = [unposed_view(DEMO_OBJECTS["lemon"], rng) for _ in range(3)]
    library = Library(learn_object(name, scans) for name in "abc")
    scan = unposed_view(DEMO_OBJECTS["lemon"], rng)
    plain, tilted = observe(scan, library), observe(scan, library, priors={"b": 0.8})
    assert (plain.state, plain.passed) == ("ambiguous", ("a", "b", "c"))
    assert tilted.belief["b"] / tilted.belief["a"] == pytest.approx(8, rel=0.01)
    assert tilted.log_likelihood == pytest.approx(plain.log_likelihood, abs=0.05)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"pear": 0.5}, "no object or label"),
        ({"lemon": -1}, "zero or more"),
        ({"lemon": np.nan}, "zero or more"),
        ({"lemon": 0.7, "ball": 0.7}, "more than 1"),
        ({"unknown": 0}, "between 0 and 1"),
    ],
)
def test_bad_priors_are_refused(six, priors, message):
    with pytest.raises(InputError, match=message):
        six.log_priors(priors)


def test_pose_leads_from_the_frame_learned_in(rng):
    solid = DEMO_OBJECTS["round_block"].moved(Pose(random_rotation(rng), np.array([40.0, -9, 5])))
    library = Library([learn_object("part", solid.mesh())])
    scan = scan_view(solid, rng)
    found = observe(scan, library).pose
    seen = found.pose.inverse().apply(scan.points)
    assert np.abs(solid.radial_gap(seen)).mean() < 0.8
    assert (len(found.turns), len(found.axes)) == (4, 0)
    assert np.sqrt(np.diag(found.covariance)).max() < 1
