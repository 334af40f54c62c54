"""One fit to several views whose poses are known."""

from collections.abc import Sequence

import numpy as np

from beliefscan.compute.fitting.fit import solve
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.scans.registration import fuse, stage_pose
from beliefscan.compute.scans.sampling import sample_scan
from beliefscan.compute.scans.scan import Scan


def solve_together(views: Sequence[Scan]) -> Solution:
    """The fit in the table's frame. Each hit keeps its own ray, and so its direction of noise."""
    fused = fuse(views, refine=False)
    sample = sample_scan(fused)
    if all(view.has_rays for view in views):
        rays = np.vstack([stage_pose(view).rotate(view.rays_to(view.points)) for view in views])
        sample.rays[:, 3:] = rays[sample.chosen] @ sample.frame.rotation
        sample.knows_directions = True
    return solve(fused, sample)
