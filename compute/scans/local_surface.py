"""Small quadrics through groups of neighbouring hits: the scan's noise, pitch and normals."""

from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.simd.jit import inlined, kernel
from beliefscan.compute.simd.lanes import WIDTH, Rows, maximum, rows_of, scratch, splat, sqrt, where
from beliefscan.compute.simd.solves import SOLUTION, SUMS, add_equation, solve_sums
from beliefscan.compute.simd.tables import to_rows
from beliefscan.compute.simd.vectors import Vector, along, cross, dot, minus, scaled, vectors_at

GROUP = 16
_RESULTS = 8


class LocalSurface(NamedTuple):
    """For G groups: (G, 3) centres and normals, and (G,) scatters and pitches in millimetres.

    With rays, the scatter is along them and the normals face the sensor.
    """

    centers: Floats
    normals: Floats
    scatters: Floats
    pitches: Floats


def fit_groups(groups: Floats, has_rays: bool) -> LocalSurface:
    """Fit (G, GROUP, 3) points, in a frame whose rays run along +z."""
    results = np.empty((-(-len(groups) // WIDTH), _RESULTS, WIDTH), np.float32)
    _fit(to_rows(groups.reshape(len(groups), -1)), has_rays, results.reshape(-1))
    table = results.transpose(0, 2, 1).reshape(-1, _RESULTS)[: len(groups)]
    return LocalSurface(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7])


@inlined
def _unit(a: Vector) -> Vector:
    return scaled(a, 1.0 / sqrt(dot(a, a) + 1e-30))


@inlined
def _longer(a: Vector, b: Vector) -> Vector:
    mask = dot(a, a) > dot(b, b)
    return where(mask, a[0], b[0]), where(mask, a[1], b[1]), where(mask, a[2], b[2])


@inlined
def _plane_normal(points: Rows, first: int, center: Vector) -> Vector:
    """The adjugate of the covariance is nearly the normal times its own transpose."""
    zero = splat(0.0)
    x = y = z = (zero, zero, zero)
    for i in range(GROUP):
        offset = minus(vectors_at(points, first + 3 * i), center)
        x, y, z = (
            along(x, offset, offset[0]),
            along(y, offset, offset[1]),
            along(z, offset, offset[2]),
        )
    size = 1.0 / (x[0] + y[1] + z[2] + 1e-20)
    x, y, z = scaled(x, size), scaled(y, size), scaled(z, size)
    a, b, c = cross(y, z), cross(z, x), cross(x, y)
    guess = _unit(_longer(_longer(a, b), c))
    return _unit((dot(a, guess), dot(b, guess), dot(c, guess) + 1e-12))


@kernel
def _fit(groups: Floats, has_rays: bool, results: Floats) -> None:
    points, out, sums = rows_of(groups), rows_of(results), scratch(SUMS)
    zero, one = splat(0.0), splat(1.0)
    for block in range(len(results) // (_RESULTS * WIDTH)):
        first, center = 3 * GROUP * block, (zero, zero, zero)
        for i in range(GROUP):
            center = along(center, vectors_at(points, first + 3 * i), 1 / GROUP)
        up = (zero, zero, -one) if has_rays else _plane_normal(points, first, center)
        right = _unit(_longer(cross(up, (one, zero, zero)), cross(up, (zero, one, zero))))
        ahead = cross(up, right)
        uu = uv = vv = zero
        for i in range(GROUP):
            offset = minus(vectors_at(points, first + 3 * i), center)
            u, v = dot(offset, right), dot(offset, ahead)
            uu, uv, vv = uu + u * u / GROUP, uv + u * v / GROUP, vv + v * v / GROUP
        scale, squares = 1.0 / sqrt(uu + vv + 1e-20), zero
        for k in range(SUMS):
            sums[k] = 0.0
        for is_solved in (False, True):
            for i in range(GROUP):
                offset = minus(vectors_at(points, first + 3 * i), center)
                u, v, height = (
                    dot(offset, right) * scale,
                    dot(offset, ahead) * scale,
                    dot(offset, up),
                )
                terms = one, u, v, u * u, u * v, v * v
                if is_solved:
                    for k in range(6):
                        height -= terms[k] * sums[SOLUTION + k]
                    squares += height * height
                else:
                    add_equation(sums, terms, height, one)
            if not is_solved:
                solve_sums(sums, 1e-5, 1e-3)
        normal = along(up, right, -sums[SOLUTION + 1] * scale)
        normal = _unit(along(normal, ahead, -sums[SOLUTION + 2] * scale))
        # A group covers a rectangle, or else a stretch of one row.
        area = maximum(sqrt(maximum(uu * vv - uv * uv, 0.0)), (uu + vv) / GROUP) * 12.0
        for k in range(3):
            out[_RESULTS * block + k], out[_RESULTS * block + 3 + k] = center[k], normal[k]
        out[_RESULTS * block + 6] = sqrt(squares / (GROUP - 6))
        out[_RESULTS * block + 7] = sqrt(area / GROUP)
