from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.recognition import KnownObject, Library, learn_object, observe, review
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from benchmarks.blocks import milled
from benchmarks.trials import unposed_view

LEMON, BLOCK = DEMO_OBJECTS["lemon"], DEMO_OBJECTS["block"]


def views_of(solid, rng, count, **sensor):
    return [unposed_view(solid, rng, **sensor) for _ in range(count)]


def named(solid, library, rng, **sensor):
    return [observe(scan, library).best for scan in views_of(solid, rng, 10, **sensor)]


def test_samples_in_any_form_are_aligned(rng):
    model = learn_object("block", views_of(BLOCK, rng, 16)).primitive
    np.testing.assert_allclose(np.sort(model.mean[:3]), np.sort(BLOCK.size), atol=0.2)
    spreads = np.sqrt(np.diag(model.covariance)[:3])
    assert ((spreads >= 0.1) & (spreads < 0.25)).all()


def test_one_sample_is_enough(rng):
    library = Library([learn_object("lemon", views_of(LEMON, rng, 1))])
    assert named(LEMON, library, rng) == ["lemon"] * 10


def test_a_square_is_known_as_a_diamond(rng):
    square = Superellipsoid(np.array([20.0, 20, 30]), np.array([0.5, 0.04]))
    diamond = Superellipsoid(np.array([27.9, 27.9, 30]), np.array([0.5, 1.96]))
    scans = views_of(square, rng, 3) + views_of(diamond, rng, 3)
    library = Library([learn_object("bar", scans)])
    assert np.sqrt(np.diag(library["bar"].primitive.covariance)).max() < 0.4
    assert named(square, library, rng) + named(diamond, library, rng) == ["bar"] * 20


def test_specimens_teach_a_range_of_sizes(rng):
    def scaled(factor):
        return replace(LEMON, size=LEMON.size * factor)

    specimens = [views_of(scaled(factor), rng, 3) for factor in (0.9, 0.95, 1.05, 1.1)]
    library = Library([learn_object("lemon", specimens)])
    assert named(scaled(1.0), library, rng) == named(scaled(1.08), library, rng) == ["lemon"] * 10
    assert named(scaled(1.5), library, rng) == [None] * 10


def test_tolerance_decides_what_a_fine_sensor_accepts(rng):
    def library(**options):
        return Library([learn_object("lemon", views_of(LEMON, rng, 3, noise=0.02), **options)])

    def grown(amount):
        return replace(LEMON, size=LEMON.size + amount)

    assert named(grown(0.2), library(), rng, noise=0.02) == ["lemon"] * 10
    assert named(grown(1.0), library(), rng, noise=0.02) == [None] * 10
    assert named(grown(1.0), library(tolerance=1), rng, noise=0.02) == ["lemon"] * 10


def test_review_finds_a_double_and_a_misfiled_scan(six, rng):
    scans = views_of(LEMON, rng, 4)
    (warning,) = review(learn_object("citrus", scans), scans, six)
    assert warning.startswith("citrus cannot be told from lemon")

    egg = Superellipsoid(np.array([15.0, 15, 35]), np.ones(2))
    scans = views_of(egg, rng, 7)
    assert review(learn_object("egg", scans), scans, six) == []
    scans.insert(2, unposed_view(BLOCK, rng))
    known = learn_object("egg", scans)
    assert review(known, scans, six) == ["Scan 3 of egg looks like block. Check it."]
    np.testing.assert_allclose(np.sort(known.primitive.mean[:3]), egg.size, atol=0.3)


def test_stored_arrays_give_the_same_beliefs(six, rng):
    restored = Library(KnownObject.from_arrays(known.to_arrays()) for known in six.objects)
    scan = unposed_view(LEMON, rng)
    assert observe(scan, restored).belief == observe(scan, six).belief
    assert restored.labels == six.labels


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("", {}, "printable"),
        ("a\nb", {}, "printable"),
        ("Unknown", {}, "another name"),
        ("a", {"tolerance": 0}, "positive"),
        ("a", {}, "no points"),
    ],
)
def test_bad_requests_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        learn_object(name, [], **options)


def test_a_fruit_learned_from_noisy_views_does_not_lose_to_a_smooth_ball(rng):
    ball = Superellipsoid(np.full(3, 36.0), np.ones(2)).mesh(32)
    dimples = np.exp(2.5 * (np.abs(ball.vertices).max(axis=1, keepdims=True) - 36))
    fruit = replace(ball, vertices=ball.vertices * (1 - 0.25 * dimples))
    taught = {"fruit": fruit, "ball": ball}
    library = Library(
        learn_object(name, [unposed_view(mesh, rng, pitch=2) for _ in range(6)])
        for name, mesh in taught.items()
    )
    assert [one.is_partial for one in library["fruit"].shape.surfaces[-2:]] == [True, False]
    for name, mesh in taught.items():
        beliefs = [observe(unposed_view(mesh, rng, pitch=2), library).belief for _ in range(3)]
        assert [max(belief, key=belief.get) for belief in beliefs] == [name] * 3


@pytest.mark.parametrize("is_posed", [True, False])
def test_learning_reports_steadily_and_can_be_given_up_at_each_scan(rng, is_posed):
    corner = milled(((0, 50), (0, 36), (0, 24)), [((8, 50), (8, 36), (0, 24))])
    scans = [scan_view(corner, rng, pitch=3, noise=0.1) for _ in range(16 if is_posed else 4)]
    scans = scans if is_posed else [replace(scan, to_table=None) for scan in scans]
    shares = []
    learn_object("corner", scans, progress=lambda done, total: shares.append(done / total))
    assert len(shares) > 2 * len(scans)
    assert 0 <= min(np.diff(shares)) <= max(np.diff([0, *shares, 1])) < 0.25

    def give_up(done, total):
        if done / total > 0.1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        learn_object("corner", scans, progress=give_up)
