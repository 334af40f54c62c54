"""First guesses at how a surface lies: from its rendered views, or from pairs of points."""

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.models.pair_table import pair_key
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.models.views import Views
from beliefscan.compute.scans.local_surface import LocalSurface
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.statistics import WOBBLE
from beliefscan.compute.simd.jit import inlined, kernel
from beliefscan.compute.simd.lanes import WIDTH
from beliefscan.compute.simd.vectors import Vector, along, cross, dot, minus, normalized, vector_at

ROLLS = np.array([rotation_about(np.eye(3)[2], 360 * k / WIDTH) for k in range(WIDTH)], np.float32)
_ROLLS_EITHER_SIDE_UP = np.concatenate([ROLLS, ROLLS * np.array([1, -1, -1], np.float32)])
_MATCHES_PER_PAIR = 24


def guesses_by_views(scan: PreparedScan, views: Views, count: int) -> Floats:
    """(H, 12) poses: the `count` most alike views, each at every roll. Needs a whole view."""
    statistics, frame = scan.summary
    unlike = (((views.statistics - statistics) / WOBBLE) ** 2).sum(axis=1)
    frames = (views.frames if scan.has_rays else views.rayless_frames)[unlike.argsort()[:count]]
    turns = (ROLLS if scan.has_rays else _ROLLS_EITHER_SIDE_UP) @ frame.rotation.T.astype("f4")
    rotations = frames[:, :9].reshape(-1, 1, 3, 3) @ turns
    poses = np.empty((len(frames), len(turns), 12), np.float32)
    poses[..., :9] = rotations.reshape(-1, len(turns), 9)
    poses[..., 9:] = frames[:, None, 9:] - rotations @ frame.translation.astype("f4")
    return poses.reshape(-1, 12)


def telling_pairs(local: LocalSurface, has_rays: bool, count: int) -> Floats:
    """(P, 12) pairs of a scan's points and normals: far apart, smooth, and not in one plane."""
    rng, points = np.random.default_rng(0), np.hstack([local.centers, local.normals], dtype=float)
    first, second = rng.integers(len(points), size=(2, 8 * count))
    lengths = np.linalg.norm(points[first, :3] - points[second, :3], axis=1)
    bends = np.linalg.norm(np.cross(points[first, 3:], points[second, 3:]), axis=1)
    roughness = np.maximum(local.scatters / (np.median(local.scatters) + 1e-9), 1)
    worth = lengths * (bends + 0.2) / (roughness[first] * roughness[second])
    chosen = np.argsort(-worth * rng.uniform(0.2, 1, len(worth)))[:count]
    chosen = chosen[lengths[chosen] > 0]  # a point paired with itself gives no rotation
    pairs = np.hstack([points[first[chosen]], points[second[chosen]]])
    if has_rays:
        return pairs
    signs = [[1, 1, 1, a, a, a, 1, 1, 1, b, b, b] for a in (1, -1) for b in (1, -1)]
    return np.vstack([pairs * sign for sign in signs])


def guesses_by_pairs(pairs: Floats, surface: Surface) -> Floats:
    """(H, 12) poses that lay one of a scan's pairs on a like pair. Most of it may be hidden."""
    poses = np.empty((len(pairs) * _MATCHES_PER_PAIR, 12), np.float32)
    return poses[: _lay_pairs(pairs, *surface.pairs, poses)]


@inlined
def _pair_frame(line: Vector, first: Vector, second: Vector) -> tuple[Vector, Vector, Vector]:
    ahead = normalized(line)
    up = along(first, second, 1.0 if dot(first, second) > -0.7 else -1.0)
    right = normalized(cross(ahead, up))
    return ahead, right, cross(ahead, right)


@kernel
def _lay_pairs(
    pairs: Floats, landmarks: Floats, starts: Ints, filed: Ints, diameter: float, poses: Floats
) -> int:
    count = 0
    for at in range(len(pairs)):
        start, line = (
            vector_at(pairs, at, 0),
            minus(vector_at(pairs, at, 6), vector_at(pairs, at, 0)),
        )
        key = pair_key(line, vector_at(pairs, at, 3), vector_at(pairs, at, 9), diameter)
        if key < 0:
            continue
        seen = _pair_frame(line, vector_at(pairs, at, 3), vector_at(pairs, at, 9))
        middle, matches = along(start, line, 0.5), starts[key + 1] - starts[key]
        for match in range(min(matches, _MATCHES_PER_PAIR)):
            pair = filed[starts[key] + (at * _MATCHES_PER_PAIR + match) % matches]
            i, j = pair // len(landmarks), pair % len(landmarks)
            line = minus(vector_at(landmarks, j, 0), vector_at(landmarks, i, 0))
            known = _pair_frame(line, vector_at(landmarks, i, 3), vector_at(landmarks, j, 3))
            if dot(seen[1], seen[1]) * dot(known[1], known[1]) < 0.5:
                continue  # normals along the pair's line leave the turn about it open
            for row in range(3):
                turn = along((0.0, 0.0, 0.0), seen[0], known[0][row])
                turn = along(along(turn, seen[1], known[1][row]), seen[2], known[2][row])
                for column in range(3):
                    poses[count, 3 * row + column] = turn[column]
                poses[count, 9 + row] = landmarks[i, row] + line[row] / 2 - dot(turn, middle)
            count += 1
    return count
