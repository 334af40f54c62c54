"""Finds the holes, pockets, bosses and small faces of a machined part's mesh."""

from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.mesh import area_vectors
from beliefscan.compute.geometry.pose import frame_along, unit
from beliefscan.compute.models.features import Feature, Kind

_CREASE = np.cos(np.radians(33))  # a twelve-sided hole is still round
_COPLANAR = np.cos(np.radians(0.05))
_LEAST_AREA = 3.0  # mm^2
_LARGEST_SHARE = 0.12  # of the surface; a larger face is the body
_MOST_FEATURES, _MOST_FACES = 96, 1024
_ON_END = 0.02  # mm


class Machining(NamedTuple):
    """As `Shape` and `Surface` describe them, with the triangles in their given order."""

    features: tuple[Feature, ...]
    feature_of: Ints
    face_of: Ints
    flat_ends: Flags

    @staticmethod
    def none(triangles: int) -> "Machining":
        return Machining((), np.full(triangles, -1), np.full(triangles, -1), np.zeros((2, 3), bool))


def find_features(triangles: Floats) -> Machining:
    """The (F, 3, 3) triangles are wound outward, in the model's frame. A scanned mesh has none."""
    crossed = area_vectors(triangles)
    areas, normals = np.linalg.norm(crossed, axis=1) / 2, unit(crossed + 1e-30)
    centers, (first, second) = triangles.mean(axis=1), _adjacent(triangles)
    cosines, feature_of = np.vecdot(normals[first], normals[second]), np.full(len(areas), -1)
    is_flat = np.union1d(first[cosines > _COPLANAR], second[cosines > _COPLANAR])
    if areas[is_flat].sum() < 0.5 * areas.sum():
        return Machining.none(len(triangles))

    ends = np.array([triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))])
    on_end = (np.abs(triangles[:, :, None] - ends) < _ON_END).all(axis=1)
    flat_ends = np.tensordot(areas, on_end, 1) > _LEAST_AREA
    faces = _groups(len(areas), first[cosines > _CREASE], second[cosines > _CREASE])
    face_areas = np.bincount(faces, areas)
    # Normals that point toward each other make a concave edge, or a hollow face.
    bends = np.vecdot(normals[second] - normals[first], centers[second] - centers[first])
    is_hollow = np.bincount(faces[first], bends * (cosines > _CREASE), len(face_areas)) < -1e-3
    is_small = (face_areas < _LARGEST_SHARE * areas.sum()) | is_hollow
    joins = (bends < 0) & is_small[faces[first]] & is_small[faces[second]]
    groups = np.where(
        is_small, _groups(len(face_areas), faces[first[joins]], faces[second[joins]]), -1
    )[faces]
    group_areas = np.bincount(groups + 1, areas)[1:]
    largest = np.argsort(-group_areas.round(3), kind="stable")[:_MOST_FEATURES]
    found = []
    for group in largest[group_areas[largest] > _LEAST_AREA]:
        members = np.flatnonzero(groups == group)
        main = members[faces[members] == np.bincount(faces[members], areas[members]).argmax()]
        feature = _round_feature(triangles[main], normals[main], areas[main])
        if feature is None:
            is_pocket = len(members) > len(main) or is_hollow[faces[main[0]]]
            kind: Kind = "pocket" if is_pocket else "face"
            feature = _plain_feature(kind, triangles[members], normals[members], areas[members])
        found.append((feature, members))
    found.sort(key=lambda entry: (entry[0].kind, *entry[0].center.round(1).tolist()))
    for number, (_, members) in enumerate(found):
        feature_of[members] = number
    ranks = np.argsort(np.argsort(-face_areas, kind="stable"))
    face_of = np.where(ranks < _MOST_FACES, ranks, -1)[faces]
    return Machining(tuple(feature for feature, _ in found), feature_of, face_of, flat_ends)


def _adjacent(triangles: Floats) -> tuple[Ints, Ints]:
    """Pairs of triangles that share an edge."""
    corners = triangles.reshape(-1, 3)
    steps = np.rint((corners - corners.min(axis=0)) * (1e6 / np.ptp(corners, axis=0).max()))
    vertices = np.unique(steps.astype(np.int64) @ [1 << 42, 1 << 21, 1], return_inverse=True)[1]
    starts, stops = vertices, np.roll(vertices.reshape(-1, 3), 1, axis=1).ravel()
    edges = np.minimum(starts, stops) * len(corners) + np.maximum(starts, stops)
    order = edges.argsort()
    is_shared = edges[order[1:]] == edges[order[:-1]]
    return order[1:][is_shared] // 3, order[:-1][is_shared] // 3


def _groups(count: int, first: Ints, second: Ints) -> Ints:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _round_feature(triangles: Floats, normals: Floats, areas: Floats) -> Feature | None:
    """A hole or a boss, if the face is a whole cylinder."""
    spreads, axes = np.linalg.eigh(normals.T * areas @ normals / areas.sum())
    if (
        spreads[0] > 0.01
        or spreads[1] < 0.35
        or np.linalg.norm(areas @ normals) > 0.3 * areas.sum()
    ):
        return None
    frame = frame_along(axes[:, 0])
    corners = triangles.reshape(-1, 3) @ frame
    terms = np.column_stack([2 * corners[:, :2], np.ones(len(corners))])
    middle = np.linalg.lstsq(terms, np.vecdot(corners[:, :2], corners[:, :2]))[0][:2]
    radii = np.linalg.norm(corners[:, :2] - middle, axis=1)
    if radii.std() > 0.02 * radii.mean():
        return None
    axis, low, high = frame[:, 2], corners[:, 2].min(), corners[:, 2].max()
    center = frame @ [*middle, (low + high) / 2]
    is_hole = areas @ np.vecdot(triangles.mean(axis=1) - center, normals) < 0
    ways = np.array([axis, -axis] if is_hole else np.empty((0, 3)))
    mouths = np.hstack([center + (high - low) / 2 * ways, ways])
    kind: Kind = "hole" if is_hole else "boss"
    return Feature(kind, center, axis, 2 * float(radii.mean()), float(high - low), mouths)


def _plain_feature(kind: Kind, triangles: Floats, normals: Floats, areas: Floats) -> Feature:
    center = areas @ triangles.mean(axis=1) / areas.sum()
    offsets = triangles.reshape(-1, 3) - center
    extents = np.sort(np.ptp(offsets @ np.linalg.eigh(offsets.T @ offsets)[1], axis=0))
    axis = unit(areas @ normals + 1e-9 * normals[0])
    return Feature(kind, center, axis, float(extents[1]), float(extents[2]), np.empty((0, 6)))
