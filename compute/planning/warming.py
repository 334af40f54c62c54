"""Runs each of planning's kernels once, on blank tables: real ones would import SciPy."""

import numpy as np

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.surfels import Surfels
from beliefscan.compute.models.surface import DIAMETER
from beliefscan.compute.planning.contrast import Posed, differences, misfits
from beliefscan.compute.planning.exposure import exposure
from beliefscan.compute.planning.shapes import PATCHES, SIGHTS, Shape


def warm_planning() -> None:
    exposure(Surfels(SIGHTS, SIGHTS, 1.0), SIGHTS[:1])
    blank = Shape(
        field=np.zeros(1, np.float32),
        gauges=np.ones(DIAMETER + 1, np.float32),
        rows=np.zeros(0, np.float32),
        centers=SIGHTS[:PATCHES],
        normals=SIGHTS[:PATCHES],
        slopes=np.zeros((PATCHES, 6), np.float32),
        shown=np.zeros((len(SIGHTS), PATCHES, 2), np.float32),
        solvers=np.zeros((len(SIGHTS), 6, 6), np.float32),
        error=1.0,
        patch_size=1.0,
    )
    posed = Posed(blank, Pose())
    misfits(posed, differences([posed])[0], SIGHTS[:1], (1.0, 1.0))
