"""The view sphere: 320 directions from an object's centre to a sensor.

They are the face centres of an icosahedron subdivided twice (Pathak and Camps, section 2.1). Any
other direction goes with the nearest of them.
"""

from itertools import combinations, product

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import unit


def _icosahedron() -> Floats:
    golden = (1 + np.sqrt(5)) / 2
    rectangle = np.array(list(product([0], [-1, 1], [-golden, golden])))
    corners = unit(np.vstack([np.roll(rectangle, shift, axis=1) for shift in range(3)]))
    triples = corners[np.array(list(combinations(range(12), 3)))]
    faces: Floats = triples[(triples @ triples.transpose(0, 2, 1) > 0).all(axis=(1, 2))]
    return faces


def _subdivided(faces: Floats) -> Floats:
    middles = unit(faces + np.roll(faces, -1, axis=1))
    tips = np.stack([faces, middles, np.roll(middles, 1, axis=1)], axis=2)
    return np.concatenate([tips, middles[:, None]], axis=1).reshape(-1, 3, 3)


def _shares_of_sphere(faces: Floats) -> Floats:
    cosines = np.einsum("fij,fij->f", faces, np.roll(faces, 1, axis=1))
    shares: Floats = np.arctan2(np.abs(np.linalg.det(faces)), 1 + cosines) / (2 * np.pi)
    return shares


FACES = _subdivided(_subdivided(_icosahedron()))  # (320, 3, 3) corners
VIEWPOINTS = unit(FACES.sum(axis=1))
AREAS = _shares_of_sphere(FACES)
_COLUMNS = np.ascontiguousarray(VIEWPOINTS.T, dtype=np.float32)


def nearest_viewpoint(directions: Floats) -> Ints:
    """Indices into `VIEWPOINTS` for (..., 3) directions of any length."""
    nearest: Ints = (directions.astype(np.float32) @ _COLUMNS).argmax(axis=-1)
    return nearest
