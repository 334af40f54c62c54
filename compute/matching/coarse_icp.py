"""Point-to-plane ICP on a distance field, for sixteen guessed poses at once."""

from beliefscan.compute.arrays import Floats
from beliefscan.compute.matching.steps import POSE, add_residual, take_step
from beliefscan.compute.models.surface import CELL, CORNER, OFFSET_STEPS, SHAPE
from beliefscan.compute.scans.free_space import SLACK, look_up
from beliefscan.compute.simd.jit import inlined, kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    Lanes,
    Rows,
    clip,
    floor,
    gather,
    maximum,
    rows_of,
    scratch,
    signed_byte,
    splat,
)
from beliefscan.compute.simd.solves import SUMS
from beliefscan.compute.simd.vectors import Vector, minus, turned, turned_back, vectors_at

_DAMPING = 0.05


@inlined
def _height_above(field: Rows, grid: Floats, x: Lanes, y: Lanes, z: Lanes) -> tuple[Vector, Lanes]:
    """The normal of the nearest surface, and the height above it."""
    per_cell = 1.0 / grid[CELL]
    x = (x - grid[CORNER]) * per_cell
    y = (y - grid[CORNER + 1]) * per_cell
    z = (z - grid[CORNER + 2]) * per_cell
    i = floor(clip(x, 0.0, grid[SHAPE] - 1))
    j = floor(clip(y, 0.0, grid[SHAPE + 1] - 1))
    k = floor(clip(z, 0.0, grid[SHAPE + 2] - 1))
    plane = gather(field, (i * grid[SHAPE + 1] + j) * grid[SHAPE + 2] + k)
    a = signed_byte(plane, 0) * (1 / 127)
    b = signed_byte(plane, 1) * (1 / 127)
    c = signed_byte(plane, 2) * (1 / 127)
    within = a * (x - i - 0.5) + b * (y - j - 0.5) + c * (z - k - 0.5)
    return (a, b, c), (within + signed_byte(plane, 3) * (1 / OFFSET_STEPS)) * grid[CELL]


@inlined
def _overhang(pose: Rows, arm: Vector, pixels: Rows, gauges: Floats) -> tuple[Vector, Lanes]:
    """The normal and residual of a point of the model that may lie in free space."""
    x, y, z = turned_back(pose, arm)
    distance, u, v = look_up(pixels, gauges, x, y, z)
    return turned(pose, (-u, -v, splat(0.0))), maximum(distance - 0.8 * gauges[SLACK], 0.0)


@kernel
def coarse_icp(
    poses: Floats,
    costs: Floats,
    probes: Floats,
    reaches: Floats,
    surface: tuple[Floats, Floats, Floats],
    space: tuple[Floats, Floats],
    outline_points: int,
    outline_pull: float,
    outline_cost: float,
    radius: float,
) -> None:
    """Improve (H, 12) poses in place, and give each a cost: about the share of points that miss.

    There is a step for each of `reaches` but the last, at which the costs are taken. A point
    counts half at that distance. `probes` are (N, 3) hits, `surface` is the field, samples and
    grid, and `space` the pixels and gauges of the free space, which the first `outline_points`
    samples should keep out of.
    """
    field, samples, pixels = rows_of(surface[0]), surface[1], rows_of(space[0])
    pose, sums = scratch(POSE + 1), scratch(SUMS)
    for first in range(0, len(poses), WIDTH):
        for lane in range(WIDTH):
            for k in range(POSE):
                pose[k, lane] = poses[min(first + lane, len(poses) - 1), k]
        for step in range(len(reaches)):
            is_last, sharpness = step == len(reaches) - 1, 1.0 / reaches[step] ** 2
            for k in range(SUMS):
                sums[k] = 0.0
            cost, shift = splat(0.0), vectors_at(pose, 9)
            for i in range(len(probes) + (outline_points if is_last or outline_pull else 0)):
                source, row = (probes, i) if i < len(probes) else (samples, i - len(probes))
                point = splat(source[row, 0]), splat(source[row, 1]), splat(source[row, 2])
                if i < len(probes):
                    arm, share = turned(pose, point), 1.0
                    x, y, z = arm[0] + shift[0], arm[1] + shift[1], arm[2] + shift[2]
                    normal, residual = _height_above(field, surface[2], x, y, z)
                else:
                    arm, share = minus(point, shift), outline_cost if is_last else outline_pull
                    normal, residual = _overhang(pose, arm, pixels, space[1])
                nearness = 1.0 / (1.0 + residual * residual * sharpness)
                cost += share * (1.0 - nearness)
                if not is_last:
                    add_residual(sums, arm, normal, residual, share * nearness * nearness)
            pose[POSE] = cost / len(probes)
            if not is_last:
                take_step(pose, sums, _DAMPING, radius)
        for lane in range(min(WIDTH, len(poses) - first)):
            costs[first + lane] = pose[POSE, lane]
            for k in range(POSE):
                poses[first + lane, k] = pose[k, lane]
