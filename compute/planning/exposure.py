"""Which spots of a surface a sensor can see from each of many sides."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import frame_along
from beliefscan.compute.scans.surfels import Surfels
from beliefscan.compute.simd.jit import kernel

_PIXEL = 1.4  # spacings, so that the far side does not show through


def exposure(surfels: Surfels, sights: Floats) -> Floats:
    """(V, N) cosines of incidence for (V, 3) lines of sight; 0 where a surfel is hidden."""
    pixel = _PIXEL * surfels.spacing
    points = (surfels.points - surfels.points.mean(axis=0)) / pixel
    side = 2 * math.ceil(np.linalg.norm(points, axis=1).max()) + 2
    frames = np.array([frame_along(sight).T for sight in sights])
    cosines = np.array(np.maximum(-sights @ surfels.normals.T, 0), np.float32, order="C")
    _hide(np.array(points, float, order="C"), frames, np.empty((side, side)), cosines)
    return cosines


@kernel
def _hide(points: Floats, frames: Floats, front: Floats, cosines: Floats) -> None:
    """Zero the cosines of points, given in pixels about the origin, that lie behind others."""
    middle = len(front) / 2
    for view in range(len(frames)):
        axes = frames[view]
        for row in range(len(front)):
            for column in range(len(front)):
                front[row, column] = math.inf
        for is_drawn in (False, True):
            for at in range(len(points)):
                if cosines[view, at] > 0:
                    x, y, z = points[at, 0], points[at, 1], points[at, 2]
                    row = int(axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z + middle)
                    column = int(axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z + middle)
                    depth = axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z
                    if not is_drawn:
                        front[row, column] = min(front[row, column], depth)
                    # A slanted surface's own depth varies within a pixel.
                    elif depth > front[row, column] + 1.5 / cosines[view, at]:
                        cosines[view, at] = 0
