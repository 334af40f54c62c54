"""How a thing differs from a known object, in words: its size first, then local changes."""

import math
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.models.features import Feature, Kind
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition.anomalies import Anomaly
from beliefscan.compute.recognition.contenders import Contenders
from beliefscan.compute.recognition.likelihood import Match
from beliefscan.compute.recognition.variants import (
    FIRST_END,
    FIRST_PLACE,
    FIRST_SCALING,
    SIZES,
    STEPS,
    variants_of,
)

_SIGNIFICANT = 5.0  # in log likelihood
_PLAUSIBLE = 40.0  # the same, by which a right pose may fall short; two more changes cost that
_MOST_DEVIATIONS = 10
_FACING, _SQUARELY = 0.7, 0.9  # cosines
_WHOLE = 0.6  # a share of an end face
_ABOUT = 1.2  # depths within this ratio may be one change
_SIMPLER = 1.5  # a ratio of the volumes that differ, which outweighs a pose's likelihood
_FAINT = 0.15  # of the best sighting's gain
_SIZE_WORDS = [("longer", "shorter"), ("wider", "narrower"), ("thicker", "thinner")]


@dataclass(frozen=True, eq=False)
class Deviation:
    """Millimetres, in the object's frame. `depth` is positive for excess material."""

    center: Floats
    depth: float
    area: float
    words: str


class ViewMatches(NamedTuple):
    """A view, and the poses in which it may show the object."""

    contenders: Contenders
    matches: list[Match]

    @property
    def best(self) -> Match:
        return max(self.matches, key=lambda one: one.promise)


def place_words(point: Floats) -> str:
    return "at ({:.0f}, {:.0f}, {:.0f})".format(*(point.round() + 0.0))


def deviations_of(
    known: KnownObject, views: list[ViewMatches], logs: Floats, is_one_pose: bool
) -> list[Deviation]:
    """Worst first. `logs` are the run's log likelihoods over the object's hypotheses."""
    # With no poses, each view may put a change at another of a symmetric object's like places.
    images = variants_of(known).images[: 1 if is_one_pose else None, FIRST_PLACE:] - FIRST_PLACE
    groups = _grouped(_consistent(views, images), images)
    local, deviations = [_telling(known, group) for group in groups], []
    mode, change = _change_of_size(known, views, local, logs)
    if change:
        deviations.append(_size_deviation(known, mode, change))
        if (axis := _axis_of(mode)) is not None:
            local = [
                one
                for one, group in zip(local, groups, strict=True)
                if not _goes_with_length(known, one, axis, change, len(group) == 1 < len(views))
            ]
    # Those changes drag the pose, by up to their own depth.
    firm = [a for a in local if len(a.rays) and not _touched(known, a, "hole")]
    drag = _ABOUT * max([abs(change), *(abs(one.depth) for one in firm)])
    local = [one for one in local if not (_may_be_the_pose(known, one) and abs(one.depth) < drag)]
    return (deviations + [_local_deviation(known, one) for one in local])[:_MOST_DEVIATIONS]


def _consistent(views: list[ViewMatches], images: Ints) -> list[Match]:
    """Of each view's simplest accounts, the one that adds least to what surer views have shown.

    A part with several changes may fit one view best the wrong way round, with a hole missing here
    and another added there.
    """
    chosen, shown = [], np.zeros(images.shape[1], bool)

    def simplest(matches: list[Match]) -> list[Match]:
        added = [
            sum(_volume(a) for a in one.anomalies if not shown[images[:, a.places]].any())
            for one in matches
        ]
        return list(compress(matches, np.array(added) <= _SIMPLER * min(added)))

    accounts = [
        simplest([one for one in view.matches if one.promise > view.best.promise - _PLAUSIBLE])
        for view in views
    ]
    for matches in sorted(accounts, key=len):
        chosen.append(max(simplest(matches), key=lambda one: one.promise))
        for anomaly in chosen[-1].anomalies:
            shown[anomaly.places] = True
    return chosen


def _grouped(matches: list[Match], images: Ints) -> list[list[Anomaly]]:
    """The sightings of each local change that has gathered enough evidence, the largest first."""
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
    return sorted(groups, key=lambda group: -_volume(_worst(group)))


def _change_of_size(
    known: KnownObject, views: list[ViewMatches], local: list[Anomaly], logs: Floats
) -> tuple[int, float]:
    """Its mode and its millimetres, which are 0 if there is none."""
    changes = filter(None, [_resized(known, views, logs), _moved_end(known, local)])
    mode, change = max(changes, key=lambda one: abs(one[1]), default=(0, 0.0))
    if not change or (axis := _axis_of(mode)) is None:
        return mode, change
    span = _span(known, views, axis)
    is_refuted = abs(span) < known.tolerance or change < 0 < span
    return mode, 0.0 if is_refuted else max(change, span)


def _span(known: KnownObject, views: list[ViewMatches], axis: int) -> float:
    """By how many mm the hits of a typical view span more of an axis than the object does.

    The thing is at least that much larger. Fits fall short of it where holes stay put while ends
    move. Minus infinity if errors of the sensor or the pose would add too much.
    """
    spans = []
    for view in views:
        scan, sensor = view.contenders.scan, view.contenders.sensor
        sigma, best = sensor.sigma, view.best
        if sigma < known.tolerance / 2 and best.promise > best.unrelated - _PLAUSIBLE:
            along = best.pose.inverse().apply(scan.sound_hits[:, :3])[:, axis]
            spans.append(float(np.ptp(along)) - 2 * sigma - known.shape.extents[axis])
    return float(np.median(spans)) if spans else -math.inf


