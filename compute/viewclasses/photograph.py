"""Grey-level renders under varied lights, with shadows, highlights, blur and noise."""

from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.viewclasses.camera import Camera, VisibleSurface, lit

_LAMP_ANGLE = np.radians(60)  # the farthest that a lamp stands from the camera


def random_camera(viewpoint: Floats, size: int, rng: np.random.Generator) -> Camera:
    """A camera at that viewpoint, any way up, 4 to 12 radii off, at a varied zoom and aim."""
    camera = Camera.facing(viewpoint, size).rolled(rng.uniform(0, 360))
    return replace(
        camera,
        center=camera.center + size * rng.uniform(-0.04, 0.04, 2),
        scale=size * rng.uniform(0.33, 0.42),
        nearness=1 / rng.uniform(4, 12),
    )


def photograph(
    mesh: Mesh, camera: Camera, surface: VisibleSurface, rng: np.random.Generator
) -> Floats:
    """An image, from 0 to about 1, of what the camera sees of a unit mesh by one or two lamps."""
    from scipy.ndimage import gaussian_filter

    lamps = [_lamp(mesh, camera, surface, rng) for _ in range(rng.integers(1, 3))]
    ambient, background = rng.uniform(0.15, 0.3), rng.uniform(0, 0.06)
    light = surface.painted(ambient + (1 - ambient) * np.mean(lamps, axis=0))
    image = np.where(surface.mask, light, background) ** rng.uniform(0.6, 1)
    noise = rng.normal(0, rng.uniform(0.004, 0.02), image.shape)
    blurred: Floats = gaussian_filter(image, rng.uniform(0.6, 1.1))
    return blurred + noise


def _lamp(mesh: Mesh, camera: Camera, surface: VisibleSurface, rng: np.random.Generator) -> Floats:
    """(N,) the brightness that a point light somewhere beside the camera gives."""
    height, around = rng.uniform(np.cos(_LAMP_ANGLE), 1), rng.uniform(0, 2 * np.pi)
    aside = np.sqrt(1 - height**2) * np.array([np.cos(around), np.sin(around)])
    distance = rng.uniform(6, 20)
    offsets = distance * np.append(aside, -height) @ camera.rotation - surface.points
    towards = unit(offsets)
    halfway = unit(towards + unit(camera.eye - surface.points))
    gloss = np.maximum(np.einsum("ij,ij->i", halfway, surface.normals), 0) ** 30
    falloff = distance**2 / np.einsum("ij,ij->i", offsets, offsets)
    shine: Floats = falloff * (0.85 + rng.uniform(0, 0.25) * gloss)
    return shine * lit(mesh, surface, towards)
