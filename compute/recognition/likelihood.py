"""The one likelihood: how well a posed object, or a variant of it, explains every ray of a scan."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.recognition import anomalies
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.anomalies import Anomalies, Anomaly
from beliefscan.compute.recognition.belief import promise_of
from beliefscan.compute.recognition.cells import pool
from beliefscan.compute.recognition.coverage import coverage
from beliefscan.compute.recognition.displacements import MEASURED
from beliefscan.compute.recognition.linear_model import LinearFit, integrate
from beliefscan.compute.recognition.outline import compare_outline
from beliefscan.compute.recognition.rays import AGREES, UNTAUGHT, cast_rays
from beliefscan.compute.recognition.sensor_errors import error_levels
from beliefscan.compute.recognition.variants import Variants, variants_of
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sensor_model import SensorModel


@dataclass(frozen=True, eq=False)
class Match:
    """One scan, tested against one object in one pose.

    Log likelihoods share a constant with all other matches of that scan.

    Attributes:
        surface: Which of the object's surfaces.
        tested: The packed pose, from the prepared scan's frame to the model's, that rays met.
        log_likelihoods: Over the object's hypotheses, as `variants` lists them.
        unrelated: That of a shape which is only roughly like this one.
        coverage: For each place, the share of it that rays tested.
    """

    known: KnownObject
    surface: int
    tested: Floats
    log_likelihoods: Floats
    unrelated: float
    fit: LinearFit
    anomalies: list[Anomaly]
    coverage: Floats

    @property
    def nominal(self) -> float:
        return float(self.log_likelihoods[0])

    @cached_property
    def promise(self) -> float:
        return promise_of(self.log_likelihoods)

    @cached_property
    def pose(self) -> Pose:
        """From the model's frame to the prepared scan's."""
        return Pose.unpack(self.tested).inverse() @ Pose.of_step(self.fit.correction)


def judge(
    scan: PreparedScan, sensor: SensorModel, known: KnownObject, surface_number: int, pose: Floats
) -> Match:
    shape, variants = known.shape, variants_of(known)
    surface, hits = shape.surfaces[surface_number], len(scan.hits)
    sigma = math.hypot(sensor.noise, sensor.smooth_error)
    tests = cast_rays(scan, surface, pose, sensor, variants.model_sigma)
    outcomes = np.bincount(tests.outcomes[:hits], minlength=4)
    odd = anomalies.disagreeing(scan, tests, surface, pose, variants, sensor)
    margin = 2 * scan.pitch + assume.OFF_DEVIATIONS * sigma
    paid_for = anomalies.hits_paid_for(odd.found, tests, hits, shape, margin)

    # Within a cell, a hit that does not agree counts as just too far off to, unless
    # an anomaly has paid for it.
    cells = pool(tests, hits, shape.bounds)
    filled, limit = np.count_nonzero(cells.counts), math.hypot(sigma, variants.model_sigma)
    squares = cells.scatter[MEASURED, MEASURED]
    squares += (hits - outcomes[AGREES] - paid_for) * (assume.OFF_DEVIATIONS * limit) ** 2
    variance = squares / (hits - filled) + (known.tolerance / 4) ** 2
    per_cell = np.interp((sensor.noise / sigma) ** 2, (0, 1), assume.RAYS_PER_CELL)
    independent = min(float(per_cell) * len(cells.counts), hits / 2)
    weight = independent / (hits * variance)
    # Only a surface built from scans has bumps of its own, which excuse some of that scatter.
    usual = limit if surface.is_partial else math.hypot(sigma, known.tolerance / 2)
    base = variants.log_poses - independent / 2 * math.log(variance / usual**2)
    base += weight * cells.scatter[MEASURED, MEASURED] / 2
    cell_size = scan.pitch * math.sqrt(hits / len(cells.counts))
    base += filled * (math.log(math.hypot(assume.ROUGHNESS * cell_size, usual)) + 0.5)

    waviness = 2 * assume.WAVINESS * variants.model_sigma
    levels = error_levels(scan, sensor, len(cells.counts), waviness, variants.least)
    outline = compare_outline(scan, surface, pose, shape.bounds, sensor, variants.model_sigma)
    fit = integrate(cells, weight, sensor.noise, levels, outline, variants)

    features = np.where(tests.outcomes == AGREES, surface.feature_of[tests.triangles], -1)[:hits]
    odd += anomalies.offset_features(scan, tests, features, shape, variants, sensor)
    odd += anomalies.gaps(outline, surface, variants)
    untaught = assume.UNTAUGHT * max(outcomes[UNTAUGHT] / hits - shape.misfit.share, 0)
    base -= odd.cost + untaught
    covered = coverage(scan, tests, features, surface, pose, shape, variants)
    further, local = _local_changes(odd, covered, variants)
    local += fit.nominal
    unrelated = fit.unrelated + untaught + odd.unrelated
    gross = [one for one in odd.found if one.radius and one.gain > assume.GROSS_CHANGE]
    if len(gross) == 1 and outcomes[AGREES] > hits / 2:
        # It also spoils the fit around it, as another shape would.
        local[gross[0].places] = np.maximum(local[gross[0].places], unrelated)
    logs = base + np.concatenate([[fit.nominal], fit.sizes.ravel() + further, local])
    return Match(known, surface_number, pose, logs, base + unrelated, fit, odd.found, covered)


def _local_changes(odd: Anomalies, covered: Floats, variants: Variants) -> tuple[float, Floats]:
    """What any variant gains by having further changes, and a change at each place in all."""
    ruled_out = np.log(1 - covered * (1 - assume.CHANGE_MISSED))
    further, local = 0.0, np.zeros(len(covered))
    for anomaly in odd.found:
        share = assume.FURTHER_CHANGES * variants.place_priors[anomaly.places].sum()
        as_further = float(np.logaddexp(0, anomaly.gain + math.log(min(share, 0.5))))
        further += as_further
        local[anomaly.places] = np.maximum(local[anomaly.places], anomaly.gain - as_further)
        ruled_out[anomaly.places] = 0
    return further, local + ruled_out + further
