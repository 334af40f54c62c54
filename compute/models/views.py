"""What a surface looks like from all round: the source of shortlists and of guesses at pose."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.bvh import first_hits
from beliefscan.compute.geometry.pose import Pose, frame_along, spread_directions
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.scans.own_frame import PRINCIPAL
from beliefscan.compute.scans.sampling import MIN_POINTS, sample_scan
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.statistics import WOBBLE, describe
from beliefscan.compute.simd.gaussians import whiten

_DIRECTIONS = 384
_RAYS = 1600  # over the whole surface, a quarter of which a view shows
_MOST_RAYS = 5000
_VIEWS_PER_CLASS = 24
_CLUSTERING_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Views:
    """Rendered views and their classes.

    Attributes:
        frames: (V, 12) float32 packed poses from each view's own frame to the model's.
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


def render_views(surface: Surface, directions: Floats | None = None) -> Views:
    """Views along (V, 3) unit directions, by default all round, and last the whole surface.

    Views that show next to nothing are left out.
    """
    directions = spread_directions(_DIRECTIONS) if directions is None else directions
    shown = [_visible(surface, direction) for direction in directions]
    fewest = max(max(len(points) for points in shown) // 10, MIN_POINTS)
    samples = [
        sample_scan(Scan(points, direction=direction))
        for points, direction in zip(shown, directions, strict=True)
        if len(points) > fewest
    ]
    samples.append(sample_scan(Scan(surface.samples[:, :3])))
    principal = [s.frame @ Pose(s.summary[PRINCIPAL : PRINCIPAL + 3].T) for s in samples]
    statistics = np.array([describe(sample, 0.0) for sample in samples])
    return Views(
        np.array([sample.frame.packed() for sample in samples], np.float32),
        np.array([frame.packed() for frame in principal], np.float32),
        statistics.astype(np.float32),
        *_classes(statistics),
    )


def _visible(surface: Surface, direction: Floats) -> Floats:
    """The hits of a raster of parallel rays."""
    frame = frame_along(direction)
    corners = surface.hull @ frame
    low, high = corners.min(axis=0), corners.max(axis=0)
    pitch = np.sqrt(max(surface.area / _RAYS, np.prod((high - low)[:2]) / _MOST_RAYS))
    u, v = (np.arange(low[k] + pitch / 3, high[k], pitch) for k in (0, 1))
    origins = u[:, None, None] * frame[:, 0] + v[:, None] * frame[:, 1]
    origins = origins.reshape(-1, 3) + (low[2] - 3 * pitch) * direction
    ranges, numbers = first_hits(surface.tree, origins, np.broadcast_to(direction, origins.shape))
    is_hit = numbers >= 0
    if surface.is_partial:
        is_hit &= surface.normals[numbers] @ direction < 0
    points: Floats = origins[is_hit] + ranges[is_hit, None] * direction
    return points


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
