"""Picks a reference sphere out of readings, before the rig's geometry can be trusted."""

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.isolation.table import find_table
from beliefscan.compute.rig.model import RigModel
from beliefscan.compute.scans.scan import Scan

_FEWEST_HITS = 10
_FEWEST_FOR_A_TABLE = 40


@dataclass(frozen=True, eq=False)
class Sighting:
    """One look at the sphere with a point sensor.

    Attributes:
        stops: (N, 4) stage positions, in the order measured.
        ranges: (N,) what was read there.
        on_sphere: (N,) which readings seem to lie on the sphere; likewise `on_table`.
    """

    stops: Floats
    ranges: Floats
    on_sphere: Flags
    on_table: Flags


def sight_sphere(model: RigModel, stops: Floats, ranges: Floats, radius: float) -> Sighting | None:
    """None if there is nothing but the table.

    Wrong scales and directions of the axes distort a view but keep the table flat, so it is told
    by that and not by its height. The sphere is the densest lump among the rest.
    """
    origins, directions = model.geometry.rays(stops)
    echoed = np.isfinite(ranges)
    points = origins + np.where(echoed, ranges, 0)[:, None] * directions
    near = echoed & (model.envelope.distance(points) < model.envelope.reach / 2)
    table = find_table(Scan(points[near])) if near.sum() >= _FEWEST_FOR_A_TABLE else None
    on_table = near & (np.abs(table.clearance(points)) < 1.5 if table else False)
    rest = near & ~on_table
    if rest.sum() < _FEWEST_HITS:
        return None
    seeds = points[rest][:: rest.sum() // 200 + 1]
    company = np.linalg.norm(seeds[:, None] - seeds, axis=2) < radius
    middle = seeds[company[np.argmax(company.sum(axis=1))]].mean(axis=0)
    on_sphere = rest & (np.linalg.norm(points - middle, axis=1) < 1.3 * radius)
    return Sighting(stops, ranges, on_sphere, on_table) if on_sphere.sum() >= _FEWEST_HITS else None
