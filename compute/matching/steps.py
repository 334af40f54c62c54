"""Gauss-Newton steps on poses, sixteen lanes at a time.

A pose leads from a sight's frame to the object's, and is twelve numbers: a rotation by rows, then
a translation. A step is a shift and a turn about the sight's origin, in the object's frame.
"""

from collections.abc import Sequence

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.scans.free_space import SLACK, look_up
from beliefscan.compute.simd.jit import helper, inlined
from beliefscan.compute.simd.lanes import Lanes, Rows, maximum, splat, sqrt

POSE = 12
SUMS = 27  # the lower triangle of the normal matrix by rows, then the gradient
GRADIENT = 21

Vector = tuple[Lanes, Lanes, Lanes]


def pose_numbers(poses: Sequence[Pose]) -> Floats:
    """(H, 12) float32, as the kernels take them."""
    return np.array([[*pose.rotation.ravel(), *pose.translation] for pose in poses], np.float32)


@inlined
def turned(pose: Rows, x: Lanes, y: Lanes, z: Lanes) -> Vector:
    return (
        pose[0] * x + pose[1] * y + pose[2] * z,
        pose[3] * x + pose[4] * y + pose[5] * z,
        pose[6] * x + pose[7] * y + pose[8] * z,
    )


@inlined
def turned_back(pose: Rows, x: Lanes, y: Lanes, z: Lanes) -> Vector:
    return (
        pose[0] * x + pose[3] * y + pose[6] * z,
        pose[1] * x + pose[4] * y + pose[7] * z,
        pose[2] * x + pose[5] * y + pose[8] * z,
    )


@inlined
def add_residual(sums: Rows, arm: Vector, way: Vector, residual: Lanes, weight: Lanes) -> None:
    """Add a residual that grows as the scan's point at `arm` moves along `way`."""
    (x, y, z), (a, b, c) = arm, way
    slopes = a, b, c, y * c - z * b, z * a - x * c, x * b - y * a
    for i in range(6):
        weighted = weight * slopes[i]
        for j in range(6):
            if j <= i:
                sums[i * (i + 1) // 2 + j] += weighted * slopes[j]
        sums[GRADIENT + i] += weighted * residual


@inlined
def overhang(
    pose: Rows, point: Vector, pixels: Rows, gauges: Floats, allowed: float
) -> tuple[Vector, Vector, Lanes]:
    """The arm, way and residual of an object's point that may lie `allowed` slacks from a hit."""
    arm = point[0] - pose[9], point[1] - pose[10], point[2] - pose[11]
    x, y, z = turned_back(pose, arm[0], arm[1], arm[2])
    distance, u, v, _ = look_up(pixels, gauges, x, y, z)
    way = turned(pose, -u, -v, splat(0.0))
    return arm, way, maximum(distance - allowed * gauges[SLACK], 0.0)


@helper
def take_step(pose: Rows, sums: Rows, damping: float, radius: float) -> None:
    """Solve by LDL' and move the poses. Damping holds back points `radius` from the origin."""
    for i in range(6):
        row = i * (i + 1) // 2
        sums[row + i] = sums[row + i] * 1.001 + damping * (1.0 if i < 3 else radius * radius)
        for j in range(i + 1):
            other = j * (j + 1) // 2
            value = sums[row + j]
            for k in range(j):
                value -= sums[row + k] * sums[other + k] * sums[k * (k + 3) // 2]
            sums[row + j] = value / sums[other + j] if j < i else value
        for k in range(i):
            sums[GRADIENT + i] -= sums[row + k] * sums[GRADIENT + k]
    for i in range(5, -1, -1):
        value = sums[GRADIENT + i] / sums[i * (i + 3) // 2]
        for k in range(i + 1, 6):
            value -= sums[k * (k + 1) // 2 + i] * sums[GRADIENT + k]
        sums[GRADIENT + i] = value
    a, b, c = -0.5 * sums[GRADIENT + 3], -0.5 * sums[GRADIENT + 4], -0.5 * sums[GRADIENT + 5]
    real = 1.0 / sqrt(1.0 + a * a + b * b + c * c)  # of the turn's unit quaternion
    a, b, c = a * real, b * real, c * real
    for k in range(3):
        x, y, z = pose[k], pose[3 + k], pose[6 + k]
        p, q, r = 2.0 * (b * z - c * y), 2.0 * (c * x - a * z), 2.0 * (a * y - b * x)
        pose[k] = x + real * p + b * r - c * q
        pose[3 + k] = y + real * q + c * p - a * r
        pose[6 + k] = z + real * r + a * q - b * p
        pose[9 + k] -= sums[GRADIENT + k]
