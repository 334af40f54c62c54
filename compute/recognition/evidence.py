"""From the evidence so far and a view to new evidence: votes, a belief and a verdict."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.matching.proposals import Proposal, refined
from beliefscan.compute.matching.search import Found
from beliefscan.compute.models.library import Library
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition import one_pose
from beliefscan.compute.recognition.assemblies.tracks import Track, follow
from beliefscan.compute.recognition.assumptions import SPOILT
from beliefscan.compute.recognition.belief import (
    Likelihoods,
    Posterior,
    log_sum,
    multiplied,
)
from beliefscan.compute.recognition.object_pose import ObjectPose, pose_among
from beliefscan.compute.recognition.one_pose import PoseHypothesis
from beliefscan.compute.recognition.relatives import with_relatives
from beliefscan.compute.recognition.variants import FIRST_PLACE, MODES, SIZES, STEPS, variants_of
from beliefscan.compute.recognition.view import View
from beliefscan.compute.scans.prepared import PreparedScan

Outcome = Literal["identified", "unknown", "empty"]

DEFAULT_CONFIDENCE = 0.99

_MOST_HINTS = 4
_UNMEASURED = math.log(0.2)  # a variant's likelihood, over the object's
_SOUGHT = math.log(2.5)  # the same; a feature on the hidden side of a plate makes that 2
_SAME_SIDE = 0.5  # of overlap
_DENSER = 1.5  # a repeat with this many times the points takes the earlier view's place


@dataclass(frozen=True, eq=False)
class Evidence(Posterior):
    """All that a run's views say together.

    Attributes:
        required: The belief that a verdict needs.
        weights: How much each of `seen` counts: 1 for a new side, 0 for a repeat.
        likelihoods: Of every hypothesis, over all the views.
        poses: The ways in which the contenders may lie on the table, the most promising first.
            There are none unless the stages tell how the views lie.
        tracks: The parts seen so far. A part's track number is its place here.
    """

    required: float
    seen: tuple[View, ...] = ()
    weights: tuple[float, ...] = ()
    likelihoods: Likelihoods = field(default_factory=lambda: Likelihoods({}))
    poses: tuple[PoseHypothesis, ...] = ()
    tracks: tuple[Track, ...] = ()

    @staticmethod
    def start(
        library: Library,
        *,
        priors: Mapping[str, float] | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> Evidence:
        if not 0.5 < confidence < 1:
            raise InputError(f"The confidence must lie between 0.5 and 1, not at {confidence}.")
        return Evidence(library, library.log_priors(priors), np.zeros(len(library) + 1), confidence)

    @property
    def views(self) -> int:
        return len(self.seen)

    @property
    def votes(self) -> dict[str, int]:
        """For each object that has any, the number of views in which it passed."""
        return dict(Counter(name for view in self.seen for name in view.passed))

    @property
    def part_beliefs(self) -> list[dict[str, float]]:
        """For each track, over the names of the library's parts."""
        weights = np.array(self.weights)
        return [track.belief(self.library, self.log_priors, weights) for track in self.tracks]

    @property
    def latest_tracks(self) -> list[int]:
        """The track number of each part of the latest view."""
        numbers = {id(track.sightings[-1].part): at for at, track in enumerate(self.tracks)}
        return [numbers[id(part)] for view in self.seen[-1:] for part in view.parts]

    @property
    def best(self) -> str | None:
        """The most probable object, provided that a view has voted for it."""
        name = self.likeliest
        return name if name in self.votes else None

    @property
    def label(self) -> str | None:
        """The category that is certain enough, even if the object within it is not."""
        sure = [label for label, belief in self.labels.items() if belief >= self.required]
        return sure[0] if sure and self.votes and not self.doubt else None

    @property
    def confidence(self) -> float:
        """The belief in the most probable hypothesis, which may be `unknown`."""
        return float(self.probabilities.max())

    @property
    def outcome(self) -> Outcome | None:
        """What the run can end in, or None while it is undecided."""
        if self.seen and all(view.cause == "empty" for view in self.seen):
            return "empty"
        if self.confidence < self.required or not any(self.weights):
            return None
        if self.likeliest is None:
            return "unknown"
        return "identified" if self.best and not self.doubt else None

    @cached_property
    def doubt(self) -> str | None:
        """Why the best object cannot be named, however likely it is."""
        logs = self.likelihoods.tested.get(self.library.indices[self.best]) if self.best else None
        if not self.best or logs is None or len(logs) == 1:
            return None
        if self.seen[-1].cause == "empty" and not self.seen[-1].to_table:
            return "the last view shows nothing, so it may be gone"
        if (number := self._contradiction(self.library.indices[self.best])) is not None:
            return f"view {number} shows it in place but not as taught; scan that side again"
        sizes = (logs[SIZES] - logs[0]).reshape(MODES, 2, STEPS)[:3]
        if (sizes.min(axis=2) > _UNMEASURED).any():
            return "no view has measured one of its sizes"
        if (logs[FIRST_PLACE + PATCHES :] - logs[0] > _SOUGHT).any():
            return "one of its features is at none of the places where views could have shown it"
        return None

    def _contradiction(self, at: int) -> int | None:
        """The number of a view that mostly fits an object yet speaks against it, unless another
        of the same side does not."""
        against = [view.contradicts(at) for view in self.seen]
        sound = [v.vantage for v, no in zip(self.seen, against, strict=True) if v.passed and not no]
        for number, view in compress(enumerate(self.seen, 1), against):
            own = view.vantage
            if own and not any(other and own.overlap(other) > _SAME_SIDE for other in sound):
                return number
        return None

    @cached_property
    def pose(self) -> ObjectPose | None:
        """The best object's pose: on the table if the stages are known, else in the last scan."""
        return self.pose_of(self.best) if self.best else None

    def hints(self, scan: PreparedScan) -> Iterator[list[Proposal]]:
        """The poses so far, as a last search for `observe`.

        A view whose own searches miss them rates a bad view far too low, and so outweighs the rest.
        """
        if (to_table := scan.scan.to_table) is None or not self.poses:
            return
        index, to_own = self.library.surfaces, to_table @ scan.frame
        found = [
            Found(
                int(index.firsts[one.index]) + one.sightings[-1].match.surface,
                (one.pose.inverse() @ to_own).packed()[None],
                np.zeros(1),
            )
            for one in self.poses[:_MOST_HINTS]
        ]
        yield refined(scan, index.surfaces, found)

    def pose_of(self, name: str) -> ObjectPose | None:
        at = self.library.indices[name]
        if own := [one for one in self.poses if one.index == at]:
            poses = [(one.pose, one.covariance, float(one.log_likelihoods[0])) for one in own]
            return pose_among(self.library[name].shape, poses)
        last = self.seen[-1]
        is_sound = not last.to_table and last.log_ratios[at] > math.log(SPOILT)
        return last.pose_of(name) if is_sound else None


