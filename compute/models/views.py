"""What a sheet looks like from all round: the source of shortlists and of first guesses at pose."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose, frame_along, spread_directions
from beliefscan.compute.geometry.surfels import Surfels
from beliefscan.compute.matching.steps import pose_numbers
from beliefscan.compute.scans.own_frame import PRINCIPAL
from beliefscan.compute.scans.sampling import MIN_POINTS, sample_scan
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.statistics import WOBBLE, describe
from beliefscan.compute.simd.gaussians import whiten

_DIRECTIONS = 384
_PIXEL = 1.4  # spacings, so that the far side does not show through
_VIEWS_PER_CLASS = 24
_CLUSTERING_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Views:
    """Rendered views and their classes.

    Attributes:
        frames: (V, 12) float32 poses from each view's own frame to the object's.
        rayless_frames: The same for the frame that a view has if its rays are unknown.
        statistics: (V, D) float32 of each view.
        means: (C, D) of each class of views with like statistics.
        whiteners: (C, D, D) of the classes' covariances.
        log_shares: (C,) of all views that fall in each class.
    """

    frames: Floats
    rayless_frames: Floats
    statistics: Floats
    means: Floats
    whiteners: Floats
    log_shares: Floats


def render_views(surfels: Surfels, directions: Floats | None = None) -> Views:
    """Views along (V, 3) unit directions, by default all round, and last the whole surface.

    Views that show next to nothing are left out.
    """
    directions = spread_directions(_DIRECTIONS) if directions is None else directions
    shown = [_visible(surfels, direction) for direction in directions]
    fewest = max(len(points) for points in shown) // 10
    samples = [
        sample_scan(Scan(np.resize(points, (max(len(points), MIN_POINTS), 3)), direction=direction))
        for points, direction in zip(shown, directions, strict=True)
        if len(points) > fewest
    ]
    samples.append(
        sample_scan(Scan(np.resize(surfels.points, (max(len(surfels.points), MIN_POINTS), 3))))
    )
    frames = [s.frame for s in samples]
    principal = [s.frame @ Pose(s.summary[PRINCIPAL : PRINCIPAL + 3].T) for s in samples]
    statistics = np.array([describe(sample, 0.0) for sample in samples])
    return Views(
        pose_numbers(frames),
        pose_numbers(principal),
        statistics.astype(np.float32),
        *_classes(statistics),
    )


def _visible(surfels: Surfels, direction: Floats) -> Floats:
    """Per pixel of a parallel projection, the foremost surfel that faces the viewer."""
    points = surfels.points.compress(surfels.normals @ direction < 0, axis=0)
    if not len(points):
        return points
    u, v, depth = frame_along(direction).T @ points.T
    columns, rows = (((w - w.min()) / (_PIXEL * surfels.spacing)).astype(int) for w in (u, v))
    pixels = columns * (rows.max() + 1) + rows
    front = np.full(pixels.max() + 1, np.inf)
    np.minimum.at(front, pixels, depth)
    chosen = np.full(len(front), -1)
    in_front = np.flatnonzero(depth < front[pixels] + 2 * _PIXEL * surfels.spacing)
    # The foremost itself would always be at the near edge of its pixel.
    in_front = np.random.default_rng(0).permutation(in_front)
    chosen[pixels[in_front]] = in_front
    return points.take(chosen[chosen >= 0], axis=0)


def _classes(statistics: Floats) -> tuple[Floats, Floats, Floats]:
    """Means, whiteners and log shares, by k-means."""
    scaled = statistics / WOBBLE
    means = scaled[np.argsort(scaled[:, 1] + scaled[:, 2])[::_VIEWS_PER_CLASS]]
    for _ in range(_CLUSTERING_ROUNDS):
        owners = ((scaled[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)
        classes = [scaled[owners == owner] for owner in np.unique(owners)]
        means = np.array([members.mean(axis=0) for members in classes])
    covariances = np.array([np.cov(members.T, bias=True) for members in classes])
    covariances = (covariances + np.eye(len(WOBBLE))) * np.outer(WOBBLE, WOBBLE)
    shares = np.array([len(members) for members in classes]) / len(scaled)
    return means * WOBBLE, whiten(covariances), np.log(shares)
