"""What a run has to say beside a name: how much was checked, or how the nearest object differs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.features import Feature
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition.anomalies import Anomaly
from beliefscan.compute.recognition.assumptions import UNRELATED
from beliefscan.compute.recognition.evidence import Evidence
from beliefscan.compute.recognition.likelihood import Match
from beliefscan.compute.recognition.object_pose import ObjectPose, pose_among
from beliefscan.compute.recognition.variants import (
    FIRST_END,
    FIRST_PLACE,
    FIRST_SCALING,
    MODES,
    SIZES,
    STEPS,
    variants_of,
)

_RULED_OUT = 0.1  # a variant's likelihood, over the object's
_UNCHECKED = 0.5
_SIGNIFICANT = 5.0  # in log likelihood
_MOST_DEVIATIONS = 10
_FACING, _WHOLE = 0.7, 0.6  # a cosine, and a share of an end face
_SIZE_WORDS = [("longer", "shorter"), ("wider", "narrower"), ("thicker", "thinner")]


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
class Deviation:
    """Millimetres, in the object's frame. `depth` is positive for excess material."""

    center: Floats
    depth: float
    area: float
    words: str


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
    library, scores = evidence.library, np.zeros(len(evidence.library))
    pairs = [
        (view.contenders, weight)
        for view, weight in zip(evidence.seen, evidence.weights, strict=True)
        if weight and view.contenders and view.contenders.matches
    ]
    if not pairs:
        return None
    # Where no object holds through all the views, the one that is most often near is meant.
    for contenders, weight in pairs:
        own = {
            at: max(max(m.promise, m.unrelated) for m in found)
            for at, found in contenders.matches.items()
        }
        for at, score in own.items():
            scores[at] += weight * math.exp((score - max(own.values())) / 10)
    of_variants = evidence.likelihoods.of_variants(library)
    family = np.logaddexp(of_variants, evidence.log_likelihoods[:-1])
    unrelated = evidence.likelihoods.unrelated + math.log(UNRELATED)
    is_unrelated = bool(family.max() < unrelated)
    at = int(scores.argmax() if is_unrelated else family.argmax())
    known, pose = library.objects[at], None
    if lying := next((one for one in evidence.poses if one.index == at), None):
        matches = [sighting.match for sighting in lying.sightings]
        pose = pose_among(known.shape, [(lying.pose, lying.covariance, 0.0)])
    else:
        found = [contenders.matches[at] for contenders, _ in pairs if at in contenders.matches]
        matches = [max(own, key=lambda one: one.promise) for own in found]
        last = evidence.seen[-1]
        pose = last.pose_of(known.name)
        pose = pose.moved(last.to_table) if pose and last.to_table else pose
    logs = evidence.likelihoods.tested.get(at, np.zeros(FIRST_PLACE))
    groups = _grouped(known, matches, is_one_pose=lying is not None)
    deviations = _deviations(known, matches, groups, logs)
    # Likelihood ratios say nothing of patches once the object itself is ruled out.
    covered = sum((match.coverage[:PATCHES] for match in matches), np.zeros(PATCHES))
    is_unrelated = is_unrelated and not deviations
    return Nearest(known.name, pose, deviations, is_unrelated, np.minimum(covered, 1))


def _grouped(known: KnownObject, matches: list[Match], is_one_pose: bool) -> list[list[Anomaly]]:
    """The sightings of each local change that has gathered enough evidence, the largest first.

    With no poses, each view may put the same change at another of a symmetric object's like places.
    """
    images = variants_of(known).images[: 1 if is_one_pose else None, FIRST_PLACE:] - FIRST_PLACE
    groups: list[list[Anomaly]] = []
    for match in sorted(matches, key=lambda m: -sum(one.gain for one in m.anomalies)):
        earlier = groups.copy()
        for anomaly in sorted(match.anomalies, key=lambda one: -one.gain):
            same = [group for group in groups if np.isin(group[0].places, anomaly.places).any()]
            alike = [g for g in earlier if np.isin(g[0].places, images[:, anomaly.places]).any()]
            if same:
                same[0].append(anomaly)
            elif alike:
                alike[0].append(replace(alike[0][0], gain=anomaly.gain))
            else:
                groups.append([anomaly])
            earlier = [g for g in earlier if not any(g is one for one in (same or alike)[:1])]
    groups = [group for group in groups if sum(one.gain for one in group) > _SIGNIFICANT]
    return sorted(groups, key=lambda group: -max(abs(one.depth) * one.area for one in group))


def _deviations(
    known: KnownObject, matches: list[Match], groups: list[list[Anomaly]], logs: Floats
) -> list[Deviation]:
    """A change of size first, then the local ones that it does not explain."""
    shape, variants = known.shape, variants_of(known)
    deviations = []
    changes = _resized(known, matches, logs), _moved_end(known, groups)
    if any(changes):
        mode, change = max(filter(None, changes), key=lambda one: abs(one[1]))
        deviations.append(_size_deviation(known, mode, change))
        # What sticks out at an end, or is missing there, is that same change.
        if (axis := _axis_of(mode)) is not None:
            reach = 1.2 * abs(change)
            groups = [
                group
                for group in groups
                if np.abs(shape.bounds[:, axis] - group[0].center[axis]).min() > reach
                or variants.is_recess[group[0].places[group[0].places >= PATCHES] - PATCHES].any()
            ]
    return (deviations + [_local_deviation(known, group) for group in groups])[:_MOST_DEVIATIONS]


