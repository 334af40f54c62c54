"""Draws many guessed poses toward a sheet at once: one pose in each lane, one gather a point."""

from beliefscan.compute.arrays import Floats
from beliefscan.compute.matching.steps import (
    POSE,
    SUMS,
    Vector,
    add_residual,
    overhang,
    take_step,
    turned,
)
from beliefscan.compute.models.surface import CELL, CORNER, OFFSET_STEPS, SHAPE
from beliefscan.compute.simd.jit import inlined, kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    Lanes,
    Rows,
    clip,
    floor,
    gather,
    rows_of,
    scratch,
    signed_byte,
    splat,
)

_DAMPING = 0.05


@inlined
def height_above(field: Rows, gauges: Floats, x: Lanes, y: Lanes, z: Lanes) -> tuple[Vector, Lanes]:
    """The normal of the nearest surface, and the height above it."""
    per_cell = 1.0 / gauges[CELL]
    x = (x - gauges[CORNER]) * per_cell
    y = (y - gauges[CORNER + 1]) * per_cell
    z = (z - gauges[CORNER + 2]) * per_cell
    i = floor(clip(x, 0.0, gauges[SHAPE] - 1))
    j = floor(clip(y, 0.0, gauges[SHAPE + 1] - 1))
    k = floor(clip(z, 0.0, gauges[SHAPE + 2] - 1))
    plane = gather(field, (i * gauges[SHAPE + 1] + j) * gauges[SHAPE + 2] + k)
    a = signed_byte(plane, 0) * (1 / 127)
    b = signed_byte(plane, 1) * (1 / 127)
    c = signed_byte(plane, 2) * (1 / 127)
    within = a * (x - i - 0.5) + b * (y - j - 0.5) + c * (z - k - 0.5)
    return (a, b, c), (within + signed_byte(plane, 3) * (1 / OFFSET_STEPS)) * gauges[CELL]


@kernel
def settle(
    poses: Floats,
    costs: Floats,
    probes: Floats,
    reaches: Floats,
    sheet: tuple[Floats, Floats, Floats],
    space: tuple[Floats, Floats],
    outline_points: int,
    outline_weight: float,
    radius: float,
) -> None:
    """Improve (H, 12) poses in place, and give each a cost: about the share of points that miss.

    There is a step for each of `reaches` but the last, at which the costs are taken. A point
    counts half at that distance. `probes` are (N, 3) hits, `sheet` is its field, landmarks and
    gauges, and `space` the pixels and gauges of the empty space.
    """
    field, landmarks, pixels = rows_of(sheet[0]), rows_of(sheet[1]), rows_of(space[0])
    pose, sums = scratch(POSE + 1), scratch(SUMS)
    for first in range(0, len(poses), WIDTH):
        for lane in range(WIDTH):
            for k in range(POSE):
                pose[k, lane] = poses[min(first + lane, len(poses) - 1), k]
        for step in range(len(reaches)):
            is_last, sharpness = step == len(reaches) - 1, 1.0 / reaches[step] ** 2
            for k in range(SUMS):
                sums[k] = 0.0
            cost = splat(0.0)
            for i in range(len(probes) + outline_points):
                if i < len(probes):
                    x, y, z = splat(probes[i, 0]), splat(probes[i, 1]), splat(probes[i, 2])
                    arm, share = turned(pose, x, y, z), 1.0
                    x, y, z = arm[0] + pose[9], arm[1] + pose[10], arm[2] + pose[11]
                    way, residual = height_above(field, sheet[2], x, y, z)
                else:
                    row, lane = 6 * ((i - len(probes)) >> 4), (i - len(probes)) & 15
                    x, y = splat(landmarks[row, lane]), splat(landmarks[row + 1, lane])
                    z, share = splat(landmarks[row + 2, lane]), outline_weight
                    arm, way, residual = overhang(pose, (x, y, z), pixels, space[1], 0.8)
                nearness = 1.0 / (1.0 + residual * residual * sharpness)
                cost += share * (1.0 - nearness)
                if not is_last:
                    add_residual(sums, arm, way, residual, share * nearness * nearness)
            pose[POSE] = cost / len(probes)
            if not is_last:
                take_step(pose, sums, _DAMPING, radius)
        for lane in range(min(WIDTH, len(poses) - first)):
            costs[first + lane] = pose[POSE, lane]
            for k in range(POSE):
                poses[first + lane, k] = pose[k, lane]
