"""What a view would tell, found by putting rays not yet measured to the recogniser's likelihood.

Each likely way for an object to lie is taken as true in turn, scanned in simulation, and tested
against the others and against its own variants.
"""

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.bvh import first_hits
from beliefscan.compute.geometry.ordering import farthest_first
from beliefscan.compute.geometry.pose import Pose, frame_along
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.recognition import Evidence
from beliefscan.compute.recognition.assumptions import SPOILT
from beliefscan.compute.recognition.belief import log_sum
from beliefscan.compute.recognition.contenders import Contenders
from beliefscan.compute.recognition.likelihood import Match
from beliefscan.compute.recognition.one_pose import PoseHypothesis, log_turns
from beliefscan.compute.recognition.variants import FIRST_PLACE, variants_of
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sampling import MIN_POINTS
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import USUAL_MAX_SLANT, SensorModel

_MOST_POSES, _MOST_TRUTHS, _MOST_SIDES = 8, 4, 28
_NEGLIGIBLE = 1e-3
_RAYS = 1600  # over the whole surface, a quarter of which a view shows
_VAGUE_GAIN = 0.7  # of the doubt that no pose accounts for, the share that a new side removes
_SAME_SIDE, _NEW_SIDE = 8.0, 30.0  # degrees
_CAUTION = 0.7  # of the evidence that a simulated scan would give
_CHANCE = 1.0  # evidence that may be an accident of where its rays fall


@dataclass(frozen=True, eq=False)
class _Guess:
    """A pose, its probability, and that of each of its variants."""

    lying: PoseHypothesis
    probability: float
    variants: Floats


class Forecast:
    """`seen` is the (S, 3) lines of sight of the views so far, in the table frame."""

    def __init__(self, evidence: Evidence, instrument: Instrument, seen: Floats) -> None:
        self._evidence, self._instrument, self._seen = evidence, instrument, seen
        self._guesses = _guesses(evidence)
        tested = [view.contenders.sensor for view in evidence.seen if view.contenders]
        self._sensor = tested[-1] if tested else SensorModel(instrument.noise, 0.0)

    @property
    def doubt(self) -> float:
        """The entropy of the belief, in bits."""
        shares = self._evidence.probabilities[self._evidence.probabilities > 0]
        return float(-(shares @ np.log2(shares)))

    def gains(self, sights: Floats) -> Floats:
        """(V,) bits that a view along each of (V, 3) sights should tell of what the object is.

        Only a spread of the sides is tried, and the others get none.
        """
        shares, gains = novelty(sights, self._seen), np.zeros(len(sights))
        posed = sum(guess.probability + guess.variants.sum() for guess in self._guesses)
        # A view that matches nothing may have been a bad one, and only another can tell.
        vague = (
            _VAGUE_GAIN * self.doubt * (1.0 if self._evidence.best is None else max(1 - posed, 0))
        )
        fresh = np.flatnonzero(shares > 0)
        if self._guesses and len(fresh) > _MOST_SIDES:
            fresh = fresh[farthest_first(sights[fresh], _MOST_SIDES)]
        for at in fresh:
            gains[at] = shares[at] * max(self._outlook(sights[at])[0], vague)
        return gains

    def dispute(self, sight: Floats) -> tuple[float, Floats, Floats]:
        """The bits that a full scan along a sight could tell of posed guesses, and where.

        The places are (N, 3) points of the table frame, each of (N,) worth.
        """
        gain, points, worth = self._outlook(sight)
        return gain, np.vstack([np.empty((0, 3)), *points]), np.hstack([np.empty(0), *worth])

    def _outlook(self, sight: Floats) -> tuple[float, list[Floats], list[Floats]]:
        beliefs, gain, points, worth = self._evidence.probabilities, 0.0, [], []
        truths = self._guesses[:_MOST_TRUTHS]
        for truth in truths:
            index, lying = truth.lying.index, truth.lying
            if not (contenders := self._scanned(lying, sight)):
                continue
            own, after = self._tested(contenders, lying), beliefs.copy()
            unmasked = truth.variants * (1 - _surviving(own.log_likelihoods[1:] - own.nominal))
            after[-1] -= unmasked.sum()
            for rival in (guess for guess in self._guesses if guess.lying.index != index):
                match = self._tested(contenders, rival.lying)
                ratios = match.log_likelihoods - own.nominal
                ratios += log_turns(lying.known) - log_turns(rival.lying.known)
                after[rival.lying.index] -= rival.probability * (1 - _surviving(ratios[0]))
                after[-1] -= rival.variants @ (1 - _surviving(ratios[1:]))
                centers = np.reshape([anomaly.center for anomaly in match.anomalies], (-1, 3))
                points.append(rival.lying.pose.apply(centers))
                worth.append(np.full(len(centers), truth.probability * rival.probability))
            # It stands for the poses of its object that are not taken as true.
            alike = sum(one.probability for one in truths if one.lying.index == index)
            share = beliefs[index] / (alike + 1e-300)
            total = max(float(np.maximum(after, 0).sum()), SPOILT)
            gain -= share * truth.probability * math.log2(total)
            gain -= unmasked.sum() * math.log2(beliefs[-1])
            points.append(lying.pose.apply(variants_of(lying.known).place_centers))
            worth.append(unmasked[FIRST_PLACE - 1 :])
        return gain, points, worth

    def _scanned(self, lying: PoseHypothesis, sight: Floats) -> Contenders | None:
        """A scan of the object in that pose; None if it shows next to nothing."""
        surface, frame = lying.known.shape.surfaces[0], frame_along(sight)
        corners = lying.pose.apply(surface.hull) @ frame
        pitch = math.sqrt(surface.area / _RAYS)
        low, high = corners.min(axis=0) - 2 * pitch, corners.max(axis=0) + 2 * pitch
        u, v = np.meshgrid(*(np.arange(low[k], high[k], pitch) for k in (0, 1)))
        starts = np.column_stack([u.ravel(), v.ravel(), np.full(u.size, low[2])]) @ frame.T
        back = lying.pose.inverse()
        rays = np.broadcast_to(back.rotate(sight), starts.shape)
        ranges, met = first_hits(surface.tree, back.apply(starts), rays)
        ends = starts + np.where(met >= 0, ranges, high[2] - low[2])[:, None] * sight
        ends += np.random.default_rng(0).normal(0, self._sensor.noise, (len(ends), 1)) * sight
        envelope = self._instrument.model.envelope
        is_hit = (met >= 0) & (ends[:, 2] > envelope.floor)
        is_hit &= np.abs(surface.normals[met] @ rays[0]) > math.cos(math.radians(USUAL_MAX_SLANT))
        if np.count_nonzero(is_hit) < 2 * MIN_POINTS:
            return None
        scan = Scan(
            ends[is_hit],
            direction=sight,
            clear=ends[met < 0],
            sensor=self._sensor,
            support=envelope.support,
        )
        return Contenders(PreparedScan(scan), self._evidence.library)

    @staticmethod
    def _tested(contenders: Contenders, lying: PoseHypothesis) -> Match:
        start: Pose = lying.pose.inverse() @ contenders.scan.frame
        return contenders.match(lying.known, 0, start.packed(), passes=1)


