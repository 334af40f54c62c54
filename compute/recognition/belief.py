"""From log likelihoods to probabilities."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.library import Library

# Any view may be bad: a hand in the way, glare, a wrong minimum. A bad one seldom matches another
# object, and more often matches nothing. These chances limit what one view can prove.
_MISLEADING = 1e-3
_SPOILT = 4e-3

# Some unknown objects are a known one with something added or missing, which a view may hide.
# Without them, two plain sides would outvote the one that shows the difference.
_VARIANTS, _HIDDEN = 0.25, 0.1

# An object passes if it explains the scan better than a stranger, and about as well as any other.
PASS = math.log(3)
_RIVALRY = math.log(20)


def passing(log_ratios: Floats) -> list[int]:
    """The places of those that a view votes for."""
    return [*np.flatnonzero(log_ratios > max(PASS, log_ratios.max() - _RIVALRY)).tolist()]


def most_that_a_view_proves(library: Library) -> float:
    """The largest log likelihood ratio that one view gives an object over another hypothesis."""
    return math.log(max(len(library), 1) / _MISLEADING)


def combine_views(
    log_ratios: Floats, weights: Floats, log_priors: Floats, library: Library
) -> Floats:
    """(K + 1,) log likelihoods, `unknown` last, of V views that count for their (V,) weights.

    `log_ratios` is (V, K), against an unknown object, and takes each view as sound.
    """
    if not library:
        return np.zeros(1)
    best = log_ratios.max(axis=1, keepdims=True)
    least = np.maximum(best - most_that_a_view_proves(library), math.log(_SPOILT))
    known, stranger = np.logaddexp(log_ratios, least), np.logaddexp(0, least)
    variants = np.logaddexp(known + math.log(_HIDDEN), stranger + math.log(1 - _HIDDEN))
    shares = log_priors[:-1] - np.logaddexp.reduce(log_priors[:-1])
    unknown = np.logaddexp(
        math.log(1 - _VARIANTS) + weights @ stranger[:, 0],
        math.log(_VARIANTS) + np.logaddexp.reduce(shares + weights @ variants),
    )
    return np.append(weights @ known, unknown)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Priors and log likelihoods over a library's objects and, last, `unknown`."""

    library: Library
    log_priors: Floats
    log_likelihoods: Floats

    @cached_property
    def probabilities(self) -> Floats:
        logs = self.log_priors + self.log_likelihoods
        weights: Floats = np.exp(logs - logs.max())
        return weights / float(weights.sum())

    @property
    def belief(self) -> dict[str, float]:
        return dict(zip(self.library.names, self.probabilities[:-1].tolist(), strict=True))

    @property
    def unknown(self) -> float:
        return float(self.probabilities[-1])

    @property
    def labels(self) -> dict[str, float]:
        """The belief in each category."""
        members = self.library.labels
        return {label: float(self.probabilities[at].sum()) for label, at in members.items()}

    @property
    def likeliest(self) -> str | None:
        """The most probable object, or None if an unknown one is more so."""
        at = int(self.probabilities.argmax())
        return self.library.names[at] if at < len(self.library) else None
