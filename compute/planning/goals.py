"""What a plan is to look at, beyond telling the library's objects apart.

A goal reads from the evidence what is still open. The plan aims rays at that, and goes on until
the run is decided and the rig can reach nothing more of it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition import Evidence
from beliefscan.compute.recognition.assumptions import FEATURE_SHARES, NARROWEST_VARIANT
from beliefscan.compute.recognition.findings import assurance
from beliefscan.compute.recognition.one_pose import PoseHypothesis
from beliefscan.compute.recognition.variants import FIRST_PLACE, variants_of

_LEADING = 0.2  # the belief from which an object's features are worth a look
_RIVAL_POSE = 3.0  # in log likelihood below the best
_MOST_POSES = 2
# A changed feature is ruled out at so much of the object's own likelihood.
_RULED_OUT = {"hole": 0.03, "pocket": 0.1, "boss": 0.1, "face": 0.3}
_WORTH = 0.1  # bits, of a hole


@dataclass(frozen=True, eq=False)
class OpenFeatures:
    """A posed object, and the (F,) worth in bits of a look at each feature; 0 for those done.

    With `is_size_open`, an overall size could still be a variant's.
    """

    lying: PoseHypothesis
    worth: Floats
    is_size_open: bool = False


Goal = Callable[[Evidence], list[OpenFeatures]]


def proof(evidence: Evidence) -> list[OpenFeatures]:
    """The default: the leading objects' features that could still be missing or altered."""
    if evidence.outcome in ("unknown", "empty"):
        return []
    leaders = np.flatnonzero(evidence.probabilities[:-1] > _LEADING).tolist()
    poses = [one for index in leaders for one in _likely_poses(evidence, index)]
    return [_unproven(evidence, lying) for lying in poses or evidence.poses[:1]]


def cut_short(evidence: Evidence) -> Evidence:
    """For a run whose views ran out while the goal had something in reach: it names nothing."""
    return replace(evidence, required=math.inf) if evidence.outcome == "identified" else evidence


def _unproven(evidence: Evidence, lying: PoseHypothesis) -> OpenFeatures:
    logs, features = lying.log_likelihoods, lying.known.shape.features
    ratios = logs[FIRST_PLACE + PATCHES :] - logs[0]
    is_open = ratios > np.log([_RULED_OUT[one.kind] for one in features])
    is_slim = [one.kind == "face" and one.width < NARROWEST_VARIANT for one in features]
    sure = assurance(evidence, lying.known.name)
    finest = max(variants_of(lying.known).least, evidence.likelihoods.resolution)
    worth = _worth(lying) * is_open * np.logical_not(is_slim)
    return OpenFeatures(lying, worth, sure is not None and sure.resolution > finest)


def inspection(name: str, coverage: float = 0.99) -> Goal:
    """Every feature of one object, whatever the belief in it, until rays have tested it so well."""

    def untested(evidence: Evidence) -> list[OpenFeatures]:
        own = [one for one in evidence.poses if one.known.name == name]
        if not own:
            return []
        lying = max(own, key=lambda one: one.promise)
        left = np.prod([1 - one.match.coverage[PATCHES:] for one in lying.sightings], axis=0)
        return [OpenFeatures(lying, _worth(lying) * (left > 1 - coverage))]

    return untested


def _likely_poses(evidence: Evidence, index: int) -> list[PoseHypothesis]:
    own = [one for one in evidence.poses if one.index == index]
    own.sort(key=lambda one: -one.log_likelihoods[0])
    return [
        one
        for one in own[:_MOST_POSES]
        if one.log_likelihoods[0] > own[0].log_likelihoods[0] - _RIVAL_POSE
    ]


def _worth(lying: PoseHypothesis) -> Floats:
    return _WORTH * np.sqrt([FEATURE_SHARES[one.kind] for one in lying.known.shape.features])
