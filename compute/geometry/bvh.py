"""A bounding volume hierarchy over triangles, sixteen wide, for rays and for nearest points.

It is one flat float32 array of rows. Row 0 holds the depth, and the first row of each level. A node
is the low and high corners of sixteen boxes, and node n's children are 16 n to 16 n + 15 of the
next level. A leaf is sixteen triangles, each a corner and two edges.
"""

import math

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.ordering import kd_order
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    Lanes,
    Rows,
    clip,
    first_lane,
    lane_numbers,
    maximum,
    minimum,
    rows_of,
    scratch,
    smallest,
    splat,
    where,
)
from beliefscan.compute.simd.tables import to_rows
from beliefscan.compute.simd.vectors import (
    Vector,
    along,
    cross,
    dot,
    minus,
    normalized,
    scaled,
    vector_at,
    vectors_at,
)

_NODE, _LEAF = 6, 9  # rows
_DEEPEST = 8
_EDGE_SLACK = 2e-5  # so that no ray slips between two triangles
_NOWHERE = 1e18


def build_bvh(triangles: Floats) -> tuple[Floats, Ints]:
    """The tree over (F, 3, 3) triangles, and which of them each of its numbers stands for."""
    order = kd_order(triangles.mean(axis=1))
    order = np.pad(order, (0, -len(order) % WIDTH), "edge")
    corners = triangles[order]
    edges = np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]])
    levels, margin = [to_rows(edges)], 1e-5 * np.abs(corners).max()
    low = corners.reshape(-1, 3 * WIDTH, 3).min(axis=1) - margin
    high = corners.reshape(-1, 3 * WIDTH, 3).max(axis=1) + margin
    while len(levels) == 1 or len(low) > 1:
        boxes = np.pad(
            np.hstack([low, high]), ((0, -len(low) % WIDTH), (0, 0)), constant_values=_NOWHERE
        )
        levels.insert(0, to_rows(boxes))
        firsts = np.arange(0, len(low), WIDTH)
        low, high = np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts)
    header = np.zeros(WIDTH, np.float32)
    header[0] = len(levels) - 1
    header[1 : len(levels) + 1] = np.cumsum([1] + [len(level) // WIDTH for level in levels[:-1]])
    return np.concatenate([header, *levels]), order


def triangles_of(tree: Floats) -> Floats:
    """The tree's (T, 3, 3) triangles, by its own numbers."""
    rows = tree[int(tree[int(tree[0]) + 1]) * WIDTH :]
    corners = rows.reshape(-1, _LEAF, WIDTH).transpose(0, 2, 1).reshape(-1, 3, 3).astype(float)
    corners[:, 1:] += corners[:, :1]
    return corners


def first_hits(tree: Floats, origins: Floats, directions: Floats) -> tuple[Floats, Ints]:
    """For (N, 3) rays: (N,) ranges and triangle numbers; infinite and -1 for a miss."""
    ranges, numbers = np.empty(len(origins)), np.empty(len(origins), np.int64)
    _first_hits(tree, np.hstack([origins, directions], dtype=float), ranges, numbers)
    return ranges, numbers


def nearest_points(tree: Floats, points: Floats) -> tuple[Floats, Ints]:
    """For (N, 3) points: the (N, 3) vectors to them from the surface, and (N,) triangle numbers."""
    offsets, numbers = np.array(points, float, order="C"), np.empty(len(points), np.int64)
    _nearest_points(tree, offsets, numbers)
    return offsets, numbers


def nearest_distances(tree: Floats, points: Floats) -> Floats:
    """(N,) from (N, 3) points to the surface."""
    distances: Floats = np.linalg.norm(nearest_points(tree, points)[0], axis=1)
    return distances


@inlined
def _in_lanes(a: Vector) -> Vector:
    return splat(a[0]), splat(a[1]), splat(a[2])


@inlined
def _box_entries(tree: Rows, row: int, origin: Vector, pace: Vector, start: Lanes) -> Lanes:
    enter, leave = start, splat(_NOWHERE / 2)
    for axis in range(3):
        low = (tree[row + axis] - origin[axis]) * pace[axis]
        high = (tree[row + 3 + axis] - origin[axis]) * pace[axis]
        enter, leave = maximum(minimum(low, high), enter), minimum(maximum(low, high), leave)
    return where(enter <= leave, enter, math.inf)


@inlined
def _triangle_ranges(tree: Rows, row: int, origin: Vector, way: Vector, start: Lanes) -> Lanes:
    """The Moller-Trumbore test."""
    side, other = vectors_at(tree, row + 3), vectors_at(tree, row + 6)
    normal, offset = cross(side, other), minus(origin, vectors_at(tree, row))
    scale, swept = -1.0 / dot(way, normal), cross(offset, way)
    u, v, reach = dot(other, swept) * scale, -dot(side, swept) * scale, dot(offset, normal) * scale
    inside = (u >= -_EDGE_SLACK) & (v >= -_EDGE_SLACK) & (u + v <= 1 + _EDGE_SLACK)
    return where(inside & (reach > start), reach, math.inf)


@inlined
def _box_distances(tree: Rows, row: int, point: Vector) -> Lanes:
    squared = splat(0.0)
    for axis in range(3):
        gap = maximum(tree[row + axis] - point[axis], point[axis] - tree[row + 3 + axis])
        gap = maximum(gap, 0.0)
        squared += gap * gap
    return squared


@inlined
def _from_segment(offset: Vector, edge: Vector) -> Vector:
    return along(offset, edge, -clip(dot(offset, edge) / (dot(edge, edge) + 1e-20), 0.0, 1.0))


@inlined
def _either(mask: Lanes, a: Vector, b: Vector) -> Vector:
    return where(mask, a[0], b[0]), where(mask, a[1], b[1]), where(mask, a[2], b[2])


@inlined
def _from_triangles(tree: Rows, row: int, point: Vector) -> Vector:
    side, other = vectors_at(tree, row + 3), vectors_at(tree, row + 6)
    normal, offset = cross(side, other), minus(point, vectors_at(tree, row))
    a, b = _from_segment(offset, side), _from_segment(offset, other)
    c = _from_segment(minus(offset, side), minus(other, side))
    a = _either(dot(a, a) < dot(b, b), a, b)
    a = _either(dot(a, a) < dot(c, c), a, c)
    scale, swept = 1.0 / dot(normal, normal), cross(offset, normal)
    u, v = -dot(other, swept) * scale, dot(side, swept) * scale
    inside = (u >= 0.0) & (v >= 0.0) & (u + v <= 1.0)
    return _either(inside, scaled(normal, dot(offset, normal) * scale), a)


@inlined
def _descend(
    tree: Rows, waiting: Rows, is_ray: bool, point: Vector, way: Vector, start: float, best: float
) -> tuple[float, int]:
    """The least range along a ray, or squared distance from a point; nearest boxes first."""
    point, way, begin = _in_lanes(point), _in_lanes(way), splat(start)
    pace = 1.0 / (way[0] + 1e-15), 1.0 / (way[1] + 1e-15), 1.0 / (way[2] + 1e-15)
    depth, level, node, found, is_new = int(tree[0, 0]), 0, 0, -1, True
    while level >= 0:
        if is_new:
            row = int(tree[0, level + 1]) + _NODE * node
            if is_ray:
                waiting[level] = _box_entries(tree, row, point, pace, begin)
            else:
                waiting[level] = _box_distances(tree, row, point)
        boxes, is_new = waiting[level], False
        least = smallest(boxes)
        if not least < best:
            level, node = level - 1, node // WIDTH
            continue
        lane = first_lane(boxes == least)
        waiting[level] = where(lane_numbers() == lane, math.inf, boxes)
        if level + 1 < depth:
            level, node, is_new = level + 1, node * WIDTH + lane, True
            continue
        leaf = node * WIDTH + lane
        row = int(tree[0, depth + 1]) + _LEAF * leaf
        if is_ray:
            values = _triangle_ranges(tree, row, point, way, begin)
        else:
            offsets = _from_triangles(tree, row, point)
            values = minimum(dot(offsets, offsets), math.inf)
        least = smallest(values)
        if least < best:
            best, found = least, leaf * WIDTH + first_lane(values == least)
    return best, found


@helper
def first_hit(tree: Rows, point: Vector, direction: Vector, start: float) -> tuple[float, int]:
    """How far beyond the point a ray first meets a triangle, counting from `start`, and which."""
    return _descend(tree, scratch(_DEEPEST), True, point, direction, start, math.inf)


@helper
def nearest_point(tree: Rows, point: Vector) -> tuple[Vector, int]:
    """The vector from the surface's nearest point to this one, and the triangle."""
    work = scratch(_DEEPEST)
    number = max(_descend(tree, work, False, point, point, 0.0, _NOWHERE)[1], 0)
    row, lane = _row_of(tree, number), number % WIDTH
    work[0], work[1], work[2] = _from_triangles(tree, row, _in_lanes(point))
    return (np.float64(work[0, lane]), np.float64(work[1, lane]), np.float64(work[2, lane])), number


@inlined
def _row_of(tree: Rows, number: int) -> int:
    return int(tree[0, int(tree[0, 0]) + 1]) + _LEAF * (number // WIDTH)


@inlined
def normal_of(tree: Rows, number: int) -> Vector:
    row, lane = _row_of(tree, number), number % WIDTH
    side = tree[row + 3, lane], tree[row + 4, lane], tree[row + 5, lane]
    other = tree[row + 6, lane], tree[row + 7, lane], tree[row + 8, lane]
    return normalized(cross(side, other))


@kernel
def _first_hits(tree: Floats, rays: Floats, ranges: Floats, numbers: Ints) -> None:
    for i in range(len(rays)):
        origin, direction = vector_at(rays, i, 0), vector_at(rays, i, 3)
        ranges[i], numbers[i] = first_hit(rows_of(tree), origin, direction, 0.0)


@kernel
def _nearest_points(tree: Floats, points: Floats, numbers: Ints) -> None:
    for i in range(len(points)):
        offset, numbers[i] = nearest_point(rows_of(tree), vector_at(points, i, 0))
        points[i, 0], points[i, 1], points[i, 2] = offset
