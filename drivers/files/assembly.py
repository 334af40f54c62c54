"""Several placed bodies as one mesh."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.limits import check_assembly
from beliefscan.drivers.files.polygons import check_corners


class Body(NamedTuple):
    """(V, 3) vertices, (F, 3) faces, and the (4, 4) matrix that places them, which may mirror."""

    vertices: Floats
    faces: Ints
    placement: Floats


def assemble(bodies: Sequence[Body]) -> Contents:
    if not bodies:
        raise InputError("it holds no surfaces. Export the part as a solid")
    check_assembly(len(bodies), sum(max(len(b.faces), len(b.vertices) // 3) for b in bodies))
    whole = Mesh.joined([_placed(body) for body in bodies])
    several = (f"its {len(bodies):,} bodies are taken together, as one object",)
    return Contents(whole.vertices, whole.faces, remarks=several if bodies[1:] else ())


def _placed(body: Body) -> Mesh:
    check_corners(body.faces, len(body.vertices))
    linear, shift = body.placement[:3, :3], body.placement[:3, 3]
    faces = body.faces if np.linalg.det(linear) > 0 else body.faces[:, ::-1]
    return Mesh(body.vertices @ linear.T + shift, faces)
