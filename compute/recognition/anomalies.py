"""Places where rays disagree with a surface: the sensor's artifacts, or changes in the part."""

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.bvh import nearest_points
from beliefscan.compute.models.shape import PATCHES, Shape
from beliefscan.compute.models.surface import SAMPLES, Surface
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.outline import Outline
from beliefscan.compute.recognition.rays import (
    AGREES,
    DISAGREES,
    GAIN,
    NORMAL,
    POINT,
    RESIDUAL,
    RayTests,
    connected,
)
from beliefscan.compute.recognition.variants import Variants
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.simd.jit import kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    first_lane,
    rows_of,
    scratch,
    smallest,
    splat,
    where,
)

_MOST, _MOST_ATTRIBUTED = 12, 512
_DEEPEST = 20.0  # deviations; a ray that is further off is no more severe
_LINK = 2.2  # pitches
_OFFSET_OCCAM = 2.0  # log odds against an offset's being of just this size


@dataclass(frozen=True, eq=False)
class Anomaly:
    """Millimetres, in the model's frame.

    Attributes:
        depth: Positive for excess material, negative for missing; zero where readings are missing.
        places: The patches and features that it touches, numbered as in `variants`.
        gain: How much likelier it is if the part is changed there, as a logarithm.
        radius: How far from `center` its disagreeing rays reach.
    """

    center: Floats
    normal: Floats
    depth: float
    area: float
    places: Ints
    gain: float
    radius: float = 0.0


@dataclass(frozen=True, eq=False)
class Anomalies:
    """`cost` is the log odds against them all, for a part that is as its model.

    `unrelated` is how much of that a shape is spared which is only roughly like the model.
    """

    found: list[Anomaly]
    cost: float
    unrelated: float = 0.0

    def __add__(self, other: "Anomalies") -> "Anomalies":
        return Anomalies(
            self.found + other.found, self.cost + other.cost, self.unrelated + other.unrelated
        )


NONE = Anomalies([], 0.0)


def patches_of(table: Floats, variants: Variants) -> Ints:
    """The patch that each of (N, 6 or more) points with their normals belongs to."""
    patches = np.empty(len(table), np.int64)
    _nearest_patches(
        np.ascontiguousarray(table, float), variants.patch_rows, variants.patch_size, patches
    )
    return patches


