"""Finds the turns that leave a surface as it is, and those that nearly do."""

from functools import cache

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.bvh import nearest_distances
from beliefscan.compute.geometry.ordering import farthest_first
from beliefscan.compute.geometry.pose import Pose, frame_along, rotation_about, spread_directions
from beliefscan.compute.matching.fine_icp import fit_points
from beliefscan.compute.matching.guesses import ROLLS
from beliefscan.compute.matching.search import ALL, Round, Target, distinct, search
from beliefscan.compute.models.shape import Symmetry
from beliefscan.compute.models.surface import Surface

_FACETS = 0.002  # of the diameter: a mesh's round faces are not quite round
_MISSES = 0.002  # share of a scanned surface that may fall off itself
_ODD_ANGLES = (37.0, 101.0, 163.0)
_SAME_TURN = 0.1  # Frobenius distance: 4 degrees
_MOST_TURNS = 240
_MOST_TRIED = 96
_MOST_LOOK_ALIKES = 47
_ALIKE = 0.3  # the highest cost of a look-alike, which is about the share that misses
_NEARLY_ROUND, _COMPARED = 0.15, 256  # the share of so many samples that any turn leaves off
_RING_STEP = 15  # degrees, about as far as one tested pose stands for
_ROUNDS = (
    Round(1, ALL, probes=32, outline_points=0, reaches=(0.2, 0.1, 0.05)),
    Round(1, 256, probes=192, outline_points=0, reaches=(0.08, 0.04, 0.03, 0.03)),
)


