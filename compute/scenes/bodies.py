"""Posed surfaces in a scene."""

from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.bvh import nearest_distances, nearest_points
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.shape import SurfaceIndex
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import View
from beliefscan.compute.scenes.pool import Leads

_SAME_SPACE = 0.015  # diameters, on average
_MOST_INSIDE = 0.06
_LOOSE = 0.1  # diameters; a standard deviation


class Body(NamedTuple):
    """A surface, and the pose that leads to it from the range image's frame, or from another."""

    surface: Surface
    pose: Pose

    def fills_space_of(self, other: "Body") -> bool:
        """Whichever way round a symmetry puts them."""
        if self.surface is not other.surface:
            return False
        gaps = other.distances(self.pose.inverse().apply(self.surface.samples[:64, :3]))
        return bool(gaps.mean() < _SAME_SPACE * self.surface.diameter)

    def posed_from(self, frame: Pose) -> "Body":
        """`frame` leads from the new frame to the present one."""
        return Body(self.surface, self.pose @ frame)

    def distances(self, points: Floats) -> Floats:
        """From each of (N, 3) points to it."""
        return nearest_distances(self.surface.tree, self.pose.apply(points))

    def overlaps(self, other: "Body", depth: float) -> bool:
        return self.reaches_into(other, depth) or other.reaches_into(self, depth)

    def reaches_into(self, other: "Body", depth: float) -> bool:
        """Whether more than a little of its surface lies over `depth` mm within the other."""
        surface, points = other.surface, self.surface.samples[:128, :3]
        own = (other.pose @ self.pose.inverse()).apply(points)
        own = own[((own > surface.hull.min(axis=0)) & (own < surface.hull.max(axis=0))).all(axis=1)]
        if surface.is_partial or not len(own):
            return False
        offsets, triangles = nearest_points(surface.tree, own)
        is_inside = np.vecdot(offsets, surface.normals[triangles]) < -depth
        return bool(is_inside.sum() > _MOST_INSIDE * len(points))


def bodies_of(leads: Leads, index: SurfaceIndex) -> list[Body]:
    rows = zip(leads.surfaces, leads.table, strict=True)
    return [Body(index.surfaces[at], Pose.unpack(row[:12])) for at, row in rows]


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
    return bool(match.shift_variances[-1] < (_LOOSE * match.known.shape.diameter) ** 2)
