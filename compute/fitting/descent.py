"""Levenberg-Marquardt descent of many hypotheses at once.

The sixteen lanes are shared out in groups: sixteen hypotheses that each take one point at a time,
four that take four, or one that takes sixteen. Many cheap starts and the last exact fit are
therefore the same code. Noise and the share of strays are estimated on the way, as in EM.
"""

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.layout import (
    BLUR,
    COLUMNS,
    COST,
    FIELDS,
    MOVING,
    NOISE,
    NOISE_FLOOR,
    STRAYS,
    TRUST,
)
from beliefscan.compute.fitting.residuals import (
    COST_SUM,
    INLIER_SUM,
    INPUT_ROWS,
    POINT_SUM,
    SQUARE_SUM,
    SUMS,
    WORK_ROWS,
    hit_rows,
    outline_rows,
)
from beliefscan.compute.fitting.steps import add_products, prior_pull, solve_step, take_step
from beliefscan.compute.simd.jit import helper, kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    Rows,
    any_lane,
    clip,
    floor,
    group_total,
    lane_numbers,
    maximum,
    rows_from,
    scratch,
    splat,
    sqrt,
    where,
)

# A stage says how hard a descent tries:
# (lanes per hypothesis, hits used, planes used, steps, foot steps, gain in cost that is not worth
# another step, least blur)
Stage = tuple[int, int, int, int, int, float, float]

_BLOCK = 8
_SYSTEM = COLUMNS * COLUMNS
_FEWEST_STRAYS, _MOST_STRAYS = 0.002, 0.45


@helper
def _lay_out(source: Floats, used: int, group: int, weight: float, inputs: Rows) -> int:
    """Spread `used` of the source's rows, evenly chosen, over the lanes. Returns the row count."""
    rows, stride = (used + group - 1) // group, len(source) / max(used, 1)
    member = lane_numbers() - group * floor(lane_numbers() * (1 / group))
    for row in range(rows):
        given = rows_from(inputs, row * INPUT_ROWS)
        for slot in range(group):
            at = int((min(row * group + slot, used - 1) + 0.5) * stride)
            for k in range(INPUT_ROWS - 1):
                if group == WIDTH:
                    given[k, slot] = source[at, k]
                else:
                    given[k] = where(member >= slot, source[at, k], given[k])
        given[INPUT_ROWS - 1] = where(member < used - row * group, weight, 0.0)
    return rows


