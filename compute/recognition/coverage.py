"""Which places of a posed object a scan's rays have tested."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.shape import PATCHES, Shape
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.anomalies import patches_of
from beliefscan.compute.recognition.holes import Mouths
from beliefscan.compute.recognition.rays import AGREES, AT_EDGE, NORMAL, POINT, UNTAUGHT, RayTests
from beliefscan.compute.recognition.variants import Variants
from beliefscan.compute.scans.prepared import PreparedScan

_MOST_HITS = 1024
_RIM = 2.0  # deviations


def coverage(
    scan: PreparedScan,
    tests: RayTests,
    surface: Surface,
    mouths: Mouths,
    shape: Shape,
    variants: Variants,
    sigma: float,
) -> Floats:
    """From 0 to 1 for each patch, then each feature. `sigma` is the sensor's error in mm."""
    stride = len(scan.hits) // _MOST_HITS + 1
    rows = tests.table[: len(scan.hits) : stride]
    outcomes = tests.outcomes[: len(scan.hits) : stride]
    patches = patches_of(rows[(outcomes != AT_EDGE) & (outcomes != UNTAUGHT)], variants)
    # A ray tests a spot as wide as the narrowest variant, unless its neighbours, or those in its
    # row, are nearer.
    width = assume.NARROWEST_VARIANT
    spot = min(2 * scan.pitch**2, width * min(scan.spacing, width)) * stride
    shares = np.minimum(np.bincount(patches, minlength=PATCHES) * spot / variants.patch_size**2, 1)
    if not shape.features:
        return shares
    hits = len(scan.hits)
    features = np.where(tests.outcomes == AGREES, surface.feature_of[tests.triangles], -1)[:hits]
    # Were a recess missing, hits on the face over it might still agree with its rim.
    on = np.flatnonzero(variants.is_recess[features])
    if len(on):
        apart = variants.machined.rim_distances(tests.table[on, POINT:NORMAL])
        features[on[apart < _RIM * sigma]] = -1
    rays = np.bincount(features + 1, minlength=len(shape.features) + 1)[1:]
    entered, stopped = (
        np.bincount(variants.machined.mouth_features, n, len(rays)) for n in mouths[:2]
    )
    rays = (rays + entered) * assume.RAY_MISSES ** (2 * np.maximum(stopped - entered / 2, 0))
    return np.append(shares, 1 - assume.RAY_MISSES**rays)