def _goes_with_length(
    known: KnownObject, anomaly: Anomaly, axis: int, change: float, is_lone: bool
) -> bool:
    """Whether a change of size along the axis accounts for it. One view alone may have laid the
    object on the other end."""
    reach = _ABOUT * abs(change)
    if anomaly.depth > 0 and _touched(known, anomaly, "hole"):
        return False
    is_at_end = np.abs(known.shape.bounds[:, axis] - anomaly.center[axis]).min() < reach
    is_shifted = abs(anomaly.depth) < reach and (is_lone or abs(anomaly.normal[axis]) > _FACING)
    is_filled = anomaly.depth > reach and _touched(known, anomaly, "pocket")
    return bool(is_shifted or (is_at_end and not is_filled))


def _may_be_the_pose(known: KnownObject, anomaly: Anomaly) -> bool:
    """A pose that is a little off shifts whole faces, and one side of each hole's wall."""
    if len(anomaly.rays):
        return any(abs(anomaly.depth) < hole.width / 4 for hole in _touched(known, anomaly, "hole"))
    return bool(anomaly.depth) and not _touched(known, anomaly, "hole", "pocket", "boss")


def _touched(known: KnownObject, anomaly: Anomaly, *kinds: Kind) -> list[Feature]:
    features = (known.shape.features[at - PATCHES] for at in anomaly.places if at >= PATCHES)
    return [one for one in features if one.kind in kinds]


def _volume(anomaly: Anomaly) -> float:
    return abs(anomaly.depth) * anomaly.area


def _resized(
    known: KnownObject, views: list[ViewMatches], logs: Floats
) -> tuple[int, float] | None:
    """The mode and the millimetres of a change of size that the views measured."""
    variants, matches = variants_of(known), [view.best for view in views]
    weighted = logs[SIZES] + np.log(variants.priors(0.0)[: FIRST_PLACE - 1] + 1e-300)
    mode = int(weighted.argmax()) // (2 * STEPS)
    axis = _axis_of(mode)
    is_spanned = axis is not None and _span(known, views, axis) > variants.least
    # Any variant may have local changes too, so beating the object itself proves no other size.
    rival = logs[0] if is_spanned else logs[FIRST_PLACE:].max(initial=logs[0])
    if logs[SIZES][weighted.argmax()] - rival <= _SIGNIFICANT:
        return None
    sizes, precisions = np.array([match.fit.estimates[mode] for match in matches]).T
    if axis is not None:
        # Rays that disagree with an end are no part of a fit, which then falls short.
        pairs = zip(sizes, matches, strict=True)
        sizes = np.array([max(size, _ends_off(match, axis), key=abs) for size, match in pairs])
    order = sizes.argsort()
    change = float(sizes[order][np.searchsorted(precisions[order].cumsum(), precisions.sum() / 2)])
    return (mode, change) if abs(change) > variants.least / 2 else None


def _moved_end(known: KnownObject, local: list[Anomaly]) -> tuple[int, float] | None:
    """The same for an end face that is off as a whole, too far for its rays to agree."""
    shape, samples = known.shape, known.shape.surfaces[0].samples
    for worst in local:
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


def _telling(known: KnownObject, group: list[Anomaly]) -> Anomaly:
    """Rays that pass beside a widened hole go deep, but those on its wall say what has changed."""
    walls = [one for one in group if one.depth < 0 and _touched(known, one, "hole")]
    is_hole = 2 * sum(one.gain for one in walls) > sum(one.gain for one in group)
    faint = _FAINT * max(one.gain for one in group)
    return _worst(walls if is_hole else [one for one in group if one.gain > faint])


def _worst(group: list[Anomaly]) -> Anomaly:
    return max(group, key=lambda one: (_volume(one), one.area))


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


def _local_deviation(known: KnownObject, anomaly: Anomaly) -> Deviation:
    center, depth, area = known.shape.frame.apply(anomaly.center), anomaly.depth, anomaly.area
    features = _touched(known, anomaly, "hole", "pocket", "boss")
    if depth and features and (fault := _fault_of(features[0], anomaly)):
        feature, place = features[0], place_words(known.shape.frame.apply(features[0].center))
        size = "" if feature.kind == "pocket" else f"{feature.width:.1f} mm "
        words = f"the {size}{feature.kind} {place} is {fault}"
    elif depth:
        what = f"{abs(depth):.1f} mm of {'excess' if depth > 0 else 'missing'} material"
        words = f"{what} over {area:.0f} mm² {place_words(center)}"
    else:
        words = f"no readings over {area:.0f} mm² {place_words(center)}"
    return Deviation(center, float(depth), float(area), words)


def _fault_of(feature: Feature, anomaly: Anomaly) -> str | None:
    """None if the anomaly only happens to touch the feature."""
    depth, is_smaller = abs(anomaly.depth), (anomaly.depth > 0) != (feature.kind == "boss")
    if feature.kind == "pocket":
        if anomaly.normal @ feature.axis > _SQUARELY:
            return f"{depth:.1f} mm too {'shallow' if is_smaller else 'deep'}"
    elif not len(anomaly.rays):  # the whole wall is off
        return f"{2 * depth:.1f} mm too {'narrow' if is_smaller else 'wide'}"
    if is_smaller:
        return "missing or smaller"
    is_widened = feature.kind == "hole" and _is_at(anomaly, feature)
    return "too wide or out of place" if is_widened else None


def _is_at(anomaly: Anomaly, hole: Feature) -> bool:
    """A large change elsewhere may touch a hole too."""
    aside = np.linalg.norm(np.cross(anomaly.center - hole.center, hole.axis))
    return bool(aside < hole.width and anomaly.area < 2 * math.pi * hole.width * hole.length)
