"""What one class's images are expected to show, and the feature metric (sections 3 and 3.2)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.viewclasses.segments import Drawing, Relation, attributes

_MOST_SEGMENTS = 30  # the paper's d
_DETECTABLE = 0.3  # its t_f
_HOLDING = 0.2  # its t_R
_ON_EDGE = 0.08  # spreads between a segment's ends and the edge that it came from
_LEAST_SPREAD = 0.04
_MISSING = 3.5  # the error of a model segment that nothing in the image is like
_ROLLS = np.linspace(0, 2 * np.pi, 36, endpoint=False)


@dataclass(frozen=True, eq=False)
class Prediction:
    """One render's drawing, turned to its class's upright, and each segment's edge or -1."""

    drawing: Drawing
    edges: Ints


@dataclass(frozen=True, eq=False)
class PredictionModel:
    """The segments and relations that appear often, with the most detectable segment first.

    Attributes:
        detectability: (L,) the share of renders in which each was found, whole or in pieces.
        means: (L, 4) of `attributes`.
        spreads: (L, 4) their standard deviations.
        relations: Among those L, with the share of renders in which each held.
    """

    detectability: Floats
    means: Floats
    spreads: Floats
    relations: dict[Relation, float]

    @staticmethod
    def combining(predictions: Sequence[Prediction]) -> PredictionModel:
        sightings: dict[int, list[Floats]] = {}
        for each in predictions:
            # Segments come longest first, so an edge found in pieces takes its longest.
            for edge, first in zip(*np.unique(each.edges, return_index=True), strict=True):
                sightings.setdefault(int(edge), []).append(attributes(each.drawing.ends[first]))
        shares = {edge: len(seen) / len(predictions) for edge, seen in sightings.items()}
        kept = [edge for edge, share in shares.items() if edge >= 0 and share > _DETECTABLE]
        kept = sorted(kept, key=lambda edge: -shares[edge])[:_MOST_SEGMENTS]
        moments = np.array([_moments(np.array(sightings[edge])) for edge in kept]).reshape(-1, 2, 4)
        held: Counter[Relation] = Counter()
        for each in predictions:
            labels = {n: kept.index(edge) for n, edge in enumerate(each.edges) if edge in kept}
            held.update(_relabelled(each.drawing, labels))
        often = {key: n / len(predictions) for key, n in held.items()}
        return PredictionModel(
            np.array([shares[edge] for edge in kept]),
            moments[:, 0],
            moments[:, 1],
            {relation: share for relation, share in often.items() if share > _HOLDING},
        )

    def compare(self, drawing: Drawing) -> tuple[float, float]:
        """The feature metric error of the best match, and the strength of relations that hold."""
        from scipy.optimize import linear_sum_assignment

        if not (len(drawing.ends) and len(self.means)):
            return _MISSING * len(self.means), 0.0
        # The paper's camera is always upright. Ours may be any way up, so each is tried.
        by_roll = self._errors(attributes(rolled(drawing.ends, _ROLLS[:, None, None])))
        pairs = by_roll[(by_roll.min(axis=2) @ self.detectability).argmin()]
        labels, units = linear_sum_assignment(pairs)
        alike = pairs[labels, units] < _MISSING
        labels, units = labels[alike], units[alike]
        error = pairs[labels, units].sum() + _MISSING * (len(self.means) - len(labels))
        holding = _relabelled(drawing, dict(zip(units, labels, strict=True)))
        return float(error), sum(self.relations.get(relation, 0.0) for relation in holding)

    def _errors(self, units: Floats) -> Floats:
        """(R, L, S) equation 2's distances to segments with (R, S, 4) attributes."""
        gaps = units[:, None] - self.means[:, None]
        gaps[..., 3] = _wrapped(gaps[..., 3])
        gaps /= self.spreads[:, None]
        distances: Floats = np.sqrt(np.einsum("...i,...i", gaps, gaps))
        return distances.clip(max=_MISSING)


def rolled(points: Floats, radians: Floats | float) -> Floats:
    """(..., 2) points turned from x towards y."""
    turned = (points[..., 0] + 1j * points[..., 1]) * np.exp(1j * radians)
    return np.stack([turned.real, turned.imag], axis=-1)


def source_edges(ends: Floats, edges: Floats, visible: Flags) -> Ints:
    """Which visible (E, 2, 2) projected edge each of (S, 2, 2) segments lies on, or -1."""
    along = edges[:, 1] - edges[:, 0]
    offsets = ends[:, :, None] - edges[:, 0]
    reach = (offsets * along).sum(axis=3) / np.maximum((along**2).sum(axis=1), 1e-12)
    gaps = np.linalg.norm(offsets - reach.clip(0, 1)[..., None] * along, axis=3).max(axis=1)
    gaps[:, ~visible] = np.inf
    nearest: Ints = np.column_stack([np.full(len(ends), _ON_EDGE), gaps]).argmin(axis=1) - 1
    return nearest


def _moments(seen: Floats) -> Floats:
    """(2, 4) mean and spread of (N, 4) attributes. A line's angle repeats every half turn."""
    mean = seen.mean(axis=0)
    mean[3] = np.angle(np.exp(2j * seen[:, 3]).sum()) / 2
    gaps = seen - mean
    gaps[:, 3] = _wrapped(gaps[:, 3])
    return np.array([mean, np.hypot(np.sqrt((gaps**2).mean(axis=0)), _LEAST_SPREAD)])


def _wrapped(radians: Floats) -> Floats:
    half_turns: Floats = np.rint(radians / np.pi)
    return radians - np.pi * half_turns


def _relabelled(drawing: Drawing, labels: dict[int, int]) -> set[Relation]:
    """The drawing's relations whose segments all have a label, in terms of those."""
    return {
        (kind, frozenset(labels[unit] for unit in units))
        for kind, units in drawing.relations
        if units <= labels.keys()
    }
