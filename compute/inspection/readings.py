"""How far each ray of some scans ended from a posed model, once that is fitted to them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.bvh import first_hits
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import rays
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel

_GATE = 2.0  # tolerances by which a surface may be off, and still be measured ray by ray
_EDGE_MARGIN, _LEAST_EDGE_MARGIN = 1.5, 0.25  # tolerances; mm
_LEAST_COSINE = 0.2
_FITS, _REWEIGHTINGS = 2, 6
_MOST_FITTED = 8000
_TABLE_CUT = 1.0  # mm; the most that is cut away with a table, beyond its noise
_HELD = 1.0  # mm; how far the fit may move in a way that the hits leave open


@dataclass(frozen=True, eq=False)
class Readings:
    """One row for each hit, and for each clear ray that passed through the model. Model's frame.

    Attributes:
        points: (N, 3) on the surface if it was paired with a face; else where it ended or went in.
        ends: (N, 3) where the ray ended.
        normals: (N, 3) of the surface.
        sights: (N, 3) the rays, or else the opposite of the normals.
        depths: Along the normals; positive for excess material.
        gains: From the sensor's noise to that of a depth.
        is_hit: It ended on the part.
        is_plain: It was paired with a face that goes on all round it, so no edge has spoilt it.
        is_astray: Neither a face nor an edge explains it.
        features: The one that it lies on, or -1.
        views: The number of its scan.
        groups: The same for scans whose poses are known relative to each other.
    """

    points: Floats
    ends: Floats
    normals: Floats
    sights: Floats
    depths: Floats
    gains: Floats
    is_hit: Flags
    is_plain: Flags
    is_astray: Flags
    features: Ints
    views: Ints
    groups: Ints

    def __len__(self) -> int:
        return len(self.depths)

    def __getitem__(self, chosen: Flags | Ints) -> "Readings":
        return Readings(*(getattr(self, one.name)[chosen] for one in fields(self)))

    @staticmethod
    def joined(parts: Sequence["Readings"]) -> "Readings":
        columns = ([getattr(part, one.name) for part in parts] for one in fields(Readings))
        return Readings(*map(np.concatenate, columns))


@dataclass(frozen=True, eq=False)
class PosedScan:
    """`to_group` leads from the prepared scan's frame to one that its group shares."""

    number: int
    scan: PreparedScan
    to_group: Pose


def edge_margin(tolerance: float) -> float:
    """Within so many mm of an edge, a ray may meet a good part on another face than the model."""
    return max(_EDGE_MARGIN * tolerance, _LEAST_EDGE_MARGIN)


def read_group(
    group: int,
    scans: Sequence[PosedScan],
    surface: Surface,
    to_model: Pose,
    sensor: SensorModel,
    tolerance: float,
) -> tuple[Readings, Pose]:
    """The readings, and the pose from the group's frame to the model's that they were taken in.

    The fit follows the majority of the hits, so that a face which is off shows its whole error.
    """
    scale = math.hypot(2 * sensor.noise, 2 * sensor.smooth_error, tolerance / 4)

    def read(chosen: Sequence[PosedScan]) -> Readings:
        parts = [_read(group, one, surface, to_model, sensor, tolerance) for one in chosen]
        return Readings.joined(parts)

    few = [replace(one, scan=one.scan.with_hits(_MOST_FITTED // len(scans))) for one in scans]
    for _ in range(_FITS):
        readings = read(few)
        to_model = _best_fit(readings[readings.is_plain], scale, surface.diameter) @ to_model
    return read(scans), to_model


def is_plain(
    surface: Surface, points: Floats, normals: Floats, sights: Floats, margin: float, back: Floats
) -> Flags:
    """Whether rays `margin` mm beside those to (N, 3) surface points meet the same face.

    They start (N,) millimetres `back` along the lines of sight.
    """
    right = unit(np.cross(sights, np.eye(3)[np.abs(sights).argmin(axis=1)]))
    up, cosines = np.cross(sights, right), -np.vecdot(normals, sights)
    plain: Flags = cosines > _LEAST_COSINE
    for aside in (right, -right, up, -up):
        ranges = first_hits(surface.tree, points + margin * aside - back[:, None] * sights, sights)
        heights = margin * np.vecdot(aside, normals) + (back - np.minimum(ranges[0], 1e9)) * cosines
        plain &= np.abs(heights) < margin / 2
    return plain


def _read(
    group: int,
    posed: PosedScan,
    surface: Surface,
    to_model: Pose,
    sensor: SensorModel,
    tolerance: float,
) -> Readings:
    scan, pose = posed.scan, to_model @ posed.to_group
    tests = rays.cast_rays(scan, surface, pose.packed(), sensor, _GATE * tolerance)
    is_hit = np.arange(len(scan.rays)) < len(scan.hits)
    kept = (is_hit | tests.passes) & (tests.outcomes != rays.UNTAUGHT)
    table, outcomes = tests.table[kept], tests.outcomes[kept]
    points, normals = (table[:, at : at + 3].copy() for at in (rays.POINT, rays.NORMAL))
    sights = pose.rotate(scan.rays[kept, 3:]) if scan.has_rays else -normals
    near, plain = outcomes == rays.AGREES, np.zeros(len(table), bool)
    margin = edge_margin(tolerance)
    back = np.full(near.sum(), surface.diameter if scan.has_rays else 2 * margin)
    plain[near] = is_plain(surface, points[near], normals[near], sights[near], margin, back)
    plain &= ~_near_cut(scan, pose, points, sights, sensor.noise)
    return Readings(
        points,
        pose.apply(scan.rays[kept, :3]),
        normals,
        sights,
        table[:, rays.RESIDUAL],
        table[:, rays.GAIN],
        is_hit[kept],
        plain,
        outcomes == rays.DISAGREES,
        np.where(near, surface.feature_of[tests.triangles[kept]], -1),
        np.full(len(table), posed.number),
        np.full(len(table), group),
    )


def _near_cut(
    scan: PreparedScan, pose: Pose, points: Floats, sights: Floats, noise: float
) -> Flags:
    """Low readings went with the table, so those that are left just above it read too high."""
    if (table := scan.scan.support) is None:
        return np.zeros(len(points), bool)
    cut = min(float((scan.scan.points @ table[:3]).min() - table[3]), _TABLE_CUT + 4 * noise)
    plane = (pose @ scan.frame.inverse()).move_plane(table)
    is_near: Flags = points @ plane[:3] - plane[3] < cut + 2 * noise * np.abs(sights @ plane[:3])
    return is_near


def _best_fit(readings: Readings, scale: float, size: float) -> Pose:
    """The small motion of the hits that lays them on the surface, with Cauchy's weights."""
    slopes = np.hstack([readings.normals, np.cross(readings.points, readings.normals) / size])
    step: Floats = np.zeros(6)
    depths = readings.depths
    for _ in range(_REWEIGHTINGS):
        weighted = slopes.T / (scale**2 + (depths + slopes @ step) ** 2)
        step = -np.linalg.solve(weighted @ slopes + np.eye(6) / _HELD**2, weighted @ depths)
    return Pose.of_step(np.append(step[:3], step[3:] / size))
