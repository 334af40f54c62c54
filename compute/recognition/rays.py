"""Tests each ray of a scan against a posed surface, and groups those that disagree."""

import math
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.bvh import first_hit, normal_of
from beliefscan.compute.matching.fine_icp import correspond, placed_ray, sensor_reach
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition.assumptions import (
    BEAM_WIDTH,
    EDGE_SHIFT,
    OFF_DEVIATIONS,
    SIDEWAYS_ERROR,
)
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.lanes import Rows, rows_of
from beliefscan.compute.simd.vectors import (
    Vector,
    along,
    cross,
    dot,
    perpendicular,
    scaled,
    vector_at,
)

AGREES, AT_EDGE, DISAGREES, UNTAUGHT = 0, 1, 2, 3

# Columns of `RayTests.table`.
POINT, NORMAL = 0, 3
RESIDUAL = 6  # along the normal; positive for excess material
GAIN = 7  # from the sensor's error along the ray to that along the normal
COLUMNS = 8

_STEEP = 0.4  # a cosine


class RayTests(NamedTuple):
    """For each of a prepared scan's rays, in the model's frame.

    A hit that agrees has its point on the surface. So has a ray that `passes` through the surface
    and ends far from it.
    """

    table: Floats
    outcomes: Ints
    triangles: Ints
    passes: Flags


def cast_rays(
    scan: PreparedScan,
    surface: Surface,
    pose: Floats,
    sensor: SensorModel,
    model_sigma: float,
    chosen: Ints | None = None,
) -> RayTests:
    """Test every ray, or the chosen ones in order. The surface may be off by `model_sigma` mm."""
    rays = scan.rays if chosen is None else scan.rays[chosen]
    hits = len(scan.hits) if chosen is None else int(np.searchsorted(chosen, len(scan.hits)))
    outcomes, triangles = np.empty((2, len(rays)), np.int64)
    tests = RayTests(np.empty((len(rays), COLUMNS)), outcomes, triangles, np.zeros(len(rays), bool))
    aside = math.hypot(SIDEWAYS_ERROR * sensor.noise, EDGE_SHIFT * sensor.smooth_error, model_sigma)
    shift = math.hypot(BEAM_WIDTH * scan.spacing, OFF_DEVIATIONS * aside, surface.overhang)
    reach = sensor_reach(scan)
    errors = sensor.sigma, model_sigma, shift
    _test(
        surface.tree,
        pose,
        rays,
        hits,
        reach,
        surface.is_partial,
        surface.sights,
        surface.face_of,
        errors,
        *tests,
    )
    return tests


def connected(points: Floats, reach: float) -> Ints:
    """Labels from 0 for (N, 3) points, the same for those that steps of `reach` mm link."""
    order = points[:, np.ptp(points, axis=0).argmax()].argsort()
    ordered = np.ascontiguousarray(points[order][:, np.argsort(-np.ptp(points, axis=0))], float)
    roots, labels = np.arange(len(points)), np.empty(len(points), np.int64)
    _link(ordered, reach, roots)
    labels[order] = roots
    return labels


@helper
def _around(
    tree: Rows, face_of: Ints, point: Vector, direction: Vector, start: float, shift: float
) -> tuple[float, float, int]:
    """The least and the greatest range of four rays that run `shift` mm beside this one, and the
    machined face that they all meet, or -1."""
    right = perpendicular(direction)
    up, least, most = cross(direction, right), math.inf, -math.inf
    lowest, highest = len(face_of), -1
    for side, distance in ((right, shift), (right, -shift), (up, shift), (up, -shift)):
        beyond, met = first_hit(tree, along(point, side, distance), direction, start)
        least, most = min(least, beyond), max(most, beyond)
        face = int(face_of[met]) if met >= 0 else -1
        lowest, highest = min(lowest, face), max(highest, face)
    return least, most, lowest if lowest == highest else -1


@helper
def _meets_face(
    tree: Rows, face_of: Ints, face: int, point: Vector, direction: Vector, start: float
) -> bool:
    """Whether this ray meets that face, and not too steeply."""
    met = first_hit(tree, point, direction, start)[1]
    return met >= 0 and face_of[met] == face and abs(dot(normal_of(tree, met), direction)) >= _STEEP


@helper
def _was_hidden(tree: Rows, point: Vector, sights: Floats) -> bool:
    """Whether the surface hid this point from every view that it was learned from."""
    for at in range(len(sights)):
        if first_hit(tree, point, scaled(vector_at(sights, at, 0), -1.0), 0.0)[1] < 0:
            return False
    return True


