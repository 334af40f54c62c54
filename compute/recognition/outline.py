"""Compares where a scan's hits end with where a posed surface does."""

import math
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.models.surface import SAMPLES, Surface
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.displacements import (
    EDGE_LOSS,
    MEASURED,
    SLANT_LOSS,
    WIDE,
    add_square,
    fill_row,
)
from beliefscan.compute.scans.free_space import SLACK, look_up
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.simd.jit import kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    maximum,
    rows_of,
    scratch,
    splat,
    sqrt,
    total,
    where,
)
from beliefscan.compute.simd.vectors import (
    dot,
    moved_back,
    turned,
    turned_back,
    vector_at,
    vectors_at,
)

# What a direction in which the outline agrees counts for. Neighbours share their errors and their
# occluders, so it is far less than its precision would suggest.
_AGREEMENT = 1.1


class Outline(NamedTuple):
    """The edge of the hits, taken as the outline all round, where it agrees, and nowhere.

    Attributes:
        sums: (3, WIDE, WIDE) weighted squares of rows of `displacements`.
        log_priors: (2, 3) for the object and its variants, and for an unrelated shape.
        is_gap: (SAMPLES,) which samples lie inside that edge, face the sensor, and gave no reading.
        gap_share: Their share of all that faces the sensor.
    """

    sums: Floats
    log_priors: Floats
    is_gap: Flags
    gap_share: float


def compare_outline(
    scan: PreparedScan,
    surface: Surface,
    pose: Floats,
    bounds: Floats,
    sensor: SensorModel,
    model_sigma: float,
) -> Outline:
    sums, gaps = np.zeros((3, WIDE, WIDE)), np.zeros(SAMPLES, np.float32)
    if not scan.has_rays:
        return Outline(sums[:1], np.zeros((2, 1)), gaps > 0, 0.0)
    space, counts = scan.free_space, np.zeros(4)
    blur = math.hypot(sensor.smooth_error, model_sigma)
    view = scan.convergence, math.cos(math.radians(sensor.max_slant)), blur
    gap_share, hidden = _compare(
        (surface.hull, surface.sample_rows, bounds),
        math.sqrt(surface.area / SAMPLES),
        surface.is_partial,
        pose,
        scan.outline,
        (space.pixels, space.gauges),
        view,
        np.zeros(WIDE),
        sums,
        counts,
        gaps,
    )
    if scan.scan.clear is not None:
        # Every ray is accounted for, and those that are clear have been tested.
        gaps, gap_share, hidden = np.zeros_like(gaps), 0.0, 0.0
    log_priors = np.log(assume.OUTLINE_PRIORS) + _AGREEMENT * counts[:3]
    # An unrelated shape need not be hidden: it may simply end there.
    log_priors = log_priors - np.outer(
        (assume.HIDDEN * hidden + assume.LEAK * min(counts[3], 4), 0), (0, 1, 1)
    )
    return Outline(sums, log_priors, gaps > 0, gap_share)


@kernel
def _compare(
    model: tuple[Floats, Floats, Floats],
    spacing: float,
    is_partial: bool,
    pose: Floats,
    planes: Floats,
    space: tuple[Floats, Floats],
    view: tuple[float, float, float],
    row: Floats,
    sums: Floats,
    counts: Floats,
    gaps: Floats,
) -> tuple[float, float]:
    """Returns the shares of what faces the sensor that is missing inside the edge, and beyond.

    `counts` gets the number of rows in each mode, then that of hits far beyond the outline.
    """
    hull, bounds, (convergence, least_cosine, blur) = model[0], model[2], view
    samples, lanes, reaches = rows_of(model[1]), scratch(12), scratch(WIDTH)
    for k in range(12):
        lanes[k] = pose[k]
    for plane in range(WIDTH):
        reaches[plane] = -math.inf
    facing = inside = beyond = splat(0.0)
    for block in range(SAMPLES // WIDTH):
        point = moved_back(lanes, vectors_at(samples, 6 * block))
        normal = turned_back(lanes, vectors_at(samples, 6 * block + 3))
        ray = point[0] * convergence, point[1] * convergence, point[2] * convergence + 1.0
        cosine = -dot(normal, ray) / sqrt(dot(ray, ray))
        is_readable, outside = cosine > least_cosine, splat(-math.inf)
        for plane in range(WIDTH):
            height = dot(point, vector_at(planes, plane, 0)) - planes[plane, 3]
            reaches[plane] = maximum(where(is_readable, height, -math.inf), reaches[plane])
            outside = maximum(height, outside)
        distance = look_up(rows_of(space[0]), space[1], point[0], point[1], point[2])[0]
        weight = where(is_readable, cosine, 0.0)
        missing = where(distance > space[1][SLACK] + 2 * blur, weight, 0.0)
        rows_of(gaps)[block] = where(outside < 0.0, missing, 0.0)
        facing, inside = facing + weight, inside + rows_of(gaps)[block]
        beyond += where(outside < 0.0, 0.0, missing)

    for plane in range(len(planes)):
        pitch, way = planes[plane, 4], turned(pose, vector_at(planes, plane, 0))
        if pitch == math.inf:
            continue
        farthest, reach = 0, -math.inf
        for corner in range(len(hull)):
            support = dot(vector_at(hull, corner, 0), way)
            if support > reach:
                farthest, reach = corner, support
        reach -= dot((pose[9], pose[10], pose[11]), way) + planes[plane, 3]
        is_support = plane == WIDTH
        readable = reach if is_support else reach - 10 * spacing
        for lane in range(0 if is_support else WIDTH):
            readable = max(readable, reaches[plane, lane])
        # Faces too steep to be sure of may or may not have given readings.
        steep = max(reach - readable - spacing / 2, 0.0)
        x, y, z = vector_at(hull, farthest, 0)
        fill_row(row, (1.0 * x, 1.0 * y, 1.0 * z), way, bounds, 1.0)
        row[EDGE_LOSS], row[SLANT_LOSS] = math.hypot(0.15 * pitch, blur), steep / 2
        row[EDGE_LOSS] *= not is_support
        row[MEASURED] = assume.OUTLINE_SHORTFALL * pitch + steep / 2 - reach
        variance = (assume.OUTLINE_SCATTER * pitch) ** 2 + (0.2 * steep) ** 2 + blur**2
        variance += assume.SUPPORT_ERROR**2 if is_support else 0.0
        variance += (spacing / 2) ** 2 if is_partial else 0.0
        allowed = assume.OFF_DEVIATIONS**2 * (variance + row[EDGE_LOSS] ** 2) + steep**2 / 4
        agrees = row[MEASURED] ** 2 < allowed
        # Hits that stop short may have been cut off, and a part may lie on a shim. But nothing
        # hides hits that go too far, unless they are on something else, and no part sinks in.
        goes_beyond = reach < 0 and not is_partial and not is_support
        is_firm = goes_beyond and row[MEASURED] ** 2 < 4 * allowed
        is_firm = is_firm or (is_support and (agrees or reach > 0))
        counts[3] += goes_beyond and not is_firm
        if agrees or not (is_partial and row[MEASURED] > 0):
            for mode in range(3 if is_firm else 2 if agrees else 1):
                add_square(sums[mode], row, 1 / variance)
                counts[mode] += 1
    return total(inside) / (total(facing) + 1e-9), total(beyond) / (total(facing) + 1e-9)
