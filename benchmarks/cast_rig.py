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
    teaching_raster,
)
from beliefscan.compute.recognition import Evidence, accumulate, observe
from beliefscan.compute.rig import AXES, StagePosition
from beliefscan.compute.rig.readings import scan_of_part
from beliefscan.compute.simulation import Group, Placed, Sensor, measure
from beliefscan.drivers.emulators.design import design_rig, envelope_for
from beliefscan.drivers.emulators.world import resting, table_top

VIEW_SECONDS = 10.0


def instrument_for(solids, pitch=3.0, noise=0.2, sweeps=True):
    settings = design_rig(Path(), envelope_for(solids), "optoncdt", noise, {"grbl": AXES})
    return Instrument(settings.model(), pitch, noise, sweeps=sweeps)


def random_turn(rng):
    return rotation_about(np.eye(3)[2], rng.uniform(0, 360))


class CastRig:
    """A solid on the table, turned by `rotation`, and the run that looks at it."""

    def __init__(self, instrument, solid, rotation, rng):
        self.instrument, self.rng = instrument, rng
        self.pose = resting(Placed(solid, Pose(rotation))).pose @ Pose(rotation)
        self.scene = Group([Placed(solid, self.pose), table_top(instrument.model.envelope)])
        self.position, self.sights, self.rays = StagePosition(), np.empty((0, 3)), 0

    def measure(self, stops):
        model, noise = self.instrument.model, self.instrument.noise
        self.position, self.rays = StagePosition(*stops[-1].tolist()), self.rays + len(stops)
        rays = model.geometry.rays(stops)
        ranges = measure(self.scene, *rays, Sensor(noise), self.rng)
        return scan_of_part(*rays, ranges, model.envelope, far=1e4, noise=noise)

    def full_view(self, evidence, turn, tilt):
        scan = self.measure(self.instrument.raster(turn, tilt, self.instrument.pitch))
        self._note_sight()
        return accumulate(evidence, observe(scan, evidence.library))

    def advice(self, evidence):
        return advise(evidence, self.instrument, self.position, self.sights, VIEW_SECONDS)

    def advised_view(self, evidence):
        """As the daemon's automatic plan takes it; None if no view would help."""
        if not evidence.views:
            side = fresh_side(self.instrument, self.position, self.sights)
        elif not (side := next(iter(self.advice(evidence)), None)):
            return None
        look = Look(self.instrument, evidence.library, side)
        scan = look.raster.cover(self.measure)
        self._note_sight()
        while look.wants_more(
            after := accumulate(evidence, observe(scan, evidence.library)), self.sights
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

    def _note_sight(self):
        self.sights = np.vstack([self.sights, self.instrument.sight_at(self.position)])


def run_until_sure(rig, library, next_view, most_views=9):
    """The one stopping rule. `next_view(rig, evidence)` gives new evidence, or None to give up."""
    evidence = Evidence.start(library)
    while evidence.outcome is None and evidence.views < most_views:
        if (after := next_view(rig, evidence)) is None:
            break
        evidence = after
    return evidence
