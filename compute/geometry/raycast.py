"""Where rays first meet a superellipsoid."""

import math

from beliefscan.compute.arrays import Floats
from beliefscan.compute.simd.jit import helper, kernel
from beliefscan.compute.simd.vectors import Vector, dot, vector_at

_NEWTON_STEPS = 60


@helper
def _box_entry(size: Floats, origin: Vector, direction: Vector) -> float:
    """Range at which the ray enters the box of these half-sizes, or infinity."""
    enter, leave = 0.0, math.inf
    for axis in range(3):
        pace = 1.0 / (direction[axis] if direction[axis] != 0 else 1e-30)
        low = (-size[axis] - origin[axis]) * pace
        high = (size[axis] - origin[axis]) * pace
        enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
    return enter if enter <= leave else math.inf


@kernel
def cast_superellipsoid(
    size: Floats,
    shape: Floats,
    origins: Floats,
    directions: Floats,
    ranges: Floats,
    normals: Floats,
) -> None:
    """Fill in ranges (preset to infinity) and unscaled normals, for an untapered shape at zero.

    The gauge is convex along a ray, so Newton's method from the box's face never overshoots.
    """
    e1, e2 = shape[0], shape[1]
    a, b, c = size[0], size[1], size[2]
    for ray in range(len(origins)):
        origin, direction = vector_at(origins, ray, 0), vector_at(directions, ray, 0)
        reach = _box_entry(size, origin, direction)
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
            slope = dot(normal, direction)
            if not slope < 0 or gauge > 4:
                break
            reach -= (gauge - 1) / slope
