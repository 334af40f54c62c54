"""Potato heads after the one in Arbel's section 7.4: a tapered head, two eyes, two ears, a nose."""

import numpy as np

from beliefscan.compute.geometry.pose import rotation_about, unit
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.simulation import Group, as_mesh, cast

HEAD = Superellipsoid(
    np.array([36.0, 31.0, 48.0]), np.array([0.85, 0.95]), taper=np.array([-0.22, -0.18])
)

# Half-sizes, the last pointing away from the head; exponents; how far the centre stands out.
_KINDS = {
    "eye": ((9.5, 9.5, 9.5), (1.0, 1.0), 3.0),
    "ear": ((14.0, 5.0, 13.0), (0.8, 0.7), 8.0),
    "nose": ((9.0, 11.0, 17.0), (1.0, 1.0), 6.0),
}

# Where each part sits on the head: degrees around from the front, and up.
USUAL = (("eye", -27, 32), ("eye", 27, 32), ("ear", -90, 10), ("ear", 90, 10), ("nose", 0, -8))
MUDDLED = (("eye", -27, 32), ("eye", 0, -8), ("ear", -90, 10), ("ear", 90, 10), ("nose", 27, 32))
STRANGERS = {
    "an eye and the nose swapped": MUDDLED,
    "an eye missing": USUAL[1:],
    "an eye to spare": (*USUAL, ("eye", 0, -45)),
}


class Toy:
    """`kinds` and `shapes` have an entry for each part, the head first."""

    def __init__(self, places):
        self.kinds = ["head", *(kind for kind, _, _ in places)]
        self.shapes = [HEAD, *(_stuck_on(*place) for place in places)]
        self.solid = Group(self.shapes)
        self.mesh = as_mesh(self.solid)

    def loose_parts(self):
        return {kind: shape.mesh() for kind, shape in zip(self.kinds, self.shapes, strict=True)}

    def owners(self, scan):
        """(N,) the number of the part that each of a simulated scan's rays hit."""
        points, origin = scan.to_table.apply(scan.points), scan.to_table.translation
        rays = unit(points - origin)
        return np.argmin([cast(shape, origin, rays)[0] for shape in self.shapes], axis=0)


def _stuck_on(kind, around, up):
    size, shape, standing = _KINDS[kind]
    turn = rotation_about(np.eye(3)[2], around) @ rotation_about(np.eye(3)[0], up)
    outward, surface = turn[:, 1], HEAD.surface_points(20_000)
    center = surface[np.argmax(unit(surface) @ outward)] + standing * outward
    return Superellipsoid(np.array(size), np.array(shape), turn[:, [2, 0, 1]], center)