def find_symmetry(surface: Surface, details: Floats, allowed: float) -> Symmetry:
    """A symmetry may move the surface by `allowed` mm. (N, 3) `details` lie on its features."""
    points = surface.samples[:, :3].astype(float)
    allowed = max(allowed, _FACETS * surface.diameter)
    tested = np.vstack([points, details])

    def fitted(turns: Floats, shifts: Floats) -> list[Pose]:
        starts = np.hstack([turns.reshape(-1, 9), np.broadcast_to(shifts, (len(turns), 3))])
        return [Pose.unpack(one) for one in fit_points(points[:128], surface, starts, allowed)]

    def missing(motion: Pose, some: Floats) -> float:
        return float(np.mean(nearest_distances(surface.tree, motion.apply(some)) > allowed))

    def holds(motion: Pose) -> bool:
        most = _MISSES if surface.is_partial else 0
        return all(missing(motion, some) <= most for some in (points[:32], tested))

    def held(turns: list[Floats]) -> list[Pose]:
        """Each turn as a motion of the surface onto itself; none at all if one does not fit."""
        pairs = list(zip(fitted(np.array(turns), np.zeros(3)), turns, strict=True))
        is_sound = all(np.linalg.norm(m.rotation - t) < _SAME_TURN and holds(m) for m, t in pairs)
        return [motion for motion, _ in pairs] if is_sound else []

    # Turning about an axis of revolution moves no point along its normal.
    slopes = np.cross(points, surface.samples[:, 3:])
    loosest = np.linalg.eigh(slopes.T @ slopes)[1].T[:2]
    squared = np.eye(3)[np.abs(loosest[0]).argmax()]
    for axis in (squared, loosest[0]):
        if spins := held([rotation_about(axis, angle) for angle in _ODD_ANGLES]):
            break
    across = frame_along(axis)[:, 0]
    if spins and held([rotation_about(across, angle) for angle in _ODD_ANGLES]):
        return Symmetry(np.zeros(3), np.eye(3)[None], np.eye(3), np.empty((0, 12)))
    if spins:
        flip = rotation_about(across, 180)
        flips = held([flip])
        turns = np.array([np.eye(3), *(one.rotation for one in flips)])
        alike = [] if flips else [one.packed() for one in fitted(flip[None], np.zeros(3))]
        center = _fixed_point(spins + flips)
        return Symmetry(center, turns, axis[None], np.reshape(alike, (-1, 12)))

    rough = _self_fits(surface, loosest[0])
    found = [one for one in fitted(rough[:, :9], rough[:, 9:]) if np.trace(one.rotation) < 2.99]
    exact = [motion for motion in found if holds(motion)]
    group = _group(exact)
    # A nearly round object fits itself here and there, but such fits form no group.
    if not all(holds(motion) for motion in group[:: len(group) // 6 + 1]):
        group = [Pose()]
    turns = np.array([motion.rotation for motion in group])

    @cache
    def unlike(motion: Pose) -> float:
        return missing(motion, points[:_COMPARED])

    rings = [fitted(ring, np.zeros(3)) for ring in _rings(loosest[0], _RING_STEP)]
    usual, usual_flipped = (float(np.median([unlike(one) for one in ring])) for ring in rings)
    found = sorted(found + [one for one in rings[0] if unlike(one) < usual / 2], key=unlike)
    if usual < _NEARLY_ROUND:
        # Every turn fits, so those that the search found lie anywhere. Even steps weigh them alike.
        flips = rings[1] if usual_flipped < _NEARLY_ROUND else rings[1][:1]
        found = [one for one in found if unlike(one) < usual / 2] + rings[0] + flips
    return Symmetry(_fixed_point(group), turns, np.empty((0, 3)), _look_alikes(found, turns))


def _rings(axis: Floats, step: int) -> tuple[Floats, Floats]:
    """Turns about the axis in steps of so many degrees, and the same after a flip end for end."""
    axial = np.array([rotation_about(axis, angle) for angle in range(0, 360, step)])
    return axial, axial @ rotation_about(frame_along(axis)[:, 0], 180)


def _self_fits(surface: Surface, axis: Floats) -> Floats:
    """(H, 12) distinct poses in which the surface lies close to itself, spread over all such."""
    points = surface.samples[:192, :3]
    anywhere = np.array([frame_along(way) @ ROLLS for way in spread_directions(64)])
    turns = np.concatenate([*_rings(axis, 5), anywhere.reshape(-1, 3, 3)]).reshape(-1, 9)
    radius = float(np.linalg.norm(points, axis=1).mean())
    guesses = np.hstack([turns, np.zeros((len(turns), 3))], dtype=np.float32)
    [found] = search(Target(points, radius), [surface], [guesses], _ROUNDS)
    poses: Floats = found.poses[found.costs < found.costs[0] + _ALIKE]
    return _first_and_spread(poses[distinct(poses, radius, 0.1)], _MOST_TRIED)


def _group(motions: list[Pose]) -> list[Pose]:
    """The identity, the motions and all their products; the identity alone if they never end."""
    group, turns = [Pose()], np.eye(3)[None]
    for at in range(_MOST_TURNS):
        if at == len(group):
            return group
        for product in (group[at] @ motion for motion in motions):
            if ((turns - product.rotation) ** 2).sum(axis=(1, 2)).min() > _SAME_TURN**2:
                group, turns = [*group, product], np.concatenate([turns, [product.rotation]])
        if len(group) > _MOST_TURNS:
            break
    return [Pose()]


def _look_alikes(motions: list[Pose], turns: Floats) -> Floats:
    """One motion of each set that the symmetries make equal. The likest should come first."""
    kept, taken = [], turns
    for motion in motions:
        if np.linalg.norm(taken - motion.rotation, axis=(1, 2)).min() > 2 * _SAME_TURN:
            kept.append(motion.packed())
            taken = np.concatenate([taken, turns @ motion.rotation])
    packed = np.reshape(kept, (-1, 12))
    return _first_and_spread(packed, _MOST_LOOK_ALIKES)


def _first_and_spread(poses: Floats, most: int) -> Floats:
    """Of (H, 12) poses, the first few, and others as far apart as can be."""
    if len(poses) <= most:
        return poses
    first, others = np.split(poses, [most // 2])
    return np.vstack([first, others[np.sort(farthest_first(others[:, :9], most - len(first)))]])


def _fixed_point(motions: list[Pose]) -> Floats:
    """The point that the motions move least."""
    slopes = np.vstack([0.03 * np.eye(3), *(np.eye(3) - one.rotation for one in motions)])
    shifts = np.concatenate([np.zeros(3), *(one.translation for one in motions)])
    point: Floats = np.linalg.lstsq(slopes, shifts)[0]
    return point
