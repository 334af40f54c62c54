"""The surface, spot by spot: where it is proven within tolerance, and where it is proven not."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.bvh import first_hits, nearest_points, triangles_of
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.neighbours import closest, nearest, sample, tree_of
from beliefscan.compute.geometry.pose import spread_directions
from beliefscan.compute.inspection.readings import Readings, edge_margin, is_plain
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition.assumptions import NARROWEST_VARIANT
from beliefscan.compute.recognition.rays import connected
from beliefscan.compute.scans.sensor_model import USUAL_MAX_SLANT, SensorModel
from beliefscan.compute.scans.surfels import mesh_surfels

FLAW = 2.0  # tolerances; a spot is proven once a flaw so deep is ruled out
RULED_OUT = 2.5  # by so many standard deviations
_BEYOND = 3.0  # by so many, a spot that fails lies beyond the tolerance
_SIGNIFICANT = 5.0  # and by so many it differs from the model: there are thousands of spots
_MEDIAN_SPREAD = 1.25  # of a median, over that of a mean
_SPOT_SHARE = 0.03  # of a large part's size, the width of a spot
_SCALES = ((1, 32), (2, 64))  # widths in spots, and the most hits that are taken from each
_FEWEST_OFF, _FEWEST_ASTRAY = 3, 5  # hits; fewer may be strays
_MOST_CENTERS = 6000
_ALL_ROUND = spread_directions(48)


@dataclass(frozen=True, eq=False)
class Spots:
    """Places all over what a sensor could see of a surface, edges apart. Model's frame.

    Attributes:
        features: The one that each lies on, or -1.
        area: That each stands for, in mm^2.
        width: Of the disc about each whose hits judge it.
    """

    points: Floats
    normals: Floats
    features: Ints
    area: float
    width: float

    @staticmethod
    def on(surface: Surface, tolerance: float) -> "Spots":
        corners = np.unique(triangles_of(surface.tree), axis=0).reshape(-1, 3)
        surfels = mesh_surfels(Mesh(corners, np.arange(len(corners)).reshape(-1, 3)))
        points, normals, margin = surfels.points, surfels.normals, 2 * edge_margin(tolerance)
        triangles = nearest_points(surface.tree, points)[1]
        kept = np.vecdot(normals, surface.normals[triangles]) > 0
        kept &= exposed(surface, points, normals, _ALL_ROUND).any(axis=0)
        plain = is_plain(surface, points, normals, -normals, margin, np.full(len(points), margin))
        kept &= plain if (kept & plain).any() else True
        return Spots(
            points[kept],
            normals[kept],
            surface.feature_of[triangles[kept]],
            surfels.area / len(points),
            max(NARROWEST_VARIANT, _SPOT_SHARE * surface.diameter, 1.5 * surfels.spacing),
        )

    def near(self, clouds: list[Floats]) -> Flags:
        """Which spots' discs hold a point of some (N, 3) clouds."""
        if not clouds:
            return np.zeros(len(self.points), bool)
        return closest(tree_of(np.vstack(clouds)), self.points)[0] < self.width

    def clusters(self, chosen: Flags) -> list[Ints]:
        """The chosen spots in connected groups, largest first."""
        return _clusters(self.points, np.flatnonzero(chosen), 2 * self.area**0.5)


class Depths(NamedTuple):
    """The median of the hits about each of some places; NaN, with no end of spread, for none."""

    medians: Floats
    sigmas: Floats
    counts: Ints

    def are_proven(self, tolerance: float) -> Flags:
        is_clear: Flags = np.abs(self.medians) + RULED_OUT * self.sigmas < FLAW * tolerance
        return is_clear & ~self.are_off(tolerance)

    def are_off(self, tolerance: float) -> Flags:
        """Not as the model is, and more likely than not out of tolerance."""
        sizes = np.abs(self.medians)
        is_off: Flags = (sizes > tolerance) & (sizes > _SIGNIFICANT * self.sigmas)
        return is_off & (self.counts > 1)

    def fail(self, tolerance: float) -> Flags:
        is_beyond: Flags = np.abs(self.medians) > tolerance + _BEYOND * self.sigmas
        return is_beyond & self.are_off(tolerance) & (self.counts >= _FEWEST_OFF)


