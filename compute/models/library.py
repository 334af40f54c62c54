"""Known objects, and the set of them that a scan is matched against."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.learning.parts import (
    KnownPart,
    parts_from_arrays,
    parts_to_arrays,
)
from beliefscan.compute.matching.superellipsoids import PrimitiveIndex
from beliefscan.compute.models.primitive import Primitive
from beliefscan.compute.recognition.assemblies.part_index import Catalogue
from beliefscan.compute.surfaces import SurfaceIndex, SurfaceModel
from beliefscan.compute.viewclasses import ViewClasses

# Raise it whenever stored models must be learned again from their scans.
MODEL_VERSION = 1

UNKNOWN = "unknown"
UNKNOWN_PRIOR = 0.1

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class KnownObject:
    """A library entry. It depends on no other, so adding or removing one retrains nothing.

    Attributes:
        label: The category that it belongs to, if any.
        tolerance: How far a good specimen's surface may be off, in mm: two standard deviations.
        surface: What scans are verified against, unless the primitive alone explains the object.
        view_classes: None if it was learned from single views alone.
        assembly: The parts of that surface, and how they are arranged.
    """

    name: str
    label: str | None
    tolerance: float
    primitive: Primitive
    surface: SurfaceModel | None = None
    view_classes: ViewClasses | None = None
    assembly: tuple[KnownPart, ...] = ()

    @property
    def parts(self) -> list[Superellipsoid]:
        """In the object's own frame."""
        return [*self.assembly] or [self.primitive.shape]

    def mesh(self) -> Mesh:
        """What was learned of its surface, as triangles to render."""
        return self.surface.surfels().mesh() if self.surface else self.primitive.shape.mesh(16)

    def to_arrays(self) -> Arrays:
        facts = {"name": self.name, "label": self.label or "", "tolerance": self.tolerance}
        facts |= {f"primitive.{key}": value for key, value in vars(self.primitive).items()}
        for prefix, model in ("surface", self.surface), ("classes", self.view_classes):
            if model is not None:
                facts |= {f"{prefix}.{key}": value for key, value in model.to_arrays().items()}
        facts |= {f"part.{key}": value for key, value in parts_to_arrays(self.assembly).items()}
        return {key: np.asarray(value) for key, value in facts.items()}

    @staticmethod
    def from_arrays(arrays: Arrays) -> KnownObject:
        stored: list[Any] = [arrays[f"primitive.{one.name}"][()] for one in fields(Primitive)]
        primitive = Primitive(*stored)
        name, label = str(arrays["name"]), str(arrays["label"])
        surface, classes = _under("surface.", arrays), _under("classes.", arrays)
        return KnownObject(
            name,
            label or None,
            float(arrays["tolerance"]),
            primitive,
            surface=SurfaceModel.from_arrays(surface) if surface else None,
            view_classes=ViewClasses.from_arrays(classes) if classes else None,
            assembly=parts_from_arrays(_under("part.", arrays)),
        )


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}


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
    def plain(self) -> tuple[Ints, PrimitiveIndex]:
        """The places and the index of the objects that are one superellipsoid."""
        places = np.flatnonzero([known.surface is None for known in self.objects])
        return places, PrimitiveIndex([self.objects[at].primitive for at in places])

    @cached_property
    def free_form(self) -> tuple[Ints, SurfaceIndex]:
        """The places and the index of the others."""
        places = np.flatnonzero([known.surface is not None for known in self.objects])
        return places, SurfaceIndex([known.surface for known in self.objects if known.surface])

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.objects)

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
