"""From an uncertain pose to a belief over view classes, by a fixed set of random draws."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.viewclasses.classes import ViewClasses

_DRAWS = 960  # a multiple of the usual numbers of symmetries
_TAIL_DEGREES = 5  # of Student's t: real errors have longer tails than a Gaussian


@cache
def _draws() -> tuple[Floats, Floats]:
    """(N, 6) standard errors, and (2, N) fractions that each cover 0 to 1 evenly."""
    rng = np.random.default_rng(0)
    half = rng.standard_t(_TAIL_DEGREES, size=(_DRAWS // 2, 6))
    ranks = np.array([rng.permutation(_DRAWS) for _ in range(2)])
    return np.vstack([half, -half]), (ranks + 0.5) / _DRAWS


def belief_from_pose(
    classes: ViewClasses,
    scan: Scan,
    pose: Pose,
    covariance: Floats,
    *,
    turns: Sequence[Floats] | Floats = (),
    axes: Sequence[Floats] | Floats = (),
    rivals: Sequence[tuple[Pose, float]] = (),
) -> Floats:
    """The probability that a scan was taken from each class. With unknown rays it is the prior.

    Args:
        pose: From the object's frame to the scan's.
        covariance: (6, 6) of its translation, then of a rotation vector in degrees, both along
            the scan's axes.
        turns: The rotations, in the object's frame, that leave it the same; the identity too.
        axes: Directions there about which any rotation does.
        rivals: Other poses that fit, each with its log likelihood less that of `pose`.
    """
    if not scan.has_rays or len(axes) > 1:
        return classes.priors
    poses = [pose, *(rival for rival, _ in rivals)]
    weights = np.exp([0, *(deficit for _, deficit in rivals)]).cumsum()
    errors, (choices, spins) = _draws()
    chosen = np.searchsorted(weights, choices * weights[-1])
    variances, principal = np.linalg.eigh(covariance)
    errors = errors @ (principal * np.sqrt(np.maximum(variances, 0))).T
    twists = np.radians(errors[:, 3:])
    centers = np.array([each.apply(classes.center) for each in poses])[chosen]
    centers += errors[:, :3] + np.cross(twists, pose.rotate(classes.center))
    sights = _turned(-scan.rays_to(centers), -twists)
    sights = np.einsum("ni,nij->nj", sights, np.array([each.rotation for each in poses])[chosen])
    for axis in axes:
        sights = _turned(sights, 2 * np.pi * spins[:, None] * axis)
    if len(turns):
        sights = np.einsum("nij,nj->ni", np.asarray(turns)[np.arange(_DRAWS) % len(turns)], sights)
    return _shares(classes, sights)


def belief_around(classes: ViewClasses, viewpoint: Floats, degrees: float) -> Floats:
    """The probability of each class, given a viewpoint with that standard error."""
    return _shares(classes, unit(viewpoint) + np.radians(degrees) * _draws()[0][:, :3])


def _turned(vectors: Floats, turns: Floats) -> Floats:
    """Each of (N, 3) vectors turned by its own rotation vector."""
    from scipy.spatial.transform import Rotation

    turned: Floats = Rotation.from_rotvec(turns).apply(vectors)
    return turned


def _shares(classes: ViewClasses, directions: Floats) -> Floats:
    """The draws' share in each class. One more draw goes to the prior, so none is ruled out."""
    counts = np.bincount(classes.class_of(directions), minlength=len(classes))
    return (counts + classes.priors) / (len(directions) + 1)
