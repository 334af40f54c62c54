"""What is known of an object as one superellipsoid: a Gaussian over its size and shape."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.superellipsoid import Superellipsoid


@dataclass(frozen=True, eq=False)
class Primitive:
    """Lengths are millimetres.

    Attributes:
        mean: (5,) a, b, c, e1, e2: the thesis's m.
        covariance: (5, 5) between specimens and between measurements: the thesis's Ct.
        rotation: With `center`, where it lies in the frame of the mesh or placement learned from.
    """

    mean: Floats
    covariance: Floats
    rotation: Floats
    center: Floats

    @property
    def shape(self) -> Superellipsoid:
        return Superellipsoid(self.mean[:3], self.mean[3:], self.rotation, self.center)


class PrimitiveIndex:
    """Primitives as stacked arrays, so that a view's cost hardly grows with their number."""

    def __init__(self, primitives: Sequence[Primitive]) -> None:
        self.primitives = primitives
        self.means = np.array([one.mean for one in primitives]).reshape(-1, 5)
        self.covariances = np.array([one.covariance for one in primitives]).reshape(-1, 5, 5)
        variances = np.einsum("kii->ki", self.covariances)
        self.typical = np.diag(np.median(variances, axis=0)) if primitives else np.eye(5)
        self.wide = np.flatnonzero((variances > 3 * np.diag(self.typical)).any(axis=1))


def tolerance_spread(description: Floats, tolerance: float) -> Floats:
    """(5,) standard deviations that each move the surface by about half the tolerance."""
    # An exponent that changes by one moves the edges by about a third of the size.
    exponent = tolerance / 2 / (description[:3].mean() / 3)
    return np.array([tolerance / 2] * 3 + [exponent] * 2)
