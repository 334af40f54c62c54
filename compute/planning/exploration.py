"""Autonomous exploration: scan where a new part's surface is least certain (Arbel, section 7.2.6).

A spot is uncertain if no view has faced it. If the part is one superellipsoid, it is also uncertain
while the fit's prediction error there is wider than the tolerance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.fit import as_fit
from beliefscan.compute.fitting.fused import solve_together
from beliefscan.compute.learning.objects import is_superellipsoid
from beliefscan.compute.planning.advice import Suggestion, best_sides
from beliefscan.compute.planning.exposure import exposure
from beliefscan.compute.planning.forecast import novelty
from beliefscan.compute.planning.hull import hull_surface, shadows_of
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.planning.rays import Density, SparseRaster
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.scans.sampling import MIN_POINTS, sample_scan
from beliefscan.compute.scans.scan import Scan

MOST_VIEWS = 12

_FEWEST_ROWS, _MOST_ROWS = 14, 24
_SWEEPING_SECONDS = 50.0  # for one view, so that six or seven fit in ten minutes
_ASPECT = 2  # normals need neighbours from other rows
_FACED = 0.55  # cosine of incidence
_WORTHWHILE = 0.015  # share of the surface that a view must make certain
_FINEST = 0.2  # of the sensor's noise: about the least error that more rays can reach


@dataclass(frozen=True, eq=False)
class Outlook:
    """What is left to do.

    Attributes:
        side: Where to scan next; None once no reachable view would add enough.
        views_left: A guess, which counts that one.
        unseen: The share of the surface that no view has faced, the underside included.
    """

    side: Suggestion | None
    views_left: int
    unseen: float


def teaching_raster(instrument: Instrument, position: StagePosition) -> SparseRaster:
    """As many rows as there is time for, whatever the part's size."""
    model, rows = instrument.model, _FEWEST_ROWS
    if instrument.sweeps and instrument.aims_rays:
        crossing = model.travel_time(StagePosition(), StagePosition(x=2 * model.envelope.radius))
        rows = int(np.clip(_SWEEPING_SECONDS / crossing, _FEWEST_ROWS, _MOST_ROWS))
    return SparseRaster(instrument, position.turn, position.tilt, Density(rows, _ASPECT))


def explore(
    scans: Sequence[Scan],
    seen: Floats,
    instrument: Instrument,
    position: StagePosition,
    *,
    tolerance: float,
    view_seconds: float,
) -> Outlook:
    """Judge one or more scans of the rig, which were taken along the (S, 3) sights `seen`."""
    sights = instrument.viewpoints.sights
    hull = hull_surface(shadows_of(scans, seen), instrument.model.envelope)
    if not len(hull.points):
        return Outlook(None, 0, 1.0)
    cosines = exposure(hull, np.vstack([seen, sights]))
    cosines[cosines < _FACED] = 0
    is_unseen = ~cosines[: len(seen)].any(axis=0)
    target = max(tolerance / 2, _FINEST * instrument.noise)
    doubts = np.maximum(is_unseen, _looseness(scans, hull.points, tolerance, target))
    reach = cosines[len(seen) :] * novelty(sights, seen)[:, None] / len(doubts)

    gains = reach @ doubts
    gains[(gains < _WORTHWHILE) | (len(scans) >= MOST_VIEWS)] = 0
    sides = best_sides(gains, instrument, position, view_seconds, count=1)
    views_left = min(_views_to_cover(reach, doubts), MOST_VIEWS - len(scans)) if sides else 0
    return Outlook(next(iter(sides), None), views_left, float(is_unseen.mean()))


def _looseness(scans: Sequence[Scan], points: Floats, tolerance: float, target: float) -> Floats:
    """(N,) from 0 where a superellipsoid is known to `target` mm, toward 1 where it is not."""
    usable = [scan for scan in scans if len(scan.points) >= MIN_POINTS]
    if all(sample_scan(scan).is_flat for scan in usable):
        return np.zeros(len(points))
    solution = solve_together(usable)
    if not is_superellipsoid([solution], tolerance, is_exact=False):
        return np.zeros(len(points))
    fit = as_fit(solution)
    on_surface = fit.center + (points - fit.center) / fit.gauge(points)[:, None]
    looseness: Floats = 1 - np.minimum(target / fit.prediction_error(on_surface), 1) ** 2
    return looseness


def _views_to_cover(reach: Floats, doubts: Floats) -> int:
    """How many views a greedy choice would take, if each settled all that it faces."""
    count = 0
    while (gains := reach @ doubts).max() >= _WORTHWHILE:
        doubts, count = doubts * (reach[gains.argmax()] == 0), count + 1
    return count
