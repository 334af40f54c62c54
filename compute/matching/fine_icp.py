"""Point-to-plane ICP on the exact triangles. Each hit is paired along its own ray if it can be."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.bvh import first_hit, nearest_point, normal_of
from beliefscan.compute.matching.steps import POSE, add_residual, take_step
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.lanes import WIDTH, Rows, rows_of, scratch, total
from beliefscan.compute.simd.solves import SUMS
from beliefscan.compute.simd.tables import evenly
from beliefscan.compute.simd.vectors import Vector, dot, moved, scaled, turned, vectors_at

_GRAZING = 0.3  # a cosine; along a flatter ray, a triangle's plane says little of the distance
_DAMPING = 0.02
_STEPS = 5  # for each pairing
_FIRST_PULL, _NARROWING = 0.04, 0.6  # in radii; for each step
_PAIRED = 8  # rows: the hit, the normal, the plane's offset, and a weight


def fine_icp(
    scan: PreparedScan, surface: Surface, poses: Floats, reach: float, hits: int, passes: int
) -> tuple[Floats, Floats]:
    """(H, 12) improved poses and their (H,) costs, each about the share of the hits that miss.

    So many hits are paired anew in each of so many passes. One that is `reach` mm off counts half.
    """
    rays = evenly(scan.sound_hits if hits < len(scan.hits) else scan.hits, hits)
    return _fitted(surface, rays, sensor_reach(scan), reach, scan.radius, passes, poses)


def fit_points(points: Floats, surface: Surface, poses: Floats, reach: float) -> Floats:
    """(H, 12) improved poses that lay (N, 3) points about zero on the surface."""
    rays = np.hstack([points, np.zeros_like(points)], dtype=np.float32)
    return _fitted(surface, rays, 0.0, reach, surface.diameter / 3, 3, poses)[0]


def _fitted(
    surface: Surface,
    rays: Floats,
    sensor: float,
    reach: float,
    radius: float,
    passes: int,
    poses: Floats,
) -> tuple[Floats, Floats]:
    poses = np.array(poses, float, order="C", ndmin=2)
    work, costs = (
        np.zeros(-(-len(rays) // WIDTH) * _PAIRED * WIDTH, np.float32),
        np.empty(len(poses)),
    )
    _align(
        surface.tree, surface.is_partial, rays, sensor, reach, radius, passes, work, poses, costs
    )
    return poses, costs


def sensor_reach(scan: PreparedScan) -> float:
    """How far before the scan's origin its rays begin; zero if they are unknown."""
    return 1 / max(scan.convergence, 1e-6) if scan.has_rays else 0.0


@inlined
def placed_ray(pose: Floats, rays: Floats, i: int, reach: float) -> tuple[Vector, Vector, float]:
    """A ray's end and direction in the model's frame, and how far back along it the sensor is."""
    end = moved(pose, (rays[i, 0], rays[i, 1], rays[i, 2]))
    start = -(reach + rays[i, 2]) / max(rays[i, 5], 0.05) if reach else 0.0
    return end, turned(pose, (rays[i, 3], rays[i, 4], rays[i, 5])), start


@helper
def correspond(
    tree: Rows, point: Vector, direction: Vector, start: float, gate: float, is_partial: bool
) -> tuple[float, Vector, int, float]:
    """A hit's residual, positive outside; the normal and the triangle that go with it; and how far
    beyond the hit its ray meets the model.

    The triangle is the one that the ray meets, unless that lies over `gate` mm off and another is
    nearer, as at an edge.
    """
    beyond, met, facing, along_ray = math.inf, -1, (0.0, 0.0, 0.0), math.inf
    if start < 0:
        beyond, met = first_hit(tree, point, direction, start)
    if met >= 0:
        facing = scaled(normal_of(tree, met), np.float64(1.0))
        cosine = -dot(facing, direction)
        if cosine < 0 and is_partial:
            beyond, met = math.inf, -1
        else:
            facing, along_ray = scaled(facing, math.copysign(1.0, cosine)), beyond * abs(cosine)
            if abs(beyond) * max(abs(cosine), _GRAZING) < gate:
                return along_ray, facing, met, beyond
    offset, nearest = nearest_point(tree, point)
    normal, distance = (
        scaled(normal_of(tree, nearest), np.float64(1.0)),
        math.sqrt(dot(offset, offset)),
    )
    if beyond < 0 and dot(normal, direction) > _GRAZING:
        # The far face of a wall cannot be what was hit.
        return min(along_ray, -distance), facing, met, beyond
    side = 1.0 if start < 0 < beyond else math.copysign(1.0, dot(normal, offset))
    if distance > 1e-4:
        normal = scaled(offset, side / distance)
    return side * distance, normal, nearest, beyond


@kernel
def _align(
    tree: Floats,
    is_partial: bool,
    rays: Floats,
    sensor: float,
    reach: float,
    radius: float,
    passes: int,
    work: Floats,
    poses: Floats,
    costs: Floats,
) -> None:
    paired, lanes, sums = rows_of(work), scratch(POSE), scratch(SUMS)
    for at in range(len(poses)):
        pose, width = poses[at], 2 * reach
        for number in range(passes):
            cost = 0.0
            for i in range(len(rays)):
                point, direction, start = placed_ray(pose, rays, i, sensor)
                residual, normal, _, _ = correspond(
                    rows_of(tree), point, direction, start, width, is_partial
                )
                row, lane = _PAIRED * (i // WIDTH), i % WIDTH
                for k in range(3):
                    paired[row + k, lane], paired[row + 3 + k, lane] = rays[i, k], normal[k]
                paired[row + 6, lane], paired[row + 7, lane] = dot(normal, point) - residual, 1.0
                cost += abs(residual) ** 0.5
            # The pull reaches as far as most hits are off, and no less far than the noise.
            width = max(2 * reach, 3 * (cost / len(rays)) ** 2)
            if number == 0:
                # A wide face that fits must not hide that the few hits on its sides are off.
                width = max(width, _FIRST_PULL * radius)
            for k in range(POSE):
                lanes[k] = pose[k]
            for step in range(_STEPS + 1):
                for k in range(SUMS):
                    sums[k] = 0.0
                cost = 0.0
                for row in range(0, len(work) // WIDTH, _PAIRED):
                    arm = turned(lanes, vectors_at(paired, row))
                    normals = vectors_at(paired, row + 3)
                    gaps = dot(arm, normals) + dot(vectors_at(lanes, 9), normals) - paired[row + 6]
                    gaps *= paired[row + 7]
                    if step < _STEPS:
                        nearness = paired[row + 7] / (1.0 + gaps * gaps * width**-2)
                        add_residual(sums, arm, normals, gaps, nearness * nearness)
                    else:
                        cost += total(gaps * gaps / (gaps * gaps + reach**2))
                if step < _STEPS:
                    for k in range(SUMS):
                        sums[k] = total(sums[k])
                    take_step(lanes, sums, _DAMPING, radius)
                    width = max(2 * reach, _NARROWING * width)
            costs[at] = cost / len(rays)
            for k in range(POSE):
                pose[k] = lanes[k, 0]
