"""From the evidence so far and a view to new evidence: votes, a belief and a verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.superellipsoids import any_near_miss
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.assemblies.tracks import Track, follow
from beliefscan.compute.recognition.belief import Posterior, combine_views
from beliefscan.compute.recognition.object_pose import ObjectPose
from beliefscan.compute.recognition.one_pose import OnePose
from beliefscan.compute.recognition.view import View

Outcome = Literal["identified", "unknown", "empty"]

DEFAULT_CONFIDENCE = 0.99

_DENSER = 1.5  # a repeat with this many times the points takes the earlier view's place


@dataclass(frozen=True, eq=False)
class Evidence(Posterior):
    """All that a run's views say together.

    Attributes:
        required: The belief that a verdict needs.
        weights: How much each of `seen` counts: 1 for a new side, 0 for a repeat.
        tracks: The parts seen so far. A part's track number is its place here.
    """

    required: float
    seen: tuple[View, ...] = ()
    weights: tuple[float, ...] = ()
    tracks: tuple[Track, ...] = ()
    one_pose: OnePose = field(default_factory=OnePose)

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
        return sure[0] if sure and self.votes else None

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
        return "identified" if self.best else None

    @cached_property
    def pose(self) -> ObjectPose | None:
        """The best object's pose: on the table if the stages are known, else in the last scan."""
        best = self.best
        if best is None:
            return None
        if pose := self._sharpest_pose(best, [view for view in self.seen if best in view.passed]):
            return pose
        return self.seen[-1].pose_of(best) if best in self.seen[-1].passed else None

    def poses_of(self, name: str) -> list[tuple[Pose, float]]:
        """How an object could lie on the table, each with its log likelihood less the best's."""
        if poses := self.one_pose.poses_of(self.library.indices[name], np.array(self.weights)):
            return poses
        found = self._sharpest_pose(name, [view for view in self.seen if view.passed])
        return [(found.pose, 0.0), *found.rivals] if found else []

    @staticmethod
    def _sharpest_pose(name: str, views: list[View]) -> ObjectPose | None:
        posed = [
            pose.moved(view.to_table)
            for view in views
            if view.to_table and (pose := view.pose_of(name))
        ]
        return min(posed, key=lambda pose: np.linalg.slogdet(pose.covariance)[1], default=None)


def accumulate(evidence: Evidence, view: View) -> Evidence:
    """Add a view. It counts only as far as it shows a side that no earlier view has shown."""
    weights, novelty = list(evidence.weights), 0.0
    if view.place:
        novelty = 1.0
        for at, earlier in enumerate(evidence.seen):
            # A view that matches nothing may be spoilt, so a second look there is not a repeat.
            if earlier.place and weights[at] and not earlier.is_stranger:
                overlap = view.place.overlap(earlier.place)
                if view.place.points > _DENSER * earlier.place.points:
                    weights[at] *= 1 - overlap
                else:
                    novelty -= overlap * weights[at]
    seen, weights = (*evidence.seen, view), [*weights, max(novelty, 0.0)]
    ratios, counts = np.array([one.log_ratios for one in seen]), np.array(weights)
    library, log_priors = evidence.library, evidence.log_priors
    total = combine_views(ratios, counts, log_priors, library)
    one_pose = evidence.one_pose.updated(library, seen, counts, (total + log_priors)[:-1])
    if one_pose.lays:
        ratios = ratios - one_pose.deficits(counts, len(library))
        total = combine_views(ratios, counts, log_priors, library)
    if len(seen) > 1 and library:
        total[-1] = max(total[-1], _unseen_size(seen, weights, total, log_priors))
    return replace(
        evidence,
        log_likelihoods=total,
        seen=seen,
        weights=tuple(weights),
        tracks=follow(evidence.tracks, evidence.views, view.parts, view.to_table),
        one_pose=one_pose,
    )


def _unseen_size(
    seen: Sequence[View], weights: Sequence[float], total: Floats, log_priors: Floats
) -> float:
    """The log likelihood of a stranger that differs from the best object where no view has looked.

    Each view allows for such strangers, but it is the same one in all of them: three views that
    miss a height rule out a taller part no more than one does.
    """
    best = int((total + log_priors)[:-1].argmax())
    ratios = [
        weight * np.minimum(view.near_misses[best], 0)
        for view, weight in zip(seen, weights, strict=True)
        if weight and best in view.near_misses
    ]
    if not ratios:
        return -np.inf
    share = log_priors[best] - np.logaddexp.reduce(log_priors[:-1])
    return float(total[best] + share + any_near_miss(np.sum(ratios, axis=0)))
