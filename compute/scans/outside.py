"""The points of a mesh that a sensor could reach."""

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import spread_directions
from beliefscan.compute.geometry.solids import cast

_DIRECTIONS = 48
_LEAST_SHOWN = 0.1  # share of the area, below which fewer points are given
_NEARLY_ALL = 0.9
_LIFT = 1e-4  # of the mesh's size: enough for a ray to leave its own face


def outer_points(mesh: Mesh, count: int) -> Floats:
    """About (count, 3) points spread by area over what shows of a mesh; the same ones each time."""
    points = _spread_over(mesh, count)
    shows = _is_outside(mesh, points)
    if shows.mean() > _NEARLY_ALL:
        return points[shows]
    points = _spread_over(mesh, round(count / max(shows.mean(), _LEAST_SHOWN)))
    return points[_is_outside(mesh, points)]


def _spread_over(mesh: Mesh, count: int) -> Floats:
    import trimesh

    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    return np.array(trimesh.sample.sample_surface(surface, count, seed=0)[0])


def _is_outside(mesh: Mesh, points: Floats) -> Flags:
    """Which of (N, 3) points on a mesh have a line of sight out of it.

    Ribs, cavities and the buried faces of an assembly have none. The faces' winding does not count.
    """
    lift = _LIFT * np.linalg.norm(np.ptp(mesh.vertices, axis=0))
    shows = np.zeros(len(points), bool)
    for direction in np.random.default_rng(0).permutation(spread_directions(_DIRECTIONS)):
        hidden = np.flatnonzero(~shows)
        if len(hidden):
            shows[hidden] = np.isinf(cast(mesh, points[hidden] + lift * direction, direction)[0])
    return shows
