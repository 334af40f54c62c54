"""From Jacobian rows to the next guess: normal equations, the prior and a damped step."""

from beliefscan.compute.fitting.layout import (
    CENTER,
    COLUMNS,
    DESCRIBED,
    MAX_EXPONENT,
    MAX_SIZE,
    MAX_TAPER,
    MIN_EXPONENT,
    MIN_SIZE,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    ROTATION,
    SHAPE,
    SHAPE_COLUMN,
    SHIFT_COLUMN,
    SHIFT_PRECISION,
    SIZE,
    SIZE_COLUMN,
    TAPER,
    TAPER_COLUMN,
    TURN_COLUMN,
    TURN_PRECISION,
)
from beliefscan.compute.simd.jit import helper
from beliefscan.compute.simd.lanes import (
    Lanes,
    Rows,
    clip,
    maximum,
    minimum,
    rows_from,
    splat,
    sqrt,
    where,
)

_PINNED = 1e12
_LONGEST_STEP = 0.6  # in radians, in exponent, or as a share of a size


@helper
def add_products(jacobian: Rows, count: int, unknowns: int, normal: Rows) -> None:
    """Add J'J to the lower triangle of `normal`, in 3 by 3 tiles that stay in registers."""
    for down in range(0, unknowns + 1, 3):
        for across in range(0, down + 1, 3):
            top = rows_from(normal, down * COLUMNS + across)
            middle, low = rows_from(top, COLUMNS), rows_from(top, 2 * COLUMNS)
            t0, t1, t2, m0, m1, m2 = top[0], top[1], top[2], middle[0], middle[1], middle[2]
            l0, l1, l2 = low[0], low[1], low[2]
            for i in range(count):
                a = rows_from(jacobian, i * COLUMNS + down)
                b = rows_from(jacobian, i * COLUMNS + across)
                t0, t1, t2 = t0 + a[0] * b[0], t1 + a[0] * b[1], t2 + a[0] * b[2]
                m0, m1, m2 = m0 + a[1] * b[0], m1 + a[1] * b[1], m2 + a[1] * b[2]
                l0, l1, l2 = l0 + a[2] * b[0], l1 + a[2] * b[1], l2 + a[2] * b[2]
            top[0], top[1], top[2], middle[0], middle[1], middle[2] = t0, t1, t2, m0, m1, m2
            low[0], low[1], low[2] = l0, l1, l2


@helper
def prior_pull(state: Rows, prior: Rows, unknowns: int, pull: Rows) -> Lanes:
    """The prior's cost at `state`; its gradient goes to `pull`."""
    cost = splat(0.0)
    for i in range(unknowns - SIZE_COLUMN):
        slope = splat(0.0)
        for j in range(unknowns - SIZE_COLUMN):
            deviation = state[SIZE + j] - prior[PRIOR_MEAN + j]
            slope += prior[PRIOR_PRECISION + i * DESCRIBED + j] * deviation
        pull[i] = slope
        cost += 0.5 * slope * (state[SIZE + i] - prior[PRIOR_MEAN + i])
    return cost


@helper
def solve_step(
    state: Rows, normal: Rows, unknowns: int, damping: Lanes, system: Rows, step: Rows
) -> Lanes:
    """The Levenberg-Marquardt step, by LDL'. Returns the fall in cost that it promises."""
    gradient = rows_from(system, unknowns * COLUMNS)
    for i in range(unknowns + 1):
        for j in range(i + 1):
            system[i * COLUMNS + j] = normal[i * COLUMNS + j]
    prior_pull(state, state, unknowns, step)
    for i in range(unknowns - SIZE_COLUMN):
        gradient[SIZE_COLUMN + i] += step[i]
        row = rows_from(system, (SIZE_COLUMN + i) * COLUMNS + SIZE_COLUMN)
        for j in range(i + 1):
            row[j] += state[PRIOR_PRECISION + i * DESCRIBED + j]
    for i in range(unknowns):
        system[i * (COLUMNS + 1)] *= 1.0 + damping
    for k in range(3):
        system[(SHIFT_COLUMN + k) * (COLUMNS + 1)] += SHIFT_PRECISION
        system[(TURN_COLUMN + k) * (COLUMNS + 1)] += TURN_PRECISION
    for k in range(2):
        slope, exponent = gradient[SHAPE_COLUMN + k], state[SHAPE + k]
        pinned = where(slope > 0.0, exponent - MIN_EXPONENT, MAX_EXPONENT - exponent) <= 0.0
        system[(SHAPE_COLUMN + k) * (COLUMNS + 1)] += where(pinned, _PINNED, 0.0)
    promise = splat(0.0)
    for k in range(unknowns):
        pivot = 1.0 / maximum(system[k * (COLUMNS + 1)], 1e-3 + 1e-6 * normal[k * (COLUMNS + 1)])
        system[k * (COLUMNS + 1)] = pivot
        promise += 0.5 * gradient[k] * gradient[k] * pivot
        for i in range(k + 1, unknowns + 1):
            row = rows_from(system, i * COLUMNS)
            factor = row[k] * pivot
            for j in range(k + 1, i + 1):
                row[j] -= factor * system[j * COLUMNS + k]
    for k in range(unknowns - 1, -1, -1):
        rest = gradient[k]
        for i in range(unknowns - 1, k, -1):
            rest += system[i * COLUMNS + k] * step[i]
        step[k] = -rest * system[k * (COLUMNS + 1)]
    return promise


@helper
def take_step(state: Rows, step: Rows, unknowns: int, trial: Rows) -> None:
    """Move the geometry by the step, shortened to where its linear model can hold."""
    longest = splat(1e-9)
    for k in range(3):
        longest = maximum(abs(step[TURN_COLUMN + k]), longest)
        longest = maximum(abs(step[SIZE_COLUMN + k]) / state[SIZE + k], longest)
    for k in range(2):
        longest = maximum(abs(step[SHAPE_COLUMN + k]), longest)
    shortening = minimum(_LONGEST_STEP / longest, 1.0)
    for k in range(unknowns):
        step[k] *= shortening
    for k in range(3):
        trial[SIZE + k] = clip(state[SIZE + k] + step[SIZE_COLUMN + k], MIN_SIZE, MAX_SIZE)
    for k in range(2):
        lowest = maximum(0.4 * state[SHAPE + k], MIN_EXPONENT)
        trial[SHAPE + k] = clip(state[SHAPE + k] + step[SHAPE_COLUMN + k], lowest, MAX_EXPONENT)
    for k in range(unknowns - TAPER_COLUMN):
        trial[TAPER + k] = clip(state[TAPER + k] + step[TAPER_COLUMN + k], -MAX_TAPER, MAX_TAPER)
    # The turn is the unit quaternion along (1, step / 2).
    x, y, z = 0.5 * step[TURN_COLUMN], 0.5 * step[TURN_COLUMN + 1], 0.5 * step[TURN_COLUMN + 2]
    w = 1.0 / sqrt(1.0 + x * x + y * y + z * z)
    x, y, z = x * w, y * w, z * w
    for k in range(3):
        row, turned = rows_from(state, ROTATION + 3 * k), rows_from(trial, ROTATION + 3 * k)
        a, b, c = row[0], row[1], row[2]
        trial[CENTER + k] = state[CENTER + k] + a * step[0] + b * step[1] + c * step[2]
        p, q, r = 2.0 * (b * z - c * y), 2.0 * (c * x - a * z), 2.0 * (a * y - b * x)
        turned[0] = a + w * p + q * z - r * y
        turned[1] = b + w * q + r * x - p * z
        turned[2] = c + w * r + p * y - q * x
