"""The holes, bosses, slots and overall sizes of a model, and what readings make of them."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.bvh import triangles_of
from beliefscan.compute.geometry.mesh import area_vectors
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.inspection.readings import Readings
from beliefscan.compute.models.shape import Shape
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition.deviations import place_words
from beliefscan.compute.scans.measured_sensor import robust_sigma
from beliefscan.compute.scans.sensor_model import SensorModel

Kind = Literal["size", "hole", "boss", "slot", "position"]
Result = Literal["pass", "fail", "incomplete", "exempt"]

COVERAGE = 2.0  # standard deviations in a stated uncertainty
_BEYOND = 3.0  # by so many, a dimension that fails lies beyond the tolerance
_SIZES = ("length", "width", "thickness")
_ON_WALL, _PARALLEL, _FACING = 0.1, 0.99, 0.3  # mm; cosines
_END_BAND, _LEAST_END_BAND = 0.04, 1.0  # of the size, and in mm: a round or pointed end
_FLAT_SHARE = 0.25  # of an end's hits, which make it a flat one
_LEAST_WALL = 3.0  # mm^2
_FEWEST_HITS, _TRIMMINGS, _STRAY = 6, 4, 3.5
_FARTHEST_OFF = 0.45  # of a dimension, beyond which a wall is another
_FAR_OFF = 2.5  # tolerances, beyond which a wall's hits are paired with it only in part
_MOST_BESIDE = 0.3  # loose hits, for each of a wall's own
_UNHELD = 100.0  # mm; the spread of what no hit tells
_MOST_SCATTER = 1.5  # of a wall's hits, in the sensor's errors
_MOST_SIGMA = 0.5  # mm, beyond which nothing was measured
_LEAST_SIGMA = 0.002  # mm; models are single precision


@dataclass(frozen=True, eq=False)
class Dimension:
    """The distance between two walls, or a diameter. Model's frame.

    Attributes:
        center: (3,) midway between the walls.
        axis: (3,) across flat walls, or along a round one; zero for a ball.
        sign: 1 if the material lies between the walls, -1 if air does.
        feature: The one whose faces the walls are, or -1 for the part's ends.
        reach: How far the walls go from the centre: along a round one, and across flat ones.
        is_pointed: An end is a corner or a curve, and no wall.
    """

    kind: Kind
    name: str
    center: Floats
    axis: Floats
    nominal: float
    is_round: bool = False
    sign: int = 1
    feature: int = -1
    reach: float = math.inf
    is_pointed: bool = False

    def gaps(self, points: Floats) -> tuple[Floats, Floats, Flags]:
        """How far (N, 3) points stand out of the nearer wall, its normals, and which face it."""
        offsets = points - self.center
        along = np.outer(offsets @ self.axis, self.axis)
        across, aside = (offsets - along, along) if self.is_round else (along, offsets - along)
        gaps = self.sign * (np.linalg.norm(across, axis=1) - self.nominal / 2)
        return gaps, self.sign * unit(across + 1e-12), np.linalg.norm(aside, axis=1) < self.reach

    def walls(self, points: Floats, normals: Floats, features: Ints) -> list[Flags]:
        """For each wall, which of some surface points lie on it."""
        gaps, outward, _ = self.gaps(points)
        cosines = np.vecdot(normals, outward)
        is_square = cosines > (0.9 if self.is_round and self.feature >= 0 else _PARALLEL)
        if self.feature >= 0:
            is_on = is_square & (features == self.feature)
            flat = near = is_on & (self.is_round | (np.abs(gaps) < _ON_WALL))
        else:
            flat = is_square & (np.abs(gaps) < _ON_WALL)
            band = max(_END_BAND * self.nominal, _LEAST_END_BAND)
            near = flat | ((gaps > -band) & (cosines > _FACING) & ~is_square)
        return [
            side & (flat if (side & flat).sum() > _FLAT_SHARE * (side & near).sum() else near)
            for side in self.sides(outward)
        ]

    def is_blocked(self, excess: Floats, hits: Floats) -> bool:
        """Whether it is a hole that holds proven excess material, with hits across its middle.

        Both are (N, 3); the hits are those that ended short of the model.
        """
        if self.kind != "hole":
            return False
        deeper = replace(self, reach=self.reach + _LEAST_END_BAND)
        (proven, _, is_in), (gaps, _, is_within) = deeper.gaps(excess), deeper.gaps(hits)
        across = np.count_nonzero(is_within & (gaps > _FARTHEST_OFF * self.nominal / 2))
        return bool((is_in & (proven > -_ON_WALL)).any() and across >= _FEWEST_HITS / 2)

    def sides(self, outward: Floats) -> list[Flags]:
        is_high: Flags = outward @ self.axis > 0
        return [np.ones(len(outward), bool)] if self.is_round else [~is_high, is_high]


@dataclass(frozen=True, eq=False)
class Measurement:
    """A dimension as measured, in the object's frame. `uncertainty` holds with 95% confidence."""

    kind: Kind
    name: str
    center: Floats
    axis: Floats
    nominal: float
    measured: float | None
    uncertainty: float | None
    result: Result


