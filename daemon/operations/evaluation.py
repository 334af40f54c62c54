"""How well a library's answers agree with scans whose objects are known."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

if TYPE_CHECKING:
    from beliefscan.compute.recognition import Library, View

UNKNOWN = "(unknown)"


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
