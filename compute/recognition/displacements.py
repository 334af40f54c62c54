"""The smooth ways in which a surface may be displaced: the unknowns of the linear model.

A pose error or a change of size moves each point of the model along its normal by a sum of these
columns, each times an unknown. Lengths are millimetres, in the model's frame.
"""

from beliefscan.compute.arrays import Floats
from beliefscan.compute.simd.jit import inlined
from beliefscan.compute.simd.long_rows import LONG, add_row
from beliefscan.compute.simd.vectors import Vector, cross

SHIFT, TURN = 0, 3  # three each; a turn is in radians about the origin
STRAIN = 6  # xx, yy, zz, then yz, zx, xy
END = 12  # outward: the low ends of x, y and z, then the high ones
OFFSET = 18  # of every face
EDGE_LOSS, SLANT_LOSS = 19, 20  # by which the hits fall short of the outline
UNKNOWNS = 21
MEASURED = 21  # the last column holds the residual itself
WIDE = LONG

_END_BAND = 0.04  # of the extent; a chamfer moves with its end


@inlined
def fill_row(row: Floats, point: Vector, normal: Vector, bounds: Floats, scale: float) -> None:
    lever = cross(point, normal)
    for k in range(3):
        a, b, band = (k + 1) % 3, (k + 2) % 3, _END_BAND * (bounds[1, k] - bounds[0, k])
        row[SHIFT + k], row[TURN + k] = scale * normal[k], scale * lever[k]
        row[STRAIN + k] = scale * normal[k] * point[k]
        row[STRAIN + 3 + k] = scale * (normal[a] * point[b] + normal[b] * point[a])
        row[END + k] = -scale * normal[k] * (point[k] < bounds[0, k] + band)
        row[END + 3 + k] = scale * normal[k] * (point[k] > bounds[1, k] - band)
    row[OFFSET] = scale


@inlined
def add_square(sums: Floats, row: Floats, weight: float) -> None:
    for i in range(MEASURED + 1):
        add_row(sums, i, row, 0, weight * row[i])
