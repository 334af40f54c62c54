"""Finds the poses in which sheets might explain a sight: many guesses, thinned in rounds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import frame_along, rotation_about, unit
from beliefscan.compute.matching.coarse_icp import settle
from beliefscan.compute.models.surface import Sheet, from_rows
from beliefscan.compute.models.views import Views
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.statistics import WOBBLE, evenly
from beliefscan.compute.simd.jit import kernel
from beliefscan.compute.simd.lanes import WIDTH

ROLLS = np.array([rotation_about(np.eye(3)[2], 360 * k / WIDTH) for k in range(WIDTH)], np.float32)
_ROLLS_EITHER_SIDE_UP = np.concatenate([ROLLS, ROLLS * np.array([1, -1, -1], np.float32)])
_APART = 0.12  # radii
_MOST_COMPARED = 64
_ANCHOR_PATCH = 12  # hits
_ANCHOR_LANDMARKS = 128


@dataclass(frozen=True)
class Round:
    """`poses` of each sheet are stepped once for each of `reaches`, in radii of the sight, but the
    last. Only the best `sheets` take part."""

    sheets: int
    poses: int
    probes: int
    outline_points: int
    reaches: tuple[float, ...]


BY_VIEWS = (
    Round(1000, 10_000, 16, 8, (0.5, 0.3, 0.15)),
    Round(14, 64, 32, 16, (0.25, 0.15, 0.1, 0.08)),
    Round(10, 16, 96, 48, (0.12, 0.08, 0.06, 0.05, 0.04, 0.04)),
)
BY_ALL_VIEWS = (
    Round(1000, 10_000, 24, 8, (0.4, 0.2, 0.08)),
    Round(1000, 512, 64, 16, (0.15, 0.08, 0.05, 0.03)),
    Round(1000, 48, 192, 48, (0.08, 0.05, 0.03, 0.03, 0.03, 0.03)),
)
BY_ANCHORS = (
    Round(1000, 10_000, 12, 0, (0.4, 0.25, 0.12)),
    Round(1000, 256, 32, 16, (0.25, 0.15, 0.1, 0.08, 0.06)),
    Round(16, 32, 96, 48, (0.12, 0.08, 0.06, 0.05, 0.05, 0.05)),
)


@dataclass(frozen=True, eq=False)
class Found:
    """(H, 12) float32 poses on one of the sheets searched, and their (H,) costs, least first."""

    sheet: int
    poses: Floats
    costs: Floats


def guesses_by_views(sight: PreparedScan, views: Views, count: int) -> Floats:
    """(H, 12) poses: the `count` most alike views, each at every roll. Needs a whole view."""
    unlike = (((views.statistics - sight.statistics) / WOBBLE) ** 2).sum(axis=1)
    frames = (views.frames if sight.has_rays else views.rayless_frames)[unlike.argsort()[:count]]
    turns = ROLLS if sight.has_rays else _ROLLS_EITHER_SIDE_UP
    poses = np.repeat(frames[:, None], len(turns), axis=1)
    poses[..., :9] = (frames[:, None, :9].reshape(-1, 1, 3, 3) @ turns).reshape(-1, len(turns), 9)
    return poses.reshape(-1, 12)


def anchors_of(sight: PreparedScan) -> tuple[Floats, Floats]:
    """(A, 3, 3) turns and (A, 3) shifts that lay flat spots of a sight on z = 0, at every roll."""
    points = evenly(sight.hits, 400)[:, :3]
    spots = evenly(points, 24)
    near = points[((spots[:, None] - points) ** 2).sum(axis=2).argsort(axis=1)[:, :_ANCHOR_PATCH]]
    spots = near.mean(axis=1)
    offsets = near - spots[:, None]
    variances, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    flaws = np.sqrt(np.abs(variances[:, 0]) / (np.abs(variances[:, 1]) + 1e-9))
    flaws += 0.15 * np.linalg.norm(spots, axis=1) / sight.radius
    first = flaws.argmin()
    second = (flaws + (np.linalg.norm(spots - spots[first], axis=1) < 0.5 * sight.radius)).argmin()
    normals = axes[:, :, 0] * np.where(axes[:, 2:, 0] > 0, -1, 1)
    chosen = [(first, 1), (second, 1)]
    if not sight.has_rays:
        chosen += [(first, -1), (second, -1)]
    turns = np.array([ROLLS @ frame_along(sign * normals[at]).T for at, sign in chosen])
    shifts = -np.matvec(turns, spots[[at for at, _ in chosen], None])
    return turns.reshape(-1, 3, 3).astype(np.float32), shifts.reshape(-1, 3).astype(np.float32)


def guesses_by_anchors(anchors: tuple[Floats, Floats], sheet: Sheet) -> Floats:
    """(H, 12) poses that lay an anchor on a landmark. They need neither rays nor a whole view."""
    landmarks = from_rows(sheet.landmarks, 6)[-_ANCHOR_LANDMARKS:]
    up = landmarks[:, 3:]
    right = unit(np.cross(up, np.eye(3, dtype=np.float32)[np.abs(up).argmin(axis=1)]))
    frames = np.stack([right, np.cross(up, right), up], axis=2)
    turns, shifts = anchors
    poses = np.empty((len(frames), len(turns), 12), np.float32)
    spread = np.einsum("ij,akl->ikajl", np.eye(3, dtype=np.float32), turns).reshape(9, -1)
    poses[..., :9] = (frames.reshape(-1, 9) @ spread).reshape(len(frames), -1, 9)
    poses[..., 9:] = shifts @ frames.transpose(0, 2, 1) + landmarks[:, None, :3]
    return poses.reshape(-1, 12)


def search(
    sight: PreparedScan,
    sheets: Sequence[Sheet],
    guesses: Iterable[Floats],
    rounds: Sequence[Round],
    outline_weight: float,
) -> list[Found]:
    """The sheets that last through the rounds, best first. Guesses are overwritten."""
    found = [Found(at, poses, np.empty(0)) for at, poses in enumerate(guesses)]
    space = sight.space.pixels, sight.space.gauges
    for step, following in zip(rounds, [*rounds[1:], rounds[-1]], strict=True):
        probes = np.ascontiguousarray(evenly(sight.probes, step.probes))
        reaches = np.hypot(np.array(step.reaches) * sight.radius, sight.noise)
        outline = step.outline_points if outline_weight else 0
        settled = []
        for entry in found[: step.sheets]:
            sheet, poses = sheets[entry.sheet], entry.poses[: step.poses]
            costs = np.empty(len(poses), np.float32)
            arrays = sheet.field.view(np.float32), sheet.landmarks, sheet.gauges
            settle(
                poses, costs, probes, reaches, arrays, space, outline, outline_weight, sight.radius
            )
            order = costs.argsort()[: 4 * following.poses]
            if following.poses <= _MOST_COMPARED:
                kept = distinct(poses.take(order, axis=0), sight.radius, _APART, following.poses)
                order = order[kept]
            settled.append(Found(entry.sheet, poses.take(order, axis=0), costs[order]))
        found = sorted(settled, key=lambda entry: entry.costs[0])
    return found


def distinct(poses: Floats, radius: float, apart: float, most: int = 1000) -> Ints:
    """Indices of the first poses that each place a sight `apart` radii from all before them."""
    chosen = np.empty(min(most, len(poses)), np.int64)
    return chosen[: _pick_distinct(poses, radius, apart, chosen)]


@kernel
def _pick_distinct(poses: Floats, radius: float, apart: float, chosen: Ints) -> int:
    count = 0
    for at in range(len(poses)):
        is_new = True
        for earlier in range(count):
            turned = shifted = np.float32(0.0)
            for k in range(9):
                turned += (poses[at, k] - poses[chosen[earlier], k]) ** 2
            for k in range(9, 12):
                shifted += (poses[at, k] - poses[chosen[earlier], k]) ** 2
            if 0.36 * turned + shifted / radius**2 < apart**2:
                is_new = False
                break
        if is_new:
            chosen[count] = at
            count += 1
            if count == len(chosen):
                break
    return count
