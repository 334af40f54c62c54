"""Takes the search's best poses to the exact surface, and measures how well each sheet fits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.fine_icp import ROBUST, polish
from beliefscan.compute.matching.search import Found, distinct
from beliefscan.compute.matching.steps import SUMS
from beliefscan.compute.models.surface import Sheet, to_rows
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.statistics import evenly
from beliefscan.compute.simd.lanes import WIDTH

SYSTEMATIC = 0.12  # of the noise: what a sensor's errors have in common over a patch

_MOST_SHEETS = 8
_FIRST_POSES, _FINAL_POSES = 8, 3
_FIRST_HITS, _FINAL_HITS = 192, 1024
_DISTINCT = 0.06  # radii
_OUTLINE_WEIGHT = 0.5
_RUN = 8  # neighbouring hits
_CLIP = 2.5  # standard deviations
_LUMP_CLIP = 20.0  # leeways
_LEAKS = 0.005  # share of the hits that may be of something else
_UNSEEN = 10.0  # times the usual intrusion: the share that may be of a side that was never scanned


@dataclass(frozen=True, eq=False)
class Fitted:
    """One sheet in its best pose.

    Attributes:
        poses: (H, 12) distinct poses from the sight's frame to the sheet's, best first.
        losses: (H,) their mean robust squared deviations.
        gaps: (n,) signed distances of `hits` from the surface, in the best pose.
        slants: (n,) the share of the noise's variance that shows in each.
        ways: (n, 3) the directions of the gaps, in the sheet's frame.
        sums: (SUMS,) the normal equations of a further step.
        intrusion: The share of the sheet's outline that lies in empty space.
    """

    sheet: int
    poses: Floats
    losses: Floats
    hits: Floats
    gaps: Floats
    slants: Floats
    ways: Floats
    sums: Floats
    intrusion: float


def as_pose(numbers: Floats) -> Pose:
    """A kernel's twelve numbers, with the rounding errors taken out of the rotation."""
    rotation = numbers[:9].reshape(3, 3).astype(float)
    return Pose(1.5 * rotation - 0.5 * rotation @ rotation.T @ rotation, numbers[9:].astype(float))


def verify(
    sight: PreparedScan,
    sheets: Sequence[Sheet],
    errors: Floats,
    found: Sequence[Found],
    is_whole: bool,
) -> list[Fitted]:
    """Fit those that came near the best. `errors` says how far each sheet may be off, in mm.

    Unless the view `is_whole`, its outline has no say in the poses.
    """
    worst = 1.5 * found[0].costs[0] + 0.04
    first = []
    for entry in found[:_MOST_SHEETS]:
        if entry.costs[0] <= worst:
            poses = entry.poses[entry.costs <= 1.3 * entry.costs[0] + 0.04][:_FIRST_POSES]
            sheet, error = sheets[entry.sheet], errors[entry.sheet]
            first.append(fit_sheet(sight, sheet, entry.sheet, error, poses, is_whole, final=False))
    fitted = []
    for fit in first:
        near = fit.poses[fit.losses <= fit.losses[0] + 0.25]
        poses = near[distinct(near, sight.radius, _DISTINCT, _FINAL_POSES)]
        sheet, error = sheets[fit.sheet], errors[fit.sheet]
        fitted.append(fit_sheet(sight, sheet, fit.sheet, error, poses, is_whole, final=True))
    return fitted