class WallHits(NamedTuple):
    """`slopes` say how far each hit moves when its wall moves by one."""

    depths: Floats
    normals: Floats
    slopes: Floats
    gains: Floats
    views: Ints


class Estimate(NamedTuple):
    """By how much a dimension exceeds its nominal and its centre lies aside, with their sigmas."""

    change: float
    sigma: float
    shift: float
    shift_sigma: float


def dimensions_of(shape: Shape, surface: Surface) -> list[Dimension]:
    """The overall sizes, then those of the features."""
    middle, symmetry = shape.bounds.mean(axis=0), shape.symmetry
    found = [
        Dimension("size", name, middle, axis, float(extent), is_pointed=not flat.all())
        for name, axis, extent, flat in zip(
            _SIZES, np.eye(3), shape.extents, shape.flat_ends.T, strict=True
        )
    ]
    if len(symmetry.axes):
        axis = symmetry.axes[0] * (len(symmetry.axes) == 1)
        outline = Dimension("size", "diameter", symmetry.center, axis, 0.0, is_round=True)
        nominal = 2 * float(outline.gaps(surface.hull)[0].max())
        found = [replace(outline, nominal=nominal)]
        if axis.any():
            heights = (surface.hull - symmetry.center) @ axis
            middle = symmetry.center + (heights.min() + heights.max()) / 2 * axis
            name = "length" if np.ptp(heights) > nominal / 2 else "thickness"
            is_pointed = not shape.flat_ends[:, np.abs(axis).argmax()].all()
            length = float(np.ptp(heights))
            found.insert(0, Dimension("size", name, middle, axis, length, is_pointed=is_pointed))
    triangles = triangles_of(surface.tree)
    for at, feature in enumerate(shape.features):
        if feature.kind in ("hole", "boss"):
            kind: Kind = "hole" if feature.kind == "hole" else "boss"
            name = f"{kind} {place_words(shape.frame.apply(feature.center))}"
            sign, size = -1 if kind == "hole" else 1, (feature.center, feature.axis, feature.width)
            found.append(Dimension(kind, name, *size, True, sign, at, feature.length / 2))
        elif feature.kind == "pocket":
            own = surface.feature_of == at
            found += _slots(at, triangles[own], surface.normals[own].astype(float), shape.frame)
    return found


def wall_hits(
    dimension: Dimension, readings: Readings, noise: float, tolerance: float
) -> list[WallHits]:
    """For each wall, its plain hits. Rays miss one that is far off, so there their crowd counts."""
    plain, window = readings[readings.is_plain], 2 * _STRAY * noise + _ON_WALL
    is_loose = (readings.is_astray | (np.abs(readings.depths) > window / 2)) & readings.is_hit
    loose, found = readings[is_loose], []
    gaps, outward, is_before = dimension.gaps(loose.ends)
    is_end = dimension.kind == "size" and not dimension.is_round
    farthest = _FARTHEST_OFF * dimension.nominal
    is_before &= (gaps > -farthest) & (is_end | (gaps < farthest))
    is_facing = np.vecdot(loose.sights, outward) < -_FACING
    walls = dimension.walls(plain.points, plain.normals, plain.features)
    for wall, side in zip(walls, dimension.sides(outward), strict=True):
        own, others = plain[wall], np.flatnonzero(side & is_before & is_facing)
        crowd = others[_densest(gaps[others], window)]
        is_crowd = len(crowd) > max(len(own), 2 * _FEWEST_HITS) and not dimension.is_pointed
        if is_crowd:
            ones = np.ones(len(crowd))
            hits = WallHits(gaps[crowd], outward[crowd], ones, ones, loose.views[crowd])
        else:
            slopes = np.vecdot(own.normals, dimension.gaps(own.points)[1])
            hits = WallHits(own.depths, own.normals, slopes, own.gains, own.views)
        # An end has nothing beyond it, and no other wall has much beside it.
        middle = float(np.median(hits.depths)) if len(hits.depths) else 0.0
        beside = gaps[side & is_before] - middle if is_end else np.abs(gaps[others] - middle)
        is_sound = np.count_nonzero(beside > window) < _MOST_BESIDE * len(hits.depths)
        is_sound &= is_crowd or abs(middle) < _FAR_OFF * tolerance + window / 4
        found.append(hits if is_sound else WallHits._make(column[:0] for column in hits))
    return found


