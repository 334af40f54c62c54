"""Stock and cuts to make families of parts from; millimetres. Needs `manifold3d`."""

import importlib
import importlib.util

import numpy as np

from beliefscan.compute.geometry.mesh import Mesh
from benchmarks.report import MissingDataError


def _manifold():
    if importlib.util.find_spec("manifold3d") is None:
        raise MissingDataError("install the bench extra, for manifold3d")
    return importlib.import_module("manifold3d").Manifold


def box(x, y, z):
    """From its three ranges."""
    low, high = np.transpose([x, y, z]).astype(float)
    return _manifold().cube(high - low).translate(low)


def rod(diameter, span, at=(0, 0), axis="z", end_diameter=None, sides=64):
    """A cylinder, cone or prism over a range of an axis; `at` gives the other two coordinates."""
    start, end = span
    upright = _manifold().cylinder(end - start, diameter / 2, (end_diameter or diameter) / 2, sides)
    turn = {"x": (0, 90, 0), "y": (-90, 0, 0), "z": (0, 0, 0)}[axis]
    return upright.rotate(turn).translate(np.insert(np.array(at, float), "xyz".index(axis), start))


def ball(diameter, at):
    return _manifold().sphere(diameter / 2, 48).translate(at)


def union(solids):
    return sum(solids, _manifold()())


def ring_of(solid, count):
    """Copies at equal steps round the z axis."""
    return union(solid.rotate((0, 0, 360 * step / count)) for step in range(count))


def make_families(families, rng):
    """Taught meshes and variants by name, each family enlarged by up to a fifth at random.

    `families` gives, for each function that makes a part, the arguments of its taught members
    and those of its variants.
    """
    taught, variants = {}, {}
    for make, members in families.items():
        scale = rng.uniform(1, 1.2)
        for meshes, changes in zip((taught, variants), members, strict=True):
            for change in changes:
                name = " ".join([make.__name__, *(f"{key}={to}" for key, to in change.items())])
                made = make(**change).to_mesh()
                vertices = scale * np.array(made.vert_properties[:, :3], dtype=float)
                meshes[name] = Mesh(vertices, np.array(made.tri_verts, dtype=np.int64))
    return taught, variants
