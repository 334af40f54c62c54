"""Known objects, and the set of them that a scan is matched against."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.models.parts import KnownPart, PartIndex
from beliefscan.compute.models.primitive import Primitive, PrimitiveIndex
from beliefscan.compute.models.shape import Shape, SurfaceIndex
from beliefscan.compute.models.storing import Arrays, flatten, unflatten
from beliefscan.compute.viewclasses import ViewClasses

# Raise it whenever stored models must be learned again from their scans.
MODEL_VERSION = 3

DEFAULT_TOLERANCE = 0.2  # mm
UNKNOWN = "unknown"
UNKNOWN_PRIOR = 0.1


@dataclass(frozen=True, eq=False)
class KnownObject:
    """A library entry. It depends on no other, so adding or removing one retrains nothing.

    Attributes:
        label: The category that it belongs to, if any.
        tolerance: How far a good specimen's surface may be off, in mm: two standard deviations.
        primitive: The one superellipsoid that comes nearest to it.
        shape: What scans are tested against.
        assembly: Its parts and how they are arranged; none if the primitive alone explains it.
        view_classes: None if it was learned from single views alone.
    """

    name: str
    label: str | None
    tolerance: float
    primitive: Primitive
    shape: Shape
    is_superellipsoid: bool
    assembly: tuple[KnownPart, ...] = ()
    view_classes: ViewClasses | None = None

    @property
    def parts(self) -> list[Superellipsoid]:
        """In the object's own frame."""
        return [*self.assembly] or [self.primitive.shape]

    def mesh(self) -> Mesh:
        """What was learned of its surface, as triangles to render."""
        return self.primitive.shape.mesh(16) if self.is_superellipsoid else self.shape.mesh()

    def to_arrays(self) -> Arrays:
        return flatten(self)

    @staticmethod
    def from_arrays(arrays: Arrays) -> KnownObject:
        known: KnownObject = unflatten(KnownObject, arrays)
        return known


class Library:
    """An unchanging set of objects. Arrays over it follow `names`, and end with `unknown`."""

    def __init__(self, objects: Iterable[KnownObject] = ()) -> None:
        self.objects = tuple(objects)
        self.names = tuple(known.name for known in self.objects)
        self.indices = {name: at for at, name in enumerate(self.names)}
        if len(self.indices) < len(self.names):
            raise InputError("Two objects have the same name. Rename one.")
        self.labels: dict[str, list[int]] = {}
        for at, known in enumerate(self.objects):
            if known.label:
                self.labels.setdefault(known.label, []).append(at)

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, name: str) -> KnownObject:
        return self.objects[self.indices[name]]

    @cached_property
    def primitives(self) -> PrimitiveIndex:
        """Of every object, for the thesis's method."""
        return PrimitiveIndex([known.primitive for known in self.objects])

    @cached_property
    def superellipsoids(self) -> tuple[Ints, PrimitiveIndex]:
        """The indices of the objects that are one superellipsoid, and their primitives."""
        indices = np.flatnonzero([known.is_superellipsoid for known in self.objects])
        return indices, PrimitiveIndex([self.objects[at].primitive for at in indices])

    @cached_property
    def surfaces(self) -> SurfaceIndex:
        return SurfaceIndex([known.shape for known in self.objects])

    @cached_property
    def parts(self) -> PartIndex:
        return PartIndex(self.objects)

    def log_priors(self, priors: Mapping[str, float] | None) -> Floats:
        """(K + 1,) log priors, from probabilities of some objects or labels.

        The objects left out share what is left. The probabilities hold given that the thing is in
        the library; that it is not has its own, under the key `unknown`.
        """
        given = dict(priors or {})
        unknown = given.pop(UNKNOWN, UNKNOWN_PRIOR)
        if not 0 < unknown < 1:
            raise InputError(f"The prior of `unknown` must lie between 0 and 1, not at {unknown}.")
        shares = np.full(len(self), math.nan)
        for name, share in given.items():
            members = [self.indices[name]] if name in self.indices else self.labels.get(name)
            if not members:
                raise InputError(f"A prior names {name!r}, which is no object or label here.")
            if not 0 <= share < math.inf:
                raise InputError(f"The prior of {name!r} must be zero or more, not {share}.")
            shares[members] = share / len(members)
        unnamed, rest = np.isnan(shares), 1 - np.nansum(shares)
        if unnamed.any() and rest < -1e-9:
            raise InputError("The priors add up to more than 1. Lower them, or name every object.")
        shares[unnamed] = max(rest, 0) / max(unnamed.sum(), 1)
        if len(self) and not shares.any():
            raise InputError("Every prior is zero. Give at least one object a chance.")
        shares *= (1 - unknown) / max(shares.sum(), 1e-300)
        logs: Floats = np.log(np.maximum(np.append(shares, unknown), 1e-300))
        return logs
