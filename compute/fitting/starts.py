"""Where descents begin: first guesses from the scan, and other forms of a fitted shape."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.fitting.layout import (
    CENTER,
    COST,
    FIELDS,
    MIN_SIZE,
    NOISE,
    ROTATION,
    SHAPE,
    SIZE,
    TAPER,
)
from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.scans.own_frame import GAUGES, OUTWARD, PLANES, PRINCIPAL, SPREAD
from beliefscan.compute.simd.jit import helper, kernel

# A form is (square to diamond first, the axis to become z, square to diamond after, swap x and y).
SAME_FORM = (0, 2, 0, 0)
SEARCH_FORMS = np.array(
    [
        SAME_FORM,
        (0, 0, 0, 0),
        (0, 1, 0, 0),
        (1, 2, 0, 0),
        (0, 0, 1, 0),
        (0, 1, 1, 0),
        (1, 0, 0, 0),
        (1, 1, 0, 0),
    ]
)

# Turns from the principal axes: those furthest from each other once a box's symmetries are allowed
# for, each with every choice of z.
TURNS = np.array(
    [
        np.roll(rotation_about(np.array(axis), angle), shift, axis=1)
        for axis, angle in [
            ((0, 0, 1), 0),
            ((0, 0, 1), 45),
            ((0, 1, 0), 45),
            ((1, 0, 0), 45),
            ((1, 1, 1), 60),
            ((1, -1, 1), 60),
        ]
        for shift in range(3)
    ][:16]
)

# The true outline lies a little beyond the outermost hit; both are in units of the rays' pitch.
# The spread is about twice the real one, because neighbouring planes err together.
_OUTLINE_GAP, _OUTLINE_SPREAD = 0.28, 0.4


@kernel
def outline_planes(
    edge: Floats, slack: Floats, summary: Floats, tail: float, planes: Floats
) -> int:
    """Write the planes through the sensor that touch a true outline, and return their number."""
    count, convergence = 0, summary[GAUGES, 1]
    for plane in range(PLANES):
        if slack[plane] < math.inf:
            reach = edge[plane] + _OUTLINE_GAP * slack[plane]
            row, spread = planes[count], _OUTLINE_SPREAD * slack[plane]
            row[0], row[1], row[2] = OUTWARD[plane, 0], OUTWARD[plane, 1], -reach * convergence
            row[3], row[4], row[5] = reach, 1 / spread, tail
            count += 1
    return count


@kernel
def first_guesses(
    blank: Floats, edge: Floats, summary: Floats, from_outline: bool, turns: Floats, table: Floats
) -> None:
    """Fill the table with copies of `blank`, each turned its own way and sized to the scan."""
    # The outline of a body with a centre of symmetry runs round that centre.
    x = y = z = 0.0
    for plane in range(PLANES if from_outline else 0):
        x, y = x + edge[PLANES + plane] / PLANES, y + edge[2 * PLANES + plane] / PLANES
        z += edge[3 * PLANES + plane] / PLANES
    z = max(z, 0.3 * summary[SPREAD, 1])
    for start in range(len(table)):
        row, turn = table[start], turns[start % len(turns)]
        if not from_outline:
            # The body may lie to either side of the points, or within them.
            z = (start // len(turns) % 3 - 1) * 0.7 * summary[SPREAD, 1]
        for field in range(FIELDS):
            row[field] = blank[field]
        row[CENTER], row[CENTER + 1], row[CENTER + 2] = x, y, z
        for axis in range(3):
            variance = offset = 0.0
            for k in range(3):
                component = 0.0
                for principal in range(3):
                    component += summary[PRINCIPAL + principal, k] * turn[principal, axis]
                row[ROTATION + 3 * k + axis] = component
                variance += (summary[SPREAD, k] * turn[k, axis]) ** 2
                offset += component * row[CENTER + k]
            row[SIZE + axis] = max(math.sqrt(2.6 * variance + 1.5 * offset**2), 2 * MIN_SIZE)
        row[NOISE] *= summary[SPREAD, 1]


@helper
def _square_to_diamond(row: Floats) -> None:
    """Turn by 45 degrees about z. The surface is nearly the same if a and b are equal."""
    corner = 0.5 * (row[SIZE] + row[SIZE + 1]) * 2 ** (0.5 - 0.5 * row[SHAPE + 1])
    row[SIZE], row[SIZE + 1], row[SHAPE + 1] = corner, corner, 2 - row[SHAPE + 1]
    for at in range(ROTATION, ROTATION + 9, 3):
        x, y = row[at] * math.sqrt(0.5), row[at + 1] * math.sqrt(0.5)
        row[at], row[at + 1] = x + y, y - x


@helper
def reform(source: Floats, form: Ints, row: Floats) -> None:
    """Copy a hypothesis in another form, which has the same surface if the shape is symmetric."""
    for field in range(FIELDS):
        row[field] = source[field]
    if form[0]:
        _square_to_diamond(row)
    if form[1] != 2:
        for _ in range(form[1] + 1):
            for at in range(ROTATION, SIZE + 3, 3):
                row[at], row[at + 1], row[at + 2] = row[at + 1], row[at + 2], row[at]
        row[SHAPE], row[SHAPE + 1] = row[SHAPE + 1], row[SHAPE]
        row[TAPER], row[TAPER + 1] = 0.0, 0.0
    if form[2]:
        _square_to_diamond(row)
    if form[3]:
        for at in range(ROTATION, ROTATION + 9, 3):
            row[at], row[at + 1] = row[at + 1], -row[at]
        row[SIZE], row[SIZE + 1] = row[SIZE + 1], row[SIZE]
        row[TAPER], row[TAPER + 1] = row[TAPER + 1], row[TAPER]


@helper
def _alike(first: Floats, second: Floats) -> bool:
    """Whether two hypotheses are one minimum in one form, but for a swap of x and y."""
    parallel = apart = 0.0
    for k in range(3):
        parallel += first[ROTATION + 3 * k + 2] * second[ROTATION + 3 * k + 2]
        apart += abs(first[CENTER + k] - second[CENTER + k])
    apart += abs(first[SHAPE] - second[SHAPE]) + abs(first[SHAPE + 1] - second[SHAPE + 1])
    return abs(parallel) > 0.97 and apart < 0.3


@kernel
def promote(table: Floats, forms: Ints, finalists: Floats) -> None:
    """Fill `finalists` with the best distinct hypotheses, each in every one of the forms.

    The table's costs are spoilt.
    """
    for first in range(0, len(finalists), len(forms)):
        best = 0
        for at in range(len(table)):
            if table[at, COST] < table[best, COST] or math.isnan(table[best, COST]):
                best = at
        for form in range(len(forms)):
            reform(table[best], forms[form], finalists[first + form])
        for at in range(len(table)):
            if at == best or _alike(table[at], table[best]):
                table[at, COST] += 1e4