def disagreeing(
    scan: PreparedScan,
    tests: RayTests,
    surface: Surface,
    pose: Floats,
    variants: Variants,
    sensor: SensorModel,
) -> Anomalies:
    """Groups of neighbouring rays that are off the same way. A lone one is a stray."""
    members = np.flatnonzero(tests.outcomes == DISAGREES)
    if len(members) < 2:
        return NONE
    table = tests.table[members]
    sigma = math.hypot(sensor.noise, sensor.smooth_error, variants.model_sigma)
    points = table[:, POINT:NORMAL] + np.where(table[:, RESIDUAL, None] > 0, 1e5, 0.0)
    labels = connected(points, _LINK * scan.pitch + 2 * sensor.noise)
    counts, each = np.bincount(labels), min(scan.pitch, assume.NARROWEST_VARIANT) ** 2
    # Where strays are many, some lie side by side by chance.
    lone = np.count_nonzero(counts == 1)
    chance = (counts - 1) * -math.log(min(max(12 * (lone + 1) / len(scan.hits), 0.01), 0.8))
    depths = np.minimum(np.abs(table[:, RESIDUAL]), scan.radius)
    volumes = np.bincount(labels, np.minimum(depths, _DEEPEST * sigma) - 2 * sigma) * each
    severities = np.maximum(volumes, 0) / (sigma * max(3 * sigma, scan.pitch) ** 2) + 1
    features = surface.feature_of[tests.triangles[members]]
    if variants.is_recess.any() and len(members) <= _MOST_ATTRIBUTED:
        # A hit that closes a hole is as near to the rim as to the wall, which lies deeper.
        deeper = table[:, POINT:NORMAL] + variants.least / 2 * pose[[2, 5, 8]]
        below = surface.feature_of[nearest_points(surface.tree, deeper)[1]]
        features = np.where(variants.is_recess[below] & (table[:, RESIDUAL] > 0), below, features)
    on_recess = np.bincount(labels, variants.is_recess[features]) > 0
    is_telling = (counts > 1) | (np.bincount(labels, depths) > 1.5 * assume.OFF_DEVIATIONS * sigma)
    smoothness = (sensor.smooth_error / sigma) ** 2
    surprises = _surprises(severities, severities[is_telling & ~on_recess], smoothness)
    surprises += 2 * np.log1p((counts / (assume.LARGE_ARTIFACT * len(scan.hits))) ** 2)
    if variants.taught_off_share:
        # Views of the object itself showed as much that its other views did not explain.
        usual = counts / (variants.taught_off_share * len(scan.hits))
        surprises = np.minimum(surprises, 2 * np.log(usual))
    surprises += 2 * np.log(np.minimum(counts * each / assume.NARROWEST_VARIANT**2, 1))
    widths = np.sqrt(counts * each) / max(assume.SMOOTH_LENGTH, 4 * assume.OFF_DEVIATIONS * sigma)
    is_variant = np.bincount(labels, depths) / counts > variants.least / 2
    is_variant &= (counts > 1) & (counts * each > assume.NARROWEST_VARIANT**2 / 4)
    # What floats clear of the surface is some other thing, not a change in this one.
    nearest = np.full(len(counts), math.inf)
    np.minimum.at(nearest, labels, np.where(tests.passes[members], 0, depths))
    is_variant &= nearest < assume.OFF_DEVIATIONS * sigma + 3 * scan.pitch
    # A recess that is missing foretells just where rays will disagree.
    extents = np.minimum(chance, assume.CHANGE_WIDTH * widths + 1)
    found, cost = [], float(extents[~(on_recess & is_variant)].sum())
    for label in np.argsort(-severities * is_variant)[: min(np.count_nonzero(is_variant), _MOST)]:
        own = np.flatnonzero(labels == label)
        rows, touched = table[own[:: len(own) // 64 + 1]], features[own]
        places = np.unique(np.append(patches_of(rows, variants), PATCHES + touched[touched >= 0]))
        gain = min(surprises[label] + _coincidence(counts[label] * each, surface), chance[label])
        if gain > 0:
            depth = math.copysign(np.sort(depths[own])[len(own) * 9 // 10], rows[0, RESIDUAL])
            center, normal = np.split(rows[:, :RESIDUAL].mean(axis=0), 2)
            radius = float(np.linalg.norm(rows[:, POINT:NORMAL] - center, axis=1).max())
            found.append(Anomaly(center, normal, depth, counts[label] * each, places, gain, radius))
    share = (len(members) - lone) / len(scan.hits) * (1 - min(6 * lone / len(scan.hits), 1))
    unrelated = np.maximum(np.minimum(surprises, chance) - 1, 0)[counts > 1].sum()
    excess = min((share / variants.off_share) ** 3, 25 * share / variants.off_share)
    cost += sum(anomaly.gain for anomaly in found) + excess
    return Anomalies(found, cost, min(float(unrelated), cost) + excess)


def hits_paid_for(
    found: list[Anomaly], tests: RayTests, hits: int, shape: Shape, margin: float
) -> int:
    """How many hits disagree in changed features, or lie within `margin` mm of a changed hole."""
    outcomes, is_paid = tests.outcomes[:hits], np.zeros(hits, bool)
    for one in found:
        kinds = {shape.features[at - PATCHES].kind for at in one.places[one.places >= PATCHES]}
        if kinds:
            apart = np.linalg.norm(tests.table[:hits, POINT:NORMAL] - one.center, axis=1)
            is_off = outcomes != AGREES if "hole" in kinds else outcomes == DISAGREES
            is_paid |= is_off & (apart < one.radius + margin)
    return int(np.count_nonzero(is_paid))


def _surprises(severities: Floats, population: Floats, smoothness: float) -> Floats:
    """The log odds of changes so severe over artifacts, in a scan that shows this population.

    `smoothness` is the smooth error's share of the variance.
    """
    tail, weight = assume.ARTIFACT_TAIL, min((len(population) / assume.MANY_ARTIFACTS) ** 4, 1)
    others = np.sort(population)[-4 * assume.MANY_ARTIFACTS :]
    ratios = others / severities[:, None]
    like = np.where(ratios == 1, 0, np.minimum(ratios, 1) ** assume.PRONE_TAIL).sum(axis=1)
    rates = tail * (assume.ARTIFACTS * severities**-tail + weight * like)
    rates += assume.SMOOTH_PEAKS * smoothness / severities**2
    surprises: Floats = -np.log(assume.CHANGE_SEVERITIES * rates)
    return surprises


def _coincidence(area: float, surface: Surface) -> float:
    """The log odds against an artifact's falling just where some change is said to be."""
    return -math.log(min(3 * (area / surface.area + 1 / PATCHES), 1))


def offset_features(
    scan: PreparedScan,
    tests: RayTests,
    features: Ints,
    shape: Shape,
    variants: Variants,
    sensor: SensorModel,
) -> Anomalies:
    """Features whose faces are all off a little, as in a hole that is too wide.

    `features` has the feature that each hit is on, or -1.
    """
    on = np.flatnonzero(features >= 0)
    if not len(on):
        return NONE
    counts = np.maximum(np.bincount(features[on]), 1)
    offsets = np.bincount(features[on], tests.table[on, RESIDUAL]) / counts
    gains = np.bincount(features[on], tests.table[on, GAIN]) / counts
    areas = counts * scan.pitch**2
    shared = sensor.smooth_error**2 / (1 + areas / assume.SMOOTH_LENGTH**2)
    sigmas = np.sqrt(gains**2 * (sensor.noise**2 / counts + shared) + variants.model_sigma**2)
    deviations = np.abs(offsets) / sigmas
    chance = np.maximum(deviations**2 / 2 - _OFFSET_OCCAM, 0) * (counts > 3)
    surprises = _surprises(
        1 + 2 * deviations * np.sqrt(areas) / assume.SMOOTH_LENGTH, np.empty(0), 0
    )
    gains = np.minimum(chance, surprises + math.log(PATCHES / 3))
    # A hole is wider by twice the offset of its wall.
    is_variant = (gains > 0) & (np.abs(offsets) > variants.least / 4)
    found = [
        Anomaly(
            shape.features[at].center,
            shape.features[at].axis,
            offsets[at],
            areas[at],
            np.array([PATCHES + at]),
            gains[at],
        )
        for at in np.flatnonzero(is_variant)
    ]
    return Anomalies(found, float(gains.sum()), float(gains[is_variant].sum()) / 2)


def gaps(outline: Outline, surface: Surface, variants: Variants) -> Anomalies:
    """Where readings are missing inside the outline: something hides the part, or it has a hole."""
    samples, each = surface.samples[outline.is_gap], surface.area / SAMPLES
    if not len(samples):
        return NONE
    labels = connected(samples[:, :3], 2 * math.sqrt(each))
    counts = np.bincount(labels)
    own = samples[labels == counts.argmax()]
    places = np.unique(patches_of(own, variants))
    # One gap in a scan that is otherwise whole is a coincidence; one among many is not.
    alone = (len(own) / len(samples)) ** 2 * min(len(own) / 2, 1)
    gain = alone * (math.log(PATCHES / 3 / len(places) + 1) - math.log(assume.GAPS))
    cost = max(gain, -math.log(assume.GAPS) * min(len(samples) / 2, 1))
    center, normal = own[:, :3].mean(axis=0), own[:, 3:].mean(axis=0)
    anomaly = Anomaly(center, normal, 0.0, len(own) * each, places, gain)
    return Anomalies([anomaly], cost + assume.HIDDEN * outline.gap_share)


@kernel
def _nearest_patches(table: Floats, patch_rows: Floats, size: float, patches: Ints) -> None:
    rows, blocks = rows_of(patch_rows), scratch(1)
    for i in range(len(table)):
        least, block = splat(math.inf), splat(0.0)
        for at in range(PATCHES // WIDTH):
            squared = splat(0.0)
            for k in range(6):
                gap = rows[6 * at + k] - table[i, k] * (1.0 if k < 3 else size)
                squared += gap * gap
            least, block = where(squared < least, squared, least), where(squared < least, at, block)
        lane = first_lane(least == smallest(least)) % WIDTH
        blocks[0] = block
        patches[i] = int(blocks[0, lane]) * WIDTH + lane
