"""Vectors in kernels: three numbers, or three lanes of them."""

from typing import Any, TypeAlias

from beliefscan.compute.arrays import Floats
from beliefscan.compute.simd.jit import inlined
from beliefscan.compute.simd.lanes import Rows

Vector: TypeAlias = tuple[Any, Any, Any]


@inlined
def vector_at(table: Floats, row: int, first: int) -> Vector:
    return table[row, first], table[row, first + 1], table[row, first + 2]


@inlined
def vectors_at(rows: Rows, first: int) -> Vector:
    return rows[first], rows[first + 1], rows[first + 2]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scaled(a: Vector, factor: Any) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def along(start: Vector, direction: Vector, distance: Any) -> Vector:
    x, y, z = scaled(direction, distance)
    return start[0] + x, start[1] + y, start[2] + z


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def normalized(a: Vector) -> Vector:
    return scaled(a, (dot(a, a) + 1e-30) ** -0.5)


@inlined
def perpendicular(a: Vector) -> Vector:
    """Some unit vector at right angles to a unit vector of plain numbers."""
    return normalized(cross(a, (1.0, 0.0, 0.0) if abs(a[0]) < 0.7 else (0.0, 1.0, 0.0)))


@inlined
def turned(pose: Any, a: Vector) -> Vector:
    """By a packed pose's rotation."""
    return (
        pose[0] * a[0] + pose[1] * a[1] + pose[2] * a[2],
        pose[3] * a[0] + pose[4] * a[1] + pose[5] * a[2],
        pose[6] * a[0] + pose[7] * a[1] + pose[8] * a[2],
    )


@inlined
def turned_back(pose: Any, a: Vector) -> Vector:
    return (
        pose[0] * a[0] + pose[3] * a[1] + pose[6] * a[2],
        pose[1] * a[0] + pose[4] * a[1] + pose[7] * a[2],
        pose[2] * a[0] + pose[5] * a[1] + pose[8] * a[2],
    )


@inlined
def moved(pose: Any, a: Vector) -> Vector:
    x, y, z = turned(pose, a)
    return x + pose[9], y + pose[10], z + pose[11]


@inlined
def moved_back(pose: Any, a: Vector) -> Vector:
    return turned_back(pose, (a[0] - pose[9], a[1] - pose[10], a[2] - pose[11]))
