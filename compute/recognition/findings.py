"""What a run has to say beside a name: how much was checked, or how the nearest object differs."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.features import Feature
from beliefscan.compute.models.library import Library
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition.assumptions import UNRELATED
from beliefscan.compute.recognition.contenders import Contenders
from beliefscan.compute.recognition.deviations import Deviation, ViewMatches, deviations_of
from beliefscan.compute.recognition.evidence import Evidence
from beliefscan.compute.recognition.object_pose import ObjectPose, pose_among
from beliefscan.compute.recognition.variants import (
    FIRST_END,
    FIRST_PLACE,
    MODES,
    SIZES,
    variants_of,
)

_RULED_OUT = 0.1  # a variant's likelihood, over the object's
_UNCHECKED = 0.5
_LIKE_SIZE = 0.25  # the standard deviation of the logarithm of a ratio of diameters
_ROUGHLY = 10.0  # in log likelihood, between objects that none fits


@dataclass(frozen=True, eq=False)
class Assurance:
    """What stands behind a name.

    Attributes:
        checked: The share of the surface that rays tested.
        resolution: The least change of an overall size that would have shown, in mm.
        unchecked: The features that no ray reached, with their centres in the object's frame.
        checked_patches: (PATCHES,) the same share as `checked`, of each patch.
    """

    checked: float
    resolution: float
    unchecked: list[tuple[Feature, Floats]]
    checked_patches: Floats


@dataclass(frozen=True, eq=False)
class Nearest:
    """The object that comes closest. Deviations come worst first."""

    name: str
    pose: ObjectPose | None
    deviations: list[Deviation]
    is_unrelated: bool
    checked_patches: Floats

    @property
    def words(self) -> str:
        if self.is_unrelated:
            return f"nearest is {self.name}, but the shape is another"
        told = "; ".join(deviation.words for deviation in self.deviations[:3])
        return f"nearest is {self.name}" + (f": {told}" if told else "")


def assurance(evidence: Evidence, name: str) -> Assurance | None:
    """None if the object was judged by the thesis's method, which knows no variants."""
    known = evidence.library[name]
    logs = evidence.likelihoods.tested.get(evidence.library.indices[name], np.zeros(1))
    if len(logs) == 1:
        return None
    variants, shape = variants_of(known), known.shape
    ratios = np.exp(np.minimum(logs - logs[0], 0))
    overall = np.r_[:3, FIRST_END:MODES]  # along each axis, by a stretch or by one end
    is_open = (ratios[SIZES] > _RULED_OUT) & (variants.priors(0.0)[: FIRST_PLACE - 1] > 0)
    tops = (np.abs(variants.changes) + 1.5 * variants.spreads) * is_open.reshape(MODES, -1)
    floor = max(variants.least, evidence.likelihoods.resolution, variants.scale_errors[:3].max())
    resolution = max(floor, tops[overall].max())
    patches, features = np.split(ratios[FIRST_PLACE:], [PATCHES])
    unchecked = [
        (feature, shape.frame.apply(feature.center))
        for feature, ratio in zip(shape.features, features, strict=True)
        if ratio > _UNCHECKED
    ]
    return Assurance(1 - float(patches.mean()), float(resolution), unchecked, 1 - patches)


def nearest(evidence: Evidence) -> Nearest | None:
    """None if no object was tested against any view."""
    library = evidence.library
    pairs = [
        (view.contenders, weight)
        for view, weight in zip(evidence.seen, evidence.weights, strict=True)
        if weight and view.contenders and view.contenders.matches
    ]
    if not pairs:
        return None
    of_variants = evidence.likelihoods.of_variants(library)
    family = np.logaddexp(of_variants, evidence.log_likelihoods[:-1])
    unrelated = evidence.likelihoods.unrelated + math.log(UNRELATED)
    is_unrelated = bool(family.max() < unrelated)
    at = _most_often_near(library, pairs) if is_unrelated else int(family.argmax())
    known, pose = library.objects[at], None
    if lying := next((one for one in evidence.poses if one.index == at), None):
        views = [
            ViewMatches(one.view.contenders, [one.match])
            for one in lying.sightings
            if one.view.contenders
        ]
        pose = pose_among(known.shape, [(lying.pose, lying.covariance, 0.0)])
    else:
        views = [ViewMatches(one, one.matches[at]) for one, _ in pairs if at in one.matches]
        last = evidence.seen[-1]
        pose = last.pose_of(known.name)
        pose = pose.moved(last.to_table) if pose and last.to_table else pose
    logs = evidence.likelihoods.tested.get(at, np.zeros(FIRST_PLACE))
    deviations = deviations_of(known, views, logs, is_one_pose=lying is not None)
    # Likelihood ratios say nothing of patches once the object itself is ruled out.
    covered = sum((view.best.coverage[:PATCHES] for view in views), np.zeros(PATCHES))
    is_unrelated = is_unrelated and not deviations
    return Nearest(known.name, pose, deviations, is_unrelated, np.minimum(covered, 1))


def _most_often_near(library: Library, views: list[tuple[Contenders, float]]) -> int:
    """Where no object holds through all the views. It must be of about the thing's size, or a
    nut would be nearest to a bolt whose head it matches."""
    scores = np.zeros(len(library))
    for contenders, weight in views:
        own = {
            at: max(max(one.promise, one.unrelated) for one in found)
            for at, found in contenders.matches.items()
        }
        for at, score in own.items():
            scores[at] += weight * math.exp((score - max(own.values())) / _ROUGHLY)
    seen = max(_diameter(contenders.scan.sound_hits[:, :3]) for contenders, _ in views)
    diameters = np.array([known.shape.diameter for known in library.objects])
    with np.errstate(divide="ignore"):
        return int((np.log(scores) - (np.log(seen / diameters) / _LIKE_SIZE) ** 2 / 2).argmax())


def _diameter(points: Floats) -> float:
    """Roughly, of (N, 3) points about the origin."""
    farthest = points[np.vecdot(points, points).argmax()]
    return float(np.linalg.norm(points - farthest, axis=1).max())
