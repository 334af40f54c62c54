"""How a scan's sensor errs: as stated, or else as the scan and its best match show."""

import math
from functools import lru_cache

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.linear_model import Levels
from beliefscan.compute.recognition.rays import AGREES, GAIN, RESIDUAL, RayTests, cast_rays
from beliefscan.compute.recognition.variants import ANY_SIZE, AS_MADE, DISTORTED, NEAR_DOUBLE
from beliefscan.compute.scans.prepared import LEAST_NOISE, PreparedScan
from beliefscan.compute.scans.sensor_model import USUAL_MAX_SLANT, SensorModel
from beliefscan.compute.simd.tables import evenly

_GROUP, _FEWEST_IN_GROUP, _SQUARES = 16, 12, 16
_MEDIAN_CHI_SQUARED = 0.455
_STEEPEST = 0.02  # share of the hits
_SLANT_MARGIN, _GRAZING = 4.0, 80.0  # degrees; beyond the latter, faces slip between the rays
_TWIST = 1.3  # a ripple, over the twist that it makes
_STRAY = 7.0  # median offsets
_EVEN_SHARE = 0.1
_SCALES = 2.0  # a smooth error in all, over that at one scale


def estimate_sensor(scan: PreparedScan, surface: Surface, pose: Floats) -> SensorModel:
    """From how the hits scatter about a surface that fits them, by medians over small groups."""
    if scan.scan.sensor:
        return scan.scan.sensor
    hits = len(scan.hits)
    squares = min(2 ** max(int(math.log2(hits / (4 * _FEWEST_IN_GROUP))), 0), 2 * _SQUARES)
    firsts = (
        evenly(np.arange(4 * squares).reshape(-1, 4), _SQUARES).reshape(-1, 1)
        * hits
        // (4 * squares)
    )
    size = min(hits // (4 * squares), _GROUP)
    chosen = (firsts + np.arange(size) * (hits // (4 * squares)) // size).ravel()
    tests = cast_rays(scan, surface, pose, SensorModel(scan.radius, 0.0), 0.0, chosen)
    residuals = (tests.table[:, RESIDUAL] / tests.table[:, GAIN]).reshape(-1, size)
    offsets = np.abs(residuals - np.sort(residuals, axis=1)[:, size // 2, None])
    is_sound = offsets <= _STRAY * _middle(offsets.ravel())
    counts = is_sound.sum(axis=1)
    means = np.vecdot(residuals, is_sound) / counts
    scatters = np.vecdot(residuals**2, is_sound) / counts - means**2
    # Along the ray the noise is a little more than in these units, which allow for some sideways.
    noise = max(min(1.15 * math.sqrt(max(_middle(scatters), 0)), scan.noise), LEAST_NOISE)

    def beyond_noise(values: Floats) -> float:
        return math.sqrt(max(_middle(values**2) / _MEDIAN_CHI_SQUARED - noise**2 / size, 0))

    most_noise = max(noise, scan.scan.noise or 0)
    smooth_error, plain = beyond_noise(means), _SCALES * _plain_limit(most_noise)
    if smooth_error > plain:
        places = scan.hits[chosen, :2].reshape(-1, 4, size, 2).sum(axis=2) / size
        ripple = min(_TWIST * beyond_noise(_twists(places, means.reshape(-1, 4))), scan.ripple)
        shown = assume.SMOOTH_PER_RIPPLE * (ripple - assume.LEAST_RIPPLE * noise)
        # The further a misfit outgrows what the sensor could do, the less of it is the sensor's.
        smooth_error = min(smooth_error, max(shown, plain**2 / smooth_error))
    return SensorModel(noise, min(smooth_error, _SCALES * _largest(most_noise)), _max_slant(tests))


def _twists(places: Floats, values: Floats) -> Floats:
    """What a plane through each four values, at (S, 4, 2) places, leaves: one unit contrast."""
    after, across, before = (places[:, np.roll(np.arange(4), -k)] for k in (1, 2, 3))
    first, second = across - after, before - after
    areas = (first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]) * (1, -1, 1, -1)
    twists: Floats = np.vecdot(areas, values) / np.sqrt(np.vecdot(areas, areas) + 1e-12)
    return twists


def _max_slant(tests: RayTests) -> float:
    """A sensor that has read steep faces is sure to read those that are a little less so."""
    gains = np.sort(np.append(tests.table[tests.outcomes == AGREES, GAIN], 1))
    sideways = assume.SIDEWAYS_ERROR**2
    squared = (gains[int(_STEEPEST * len(gains))] ** 2 - sideways) / (1 - sideways)
    steepest = math.degrees(math.acos(math.sqrt(min(max(squared, 0), 1))))
    return min(max(steepest - _SLANT_MARGIN, USUAL_MAX_SLANT), _GRAZING)


def _plain_limit(noise: float) -> float:
    """The most smooth error, at one scale, that a sensor has which shows no ripples."""
    return max(
        assume.PLAIN_ERROR * noise, min(assume.SMOOTH_ERRORS[-1] * noise, assume.SMALL_ERROR)
    )


def _largest(noise: float) -> float:
    return max(assume.SMOOTH_ERRORS[-2] * noise, _plain_limit(noise))


def error_levels(
    scan: PreparedScan, sensor: SensorModel, cells: int, waviness: float, least: float
) -> Levels:
    """The hypotheses of a scan's errors at each scale, for a model and its least variant."""
    noise = max(sensor.noise, scan.scan.noise or 0)  # a noise that was stated may be all smooth
    cell_size = scan.pitch * math.sqrt(len(scan.hits) / cells)
    return _levels(sensor, bool(scan.scan.sensor), noise, cell_size, cells, waviness, least)


@lru_cache(maxsize=64)
def _levels(
    sensor: SensorModel,
    is_stated: bool,
    noise: float,
    cell_size: float,
    cells: int,
    waviness: float,
    least: float,
) -> Levels:
    sizes = cell_size * np.sqrt(2.0 ** np.arange(cells.bit_length()))
    spectrum = sizes**2 / (sizes**2 + assume.SMOOTH_LENGTH**2)
    limit = min(max(_plain_limit(noise), 0.75 * sensor.smooth_error), _largest(noise))
    errors = np.minimum(noise * assume.SMOOTH_ERRORS, limit)
    errors = errors[: np.count_nonzero(errors < limit) + 1]
    log_priors = np.log(assume.SMOOTH_ERROR_PRIORS[: len(errors)])
    if is_stated:
        spread = np.linspace(-2.5, 2.5, 6)
        errors = sensor.smooth_error / _SCALES * np.exp(assume.STATED_ERROR_SPREAD * spread)
        log_priors = -(spread**2) / 2 - np.logaddexp.reduce(-(spread**2) / 2)
    own = np.outer(errors**2, spectrum) + waviness**2
    level = min(int(np.searchsorted(errors, sensor.smooth_error / _SCALES)), len(own) - 1)
    low, usual = max(level - 3, 0), min(level, 5)
    # A shape departs from another by more the larger the scale, unless they are quite unlike.
    growing = np.outer(least * assume.GROWING_DEPARTURES, sizes / sizes[-1]) ** 2
    even = (least * assume.EVEN_DEPARTURES[:, None]) ** 2 * spectrum
    unrelated = [
        (own[low] + growing, log_priors[low], NEAR_DOUBLE),
        (own[usual] + growing[1:], log_priors[usual], NEAR_DOUBLE),
        (own[low] + even, math.log(_EVEN_SHARE), ANY_SIZE),
        (own[[low, usual]], log_priors[[low, usual]], ANY_SIZE),
        (own[low] + growing[1::2], log_priors[low], ANY_SIZE),
    ]
    # Only an error that outweighs the part's own tolerance can be told to distort.
    distorted = np.arange(len(own))[assume.DISTORTING_LEVELS]
    distorted = distorted[(errors[distorted] > waviness) & (np.abs(distorted - level) < 3)]
    odds = math.log(assume.DISTORTING / (1 - assume.DISTORTING))
    groups = [(own, log_priors, AS_MADE), (own[distorted], log_priors[distorted] + odds, DISTORTED)]
    groups += [(rows, logs - math.log(2), kind) for rows, logs, kind in unrelated]
    distortion = assume.DISTORTION * max(sensor.smooth_error, sensor.noise / 2.5)
    if not is_stated and sensor.smooth_error <= _SCALES * _plain_limit(noise):
        distortion = min(distortion, assume.PLAIN_DISTORTION)
    return Levels(
        np.concatenate([rows for rows, _, _ in groups]),
        np.concatenate([np.broadcast_to(logs, len(rows)) for rows, logs, _ in groups]),
        np.repeat([kind for _, _, kind in groups], [len(rows) for rows, _, _ in groups]),
        distortion if len(distorted) else 0.0,
    )


def _middle(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2])