def novelty(sights: Floats, seen: Floats) -> Floats:
    """(V,) from 0 for a side that has been seen, to 1 for the one opposite."""
    apart = np.degrees(np.arccos(np.clip((sights @ seen.T).max(axis=1, initial=-1), -1, 1)))
    shares: Floats = np.interp(apart, [_SAME_SIDE, _NEW_SIDE, 180], [0, 0.9, 1])
    return shares


def _surviving(log_ratios: Floats) -> Floats:
    """The share of each hypothesis's probability that is expected to outlast a view."""
    shares: Floats = np.exp(np.minimum(_CAUTION * (log_ratios + _CHANCE), 0))
    return shares


def _guesses(evidence: Evidence) -> list[_Guess]:
    """The likeliest poses, with each object's best first. They share all of its probability."""
    library, likelihoods = evidence.library, evidence.likelihoods
    by_object = np.exp(likelihoods.of_variants(library) - evidence.log_likelihoods[-1]) / len(
        library
    )
    ranked = []
    for index in dict.fromkeys(one.index for one in evidence.poses):
        belief, unknown = evidence.probabilities[index], evidence.unknown * by_object[index]
        if belief + unknown < _NEGLIGIBLE:
            continue
        own = [one for one in evidence.poses if one.index == index]
        nominal = np.array([one.log_likelihoods[0] for one in own])
        kept = np.argsort(-nominal)[
            : np.count_nonzero(nominal > nominal.max() + math.log(_NEGLIGIBLE))
        ]
        kept = kept[:: math.ceil(len(kept) / (_MOST_POSES // 2))]
        logs = np.array([own[at].log_likelihoods for at in kept])
        shares = np.exp(logs[:, 0] - log_sum(logs[:, 0]))
        priors = variants_of(library.objects[index]).priors(likelihoods.resolution)
        variants = np.exp(logs[:, 1:] - logs[:, 1:].max()) * priors
        variants *= unknown / (variants.sum() + 1e-300)
        for rank, at in enumerate(kept):
            guess = _Guess(own[at], float(belief * shares[rank]), variants[rank])
            ranked.append((rank, -guess.probability, guess))
    return [entry[2] for entry in sorted(ranked, key=lambda entry: entry[:2])][:_MOST_POSES]
