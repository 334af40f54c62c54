"""Holds each contender to one pose for a whole run, where the stages tell how the views lie.

Otherwise each view could turn a missing hole or flat out of its own sight.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose, rotation_vector
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.belief import (
    log_sum,
    promise_of,
    symmetric_variants,
    where_hidden,
)
from beliefscan.compute.recognition.likelihood import Match
from beliefscan.compute.recognition.object_pose import is_same_pose
from beliefscan.compute.recognition.variants import SIZES, variants_of
from beliefscan.compute.recognition.view import View

_MOST_OBJECTS, _MOST_POSES = 8, 64  # the latter of each
_BETTER = 2.0  # in log likelihood; a view's own match then replaces a like pose
_MOST_RETESTED = 8  # earlier views that a new pose is tested on
_CONTENDING = 25.0  # in log likelihood below the best
_LEAST_WEIGHT = 0.05


@dataclass(frozen=True, eq=False)
class Sighting:
    """A view's match, its pose from the model's frame to the table's, and the view's weight."""

    view: View
    match: Match
    pose: Pose
    weight: float


@dataclass(frozen=True, eq=False)
class PoseHypothesis:
    """One way for an object to lie on the table, tested on each view.

    `untested` is the log likelihood of the views that it was not tested on.
    """

    index: int
    sightings: tuple[Sighting, ...]
    untested: float = 0.0

    @property
    def known(self) -> KnownObject:
        return self.sightings[0].match.known

    @cached_property
    def log_likelihoods(self) -> Floats:
        """Over the object's hypotheses, as `variants` lists them."""
        logs = np.full(len(self.sightings[0].match.log_likelihoods), self.untested)
        for number, one in enumerate(self.sightings):
            own = one.match.log_likelihoods
            if number and one.view.contenders and one.view.contenders.matches:
                # The poses that symmetry makes equal count once for the run, not once a view.
                own = own + log_turns(one.view.contenders.best.known) - log_turns(self.known)
            logs += one.weight * np.logaddexp(own, one.view.spoilt)
        agreement, sizes = self._joint[:2]
        logs += agreement
        logs[SIZES] += sizes.ravel() - agreement
        return logs

    @cached_property
    def promise(self) -> float:
        return promise_of(self.log_likelihoods)

    @property
    def pose(self) -> Pose:
        """From the model's frame to the table's."""
        return self._joint[2]

    @property
    def covariance(self) -> Floats:
        """(6, 6) of a shift and a turn in the model's frame."""
        return self._joint[3]

    @cached_property
    def _joint(self) -> tuple[float, Floats, Pose, Floats]:
        """How well the views agree, for the object and for each size; their pose; its spread."""
        shape, changes = self.known.shape, variants_of(self.known).changes
        counted = [s for s in self.sightings if s.weight and s.match.promise > s.view.spoilt]
        first, *others = counted or self.sightings[:1]
        if not others:
            return 0.0, np.zeros_like(changes), first.pose, first.match.fit.covariance
        between = [first.pose.inverse() @ one.pose for one in counted]
        offsets = np.array([[*one.translation, *rotation_vector(one.rotation)] for one in between])
        offsets[:, 3:] -= offsets[:, 3:] @ shape.symmetry.axes.T @ shape.symmetry.axes
        # Columns: where each view puts the pose, and how each mm of a change of size moves that.
        responses = np.array([one.match.fit.responses.T for one in counted])
        values = np.concatenate([offsets[..., None], responses], axis=2)
        slack = np.diag(np.repeat([1, 1.5 / shape.diameter], 3) ** 2)
        own = np.array([one.match.fit.covariance for one in counted])
        precisions = np.linalg.inv(own + assume.STAGE_ERRORS[:, None, None, None] ** 2 * slack)
        weighted, total = precisions @ values, precisions.sum(axis=1)
        means = np.linalg.solve(total, weighted.sum(axis=1))
        squares = (values.mT @ weighted).sum(axis=1) - means.mT @ total @ means
        occam = (np.linalg.slogdet(precisions)[1].sum(axis=1) - np.linalg.slogdet(total)[1]) / 2
        occam = np.maximum(occam - occam[0], -assume.LOOSE_STAGES * len(others))
        logs = np.log(assume.STAGE_ERROR_PRIORS) + occam - squares[:, 0, 0] / 2
        # Even views that agree leave squares, so some of that cost is given back.
        logs += len(others)
        slopes = -squares[:, 0, 1:, None]
        curvatures = np.maximum(np.einsum("lii->li", squares)[:, 1:, None], 0)
        variances = variants_of(self.known).spreads ** 2
        narrowing = 1 + curvatures * variances
        gains = (2 * slopes * changes - curvatures * changes**2 + slopes**2 * variances) / narrowing
        sizes = log_sum(logs[:, None, None] + (gains - np.log(narrowing)) / 2)
        level = int(logs.argmax())
        step = Pose.of_step(means[level, :, 0])
        return float(log_sum(logs)), sizes, first.pose @ step, np.linalg.inv(total[level])


