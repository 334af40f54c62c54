"""Residuals and their Jacobian, for a block of hits or of outline planes.

The gauge g is a nested power mean of |x/a|, |y/b| and |z/c|. It is computed in the log domain,
where it cannot overflow. Each step is a short pass over the block, so that the processor overlaps
many rows instead of waiting on one long chain.

A hit's residual is its distance from the tangent plane at its foot, in units of the noise there.
The foot is the surface point that most likely gave the hit; for noise along the ray that is where
the ray meets the surface. At the foot this Jacobian is the exact one of the cost.
"""

import math

from beliefscan.compute.fitting.layout import (
    CENTER,
    COLUMNS,
    NOISE,
    ROTATION,
    SHAPE,
    SHAPE_COLUMN,
    SHIFT_COLUMN,
    SIZE,
    SIZE_COLUMN,
    STRAYS,
    TAPER,
    TAPER_COLUMN,
    TAPERED_UNKNOWNS,
    TURN_COLUMN,
)
from beliefscan.compute.simd.jit import helper, inlined
from beliefscan.compute.simd.lanes import (
    Lanes,
    Rows,
    exp2,
    log2,
    maximum,
    rows_from,
    splat,
    sqrt,
    where,
)

Triple = tuple[Lanes, Lanes, Lanes]

# An input is a position (or a plane's normal), a ray (or its offset, precision and tail),
# and a weight.
INPUT_ROWS = 7
_WEIGHT = 6

# Rows of working space per input.
_POINT, _RAY, _PROBE, _LOG, _NORMAL, _FOOT, _SHARE = 0, 3, 6, 9, 12, 15, 18
_ENTROPY, _RESIDUAL, _GAIN, _HIDDEN, _TAPERING = 21, 23, 24, 25, 26
WORK_ROWS = 29

# Running sums over the inputs.
COST_SUM, INLIER_SUM, SQUARE_SUM, POINT_SUM = 0, 1, 2, 3
SUMS = 4

_LN2 = math.log(2)
_AHEAD = 2.0  # standard deviations
_STRAY_DENSITY = 0.3  # per own unit along the ray


@inlined
def _get(rows: Rows, first: int) -> Triple:
    return rows[first], rows[first + 1], rows[first + 2]


@inlined
def _put(rows: Rows, first: int, x: Lanes, y: Lanes, z: Lanes) -> None:
    rows[first], rows[first + 1], rows[first + 2] = x, y, z


@inlined
def _inverse_size(state: Rows) -> Triple:
    return 1.0 / state[SIZE], 1.0 / state[SIZE + 1], 1.0 / state[SIZE + 2]


@inlined
def _dot(rows: Rows, first: int, second: int) -> Lanes:
    x, y, z = _get(rows, first)
    return x * rows[second] + y * rows[second + 1] + z * rows[second + 2]


@inlined
def _to_body(state: Rows, x: Lanes, y: Lanes, z: Lanes, rows: Rows, first: int) -> None:
    for k in range(3):
        column = rows_from(state, ROTATION + k)
        rows[first + k] = column[0] * x + column[3] * y + column[6] * z


@helper
def _power_mean(work: Rows, count: int, second: int, exponent: Lanes) -> None:
    """Fold the log of axis `second` into that of axis 0; leave its share and the shares' entropy.

    The log of the mean changes with the exponent by half that entropy.
    """
    sharpness, half = 2.0 / exponent, 0.5 * exponent
    for i in range(count):
        w = rows_from(work, i * WORK_ROWS)
        w[_GAIN] = exp2(-sharpness * abs(w[_LOG] - w[_LOG + second]))
    for i in range(count):
        w = rows_from(work, i * WORK_ROWS)
        first, other, ratio = w[_LOG], w[_LOG + second], w[_GAIN]
        excess, major = log2(1.0 + ratio), 1.0 / (1.0 + ratio)
        minor = ratio * major
        w[_LOG] = maximum(first, other) + half * excess
        w[_SHARE + second] = where(other > first, major, minor)
        w[_ENTROPY + 2 - second] = (0.5 * _LN2) * (excess + minor * sharpness * abs(first - other))


@helper
def _gauge(work: Rows, count: int, stretch: Triple, e1: Lanes, e2: Lanes) -> None:
    """From the probe: log2 g, each axis's share of it, and d ln g / d(e1, e2)."""
    for i in range(count):
        w = rows_from(work, i * WORK_ROWS)
        for k in range(3):
            probe = where(abs(w[_PROBE + k]) > 1e-6, w[_PROBE + k], 1e-6)
            w[_PROBE + k], w[_LOG + k] = probe, log2(abs(probe) * stretch[k])
    _power_mean(work, count, 1, e2)
    _power_mean(work, count, 2, e1)
    for i in range(count):
        w = rows_from(work, i * WORK_ROWS)
        section, gauge = 1.0 - w[_SHARE + 2], exp2(w[_LOG])
        w[_SHARE], w[_SHARE + 1] = section * (1.0 - w[_SHARE + 1]), section * w[_SHARE + 1]
        w[_ENTROPY + 1] *= section
        w[_LOG] = gauge
        for k in range(3):
            w[_NORMAL + k] = gauge * w[_SHARE + k] / w[_PROBE + k]


