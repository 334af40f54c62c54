import sys

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.viewclasses.paper import PaperModel
from beliefscan.compute.viewclasses.picture import cut_out
from beliefscan.compute.viewclasses.prediction import (
    Prediction,
    PredictionModel,
    rolled,
    source_edges,
)
from beliefscan.compute.viewclasses.renders import photographed, predictions, scanned
from beliefscan.compute.viewclasses.segments import Drawing, line_drawing, relations_among
from benchmarks.aspects import Subject
from benchmarks.blocks import cube_with_three_cuts, fork

CORNERS = np.array([[-1.0, -0.6], [1, -0.6], [1, 0.6], [-1, 0.6]])
RECTANGLE = np.stack([CORNERS, np.roll(CORNERS, -1, axis=0)], axis=1)


def drawing_of(ends):
    ends = np.array(ends, dtype=float)
    return Drawing(ends, relations_among(ends))


def square_picture():
    return cut_out(np.pad(np.ones((60, 60)), 20))


@pytest.mark.parametrize(
    ("ends", "counts"),
    [
        (RECTANGLE, [4, 4, 0, 4]),
        ([[[0, 0], [1, 0]], [[0, 0], [-1, 1]], [[-1, -1], [0, 0]]], [3, 0, 1, 0]),
        ([[[0, 1], [0, 0]], [[0, 0], [1, 0]], [[1, 0], [1, 1]]], [3, 2, 0, 1]),
        ([[[0, 1], [0, 0]], [[0, 0], [1, 0]], [[1, 0], [1, -1]]], [3, 2, 0, 0]),
        ([[[0, 0], [1, 0]], [[1, 0], [2, 0]]], [2, 0, 0, 0]),
    ],
    ids=["rectangle", "Y", "U", "Z", "broken line"],
)
def test_junctions_and_triples(ends, counts):
    assert drawing_of(ends).counts.tolist() == counts


def test_a_square_is_drawn_with_four_lines():
    assert line_drawing(square_picture()).counts.tolist() == [4, 4, 0, 4]


def test_lines_need_the_vision_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(InputError, match=r"beliefscan\[vision\]"):
        line_drawing(square_picture())


def test_segments_are_traced_to_the_visible_edges_that_they_lie_on():
    found = np.array([[[0, -0.6], [0.9, -0.58]], [[1, 0], [1, 0.5]], [[0, 0], [0.5, 0]]])
    visible = np.array([True, False, True, True])
    assert source_edges(found, RECTANGLE, visible).tolist() == [0, -1, -1]


def test_a_model_keeps_what_appears_often_and_matches_it_any_way_up():
    sides = [4] + [3] * 5 + [2] * 4
    model = PredictionModel.combining(
        [Prediction(drawing_of(RECTANGLE[:count]), np.arange(count)) for count in sides]
    )
    assert model.detectability.tolist() == [1, 1, 0.6]
    assert model.means[0] == pytest.approx([0, -0.6, 2, 0])
    assert model.relations[("corner", frozenset([0, 1]))] == 1
    assert model.relations[("triple", frozenset([0, 1, 2]))] == 0.6
    error, strength = model.compare(drawing_of(rolled(RECTANGLE[:3], np.radians(130))))
    assert error == pytest.approx(0, abs=1e-6)
    assert strength == pytest.approx(sum(model.relations.values()))
    assert model.compare(drawing_of(RECTANGLE * [0.5, 2]))[0] > 5


def test_fresh_images_are_told_apart_by_their_lines():
    rng = np.random.default_rng(9)
    subjects = [Subject("cube", cube_with_three_cuts()), Subject("fork", fork())]
    model = PaperModel(
        [predictions(s.unit, s.classes, 1, photographed, views=20) for s in subjects]
    )
    right = [
        model.log_likelihoods(cut_out(subject.image(viewpoint, rng))).argmax() == truth
        for truth, subject in enumerate(subjects)
        for viewpoint in subject.classes.random_directions(1, 15, rng)
    ]
    assert np.mean(right) >= 0.85


def test_range_renders_show_the_edges_too():
    cube = Subject("cube", cube_with_three_cuts())
    model = PredictionModel.combining(predictions(cube.unit, cube.classes, 1, scanned, views=10))
    assert (model.detectability > 0.5).sum() >= 6
