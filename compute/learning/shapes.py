"""Builds an object's `Shape` from a mesh, or from scans that have been brought into one frame."""

from collections.abc import Sequence

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.mesh import Mesh, area_vectors
from beliefscan.compute.geometry.ordering import farthest_first
from beliefscan.compute.geometry.pose import Pose, spread_directions, unit
from beliefscan.compute.geometry.solids import cast
from beliefscan.compute.learning.features import Machining, find_features
from beliefscan.compute.learning.frames import natural_frame
from beliefscan.compute.learning.placements import Placement
from beliefscan.compute.learning.symmetry import find_symmetry
from beliefscan.compute.models.features import Feature
from beliefscan.compute.models.shape import PATCHES, Misfit, Shape, Symmetry
from beliefscan.compute.models.surface import Surface, build_surface, hull_corners
from beliefscan.compute.models.views import Views, render_views
from beliefscan.compute.scans.surfels import Surfels, mesh_surfels
from beliefscan.compute.simd.tables import evenly

_NEARBY_VIEW = np.cos(np.radians(35))
_DETAILS = 4  # points of each feature that a symmetry must keep
_NO_MODES = np.empty((0, 3, 3))


def shape_of_mesh(
    mesh: Mesh,
    surfels: Surfels,
    tolerance: float,
    *,
    is_machined: bool = True,
    misfit: float = 0.0,
    size_modes: Floats = _NO_MODES,
) -> Shape:
    """From a whole surface and its surfels. `size_modes` are as `Shape` has them, in its frame."""
    triangles, normals, areas = _wound_outward(mesh)
    frame = natural_frame(
        hull_corners(mesh.vertices[np.unique(mesh.faces)]), triangles.mean(axis=1), normals, areas
    )
    triangles = frame.inverse().apply(triangles)
    machining = find_features(triangles) if is_machined else Machining.none(len(triangles))
    features, feature_of, face_of, flat_ends = machining
    surface = build_surface(triangles, surfels.moved(frame.inverse()), labels=(feature_of, face_of))
    details = [evenly(triangles[feature_of == at], _DETAILS) for at in range(len(features))]
    centers = np.concatenate([triangles[:0], *details]).mean(axis=1)
    symmetry = find_symmetry(surface, centers, float(np.hypot(tolerance, 3 * misfit)))
    modes = frame.rotation.T @ size_modes @ frame.rotation
    views = render_views(surface)
    return _shape(frame, [surface], [views], symmetry, Misfit(misfit), features, flat_ends, modes)


def shape_of_placements(
    placements: Sequence[Placement], tolerance: float, misfit: Misfit, smoothed: Mesh | None = None
) -> Shape:
    """From placements in one frame. The first is the most complete.

    `smoothed` is a closed surface in that frame which is about as near to the object as they are.
    """
    whole = placements[0].surfels
    frame = natural_frame(
        hull_corners(whole.points), whole.points, whole.normals, np.ones(len(whole.points))
    )
    moved = [placement.moved(frame.inverse()) for placement in placements]
    surfaces = [placement.surface() for placement in moved]
    views = [_views(surface, one.sights) for surface, one in zip(surfaces, moved, strict=True)]
    if smoothed:
        own = smoothed.moved(frame.inverse())
        surfaces.append(build_surface(own.triangles, mesh_surfels(own)))
        views.append(render_views(surfaces[-1]))
    symmetry = Symmetry(np.zeros(3), np.eye(3)[None], np.empty((0, 3)), np.empty((0, 12)))
    if not surfaces[1:]:
        allowed = float(np.hypot(tolerance, 3 * misfit.spread))
        symmetry = find_symmetry(surfaces[0], np.empty((0, 3)), allowed)
    return _shape(frame, surfaces, views, symmetry, misfit, (), np.zeros((2, 3), bool), _NO_MODES)


def _shape(
    frame: Pose,
    surfaces: list[Surface],
    views: list[Views],
    symmetry: Symmetry,
    misfit: Misfit,
    features: tuple[Feature, ...],
    flat_ends: Flags,
    size_modes: Floats,
) -> Shape:
    corners = np.vstack([surface.hull for surface in surfaces], dtype=float)
    samples = np.vstack([surface.samples for surface in surfaces])
    weights = np.repeat([1, np.sqrt(surfaces[0].area / PATCHES)], 3)
    return Shape(
        frame=frame,
        surfaces=tuple(surfaces),
        views=tuple(views),
        bounds=np.array([corners.min(axis=0), corners.max(axis=0)]),
        flat_ends=flat_ends,
        patches=samples[farthest_first(samples * weights, PATCHES)],
        features=features,
        symmetry=symmetry,
        misfit=misfit,
        size_modes=size_modes,
    )


def _wound_outward(mesh: Mesh) -> tuple[Floats, Floats, Floats]:
    """Triangles with their normals and areas. Outward is where a ray escapes, or as most are."""
    triangles = mesh.triangles.astype(float)
    crossed = area_vectors(triangles)
    areas = np.linalg.norm(crossed, axis=1) / 2
    is_real = areas > 1e-12 * areas.max()
    triangles, normals, areas = triangles[is_real], unit(crossed[is_real]), areas[is_real]
    starts, lift = triangles.mean(axis=1), 1e-5 * np.sqrt(areas.sum())
    front, back = (np.isinf(cast(mesh, starts + lift * way, way)[0]) for way in (normals, -normals))
    is_inward = np.where(front == back, areas @ back > areas @ front, back)
    triangles[is_inward], normals[is_inward] = triangles[is_inward, ::-1], -normals[is_inward]
    return triangles, normals, areas


def _views(surface: Surface, sights: Floats) -> Views:
    """Only views near those that were taken show what a scan from there would."""
    if not len(sights):
        return render_views(surface)
    directions = spread_directions(160)
    nearby = directions[(directions @ sights.T).max(axis=1) > _NEARBY_VIEW]
    return render_views(surface, np.concatenate([evenly(sights, 32), nearby]))