@helper
def _find_feet(
    state: Rows, work: Rows, count: int, blur: Lanes, tapered: bool, is_first: bool
) -> None:
    """One step from the probes toward the feet, and the residuals at the probes."""
    stretch = _inverse_size(state)
    for i in range(count if tapered else 0):
        w = rows_from(work, i * WORK_ROWS)
        for k in range(2):
            w[_PROBE + k] /= maximum(1.0 + state[TAPER + k] * w[_PROBE + 2] * stretch[2], 0.05)
    _gauge(work, count, stretch, state[SHAPE], state[SHAPE + 1])
    for i in range(count):
        w = rows_from(work, i * WORK_ROWS)
        shrink = 1.0 / w[_LOG]
        _put(w, _FOOT, w[_PROBE] * shrink, w[_PROBE + 1] * shrink, w[_PROBE + 2] * shrink)
    for i in range(count if tapered else 0):
        w = rows_from(work, i * WORK_ROWS)
        height = w[_FOOT + 2] * stretch[2]
        for k in range(2):
            widening = 1.0 + state[TAPER + k] * height
            pull = state[TAPER + k] * w[_SHARE + k] / widening
            w[_TAPERING + k] = -height * w[_SHARE + k] / widening
            w[_FOOT + k] *= widening
            w[_NORMAL + k] /= widening
            w[_NORMAL + 2] -= pull * stretch[2]
            w[_SHARE + 2] -= pull * height
    across = blur * blur
    sided = where(blur < 1.0, blur, 0.0)
    for i in range(count):
        w = rows_from(work, i * WORK_ROWS)
        facing, length = _dot(w, _NORMAL, _RAY), _dot(w, _NORMAL, _NORMAL)
        along = where(facing < 0.0, facing * (1.0 - across), 0.0)
        gain = 1.0 / sqrt(across * length + along * facing)
        residual = (_dot(w, _NORMAL, _POINT) - _dot(w, _NORMAL, _FOOT)) * gain
        w[_RESIDUAL], w[_GAIN] = residual, gain
        if is_first:
            w[_HIDDEN] = facing * gain * sided
        for k in range(3):
            pull = across * w[_NORMAL + k] + along * w[_RAY + k]
            w[_PROBE + k] = w[_POINT + k] - residual * gain * pull


@inlined
def _write_turn(row: Rows, w: Rows, first: int, second: int, gain: Lanes) -> None:
    (a, b, c), (x, y, z) = _get(w, first), _get(w, second)
    _put(row, TURN_COLUMN, gain * (b * z - c * y), gain * (c * x - a * z), gain * (a * y - b * x))


