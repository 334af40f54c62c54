"""A first guess at the camera: compare a picture with stored views, at every roll at once.

A matt surface's image is close to a linear mix of four: its silhouette and the three components
of its normals. Projecting onto those scores a view under whatever light suits it best.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import spread_directions
from beliefscan.compute.viewclasses.camera import Camera, look
from beliefscan.compute.viewclasses.picture import Picture, outline_moments

_VIEWS = 1000
_SIZE = 56
_RADII = np.linspace(0.1, 2.1, 14)  # spreads
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_BLUR = 0.06  # spreads
_DISTINCT = 1 + 2 * np.cos(np.radians(15))  # the trace of the least turn between two guesses


class Templates:
    """Small views of a unit mesh from all round, on polar grids about their silhouettes."""

    def __init__(self, mesh: Mesh) -> None:
        self._cameras: list[Camera] = []
        outlines, bases = [], []
        for viewpoint in spread_directions(_VIEWS):
            camera = Camera.facing(viewpoint, _SIZE)
            surface = look(mesh, camera, (_SIZE, _SIZE))
            if len(surface.points) < 4:
                continue
            images = surface.painted(np.vstack([np.ones(len(surface.points)), surface.normals.T]))
            centroid, spread = outline_moments(images[0])
            center = (camera.center - centroid) / spread
            self._cameras.append(replace(camera, center=center, scale=camera.scale / spread))
            polar = _polar(images, centroid, spread)
            outlines.append(polar[0] / np.linalg.norm(polar[0]))
            bases.append(_orthonormal(polar))
        self._outlines, self._bases = _spectra(np.array(outlines)), _spectra(np.array(bases))

    def guesses(self, picture: Picture, count: int) -> list[Camera]:
        """The most likely cameras, best first and well apart."""
        centroid, spread = outline_moments(picture.cover)
        grey, cover = _polar(np.stack([picture.grey, picture.cover]), centroid, spread)
        scores = (_correlations(self._bases, grey) ** 2).sum(axis=1)
        scores += _correlations(self._outlines, cover) ** 2
        found: list[Camera] = []
        peaks = np.flatnonzero(
            (scores >= np.roll(scores, 1, 1)) & (scores >= np.roll(scores, -1, 1))
        )
        for peak in peaks[np.argsort(-scores.ravel()[peaks])[: 12 * count]]:
            view, roll = divmod(peak, len(_ANGLES))
            stored = self._cameras[view]
            camera = stored.rolled(np.degrees(_ANGLES[roll]))
            if all(np.vdot(camera.rotation, other.rotation) < _DISTINCT for other in found):
                turn = (camera.rotation @ stored.rotation.T)[:2, :2]
                center = centroid + spread * turn @ stored.center
                found.append(replace(camera, center=center, scale=spread * stored.scale))
            if len(found) == count:
                break
        return found


def _polar(images: Floats, centroid: Floats, spread: float) -> Floats:
    """(C, radii, angles) samples of (C, H, W) images, weighted for the area each covers."""
    from scipy import ndimage

    blurred = ndimage.gaussian_filter(images, _BLUR * spread, mode="constant", axes=(1, 2))
    rays = spread * _RADII[:, None] * np.array([np.sin(_ANGLES), np.cos(_ANGLES)])[:, None]
    places = centroid[::-1, None, None] + rays
    samples = np.array([ndimage.map_coordinates(image, places, order=1) for image in blurred])
    weighted: Floats = samples * np.sqrt(_RADII)[:, None]
    return weighted


def _orthonormal(images: Floats) -> Floats:
    """Images that span the same space. Those that only a sliver of surface supports are damped."""
    _, strengths, basis = np.linalg.svd(images.reshape(len(images), -1), full_matrices=False)
    damped: Floats = basis * (strengths / np.hypot(strengths, 0.02 * strengths[0]))[:, None]
    return damped.reshape(images.shape)


def _spectra(polar: Floats) -> np.ndarray:
    """(frequencies, ..., radii) conjugate spectra around the circle."""
    spectra = np.fft.rfft(polar.astype(np.float32)).conj()
    return np.ascontiguousarray(np.moveaxis(spectra, -1, 0))


def _correlations(spectra: np.ndarray, polar: Floats) -> Floats:
    """(..., angles) cosines between one polar image and the stored ones at each roll."""
    own = np.fft.rfft((polar / np.linalg.norm(polar)).astype(np.float32)).T
    products = spectra.reshape(len(own), -1, len(_RADII)) @ own[:, :, None]
    return np.fft.irfft(np.moveaxis(products.reshape(spectra.shape[:-1]), 0, -1))
