"""A few numbers that sum up a view, whatever its frame, its density and its roll."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.scans.own_frame import FAR, PRINCIPAL, SPREAD
from beliefscan.compute.scans.sampling import Sample
from beliefscan.compute.simd.tables import evenly

# How much each statistic may differ between two scans of one view.
WOBBLE = np.array([0.03, 0.04, 0.12, 0.04, 0.03, 0.04, 0.04, 0.04, 0.08, 0.04])

_POINTS = 384
_PAIRED_POINTS = 128
_THINNEST = 0.05  # of the radius


def describe(sample: Sample, noise: float) -> Floats:
    """Log principal spreads, the spread of distances from the centre, skews, and compactness."""
    variances = np.nan_to_num(sample.summary[SPREAD]) ** 2
    variances[2] = max(variances[2] - 0.7 * (noise / sample.scale) ** 2, 0.5 * variances[2])
    spreads = 0.5 * np.log((variances + _THINNEST**2) * sample.scale**2)
    points = evenly(sample.rays, _POINTS)[:, :3] @ sample.summary[PRINCIPAL : PRINCIPAL + 3].T
    squared = np.minimum(np.einsum("ij,ij->i", points, points), FAR**2)
    radii = np.sqrt(squared)
    skews = (radii - radii.mean()) @ points.clip(-FAR, FAR) / len(points)
    paired = evenly(points, _PAIRED_POINTS).astype(np.float32)
    lengths = np.einsum("ij,ij->i", paired, paired)
    apart = lengths + lengths[:, None] - 2 * paired @ paired.T
    closeness = [np.exp(-(apart / width**2).clip(0, 30)).mean() for width in (0.35, 0.8)]
    shape = [radii.std(), np.log(radii.mean() + 1e-6), *np.abs(skews), *np.log(closeness)]
    return np.concatenate([spreads, shape])