def _resized(known: KnownObject, matches: list[Match], logs: Floats) -> tuple[int, float] | None:
    """The mode and the millimetres of a change of size that the views measured."""
    variants = variants_of(known)
    weighted = logs[SIZES] + np.log(variants.priors(0.0)[: FIRST_PLACE - 1] + 1e-300)
    mode = int(weighted.argmax()) // (2 * STEPS)
    # Any variant may have local changes too, so beating the object itself proves no other size.
    if logs[SIZES][weighted.argmax()] - logs[FIRST_PLACE:].max(initial=logs[0]) <= _SIGNIFICANT:
        return None
    sizes, precisions = np.array([match.fit.estimates[mode] for match in matches]).T
    if (axis := _axis_of(mode)) is not None:
        # Rays that disagree with an end are no part of a fit, which then falls short.
        pairs = zip(sizes, matches, strict=True)
        sizes = np.array([max(size, _ends_off(match, axis), key=abs) for size, match in pairs])
    order = sizes.argsort()
    change = float(sizes[order][np.searchsorted(precisions[order].cumsum(), precisions.sum() / 2)])
    return (mode, change) if abs(change) > variants.least / 2 else None


def _moved_end(known: KnownObject, groups: list[list[Anomaly]]) -> tuple[int, float] | None:
    """The same for an end face that is off as a whole, too far for its rays to agree."""
    shape, samples = known.shape, known.shape.surfaces[0].samples
    for worst in map(_worst, groups):
        for side, axis in np.argwhere(shape.flat_ends):
            is_on = np.abs(samples[:, axis] - shape.bounds[side, axis]) < known.tolerance
            is_whole = worst.area > _WHOLE * shape.area * is_on.mean()
            if is_whole and _is_on_end(known, worst, side, axis):
                return FIRST_END + 3 * side + axis, float(worst.depth)
    return None


def _ends_off(match: Match, axis: int) -> float:
    """By how many mm the rays that disagree put both ends of an axis further apart."""
    ends = ([a for a in match.anomalies if _is_on_end(match.known, a, s, axis)] for s in (0, 1))
    return sum(_worst(end).depth for end in ends if end)


def _is_on_end(known: KnownObject, anomaly: Anomaly, side: int, axis: int) -> bool:
    outward = 2 * side - 1
    height = outward * (anomaly.center[axis] - known.shape.bounds[side, axis])
    is_there = height > min(anomaly.depth, 0) - known.tolerance
    return bool(is_there and outward * anomaly.normal[axis] > _FACING)


def _worst(group: list[Anomaly]) -> Anomaly:
    return max(group, key=lambda one: (abs(one.depth) * one.area, one.area))


def _axis_of(mode: int) -> int | None:
    return mode if mode < 3 else (mode - FIRST_END) % 3 if mode >= FIRST_END else None


def _size_deviation(known: KnownObject, mode: int, change: float) -> Deviation:
    shape, axis = known.shape, _axis_of(mode)
    center, area = shape.bounds.mean(axis=0), shape.area
    if axis is not None:
        center[axis] = shape.bounds[int(not FIRST_END <= mode < FIRST_END + 3), axis]
        area = min(float(shape.extents.prod() / shape.extents[axis]), shape.area / 2)
        words = _SIZE_WORDS[axis]
    elif mode >= FIRST_SCALING:
        where = "overall" if mode == FIRST_SCALING else "across"
        words = f"larger {where}", f"smaller {where}"
    else:
        words = "longer on a diagonal", "shorter on a diagonal"
    return Deviation(
        shape.frame.apply(center), change, area, f"{abs(change):.1f} mm {words[change < 0]}"
    )


def _local_deviation(known: KnownObject, group: list[Anomaly]) -> Deviation:
    worst = _worst(group)
    center, shape = known.shape.frame.apply(worst.center), known.shape
    touched = [shape.features[at - PATCHES] for at in worst.places if at >= PATCHES]
    feature = next((one for one in touched if one.kind != "face"), None)
    place = center if feature is None else shape.frame.apply(feature.center)
    at = "at ({:.0f}, {:.0f}, {:.0f})".format(*(place.round() + 0.0))
    if feature and feature.kind == "hole" and len(worst.places) == 1:
        what = f"is {2 * abs(worst.depth):.1f} mm too {'narrow' if worst.depth > 0 else 'wide'}"
        words = f"the {feature.width:.1f} mm hole {at} {what}"
    elif feature and worst.depth and (worst.depth > 0) != (feature.kind == "boss"):
        words = f"the {feature.width:.1f} mm {feature.kind} {at} is missing or smaller"
    elif feature and feature.kind == "hole" and worst.depth and _is_at(worst, feature):
        words = f"the {feature.width:.1f} mm hole {at} is too wide or out of place"
    elif worst.depth:
        material = "excess" if worst.depth > 0 else "missing"
        words = f"{abs(worst.depth):.1f} mm of {material} material over {worst.area:.0f} mm² {at}"
    else:
        words = f"no readings over {worst.area:.0f} mm² {at}"
    return Deviation(center, float(worst.depth), float(worst.area), words)


def _is_at(anomaly: Anomaly, hole: Feature) -> bool:
    """A large change elsewhere may touch a hole too."""
    aside = np.linalg.norm(np.cross(anomaly.center - hole.center, hole.axis))
    return bool(aside < hole.width and anomaly.area < 2 * math.pi * hole.width * hole.length)
