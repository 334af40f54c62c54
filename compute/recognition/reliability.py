"""How well stated beliefs agree with what turns out to be true."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints

BINS = 10


@dataclass(frozen=True, eq=False)
class Reliability:
    """For each tenth of the range of confidence: how many answers, how sure, how often right."""

    counts: Ints
    confidence: Floats
    accuracy: Floats

    @property
    def error(self) -> float:
        """The expected calibration error (ECE) of the top label."""
        gaps = np.abs(self.confidence - self.accuracy)
        return float(self.counts @ gaps / max(self.counts.sum(), 1))


def reliability(confidences: Sequence[float], correct: Sequence[bool]) -> Reliability:
    bins = np.minimum((np.asarray(confidences) * BINS).astype(int), BINS - 1)
    counts = np.bincount(bins, minlength=BINS)
    stated, right = (np.bincount(bins, np.asarray(x, float), BINS) for x in (confidences, correct))
    return Reliability(counts, stated / np.maximum(counts, 1), right / np.maximum(counts, 1))
