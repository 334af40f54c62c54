"""Finds the poses in which surfaces might explain a scan: many guesses, thinned in rounds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.matching.coarse_icp import coarse_icp
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.scans.free_space import NOTHING_KNOWN, FreeSpace
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.simd.jit import kernel
from beliefscan.compute.simd.tables import evenly

ALL = 1_000_000

_APART = 0.12  # radii
_MOST_COMPARED = 64


class Round(NamedTuple):
    """The best `poses` of the best `surfaces` take a step for each of `reaches` but the last.

    Reaches are in radii of the scan.
    """

    surfaces: int
    poses: int
    probes: int
    outline_points: int
    reaches: tuple[float, ...]


class Target(NamedTuple):
    """What poses are fitted to: (N, 3) float32 points about zero, and the space to keep out of.

    A surface that reaches into that space is pulled back only if the scan `is_whole`.
    """

    probes: Floats
    radius: float
    noise: float = 0.0
    free_space: FreeSpace = NOTHING_KNOWN
    is_whole: bool = False

    @staticmethod
    def of(scan: PreparedScan, is_whole: bool) -> "Target":
        return Target(scan.probes, scan.radius, scan.noise, scan.free_space, is_whole)


class Found(NamedTuple):
    """(H, 12) float32 poses on one of the surfaces searched, and their (H,) costs, least first."""

    surface: int
    poses: Floats
    costs: Floats


def search(
    target: Target, surfaces: Sequence[Surface], guesses: Iterable[Floats], rounds: Sequence[Round]
) -> list[Found]:
    """The surfaces that last through the rounds, best first. Guesses are overwritten."""
    found = [Found(at, poses, np.empty(0)) for at, poses in enumerate(guesses) if len(poses)]
    space, radius = (target.free_space.pixels, target.free_space.gauges), target.radius
    # What is hidden is missing from a scan, so there overhang only breaks ties.
    pull, cost = (1.0, 1.0) if target.is_whole else (0.0, 0.15)
    for step, following in zip(rounds, [*rounds[1:], rounds[-1]], strict=True):
        probes = np.ascontiguousarray(evenly(target.probes, step.probes))
        reaches = np.hypot(np.array(step.reaches) * radius, target.noise)
        outline = 0 if target.free_space is NOTHING_KNOWN else step.outline_points
        improved = []
        for entry in found[: step.surfaces]:
            surface, poses = surfaces[entry.surface], entry.poses[: step.poses]
            costs = np.empty(len(poses), np.float32)
            arrays = surface.field.view(np.float32), surface.samples, surface.grid
            coarse_icp(poses, costs, probes, reaches, arrays, space, outline, pull, cost, radius)
            order = costs.argsort()[: 4 * following.poses]
            if following.poses <= _MOST_COMPARED:
                order = order[distinct(poses.take(order, axis=0), radius, _APART, following.poses)]
            improved.append(Found(entry.surface, poses.take(order, axis=0), costs[order]))
        found = sorted(improved, key=lambda entry: entry.costs[0])
    return found


def distinct(poses: Floats, radius: float, apart: float, most: int = 1000) -> Ints:
    """Indices of the first poses that each place a scan `apart` radii from all before them."""
    chosen = np.empty(min(most, len(poses)), np.int64)
    return chosen[: _pick_distinct(poses, radius, apart, chosen)]


@kernel
def _pick_distinct(poses: Floats, radius: float, apart: float, chosen: Ints) -> int:
    count = 0
    for at in range(len(poses)):
        is_new = True
        for earlier in range(count):
            turned = shifted = np.float32(0.0)
            for k in range(9):
                turned += (poses[at, k] - poses[chosen[earlier], k]) ** 2
            for k in range(9, 12):
                shifted += (poses[at, k] - poses[chosen[earlier], k]) ** 2
            if 0.36 * turned + shifted / radius**2 < apart**2:
                is_new = False
                break
        if is_new:
            chosen[count] = at
            count += 1
            if count == len(chosen):
                break
    return count
