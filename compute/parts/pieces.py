"""Candidate parts, and the evidence for keeping them apart."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.parts.cloud import Cloud, Shaped

_ON_SURFACE = 3.0  # spreads
_ROUGH_SURFACE = 14.0  # spreads, where the shape fits only roughly
_THICKEST_SKIN = 0.3  # of the middle half-size
_PEAK = 0.1  # share of a part's points that must rise above the skin
_SLACK = 0.02  # of the scan's radius: how far a real part may stray from its superellipsoid
_PART_COST = 25.0  # the log likelihood that a part's unknowns must gain
_CUT_COST = 1.0  # what any cut gains per point where shapes fit only roughly
_STRAY_COST = 0.5  # of a point on no part, which may lie anywhere within the scan's radius or so


@dataclass(frozen=True, eq=False)
class Piece:
    """A fit to some members of a cloud. Lengths are in the cloud's own units.

    Attributes:
        distances: Signed, for every point of the cloud.
        spread: The members' typical distance.
        skin: How far a bump may rise and still be this piece's own surface.
        misfit: 0 if the residuals are noise, and toward 1 the more structure they have.
    """

    shaped: Shaped
    members: Ints
    hollow: bool
    distances: Floats
    spread: float
    skin: float
    misfit: float

    @staticmethod
    def of(cloud: Cloud, shaped: Shaped, members: Ints, hollow: bool, noise: float) -> "Piece":
        distances, misfit = cloud.distances(shaped.fit), 1 - shaped.redundancy**-0.5
        spread = max(1.48 * middle(np.abs(distances[members])), noise)
        thickest = _THICKEST_SKIN * middle(shaped.fit.size) / cloud.sample.scale
        skin = max(_ON_SURFACE * spread, min(_ROUGH_SURFACE * misfit * spread, thickest))
        return Piece(shaped, members, hollow, distances, spread, skin, misfit)

    @property
    def touched(self) -> Flags:
        """Which points of the cloud lie on the surface."""
        return np.abs(self.distances) < _ON_SURFACE * self.spread

    @property
    def area(self) -> float:
        """Roughly in proportion to the surface's, whatever the exponents."""
        (a, b, c), shape = self.shaped.fit.size, self.shaped.fit.shape
        return float((a * b + b * c + c * a) * 2 ** -shape.mean())

    def costs(self, points: Ints, main: "Piece") -> Floats:
        """Negative log likelihoods, with no more precision than the main piece bears out."""
        width = math.hypot(self.spread, main.misfit * max(_SLACK, main.spread))
        costs = math.log(2.6 * width) + 2.5 * np.log1p((self.distances[points] / (2 * width)) ** 2)
        return np.minimum(costs, _STRAY_COST)


def are_better(pieces: Iterable[Piece], one: Piece, main: Piece) -> bool:
    """Whether several pieces explain their points better than one does."""
    largest, *others = by_size(pieces)
    gain = sum(_gain(piece, [one], main) for piece in (largest, *others))
    # A shape that spans a gap, as between two prongs, also predicts points where there are none.
    unused = math.log(one.area / sum(piece.area for piece in (largest, *others)))
    gain += max(unused, 0) * sum(len(piece.members) for piece in (largest, *others))
    return gain > sum(_price(piece, main) for piece in others)


def pruned(pieces: list[Piece]) -> list[Piece]:
    """Without those whose points the others explain nearly as well; the largest first."""
    pieces = by_size(pieces)
    for piece in pieces[:0:-1]:
        others = [other for other in pieces if other is not piece]
        if _gain(piece, others, pieces[0]) < _price(piece, pieces[0]):
            pieces = others
    return pieces


def standing_out(pieces: list[Piece]) -> list[Piece]:
    """Without those that are only bumps or dents in larger ones, which come first."""
    kept = pieces[:1]
    for piece in pieces[1:]:
        heights = np.min([larger.distances[piece.members] for larger in kept], axis=0)
        if (heights > kept[0].skin).mean() > _PEAK:
            kept.append(piece)
    return kept


def by_size(pieces: Iterable[Piece]) -> list[Piece]:
    return sorted(pieces, key=lambda piece: -len(piece.members))


def middle(values: Floats) -> float:
    """A median, at a tenth of NumPy's overhead."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _gain(piece: Piece, rivals: list[Piece], main: Piece) -> float:
    without = np.min([rival.costs(piece.members, main) for rival in rivals], axis=0)
    return float((without - piece.costs(piece.members, main)).sum())


def _price(piece: Piece, main: Piece) -> float:
    return _PART_COST + _CUT_COST * main.misfit * len(piece.members)
