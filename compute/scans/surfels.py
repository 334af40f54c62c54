"""Turns a mesh or scans into surfels: small oriented discs that cover the surface evenly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh, area_vectors
from beliefscan.compute.geometry.neighbours import local_planes, nearest, sample, spacing, tree_of
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.geometry.solids import cast
from beliefscan.compute.scans.scan import Scan

_MESH_CELLS = 6000  # squares of one spacing; slanted and creased ones hold several surfels
_SCAN_CELLS = 1500  # for each view
_TRIANGLE = np.array([[1.4, 0], [-0.7, 1.2], [-0.7, -1.2]])  # spacings
_OVERSAMPLING = 10
_PER_SQUARE = 1.3  # cubes that a square of one spacing meets, on average
_MOST_SCAN_POINTS = 8000
_NEIGHBOURS = 20
_STRAY_GAP = 4.0  # times the usual distance to the fourth neighbour


@dataclass(frozen=True, eq=False)
class Surfels:
    """(N, 3) centres and unit normals on the side that can be seen, about `spacing` mm apart.

    `area` is that of the surface that they cover, in mm^2.
    """

    points: Floats
    normals: Floats
    spacing: float
    area: float

    def moved(self, pose: Pose) -> "Surfels":
        return replace(self, points=pose.apply(self.points), normals=pose.rotate(self.normals))

    def mesh(self) -> Mesh:
        """A loose triangle for each, large enough to leave no gaps."""
        across = unit(np.cross(self.normals, np.eye(3)[np.abs(self.normals).argmin(axis=1)]))
        tangents = np.stack([across, np.cross(self.normals, across)], axis=1)
        corners = self.points[:, None] + self.spacing * _TRIANGLE @ tangents
        return Mesh(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))


def mesh_surfels(mesh: Mesh) -> Surfels:
    """Surfels that lie exactly on the faces. Neither winding nor watertightness is relied on."""
    corners = mesh.triangles
    crossed = area_vectors(corners)
    areas = np.cumsum(np.linalg.norm(crossed, axis=1)) / 2
    if not (len(areas) and 0 < areas[-1] < np.inf):
        raise InputError("The mesh has no area, or is not finite. Check that it holds faces.")
    rng, count = np.random.default_rng(0), _MESH_CELLS * _OVERSAMPLING
    faces = np.searchsorted(areas, (np.arange(count) + 0.5) * areas[-1] / count)
    points = np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), count), corners[faces])
    normals, step = unit(crossed[faces]), float(np.sqrt(areas[-1] / _MESH_CELLS))
    kept = _thinned(points, 0.9 * normals, step)
    return _visible_sides(mesh, Surfels(points[kept], normals[kept], step, float(areas[-1])))


def fused_surfels(views: Sequence[Surfels]) -> Surfels:
    """One smooth layer from the `raw_surfels` of scans in one frame."""
    points = np.concatenate([view.points for view in views])
    normals = np.concatenate([view.normals for view in views])
    area = max(view.area for view in views)
    step = max(float(np.median([view.spacing for view in views])), np.sqrt(area / _SCAN_CELLS))
    kept = _thinned(points, 0.65 * normals, step)
    points, normals = _smoothed(points, normals, kept)
    return Surfels(points, normals, float(step), len(points) * float(step) ** 2 / _PER_SQUARE)


def _thinned(points: Floats, facings: Floats, step: float) -> Ints:
    """Per cube and rounded facing, the index of the most central point.

    Facings are normals: the shorter they are made, the fewer directions are told apart.
    """
    cells = np.column_stack([(points - points.min(axis=0)) // step, np.zeros(len(points))])
    cells[:, 3] = (np.rint(facings) + 1) @ [1, 3, 9]
    keys = cells @ np.cumprod([1, *(cells.max(axis=0)[:3] + 1)])
    _, owners, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(owners, axis) / counts for axis in points.T])
    order = np.lexsort((np.linalg.norm(points - means[owners], axis=1), owners))
    central: Ints = order[np.cumsum(counts) - counts]
    return central


def _visible_sides(mesh: Mesh, surfels: Surfels) -> Surfels:
    """Keep each side from which a ray escapes. Surfels in cavities follow the majority's side."""
    points, normals = surfels.points, surfels.normals
    front, back = (
        np.isinf(cast(mesh, points + 1e-3 * surfels.spacing * way, way)[0])
        for way in (normals, -normals)
    )
    neither, is_wound_outward = ~(front | back), front.sum() >= back.sum()
    front, back = front | (neither & is_wound_outward), back | (neither & ~is_wound_outward)
    return Surfels(
        np.concatenate([points[front], points[back]]),
        np.concatenate([normals[front], -normals[back]]),
        surfels.spacing,
        surfels.area * float(front.sum() + back.sum()) / len(points),
    )


def raw_surfels(scan: Scan) -> Surfels:
    """A scan's points, less strays, with rough normals: toward the sensor, or else both ways."""
    points = np.unique(sample(scan.points, _MOST_SCAN_POINTS), axis=0)
    gaps = nearest(tree_of(points), points, 5)[0][:, -1]
    points = points[gaps <= _STRAY_GAP * np.median(gaps)]
    tree = tree_of(points)
    normals, _ = local_planes(tree, points, _NEIGHBOURS)
    step = spacing(tree)
    if scan.has_rays:
        normals[np.vecdot(normals, scan.rays_to(points)) > 0] *= -1
    else:
        points, normals = np.tile(points, (2, 1)), np.concatenate([normals, -normals])
    return Surfels(points, normals, step, len(points) * step**2)


def _smoothed(points: Floats, normals: Floats, kept: Ints) -> tuple[Floats, Floats]:
    """Move the kept points onto quadrics through those of their neighbours that face their way."""
    count = int(np.clip(8 * len(points) / len(kept), _NEIGHBOURS, 3 * _NEIGHBOURS))
    distances, near = nearest(tree_of(points), points[kept], count)
    weights = np.clip(2 * np.vecdot(normals[near], normals[kept, None]) - 0.8, 0, 1)
    up = unit(np.einsum("nk,nki->ni", weights, normals[near]))
    right = unit(np.cross(up, np.eye(3)[np.abs(up).argmin(axis=1)]))
    frames, reach = np.stack([right, np.cross(up, right), up], axis=2), distances[:, -1:] + 1e-9
    u, v, height = np.moveaxis((points[near] - points[kept, None]) @ frames, 2, 0) / reach
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=2)
    weighted = (terms * weights[..., None]).transpose(0, 2, 1)
    ridge = np.diag([0, 0.01, 0.01, 0.02, 0.02, 0.02])
    fit = np.linalg.solve(weighted @ terms + ridge, weighted @ height[..., None])[..., 0]
    tilted = np.column_stack([-fit[:, 1:3], np.ones(len(fit))])
    return points[kept] + fit[:, :1] * reach * up, unit(np.matvec(frames, tilted))
