"""Meshes with fewer triangles, for drawing."""

import numpy as np

from beliefscan.compute.geometry.mesh import Mesh, area_vectors

_FINEST = 2**-20  # of the longest side, so that a cell's three indices fit one integer


def decimated(mesh: Mesh, most_faces: int) -> Mesh:
    """At most so many faces, by vertex clustering. A mesh that has no more is only welded."""
    corners = mesh.triangles
    size = float(np.ptp(mesh.vertices, axis=0).max())
    doubled_areas = area_vectors(corners)
    even_cell = np.sqrt(np.linalg.norm(doubled_areas, axis=1).sum() / most_faces)
    # CAD meshes crowd their triangles on small curves, so cells well below that often suffice.
    cell = max(even_cell / 4 if len(mesh.faces) > most_faces else 0.0, _FINEST * size)
    while len((mesh := _clustered(mesh, cell)).faces) > most_faces:
        cell *= max(np.sqrt(len(mesh.faces) / most_faces), 1.2)
    return mesh


def _clustered(mesh: Mesh, cell: float) -> Mesh:
    """The vertices in each cube become their mean. Faces that vanish or coincide are dropped."""
    cubes = ((mesh.vertices - mesh.vertices.min(axis=0)) / cell).astype(np.int64)
    _, owners, counts = np.unique(
        cubes @ [1, 2**21, 2**42], return_inverse=True, return_counts=True
    )
    means = np.column_stack([np.bincount(owners, axis) / counts for axis in mesh.vertices.T])
    faces = owners[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    faces = faces[np.sort(np.unique(np.sort(faces), axis=0, return_index=True)[1])]
    used, renumbered = np.unique(faces, return_inverse=True)
    return Mesh(means[used], renumbered.reshape(-1, 3))
