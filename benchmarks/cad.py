"""CAD parts made 0.2 mm off their models, seen by a sensor with 0.02 mm of noise."""

import numpy as np

from beliefscan.compute.geometry.mesh import Mesh, area_vectors
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.recognition import Library, learn_object
from beliefscan.drivers.files import read_mesh
from benchmarks.report import data_folder, rate
from benchmarks.trials import run_trial

_ERROR = 0.2  # mm
_UNITS = {
    "angle_block": "in",
    "cylinder": "in",
    "featuretype": "in",
    "idler_riser": "in",
    "octagonal_pocket": "m",
}


def run(options):
    rng = options.rng()
    files = [file for file in sorted(data_folder("cad").iterdir()) if file.suffix.lower() == ".stl"]
    meshes = {file.stem: read_mesh(file, _UNITS.get(file.stem, "mm")) for file in files}
    library = Library(learn_object(name, mesh) for name, mesh in meshes.items())
    trials = []
    for at in range(options.trials(2000)):
        name = library.names[at % len(library)]
        size = float(np.linalg.norm(np.ptp(meshes[name].vertices, axis=0)))
        sensor = {"distance": max(400, 3 * size), "pitch": size / 80, "noise": 0.02}
        trials.append(run_trial(name, _as_made(meshes[name], rng), library, rng, 3, **sensor))
    return [
        rate("0.2 mm off: named from one view", [t.answer(1)[0] == t.truth for t in trials]),
        rate("0.2 mm off: accepted in three", [t.verdict() == t.truth for t in trials], 0.99),
    ]


def _as_made(mesh, rng):
    """The part with every face moved in or out by the error, or stretched or bent by as much."""
    points, kind, sign = mesh.vertices, rng.integers(3), rng.choice([-1, 1])
    centered = points - (points.min(axis=0) + points.max(axis=0)) / 2
    if kind == 0:
        shifts = _offsets(mesh)
    elif kind == 1:
        shifts = centered / np.abs(centered).max(axis=0)
    else:
        along = centered @ rng.normal(size=3)
        shifts = np.outer(2 * (along / np.abs(along).max()) ** 2 - 1, unit(rng.normal(size=3)))
    return Mesh(points + sign * _ERROR * shifts, mesh.faces)


def _offsets(mesh):
    """(V, 3) shifts that move all faces at each corner outward by one, as nearly as can be."""
    corners = mesh.triangles
    normals = unit(area_vectors(corners) + 1e-12)
    places, owners = np.unique(mesh.vertices.round(4), axis=0, return_inverse=True)
    moments, pushes = np.tile(0.02 * np.eye(3), (len(places), 1, 1)), np.zeros((len(places), 3))
    np.add.at(moments, owners[mesh.faces], (normals[:, :, None] * normals[:, None])[:, None])
    np.add.at(pushes, owners[mesh.faces], normals[:, None])
    return np.linalg.solve(moments, pushes[..., None])[owners, :, 0]
