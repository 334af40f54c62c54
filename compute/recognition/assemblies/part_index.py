"""Every kind of part in a library, and how well a fitted part matches each by its shape alone."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.fitting.fit import Fit, as_fit
from beliefscan.compute.learning.parts import KnownPart, description_of
from beliefscan.compute.matching.superellipsoids import PrimitiveIndex, match_primitives
from beliefscan.compute.models.primitive import Primitive
from beliefscan.compute.parts.cloud import Shaped
from beliefscan.compute.simd.gaussians import log_densities, whiten

_FREE_LOG_DENSITY = -11.0  # of a description with its taper, among all of its rough size
_BEYOND_LINEAR = 4.0  # a lone view's covariance understates how far its fit may be off

# The forms of a tapered shape: x and y swapped or not, and either end up.
_FORMS = np.array(
    [
        np.diag([1, 1, 1, 1, 1, end, end])[order]
        for order in ([0, 1, 2, 3, 4, 5, 6], [1, 0, 2, 3, 4, 6, 5])
        for end in (1.0, -1.0)
    ]
)


class Assembled(Protocol):
    """What the catalogue needs of a known object."""

    @property
    def name(self) -> str: ...
    @property
    def primitive(self) -> Primitive: ...
    @property
    def assembly(self) -> Sequence[KnownPart]: ...


def part_name(known: Assembled, part: int) -> str:
    """`toy/2` for any part of the toy's second kind; an object of one part lends it its name."""
    return f"{known.name}/{known.assembly[part].kind + 1}" if known.assembly[1:] else known.name


class Catalogue:
    """`names` are those of the K kinds, and (K,) `owners` the places of their objects."""

    def __init__(self, objects: Sequence[Assembled]) -> None:
        self._kinds: dict[str, tuple[int, KnownPart | Primitive]] = {}
        for owner, known in enumerate(objects):
            if not known.assembly:
                self._kinds[known.name] = owner, known.primitive
            for at, part in enumerate(known.assembly):
                self._kinds.setdefault(part_name(known, at), (owner, part))
        self.names = tuple(self._kinds)
        self.places = {name: at for at, name in enumerate(self.names)}
        self.owners: Ints = np.array([owner for owner, _ in self._kinds.values()], int)
        models = [model for _, model in self._kinds.values()]
        self._primitives = [one.primitive if isinstance(one, KnownPart) else one for one in models]
        self._tapered = {
            at: one
            for at, one in enumerate(models)
            if isinstance(one, KnownPart) and one.taper.any()
        }

    @cached_property
    def primitives(self) -> PrimitiveIndex:
        return PrimitiveIndex(self._primitives)

    def log_ratios(self, shaped: Shaped, log_priors: Floats) -> Floats:
        """(K,) against a part that is not in the library. Priors only steer the shortlist."""
        plain = as_fit(shaped.plain) if shaped.fit.taper.any() else shaped.fit
        ratios = match_primitives(shaped.plain, plain, self.primitives, log_priors).log_ratios
        if self._tapered:
            ratios[list(self._tapered)] = self._tapered_ratios(shaped.fit)
        return ratios

    def _tapered_ratios(self, fit: Fit) -> Floats:
        """Arbel's equation 28, with the taper as two more parameters."""
        values, error = description_of(fit)
        means = np.array([[*one.size, *one.shape, *one.taper] for one in self._tapered.values()])
        known = np.array([one.covariance for one in self._tapered.values()])
        densities = [
            log_densities(
                (form @ values)[None],
                means,
                whiten(_BEYOND_LINEAR * (known + form @ error @ form.T)),
            )
            for form in _FORMS
        ]
        ratios: Floats = np.max(densities, axis=(0, 1)) - _FREE_LOG_DENSITY - math.log(len(_FORMS))
        return ratios