class Flaw(NamedTuple):
    """(N, 3) places that are out of tolerance, their (N,) depths, and the area that they cover."""

    points: Floats
    depths: Floats
    area: float


class DepthField:
    """The plain readings, to be asked about any place. Those of other faces are left out."""

    def __init__(self, readings: Readings, sensor: SensorModel, width: float) -> None:
        self._readings, self._sensor, self._width = readings[readings.is_plain], sensor, width
        self._tree = tree_of(self._keys(self._readings.points, self._readings.normals))

    def about(self, points: Floats, normals: Floats, scale: tuple[int, int] = _SCALES[0]) -> Depths:
        widths, most = scale
        reach = widths * self._width / 2
        near = self._tree.query(self._keys(points, normals), most, distance_upper_bound=reach)[1]
        depths = np.sort(np.append(self._readings.depths, np.nan)[near], axis=1)
        counts, rows = np.isfinite(depths).sum(axis=1), np.arange(len(points))
        medians = (depths[rows, (counts - 1) // 2] + depths[rows, counts // 2]) / 2
        gains = np.append(self._readings.gains**2, 0)[near].sum(axis=1) / np.maximum(counts, 1)
        noise = self._sensor.noise * np.where(counts > 2, _MEDIAN_SPREAD, 1)
        variances = gains * noise**2 / np.maximum(counts, 1) + self._sensor.smooth_error**2
        return Depths(medians, np.where(counts, np.sqrt(variances), np.inf), counts)

    def failing(self, tolerance: float) -> tuple[Floats, Floats]:
        """The (N, 3) hits about which the surface is out of tolerance, and its (N,) depths."""
        off = np.flatnonzero(np.abs(self._readings.depths) > tolerance)
        centers = self._readings[sample(off, _MOST_CENTERS)]
        depths = np.full(len(centers), np.nan)
        for scale in _SCALES[::-1]:
            found = self.about(centers.points, centers.normals, scale)
            depths = np.where(found.fail(tolerance), found.medians, depths)
        return centers.points[np.isfinite(depths)], depths[np.isfinite(depths)]

    def _keys(self, points: Floats, normals: Floats) -> Floats:
        return np.hstack([points, normals * 0.8 * self._width])


def flaws(field: DepthField, readings: Readings, spots: Spots, tolerance: float) -> list[Flaw]:
    """Patches that are a little off, and crowds of rays that ended nowhere near the surface."""
    points, depths = field.failing(tolerance)
    if len(astray := readings[sample(np.flatnonzero(readings.is_astray), _MOST_CENTERS)]):
        apart = nearest(tree_of(astray.points), astray.points, _FEWEST_ASTRAY)[0]
        crowded = astray[(apart < spots.width).sum(axis=1) == _FEWEST_ASTRAY]
        points, depths = np.vstack([points, crowded.points]), np.append(depths, crowded.depths)
    cell = spots.width / 2
    return [
        Flaw(points[own], depths[own], cell**2 * len(np.unique(points[own] // cell, axis=0)))
        for side in (depths > 0, depths < 0)
        for own in _clusters(points, np.flatnonzero(side), spots.width)
    ]


def exposed(
    surface: Surface,
    points: Floats,
    normals: Floats,
    sights: Floats,
    max_slant: float = USUAL_MAX_SLANT,
) -> Floats:
    """(V, N) cosines at which (V, 3) lines of sight read surface points; 0 where they do not."""
    cosines: Floats = -sights @ normals.T
    cosines[cosines < np.cos(np.radians(max_slant))] = 0
    views, faced = np.nonzero(cosines)
    starts = points[faced] + 1e-4 * surface.diameter * normals[faced]
    cosines[views, faced] *= first_hits(surface.tree, starts, -sights[views])[1] < 0
    return cosines


def _clusters(points: Floats, chosen: Ints, reach: float) -> list[Ints]:
    if not len(chosen):
        return []
    labels = connected(points[chosen], reach)
    return [chosen[labels == label] for label in np.argsort(-np.bincount(labels), kind="stable")]
