from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.recognition import (
    Evidence,
    KnownObject,
    Library,
    accumulate,
    learn_object,
    observe,
)
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, scan_view
from benchmarks.toys import MUDDLED, STRANGERS, USUAL, Toy

TOY = Toy(USUAL)
NAMES = {"head": "toy/1", "nose": "toy/2", "ear": "toy/3", "eye": "toy/4"}


def from_around(degrees):
    """The turn that shows a toy's face at 0, and its back at 180."""
    return rotation_about(np.eye(3)[0], -95) @ rotation_about(np.eye(3)[2], degrees)


@pytest.fixture(scope="module")
def toy():
    return learn_object("toy", TOY.mesh)


@pytest.fixture(scope="module")
def library(toy, six):
    return Library([toy, *six.objects])


def truths(toy, scan, view):
    owners = toy.owners(scan)
    return [np.bincount(owners[part.hits]).argmax() for part in view.parts]


def top_names(view):
    return [max(part.belief, key=part.belief.get) for part in view.parts]


def test_learning_finds_the_parts_their_kinds_and_places(toy):
    assert [part.kind for part in toy.assembly] == [0, 1, 2, 2, 3, 3]
    for shape in TOY.shapes:
        points = shape.surface_points(50)
        assert min(np.abs(part.radial_gap(points)).max() for part in toy.parts) < 0.5


def test_parts_are_stored(toy):
    stored = KnownObject.from_arrays(toy.to_arrays())
    for before, after in zip(toy.assembly, stored.assembly, strict=True):
        assert (after.kind, after.is_solid) == (before.kind, before.is_solid)
        np.testing.assert_array_equal(after.covariance, before.covariance)
        np.testing.assert_array_equal(after.primitive.mean, before.primitive.mean)


@pytest.mark.parametrize("degrees", [0, 70, 180])
def test_the_pose_names_the_parts_that_show(degrees, library, rng):
    scan = scan_view(TOY.solid, rng, rotation=from_around(degrees))
    view = observe(scan, library)
    numbers = truths(TOY, scan, view)
    assert view.best == "toy"
    assert set(numbers) >= set(np.flatnonzero(np.bincount(TOY.owners(scan)) >= 50))
    assert [part.passed for part in view.parts] == [(NAMES[TOY.kinds[n]],) for n in numbers]
    assert all(
        sum(part.belief.values()) == pytest.approx(view.belief["toy"]) for part in view.parts
    )


def test_a_superellipsoid_is_its_own_only_part(library, rng):
    view = observe(scan_view(DEMO_OBJECTS["lemon"], rng), library)
    [part] = view.parts
    assert (part.passed, part.belief["lemon"]) == (("lemon",), view.belief["lemon"])


@pytest.mark.parametrize("flaw", STRANGERS)
def test_a_toy_with_a_flaw_is_not_taken_for_it_but_its_parts_are_named(flaw, library, rng):
    stranger = Toy(STRANGERS[flaw])
    scan = scan_view(stranger.solid, rng, rotation=from_around(0), noise=0.3)
    view = observe(scan, library)
    assert (view.passed, view.cause) == ((), "poor_match")
    expected = [NAMES[stranger.kinds[number]] for number in truths(stranger, scan, view)]
    assert top_names(view) == expected


def test_the_same_parts_in_other_places_are_another_toy(toy, rng):
    toys = {"toy": TOY, "muddled": Toy(MUDDLED)}
    both = Library([toy, learn_object("muddled", toys["muddled"].mesh)])
    for name, one in toys.items():
        assert observe(scan_view(one.solid, rng, rotation=from_around(10)), both).passed == (name,)
    back = observe(scan_view(TOY.solid, rng, rotation=from_around(180)), both)
    assert back.state == "ambiguous"
    assert set(back.parts[0].passed) == {"toy/1", "muddled/1"}


def test_something_in_front_is_no_flaw(library, rng):
    crumb = Superellipsoid(np.full(3, 5.5), np.ones(2), center=np.array([12.0, 80.0, -25.0]))
    scan = scan_view(Group([TOY.solid, crumb]), rng, rotation=from_around(0))
    assert observe(scan, library).best == "toy"


def test_small_parts_tell_which_way_round_it_lies(toy, rng):
    scan = scan_view(TOY.solid, rng, rotation=from_around(20))
    found = observe(scan, Library([toy])).pose
    np.testing.assert_allclose(found.pose.rotation, scan.to_table.rotation.T, atol=0.03)


def test_the_thesis_method_names_parts_by_shape(library, rng):
    scan = scan_view(TOY.solid, rng, rotation=from_around(0), noise=0.1)
    view = observe(scan, library, method="thesis")
    assert top_names(view).count("toy/4") == 2


@pytest.mark.parametrize("has_stages", [True, False])
def test_parts_keep_their_tracks_and_gather_votes(has_stages, library, rng):
    evidence, sightings = Evidence.start(library), []
    for degrees in (-70, 0, 70, 20):
        scan = scan_view(TOY.solid, rng, rotation=from_around(degrees))
        view = observe(scan if has_stages else replace(scan, to_table=None), library)
        evidence = accumulate(evidence, view)
        sightings += zip(evidence.latest_tracks, truths(TOY, scan, view), strict=True)
    assert len(set(sightings)) == len(evidence.tracks) == 6
    for track, number in set(sightings):
        name = NAMES[TOY.kinds[number]]
        assert evidence.tracks[track].votes == {name: sightings.count((track, number))}
        assert evidence.part_beliefs[track][name] > 0.99


def test_the_stages_follow_parts_that_nobody_taught(rng):
    evidence, sightings = Evidence.start(Library()), set()
    for degrees in (-25, 0, 25):
        scan = scan_view(TOY.solid, rng, rotation=from_around(degrees), noise=0.3)
        view = observe(scan, evidence.library)
        evidence = accumulate(evidence, view)
        sightings |= set(zip(evidence.latest_tracks, truths(TOY, scan, view), strict=True))
    assert len(sightings) == len(evidence.tracks) == 6
    assert evidence.part_beliefs == [{}] * 6
