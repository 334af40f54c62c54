"""Whether bare points were seen from their origin. In doubt, the rays are left unknown."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.scans.own_frame import (
    FRAME,
    GAUGES,
    PLANES,
    PRINCIPAL,
    SPREAD,
    measure_layering,
)
from beliefscan.compute.scans.sampling import WIDE_VIEW, Sample, sample_points
from beliefscan.compute.scans.scan import Scan

_PROBES = 64
# Spacings of the rays, typical over least. Seen from a few degrees aside, a raster is uneven.
_RASTER, _REAL_RASTER, _NEAR_RASTER = 1.015, 1.15, 1.3
_AHEAD = 0.8  # cosine of the angle from +z, along which cameras look
_NARROWING = 0.7  # the power of the range by which the angle between rays may seem to fall
_TABLE_THICKNESS, _LEVEL = 0.2, 0.97  # over its width; the cosine of a tilt
_LAYERED = 0.1  # share of neighbouring rays; a closed surface has up to a half
_BULGE = 0.4  # own units by which a rounded body's outline lies behind its points' centre
# Tangents of a ray's angle from the line of sight. Only a raster proves so wide a field of view.
_WIDEST_RASTER, _WIDEST_SCATTER = 4.0, 0.9
_AT_ORIGIN = np.array([0.0, 0.0, 0.0, 1.0])


def sample_from_origin(points: Floats) -> Sample | None:
    """The sample for a sensor at the origin, or None unless the points show that it stood there.

    An even raster proves it. Other points must be nearly even or form one layer, and bulge toward
    the origin. If they are hollow they may show a body that was scanned from the opposite side, so
    they must lie where a camera looks, and show a table or rays that fan out from it.
    """
    sample, gaps, depths = (
        sample_points(points, _AT_ORIGIN, True),
        np.empty(_PROBES),
        np.empty(_PROBES),
    )
    layered, slant = measure_layering(sample.memory, sample.order, sample.summary, gaps, depths)
    if not 0 < sample.summary.item(GAUGES, 1) < 1 or slant > _WIDEST_RASTER**2:
        return None
    gaps.sort()
    unevenness = math.sqrt(gaps.item(_PROBES * 2 // 5) / (gaps.item(_PROBES // 20) + 1e-30))
    if 0 < unevenness < _RASTER:
        return sample
    is_even, bulge = 0 < unevenness < _NEAR_RASTER, sample.edge[-PLANES:].mean()
    if not (is_even or (layered < _LAYERED and slant < _WIDEST_SCATTER**2)):
        return None
    is_ahead = sample.summary[FRAME + 2, 2] > _AHEAD
    if bulge > (0 if is_even or is_ahead else _BULGE):
        return sample
    return sample if is_ahead and (_is_tilted_table(sample) or _fans_out(sample)) else None


def _is_tilted_table(sample: Sample) -> bool:
    """Whether it is mostly one wide plane that is not level, as it would be in a robot's frame."""
    widest, _, thinnest = sample.summary[SPREAD]
    is_wide = sample.summary[GAUGES, 1] > WIDE_VIEW and thinnest < _TABLE_THICKNESS * widest
    return bool(is_wide and abs(sample.frame.rotate(sample.summary[PRINCIPAL + 2])[2]) < _LEVEL)


def _fans_out(sample: Sample) -> bool:
    """Whether most hits keep one angle apart whatever their range, as on a sensor's own rays."""
    gaps, depths = np.empty((2, 8 * _PROBES))
    measure_layering(sample.memory, sample.order, sample.summary, gaps, depths)
    angles = np.log(gaps + 1e-12) / 2
    small, usual = np.quantile(angles, [0.15, 0.5])
    if usual - small > np.log(_REAL_RASTER):
        return False
    is_usual = np.abs(angles - usual) < np.log(_NEAR_RASTER)
    ranges = np.log(np.maximum(1 + sample.summary[GAUGES, 1] * depths[is_usual], 1e-3))
    ranges -= ranges.sum() / max(len(ranges), 1)
    # Between parallel rays it falls as 1 / range, and faster between rays from the other side.
    return bool(angles[is_usual] @ ranges > -_NARROWING * (ranges @ ranges))


def with_guessed_sensor(points: Floats) -> Scan:
    """A scan from the origin if the (N, 3) points were seen from there, else of unknown rays."""
    try:
        seen = sample_from_origin(points) is not None
    except InputError:
        seen = False
    return Scan(points, origin=np.zeros(3) if seen else None)