@helper
def _collect(rows: Rows, lane: int, group: int, out: Floats, first: int, count: int) -> None:
    """The reverse of `_lay_out`, for the group of lanes that starts at `lane`."""
    for row in range((count + group - 1) // group):
        for slot in range(min(group, count - row * group)):
            out[first + row * group + slot] = rows[row, lane + slot]


@kernel
def descend(
    table: Floats,
    rays: Floats,
    planes: Floats,
    settings: Floats,
    unknowns: int,
    stage: Stage,
    hessians: Floats,
    residuals: Floats,
) -> None:
    """Improve each hypothesis of the table in place.

    Args:
        table: (H, FIELDS).
        rays: (n, 6) hits and directions.
        planes: (m, 6) the outline's normals, offsets, precisions and Student's degrees of freedom.
        hessians: (H, COLUMNS, COLUMNS), or empty: gets the data's J'J in its lower triangle.
        residuals: (H, n + m), or empty: gets the residuals in standard deviations, hits first.
    """
    group, hits_used, planes_used, steps, foot_steps, tolerance, least_blur = stage
    hits_used, planes_used = min(hits_used, len(rays)), min(planes_used, len(planes))
    hit_inputs = scratch((hits_used // group + 1) * INPUT_ROWS)
    plane_inputs = scratch((planes_used // group + 1) * INPUT_ROWS)
    hit_count = _lay_out(rays, hits_used, group, settings[TRUST], hit_inputs)
    plane_count = _lay_out(planes, planes_used, group, 1.0, plane_inputs)
    state, trial, sums, step = scratch(FIELDS), scratch(MOVING), scratch(SUMS), scratch(COLUMNS)
    normal, trial_normal = scratch(_SYSTEM), scratch(_SYSTEM)
    kept, trial_residuals = scratch(hit_count + plane_count), scratch(hit_count + plane_count)
    work, jacobian = scratch(_BLOCK * WORK_ROWS), scratch(_BLOCK * COLUMNS)
    blur, batch = splat(max(settings[BLUR], least_blur)), WIDTH // group
    for i in range(_BLOCK * COLUMNS):
        jacobian[i] = 0.0
    for first in range(0, len(table), batch):
        members = min(batch, len(table) - first)
        for member in range(members):
            mine = lane_numbers() >= member * group
            for field in range(FIELDS):
                state[field] = where(mine, table[first + member, field], state[field])
        for field in range(MOVING):
            trial[field] = state[field]
        state[COST], damping = 1e30, splat(0.01 if foot_steps > 1 else 0.1)
        noise, strays = state[NOISE], state[STRAYS]
        for done in range(steps + 1):
            for i in range(SUMS):
                sums[i] = 0.0
            for i in range((unknowns + 3) // 3 * 3 * COLUMNS):
                trial_normal[i] = 0.0
            for at in range(0, hit_count, _BLOCK):
                count, inputs = min(_BLOCK, hit_count - at), rows_from(hit_inputs, at * INPUT_ROWS)
                found = rows_from(trial_residuals, at)
                hit_rows(
                    trial, inputs, count, blur, foot_steps, unknowns, work, jacobian, sums, found
                )
                add_products(jacobian, count, unknowns, trial_normal)
            for at in range(0, plane_count, _BLOCK):
                count = min(_BLOCK, plane_count - at)
                inputs = rows_from(plane_inputs, at * INPUT_ROWS)
                found = rows_from(trial_residuals, hit_count + at)
                outline_rows(trial, inputs, count, unknowns, work, jacobian, sums, found)
                add_products(jacobian, count, unknowns, trial_normal)
            trial[COST] = group_total(sums[COST_SUM], group)
            trial[COST] += prior_pull(trial, state, unknowns, step)

            better = (trial[COST] < state[COST]) | (splat(done) < 1)
            for field in range(MOVING):
                state[field] = where(better, trial[field], state[field])
            for i in range(unknowns + 1):
                for at in range(i * COLUMNS, i * COLUMNS + i + 1):
                    normal[at] = where(better, group_total(trial_normal[at], group), normal[at])
            for i in range(hit_count + plane_count if len(residuals) else 0):
                kept[i] = where(better, trial_residuals[i], kept[i])
            if done == steps:
                break

            inliers = group_total(sums[INLIER_SUM], group)
            spare = maximum(inliers - unknowns * settings[TRUST], 0.3 * inliers) + 1e-6
            growth = clip(sqrt(group_total(sums[SQUARE_SUM], group) / spare), 0.1, 3.0)
            noise = where(better, maximum(state[NOISE] * growth, settings[NOISE_FLOOR]), noise)
            astray = 1.0 - inliers / group_total(sums[POINT_SUM], group)
            strays = where(better, clip(astray, _FEWEST_STRAYS, _MOST_STRAYS), strays)
            damping = where(better, maximum(0.15 * damping, 1e-6), maximum(8.0 * damping, 0.003))
            promise = solve_step(state, normal, unknowns, damping, trial_normal, step)
            change = noise / state[NOISE] - 1.0
            promise += where(better, inliers * change * change, 0.0)
            if not any_lane(promise > tolerance):
                break
            take_step(state, step, unknowns, trial)
            trial[NOISE] = where(better, noise, state[NOISE])
            trial[STRAYS] = where(better, strays, state[STRAYS])

        for member in range(members):
            lane, at = member * group, first + member
            for field in range(MOVING):
                table[at, field] = state[field, lane]
            for i in range(unknowns + 1 if len(hessians) else 0):
                for j in range(i + 1):
                    hessians[at, i, j] = normal[i * COLUMNS + j, lane]
            if len(residuals):
                _collect(kept, lane, group, residuals[at], 0, hits_used)
                outline = rows_from(kept, hit_count)
                _collect(outline, lane, group, residuals[at], hits_used, planes_used)
