"""A triangulated surface, with the search structures that kernels match scans against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.bvh import build_bvh, first_hits, nearest_points, triangles_of
from beliefscan.compute.geometry.mesh import area_vectors
from beliefscan.compute.geometry.ordering import farthest_first
from beliefscan.compute.geometry.pose import spread_directions, unit
from beliefscan.compute.models.pair_table import PairTable, build_pair_table
from beliefscan.compute.scans.surfels import Surfels
from beliefscan.compute.simd.tables import to_rows

SAMPLES = 1024
LANDMARKS = 256
OFFSET_STEPS = 8  # of a field cell's offset byte, per cell

# Entries of `Surface.grid`.
CORNER = 0  # three entries: the field's lowest corner
SHAPE = 3  # three entries: its cells along x, y and z
CELL = 6

_CELLS = 30_000
_MARGIN = 3  # cells
_HULL_DIRECTIONS = spread_directions(700)
_ESCAPES = spread_directions(14)


@dataclass(frozen=True, eq=False)
class Surface:
    """A whole mesh, or what one placement of an object showed. Millimetres, in the model's frame.

    Attributes:
        tree: Its triangles, wound outward, as `geometry.bvh` holds them.
        feature_of: (T,) int16, the feature that each of the tree's triangles belongs to, or -1.
        face_of: The same for the faces of a machined part, which its sharp edges divide.
        field: Flat int8 (X, Y, Z, 4). Per cell, the plane that best stands for the nearest surface:
            its normal times 127, and the height of the cell's centre above it.
        grid: float32 numbers that place the field, indexed by this module's constants.
        samples: (SAMPLES, 6) float32 points and normals that a sensor can see. Each is as far as
            can be from those before it, so that any first few cover the whole.
        hull: (H, 3) float32 corners of the convex hull.
        area: That a sensor can see, in mm^2.
        is_partial: It was learned from scans, so the object may go on beyond its edge.
        sights: (V, 3) the lines of sight of those scans, if they are known.
    """

    tree: Floats
    feature_of: Ints
    face_of: Ints
    field: Ints
    grid: Floats
    samples: Floats
    hull: Floats
    area: float
    is_partial: bool
    sights: Floats

    @cached_property
    def diameter(self) -> float:
        ends = self.samples[:8, None, :3]
        return float(np.linalg.norm(self.hull - ends, axis=2).max())

    @property
    def overhang(self) -> float:
        """How far its triangles may stand out over an edge: those from scans overlap."""
        return 1.4 * (self.area / len(self.feature_of)) ** 0.5 if self.is_partial else 0.0

    @cached_property
    def normals(self) -> Floats:
        """(T, 3) of the tree's triangles."""
        return unit(area_vectors(triangles_of(self.tree)) + 1e-30).astype(np.float32)

    @cached_property
    def sample_rows(self) -> Floats:
        return to_rows(self.samples)

    @cached_property
    def pairs(self) -> PairTable:
        return build_pair_table(self.samples, LANDMARKS, self.diameter, self.area)


def build_surface(
    triangles: Floats,
    surfels: Surfels,
    *,
    sights: Floats | None = None,
    labels: tuple[Ints, Ints] | None = None,
) -> Surface:
    """From (F, 3, 3) triangles that are wound outward, and surfels that cover them evenly.

    `sights` are given, if only as an empty array, for a surface that comes from scans.
    `labels` are each triangle's feature and face.
    """
    is_partial = sights is not None
    tree, order = build_bvh(triangles)
    table = np.hstack([surfels.points, surfels.normals])
    if not is_partial and (shows := _can_be_seen(tree, surfels)).any():
        table = table[shows]
    corners = surfels.points if is_partial else triangles.reshape(-1, 3)
    # Both faces of a thin wall get their samples.
    apart = table * np.repeat([1, surfels.spacing * np.sqrt(len(table) / SAMPLES)], 3)
    feature_of, face_of = np.array(labels or np.full((2, len(triangles)), -1), np.int16)
    return Surface(
        tree,
        feature_of[order],
        face_of[order],
        *_distance_field(tree, corners),
        samples=table[farthest_first(apart, SAMPLES)].astype(np.float32),
        hull=hull_corners(corners).astype(np.float32),
        area=surfels.area * len(table) / len(surfels.points),
        is_partial=is_partial,
        sights=np.empty((0, 3)) if sights is None else np.array(sights, float, order="C"),
    )


def hull_corners(points: Floats) -> Floats:
    """Those of (N, 3) points that reach farthest in one of some hundred directions."""
    points = np.unique(points.astype(np.float32), axis=0).astype(float)
    evened = points / np.maximum(np.ptp(points, axis=0), 1e-9) ** 0.5
    corners: Floats = points[np.unique([(evened @ way).argmax() for way in _HULL_DIRECTIONS])]
    return corners


def _can_be_seen(tree: Floats, surfels: Surfels) -> Flags:
    starts = surfels.points + 0.01 * surfels.spacing * surfels.normals
    shows = np.zeros(len(starts), bool)
    for way in [0.0, *(0.9 * _ESCAPES)]:
        hidden = np.flatnonzero(~shows)
        shows[hidden] = first_hits(tree, starts[hidden], surfels.normals[hidden] + way)[1] < 0
    return shows


def _distance_field(tree: Floats, corners: Floats) -> tuple[Ints, Floats]:
    extent = np.ptp(corners, axis=0)
    cell = extent.max() / 200
    while np.prod(extent / cell + 2 * _MARGIN) > _CELLS:
        cell *= 1.02
    # The odd shift keeps the cells' centres off flat faces, from which no direction leads away.
    corner = corners.min(axis=0) - (_MARGIN + 0.013) * cell
    shape = (extent // cell).astype(int) + 2 * _MARGIN + 1
    away, _ = nearest_points(tree, corner + cell * (np.indices(shape).reshape(3, -1).T + 0.5))
    distances = np.linalg.norm(away, axis=1, keepdims=True) + 1e-12
    planes = np.hstack([127 * away / distances, np.minimum(OFFSET_STEPS * distances / cell, 127)])
    return np.rint(planes).astype(np.int8).ravel(), np.array([*corner, *shape, cell], np.float32)