def summed(hypotheses: Sequence[PoseHypothesis]) -> Floats:
    """One object's log likelihoods, over all the ways in which it may lie."""
    sums = log_sum(np.array([one.log_likelihoods for one in hypotheses]))
    best = max(hypotheses, key=lambda one: one.log_likelihoods[0])
    for at, poses in symmetric_variants(best.known):
        lacking = best.log_likelihoods[at] + math.log(poses)
        for own in best.sightings:
            tested = [s.match for one in hypotheses for s in one.sightings if s.view is own.view]
            hidden = where_hidden(np.array([one.log_likelihoods for one in tested]), at)
            if hidden > own.view.spoilt:
                lacking += own.weight * (
                    hidden - max(own.match.log_likelihoods[at], own.view.spoilt)
                )
        sums[at] = max(sums[at], lacking)
    return sums


def log_turns(known: KnownObject) -> float:
    return math.log(len(known.shape.symmetry.turns))


def updated(
    hypotheses: Sequence[PoseHypothesis], views: Sequence[View], weights: Sequence[float]
) -> tuple[PoseHypothesis, ...]:
    """Test the poses so far on the last of the posed views, and its own poses on the earlier."""
    latest, weight_of = views[-1], dict(zip(views, weights, strict=True))
    assert latest.contenders is not None
    extended = []
    for old in hypotheses:
        sightings = [Sighting(s.view, s.match, s.pose, weight_of[s.view]) for s in old.sightings]
        kept = [one for one in sightings if one.weight] or sightings[:1]
        if weights[-1]:
            kept.append(
                _tested(latest, weights[-1], old.known, old.sightings[-1].match.surface, old.pose)
            )
        extended.append(_hypothesis(old.index, kept, weight_of))
    if not weights[-1]:
        return tuple(extended)

    ranked = sorted(
        ((at, one) for at, own in latest.contenders.matches.items() for one in own),
        key=lambda entry: -entry[1].promise,
    )
    earlier = [view for view in views[:-1] if weight_of[view] > _LEAST_WEIGHT]
    counts = dict.fromkeys(latest.contenders.matches, 0)
    for at, match in ranked:
        if match.promise < ranked[0][1].promise - _CONTENDING or counts[at] == _MOST_POSES:
            continue
        pose = _to_table(latest) @ match.pose
        twin = _twin_of(extended, at, match, pose)
        if twin and twin.sightings[-1].match.promise > match.promise - _BETTER:
            continue
        counts[at] += 1
        sightings = [Sighting(latest, match, pose, weights[-1])]
        highest = max((one.promise for one in extended), default=-math.inf)
        reachable = sum(weight_of[view] * view.spoilt for view in views) - _spoilt(sightings)
        reachable += weights[-1] * match.promise + sum(weight_of[v] * _headroom(v) for v in earlier)
        for view in earlier[::-1][:_MOST_RETESTED]:
            if reachable < highest - _CONTENDING:
                break
            sightings.insert(0, _tested(view, weight_of[view], match.known, match.surface, pose))
            found = max(sightings[0].match.promise - view.spoilt, 0)
            reachable -= weight_of[view] * (_headroom(view) - found)
        new = _hypothesis(at, sightings, weight_of)
        if not twin or new.promise > twin.promise:
            extended = [*(one for one in extended if one is not twin), new]
    return _contending(extended)


def _twin_of(
    hypotheses: list[PoseHypothesis], at: int, match: Match, pose: Pose
) -> PoseHypothesis | None:
    """The one that puts the object in about the same pose on the table, if any does."""
    own = [h for h in hypotheses if (h.index, h.sightings[-1].match.surface) == (at, match.surface)]
    poses = [one.sightings[-1].pose.inverse().packed() for one in own]
    is_same = is_same_pose(match.known.shape, pose.inverse().packed(), poses)
    return next(compress(own, is_same), None)


def _spoilt(sightings: Sequence[Sighting]) -> float:
    return sum(one.weight * one.view.spoilt for one in sightings)


def _headroom(view: View) -> float:
    """The most that a view can say for any hypothesis, over its being a bad one."""
    tested = view.likelihoods.tested.values()
    return max(map(promise_of, tested), default=view.spoilt) - view.spoilt


def _hypothesis(
    index: int, sightings: list[Sighting], weight_of: dict[View, float]
) -> PoseHypothesis:
    everything = sum(weight * view.spoilt for view, weight in weight_of.items())
    return PoseHypothesis(index, tuple(sightings), everything - _spoilt(sightings))


def _to_table(view: View) -> Pose:
    """From the prepared scan's frame."""
    assert view.contenders is not None and view.to_table is not None
    return view.to_table @ view.contenders.scan.frame


def _tested(view: View, weight: float, known: KnownObject, surface: int, pose: Pose) -> Sighting:
    """On the surface that suits the view best, where the object was taught in several."""
    assert view.contenders is not None
    start = (pose.inverse() @ _to_table(view)).packed()
    own = view.contenders.matches.get(view.library.indices[known.name], [])
    numbers = {surface, *(one.surface for one in own)}
    match = max((view.contenders.match(known, n, start) for n in numbers), key=lambda m: m.promise)
    return Sighting(view, match, _to_table(view) @ match.pose, weight)


def _contending(hypotheses: list[PoseHypothesis]) -> tuple[PoseHypothesis, ...]:
    ranked = sorted(hypotheses, key=lambda one: -one.promise)
    ranked = [one for one in ranked if one.promise > ranked[0].promise - _CONTENDING]
    objects = list(dict.fromkeys(one.index for one in ranked))[:_MOST_OBJECTS]
    kept = {one for at in objects for one in [h for h in ranked if h.index == at][:_MOST_POSES]}
    return tuple(one for one in ranked if one in kept)
