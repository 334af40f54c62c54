"""How different two posed objects would look from each side, once each may shift to fit.

A view is verified in whatever nearby pose suits it best, so a face that merely lies further back
shows nothing. What counts is the misfit that is left after a least-squares shift and turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.coarse_icp import height_above
from beliefscan.compute.matching.fine_icp import ROBUST
from beliefscan.compute.matching.steps import POSE, turned
from beliefscan.compute.models.surface import CELL, DIAMETER
from beliefscan.compute.planning.shapes import (
    OUTLINE_GRIP,
    PATCH_ROWS,
    PATCHES,
    Shape,
    nearest_sights,
)
from beliefscan.compute.simd.jit import inlined, kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    Lanes,
    clip,
    maximum,
    minimum,
    rows_of,
    scratch,
    splat,
    total,
    where,
)

_WIDEST_GAP = 0.06  # diameters; a wider one would drag the pose about


@dataclass(frozen=True, eq=False)
class Posed:
    shape: Shape
    pose: Pose


def differences(posed: Sequence[Posed]) -> Floats:
    """(H, H, P, 2): for each patch of the first, how the second's surface differs there.

    The two numbers are the mean gap along the normal in mm, and the share of the patch that
    departs from that mean, as at a hole or a pin.
    """
    rotations = np.array([one.pose.rotation for one in posed])
    shifts = np.array([one.pose.translation for one in posed])
    relative = np.empty((len(posed), len(posed), POSE), np.float32)
    relative[..., :9] = (rotations.mT @ rotations[:, None]).reshape(len(posed), -1, 9)
    relative[..., 9:] = np.vecmat(shifts[:, None] - shifts, rotations)
    groups: dict[Shape, list[int]] = {}
    for at, one in enumerate(posed):
        groups.setdefault(one.shape, []).append(at)
    found = np.zeros((len(posed), len(posed), PATCHES, 2), np.float32)
    for own, firsts in groups.items():
        for other, seconds in groups.items():
            pairs = np.array(firsts), np.array(seconds)
            _differ(*pairs, relative, own.rows, other.field, other.gauges, found)
    return found


def misfits(
    posed: Posed, gaps: Floats, sights: Floats, variances: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Robust mean squared deviations of G rivals, whose (G, P, 2) `differences` are given.

    Args:
        sights: (V, 3) in the frame that `posed` lies in.
        variances: Of the surface's position, and of the outline's.

    Returns:
        (V, G) for each sight, and (G, P) what each patch adds to the last sight's.
    """
    shape, blocks = posed.shape, -(-len(gaps) // WIDTH)
    padded = np.zeros((blocks * WIDTH, PATCHES, 2), np.float32)
    padded[: len(gaps)] = gaps
    lanes = padded.reshape(blocks, WIDTH, -1).mT.ravel()
    whole = np.empty((len(sights), blocks * WIDTH), np.float32)
    parts = np.empty((blocks, PATCHES, WIDTH), np.float32)
    sides, sharpness = nearest_sights(sights @ posed.pose.rotation), 1 / np.array(variances)
    tables = shape.slopes, shape.shown, shape.solvers
    _misfit(lanes, sides, tables, sharpness, whole.ravel(), parts.ravel())
    return whole[:, : len(gaps)], parts.mT.reshape(-1, PATCHES)[: len(gaps)]


@kernel
def _differ(
    firsts: Ints,
    seconds: Ints,
    relative: Floats,
    surfels: Floats,
    field: Floats,
    gauges: Floats,
    found: Floats,
) -> None:
    rows, planes = rows_of(surfels), rows_of(field)
    pose, distances, widest = scratch(POSE), scratch(PATCH_ROWS), _WIDEST_GAP * gauges[DIAMETER]
    for first in firsts:
        for second in seconds:
            for k in range(POSE):
                pose[k] = relative[first, second, k]
            for patch in range(PATCHES if first != second else 0):
                gaps = weights = splat(1e-3)
                for row in range(PATCH_ROWS):
                    at = 6 * (patch * PATCH_ROWS + row)
                    x, y, z = turned(pose, rows[at], rows[at + 1], rows[at + 2])
                    normal = turned(pose, rows[at + 3], rows[at + 4], rows[at + 5])
                    way, height = height_above(
                        planes, gauges, x + pose[9], y + pose[10], z + pose[11]
                    )
                    # Near an edge the nearest surface may be the next face, which says nothing.
                    along = way[0] * normal[0] + way[1] * normal[1] + way[2] * normal[2]
                    gaps = gaps - along * along * along * clip(height, -widest, widest)
                    weights, distances[row] = weights + along * along, minimum(abs(height), widest)
                mean, departing = total(gaps) / total(weights), splat(0.0)
                for row in range(PATCH_ROWS):
                    departing += where(distances[row] > abs(mean) + gauges[CELL], 1.0, 0.0)
                found[first, second, patch, 0] = mean
                found[first, second, patch, 1] = total(departing) / (PATCH_ROWS * WIDTH)


@inlined
def _loss(squared: Lanes) -> Lanes:
    return squared / (1.0 + squared * (0.5 / ROBUST))


@kernel
def _misfit(
    lanes: Floats,
    sides: Ints,
    tables: tuple[Floats, Floats, Floats],
    sharpness: Floats,
    whole: Floats,
    parts: Floats,
) -> None:
    """One rival in each lane."""
    slopes, shown, solvers = tables
    gaps, sums, shares = rows_of(lanes), rows_of(whole), rows_of(parts)
    blocks, pull, step = len(parts) // (PATCHES * WIDTH), scratch(6), scratch(6)
    for view in range(len(sides)):
        side = sides[view]
        for block in range(blocks):
            for k in range(6):
                pull[k] = step[k] = splat(0.0)
            for patch in range(PATCHES):
                grip = shown[side, patch, 0] + OUTLINE_GRIP * shown[side, patch, 1]
                gap = gaps[2 * (block * PATCHES + patch)] * grip
                for k in range(6):
                    pull[k] += gap * slopes[patch, k]
            for k in range(6):
                for j in range(6):
                    step[k] += pull[j] * solvers[side, k, j]
            misfit = splat(0.0)
            for patch in range(PATCHES):
                at = block * PATCHES + patch
                left = gaps[2 * at]
                for k in range(6):
                    left -= step[k] * slopes[patch, k]
                surface = maximum(_loss(left * left * sharpness[0]), 2 * ROBUST * gaps[2 * at + 1])
                outline = _loss(left * left * sharpness[1])
                shares[at] = surface * shown[side, patch, 0] + outline * shown[side, patch, 1]
                misfit += shares[at]
            sums[view * blocks + block] = misfit
