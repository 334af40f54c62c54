"""The one likelihood: how well a posed object, or a variant of it, explains every ray of a scan."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import anomalies
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.anomalies import Anomalies, Anomaly
from beliefscan.compute.recognition.belief import promise_of
from beliefscan.compute.recognition.cells import Cells, pool
from beliefscan.compute.recognition.coverage import coverage
from beliefscan.compute.recognition.faces import faces_in_view, offset_faces
from beliefscan.compute.recognition.holes import rays_at_mouths, with_closed_holes
from beliefscan.compute.recognition.linear_model import LinearFit, integrate
from beliefscan.compute.recognition.outline import compare_outline
from beliefscan.compute.recognition.rays import (
    AGREES,
    GAIN,
    RESIDUAL,
    UNTAUGHT,
    RayTests,
    cast_rays,
)
from beliefscan.compute.recognition.sensor_errors import error_levels
from beliefscan.compute.recognition.variants import POSE_SHIFT, Variants, variants_of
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
        agreeing: The share of the hits that agree.
    """

    known: KnownObject
    surface: int
    tested: Floats
    log_likelihoods: Floats
    unrelated: float
    fit: LinearFit
    anomalies: list[Anomaly]
    coverage: Floats
    agreeing: float

    @property
    def nominal(self) -> float:
        return float(self.log_likelihoods[0])

    @cached_property
    def promise(self) -> float:
        return promise_of(self.log_likelihoods)

    @property
    def shift_variances(self) -> Floats:
        """(3,) of its place in mm^2, from the firmest direction to the loosest."""
        return np.linalg.eigvalsh(self.fit.covariance[:3, :3])

    @property
    def is_adrift(self) -> bool:
        """Whether the rays leave it free to slide in two directions, as a patch of a plane does."""
        return bool(self.shift_variances[1] > (POSE_SHIFT * self.known.shape.diameter / 2) ** 2)

    @cached_property
    def pose(self) -> Pose:
        """From the model's frame to the prepared scan's."""
        return Pose.unpack(self.tested).inverse() @ Pose.of_step(self.fit.correction)


def judge(
    scan: PreparedScan, sensor: SensorModel, known: KnownObject, surface_number: int, pose: Floats
) -> Match:
    shape, variants = known.shape, variants_of(known)
    surface, hits = shape.surfaces[surface_number], len(scan.hits)
    tests = cast_rays(scan, surface, pose, sensor, variants.model_sigma)
    outcomes = np.bincount(tests.outcomes[:hits], minlength=4)
    mouths = rays_at_mouths(scan, surface, pose, variants, sensor)
    outline = compare_outline(scan, surface, pose, shape.bounds, sensor, variants.model_sigma)
    odd = anomalies.disagreeing(scan, tests, surface, pose, variants, sensor)
    odd = with_closed_holes(odd, mouths, scan, variants, sensor)
    odd += anomalies.gaps(outline, surface, variants)

    faces = faces_in_view(scan, tests, surface, variants, sensor.sigma)
    cells = pool(tests, faces.columns, faces.motions, shape.bounds)
    base, weight = _within_cells(scan, sensor, known, surface, tests, cells, odd)
    waviness = 2 * assume.WAVINESS * variants.model_sigma
    levels = error_levels(scan, sensor, len(cells.counts), waviness, variants.least)
    fit = integrate(cells, weight, sensor.noise, faces.errors, levels, outline, variants)
    untaught = assume.UNTAUGHT * max(outcomes[UNTAUGHT] / hits - shape.misfit.share, 0)
    base += variants.log_poses - odd.cost - untaught
    unrelated = fit.unrelated + untaught + odd.unrelated

    covered = coverage(scan, tests, surface, mouths, shape, variants, sensor.sigma)
    further, local = _local_changes(odd, covered, variants)
    offset = offset_faces(faces, fit, tests, variants, scan.pitch)
    for one in offset:
        local[one.places] = np.maximum(local[one.places], further + one.gain)
    local += fit.nominal
    gross = [one for one in odd.found if len(one.rays) and one.gain > assume.GROSS_CHANGE]
    if len(gross) == 1 and outcomes[AGREES] > hits / 2:
        # It also spoils the fit around it, as another shape would.
        local[gross[0].places] = np.maximum(local[gross[0].places], unrelated)
    logs = base + np.concatenate([[fit.nominal], fit.sizes.ravel() + further, local])
    # A change of size moves faces too. It is then the better account of them.
    resized = max(fit.sizes.max() - fit.nominal - math.log(len(variants.offsets)), 0)
    found = odd.found + [one for one in offset if one.gain > resized]
    agreeing = float(outcomes[AGREES] / hits)
    return Match(known, surface_number, pose, logs, base + unrelated, fit, found, covered, agreeing)


def _within_cells(
    scan: PreparedScan,
    sensor: SensorModel,
    known: KnownObject,
    surface: Surface,
    tests: RayTests,
    cells: Cells,
    odd: Anomalies,
) -> tuple[float, float]:
    """The log likelihood of the scatter within cells, less what the linear model will charge for
    it; and the precision that it is to charge at."""
    hits, filled = len(scan.hits), np.count_nonzero(cells.counts)
    sigma = sensor.sigma
    limit = math.hypot(sigma, variants_of(known).model_sigma)
    # A hit that does not agree counts as at most just too far off to. An anomaly at a
    # feature has paid for those there that are off its way, and they count as any hit does.
    rows = tests.table
    charges = np.minimum(
        (rows[:, RESIDUAL] / rows[:, GAIN] / limit) ** 2 + 1, assume.OFF_DEVIATIONS**2
    )
    features = surface.feature_of[tests.triangles]
    for one in odd.found:
        if one.has_rays_at_feature:
            main = np.bincount(features[one.rays] + 1).argmax() - 1
            is_paid = (features == main) & (main >= 0) & (rows[:, RESIDUAL] * one.depth > 0)
            is_paid[one.rays] = True
            charges[is_paid] = (sensor.noise / limit) ** 2
    least = cells.least_squares(scan.radius)
    squares = least + limit**2 * charges[:hits] @ (tests.outcomes[:hits] != AGREES)
    variance = squares / (hits - filled) + (known.tolerance / 2) ** 2
    per_cell = np.interp((sensor.noise / sigma) ** 2, (0, 1), assume.RAYS_PER_CELL)
    independent = min(float(per_cell) * len(cells.counts), hits / 2)
    weight = independent / (hits * variance)
    # Only a surface built from scans has bumps of its own, which excuse some of that scatter.
    usual = limit if surface.is_partial else math.hypot(sigma, known.tolerance / 2)
    cell_size = scan.pitch * math.sqrt(hits / len(cells.counts))
    each_cell = math.log(math.hypot(assume.ROUGHNESS * cell_size, usual)) + 0.5
    scatter = weight * least / 2 - independent / 2 * math.log(variance / usual**2)
    return scatter + filled * each_cell, weight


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
