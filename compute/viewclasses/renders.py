"""The training renders of a view class, as line drawings (Pathak and Camps, section 5.1)."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.viewclasses.camera import Camera, VisibleSurface, look
from beliefscan.compute.viewclasses.classes import ViewClasses
from beliefscan.compute.viewclasses.edges import straight_edges, visible_edges
from beliefscan.compute.viewclasses.photograph import photograph, random_camera
from beliefscan.compute.viewclasses.picture import (
    Picture,
    UnusableViewError,
    cut_out,
    outline_moments,
)
from beliefscan.compute.viewclasses.prediction import Prediction, rolled, source_edges
from beliefscan.compute.viewclasses.range_picture import range_picture
from beliefscan.compute.viewclasses.segments import line_drawing

_SIZE = 128
_TAKES = 2  # of each viewpoint, under other lights or noise
_RANGE_NOISE = 0.03  # radii, at most

Imaging = Callable[[Mesh, Camera, VisibleSurface, np.random.Generator], Picture]


def photographed(
    mesh: Mesh, camera: Camera, surface: VisibleSurface, rng: np.random.Generator
) -> Picture:
    return cut_out(photograph(mesh, camera, surface, rng))


def scanned(
    _mesh: Mesh, camera: Camera, surface: VisibleSurface, rng: np.random.Generator
) -> Picture:
    """What a range sensor of some pitch and noise would show, in the camera's frame."""
    rows, columns = np.nonzero(surface.mask)
    stride = rng.integers(2, 4)
    points = surface.points[(rows % stride == 0) & (columns % stride == 0)]
    points = (points - camera.eye) @ camera.rotation.T
    noise = rng.normal(0, rng.uniform(0, _RANGE_NOISE), (len(points), 1))
    return range_picture(Scan(points + noise * unit(points), origin=np.zeros(3)))


def predictions(
    mesh: Mesh, classes: ViewClasses, number: int, imaging: Imaging, views: int = 80
) -> list[Prediction]:
    """Draw a unit mesh from that many random viewpoints in one class; the same ones each time."""
    rng, edges = np.random.default_rng(number), straight_edges(mesh, radius=1.0)
    upright = Camera.facing(classes.characteristic_view(number), _SIZE)
    found = []
    for viewpoint in classes.random_directions(number, views, rng):
        camera = random_camera(viewpoint, _SIZE, rng)
        surface = look(mesh, camera, (_SIZE, _SIZE))
        visible = visible_edges(mesh, edges, camera.eye[None])[0]
        for _ in range(_TAKES):
            with suppress(UnusableViewError):  # seen end on, a thin part may be too small
                drawing = line_drawing(imaging(mesh, camera, surface, rng))
                centroid, spread = outline_moments(surface.mask.astype(float))
                projected = (camera.project(edges) - centroid) / spread
                turned = replace(drawing, ends=rolled(drawing.ends, _roll(camera, upright)))
                found.append(Prediction(turned, source_edges(drawing.ends, projected, visible)))
    if len(found) < 2:
        raise InputError(f"the object is too thin to show lines in class {number}; use the default")
    return found


def _roll(camera: Camera, upright: Camera) -> float:
    """The turn, in radians, that brings one camera's image nearest to the other's."""
    turn = upright.rotation @ camera.rotation.T
    return float(np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1]))
