from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import Pose, random_rotation, unit
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.viewclasses.picture import UnusableViewError
from benchmarks.aspects import Subject
from benchmarks.blocks import cube_with_three_cuts, milled

VIEWPOINT = unit(np.array([0.5, -0.7, 0.5]))


@pytest.fixture(scope="module")
def cube():
    return Subject("cube", cube_with_three_cuts())


@pytest.mark.parametrize("kind", ["images", "scans"])
def test_fresh_views_get_their_class(cube, kind):
    rng = np.random.default_rng(3)
    for _ in range(6):
        seen, truth = cube.random_view(kind, rng)
        found = cube.classifier.classify(seen)
        assert found.belief[truth] > 0.2
        assert found.belief.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image / 255,
        lambda image: 255 - image,
        lambda image: image + np.linspace(0, 60, len(image)),
        lambda image: 300 - image - ((np.indices(image.shape) - 80) ** 2).sum(axis=0) / 200,
        lambda image: np.kron(image, np.ones((9, 9))),
        lambda image: np.pad(image, ((0, 8), (0, 0)), mode="symmetric"),
    ],
    ids=["range", "light background", "uneven light", "vignetting", "large", "not square"],
)
def test_the_viewpoint_is_found_however_the_image_was_exposed(cube, change):
    found = cube.classifier.classify(change(cube.image(VIEWPOINT, np.random.default_rng(1))))
    assert np.degrees(np.arccos(found.viewpoint @ VIEWPOINT)) < 2


def test_a_scan_may_be_in_any_frame_or_have_parallel_rays(cube):
    rng = np.random.default_rng(2)
    scan, _ = cube.random_view("scans", rng)
    expected = cube.classifier.classify(scan).viewpoint
    moved = scan.moved(Pose(random_rotation(rng), np.array([100.0, 0, -50])))
    for other in moved, replace(scan, origin=None, direction=np.eye(3)[2]):
        assert np.degrees(np.arccos(cube.classifier.classify(other).viewpoint @ expected)) < 6


def test_sides_that_look_alike_share_the_belief():
    brick = Subject("brick", milled(((0, 60), (0, 35), (0, 20)), []))
    found = brick.classifier.classify(brick.image(VIEWPOINT, np.random.default_rng(4)))
    assert 0.15 < found.belief[brick.classes.class_of(VIEWPOINT)] <= found.belief.max() < 0.4


def test_a_thing_of_another_shape_gets_no_class(cube):
    ring = np.abs(np.hypot(*(np.indices((120, 120)) - 60)) - 35) < 6
    found = cube.classifier.classify(ring.astype(float))
    assert found.best is None
    assert found.belief == pytest.approx(cube.classes.priors)


@pytest.mark.parametrize(
    ("seen", "cause"),
    [
        (np.zeros((80, 80)), "no object"),
        (np.random.default_rng(0).random((80, 80)), "no object"),
        (np.zeros((4, 4)), "at least 16"),
        (np.full((80, 80), np.nan), "finite"),
        (np.pad(np.ones((40, 20)), ((0, 40), (30, 30))), "edge"),
        (Scan(np.random.default_rng(0).random((500, 3))), "rays are unknown"),
        (Scan(np.linspace([0, 0, 400], [50, 0, 400], 200), origin=np.zeros(3)), "a line"),
        (Scan(np.ones((200, 3)), origin=np.zeros(3)), "too few"),
        (Scan(np.random.default_rng(0).normal(size=(500, 3)), origin=np.zeros(3)), "all round"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(cube, seen, cause):
    with pytest.raises(UnusableViewError, match=cause):
        cube.classifier.classify(seen)
