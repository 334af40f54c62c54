"""How well a library's answers agree with scans whose objects are known."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct

if TYPE_CHECKING:
    from beliefscan.compute.geometry.pose import Pose
    from beliefscan.compute.models.shape import Shape
    from beliefscan.compute.recognition import Library, View

UNKNOWN = "(unknown)"

_POSE_RIGHT = 0.1  # diameters


class Answer(Struct, frozen=True):
    """The likeliest hypothesis for one scan. `expected` is UNKNOWN for a stranger."""

    file: str
    truth: str
    expected: str
    answer: str
    belief: float


class Band(Struct, frozen=True):
    """The views whose beliefs lie in one tenth of the range."""

    views: int
    belief: float
    accuracy: float


class Evaluation(Struct, frozen=True):
    """Rates are over single views; None where no scan is of that kind."""

    scans: int
    accuracy: float
    unknown_rate: float | None
    strangers: int
    strangers_unknown_rate: float | None
    calibration_error: float
    calibration: list[Band]
    confusion: dict[str, dict[str, int]]
    mistakes: list[Answer]


def top_answer(view: View, truth: str, library: Library) -> tuple[str, float]:
    """Among the labels if the truth is one, and otherwise among the objects."""
    beliefs = {UNKNOWN: view.unknown} | (view.labels if truth in library.labels else view.belief)
    return max(beliefs.items(), key=lambda item: item[1])


def evaluate(answers: list[Answer]) -> Evaluation:
    from beliefscan.compute.recognition.reliability import reliability

    beliefs = np.array([answer.belief for answer in answers])
    right = np.array([answer.answer == answer.expected for answer in answers])
    unknown = np.array([answer.answer == UNKNOWN for answer in answers])
    stranger = np.array([answer.expected == UNKNOWN for answer in answers])
    score = reliability(beliefs.tolist(), right.tolist())
    bands = zip(
        score.counts.tolist(), score.confidence.tolist(), score.accuracy.tolist(), strict=True
    )
    confusion: dict[str, Counter[str]] = {}
    for answer in answers:
        confusion.setdefault(answer.truth, Counter())[answer.answer] += 1
    return Evaluation(
        scans=len(answers),
        accuracy=float(right.mean()),
        unknown_rate=None if stranger.all() else float(unknown[~stranger].mean()),
        strangers=int(stranger.sum()),
        strangers_unknown_rate=float(unknown[stranger].mean()) if stranger.any() else None,
        calibration_error=score.error,
        calibration=[Band(count, *rates) for count, *rates in bands if count],
        confusion={truth: dict(row.most_common()) for truth, row in confusion.items()},
        mistakes=[answer for answer in answers if answer.answer != answer.expected],
    )


class Truth(NamedTuple):
    """An object in a scene: its pose from its own frame to the scan's, and the share that shows."""

    name: str
    pose: Pose
    visible: float


class Named(Struct, frozen=True):
    """A name given in a scene. It is right if that object lies there, in about that pose."""

    file: str
    answer: str
    belief: float
    is_right: bool


class Sought(Struct, frozen=True):
    """An object that is at least half visible."""

    file: str
    truth: str
    is_found: bool


class SceneAnswers(NamedTuple):
    named: list[Named]
    sought: list[Sought]
    seconds: float


class SceneEvaluation(Struct, frozen=True):
    """Counts over all images. `objects` are those at least half visible; `seconds` is a median."""

    images: int
    seconds: float
    objects: int
    found: int
    names: int
    right_names: int
    confident: int
    right_confident: int
    mistakes: list[Named]
    missed: list[Sought]


def scene_answers(
    file: str, views: list[View], truths: list[Truth], seconds: float
) -> SceneAnswers:
    """Each true object answers for one name at the most, the surest first."""
    named, found = [], set[int]()
    for view in sorted(views, key=lambda view: -view.probabilities[:-1].max()):
        if not (view.best and view.pose):
            continue
        shape = view.library[view.best].shape
        gaps = {
            at: _mean_gap(shape, view.pose.pose, one.pose)
            for at, one in enumerate(truths)
            if one.name == view.best and at not in found
        }
        is_right = min(gaps.values(), default=np.inf) < _POSE_RIGHT * shape.diameter
        if is_right:
            found.add(min(gaps, key=gaps.__getitem__))
        named.append(Named(file, view.best, view.belief[view.best], bool(is_right)))
    sought = [
        Sought(file, one.name, at in found) for at, one in enumerate(truths) if one.visible >= 0.5
    ]
    return SceneAnswers(named, sought, seconds)


def evaluate_scenes(answers: list[SceneAnswers]) -> SceneEvaluation:
    from beliefscan.compute.recognition.evidence import DEFAULT_CONFIDENCE

    named = [one for image in answers for one in image.named]
    sought = [one for image in answers for one in image.sought]
    confident = [one for one in named if one.belief >= DEFAULT_CONFIDENCE]
    return SceneEvaluation(
        images=len(answers),
        seconds=float(np.median([image.seconds for image in answers])),
        objects=len(sought),
        found=sum(one.is_found for one in sought),
        names=len(named),
        right_names=sum(one.is_right for one in named),
        confident=len(confident),
        right_confident=sum(one.is_right for one in confident),
        mistakes=sorted((one for one in named if not one.is_right), key=lambda one: -one.belief),
        missed=[one for one in sought if not one.is_found],
    )


def _mean_gap(shape: Shape, pose: Pose, truth: Pose) -> float:
    """From the surface in one pose to the same in the other, so that symmetries cost nothing."""
    from beliefscan.compute.geometry.bvh import nearest_distances

    surface = max(shape.surfaces, key=lambda one: one.area)
    between = (truth @ shape.frame).inverse() @ pose @ shape.frame
    return float(nearest_distances(surface.tree, between.apply(surface.samples[:, :3])).mean())
