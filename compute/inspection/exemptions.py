"""Regions of a part that are not judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.models.shape import Shape

_DOWNWARD = -0.2  # of a normal
_END_DEPTH = 1.0  # mm


@dataclass(frozen=True, eq=False)
class Exemptions:
    """In the object's frame.

    Attributes:
        underside: What faces the table need not be seen. Where it was seen, it is judged.
        ends: (3,) directions. The last millimetre of the model that way, and all beyond, is exempt.
        boxes: (2, 3) opposite corners.
    """

    underside: bool = False
    ends: Sequence[Floats] = ()
    boxes: Sequence[Floats] = ()

    def cover(self, shape: Shape, points: Floats, normals: Floats) -> Flags:
        """Which of (N, 3) points of the model's frame lie in a region."""
        inside, placed = np.zeros(len(points), bool), shape.frame.apply(points)
        for way in self.ends:
            end = max(float((shape.frame.apply(one.hull) @ way).max()) for one in shape.surfaces)
            heights, is_facing = placed @ way - end, shape.frame.rotate(normals) @ way > _DOWNWARD
            inside |= (heights > -_END_DEPTH) & (is_facing | (heights > 0))
        for box in self.boxes:
            inside |= ((placed >= box.min(axis=0)) & (placed <= box.max(axis=0))).all(axis=1)
        return inside


def faces_down(normals: Floats, up: Floats | None) -> Flags:
    return np.zeros(len(normals), bool) if up is None else normals @ up < _DOWNWARD
