"""Where rays first meet a superellipsoid or a set of triangles."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.simd.jit import helper, kernel

_LEAF_TRIANGLES = 4
_NEWTON_STEPS = 60
_EDGE_SLACK = 1e-9  # so that no ray slips between two triangles

Vector = tuple[float, float, float]


def box_tree(triangles: Floats) -> tuple[Floats, Floats]:
    """Sort (F, 3, 3) triangles into a complete binary tree by median splits.

    Returns the (nodes, 2, 3) boxes, with the root at 1 and node n's children at 2n and 2n + 1, and
    the triangles in leaf order, some repeated to fill the leaves.
    """
    depth = max(0, math.ceil(math.log2(len(triangles) / _LEAF_TRIANGLES)))
    leaves = 2**depth
    slots = leaves * math.ceil(len(triangles) / leaves)
    order = np.arange(slots) * len(triangles) // slots
    centers = triangles.mean(axis=1)
    for level in range(depth):
        order = order.reshape(2**level, -1)
        longest = np.ptp(centers[order], axis=1).argmax(axis=1)
        order = np.take_along_axis(order, centers[order, longest[:, None]].argsort(axis=1), axis=1)
    ordered = np.ascontiguousarray(triangles[order.ravel()], dtype=float)
    corners = ordered.reshape(leaves, -1, 3)
    boxes = np.zeros((2 * leaves, 2, 3))
    boxes[leaves:] = np.stack([corners.min(axis=1) - 1e-6, corners.max(axis=1) + 1e-6], axis=1)
    for first in 2 ** np.arange(depth)[::-1]:
        children = boxes[2 * first : 4 * first].reshape(first, 4, 3)
        boxes[first : 2 * first] = np.stack([children.min(axis=1), children.max(axis=1)], axis=1)
    return boxes, ordered


@helper
def _box_entry(boxes: Floats, node: int, origin: Vector, direction: Vector) -> float:
    """Range at which the ray enters a box, or infinity."""
    enter, leave = 0.0, math.inf
    for axis in range(3):
        pace = 1.0 / (direction[axis] if direction[axis] != 0 else 1e-30)
        low = (boxes[node, 0, axis] - origin[axis]) * pace
        high = (boxes[node, 1, axis] - origin[axis]) * pace
        enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
    return enter if enter <= leave else math.inf


@helper
def _row(array: Floats, row: int) -> Vector:
    return array[row, 0], array[row, 1], array[row, 2]


@helper
def _minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def cast_triangles(
    boxes: Floats,
    corners: Floats,
    origins: Floats,
    directions: Floats,
    ranges: Floats,
    normals: Floats,
    pending: Ints,
) -> None:
    """Fill in ranges (preset to infinity) and unscaled normals, by the Moller-Trumbore test.

    `corners` is `box_tree`'s triangles as (3 F, 3); `pending` is room for 64 nodes.
    """
    leaves = len(boxes) // 2
    per_leaf = len(corners) // leaves
    for ray in range(len(origins)):
        origin, direction = _row(origins, ray), _row(directions, ray)
        pending[0], waiting = 1, 1
        while waiting:
            waiting -= 1
            node = pending[waiting]
            if _box_entry(boxes, node, origin, direction) >= ranges[ray]:
                continue
            if node < leaves:
                pending[waiting], pending[waiting + 1] = 2 * node, 2 * node + 1
                waiting += 2
                continue
            for at in range((node - leaves) * per_leaf, (node - leaves + 1) * per_leaf, 3):
                first = _row(corners, at)
                side = _minus(_row(corners, at + 1), first)
                other = _minus(_row(corners, at + 2), first)
                normal, offset = _cross(side, other), _minus(origin, first)
                scale, swept = -1.0 / _dot(direction, normal), _cross(offset, direction)
                u, v = _dot(other, swept) * scale, -_dot(side, swept) * scale
                reach = _dot(offset, normal) * scale
                inside = u >= -_EDGE_SLACK and v >= -_EDGE_SLACK and u + v <= 1 + _EDGE_SLACK
                if inside and 0 < reach < ranges[ray]:
                    ranges[ray] = reach
                    normals[ray, 0], normals[ray, 1], normals[ray, 2] = normal


@kernel
def cast_superellipsoid(
    box: Floats, shape: Floats, origins: Floats, directions: Floats, ranges: Floats, normals: Floats
) -> None:
    """As `cast_triangles`, for an untapered superellipsoid that fills the (1, 2, 3) box.

    The gauge is convex along a ray, so Newton's method from the box's face never overshoots.
    """
    e1, e2 = shape[0], shape[1]
    a, b, c = box[0, 1, 0], box[0, 1, 1], box[0, 1, 2]
    for ray in range(len(origins)):
        origin, direction = _row(origins, ray), _row(directions, ray)
        reach = _box_entry(box, 0, origin, direction)
        for _ in range(_NEWTON_STEPS if reach < math.inf else 0):
            x = origin[0] + reach * direction[0] + 1e-12
            y = origin[1] + reach * direction[1] + 1e-12
            z = origin[2] + reach * direction[2] + 1e-12
            wide, deep = abs(x / a) ** (2 / e2), abs(y / b) ** (2 / e2)
            section, tall = (wide + deep) ** (e2 / e1), abs(z / c) ** (2 / e1)
            gauge = (section + tall) ** (e1 / 2)
            share = gauge / (section + tall)
            flat = share * section / (wide + deep + 1e-300)
            normal = (flat * wide / x, flat * deep / y, share * tall / z)
            if gauge < 1 + 1e-8:
                ranges[ray] = reach
                normals[ray, 0], normals[ray, 1], normals[ray, 2] = normal
                break
            slope = _dot(normal, direction)
            if not slope < 0 or gauge > 4:
                break
            reach -= (gauge - 1) / slope
