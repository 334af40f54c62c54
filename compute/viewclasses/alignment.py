"""Move a camera and a light until the mesh's render matches a picture."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.viewclasses.camera import Camera, VisibleSurface, lit, look, pixel_grid
from beliefscan.compute.viewclasses.classes import USUAL_RANGE
from beliefscan.compute.viewclasses.picture import Picture

_OUTLINE_WEIGHT = 0.5
_TOLERANCE = 0.1  # grey levels; residuals beyond it count for less, as highlights and marks do
_NEARNESS = (0.02, 0.4)
_LONGEST_STEP = 0.15  # radians
# Weak pulls on the turn, centre, log scale and nearness, for what a picture leaves free.
_DAMPING = np.array([0.5, 0.5, 0.5, 1e-3, 1e-3, 0.5, 3.0])


@dataclass(frozen=True, eq=False)
class Alignment:
    """A camera, and how the picture agreed with the render that led to it.

    Attributes:
        misfit: Mean robust squared residual over the object, relative to its brightness.
        error: The viewpoint's standard error in degrees, were the pixels independent.
    """

    camera: Camera
    misfit: float = 1.0
    error: float = 90.0


class Aligner:
    """Takes Gauss-Newton steps on a picture reduced to about `pixels` pixels."""

    def __init__(self, mesh: Mesh, picture: Picture, pixels: int) -> None:
        self._mesh = mesh
        self._zoom = float(np.sqrt(pixels / picture.grey.size))
        small = picture.resampled(self._zoom)
        self._shape = small.grey.shape
        self._rows, self._columns = (_blur_matrix(side) for side in self._shape)
        self._target = self._blurred(np.stack([small.grey, _OUTLINE_WEIGHT * small.cover]))
        self._grey, self._area = small.grey, float(small.cover.sum())

    def improved(self, start: Camera) -> Alignment:
        camera = _zoomed(start, self._zoom)
        surface = look(self._mesh, camera, self._shape)
        if len(surface.points) < 4:
            return Alignment(start)
        depths = surface.points @ camera.rotation[2]
        images = self._blurred(surface.painted(np.vstack([depths, self._shadings(surface)])))
        cover, shadings = images[1], images[1:].reshape(len(images) - 1, -1).T
        grey = shadings @ _solve(shadings, self._target[0].ravel(), 1e-3)
        render = np.stack([grey.reshape(self._shape), _OUTLINE_WEIGHT * cover])
        residuals = (self._target - render).reshape(2, -1)
        near = np.flatnonzero(cover > 1e-3)
        slopes = np.array(np.gradient(render, axis=(2, 1))).reshape(2, 2, -1)[:, :, near]
        places = pixel_grid(self._shape).reshape(-1, 2)[near] - camera.center
        flow = _flow(camera, places, images[0].ravel()[near] / cover.ravel()[near])
        moves = -(slopes[0, :, None] * flow[0] + slopes[1, :, None] * flow[1])
        squares = (residuals / _TOLERANCE) ** 2
        misfit = _TOLERANCE**2 * float(np.log1p(squares).sum()) / self._area
        weights = (1 + squares[:, near]) ** -0.5
        step, looseness = _step(
            camera,
            moves * weights[:, None],
            residuals[:, near] * weights,
            shadings[near] * weights[0, :, None],
        )
        error = float(np.degrees(np.sqrt(misfit * looseness)))
        return Alignment(_zoomed(_moved(camera, step), 1 / self._zoom), misfit, error)

    def _shadings(self, surface: VisibleSurface) -> Floats:
        """(5, N) patterns that mix into any light: even, three linear, and the main lamp's."""
        linear = np.vstack([np.ones(len(surface.normals)), surface.normals.T])
        centred = surface.normals - 0.9 * surface.normals.mean(axis=0)
        grey = self._grey[surface.mask]
        lamp = _solve(np.column_stack([linear[0], centred]), grey, 1e-3 * len(grey))[1:]
        return np.vstack([linear, lit(self._mesh, surface, unit(lamp + 1e-9))])

    def _blurred(self, images: Floats) -> Floats:
        return self._rows @ images @ self._columns


def _blur_matrix(size: int) -> Floats:
    """Blurs by a Gaussian one pixel wide. At these sizes a product is faster than a filter."""
    gaps = np.subtract.outer(np.arange(size), np.arange(size))
    bell: Floats = np.exp(-np.minimum(gaps**2, 100) / 2) / np.sqrt(2 * np.pi)
    return bell


def _solve(columns: Floats, target: Floats, ridge: float) -> Floats:
    normal = columns.T @ columns + ridge * np.eye(columns.shape[1])
    return np.linalg.solve(normal, columns.T @ target)


def _flow(camera: Camera, places: Floats, depths: Floats) -> Floats:
    """(2, 7, N): how pixels move with the camera's turn (3), centre (2), log scale and nearness."""
    (u, v), one, zero = places.T, np.ones(len(depths)), np.zeros(len(depths))
    shrink = 1 / (1 + camera.nearness * depths)
    lever, bend = camera.scale * shrink * depths, camera.nearness / camera.scale
    return np.array(
        [
            [-bend * u * v, lever + bend * u * u, -v, one, zero, u, -u * depths * shrink],
            [-lever - bend * v * v, bend * u * v, u, zero, one, v, -v * depths * shrink],
        ]
    )


def _step(
    camera: Camera, moves: Floats, residuals: Floats, shadings: Floats
) -> tuple[Floats, float]:
    """The (7,) step with the light left free, and the viewpoint's variance per unit of misfit."""
    coupling = moves[0] @ shadings
    relit = coupling @ np.linalg.inv(shadings.T @ shadings + 1e-3 * np.eye(shadings.shape[1]))
    normal = (moves @ moves.mT).sum(axis=0) - relit @ coupling.T + np.diag(_DAMPING)
    pull = (moves @ residuals[:, :, None]).sum(axis=0)[:, 0] - relit @ (residuals[0] @ shadings)
    pull[6] += _DAMPING[6] * (1 / USUAL_RANGE - camera.nearness)
    inverse = np.linalg.inv(normal)
    return inverse @ pull, float(inverse[0, 0] + inverse[1, 1]) / 2


def _moved(camera: Camera, step: Floats) -> Camera:
    angle = float(np.linalg.norm(step[:3])) + 1e-12
    share = min(1.0, _LONGEST_STEP / angle)
    return Camera(
        Pose.of_step(np.append(np.zeros(3), share * step[:3])).rotation @ camera.rotation,
        camera.center + share * step[3:5],
        camera.scale * float(np.exp(share * step[5])),
        float(np.clip(camera.nearness + share * step[6], *_NEARNESS)),
    )


def _zoomed(camera: Camera, zoom: float) -> Camera:
    return replace(camera, center=zoom * camera.center, scale=zoom * camera.scale)
