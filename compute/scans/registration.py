"""Merges views by their stage poses, refined by registration (thesis section 7.2.4).

A few views from all round are registered at once. Each further one is then registered to the
nearest of those and to its nearest placed neighbour, so the work grows in step with the views.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.progress import Progress, stages, unheard
from beliefscan.compute.scans.icp import FEWEST_MATCHES, SampledView, register
from beliefscan.compute.scans.pose_checks import agreement, check_all_meet, check_reading
from beliefscan.compute.scans.scan import Scan

_KEY_VIEWS = 12
_ANCHORS = 3


def align(scans: Sequence[Scan], progress: Progress = unheard) -> list[Scan]:
    """The same scans with `to_table` refined. The first view that overlaps others stays put.

    Raises a PoseError that names the likely cause if the poses do not bring the views together.
    """
    poses = [stage_pose(scan) for scan in scans]
    sampling, registering = stages(progress, 1, 2)
    surfaces = {}
    for at, scan in enumerate(scans):
        sampling(at, len(scans))
        if len(scan.points) >= FEWEST_MATCHES:
            surfaces[at] = SampledView(scan)
    if len(surfaces) > 1:
        poses = _refined(surfaces, poses, registering)
    return [replace(scan, to_table=pose) for scan, pose in zip(scans, poses, strict=True)]


def fuse(scans: Sequence[Scan], *, refine: bool = True) -> Scan:
    """One cloud in the table's frame, in the order of the scans. Its rays are unknown."""
    placed = [stage_pose(scan).apply(scan.points) for scan in (align(scans) if refine else scans)]
    noises = [scan.noise for scan in scans if scan.noise is not None]
    noise = max(noises) if len(noises) == len(scans) else None
    return Scan(np.concatenate(placed), noise=noise, to_table=Pose())


def stage_pose(scan: Scan) -> Pose:
    if scan.to_table is None:
        raise InputError("scans can be fused only if the pose of each is roughly known")
    return scan.to_table


def _refined(
    surfaces: dict[int, SampledView], stated: Sequence[Pose], progress: Progress
) -> list[Pose]:
    poses, order = list(stated), list(_farthest_first(surfaces, stated))
    keys = [at for at, _ in order[:_KEY_VIEWS]]
    groups = [(keys, 0), *(([*placed, at], len(placed)) for at, placed in order[_KEY_VIEWS:])]
    is_far = np.isin(np.arange(len(poses)), list(surfaces))
    crossings = np.zeros(len(poses))
    for done, (group, fixed) in enumerate(groups):
        progress(done, len(groups))
        views, start = [surfaces[at] for at in group], [poses[at] for at in group]
        refined = register(views, start, fixed)
        found = agreement(views, refined, only=fixed or None)
        if not fixed:
            check_reading(views, start, refined)
        for at, pose in zip(group, refined, strict=True):
            poses[at] = pose
        is_far[group] &= found.is_far
        crossings[group] += found.crosses.sum(axis=1)
    check_all_meet(is_far, crossings)
    return poses


def _farthest_first(
    surfaces: dict[int, SampledView], poses: Sequence[Pose]
) -> Iterator[tuple[int, list[int]]]:
    """Each view, the least like the earlier ones first, with those to register it to."""
    views = np.array(list(surfaces))
    radius = np.median([surface.radius for surface in surfaces.values()]) or 1.0
    places = np.array(
        [
            [*poses[at].apply(surface.center) / radius, *poses[at].rotate(surface.direction)]
            for at, surface in surfaces.items()
        ]
    )
    to_placed = np.full(len(views), np.inf)  # negative once placed
    placed: list[int] = []
    for _ in views:
        chosen = int(np.argmax(to_placed))
        distances = np.linalg.norm(places - places[chosen], axis=1)
        # Errors would add up along a chain of nearest views, so key views anchor it.
        among = np.array(placed, dtype=int)
        anchors = among[np.argsort(distances[among[:_KEY_VIEWS]])[:_ANCHORS]]
        nearest = among[np.argsort(distances[among])[:1]]
        yield int(views[chosen]), views[np.union1d(anchors, nearest)].tolist()
        placed.append(chosen)
        to_placed = np.minimum(to_placed, distances)
        to_placed[chosen] = -1
