"""Which features of a posed object rays can reach, from which sides, and just where."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.bvh import first_hits, triangles_of
from beliefscan.compute.geometry.mesh import area_vectors
from beliefscan.compute.geometry.pose import Pose, frame_along
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.recognition.variants import variants_of

_SPOTS = 24  # on each feature's faces
_FACING = math.cos(math.radians(66))  # a little short of the slant at which readings fail
_LEAST_SPOTS, _LEAST_AREA = 3, 2.0  # that must show of a feature; mm^2 across the beam
_LIFT = 0.02  # mm, so that a ray does not meet the face that it starts from
_IN_MOUTH = 0.4 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])  # radii


@dataclass(frozen=True, eq=False)
class _Spots:
    """For each feature: (F, N, 3) points and normals on its faces, then in its mouths.

    Each point stands for (F, N) mm^2, which is 0 for the mouths that a feature lacks.
    """

    points: Floats
    normals: Floats
    areas: Floats


class Reach:
    """Of the chosen (F,) features of an object whose pose leads from the model to the table.

    Attributes:
        areas: (V, F) mm^2 that each feature shows across each sight; 0 if too little to test.
    """

    def __init__(
        self,
        known: KnownObject,
        pose: Pose,
        instrument: Instrument,
        sights: Floats,
        chosen: Flags | None = None,
    ) -> None:
        spots = _spots_of(known)
        self._points = pose.apply(spots.points)
        backward = -pose.inverse().rotate(sights)
        cosines = np.einsum("vi,fni->vfn", backward, spots.normals)
        self._shows = (cosines > _FACING) & (spots.areas > 0)
        self._shows &= self._points[..., 2] > instrument.model.envelope.floor + 2 * instrument.noise
        if chosen is not None:
            self._shows &= chosen[:, None]
        view, feature, spot = np.nonzero(self._shows)
        starts = (spots.points + _LIFT * spots.normals)[feature, spot]
        met = first_hits(known.shape.surfaces[0].tree, starts, backward[view])[1]
        self._shows[view, feature, spot] = met < 0
        areas = (self._shows * cosines * spots.areas).sum(axis=2)
        self.areas: Floats = (
            areas * (areas > _LEAST_AREA) * (self._shows.sum(axis=2) >= _LEAST_SPOTS)
        )

    def spots(self, view: int, feature: int) -> Floats:
        """(N, 3) where to aim, in the table frame. Rays across a hole's middle test its width."""
        shows, points = self._shows[view, feature], self._points[feature]
        in_mouth = shows & (np.arange(len(shows)) >= _SPOTS)
        aims: Floats = points[in_mouth if np.count_nonzero(in_mouth) >= _LEAST_SPOTS else shows]
        return aims


_known: WeakKeyDictionary[KnownObject, _Spots] = WeakKeyDictionary()


def _spots_of(known: KnownObject) -> _Spots:
    if known not in _known:
        _known[known] = _spread_spots(known)
    return _known[known]


def _spread_spots(known: KnownObject) -> _Spots:
    features, surface = known.shape.features, known.shape.surfaces[0]
    areas = np.zeros((len(features), _SPOTS + 2 * len(_IN_MOUTH)))
    points, normals = np.zeros((2, *areas.shape, 3))
    corners, rng = triangles_of(surface.tree), np.random.default_rng(0)
    crossed = area_vectors(corners)
    sizes = np.linalg.norm(crossed, axis=1) / 2
    for at, feature in enumerate(features):
        own = np.flatnonzero(surface.feature_of == at)
        if not len(own):
            continue
        totals = sizes[own].cumsum()
        faces = own[np.searchsorted(totals, (np.arange(_SPOTS) + 0.5) / _SPOTS * totals[-1])]
        shares = rng.dirichlet(np.full(3, 2.0), _SPOTS)
        points[at, :_SPOTS] = np.einsum("nk,nki->ni", shares, corners[faces])
        normals[at, :_SPOTS], areas[at, :_SPOTS] = surface.normals[faces], totals[-1] / _SPOTS
        depth = min(variants_of(known).least / 2, feature.length / 4)
        for number, mouth in enumerate(feature.mouths):
            span = _SPOTS + number * len(_IN_MOUTH) + np.arange(len(_IN_MOUTH))
            across = feature.width / 2 * _IN_MOUTH @ frame_along(mouth[3:])[:, :2].T
            points[at, span], normals[at, span] = mouth[:3] - depth * mouth[3:] + across, mouth[3:]
            areas[at, span] = math.pi * feature.width**2 / 4 / len(_IN_MOUTH)
    return _Spots(points, normals, areas)
