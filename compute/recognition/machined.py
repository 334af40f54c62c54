"""A machined part's faces and features, laid out as the likelihood looks them up."""

from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.bvh import (
    build_bvh,
    nearest_distances,
    nearest_points,
    triangles_of,
)
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.shape import Shape
from beliefscan.compute.models.surface import SAMPLES
from beliefscan.compute.simd.tables import evenly

_DETAILS = 16  # points on each feature
_LARGEST_FEATURE = 0.15  # share of the surface
_SAME_EDGE = 0.01  # mm


class Machined:
    """Millimetres, in the model's frame. A free-form shape has no faces and no features.

    Attributes:
        mouths: (M, 7) the middles of the holes' open ends, the ways out of them, and their radii.
        mouth_features: (M,) the feature of each.
        face_features: For each face, its feature or -1.
        face_motions: How far each face moves for a change of 1 mm: a hole's wall, by half of that.
    """

    def __init__(self, shape: Shape, least: float) -> None:
        """The least variant differs by `least` mm."""
        self._shape, self._surface, self._least = shape, shape.surfaces[0], least
        owners = [at for at, one in enumerate(shape.features) for _ in one.mouths]
        rows = [[*mouth, one.width / 2] for one in shape.features for mouth in one.mouths]
        self.mouths = np.reshape(rows, (-1, 7)).astype(float)
        self.mouth_features = np.array(owners, int)
        faces, features = self._surface.face_of, self._surface.feature_of
        self.face_features = np.full(faces.max() + 1, -1)
        self.face_features[faces[faces >= 0]] = features[faces >= 0]
        is_round = np.array([one.kind in ("hole", "boss") for one in shape.features] + [False])
        self.face_motions = np.where(is_round[self.face_features], 0.5, 1.0)

    @cached_property
    def patch_faces(self) -> Ints:
        """(PATCHES,) the face that each patch's centre lies on."""
        nearest = nearest_points(self._surface.tree, self._shape.patches[:, :3])[1]
        return self._surface.face_of[nearest]

    def rim_distances(self, points: Floats) -> Floats:
        """(N,) from (N, 3) points to the nearest edge at which a feature ends."""
        return nearest_distances(self._rims, points)

    @cached_property
    def poses_without(self) -> Ints:
        """(F,) for each feature, how many poses of a part that lacks it look the same."""
        features, surface = self._shape.features, self._surface
        counts = np.ones(len(features), int)
        if not features:
            return counts
        middles = triangles_of(surface.tree).mean(axis=1)
        details = [evenly(middles[surface.feature_of == at], _DETAILS) for at in range(len(counts))]
        owners = np.repeat(np.arange(-1, len(counts)), [SAMPLES, *map(len, details)])
        points = np.vstack([surface.samples[:, :3], *details])
        centers = np.array([one.center for one in features])[:, None]
        radii = np.array([np.hypot(one.width, one.length) / 2 + self._least for one in features])
        for motion in self._shape.symmetry.look_alikes:
            moved = Pose.unpack(motion).apply(points)
            is_off = nearest_distances(surface.tree, moved) > self._least / 2
            if is_off[:SAMPLES].mean() < _LARGEST_FEATURE:
                # The smallest feature is to blame that moves, and that all misses leave or reach.
                apart = [np.linalg.norm(some[is_off] - centers, axis=2) for some in (points, moved)]
                is_all = (np.minimum(*apart) < radii[:, None]).all(axis=1)
                blamed = np.flatnonzero(is_all & np.isin(np.arange(len(counts)), owners[is_off]))
                counts[blamed[radii[blamed].argsort()[:1]]] += 1
        return counts

    @cached_property
    def _rims(self) -> Floats:
        """A tree of the edges that only one triangle of a feature has, as triangles of no area."""
        features = self._surface.feature_of
        corners = triangles_of(self._surface.tree)[features >= 0]
        edges = np.stack([corners, np.roll(corners, 1, axis=1)], axis=2).reshape(-1, 2, 3)
        places = np.rint(edges.mean(axis=1) / _SAME_EDGE)
        keys = np.column_stack([places, np.repeat(features[features >= 0], 3)])
        _, firsts, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
        rims = edges[firsts[counts == counts.min()]]
        return build_bvh(rims[:, [0, 1, 1]])[0]
