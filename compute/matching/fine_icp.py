"""Fits one pose to a sheet's surfels as exactly as they allow, and measures what is left over."""

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.matching.steps import (
    POSE,
    SUMS,
    Vector,
    add_residual,
    overhang,
    take_step,
    turned,
    turned_back,
)
from beliefscan.compute.models.surface import ADJACENT_LEAVES, DISC_RADIUS, LANDMARKS, SPACING
from beliefscan.compute.scans.free_space import DEPTH, SLACK, look_up
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    Lanes,
    Rows,
    clip,
    floor,
    gather,
    lane_numbers,
    maximum,
    minimum,
    rows_of,
    scratch,
    smallest,
    splat,
    sqrt,
    total,
    where,
)

# Entries of `polish`'s settings.
NOISE = 0  # along the rays
LEEWAY = 1  # across the surface
RADIUS = 2  # of the scan
OUTLINE_WEIGHT = 3

GRAZING = 0.1  # added to a squared cosine, since a noisy point also strays along the surface
ROBUST = 6.0  # the squared deviation at which a hit counts half

_HUGE = 1e12
_BACK_FACING = 0.2  # cosine; normals near the outline are not exact


@inlined
def _nearest_leaf(centers: Rows, rows: int, leaves: int, x: float, y: float, z: float) -> int:
    least, found = splat(_HUGE), splat(0.0)
    for row in range(rows):
        a, b, c = centers[3 * row] - x, centers[3 * row + 1] - y, centers[3 * row + 2] - z
        squared = a * a + b * b + c * c
        found, least = where(squared < least, row * WIDTH, found), minimum(squared, least)
    return int(smallest(where(least == smallest(least), found + lane_numbers(), _HUGE))) % leaves


@inlined
def _nearest_surfel(
    leaves: Rows, adjacent: Ints, leaf: int, hit: Rows, lane: int, radius: float
) -> float:
    """Among the leaves around one, the number of the disc nearest to a hit that faces its ray."""
    x, y, z = splat(hit[0, lane]), splat(hit[1, lane]), splat(hit[2, lane])
    least, found = splat(_HUGE), splat(0.0)
    for k in range(ADJACENT_LEAVES):
        row = 6 * adjacent[leaf, k]
        a, b, c = x - leaves[row], y - leaves[row + 1], z - leaves[row + 2]
        p, q, r = leaves[row + 3], leaves[row + 4], leaves[row + 5]
        height = a * p + b * q + c * r
        aside = a * a + b * b + c * c - height * height
        cost = height * height + 0.05 * aside + maximum(aside - radius * radius, 0.0)
        facing = p * hit[3, lane] + q * hit[4, lane] + r * hit[5, lane]
        cost = where(facing > _BACK_FACING, 100.0 * (cost + radius * radius), cost)
        found, least = where(cost < least, adjacent[leaf, k] * WIDTH, found), minimum(cost, least)
    return float(smallest(where(least == smallest(least), found + lane_numbers(), _HUGE)))


@inlined
def _gap(leaves: Rows, surfel: Lanes, hit: Rows, radius: float) -> tuple[Vector, Lanes, Lanes]:
    """The direction and signed distance from discs to hits, and the cosine of incidence."""
    at = surfel + 5 * WIDTH * floor(surfel * (1 / WIDTH))
    a, b = hit[0] - gather(leaves, at), hit[1] - gather(leaves, at + WIDTH)
    c, p = hit[2] - gather(leaves, at + 2 * WIDTH), gather(leaves, at + 3 * WIDTH)
    q, r = gather(leaves, at + 4 * WIDTH), gather(leaves, at + 5 * WIDTH)
    height, facing = a * p + b * q + c * r, p * hit[3] + q * hit[4] + r * hit[5]
    a, b, c = a - height * p, b - height * q, c - height * r
    beyond = maximum(1.0 - radius / sqrt(a * a + b * b + c * c + 1e-12), 0.0)
    sign = where(height < 0.0, -1.0, 1.0)
    height, beyond = abs(height) + 1e-5 * radius, beyond * sign
    a, b, c = height * p + beyond * a, height * q + beyond * b, height * r + beyond * c
    distance = sqrt(a * a + b * b + c * c)
    way = a / distance, b / distance, c / distance
    return way, sign * where(facing > _BACK_FACING, distance + 3 * radius, distance), facing


