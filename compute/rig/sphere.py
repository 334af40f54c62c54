"""Picks a reference sphere out of readings, before the rig's geometry can be trusted."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.isolation.table import find_table
from beliefscan.compute.rig.axes import TURN, StagePosition
from beliefscan.compute.rig.model import RigModel
from beliefscan.compute.rig.workspace import Envelope
from beliefscan.compute.scans.scan import Scan

_FEWEST_HITS = 10
_FEWEST_FOR_A_TABLE = 40
_MOST_READINGS, _MOST_HITS, _MOST_ON_TABLE = 40_000, 400, 200
AT_REST = StagePosition()


@dataclass(frozen=True, eq=False)
class SphereSighting:
    """One look at the sphere.

    Attributes:
        stops: (N, 4) stage positions, in the order measured.
        ranges: (N,) what was read there.
        on_sphere: (N,) which readings seem to lie on the sphere; likewise `on_table`.
        beams: (N, 3) in the sensor's own frame; None for a point sensor.
        velocity: (4,) of the stages, if time stamps gave their positions.
    """

    stops: Floats
    ranges: Floats
    on_sphere: Flags
    on_table: Flags
    beams: Floats | None = None
    velocity: StagePosition = AT_REST


def near_table(envelope: Envelope, points: Floats, *, is_whole: bool) -> Flags:
    """Which of (N, 3) points may be over the table, by a geometry that is only roughly right."""
    is_near = envelope.distance(points) < envelope.reach / 2
    if is_whole:  # a wall close behind would outnumber the table
        is_near &= np.hypot(points[:, 0], points[:, 1]) < envelope.radius + envelope.reach / 5
    return is_near


def sight_sphere(
    model: RigModel,
    stops: Floats,
    ranges: Floats,
    radius: float,
    beams: Floats | None = None,
    velocity: StagePosition = AT_REST,
) -> SphereSighting | None:
    """None if there is nothing but the table.

    Wrong scales and directions of the axes distort a view but keep the table flat, so it is told
    by that and not by its height. The sphere is the densest lump among the rest.
    """
    if beams is not None:
        few = sample(np.flatnonzero(np.isfinite(ranges)), _MOST_READINGS)
        stops, ranges, beams = stops[few], ranges[few], beams[few]
    origins, directions = model.geometry.rays_along(stops, beams)
    echoed = np.isfinite(ranges)
    points = origins + np.where(echoed, ranges, 0)[:, None] * directions
    near = echoed & near_table(model.envelope, points, is_whole=beams is not None)
    table = find_table(Scan(points[near])) if near.sum() >= _FEWEST_FOR_A_TABLE else None
    on_table = near & (np.abs(table.clearance(points)) < 1.5 if table else False)
    rest = near & ~on_table
    if table and beams is not None:
        # A whole view also shows the table's edge, and what stands behind it.
        rest &= (table.clearance(points) > 0) & table.covers(points)
    if rest.sum() < _FEWEST_HITS:
        return None
    seeds = points[rest][:: rest.sum() // 200 + 1]
    company = np.linalg.norm(seeds[:, None] - seeds, axis=2) < radius
    middle = seeds[company[np.argmax(company.sum(axis=1))]].mean(axis=0)
    # A turning sweep meets the sphere twice, and a wrong geometry sets the two apart.
    reach = 3 if np.ptp(stops[:, TURN]) > 180 else 1.3
    on_sphere = rest & (np.linalg.norm(points - middle, axis=1) < reach * radius)
    if on_sphere.sum() < _FEWEST_HITS:
        return None
    if beams is None:
        return SphereSighting(stops, ranges, on_sphere, on_table)
    hits, floor = np.flatnonzero(on_sphere), middle_of_table(points, on_table)
    few = np.concatenate([sample(hits, _MOST_HITS), floor])
    return SphereSighting(
        stops[few], ranges[few], on_sphere[few], on_table[few], beams[few], velocity
    )


def middle_of_table(points: Floats, on_table: Flags) -> Ints:
    """The indices of some of the table's points, clear of a rim that may be rounded."""
    chosen = np.flatnonzero(on_table)
    if not len(chosen):
        return chosen
    spread = np.linalg.norm(points[chosen] - points[chosen].mean(axis=0), axis=1)
    return np.asarray(sample(chosen[spread <= np.quantile(spread, 0.7)], _MOST_ON_TABLE))


def sight_in_cloud(
    model: RigModel, stop: Floats, cloud: Floats, radius: float
) -> SphereSighting | None:
    """The same for a camera's (N, 3) points in its own frame, taken at a (4,) position."""
    ranges = np.linalg.norm(cloud, axis=1)
    stops = np.broadcast_to(stop, (len(cloud), 4))
    return sight_sphere(model, stops, ranges, radius, cloud / ranges[:, None])
