"""What may be on the table, as a few weighted guesses, and how well each side tells them apart.

There are three kinds of guess: a known object in one of its possible poses; the likeliest one with
a size changed, which stands for a stranger that the views so far would have missed; and a vague
one with no pose, of which any new side is taken to say something.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.matching.superellipsoids import NEAR_MISS_SIZE
from beliefscan.compute.planning.contrast import Posed, differences, misfits
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.planning.shapes import PATCHES, shape_of
from beliefscan.compute.recognition import Evidence
from beliefscan.compute.recognition.belief import most_that_a_view_proves

_MOST_OBJECTS = 6
_MOST_POSES = 24
_NEGLIGIBLE = 5e-4

# A view's log likelihood ratio grows about so with the misfit, once that is beyond chance.
_NATS_PER_MISFIT = 8.0
_CHANCE_MISFIT = 0.06
_ABSENCE = 0.4  # a rival's feature that is not there shows less clearly than one that is
_VAGUE_NATS = 4.0
_SHARED_NOISE = 0.25  # of the sensor's: what averaging over a patch leaves
_OUTLINE_BLUR = 0.7  # pitches
_SAME_SIDE, _NEW_SIDE = 8.0, 30.0  # degrees
_SECOND_LOOK = 0.3
# Evidence that is expected to be x nats may well turn out weaker.
_CAUTION = 3.0


@dataclass(frozen=True, eq=False)
class Dispute:
    """Where the candidates differ: (N, 3) points of the table frame, each of (N,) worth."""

    points: Floats
    worth: Floats
    reach: float


class Hypotheses:
    """Guesses are numbered with the posed ones first, then the three resized, then the vague.

    `seen` is the (S, 3) lines of sight of the views so far, in the table frame.
    """

    def __init__(self, evidence: Evidence, instrument: Instrument, seen: Floats) -> None:
        self._evidence, self._instrument, self._seen = evidence, instrument, seen
        self._posed, posed, vague = _known_guesses(evidence)
        unknown = len(evidence.library)
        strangers = [(unknown, 1.0)] * (3 if self._posed else 0)
        guesses = [*posed, *strangers, *vague, (unknown, 1.0)]
        self._kinds: Ints = np.array([kind for kind, _ in guesses])
        self._weights: Floats = np.array([weight for _, weight in guesses])
        is_stranger = self._kinds == unknown
        if self._posed and len(self._seen):
            # Strangers that a view so far would have shown up are out.
            shown = np.minimum(self._nats(self._seen)[:, 0, is_stranger].sum(axis=0), 50)
            self._weights[is_stranger] = np.exp(-shown)
        self._weights[is_stranger] *= evidence.unknown / self._weights[is_stranger].sum()
        self._weights = np.maximum(self._weights, 1e-30)

    @property
    def doubt(self) -> float:
        """The entropy of the belief, in bits."""
        shares = np.bincount(self._kinds, self._weights)
        return float(-(shares[shares > 0] @ np.log2(shares[shares > 0])))

    def gains(self, sights: Floats) -> Floats:
        """(V,) bits that a view along each of (V, 3) sights should tell of what the object is."""
        shares = novelty(sights, self._seen)
        if self._evidence.seen and self._evidence.seen[-1].is_stranger:
            # That view may have been spoilt, so even the same one again has a say.
            shares = np.maximum(shares, _SECOND_LOOK)
        return self._information(self._nats(sights) * shares[:, None, None])

    def dispute(self, sight: Floats) -> tuple[float, Dispute] | None:
        """The bits that a full scan along a sight could tell of posed guesses, and where."""
        if not self._posed:
            return None
        count = len(self._posed) + 3
        kinds, weights = self._kinds[:count], self._weights[:count]
        points, worth = [], []
        for at, posed in enumerate(self._posed):
            parts = misfits(posed, self._gaps[at], sight[None], self._variances(posed))[1]
            worth.append(weights[at] * (weights * (kinds != kinds[at]))[: len(parts)] @ parts)
            points.append(posed.pose.apply(posed.shape.centers))
        reach = self._posed[0].shape.patch_size / 2
        gain = float(self._information(self._nats(sight[None], vague=0))[0])
        return gain, Dispute(np.concatenate(points), np.concatenate(worth), reach)

    def _information(self, nats: Floats) -> Floats:
        """Kolchinsky and Tracey's estimate of a mixture's information, from pairwise distances."""
        alike = np.exp(nats * (-1 / _CAUTION)) * self._weights
        is_same = self._kinds == self._kinds[:, None]
        after = (alike * is_same).sum(axis=2) / alike.sum(axis=2)
        gains: Floats = np.log2(after / (is_same @ self._weights)) @ self._weights
        return np.maximum(gains, 0)

    def _nats(self, sights: Floats, vague: float = _VAGUE_NATS) -> Floats:
        """(V, M, M) log likelihood ratios that a view should give between the guesses."""
        posed, count = len(self._posed), len(self._weights)
        nats = np.full((len(sights), count, count), vague)
        if posed:
            found = np.zeros((len(sights), posed + 3, posed + 3))
            for at, one in enumerate(self._posed):
                rivals = misfits(one, self._gaps[at], sights, self._variances(one))[0]
                found[:, at, : rivals.shape[1]] = rivals
            found = np.maximum(found, _ABSENCE * found.mT)
            found[:, 1:posed, posed:] = np.maximum(found[:, 1:posed, :1], found[:, :1, posed:])
            found[:, posed:, :posed] = found[:, :posed, posed:].mT
            most = most_that_a_view_proves(self._evidence.library)
            strength = _NATS_PER_MISFIT * np.maximum(found - _CHANCE_MISFIT, 0)
            nats[:, : posed + 3, : posed + 3] = most * np.tanh(strength / most)
        nats[:, np.arange(count), np.arange(count)] = 0
        return nats

    @cached_property
    def _gaps(self) -> list[Floats]:
        """Each posed guess's `differences` from the others; the first's from the resized too."""
        gaps, shape = list(differences(self._posed)), self._posed[0].shape
        form = self._evidence.library.objects[self._kinds[0]].primitive
        offsets, normals = (
            (shape.centers - form.center) @ form.rotation,
            shape.normals @ form.rotation,
        )
        resized = np.zeros((3, PATCHES, 2), np.float32)
        resized[..., 0] = NEAR_MISS_SIZE * (offsets * normals).T
        return [np.concatenate([gaps[0], resized]), *gaps[1:]]

    def _variances(self, posed: Posed) -> tuple[float, float]:
        surface = posed.shape.error**2 + (_SHARED_NOISE * self._instrument.noise) ** 2
        return surface, surface + (_OUTLINE_BLUR * self._instrument.pitch) ** 2


def novelty(sights: Floats, seen: Floats) -> Floats:
    """(V,) from 0 for a side that has been seen, to 1 for the one opposite."""
    apart = np.degrees(np.arccos(np.clip((sights @ seen.T).max(axis=1, initial=-1), -1, 1)))
    shares: Floats = np.interp(apart, [_SAME_SIDE, _NEW_SIDE, 180], [0, 0.9, 1])
    return shares


_Guesses = list[tuple[int, float]]


def _known_guesses(evidence: Evidence) -> tuple[list[Posed], _Guesses, _Guesses]:
    """The posed guesses, their places in the library with their weights, and the same unposed."""
    beliefs, library = evidence.probabilities[:-1], evidence.library
    ranked = np.argsort(-beliefs)[:_MOST_OBJECTS]
    ranked = ranked[beliefs[ranked] > _NEGLIGIBLE]
    posed: list[Posed] = []
    weighted, vague = [], [(len(library) + 1, float(np.delete(beliefs, ranked).sum()))]
    for at in ranked.tolist():
        poses = sorted(evidence.poses_of(library.names[at]), key=lambda entry: -entry[1])
        if not poses:
            vague.append((at, beliefs[at]))
            continue
        poses = poses[:: math.ceil(len(poses) / (_MOST_POSES // len(ranked)))]
        shares = np.exp([deficit for _, deficit in poses])
        posed += [Posed(shape_of(library.objects[at]), pose) for pose, _ in poses]
        weighted += [(at, share) for share in beliefs[at] * shares / shares.sum()]
    return posed, weighted, vague
