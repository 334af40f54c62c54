"""Which places of a posed object a scan's rays have tested."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.bvh import first_hits
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.models.shape import PATCHES, Shape
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.anomalies import patches_of
from beliefscan.compute.recognition.rays import AT_EDGE, RayTests
from beliefscan.compute.recognition.variants import Variants
from beliefscan.compute.scans.prepared import PreparedScan

_MOST_HITS = 1024
_OPEN = 0.3  # the least cosine at which a ray looks into a hole


def coverage(
    scan: PreparedScan,
    tests: RayTests,
    features: Ints,
    surface: Surface,
    pose: Floats,
    shape: Shape,
    variants: Variants,
) -> Floats:
    """From 0 to 1 for each patch, then each feature. `features` has each hit's, or -1."""
    stride = len(scan.hits) // _MOST_HITS + 1
    rows = tests.table[: len(scan.hits) : stride]
    patches = patches_of(rows[tests.outcomes[: len(scan.hits) : stride] != AT_EDGE], variants)
    # A ray tests a spot as wide as the narrowest variant, unless its neighbours are nearer.
    spot = min(2 * scan.pitch**2, assume.NARROWEST_VARIANT**2) * stride
    shares = np.minimum(np.bincount(patches, minlength=PATCHES) * spot / variants.patch_size**2, 1)
    if not shape.features:
        return shares
    rays = np.bincount(features + 1, minlength=len(shape.features) + 1)[1:]
    if scan.has_rays and len(variants.mouths):
        into, closing = (
            np.bincount(variants.mouth_features, counts, len(rays))
            for counts in _rays_at(scan, surface, pose, variants.mouths, variants.least)
        )
        # Hits on a lid would lie near enough to the wall to agree with it.
        rays = (rays + into) * assume.RAY_MISSES ** (2 * closing)
    return np.append(shares, 1 - assume.RAY_MISSES**rays)


def _rays_at(
    scan: PreparedScan, surface: Surface, pose: Floats, mouths: Floats, least: float
) -> tuple[Floats, Floats]:
    """How many rays went into each hole's mouth, and how many more ended across it.

    `mouths` is (M, 7): centres, outward axes and radii. A ray must go half of `least` mm in.
    """
    to_model = Pose.unpack(pose)
    centers = to_model.inverse().apply(mouths[:, :3])
    rays = unit(centers * scan.convergence + (0, 0, 1))
    back = -to_model.rotate(rays)
    cosines = np.vecdot(back, mouths[:, 3:6])
    is_open = (cosines > _OPEN) & (first_hits(surface.tree, mouths[:, :3], back)[1] < 0)
    offsets = scan.rays[:, :3] - centers[is_open, None]
    depths = np.vecdot(offsets, rays[is_open, None])
    aside = np.sqrt(np.maximum(np.vecdot(offsets, offsets) - depths**2, 0))
    radii, (counts, closing) = mouths[is_open, 6:], np.zeros((2, len(mouths)))
    below = -np.vecdot(offsets, to_model.inverse().rotate(mouths[is_open, 3:6])[:, None])
    level = max(least / 2, 2 * scan.noise)
    counts[is_open] = ((aside < radii * cosines[is_open, None]) & (below > level)).sum(axis=1)
    inner = radii - assume.BEAM_WIDTH * scan.pitch - scan.noise
    is_across = (np.abs(below) < level) & (np.hypot(aside, depths) < inner)
    closing[is_open] = np.maximum(is_across.sum(axis=1) - counts[is_open] / 2, 0)
    if scan.scan.clear is None:
        # Rays that passed through left no record, but they were as dense as those on the rim.
        rim = (aside < radii + 2 * scan.pitch).sum(axis=1)
        counts[is_open] += rim * radii[:, 0] / (radii[:, 0] + 2 * scan.pitch) * (rim > math.tau)
    return counts, closing