@helper
def _intrusion(
    pose: Rows, leaves: Rows, count: int, space: tuple[Floats, Floats], leeway: float, noise: float
) -> float:
    """The share of the sheet's area, as the sensor would see it, that lies in empty space."""
    pixels, gauges = rows_of(space[0]), space[1]
    beside, ahead = gauges[SLACK] + leeway, 3 * noise + 3 * leeway + gauges[SLACK]
    seen = intruding = splat(1e-9)
    for row in range(0, 6 * count, 6):
        x, y, z = leaves[row] - pose[9], leaves[row + 1] - pose[10], leaves[row + 2] - pose[11]
        x, y, z = turned_back(pose, x, y, z)
        facing = turned_back(pose, leaves[row + 3], leaves[row + 4], leaves[row + 5])[2]
        distance, _, _, at = look_up(pixels, gauges, x, y, z)
        excess = maximum(distance / beside, (gather(pixels, at + DEPTH) - z) / ahead)
        area = maximum(0.1 - facing, 0.0)
        seen, intruding = seen + area, intruding + area * clip(4.0 * (excess - 1.0), 0.0, 1.0)
    return float(total(intruding) / total(seen))


@kernel
def polish(
    poses: Floats,
    hits: Floats,
    widenings: Floats,
    settings: Floats,
    sheet: tuple[Floats, Floats, Ints, Floats, Floats],
    space: tuple[Floats, Floats],
    results: tuple[Floats, Floats, Floats],
) -> None:
    """Improve (H, 12) poses in place, with a step for each of `widenings` but the last.

    `hits` is flat (N / WIDTH, 6, WIDTH) points and rays; unknown rays are zero. A widening is
    added to the leeway. `sheet` is its leaves, leaf centres, adjacency, landmarks and gauges.
    The results are flat (H, N / WIDTH, 5, WIDTH) gaps, the shares of the noise in them, and their
    directions; (H, SUMS) normal equations; and (H,) intrusions.
    """
    leaves, centers, landmarks = rows_of(sheet[0]), rows_of(sheet[1]), rows_of(sheet[3])
    adjacent, radius = sheet[2], DISC_RADIUS * sheet[4][SPACING]
    rays, pixels, gaps = rows_of(hits), rows_of(space[0]), rows_of(results[0])
    rows, center_rows = len(hits) // (6 * WIDTH), len(sheet[1]) // (3 * WIDTH)
    pose, sums, hit, surfels = scratch(POSE), scratch(SUMS), scratch(6), scratch(rows)
    for h in range(len(poses)):
        for k in range(POSE):
            pose[k] = poses[h, k]
        for step in range(len(widenings)):
            leeway = settings[LEEWAY] + widenings[step]
            for k in range(SUMS):
                sums[k] = 0.0
            for row in range(rows + LANDMARKS // WIDTH):
                if row < rows:
                    arm = turned(pose, rays[6 * row], rays[6 * row + 1], rays[6 * row + 2])
                    ray = turned(pose, rays[6 * row + 3], rays[6 * row + 4], rays[6 * row + 5])
                    for k in range(3):
                        hit[k], hit[3 + k] = arm[k] + pose[9 + k], ray[k]
                    for lane in range(WIDTH):
                        if step:
                            leaf = int(surfels[row, lane]) >> 4
                        else:
                            x, y, z = hit[0, lane], hit[1, lane], hit[2, lane]
                            leaf = _nearest_leaf(centers, center_rows, len(adjacent), x, y, z)
                        surfels[row, lane] = _nearest_surfel(
                            leaves, adjacent, leaf, hit, lane, radius
                        )
                    way, residual, facing = _gap(leaves, surfels[row], hit, radius)
                    slant = where(facing == 0.0, 0.6, facing * facing + GRAZING)
                    variance, share = settings[NOISE] ** 2 * slant + leeway * leeway, 1.0
                    at = 5 * (h * rows + row)
                    gaps[at], gaps[at + 1] = residual, slant
                    gaps[at + 2], gaps[at + 3], gaps[at + 4] = way
                else:
                    at = 6 * (row - rows)
                    point = landmarks[at], landmarks[at + 1], landmarks[at + 2]
                    arm, way, residual = overhang(pose, point, pixels, space[1], 0.7)
                    variance = splat((0.4 * space[1][SLACK]) ** 2 + leeway * leeway)
                    share = settings[OUTLINE_WEIGHT]
                nearness = 1.0 / (1.0 + residual * residual / (2 * ROBUST * variance))
                weight = where(residual == 0.0, 0.0, share * nearness * nearness / variance)
                add_residual(sums, arm, way, residual, weight)
            for k in range(SUMS):
                results[1][h, k] = total(sums[k])
                sums[k] = results[1][h, k]
            if step < len(widenings) - 1:
                take_step(pose, sums, (20 / settings[RADIUS]) ** 2, settings[RADIUS])
        for k in range(POSE):
            poses[h, k] = pose[k, 0]
        results[2][h] = _intrusion(
            pose, leaves, len(adjacent), space, settings[LEEWAY], settings[NOISE]
        )
