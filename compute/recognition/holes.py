"""What became of the rays that were aimed into a posed object's holes.

Most hits on an undrilled face lie near enough to the hole's rim to pass for readings of its edge.
Only their number shows that nothing went in.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.bvh import first_hit
from beliefscan.compute.matching.fine_icp import placed_ray, sensor_reach
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.anomalies import Anomalies, Anomaly, patches_of
from beliefscan.compute.recognition.artifacts import (
    coincidence,
    excess,
    ray_area,
    severities,
    surprises,
)
from beliefscan.compute.recognition.variants import Variants
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.simd.jit import kernel
from beliefscan.compute.simd.lanes import rows_of
from beliefscan.compute.simd.vectors import (
    along,
    dot,
    minus,
    moved_back,
    turned,
    turned_back,
    vector_at,
)

_OPEN = 0.3  # the least cosine at which a ray looks into a hole
_RIM, _FEWEST_ON_RIM = 2.0, 6  # pitches round a mouth; hits there that show how dense rays are
_ENTERING = 2.0  # log odds against a ray's seeming to enter a hole that is not there


class Mouths(NamedTuple):
    """For each of an object's mouths, as `Machined.mouths` lists them.

    Attributes:
        entered: (M,) how many rays went in.
        stopped: (M,) how many should have, but ended across it.
        depths: (M,) how much further those should have gone, in the mean, in mm.
        stopped_at: (n,) for each hit, the mouth that it ended across, or -1.
    """

    entered: Floats
    stopped: Floats
    depths: Floats
    stopped_at: Ints


def rays_at_mouths(
    scan: PreparedScan, surface: Surface, pose: Floats, variants: Variants, sensor: SensorModel
) -> Mouths:
    entered, stopped, depths, missing = counts = np.zeros((4, len(variants.machined.mouths)))
    stopped_at = np.full(len(scan.hits), -1)
    level = max(variants.least / 2, 2 * sensor.sigma)
    if scan.has_rays and len(variants.machined.mouths):
        view = sensor_reach(scan), level, _RIM * scan.pitch, scan.radius
        _count(surface.tree, pose, scan.rays, variants.machined.mouths, view, counts, stopped_at)
        # Rays that passed through left no record, unless the clear ones were kept.
        entered = entered + missing * (scan.scan.clear is None)
    return Mouths(entered, stopped, depths / np.maximum(stopped, 1), stopped_at)


def with_closed_holes(
    odd: Anomalies, mouths: Mouths, scan: PreparedScan, variants: Variants, sensor: SensorModel
) -> Anomalies:
    """Adds the holes that rays should have entered and did not, or their evidence if it is more."""
    over_chance = mouths.stopped * -math.log(assume.RAY_MISSES) - mouths.entered * _ENTERING
    closed = np.flatnonzero((over_chance > 0) & (mouths.stopped > 1))
    if not len(closed):
        return odd
    sigma = math.hypot(sensor.noise, sensor.smooth_error, variants.model_sigma)
    severe = severities(mouths.stopped * excess(mouths.depths, sigma), sigma, scan.pitch)
    over_artifacts = surprises(severe, np.empty(0), (sensor.smooth_error / sigma) ** 2)
    found = list(odd.found)
    for at in closed:
        place, area = (
            PATCHES + variants.machined.mouth_features[at],
            mouths.stopped[at] * ray_area(scan.pitch),
        )
        gain = over_artifacts[at] + coincidence(area / variants.patch_size**2 / PATCHES)
        gain, rays = min(gain, over_chance[at]), np.flatnonzero(mouths.stopped_at == at)
        if same := [k for k, one in enumerate(found) if one.depth > 0 and place in one.places]:
            one = found[same[0]]
            found[same[0]] = replace(one, gain=max(one.gain, gain), rays=np.union1d(one.rays, rays))
        elif gain > 0:
            mouth = variants.machined.mouths[at]
            places = np.append(patches_of(mouth[None], variants), place)
            found.append(
                Anomaly(mouth[:3], mouth[3:6], mouths.depths[at], area, places, gain, rays)
            )
    more = sum(one.gain for one in found) - sum(one.gain for one in odd.found)
    return Anomalies(found, odd.cost + more, odd.unrelated + more)


@kernel
def _count(
    nodes: Floats,
    pose: Floats,
    rays: Floats,
    mouths: Floats,
    view: tuple[float, float, float, float],
    counts: Floats,
    stopped_at: Ints,
) -> None:
    """The rows of `counts` get the rays that entered, those stopped, their depths, and how many
    fewer crossed the mouth than the hits on its rim would suggest."""
    tree, (sensor, level, rim, deepest) = rows_of(nodes), view
    for mouth in range(len(mouths)):
        middle, radius = vector_at(mouths, mouth, 0), mouths[mouth, 6]
        center, axis = moved_back(pose, middle), turned_back(pose, vector_at(mouths, mouth, 3))
        distance = math.sqrt(center[0] ** 2 + center[1] ** 2 + (center[2] + sensor) ** 2)
        back = along((0.0, 0.0, 0.0), (center[0], center[1], center[2] + sensor), -1 / distance)
        if dot(back, axis) < _OPEN or first_hit(tree, middle, turned(pose, back), 0.0)[1] >= 0:
            continue
        near = across = 0
        for i in range(len(rays)):
            offset, way = minus(vector_at(rays, i, 0), center), vector_at(rays, i, 3)
            if dot(offset, offset) - dot(offset, way) ** 2 > (radius + rim) ** 2:
                continue
            near += 1
            below, slope = -dot(offset, axis), -dot(way, axis)
            crossing = along(offset, way, -below / slope)
            if dot(crossing, crossing) > radius**2:
                continue
            across += below > -level
            if below > level:
                counts[0, mouth] += 1
            elif below > -level and i < len(stopped_at):
                point, direction, start = placed_ray(pose, rays, i, sensor)
                short = first_hit(tree, point, direction, start)[0] * slope
                if short + below > 2 * level:
                    counts[1, mouth] += 1
                    counts[2, mouth] += min(short, deepest)
                    stopped_at[i] = mouth
        share = dot(back, axis) * (radius / (radius + rim)) ** 2
        if near - across > _FEWEST_ON_RIM:
            counts[3, mouth] = max((near - across) * share / (1 - share) - 2 * across, 0.0)
