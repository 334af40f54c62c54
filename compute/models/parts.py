"""The parts of a known object, each with its Gaussian and its place in the object's frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.models.primitive import Primitive, PrimitiveIndex


@dataclass(frozen=True, eq=False, kw_only=True)
class KnownPart(Superellipsoid):
    """One part as it lies in the object's frame, in millimetres.

    Attributes:
        kind: Parts that are alike, such as two eyes, share this number. Kinds count from 0.
        covariance: (7, 7) of size, shape and taper.
        reach: How far from the shape the object's surface lies, at most, where this part is.
        is_solid: The shape is the surface all round, and is seen from outside.
        primitive: What a scan of this part alone is matched against, unless it is tapered.
    """

    kind: int
    covariance: Floats
    reach: float
    is_solid: bool
    primitive: Primitive


class Assembled(Protocol):
    """What an index of parts needs of a known object."""

    @property
    def name(self) -> str: ...
    @property
    def primitive(self) -> Primitive: ...
    @property
    def assembly(self) -> Sequence[KnownPart]: ...


def part_name(known: Assembled, part: int) -> str:
    """`toy/2` for any part of the toy's second kind; an object of one part lends it its name."""
    return f"{known.name}/{known.assembly[part].kind + 1}" if known.assembly[1:] else known.name


class PartIndex:
    """`names` are those of the K kinds, and (K,) `owners` the indices of their objects."""

    def __init__(self, objects: Sequence[Assembled]) -> None:
        self._kinds: dict[str, tuple[int, KnownPart | Primitive]] = {}
        for owner, known in enumerate(objects):
            if not known.assembly:
                self._kinds[known.name] = owner, known.primitive
            for at, part in enumerate(known.assembly):
                self._kinds.setdefault(part_name(known, at), (owner, part))
        self.names = tuple(self._kinds)
        self.indices = {name: at for at, name in enumerate(self.names)}
        self.owners: Ints = np.array([owner for owner, _ in self._kinds.values()], int)
        models = [model for _, model in self._kinds.values()]
        self._primitives = [one.primitive if isinstance(one, KnownPart) else one for one in models]
        self.tapered = {
            at: one
            for at, one in enumerate(models)
            if isinstance(one, KnownPart) and one.taper.any()
        }

    @cached_property
    def primitives(self) -> PrimitiveIndex:
        return PrimitiveIndex(self._primitives)