def fit_sheet(
    sight: PreparedScan,
    sheet: Sheet,
    number: int,
    error: float,
    poses: Floats,
    is_whole: bool,
    *,
    final: bool,
) -> Fitted:
    """Polish (H, 12) float32 poses in place, on few hits unless they are `final`."""
    most = min(_FINAL_HITS if final else _FIRST_HITS, len(sight.hits) // WIDTH * WIDTH)
    hits = evenly(sight.hits, most)
    leeway = float(np.hypot(error, SYSTEMATIC * sight.noise))
    widenings = sight.radius * np.array([0.003, 0.001, 0, 0] if final else [0.03, 0.01, 0.004, 0])
    settings = np.array([sight.noise, leeway, sight.radius, is_whole * _OUTLINE_WEIGHT])
    rows = np.empty((len(poses), most // WIDTH, 5, WIDTH), np.float32)
    sums, intrusions = np.empty((len(poses), SUMS)), np.empty(len(poses))
    arrays = sheet.leaves, sheet.leaf_centers, sheet.adjacent, sheet.landmarks, sheet.gauges
    space = sight.space.pixels, sight.space.gauges
    polish(
        poses, to_rows(hits), widenings, settings, arrays, space, (rows.ravel(), sums, intrusions)
    )
    gaps, slants = rows[:, :, 0].reshape(-1, most), rows[:, :, 1].reshape(-1, most)
    losses = _loss(gaps**2 / (sight.noise**2 * slants + leeway**2)).mean(axis=1)
    losses = losses + (ROBUST if is_whole else 0.1) * intrusions
    order = losses.argsort()
    best = order[0]
    ways = rows[best, :, 2:].transpose(0, 2, 1).reshape(-1, 3)
    return Fitted(
        number,
        poses[order],
        losses[order],
        hits[:, :3],
        gaps[best],
        slants[best],
        ways,
        sums[best],
        float(intrusions[best]),
    )


def misfits(
    sight: PreparedScan, fitted: Sequence[Fitted], errors: Floats, raggedness: Floats
) -> tuple[Floats, float]:
    """(F,) mean squared gaps that noise does not explain, and the noise across the surface.

    It is what neighbouring gaps have in common, which neither noise nor strays add to. A fit that
    is worse than the closest, hit by hit, is charged the difference as well: there the noise
    cancels. `errors` and `raggedness`, the usual intrusions, are (F,) of each fit's model.
    """
    gaps, slants = np.array([f.gaps for f in fitted]), np.array([f.slants for f in fitted])
    common = sight.noise**2 * (slants + SYSTEMATIC**2) + errors.min() ** 2
    intrusions = np.array([fit.intrusion for fit in fitted])
    closest = (_loss(gaps**2 / common).mean(axis=1) + ROBUST * intrusions).argmin()
    steps = np.diff(gaps) ** 2 / (slants[:, 1:] + slants[:, :-1])
    middle, median_of_chi_squared = steps.shape[1] // 2, 0.455
    jitters = np.partition(steps, middle)[:, middle] / median_of_chi_squared
    noise = min(jitters[closest], (1.3 * sight.noise) ** 2)

    leeways = (errors**2 + SYSTEMATIC**2 * noise)[:, None]
    variances = noise * slants + leeways
    deviations, scales = gaps / np.sqrt(variances), 1 / (1 / variances).mean(axis=1)
    far = (np.abs(deviations) > 3).astype(float)
    shared = _shared(deviations.clip(-_CLIP, _CLIP)) + 6 * _shared(far - far.mean(axis=1)[:, None])
    slant = float(slants[closest].mean())
    own = np.maximum(scales * shared, _lumps(gaps * far, leeways, _LEAKS + _UNSEEN * raggedness))
    own += slant * (jitters[closest] - noise)
    worse = _loss(deviations**2) - _loss(gaps[closest] ** 2 / (noise * slants[closest] + leeways))
    # With no rays to say which side faces the sensor, a thin wall soaks up noise between its sides.
    paired = own[closest] + scales * worse.mean(axis=1) * (1.0 if sight.has_rays else 0.3)
    return np.maximum(own, paired), float(np.sqrt(noise * slant))


def _loss(squared: Floats) -> Floats:
    """Geman and McClure's, which the fine kernel minimises."""
    return squared / (1 + squared / (2 * ROBUST))


def _lumps(far_gaps: Floats, leeways: Floats, forgiven: Floats) -> Floats:
    """For each row, the misfit of runs that lie far off nearly whole, which strays never do.

    Clipped deviations alone would let a precise sensor miss by centimetres and hardly notice.
    The worst share of the runs is `forgiven`.
    """
    runs = np.sort(far_gaps.reshape(len(far_gaps), -1, _RUN) ** 2)[..., 2]
    runs = np.sort(np.minimum(runs, _LUMP_CLIP**2 * leeways))
    counts = np.linspace(1, 0, runs.shape[1]) > forgiven[:, None]
    lumps: Floats = (runs * counts).mean(axis=1) / 4
    return lumps


def _shared(values: Floats) -> Floats:
    """The mean product of different values within runs, for each row."""
    sums = values.reshape(len(values), -1, _RUN).sum(axis=2)
    products = (sums**2).sum(axis=1) - (values**2).sum(axis=1)
    means: Floats = products / (values.shape[1] * (_RUN - 1))
    return means
