"""Places where rays disagree with a surface: the sensor's artifacts, or changes in the part."""

import math
from dataclasses import dataclass, field

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.bvh import nearest_points
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.models.surface import SAMPLES, Surface
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.artifacts import (
    coincidence,
    excess,
    over_peaks,
    ray_area,
    severities,
    surprises,
)
from beliefscan.compute.recognition.outline import Outline
from beliefscan.compute.recognition.rays import (
    DISAGREES,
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

_MOST = 12  # anomalies of one scan
_MOST_ATTRIBUTED, _MOST_PLACED = 512, 64  # rays: to features, and of one anomaly to patches
_LINK = 2.2  # pitches
_FAR_APART = 1e5  # mm, to keep excess and missing material from joining
_NEIGHBOURS = 12  # rays within a link
_JOINING = 0.01, 0.8  # the least and the most chance that a stray has another beside it
_TELLING = 4.5  # deviations; a lone ray so far off shows a sensor that is prone to artifacts
_DEEP_SHARE = 0.9  # the quantile of its rays that gives an anomaly's depth
_ARTIFACT_WIDTH = 12.0  # deviations, for a sensor so rough that this exceeds the smooth length
_STEEPEST_CROWDING = 25.0  # log odds, for each allowed share of the hits


@dataclass(frozen=True, eq=False)
class Anomaly:
    """Millimetres, in the model's frame.

    Attributes:
        depth: Positive for excess material, negative for missing; zero where readings are missing.
        places: The patches and features that it touches, numbered as in `variants`.
        gain: How much likelier it is if the part is changed there, as a logarithm.
        rays: The numbers of the rays that show it, if any do by themselves.
    """

    center: Floats
    normal: Floats
    depth: float
    area: float
    places: Ints
    gain: float
    rays: Ints = field(default_factory=lambda: np.empty(0, int))

    @property
    def has_rays_at_feature(self) -> bool:
        return bool(len(self.rays) and self.places[-1] >= PATCHES)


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
    table, hits = tests.table[members], len(scan.hits)
    sigma = math.hypot(sensor.noise, sensor.smooth_error, variants.model_sigma)
    points = table[:, POINT:NORMAL] + np.where(table[:, RESIDUAL, None] > 0, _FAR_APART, 0.0)
    labels = connected(points, _LINK * scan.pitch + 2 * sensor.noise)
    counts, depths = np.bincount(labels), np.minimum(np.abs(table[:, RESIDUAL]), scan.radius)
    areas, mean_depths = counts * ray_area(scan.pitch), np.bincount(labels, depths) / counts
    features = _features_touched(table, tests.triangles[members], surface, pose, variants)
    on_recess = np.bincount(labels, variants.is_recess[features]) > 0

    # Where strays are many, some lie side by side by chance.
    lone = int(np.count_nonzero(counts == 1))
    joining = min(max(_NEIGHBOURS * (lone + 1) / hits, _JOINING[0]), _JOINING[1])
    over_strays = (counts - 1) * -math.log(joining)
    severe = severities(np.bincount(labels, excess(depths, sigma)).astype(float), sigma, scan.pitch)
    is_telling = (counts > 1) | (mean_depths > _TELLING * sigma)
    smoothness = (sensor.smooth_error / sigma) ** 2
    over_artifacts = surprises(severe, severe[is_telling & ~on_recess], smoothness)
    over_artifacts += 2 * np.log1p((counts / (assume.LARGE_ARTIFACT * hits)) ** 2)
    if variants.taught_off_share:
        # Views of the object itself showed as much that its other views did not explain.
        usual = counts / (variants.taught_off_share * hits)
        over_artifacts = np.minimum(over_artifacts, 2 * np.log(usual))
    over_artifacts += 2 * np.log(np.minimum(areas / assume.NARROWEST_VARIANT**2, 1))

    is_variant = (mean_depths > variants.least / 2) & (counts > 1)
    is_variant &= areas > (assume.NARROWEST_VARIANT / 2) ** 2
    # What floats clear of the surface is some other thing, not a change in this one.
    nearest = np.full(len(counts), math.inf)
    np.minimum.at(nearest, labels, np.where(tests.passes[members], 0, depths))
    is_variant &= nearest < assume.OFF_DEVIATIONS * (sigma + scan.pitch)
    most = np.minimum(over_strays, over_peaks(mean_depths, sensor, variants.model_sigma))
    found = []
    for label in np.argsort(-severe * is_variant)[: min(np.count_nonzero(is_variant), _MOST)]:
        gain = over_artifacts[label] + coincidence(areas[label] / surface.area)
        if (gain := min(gain, most[label])) > 0:
            own = np.flatnonzero(labels == label)
            center, normal, places = _whereabouts(table[own], features[own], variants)
            depth = np.sort(depths[own])[int(_DEEP_SHARE * len(own))]
            depth = math.copysign(depth, table[own[0], RESIDUAL])
            found.append(Anomaly(center, normal, depth, areas[label], places, gain, members[own]))

    # Change and artifact alike pay for their widths, but a missing recess foretells its own.
    widths = np.sqrt(areas) / max(assume.SMOOTH_LENGTH, _ARTIFACT_WIDTH * sigma)
    extents = np.minimum(over_strays, assume.CHANGE_WIDTH * widths + 1)[~(on_recess & is_variant)]
    crowding = _crowding(len(members) - lone, lone, hits, variants)
    cost = float(extents.sum()) + sum(anomaly.gain for anomaly in found) + crowding
    spared = np.maximum(np.minimum(over_artifacts, over_strays) - 1, 0)[counts > 1].sum()
    return Anomalies(found, cost, min(float(spared), cost) + crowding)


def _features_touched(
    table: Floats, triangles: Ints, surface: Surface, pose: Floats, variants: Variants
) -> Ints:
    """For each row of `RayTests.table`, its feature or -1."""
    features: Ints = surface.feature_of[triangles]
    if not variants.is_recess.any() or len(table) > _MOST_ATTRIBUTED:
        return features
    # A hit that closes a hole is as near to the rim as to the wall, which lies deeper.
    deeper = table[:, POINT:NORMAL] + variants.least / 2 * pose[2:9:3]
    below = surface.feature_of[nearest_points(surface.tree, deeper)[1]]
    return np.where(variants.is_recess[below] & (table[:, RESIDUAL] > 0), below, features)


def _whereabouts(rows: Floats, features: Ints, variants: Variants) -> tuple[Floats, Floats, Ints]:
    """The centre, the mean normal and the places of some rows of `RayTests.table`."""
    some = rows[:: len(rows) // _MOST_PLACED + 1]
    places = np.concatenate([patches_of(some, variants), PATCHES + features[features >= 0]])
    mean = some.sum(axis=0) / len(some)
    return mean[POINT:NORMAL], mean[NORMAL:RESIDUAL], np.flatnonzero(np.bincount(places))


def _crowding(grouped: int, lone: int, hits: int, variants: Variants) -> float:
    """The log odds against so many rays in groups, beyond those that the strays would make."""
    share = grouped / hits * (1 - min(_NEIGHBOURS / 2 * lone / hits, 1)) / variants.off_share
    return min(share**3, _STEEPEST_CROWDING * share)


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
    gain = alone * (math.log(math.exp(coincidence(0)) / len(places) + 1) - math.log(assume.GAPS))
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
