"""One view of the automatic plan: which rays it takes, and when they are enough."""

from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.planning.advice import Suggestion
from beliefscan.compute.planning.forecast import Forecast
from beliefscan.compute.planning.goals import Goal, proof
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.planning.rays import Density, SparseRaster
from beliefscan.compute.planning.reach import Reach
from beliefscan.compute.recognition import Evidence, Library, View
from beliefscan.compute.recognition.rays import AGREES, RESIDUAL, cast_rays
from beliefscan.compute.recognition.variants import variants_of

# By whether rows are swept: then the rays along them are free. A few rows pin a superellipsoid or
# a known pose down, but the first view of any other part must also show a hole that no model has.
_PLAIN = {True: Density(5, 6, longest=1.0), False: Density(7, 1)}
_FIRST = {True: Density(9, 4, longest=1.0), False: Density(12, 1)}
_LATER = {True: Density(5, 4, longest=1.0), False: Density(8, 1)}
_ON_TOP = 5.5  # mm between a first view's rows, on a level face
_FACING = 0.4  # the least cosine at which a side shows a face
_SEEN = 0.25  # of a patch
_BESIDE = 1.4  # mm from a spot that looks wrong, to the rows that are added there
_THICK_ROWS = 14
_MOST_ADDITIONS, _MOST_AIMED = 2, 4
_SEARCH_ROWS = 3, 8  # the fewest and the most across the table
_WORTH_STAYING = 0.1  # of the doubt
_DISPUTED = 0.2  # of the most that any place is
_MOST_DISPUTED = 12
_UP = np.array([0.0, 0.0, 1.0])


