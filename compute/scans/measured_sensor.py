"""How a sensor errs, from its readings of a surface that is known to be right."""

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.neighbours import nearest, tree_of
from beliefscan.compute.scans.sensor_model import SensorModel

SQUARE_ON = 0.5  # the least cosine at which a gap tells the error along the ray
_MAD = 1.4826  # a standard deviation over the median size
_SURE_SHARE = 0.95  # of the hits; the rest lie at slants that are read only by luck


def measured_sensor(
    points: Floats, rays: Floats, gaps: Floats, cosines: Floats, views: Ints, least: float = 0.0
) -> SensorModel:
    """Noise shows between neighbouring hits of a view. The rest of their error is smooth.

    Args:
        points: (N, 3) hits; with their (N, 3) rays and the (N,) numbers of their views.
        gaps: (N,) heights over the surface.
        cosines: (N,) between the surface's normals and the ways back to the sensor.
        least: What the whole error is known to reach.
    """
    facing = cosines > SQUARE_ON
    errors = gaps[facing] / cosines[facing]
    # Paired where their rays meet the surface, or hits that err alike would be the nearer.
    places = points[facing] + errors[:, None] * rays[facing]
    places = np.column_stack([places, 10 * np.ptp(places) * views[facing]])
    neighbours = nearest(tree_of(places), places, 2)[1][:, 1]
    noise = robust_sigma(errors - errors[neighbours]) / np.sqrt(2)
    whole = max(robust_sigma(errors), least)
    slant = np.quantile(np.arccos(cosines[np.abs(gaps) <= 4 * whole].clip(0, 1)), _SURE_SHARE)
    smooth = np.sqrt(max(whole**2 - noise**2, (noise / 5) ** 2))
    return SensorModel(max(float(noise), 1e-3), float(smooth), max(float(np.degrees(slant)), 1.0))


def robust_sigma(errors: Floats) -> float:
    """A standard deviation about zero, which strays do not move."""
    return _MAD * float(np.median(np.abs(errors)))
