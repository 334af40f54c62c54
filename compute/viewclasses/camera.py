"""A pinhole camera aimed at an object's centre, and what its pixels see."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import frame_along, rotation_about, unit
from beliefscan.compute.geometry.solids import cast
from beliefscan.compute.viewclasses.classes import USUAL_RANGE, ViewClasses

_SHADOW_SLACK = 1e-4  # radii


def unit_mesh(mesh: Mesh, classes: ViewClasses) -> Mesh:
    """The mesh as cameras take it: centred on its view sphere, with radius one."""
    return Mesh((mesh.vertices - classes.center) / classes.radius, mesh.faces)


@dataclass(frozen=True, eq=False)
class Camera:
    """Image x runs right and y down; z runs away from the camera.

    Attributes:
        rotation: (3, 3) from the object's axes to the camera's.
        center: (2,) the pixel on which the object's centre falls.
        scale: Pixels to the object's radius, at the depth of its centre.
        nearness: That radius over the camera's distance, which sets the perspective.
    """

    rotation: Floats
    center: Floats
    scale: float
    nearness: float = 1 / USUAL_RANGE

    @staticmethod
    def facing(viewpoint: Floats, size: int) -> Camera:
        """A camera at that viewpoint whose square image holds the whole object."""
        return Camera(frame_along(-viewpoint).T, np.full(2, (size - 1) / 2), 0.45 * size)

    @property
    def viewpoint(self) -> Floats:
        direction: Floats = -self.rotation[2]
        return direction

    @property
    def eye(self) -> Floats:
        return self.viewpoint / self.nearness

    def rolled(self, degrees: float) -> Camera:
        """The camera whose image is this one's turned from x towards y."""
        return replace(self, rotation=rotation_about(np.eye(3)[2], degrees) @ self.rotation)

    def project(self, points: Floats) -> Floats:
        """(..., 2) pixels of (..., 3) points."""
        local = points @ self.rotation.T
        return self.center + self.scale * local[..., :2] / (1 + self.nearness * local[..., 2:])


@dataclass(frozen=True, eq=False)
class VisibleSurface:
    """An (H, W) mask of the pixels that see the object, and their (N, 3) points and normals."""

    mask: Flags
    points: Floats
    normals: Floats

    def painted(self, values: Floats) -> Floats:
        """(..., H, W) images of (..., N) values, zero on the background."""
        images = np.zeros((*values.shape[:-1], *self.mask.shape))
        images[..., self.mask] = values
        return images


def pixel_grid(shape: tuple[int, ...]) -> Floats:
    """(H, W, 2) the x and y of each pixel."""
    return np.moveaxis(np.indices(shape, dtype=float)[::-1], 0, -1)


def look(mesh: Mesh, camera: Camera, shape: tuple[int, ...]) -> VisibleSurface:
    """Cast a ray through each pixel."""
    across = (pixel_grid(shape) - camera.center) / camera.scale
    mask = np.einsum("...i,...i", across, across) < 1 / (1 - camera.nearness**2)
    rays = unit(across[mask] @ camera.rotation[:2] - camera.eye)
    ranges, normals = cast(mesh, camera.eye, rays)
    mask[mask] = hit = np.isfinite(ranges)
    return VisibleSurface(mask, camera.eye + ranges[hit, None] * rays[hit], normals[hit])


def lit(mesh: Mesh, surface: VisibleSurface, towards: Floats) -> Floats:
    """(N,) Lambert's cosine under light from the (3,) or (N, 3) unit directions; 0 in shadow."""
    towards = np.broadcast_to(towards, surface.normals.shape)
    cosines: Floats = np.maximum(np.einsum("ij,ij->i", surface.normals, towards), 0)
    facing = np.flatnonzero(cosines)
    starts = surface.points[facing] + _SHADOW_SLACK * surface.normals[facing]
    cosines[facing[np.isfinite(cast(mesh, starts, towards[facing])[0])]] = 0
    return cosines
