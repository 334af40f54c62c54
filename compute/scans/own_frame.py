"""Kernels that give a scan a frame, a scale and an order of its own.

All three follow from the points alone, so whatever is computed from them does not depend on the
input's frame, units or order. In the scan's own frame the rays run along +z, and a point's lateral
position is where its ray crosses z = 0.
"""

import math

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    Lanes,
    Rows,
    exp2,
    lane_numbers,
    log2,
    maximum,
    rows_of,
    splat,
    total,
    where,
)

# Rows of the (SUMMARY_ROWS, 3) summary. Vectors are in the input's frame unless they say otherwise.
FRAME = 0  # three rows: the own frame's axes
CENTER = 3
PRINCIPAL = 4  # three rows: principal axes in the own frame, widest first
SPREAD = 7  # standard deviations along them, in own units
GAUGES = 8  # millimetres per own unit; one over the sensor's distance; the pitch of the rays
SUMMARY_ROWS = 9

PLANES = 2 * WIDTH
_ANGLES = 2 * np.pi * np.arange(PLANES) / PLANES
OUTWARD = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])  # each plane's lateral direction
FAR = 5.0  # own units; a point beyond is no part of the object's outline

_CENTERING_ROUNDS = 4
_MOST_FOR_OUTLINE = 100_000
_KEY_RANGE = 8.0
_AROUND = 2


@inlined
def _offsets(work: Rows, row: int, center: Floats) -> tuple[Lanes, Lanes, Lanes]:
    return work[4 * row] - center[0], work[4 * row + 1] - center[1], work[4 * row + 2] - center[2]


@helper
def _weigh(work: Rows, count: int, center: Floats) -> float:
    """Move `center` to the bulk of the points, weight them by nearness, and return its radius."""
    rows, radius = (count + WIDTH - 1) // WIDTH, 1.0
    for _ in range(_CENTERING_ROUNDS):
        logs = splat(0.0)
        for row in range(rows):
            x, y, z = _offsets(work, row, center)
            work[4 * row + 3] = x * x + y * y + z * z + 1e-12
            logs += where(lane_numbers() < count - row * WIDTH, log2(work[4 * row + 3]), 0.0)
        radius = 2.0 ** (0.5 * total(logs) / count)
        mass = sum_x = sum_y = sum_z = splat(0.0)
        for row in range(rows):
            x, y, z = _offsets(work, row, center)
            far = work[4 * row + 3] * (0.2 / radius**2)
            weight = where(lane_numbers() < count - row * WIDTH, exp2(-far * far), 0.0)
            work[4 * row + 3] = weight
            mass, sum_x = mass + weight, sum_x + weight * x
            sum_y, sum_z = sum_y + weight * y, sum_z + weight * z
        center[0] += total(sum_x) / total(mass)
        center[1] += total(sum_y) / total(mass)
        center[2] += total(sum_z) / total(mass)
    return radius


@helper
def _moment(work: Rows, rows: int, center: Floats, a: Floats, b: Floats, third: bool) -> float:
    """The weighted mean of (a.p)(b.p), or of (a.p)(b.p)^2, over centred points p."""
    mass = moment = splat(0.0)
    for row in range(rows):
        x, y, z = _offsets(work, row, center)
        along = b[0] * x + b[1] * y + b[2] * z
        term = work[4 * row + 3] * (a[0] * x + a[1] * y + a[2] * z) * along
        mass, moment = mass + work[4 * row + 3], moment + (term * along if third else term)
    return float(total(moment) / total(mass))


@helper
def _align(work: Rows, rows: int, center: Floats, axes: Floats, free: int) -> None:
    """Turn the first `free` of three axes to the points' principal ones, by Jacobi rotations."""
    for _ in range(1 if free == 2 else 4):
        for first in range(free - 1):
            for second in range(first + 1, free):
                a, b = axes[first], axes[second]
                aa = _moment(work, rows, center, a, a, False)
                bb = _moment(work, rows, center, b, b, False)
                angle = math.atan2(2 * _moment(work, rows, center, a, b, False), aa - bb) / 2
                cosine, sine = math.cos(angle), math.sin(angle)
                for k in range(3):
                    a[k], b[k] = cosine * a[k] + sine * b[k], cosine * b[k] - sine * a[k]
    for first in range(free - 1):
        a, last = axes[first], axes[free - 1]
        if _moment(work, rows, center, a, a, True) < 0:
            for k in range(3):
                a[k], last[k] = -a[k], -last[k]


