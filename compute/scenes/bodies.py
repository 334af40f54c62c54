"""Posed surfaces in a scene, and the proposals that they make for a scan cut out of it."""

from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.bvh import nearest_points
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.guesses import guesses_by_pairs, telling_pairs
from beliefscan.compute.matching.proposals import BY_PAIRS, Proposal, refined
from beliefscan.compute.matching.search import ALL, Found, Round, Target, search
from beliefscan.compute.models.shape import SurfaceIndex
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import View
from beliefscan.compute.scans.prepared import PreparedScan

_SAME_SPACE = 0.015  # diameters, on average
_LOOSE = 0.1  # diameters; a standard deviation
_MOST_PROPOSALS = 5
_MOST_SURFACES, _MOST_POSES = 10, 4
_PAIRS = 48
_ON_CUT = (Round(ALL, ALL, probes=96, outline_points=48, reaches=(0.08, 0.05, 0.04, 0.04)),)


class Body(NamedTuple):
    """A surface, and the pose from the range image's frame to it."""

    surface: Surface
    pose: Pose

    def fills_space_of(self, other: "Body") -> bool:
        """Whichever way round a symmetry puts them."""
        if self.surface is not other.surface:
            return False
        points = (other.pose @ self.pose.inverse()).apply(self.surface.samples[:64, :3])
        gaps = np.linalg.norm(nearest_points(other.surface.tree, points)[0], axis=1)
        return bool(gaps.mean() < _SAME_SPACE * self.surface.diameter)

    def share_inside(self, points: Floats, depth: float) -> float:
        """Of (N, 3) points in the image's frame, those that lie over `depth` mm within it."""
        surface, own = self.surface, self.pose.apply(points)
        own = own[((own > surface.hull.min(axis=0)) & (own < surface.hull.max(axis=0))).all(axis=1)]
        if surface.is_partial or not len(own):
            return 0.0
        offsets, triangles = nearest_points(surface.tree, own)
        return int((np.vecdot(offsets, surface.normals[triangles]) < -depth).sum()) / len(points)


def body_in(view: View, frame: Pose) -> Body | None:
    """The view's likeliest object, posed from a frame which `frame` leads from to the scan's."""
    contenders = view.contenders
    own = contenders.matches.get(int(view.probabilities[:-1].argmax())) if contenders else None
    if not (contenders and own):
        return None
    match = max(own, key=lambda one: one.nominal)
    pose = (contenders.scan.frame @ match.pose).inverse() @ frame
    return Body(match.known.shape.surfaces[match.surface], pose)


def is_pinned(view: View) -> bool:
    """False if the best match may slide, as along the corner of a bin: it has not been located."""
    if not (view.contenders and view.contenders.matches):
        return False
    match = view.contenders.best
    variance = np.linalg.eigvalsh(match.fit.covariance[:3, :3])[-1]
    return bool(variance < (_LOOSE * match.known.shape.diameter) ** 2)


def proposals_from(
    scan: PreparedScan, frame: Pose, index: SurfaceIndex, starts: list[Body], is_wide: bool
) -> list[Proposal]:
    """The first bodies, settled on the scan. `frame` leads from the image's frame to the scene's.

    If the search `is_wide`, the scan's own pairs propose every other surface too.
    """
    to_image, target = frame.inverse() @ scan.frame, Target.of(scan, is_whole=True)
    guesses: dict[Surface, list[Floats]] = {}
    for body in starts:
        guesses.setdefault(body.surface, []).append((body.pose @ to_image).packed())
    surfaces = [*guesses][:_MOST_SURFACES]
    poses = (np.array(guesses[one][:_MOST_POSES], np.float32) for one in surfaces)
    found: list[Found] = [
        one._replace(surface=index.surfaces.index(surfaces[one.surface]))
        for one in search(target, surfaces, poses, _ON_CUT)
    ]
    if is_wide:
        pairs = telling_pairs(scan.local_surface, scan.has_rays, _PAIRS)
        more = (guesses_by_pairs(pairs, surface) for surface in index.surfaces)
        found += search(target, index.surfaces, more, BY_PAIRS)
    proposed = refined(scan, index.surfaces, sorted(found, key=lambda one: one.costs[0]))
    return proposed[: _MOST_PROPOSALS * (3 if is_wide else 1)]
