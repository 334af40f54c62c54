"""What is known of an object as one superellipsoid: a Gaussian over its size and shape."""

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
        residue: The most misfit that a view may show (see `Fit.residue`).
        unexplained: The largest share of a view's points that may lie in patches off the surface.
        turns: (S, 3, 3) rotations that leave the surface as it is.
        axes: (A, 3) axes about which any rotation does.
        rotation: With `center`, where it lies in the frame of the mesh or placement learned from.
    """

    mean: Floats
    covariance: Floats
    residue: float
    unexplained: float
    turns: Floats
    axes: Floats
    rotation: Floats
    center: Floats

    @property
    def shape(self) -> Superellipsoid:
        return Superellipsoid(self.mean[:3], self.mean[3:], self.rotation, self.center)


def tolerance_spread(description: Floats, tolerance: float) -> Floats:
    """(5,) standard deviations that each move the surface by about half the tolerance."""
    # An exponent that changes by one moves the edges by about a third of the size.
    exponent = tolerance / 2 / (description[:3].mean() / 3)
    return np.array([tolerance / 2] * 3 + [exponent] * 2)
