"""A surface of triangles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import Pose


def area_vectors(triangles: Floats) -> Floats:
    """(..., 3) normals of (..., 3, 3) triangles, each as long as twice the area."""
    first, second, third = np.moveaxis(triangles, -2, 0)
    return np.cross(second - first, third - first)


@dataclass(frozen=True, eq=False)
class Mesh:
    """(V, 3) vertices in millimetres and (F, 3) faces. It need not be watertight."""

    vertices: Floats
    faces: Ints

    @property
    def triangles(self) -> Floats:
        """(F, 3, 3) corners."""
        return self.vertices[self.faces]

    def moved(self, pose: Pose) -> Mesh:
        return Mesh(pose.apply(self.vertices), self.faces)

    @staticmethod
    def joined(meshes: list[Mesh]) -> Mesh:
        starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
        return Mesh(
            np.concatenate([mesh.vertices for mesh in meshes]),
            np.concatenate([mesh.faces + at for mesh, at in zip(meshes, starts, strict=True)]),
        )
