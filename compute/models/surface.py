"""One connected knowledge of a surface, laid out for the kernels that verify scans against it."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.neighbours import closest, nearest, tree_of
from beliefscan.compute.geometry.surfels import Surfels
from beliefscan.compute.simd.lanes import WIDTH

LANDMARKS = 256
ADJACENT_LEAVES = 8
OFFSET_STEPS = 8  # of a field cell's offset byte, per cell
DISC_RADIUS = 0.8  # in spacings

# Entries of `Sheet.gauges`.
CORNER = 0  # three entries: the field's lowest corner
SHAPE = 3  # three entries: its cells along x, y and z
CELL = 6
SPACING = 7
DIAMETER = 8

_CELLS_PER_SURFEL = 5
_MARGIN = 3  # cells


@dataclass(frozen=True, eq=False)
class Sheet:
    """A whole mesh, or what one placement of an object showed. Millimetres, in the object's frame.

    Attributes:
        leaves: Flat float32 (L, 6, WIDTH): centres and normals of surfels, in compact groups.
        leaf_centers: Flat float32 (ceil(L / WIDTH), 3, WIDTH).
        adjacent: (L, ADJACENT_LEAVES) int32, each leaf's nearest, itself included.
        field: Flat int8 (X, Y, Z, 4). Per cell, the plane that best stands for the nearest surface:
            its normal times 127, and the height of the cell's centre above it.
        landmarks: Flat float32 (LANDMARKS / WIDTH, 6, WIDTH) surfels, each as far as can be from
            those before it, so that any first few outline the whole.
        gauges: float32 numbers, indexed by this module's constants.
    """

    leaves: Floats
    leaf_centers: Floats
    adjacent: Ints
    field: Ints
    landmarks: Floats
    gauges: Floats

    @property
    def surfels(self) -> Surfels:
        table = from_rows(self.leaves, 6).astype(float)
        return Surfels(table[:, :3], table[:, 3:], float(self.gauges[SPACING]))

    @property
    def diameter(self) -> float:
        return float(self.gauges[DIAMETER])


def build_sheet(surfels: Surfels) -> Sheet:
    table = np.hstack([surfels.points, surfels.normals])
    table = np.resize(table, (-(-len(table) // WIDTH) * WIDTH, 6))
    table = table[np.concatenate(leaves_of(table[:, :3], np.arange(len(table))))]
    centers = table[:, :3].reshape(-1, WIDTH, 3).mean(axis=1)
    adjacent = nearest(tree_of(centers), centers, ADJACENT_LEAVES)[1]
    adjacent = adjacent[:, np.arange(ADJACENT_LEAVES) % adjacent.shape[1]]
    landmarks = table[_farthest_first(table[:, :3], LANDMARKS)]
    diameter = np.linalg.norm(landmarks[:WIDTH, None, :3] - landmarks[:, :3], axis=2).max()
    field, corner, cell = _field(surfels)
    gauges = np.array([*corner, *field.shape[:3], cell, surfels.spacing, diameter], np.float32)
    return Sheet(
        to_rows(table),
        to_rows(centers),
        np.ascontiguousarray(adjacent, np.int32),
        field.ravel(),
        to_rows(landmarks),
        gauges,
    )


def to_rows(table: Floats) -> Floats:
    """An (N, K) table as flat float32 (N / WIDTH, K, WIDTH), filled up with its first entries."""
    columns = table.shape[1]
    if len(table) % WIDTH:
        table = np.resize(table, (-(-len(table) // WIDTH) * WIDTH, columns))
    return table.reshape(-1, WIDTH, columns).transpose(0, 2, 1).astype(np.float32, "C").ravel()


def from_rows(rows: Floats, columns: int) -> Floats:
    return rows.reshape(-1, columns, WIDTH).transpose(0, 2, 1).reshape(-1, columns)


def leaves_of(points: Floats, members: Ints) -> list[Ints]:
    """Groups of WIDTH neighbours, by median splits of a whole number of such groups."""
    """Compact groups of WIDTH among (N, D) points. Groups that follow each other lie close."""
    if len(members) == WIDTH:
        return [members]
    own = points[members]
    members = members[own[:, np.ptp(own, axis=0).argmax()].argsort()]
    half = len(members) // (2 * WIDTH) * WIDTH
    return leaves_of(points, members[:half]) + leaves_of(points, members[half:])


def _farthest_first(points: Floats, count: int) -> list[int]:
    centered = np.ascontiguousarray((points - points.mean(axis=0)).T)
    lengths = (centered**2).sum(axis=0)
    chosen, gaps = [int(lengths.argmax())], np.full(len(points), np.inf)
    while len(chosen) < count:
        last = chosen[-1]
        gaps = np.minimum(gaps, lengths + lengths[last] - 2 * centered[:, last] @ centered)
        chosen.append(int(gaps.argmax()))
    return chosen


def _field(surfels: Surfels) -> tuple[Ints, Floats, float]:
    """The (X, Y, Z, 4) field, its lowest corner and the size of its cells."""
    from scipy.ndimage import distance_transform_edt

    points, extent = surfels.points, np.ptp(surfels.points, axis=0)
    cell = surfels.spacing / 2
    while np.prod(extent / cell + 2 * _MARGIN) > _CELLS_PER_SURFEL * max(len(points), 2000):
        cell *= 1.02
    corner, shape = points.min(axis=0) - _MARGIN * cell, (extent // cell).astype(int) + 2 * _MARGIN
    owners = np.full(shape, -1)
    owners[tuple(((points - corner) // cell).astype(int).T)] = np.arange(len(points))
    steps, sources = distance_transform_edt(owners < 0, return_indices=True)
    owners, is_near = owners[tuple(sources)].ravel(), steps.ravel() < 2
    centers = corner + cell * (np.indices(shape).reshape(3, -1).T + 0.5)
    owners[is_near] = closest(tree_of(points), centers[is_near])[1]

    offsets, normals = centers - points[owners], surfels.normals[owners]
    heights = np.vecdot(offsets, normals)
    aside = offsets - heights[:, None] * normals
    radius = DISC_RADIUS * surfels.spacing + 0.3 * np.abs(heights)
    beyond = np.maximum(1 - radius / (np.linalg.norm(aside, axis=1) + 1e-9), 0)
    away = (heights + np.copysign(1e-6, heights))[:, None] * normals + beyond[:, None] * aside
    distances = np.linalg.norm(away, axis=1, keepdims=True)
    planes = np.hstack([127 * away / distances, np.minimum(OFFSET_STEPS * distances / cell, 127)])
    return np.rint(planes).astype(np.int8).reshape(*shape, 4), corner, cell