@inlined
def _spread_bits(value: float) -> int:
    bits = int(min(max(value / _KEY_RANGE + 1, 0.0), 1.999) * 2**19)
    bits = (bits | bits << 32) & 0x1F00000000FFFF
    bits = (bits | bits << 16) & 0x1F0000FF0000FF
    bits = (bits | bits << 8) & 0x100F00F00F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C30C30C3
    return (bits | bits << 2) & 0x1249249249249249


@kernel
def find_own_frame(
    points: Floats, sensor: Floats, memory: Floats, keys: Ints, summary: Floats
) -> bool:
    """Find the own frame, move the points into it, and give each a key on a space-filling curve.

    `sensor` is (origin, 1), (-direction, 0), or zero for unknown rays. `memory` has four rows for
    every sixteen points, and ends up holding x, y and z in the first three. The summary starts as
    zeros. Returns False if the points are not all finite, or all lie in one place.
    """
    count, work = len(points), rows_of(memory)
    # The gauges are written last, so their row serves as working space until then.
    rows, center, offset = (count + WIDTH - 1) // WIDTH, summary[CENTER], summary[GAUGES]
    sum_x = sum_y = sum_z = span = 0.0
    for i in range(count):
        sum_x, sum_y, sum_z = sum_x + points[i, 0], sum_y + points[i, 1], sum_z + points[i, 2]
    mean = sum_x / count, sum_y / count, sum_z / count
    for i in range(count):
        x, y, z = points[i, 0] - mean[0], points[i, 1] - mean[1], points[i, 2] - mean[2]
        span += (abs(x) + abs(y) + abs(z)) / count
    if not 1e-30 < span < 1e30:
        return False
    for i in range(rows * WIDTH):
        for k in range(3):
            work[4 * (i >> 4) + k, i & 15] = (points[min(i, count - 1), k] - mean[k]) / span
    radius = _weigh(work, count, offset)
    frame, principal = summary[FRAME : FRAME + 3], summary[PRINCIPAL : PRINCIPAL + 3]
    distance = 0.0
    for k in range(3):
        center[k] = mean[k] + offset[k] * span
        frame[2, k] = center[k] * sensor[3] - sensor[k]
        distance = math.hypot(distance, frame[2, k])
    if distance == 0:
        frame[2, 2] = 1.0
    x, y, z = frame[2, 0], frame[2, 1], frame[2, 2]
    length = math.sqrt(x * x + y * y + z * z)
    x, y, z = x / length, y / length, z / length
    sign = math.copysign(1.0, z)
    bend = -1 / (sign + z)
    frame[0, 0], frame[0, 1], frame[0, 2] = 1 + sign * x * x * bend, sign * x * y * bend, -sign * x
    frame[1, 0], frame[1, 1], frame[1, 2] = x * y * bend, sign + y * y * bend, -y
    frame[2, 0], frame[2, 1], frame[2, 2] = x, y, z
    _align(work, rows, offset, frame, 2 if distance else 3)
    for row in range(rows):
        x, y, z = _offsets(work, row, offset)
        for k in range(3):
            work[4 * row + k] = (frame[k, 0] * x + frame[k, 1] * y + frame[k, 2] * z) * (1 / radius)
    for k in range(3):
        offset[k], principal[k, k] = 0.0, 1.0
    _align(work, rows, offset, principal, 3)
    for k in range(3):
        variance = _moment(work, rows, offset, principal[k], principal[k], False)
        summary[SPREAD, k] = math.sqrt(variance)
    convergence = sensor[3] * span * radius / distance if distance else 0.0
    summary[GAUGES, 0], summary[GAUGES, 1] = span * radius, convergence
    for row in range(rows):
        shrink = 1.0 / maximum(1.0 + convergence * work[4 * row + 2], 1e-3)
        work[4 * row + 3] = shrink
        for lane in range(WIDTH):
            u = work[4 * row, lane] * work[4 * row + 3, lane]
            v = work[4 * row + 1, lane] * work[4 * row + 3, lane]
            depth = 0.0 if distance else work[4 * row + 2, lane]
            keys[row * WIDTH + lane] = (
                _spread_bits(u) << 2 | _spread_bits(v) << 1 | _spread_bits(depth)
            )
    return True


