"""Whether poses bring views together, and if not, how they were probably misstated.

Views may rightly share nothing, as the two sides of a plate do. So poses are refused only on
evidence: views that lie far apart, one that lies in space which another saw to be empty, or
another reading of the same numbers under which they fit far better.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.scans.icp import REACH, SampledView, overlap_of, register

_PROBES = 200
_VIEWS_FOR_DIAGNOSIS = 6
# Shares of a view's points.
_SOME = 0.05
_CROSSES = 0.15
# Multiples of a view's radius, which is its points' RMS distance from their mean.
_SNUG = 0.02
_WELL_OFF = 0.1
_ROUGH = 0.5
_FAR = 8.0
_SAME_SIDE = np.cos(np.radians(75))
_LEAST_TURN = np.radians(10)
_SLIPS_OF_UNIT = {
    1000.0: "in metres and the scans in millimetres",
    0.001: "in millimetres and the scans in metres",
    25.4: "in inches and the scans in millimetres",
    1 / 25.4: "in millimetres and the scans in inches",
    10.0: "in centimetres and the scans in millimetres",
    0.1: "in millimetres and the scans in centimetres",
}
_INVERTED = "lead from the common frame to each scan's. Invert them"
_CHECK = "Check that each pose is its scan's, leads from the scan's frame, and is in its units."


class PoseError(InputError):
    """The stated poses do not bring the views together."""


@dataclass(frozen=True)
class Agreement:
    """How each view lies to each other one; all are (V, V).

    Attributes:
        met: The share of the one's points that lie on the other's surface.
        missed: The share that lie just over or under it.
        in_front, behind: The shares that lie well before or beyond it, along its rays.
        distances: Between their centres, in radii of the largest view; infinite to itself.
    """

    met: Floats
    missed: Floats
    in_front: Floats
    behind: Floats
    distances: Floats

    @property
    def is_far(self) -> Flags:
        return np.asarray(self.distances.min(axis=1) > _FAR)

    @property
    def crosses(self) -> Flags:
        """Points in front alone may mean that a sensor was guessed to be on the wrong side."""
        in_front, behind = (np.maximum(share, share.T) for share in (self.in_front, self.behind))
        return np.asarray(np.minimum(in_front, behind) > _CROSSES)

    @property
    def is_possible(self) -> bool:
        return not ((self.in_front > _SOME).any() or self.is_far.any())

    @property
    def is_clean(self) -> bool:
        """Near misses are possible, as between the two faces of a wall, but few are usual."""
        return self.is_possible and bool((self.missed <= np.maximum(_SOME, self.met / 2)).all())

    @property
    def score(self) -> float:
        """The share of an average view that others confirm, less what they contradict."""
        return float((self.met - self.missed - 2 * self.in_front).sum(axis=1).mean())


def agreement(
    views: Sequence[SampledView], poses: Sequence[Pose], only: int | None = None
) -> Agreement:
    """Of all pairs of views, or `only` of those with one of them."""
    met, missed, in_front, behind = np.zeros((4, len(views), len(views)))
    distances, radius = _distances(views, poses), max(view.radius for view in views)
    for pair in permutations(range(len(views)), 2):
        one, other = pair
        if only not in (None, *pair) or distances[pair] > _FAR:
            continue
        probes, noise = views[one].points[:_PROBES], np.hypot(views[one].noise, views[other].noise)
        gaps = overlap_of(views, poses, pair, _PROBES, REACH * radius).gaps
        is_snug = np.abs(gaps) < 2 * noise + _SNUG * radius
        met[pair], missed[pair] = np.sum([is_snug, ~is_snug], axis=1) / len(probes)
        depths = views[other].depths_of((poses[other].inverse() @ poses[one]).apply(probes))
        margin = 3 * noise + _WELL_OFF * radius
        in_front[pair], behind[pair] = np.mean([depths < -margin, depths > margin], axis=1)
    return Agreement(met, missed, in_front, behind, distances)


def check_reading(
    views: Sequence[SampledView], stated: Sequence[Pose], refined: Sequence[Pose]
) -> None:
    """Raise a PoseError if the poses fit badly, and well when they are read in another way."""
    few = slice(_VIEWS_FOR_DIAGNOSIS)
    views, stated, refined = views[few], stated[few], refined[few]
    found = agreement(views, refined)
    is_alone = np.maximum(found.met, found.met.T).max(axis=1) < _SOME
    # Views from different sides need share nothing.
    may_be_alone = np.count_nonzero(_cosines(views, stated) > _SAME_SIDE, axis=1) == 1
    is_settled = _moved(views, stated, refined) < _ROUGH
    if found.is_clean and is_settled and not (is_alone & ~may_be_alone).any():
        # Inverted poses of a turntable spin the scans about the line of sight, and may half fit.
        if not _is_one_view(views, stated):
            return
        to_beat = found.score + _SOME
    else:
        to_beat = -_SOME if found.is_far.any() else max(2 * found.score, 0) + _SOME
    slip = None
    for name, poses in _other_readings(stated):
        if _is_one_view(views, poses) or _distances(views, poses).min(axis=1).max() > _FAR:
            continue
        rough = agreement(views, poses)
        if 2 * (rough.met + rough.missed).sum(axis=1).mean() < to_beat:
            continue
        mended = register(views, poses)
        other = agreement(views, mended)
        if other.is_possible and other.score > to_beat and _moved(views, poses, mended) < _ROUGH:
            to_beat, slip = max(2 * other.score, 0) + _SOME, name
    if slip:
        raise PoseError(f"The views do not meet. Their poses probably {slip}.")


def check_all_meet(is_far: Flags, crossings: Floats) -> None:
    """Raise a PoseError if a view lies far from all, or crosses any. Both are (V,)."""
    for faults, fault in ((is_far, "far from the others"), (crossings, "across another")):
        if faults.any():
            which = f"scan {len(faults) - np.argmax(faults[::-1])} of {len(faults)}"
            raise PoseError(f"The views do not meet: {which} lies {fault}. {_CHECK}")


def _distances(views: Sequence[SampledView], poses: Sequence[Pose]) -> Floats:
    centers = np.array([pose.apply(view.center) for view, pose in zip(views, poses, strict=True)])
    distances: Floats = np.linalg.norm(centers[:, None] - centers, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances / (max(view.radius for view in views) or 1.0)


def _cosines(views: Sequence[SampledView], poses: Sequence[Pose]) -> Floats:
    """(V, V) between the ways that the views look, taken to be along z if the rays are unknown."""
    axes = [view.direction if view.scan.has_rays else np.eye(3)[2] for view in views]
    turned = np.array([pose.rotate(unit(axis)) for axis, pose in zip(axes, poses, strict=True)])
    return turned @ turned.T


def _is_one_view(views: Sequence[SampledView], poses: Sequence[Pose]) -> bool:
    """Whether all look the same way. Scans laid on one another so may fit, and prove nothing."""
    return bool(_cosines(views, poses).min() > np.cos(_LEAST_TURN))


def _moved(views: Sequence[SampledView], before: Sequence[Pose], after: Sequence[Pose]) -> float:
    """The farthest that a view's points have moved on average, in radii of the largest view."""
    shifts = (
        np.linalg.norm(old.apply(view.points[:_PROBES]) - new.apply(view.points[:_PROBES]), axis=1)
        for view, old, new in zip(views, before, after, strict=True)
    )
    return float(max(map(np.mean, shifts)) / (max(view.radius for view in views) or 1.0))


def _other_readings(stated: Sequence[Pose]) -> Iterator[tuple[str, list[Pose]]]:
    """Each common slip, likeliest first, with the poses that were meant if it was made."""
    inverted = [pose.inverse() for pose in stated]
    yield _INVERTED, inverted
    for poses, also in ((stated, "Convert them"), (inverted, f"They also {_INVERTED}")):
        for factor, units in _SLIPS_OF_UNIT.items():
            scaled = [Pose(pose.rotation, factor * pose.translation) for pose in poses]
            yield f"are {units}. {also}", scaled
    turned_back = [Pose(pose.rotation.T, pose.translation) for pose in stated]
    yield "have their rotations transposed. Write each by rows", turned_back
