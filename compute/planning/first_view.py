"""Where to look from before anything is known of the pose."""

from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.geometry.resting import resting_poses
from beliefscan.compute.models.library import KnownObject, Library
from beliefscan.compute.planning.advice import Suggestion, best_sides
from beliefscan.compute.planning.forecast import novelty
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.rig import StagePosition, UnsafeMoveError
from beliefscan.compute.simd.tables import evenly

_SLOPES = np.linspace(-1, 0, 11)  # of the beam
_YAWS = np.radians(np.arange(0, 360, 30))
_USUAL_SLOPE = -0.6  # which shows the top as well as the side
_MOST_OBJECTS, _SAMPLES = 24, 128
_FACING = 0.35  # a cosine
USUAL_VIEW_SECONDS = 15.0

_known: WeakKeyDictionary[KnownObject, Floats] = WeakKeyDictionary()


def fresh_side(
    instrument: Instrument, position: StagePosition, seen: Floats, library: Library | None = None
) -> Suggestion:
    """A side to look from with no advice to go by: near, and unlike the (S, 3) seen.

    It is raised as far as shows the most of the library's objects, in the ways that they can rest.

    Raises:
        UnsafeMoveError: No safe route leads to any.
    """
    sights = instrument.viewpoints.sights
    appeal = np.exp(-4 * (sights[:, 2] - _USUAL_SLOPE) ** 2)
    if library and instrument.model.envelope.support is not None:
        chosen = evenly(np.arange(len(library)), _MOST_OBJECTS)
        shown = np.mean([_shown_at_rest(library.objects[at]) for at in chosen], axis=0)
        appeal = np.interp(sights[:, 2], _SLOPES, shown) + 1e-3 * appeal
    appeal *= novelty(sights, seen) + 1e-6
    for side in best_sides(appeal, instrument, position, USUAL_VIEW_SECONDS, count=1):
        return side
    where = instrument.model.describe(position)
    raise UnsafeMoveError(f"no safe path leads from {where} to any view: check the keep-out zones")


def _shown_at_rest(known: KnownObject) -> Floats:
    """For each of `_SLOPES`: how much of the surface a beam reads, and how firmly that holds it.

    One face alone leaves the part free to slide, however much of the surface it is.
    """
    if known not in _known:
        surface = known.shape.surfaces[0]
        level = np.sqrt(1 - _SLOPES[:, None] ** 2)
        ways = np.broadcast_arrays(level * np.cos(_YAWS), level * np.sin(_YAWS), _SLOPES[:, None])
        backward, shown = -np.stack(ways, axis=-1), np.zeros(len(_SLOPES))
        for rest in resting_poses(_hull_of(surface.hull.astype(float))):
            normals = unit(surface.samples[:_SAMPLES, 3:] @ rest.rotation.T)
            cosines = backward @ normals.T
            weights = cosines * (cosines > _FACING) / len(normals)
            spread = np.einsum("syn,ni,nj->syij", weights, normals, normals) + 1e-3 * np.eye(3)
            shown += rest.share * np.sqrt(weights.sum(-1) * np.linalg.det(spread) ** (1 / 3)).mean(
                1
            )
        _known[known] = shown / max(shown.max(), 1e-9)
    return _known[known]


def _hull_of(corners: Floats) -> Mesh:
    from scipy.spatial import ConvexHull

    return Mesh(corners, ConvexHull(corners, qhull_options="QJ").simplices)