@inlined
def _lateral(work: Rows, point: int) -> tuple[float, float, float]:
    """A point's lateral position and its depth."""
    row, lane = 4 * (point >> 4), point & 15
    shrink = work[row + 3, lane]
    return work[row, lane] * shrink, work[row + 1, lane] * shrink, work[row + 2, lane]


@kernel
def arrange(memory: Floats, order: Ints, summary: Floats, rays: Floats, edge: Floats) -> None:
    """Thin the ordered points evenly into `rays` (n, 6), and find the outermost ones.

    `edge` is flat (4, PLANES): for lateral directions all round, how far the hits reach, and the
    lateral position and depth of the hit that reaches furthest.
    """
    work, outer = rows_of(memory), rows_of(edge)
    count, convergence = len(order), summary[GAUGES, 1]
    for i in range(len(rays)):
        point = order[int((i + 0.5) * (count / len(rays)))]
        u, v, _ = _lateral(work, point)
        u, v = u * convergence, v * convergence
        length = 1 / math.sqrt(u * u + v * v + 1)
        for k in range(3):
            rays[i, k] = work[4 * (point >> 4) + k, point & 15]
        rays[i, 3], rays[i, 4], rays[i, 5] = u * length, v * length, length
    blocks, stride = PLANES // WIDTH, count // _MOST_FOR_OUTLINE + 1
    for block in range(blocks):
        for lane in range(WIDTH):
            plane = block * WIDTH + lane
            outer[block, lane], outer[blocks + block, lane] = OUTWARD[plane, 0], OUTWARD[plane, 1]
        cosine, sine = outer[block], outer[blocks + block]
        reach = far_u = far_v = depth = splat(-FAR)
        for i in range(0, count, stride):
            u, v, z = _lateral(work, order[i])
            if u * u + v * v + z * z < FAR * FAR:
                along = cosine * u + sine * v
                further = along > reach
                reach, depth = maximum(along, reach), where(further, z, depth)
                far_u, far_v = where(further, u, far_u), where(further, v, far_v)
        outer[block], outer[blocks + block] = reach, far_u
        outer[2 * blocks + block], outer[3 * blocks + block] = far_v, depth
    twice_area = 0.0
    for plane in range(PLANES):
        before = (plane + PLANES - 1) % PLANES
        twice_area += edge[PLANES + before] * edge[2 * PLANES + plane]
        twice_area -= edge[PLANES + plane] * edge[2 * PLANES + before]
    summary[GAUGES, 2] = math.sqrt(max(twice_area, 1e-9) * stride / (2 * count))


@kernel
def measure_layering(
    memory: Floats, order: Ints, summary: Floats, gaps: Floats, depths: Floats
) -> tuple[float, float]:
    """How the rays lie, judged at `len(gaps)` of them by their neighbours in the order.

    `gaps` gets the squared lateral distance from each to the nearest, and `depths` its depth.
    Returns the share of neighbours that jump in depth, and the widest ray's squared tangent.
    """
    work, stride = rows_of(memory), (len(order) - 2 * _AROUND) / len(gaps)
    jumps, widest, least_jump = 0, 0.0, (0.5 * summary[SPREAD, 1]) ** 2
    for probe in range(len(gaps)):
        at = _AROUND + int(probe * stride)
        u, v, depth = _lateral(work, order[at])
        gaps[probe], depths[probe], widest = math.inf, depth, max(widest, u * u + v * v)
        for other in range(at - _AROUND, at + _AROUND + 1):
            if other != at:
                next_u, next_v, next_depth = _lateral(work, order[other])
                apart = (u - next_u) ** 2 + (v - next_v) ** 2
                gaps[probe] = min(gaps[probe], apart)
                jumps += (depth - next_depth) ** 2 > max(9 * apart, least_jump)
    return jumps / (2 * _AROUND * len(gaps)), widest * summary[GAUGES, 1] ** 2