def accumulate(evidence: Evidence, view: View) -> Evidence:
    """Add a view. It counts only as far as it shows a side that no earlier view has shown."""
    view = replace(view) if view in evidence.seen else view  # views are told apart by identity
    seen, library = (*evidence.seen, view), evidence.library
    weights = _weights(evidence, view)
    posed = {v: w for v, w in zip(seen, weights, strict=True) if v.contenders and v.to_table}
    free = {v: w for v, w in zip(seen, weights, strict=True) if w and v not in posed}
    poses = evidence.poses
    if view in posed:
        poses = one_pose.updated(poses, [*posed], [*posed.values()])
    is_alone = len(free) + len(posed) == 1
    factors = [one.likelihoods if is_alone else _any_way_round(one) for one in free]
    on_table = _on_table(poses, posed)
    likelihoods = multiplied(factors + on_table, [*free.values()] + [1.0] * len(on_table))
    if not is_alone:
        counted = {one.likelihoods: w for one, w in (free | posed).items() if w}
        likelihoods = with_relatives(likelihoods, [*counted], [*counted.values()], library)
    return replace(
        evidence,
        log_likelihoods=likelihoods.totals(library, evidence.log_priors),
        seen=seen,
        weights=weights,
        likelihoods=likelihoods,
        poses=poses,
        tracks=follow(evidence.tracks, evidence.views, view.parts, view.to_table),
    )


def _weights(evidence: Evidence, view: View) -> tuple[float, ...]:
    weights, novelty = list(evidence.weights), 0.0
    if view.vantage:
        novelty = 1.0
        for at, earlier in enumerate(evidence.seen):
            if earlier.vantage and weights[at]:
                overlap = view.vantage.overlap(earlier.vantage)
                # With no poses, all sides of a round stranger look like repeats.
                if earlier.is_stranger and not (
                    view.to_table or view.vantage.is_copy_of(earlier.vantage)
                ):
                    continue
                if view.vantage.points > _DENSER * earlier.vantage.points:
                    weights[at] *= 1 - overlap
                else:
                    novelty -= overlap * weights[at]
    return (*weights, max(novelty, 0.0))


def _any_way_round(view: View) -> Likelihoods:
    """With no poses, nothing says which of a symmetric object's like places a view has shown."""
    tested = dict(view.likelihoods.tested)
    for at, own in tested.items():
        if len(own) > 1 and len(images := variants_of(view.library.objects[at]).images) > 1:
            tested[at] = log_sum(own[images]) - math.log(len(images))
    return replace(view.likelihoods, tested=tested)


def _on_table(poses: Sequence[PoseHypothesis], posed: Mapping[View, float]) -> list[Likelihoods]:
    if not posed:
        return []
    apart = multiplied([view.likelihoods for view in posed], [*posed.values()])
    tested = {
        at: one_pose.summed([one for one in poses if one.index == at])
        for at in {one.index for one in poses}
    }
    return [replace(apart, tested=tested)]