@helper
def hit_rows(
    state: Rows,
    inputs: Rows,
    count: int,
    blur: Lanes,
    foot_steps: int,
    unknowns: int,
    work: Rows,
    jacobian: Rows,
    sums: Rows,
    residuals: Rows,
) -> None:
    """Weighted Jacobian rows for hits, under a mixture of Gaussian noise and uniform strays."""
    cx, cy, cz = _get(state, CENTER)
    # Near a sharp edge, noise carries a hit out through a hidden face; so start nearer the sensor.
    ahead = where(blur < 1.0, state[NOISE], 0.0) * (_AHEAD if foot_steps > 1 else 0.0)
    for i in range(count):
        given, w = rows_from(inputs, i * INPUT_ROWS), rows_from(work, i * WORK_ROWS)
        _to_body(state, given[0] - cx, given[1] - cy, given[2] - cz, w, _POINT)
        _to_body(state, given[3], given[4], given[5], w, _RAY)
        for k in range(3):
            w[_PROBE + k] = w[_POINT + k] - ahead * w[_RAY + k]
    for step in range(foot_steps):
        _find_feet(state, work, count, blur, unknowns == TAPERED_UNKNOWNS, step == 0)
    precision, stray = 1.0 / state[NOISE], state[STRAYS] * _STRAY_DENSITY
    peak = (1.0 - state[STRAYS]) * precision * (1 / math.sqrt(2 * math.pi))
    for i in range(count):
        w = rows_from(work, i * WORK_ROWS)
        residuals[i] = w[_RESIDUAL] * precision
        # The sensor cannot have seen a surface that faces away from it.
        unseen = 16.0 * maximum(w[_HIDDEN] - 0.25, 0.0)
        w[_HIDDEN] = peak * exp2((-0.5 / _LN2) * residuals[i] * residuals[i] - unseen)
    cost = inliers = squares = points = splat(0.0)
    for i in range(count):
        w, weight = rows_from(work, i * WORK_ROWS), inputs[i * INPUT_ROWS + _WEIGHT]
        density = w[_HIDDEN] + stray
        belonging = weight * w[_HIDDEN] / density
        cost, inliers = cost - weight * log2(density), inliers + belonging
        squares, points = squares + belonging * residuals[i] * residuals[i], points + weight
        w[_HIDDEN] = sqrt(belonging)
    sums[COST_SUM] += cost * _LN2
    sums[INLIER_SUM] += inliers
    sums[SQUARE_SUM] += squares
    sums[POINT_SUM] += points
    stretch = _inverse_size(state)
    for i in range(count):
        w, row = rows_from(work, i * WORK_ROWS), rows_from(jacobian, i * COLUMNS)
        gain = w[_HIDDEN] * w[_GAIN] * precision
        for k in range(3):
            row[SHIFT_COLUMN + k] = -gain * w[_NORMAL + k]
            row[SIZE_COLUMN + k] = -gain * w[_SHARE + k] * stretch[k]
        _write_turn(row, w, _NORMAL, _FOOT, gain)
        row[SHAPE_COLUMN], row[SHAPE_COLUMN + 1] = gain * w[_ENTROPY], gain * w[_ENTROPY + 1]
        if unknowns == TAPERED_UNKNOWNS:
            _put(row, TAPER_COLUMN, gain * w[_TAPERING], gain * w[_TAPERING + 1], gain)
        row[unknowns] = w[_HIDDEN] * residuals[i]


@helper
def outline_rows(
    state: Rows,
    inputs: Rows,
    count: int,
    unknowns: int,
    work: Rows,
    jacobian: Rows,
    sums: Rows,
    residuals: Rows,
) -> None:
    """Weighted Jacobian rows for planes that should touch the surface, under Student's t.

    The support function is again a gauge, with sizes 1/a and exponents 2 - e, and its gradient is
    the point of contact. A taper is linearised about that point, a few times over.
    """
    stretch = _inverse_size(state)
    for i in range(count):
        plane, w = rows_from(inputs, i * INPUT_ROWS), rows_from(work, i * WORK_ROWS)
        _to_body(state, plane[0], plane[1], plane[2], w, _RAY)
        _put(w, _PROBE, w[_RAY], w[_RAY + 1], w[_RAY + 2])
    for _ in range(3 if unknowns == TAPERED_UNKNOWNS else 1):
        _gauge(work, count, _get(state, SIZE), 2.0 - state[SHAPE], 2.0 - state[SHAPE + 1])
        for i in range(count):
            w = rows_from(work, i * WORK_ROWS)
            height = w[_NORMAL + 2] * stretch[2]
            w[_FOOT + 2], w[_PROBE + 2] = w[_NORMAL + 2], w[_RAY + 2]
            for k in range(2):
                widening, extent = 1.0 + state[TAPER + k] * height, w[_RAY + k] * w[_NORMAL + k]
                w[_FOOT + k], w[_PROBE + k] = w[_NORMAL + k] * widening, w[_RAY + k] * widening
                w[_PROBE + 2] += extent * state[TAPER + k] * stretch[2]
                w[_TAPERING + k] = extent * height
    cx, cy, cz = _get(state, CENTER)
    for i in range(count):
        plane, w = rows_from(inputs, i * INPUT_ROWS), rows_from(work, i * WORK_ROWS)
        row, tail = rows_from(jacobian, i * COLUMNS), plane[5]
        reach = _dot(w, _RAY, _FOOT) + plane[0] * cx + plane[1] * cy + plane[2] * cz
        residuals[i] = (reach - plane[3]) * plane[4]
        spread = 1.0 + residuals[i] * residuals[i] / tail
        sums[COST_SUM] += plane[_WEIGHT] * (tail + 1.0) * (0.5 * _LN2) * log2(spread)
        weight = sqrt(plane[_WEIGHT] * (tail + 1.0) / (tail * spread))
        gain = weight * plane[4]
        for k in range(3):
            row[SHIFT_COLUMN + k] = gain * w[_RAY + k]
            row[SIZE_COLUMN + k] = gain * w[_RAY + k] * w[_FOOT + k] * stretch[k]
        _write_turn(row, w, _FOOT, _RAY, gain)
        for k in range(2):
            row[SHAPE_COLUMN + k] = -gain * w[_LOG] * w[_ENTROPY + k]
            row[TAPER_COLUMN + k] = gain * w[_TAPERING + k]
        row[unknowns] = weight * residuals[i]