class Look:
    """One view, from its first sparse rows until more rays would not pay."""

    def __init__(
        self, instrument: Instrument, evidence: Evidence, side: Suggestion, goal: Goal = proof
    ) -> None:
        library, expected = evidence.library, _expected(evidence)
        is_plain = len(library.superellipsoids[0]) == len(library)
        densities = _PLAIN if is_plain else _FIRST if expected is None else _LATER
        density = densities[instrument.sweeps]
        if not is_plain and (expected is None or _is_mostly_new(evidence, side.sight)):
            density = replace(density, widest=_ON_TOP * max(-float(side.sight[2]), 0.6))
        self.raster = SparseRaster(
            instrument,
            side.position.turn,
            side.position.tilt,
            density,
            expected=expected,
            search_spacing=_search_spacing(instrument, library),
        )
        self._instrument, self._sight, self._goal = instrument, side.sight, goal
        self._additions, self._has_followed_up = 0, False
        if expected is not None:
            self.raster.aim(self._anomalies(evidence), _MOST_AIMED)
            self.raster.aim(self._features(evidence), _MOST_AIMED)

    def wants_more(self, evidence: Evidence, seen: Floats) -> bool:
        """Whether to `cover` the raster again. Evidence and sights end with this view so far."""
        view = evidence.seen[-1]
        self._additions += 1
        if not self._instrument.aims_rays or self._additions > _MOST_ADDITIONS:
            return False
        if not view.contenders:
            return self.raster.thicken(2 * _THICK_ROWS)
        if view.is_stranger:
            return False  # One view never proves that, and another side adds more than more rows.
        targets, is_following_up = self._features(evidence), False
        if view.passed and not self._has_followed_up:
            odd = self._anomalies(evidence, view) or self._strays(view)
            self._has_followed_up = is_following_up = self.raster.aim(odd, len(odd))
        if len(view.passed) > 1 and not evidence.outcome:
            targets += self._disputed(evidence, seen)
        if self.raster.aim(targets, _MOST_AIMED) or is_following_up:
            return True
        if evidence.outcome:
            return False
        if not view.passed and evidence.views == 1:
            # Too few rays may be to blame, and later views build on this one's poses.
            return self.raster.thicken(_THICK_ROWS)
        # What keeps a plain shape in doubt is a size, which closer rows measure better.
        is_plain = bool(view.passed) and evidence.library[view.passed[0]].is_superellipsoid
        return is_plain and self.raster.thicken(_THICK_ROWS // 2)

    def _features(self, evidence: Evidence) -> list[Floats]:
        """Where this side shows the features that the goal has open."""
        targets = []
        for left in self._goal(evidence) if self._instrument.aims_rays else []:
            known, pose = left.lying.known, left.lying.pose
            reach = Reach(known, pose, self._instrument, self._sight[None], left.worth > 0)
            targets += [reach.spots(0, at) for at in np.flatnonzero(reach.areas[0]).tolist()]
        return targets

    def _anomalies(self, evidence: Evidence, view: View | None = None) -> list[Floats]:
        """Through and beside where one view, or any, disagreed with the likeliest pose."""
        if not evidence.poses:
            return []
        lying = evidence.poses[0]
        found = [
            anomaly
            for sighting in lying.sightings
            if view in (None, sighting.view)
            for anomaly in sighting.match.anomalies
            if view or lying.pose.rotate(anomaly.normal) @ self._sight < 0.2
        ]
        if not found:
            return []
        return self._around(lying.pose.apply(max(found, key=lambda one: one.gain).center))

    def _strays(self, view: View) -> list[Floats]:
        """Where the rig stops for each ray, they lie so far apart that one may be a whole hole."""
        if self._instrument.sweeps or not (view.contenders and view.to_table):
            return []
        scan, sensor, best = view.contenders.scan, view.contenders.sensor, view.contenders.best
        surface, variants = best.known.shape.surfaces[best.surface], variants_of(best.known)
        tests = cast_rays(scan, surface, best.tested, sensor, variants.model_sigma)
        misfits = np.abs(tests.table[:, RESIDUAL]) * (tests.outcomes != AGREES)
        worst = np.argsort(-misfits)[: int(misfits.max() > variants.least / 2)]
        ends = (view.to_table @ scan.frame).apply(scan.rays[worst, :3])
        return [target for end in ends for target in self._around(end)]

    def _around(self, point: Floats) -> list[Floats]:
        up = unit(_UP - self._sight[2] * self._sight + 1e-9)
        return [(point + way * _BESIDE * up)[None] for way in (-1, 0, 1)]

    def _disputed(self, evidence: Evidence, seen: Floats) -> list[Floats]:
        forecast = Forecast(evidence, self._instrument, seen)
        gain, points, worth = forecast.dispute(self._sight)
        if gain <= _WORTH_STAYING * forecast.doubt or not worth.any():
            return []
        chosen = np.argsort(-worth)[: np.count_nonzero(worth > _DISPUTED * worth.max())]
        return list(points[chosen[:_MOST_DISPUTED], None])


def _expected(evidence: Evidence) -> Floats | None:
    """Points that outline the part: the hits so far, and the likeliest object where it fits."""
    views = [view for view in evidence.seen if view.contenders and view.to_table]
    if not views:
        return None
    points = [
        v.to_table.apply(v.contenders.scan.scan.points)
        for v in views
        if v.to_table and v.contenders
    ]
    if evidence.poses and not all(view.is_stranger for view in views):
        lying = evidence.poses[0]
        points.append(lying.pose.apply(lying.known.shape.surfaces[0].samples[:, :3]))
    return np.vstack(points)


def _is_mostly_new(evidence: Evidence, sight: Floats) -> bool:
    """Whether a side shows more of the likeliest pose for the first time than all views so far
    have shown, as when the first saw a plate edge on."""
    if not evidence.poses:
        return False
    lying = evidence.poses[0]
    normals = lying.pose.rotate(lying.known.shape.patches[:, 3:])
    is_seen = np.any([one.match.coverage[:PATCHES] > _SEEN for one in lying.sightings], axis=0)
    return bool(np.sum((normals @ sight < -_FACING) & ~is_seen) > is_seen.sum())


def _search_spacing(instrument: Instrument, library: Library) -> float:
    """Rows so close meet even the narrowest object, should one lie beside the part."""
    narrowest = float(np.sort(library.surfaces.extents, axis=1)[:, 1].min())
    across = 2 * instrument.model.envelope.radius
    return float(np.clip(narrowest, across / _SEARCH_ROWS[1], across / _SEARCH_ROWS[0]))
