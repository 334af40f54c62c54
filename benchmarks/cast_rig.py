"""The emulated rig's geometry with no devices behind it, for plans that need many trials."""

from pathlib import Path

import numpy as np

from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.planning import (
    Instrument,
    Look,
    advise,
    explore,
    fresh_side,
    proof,
    teaching_raster,
)
from beliefscan.compute.planning.auto_plan import needed_side, run_to_end
from beliefscan.compute.recognition import Evidence, accumulate, observe
from beliefscan.compute.rig import AXES, StagePosition
from beliefscan.compute.rig.axes import X
from beliefscan.compute.rig.readings import scan_of_part
from beliefscan.compute.simulation import Group, Placed, Sensor, measure
from beliefscan.drivers.emulators.design import design_rig, envelope_for
from beliefscan.drivers.emulators.world import resting, table_top
from beliefscan.drivers.rig.sweep import rows_of

VIEW_SECONDS = 10.0
MEDIAN_OF_THREE = 0.67  # the noise of a ray, over that of one reading
READING_SECONDS, LEAST_SWEEP, RUN_UP = 0.02, 0.66, 0.45  # as the drivers take them


def instrument_for(solids, pitch=3.0, noise=0.2, sweeps=True):
    settings = design_rig(Path(), envelope_for(solids), "optoncdt", noise, {"grbl": AXES})
    return Instrument(settings.model(), pitch, noise, sweeps=sweeps)


def random_turn(rng):
    return rotation_about(np.eye(3)[2], rng.uniform(0, 360))


class CastRig:
    """A solid on the table, turned by `rotation` and slid to `at`, and the run that looks at it.

    `seconds` adds up what the moves and the sweeps would take.
    """

    def __init__(self, instrument, solid, rotation, rng, at=(0.0, 0.0), goal=proof):
        self.instrument, self.rng, self.goal = instrument, rng, goal
        slid = Pose(translation=np.array([*at, 0.0]))
        self.pose = slid @ resting(Placed(solid, Pose(rotation))).pose @ Pose(rotation)
        self.scene = Group([Placed(solid, self.pose), table_top(instrument.model.envelope)])
        self.position, self.sights, self.rays = StagePosition(), np.empty((0, 3)), 0
        self.seconds = 0.0

    def measure(self, stops):
        model, noise = self.instrument.model, self.instrument.noise
        for row in rows_of(stops):
            self.seconds += float(model.travel_time(self.position, row[0])) + self._crossing(row)
            self.position = StagePosition(*row[-1].tolist())
        self.rays += len(stops)
        rays = model.geometry.rays(stops)
        ranges = measure(self.scene, *rays, Sensor(MEDIAN_OF_THREE * noise), self.rng)
        return scan_of_part(*rays, ranges, model.envelope, far=1e4, noise=noise)

    def full_view(self, evidence, turn, tilt):
        scan = self.measure(self.instrument.raster(turn, tilt, self.instrument.pitch))
        self._note_sight()
        return accumulate(evidence, observe(scan, evidence.library, hints=evidence.hints))

    def advice(self, evidence):
        terms = self.position, self.sights, VIEW_SECONDS, self.goal
        return advise(evidence, self.instrument, *terms)

    def advised_view(self, evidence):
        """As the daemon's automatic plan takes it; None if the verdict needs no other view."""
        side = self._needed_side(evidence)
        return side and self._view_from(evidence, side)

    def identify(self, library, most_views=9):
        """The evidence at which the automatic plan ends."""
        return run_to_end(Evidence.start(library), self._needed_side, self._view_from, most_views)

    def _needed_side(self, evidence):
        terms = self.position, self.sights, VIEW_SECONDS, self.goal
        return needed_side(evidence, self.instrument, *terms)

    def _view_from(self, evidence, side):
        look = Look(self.instrument, evidence, side, self.goal)
        scan = look.raster.cover(self.measure)
        self._note_sight()
        while look.wants_more(
            after := accumulate(evidence, observe(scan, evidence.library, hints=evidence.hints)),
            self.sights,
        ):
            scan = scan.extended(look.raster.cover(self.measure))
        return after

    def exploration(self, tolerance=0.2):
        """Yield each scan of a lesson, with the outlook after it."""
        scans, side = [], fresh_side(self.instrument, self.position, self.sights)
        while side:
            scans.append(teaching_raster(self.instrument, side.position).cover(self.measure))
            self._note_sight()
            terms = {"tolerance": tolerance, "view_seconds": VIEW_SECONDS}
            outlook = explore(scans, self.sights, self.instrument, self.position, **terms)
            side = outlook.side
            yield scans[-1], outlook

    def _crossing(self, row):
        model = self.instrument.model
        stopping = float(model.travel_time(row[:-1], row[1:]).sum()) + READING_SECONDS * len(row)
        if not self.instrument.sweeps:
            return stopping
        return min(max(np.ptp(row[:, X]) / model.axes["x"].speed, LEAST_SWEEP) + RUN_UP, stopping)

    def _note_sight(self):
        self.sights = np.vstack([self.sights, self.instrument.sight_at(self.position)])


def run_until_sure(rig, library, next_view, most_views=9):
    """Ends at the first outcome, so that plans with and without a goal can be compared.

    `next_view(rig, evidence)` gives new evidence, or None to give up.
    """
    evidence = Evidence.start(library)
    while evidence.outcome is None and evidence.views < most_views:
        if (after := next_view(rig, evidence)) is None:
            break
        evidence = after
    return evidence
