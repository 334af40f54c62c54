"""From the likelihoods of objects and their variants to probabilities, with one `unknown`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.library import KnownObject, Library
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.object_pose import RIVAL_RANGE
from beliefscan.compute.recognition.variants import FIRST_PLACE, variants_of

_VARIANT_HANDICAP = 5.0
_UNTESTED = 0.5  # in log likelihood, between an object and its variant


def log_sum(logs: Floats, axis: int = 0) -> Floats:
    """The logarithm of the sum of the exponentials."""
    peak = logs.max(axis=axis, keepdims=True)
    sums: Floats = np.log(np.exp(logs - peak).sum(axis=axis)) + peak.squeeze(axis)
    return sums


def promise_of(log_likelihoods: Floats) -> float:
    """Over an object's hypotheses: its own, or its best variant's less a generous prior."""
    return max(float(log_likelihoods[0]), float(log_likelihoods.max()) - _VARIANT_HANDICAP)


def over_poses(known: KnownObject, logs: Floats) -> Floats:
    """(H,) an object's log likelihoods in one view, summed over the poses of (P, H) ones."""
    sums = log_sum(logs)
    for at, poses in symmetric_variants(known):
        sums[at] = max(sums[at], where_hidden(logs, at) + math.log(poses))
    return sums


def symmetric_variants(known: KnownObject) -> list[tuple[int, int]]:
    """The hypotheses that lack the one feature which spoils a symmetry, each with the number of
    poses that it then fits alike. Tests of the object's own model underrate most of those."""
    counts = variants_of(known).machined.poses_without
    return [(FIRST_PLACE + PATCHES + at, counts[at]) for at in np.flatnonzero(counts > 1).tolist()]


def where_hidden(logs: Floats, at: int) -> float:
    """A local change's log likelihood in the mean over those of (P, H) poses that hide it."""
    hidden = logs[np.abs(logs[:, at] - logs[:, 0]) < _UNTESTED, at]
    hidden = hidden[hidden > hidden.max(initial=-math.inf) - RIVAL_RANGE]
    return float(log_sum(hidden)) - math.log(len(hidden)) if len(hidden) else -math.inf


def passing(log_ratios: Floats) -> list[int]:
    """The indices of those that a view votes for."""
    least = max(math.log(assume.PASS), log_ratios.max() - math.log(assume.RIVALRY))
    return [*np.flatnonzero(log_ratios > least).tolist()]


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """Log likelihoods of one view or several, with the poses summed over.

    Attributes:
        tested: By index, for the objects that were tested: over their hypotheses, as `variants`
            lists them.
        others: That of any other object, and of its variants.
        unrelated: That of a shape which is no object's variant.
        resolution: The least difference of size that the sensor can tell, in mm.
        relatives: For tested objects, the part of `unknown` that `relatives` describes.
    """

    tested: Mapping[int, Floats]
    others: float = 0.0
    unrelated: float = 0.0
    resolution: float = 0.0
    relatives: Mapping[int, float] = field(default_factory=dict)

    def of_variants(self, library: Library) -> Floats:
        """(K,) the part of `unknown` that each object's variants make up, if it is the only one."""
        logs = np.full(len(library), self.others + math.log(1 - assume.UNRELATED))
        for at, own in self.tested.items():
            if len(own) == 1:
                continue
            priors, peak = variants_of(library.objects[at]).priors(self.resolution), own[1:].max()
            logs[at] = peak + math.log(priors @ np.exp(own[1:] - peak) + 1e-300)
        for at, relative in self.relatives.items():
            logs[at] = np.logaddexp(logs[at], relative)
        return logs

    def of_objects(self, library: Library) -> Floats:
        """(K,) of each object itself."""
        logs = np.full(len(library), self.others)
        for at, own in self.tested.items():
            logs[at] = own[0]
        return logs

    def totals(self, library: Library, log_priors: Floats | None = None) -> Floats:
        """(K + 1,) with `unknown` last. A likelier object has likelier variants."""
        if not library:
            return np.zeros(1)
        shares = np.full(len(library), -math.log(len(library)))
        if log_priors is not None:
            shares = np.maximum(shares, log_priors[:-1] - log_sum(log_priors[:-1]))
        variants = log_sum(shares + self.of_variants(library))
        unknown = np.logaddexp(variants, self.unrelated + math.log(assume.UNRELATED))
        return np.append(self.of_objects(library), unknown)

    def doubted(self, totals: Floats) -> "Likelihoods":
        """Allowing for a bad view, and for a stranger's side that is like some other thing's.

        `totals` are this view's own.
        """
        floor = spoilt_level(totals)
        familiar = np.log([assume.LOOKS_KNOWN, assume.LOOKS_LIKE_VARIANT]) + _any_view(totals)
        return Likelihoods(
            {at: np.logaddexp(own, floor) for at, own in self.tested.items()},
            float(np.logaddexp(self.others, floor)),
            float(np.logaddexp(self.unrelated, log_sum(familiar))),
            self.resolution,
        )


def spoilt_level(totals: Floats) -> float:
    """The log likelihood of a bad view, which may look like any object or like none."""
    known, unknown = _any_view(totals)
    return float(np.logaddexp(known - math.log(4), unknown)) + math.log(assume.SPOILT)


def _any_view(totals: Floats) -> Floats:
    """The log likelihood that it is some known object, and that it is none."""
    known = log_sum(totals[:-1]) - math.log(len(totals) - 1) if len(totals) > 1 else -math.inf
    return np.array([known, totals[-1]])


def multiplied(views: Sequence[Likelihoods], weights: Sequence[float]) -> Likelihoods:
    """Of independent views, each counting for its weight."""
    pairs = list(zip(views, weights, strict=True))
    tested = {
        at: np.asarray(sum(weight * view.tested.get(at, view.others) for view, weight in pairs))
        for at in {at for view in views for at in view.tested}
    }
    return Likelihoods(
        tested,
        sum(weight * view.others for view, weight in pairs),
        sum(weight * view.unrelated for view, weight in pairs),
        min((view.resolution for view in views if view.tested), default=0.0),
    )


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
