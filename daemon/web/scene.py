"""One view as the page draws it: points, and part surfaces with their uncertainty."""

from typing import Any

import numpy as np
from msgspec import Struct

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting import Fit
from beliefscan.compute.geometry.pose import Pose
from beliefscan.protocol.events import Cloud, Part, View
from beliefscan.protocol.points import unpack_points

MOST_RINGS = 32
LEAST_RINGS = 12


class PartMesh(Struct, frozen=True):
    """A part's mesh. `errors` is each face's prediction error: one standard deviation, in mm."""

    vertices: list[list[float]]
    faces: list[list[int]]
    errors: list[float]


class Scene(Struct, frozen=True):
    """In the table's frame if the view has one, and otherwise in the scan's.

    `points` is None once the journal has dropped the scan.
    """

    points: list[list[float]] | None
    surfaces: list[PartMesh]


def scene_of(view: View, cloud: Cloud | None) -> Scene:
    placed = view.to_table
    to_table = Pose(np.array(placed.rotation), np.array(placed.translation)) if placed else Pose()
    fits = [_fit(part).moved(to_table) for part in view.parts]
    largest = max((fit.size.max() for fit in fits), default=1.0)
    return Scene(
        points=_rounded(to_table.apply(unpack_points(cloud.points))) if cloud else None,
        surfaces=[_surface(fit, fit.size.max() / largest) for fit in fits],
    )


def _fit(part: Part) -> Fit:
    form = (part.size, part.shape, part.rotation, part.center, part.taper)
    return Fit(
        *map(np.array, form),
        covariance=np.array(part.covariance),
        noise=part.noise,
        inliers=part.inliers,
        residue=0.0,
    )


def _surface(fit: Fit, relative_size: float) -> PartMesh:
    mesh = fit.mesh(max(LEAST_RINGS, 4 * round(relative_size * MOST_RINGS / 4)))
    # The two triangles of a cell share their first and last vertex, and so get one colour.
    diagonals = np.sort(mesh.faces)[:, ::2]
    errors = fit.prediction_error(mesh.vertices)[diagonals].mean(axis=1)
    return PartMesh(_rounded(mesh.vertices), mesh.faces.tolist(), _rounded(errors))


def _rounded(millimetres: Floats) -> Any:
    return millimetres.round(4).tolist()
