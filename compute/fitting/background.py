"""Background that has leaked into an object's mask."""

import math

import numpy as np

from beliefscan.compute.arrays import Flags
from beliefscan.compute.scans.own_frame import PLANES
from beliefscan.compute.scans.sampling import MIN_POINTS, Sample
from beliefscan.compute.scans.scan import Scan

_DEEP_RIM = 0.8  # own units behind the centre; a true outline lies about half as far
_GAP = 0.3  # of the foreground's radius
_WIDEST_RING = 5  # rays


def foreground(scan: Scan, sample: Sample) -> Flags | None:
    """(N,) the hits in front of a gap in depth, if those behind it are a thin ring round them."""
    rim = sorted(sample.edge[-PLANES:].tolist())[PLANES // 4]
    if not sample.has_rays or rim < _DEEP_RIM:
        return None
    depths = np.sort(sample.rays[:, 2])
    depths = depths[len(depths) // 3 : np.searchsorted(depths, rim) + 1]
    if len(depths) < 2:
        return None
    last = int(np.diff(depths).argmax())
    front = sample.rays[sample.rays[:, 2] <= depths[last]]
    radius = math.sqrt(2 * front[:, :2].var(axis=0).sum())
    if depths[last + 1] - depths[last] < _GAP * radius:
        return None
    own_depths = sample.frame.inverse().apply(scan.points)[:, 2] / sample.scale
    kept: Flags = own_depths < (depths[last] + depths[last + 1]) / 2
    count = np.count_nonzero(kept)
    is_thin = len(kept) - count < _WIDEST_RING * 4 * math.sqrt(count)
    return kept if is_thin and count >= MIN_POINTS else None
