"""Gauss-Newton steps on poses, sixteen lanes at a time.

A pose here is packed, and leads from a prepared scan's frame to the model's. A step is a shift and
a turn about the scan's origin, in the model's frame.
"""

from beliefscan.compute.simd.jit import helper, inlined
from beliefscan.compute.simd.lanes import Lanes, Rows, sqrt
from beliefscan.compute.simd.solves import SOLUTION, add_equation, solve_sums
from beliefscan.compute.simd.vectors import Vector, cross

POSE = 12


@inlined
def add_residual(sums: Rows, arm: Vector, normal: Vector, residual: Lanes, weight: Lanes) -> None:
    """Add a residual that grows as the scan's point at `arm` moves along the normal."""
    add_equation(sums, normal + cross(arm, normal), residual, weight)


@helper
def take_step(pose: Rows, sums: Rows, damping: float, radius: float) -> None:
    """Solve, and move the poses. Damping holds back points `radius` from the origin."""
    solve_sums(sums, damping, damping * radius * radius)
    a, b, c = -0.5 * sums[SOLUTION + 3], -0.5 * sums[SOLUTION + 4], -0.5 * sums[SOLUTION + 5]
    real = 1.0 / sqrt(1.0 + a * a + b * b + c * c)  # of the turn's unit quaternion
    a, b, c = a * real, b * real, c * real
    for k in range(3):
        x, y, z = pose[k], pose[3 + k], pose[6 + k]
        p, q, r = 2.0 * (b * z - c * y), 2.0 * (c * x - a * z), 2.0 * (a * y - b * x)
        pose[k] = x + real * p + b * r - c * q
        pose[3 + k] = y + real * q + c * p - a * r
        pose[6 + k] = z + real * r + a * q - b * p
        pose[9 + k] -= sums[SOLUTION + k]