def estimate(
    dimension: Dimension, walls: list[WallHits], sensor: SensorModel, tolerance: float
) -> Estimate | None:
    """Least squares for the walls' common offset and a shift of the whole, less strays.

    None if the hits are too few, or lie on no such walls.
    """
    if min(len(wall.depths) for wall in walls) < _FEWEST_HITS:
        return None
    depths, normals, slopes, gains, views = map(np.concatenate, zip(*walls, strict=True))
    columns, sigmas = np.column_stack([slopes, normals]), gains * sensor.noise
    misses = np.concatenate([wall.depths - np.median(wall.depths) for wall in walls])
    for _ in range(_TRIMMINGS):
        spread = np.maximum(sigmas, robust_sigma(misses))
        weighted = columns.T * (np.abs(misses) < _STRAY * spread) / spread**2
        covariance = np.linalg.inv(weighted @ columns + np.eye(4) / _UNHELD**2)
        solution = covariance @ weighted @ depths
        misses = depths - columns @ solution

    def sigma_of(combination: Floats) -> float:
        """A smooth error is taken to be the same for all of one view's hits that pull one way."""
        pulls = combination @ covariance @ weighted
        shared = np.bincount(4 * views + 2 * (pulls > 0) + (normals @ dimension.axis > 0.5), pulls)
        smooth = sensor.smooth_error**2 * shared @ shared
        return math.sqrt(combination @ covariance @ combination + smooth + _LEAST_SIGMA**2)

    aside = solution[1:] - (solution[1:] @ dimension.axis) * dimension.axis
    way = unit(aside + 1e-12 * np.cross(dimension.axis, [1, 2, 3]) + 1e-15)
    sigma, shift = sigma_of(np.array([2.0, 0, 0, 0])), float(np.linalg.norm(aside))
    usual = _MOST_SCATTER * sensor.sigma + tolerance / 2
    if sigma > _MOST_SIGMA or robust_sigma(misses) > usual:
        return None
    return Estimate(2 * dimension.sign * solution[0], sigma, shift, sigma_of(np.append(0, way)))


def measurements(
    dimension: Dimension, found: Estimate | None, tolerance: float, frame: Pose, is_exempt: bool
) -> list[Measurement]:
    """The dimension itself, and for a hole or a boss its position. `frame` is the shape's."""
    center, axis = frame.apply(dimension.center), frame.rotate(dimension.axis)

    def judged(kind: Kind, name: str, nominal: float, change: float, sigma: float) -> Measurement:
        result: Result = "exempt" if is_exempt else "incomplete"
        if not found:
            return Measurement(kind, name, center, axis, nominal, None, None, result)
        if abs(change) + COVERAGE * sigma <= tolerance:
            result = "pass"
        elif abs(change) - _BEYOND * sigma > tolerance:
            result = "fail"
        measured = float(nominal + change)
        return Measurement(kind, name, center, axis, nominal, measured, COVERAGE * sigma, result)

    change, sigma, shift, shift_sigma = found or (0.0, 0.0, 0.0, 0.0)
    own = [judged(dimension.kind, dimension.name, dimension.nominal, change, sigma)]
    if dimension.kind in ("hole", "boss"):
        own.append(judged("position", f"position of {dimension.name}", 0.0, shift, shift_sigma))
    return own


def _slots(feature: int, triangles: Floats, normals: Floats, frame: Pose) -> list[Dimension]:
    """A width for each of up to two pairs of flat walls that face each other across a pocket."""
    crossed = area_vectors(triangles)
    areas, centers = np.linalg.norm(crossed, axis=1) / 2, triangles.mean(axis=1)
    planes = np.column_stack([normals.round(3), np.vecdot(normals, centers).round(1)]) + 0.0
    owners = np.unique(planes, axis=0, return_inverse=True)[1].ravel()
    sizes, found = np.bincount(owners, areas), list[Dimension]()
    # The facets of a round end face each other too, but are far smaller than the flat walls.
    large = np.argsort(-sizes)[: np.count_nonzero(sizes > max(_LEAST_WALL, sizes.max() / 5))]
    faces = [np.flatnonzero(owners == plane) for plane in large[:8]]
    for at, first in enumerate(faces):
        for second in faces[at + 1 :]:
            axis = normals[first[0]]
            start, end = (areas[one] @ centers[one] / areas[one].sum() for one in (first, second))
            width, center = float((end - start) @ axis), (start + end) / 2
            is_new = all(abs(one.axis @ axis) < _PARALLEL for one in found)
            if axis @ normals[second[0]] < -0.9999 and width > 0 and is_new:
                reach = float(np.linalg.norm(triangles[first] - start, axis=2).max())
                name = f"slot {place_words(frame.apply(center))}"
                found.append(
                    Dimension("slot", name, center, axis, width, False, -1, feature, reach)
                )
    found = sorted(found[:2], key=lambda one: one.nominal)
    return found[:1] + [replace(one, name=f"length of the {one.name}") for one in found[1:]]


def _densest(values: Floats, width: float) -> Ints:
    """The indices of the values in the fullest window."""
    order = values.argsort()
    ends = np.searchsorted(values[order], values[order] + width)
    first = int((ends - np.arange(len(ends))).argmax()) if len(ends) else 0
    return order[first : ends[first]] if len(ends) else order