@inlined
def _is_on_face(tree: Rows, triangle: int, normal: Vector, direction: Vector) -> bool:
    """A hit that lies beyond an edge says that the part reaches so far, not that it ends there."""
    return bool(
        abs(dot(normal_of(tree, triangle), normal)) > 0.95 and dot(normal, direction) < 0.05
    )


@kernel
def _test(
    nodes: Floats,
    pose: Floats,
    rays: Floats,
    hits: int,
    sensor: float,
    is_partial: bool,
    sights: Floats,
    face_of: Ints,
    errors: tuple[float, float, float],
    table: Floats,
    outcomes: Ints,
    triangles: Ints,
    passes: Flags,
) -> None:
    tree, (sensor_sigma, model_sigma, shift) = rows_of(nodes), errors
    widest = OFF_DEVIATIONS * math.hypot(sensor_sigma, model_sigma)
    for i in range(len(rays)):
        point, direction, start = placed_ray(pose, rays, i, sensor)
        gain, outcome = 1.0, AGREES
        if i < hits:
            residual, normal, triangle, beyond = correspond(
                tree, point, direction, start, widest, is_partial
            )
            if sensor:
                sideways = SIDEWAYS_ERROR**2
                gain = math.sqrt(sideways + (1 - sideways) * min(dot(normal, direction) ** 2, 1.0))
            if abs(residual) > OFF_DEVIATIONS * math.hypot(gain * sensor_sigma, model_sigma):
                is_new = is_partial and beyond > 0 and _was_hidden(tree, point, sights)
                outcome = UNTAUGHT if is_new and (len(sights) or beyond == math.inf) else DISAGREES
            elif sensor and not _is_on_face(tree, triangle, normal, direction):
                outcome = AT_EDGE
        else:
            beyond, triangle = first_hit(tree, point, direction, start)
            residual, normal = 0.0, (0.0, 0.0, 0.0)
        if (outcome == DISAGREES and sensor) or beyond < -widest / SIDEWAYS_ERROR:
            least, most, beside = _around(tree, face_of, point, direction, start, shift)
            least, most = min(least, beyond), max(most, beyond)
            if most < -widest:
                # It passed through the surface, wherever it ended: as far as that must give way.
                beyond, met = first_hit(tree, point, direction, start)
                face = normal_of(tree, met)
                face = along((0.0, 0.0, 0.0), face, -math.copysign(1.0, dot(face, direction)))
                aside = 2 * shift
                while (
                    aside < -beyond
                    and _around(tree, face_of, point, direction, start, aside)[1] < -widest
                ):
                    aside *= 2
                if outcome != DISAGREES or not -aside < residual < 0:
                    residual, normal, triangle = (
                        max(-beyond * dot(face, direction), -0.7 * aside),
                        face,
                        met,
                    )
                    point = along(point, direction, beyond)
                outcome, passes[i] = DISAGREES, True
            elif outcome == DISAGREES and least < widest and most > -widest:
                # On a slant the rays beside it span as much, with no edge between them.
                is_amid = beside >= 0 and abs(residual) > widest
                is_amid = is_amid and _meets_face(tree, face_of, beside, point, direction, start)
                outcome = DISAGREES if is_amid else AT_EDGE
        if outcome == AGREES and i < hits:
            # The hit itself would bring its own noise into the slopes of the linear model.
            if abs(beyond * dot(normal, direction) + residual) < 1e-6:
                point = along(point, direction, beyond)
            else:
                point = along(point, normal, -residual)
        for k in range(3):
            table[i, POINT + k], table[i, NORMAL + k] = point[k], normal[k]
        table[i, RESIDUAL], table[i, GAIN] = residual, gain
        outcomes[i], triangles[i] = outcome, triangle


@kernel
def _link(points: Floats, reach: float, roots: Ints) -> None:
    """Union and find, over points that are sorted along their first axis."""
    for i in range(len(points)):
        for j in range(i - 1, -1, -1):
            ahead = points[i, 0] - points[j, 0]
            if ahead > reach:
                break
            aside = (points[i, 1] - points[j, 1]) ** 2 + (points[i, 2] - points[j, 2]) ** 2
            if ahead * ahead + aside < reach * reach:
                a, b = i, j
                while roots[a] != a:
                    a = roots[a]
                while roots[b] != b:
                    b = roots[b]
                roots[i] = roots[j] = roots[a] = roots[b] = min(a, b)
    count = 0
    for i in range(len(points)):
        if roots[i] == i:
            roots[i], count = count, count + 1
        else:
            roots[i] = roots[roots[i]]
