"""A known object made ready for planning: patches of its surface, and which show from where."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.neighbours import closest, sample, tree_of
from beliefscan.compute.geometry.pose import frame_along, spread_directions, unit
from beliefscan.compute.geometry.surfels import Surfels, mesh_surfels
from beliefscan.compute.models.surface import CELL, OFFSET_STEPS, build_sheet, to_rows
from beliefscan.compute.planning.exposure import exposure
from beliefscan.compute.recognition import KnownObject
from beliefscan.compute.simd.lanes import WIDTH

PATCHES = 128
PATCH_ROWS = 2
SIGHTS = spread_directions(320)
OUTLINE_GRIP = 0.01  # the outline's say in a pose, beside the surface's

_PROBES = PATCH_ROWS * WIDTH
_CLUSTERING_ROUNDS = 6
_TURNING = 0.25  # diameters that a change of normal counts for, so that patches keep to one face
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_OUTWARD = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)])


@dataclass(frozen=True, eq=False)
class Shape:
    """Millimetres, in the object's frame. D runs over `SIGHTS` and P over the patches.

    Attributes:
        field: With `gauges`, the distance field of a `Sheet`.
        rows: Some surfels of each patch, laid out by `to_rows`.
        centers: (P, 3); likewise `normals`.
        slopes: (P, 6) how far each patch moves along its normal with a shift and a turn.
        shown: (D, P, 2) each patch's share of a view's hits, and of its outline.
        solvers: (D, 6, 6) inverse normal matrices of a fit of the pose to that view.
        error: How far a good specimen's surface may be off the field's: one standard deviation.
    """

    field: Floats
    gauges: Floats
    rows: Floats
    centers: Floats
    normals: Floats
    slopes: Floats
    shown: Floats
    solvers: Floats
    error: float
    patch_size: float


def surfels_of(known: KnownObject) -> Surfels:
    return known.surface.surfels() if known.surface else mesh_surfels(known.primitive.shape.mesh())


@lru_cache(maxsize=32)
def shape_of(known: KnownObject) -> Shape:
    """Takes about a tenth of a second, so it is made only for objects that come into question."""
    whole = surfels_of(known)
    if known.surface and len(known.surface.sheets) == 1:
        sheet = known.surface.sheets[0]
    else:
        sheet = build_sheet(whole)
    table = np.hstack([whole.points, whole.normals])
    patches = _patches(table * np.repeat([1, _TURNING * sheet.diameter], 3))
    means = np.array([table[members].mean(axis=0) for members in patches])
    centers, normals = means[:, :3], unit(means[:, 3:] + 1e-9)
    patch_size = whole.spacing * (len(table) / PATCHES) ** 0.5
    cosines = exposure(whole, SIGHTS)
    hits = np.column_stack([cosines[:, members].sum(axis=1) for members in patches])
    probes = [np.resize(sample(members, _PROBES), _PROBES) for members in patches]
    shown = np.stack([hits, _outlines(centers, normals, patch_size)], axis=2)
    shown /= shown.sum(axis=1, keepdims=True) + 1e-9
    arms = (centers - centers.mean(axis=0)) / sheet.diameter
    slopes = np.hstack([normals, np.cross(arms, normals)])
    grips = (slopes.T * (shown @ [1, OUTLINE_GRIP])[:, None]) @ slopes
    spread = float(np.trace(known.primitive.covariance[:3, :3]) / 3) ** 0.5
    rounding = float(sheet.gauges[CELL]) / OFFSET_STEPS / 2
    return Shape(
        field=sheet.field.view(np.float32),
        gauges=sheet.gauges,
        rows=to_rows(table[np.concatenate(probes)]),
        centers=centers,
        normals=normals,
        slopes=slopes.astype(np.float32),
        shown=shown.astype(np.float32),
        solvers=np.linalg.inv(grips + 1e-5 * np.eye(6)).astype(np.float32),
        error=math.hypot(known.surface.error if known.surface else spread, rounding),
        patch_size=patch_size,
    )


def nearest_sights(sights: Floats) -> Ints:
    """Indices into `SIGHTS` for (..., 3) lines of sight."""
    closeness: Floats = sights.astype(np.float32) @ SIGHTS.T.astype(np.float32)
    nearest: Ints = closeness.argmax(axis=-1)
    return nearest


def _patches(keys: Floats) -> list[Ints]:
    """The members of each of `PATCHES` compact clusters among (N, 6) keys, by k-means."""
    means = np.resize(sample(keys, PATCHES), (PATCHES, 6))
    for _ in range(_CLUSTERING_ROUNDS):
        owners = closest(tree_of(means), keys)[1]
        clusters = [np.flatnonzero(owners == patch) for patch in range(PATCHES)]
        patches: list[Ints] = [one if len(one) else np.zeros(1, int) for one in clusters]
        means = np.array([keys[members].mean(axis=0) for members in patches])
    return patches


def _outlines(centers: Floats, normals: Floats, patch_size: float) -> Floats:
    """(D, P) how much each patch shapes the outline, be it seen or turned away."""
    outward = np.array([_OUTWARD @ frame_along(sight).T for sight in SIGHTS])
    reach = outward @ centers.T
    is_outermost = reach > reach.max(axis=2, keepdims=True) - patch_size / 2
    shares = is_outermost * np.maximum(outward @ normals.T, 0) ** 2
    totals: Floats = (shares / is_outermost.sum(axis=2, keepdims=True)).sum(axis=1)
    return totals
