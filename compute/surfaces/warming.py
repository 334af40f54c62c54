"""Runs each of the verifier's kernels once, on the least that they accept."""

import numpy as np

from beliefscan.compute.geometry.pose import spread_directions
from beliefscan.compute.matching.search import BY_VIEWS, search
from beliefscan.compute.models.surface import ADJACENT_LEAVES, DIAMETER, LANDMARKS, Sheet, to_rows
from beliefscan.compute.scans.prepared import prepare
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simd.lanes import WIDTH
from beliefscan.compute.surfaces.verification import verify


def warm_surfaces() -> None:
    """Building a real sheet would import SciPy, which a daemon with a library need not wait for."""
    points = spread_directions(LANDMARKS)
    surfels = np.hstack([points, points])
    sheet = Sheet(
        leaves=to_rows(surfels[:WIDTH]),
        leaf_centers=to_rows(points[:1]),
        adjacent=np.zeros((1, ADJACENT_LEAVES), np.int32),
        field=np.zeros(4, np.int8),
        landmarks=to_rows(surfels),
        gauges=np.ones(DIAMETER + 1, np.float32),
    )
    sight = prepare(Scan(points[points[:, 2] < 0], direction=np.eye(3)[2]))
    guess = np.eye(4, 3, dtype=np.float32).reshape(1, 12)
    verify(sight, [sheet], np.ones(1), search(sight, [sheet], [guess], BY_VIEWS, 1.0), True)
