"""The odds that a patch of wrong readings shows a change in the part, and no sensor's artifact."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.scans.sensor_model import SensorModel

_DEEPEST = 20.0  # deviations; a ray that is further off is no more severe
_USUAL = 2.0  # deviations, which any ray may be off
_PATCHES_TOUCHED = 3.0  # by the least change


def excess(depths: Floats, sigma: float) -> Floats:
    """The mm by which rays that are `depths` off count toward an anomaly's volume."""
    return np.minimum(depths, _DEEPEST * sigma) - _USUAL * sigma


def ray_area(pitch: float) -> float:
    """The mm^2 that one ray speaks for."""
    return min(pitch, assume.NARROWEST_VARIANT) ** 2


def severities(excesses: Floats, sigma: float, pitch: float) -> Floats:
    """From each anomaly's summed `excess`: its volume, in that of the least that would show."""
    least = sigma * max(assume.OFF_DEVIATIONS * sigma, pitch) ** 2
    return np.maximum(excesses, 0) * ray_area(pitch) / least + 1


def surprises(severities: Floats, population: Floats, smoothness: float) -> Floats:
    """The log odds of changes so severe over artifacts, in a scan that shows this population.

    `smoothness` is the smooth error's share of the variance.
    """
    tail, weight = assume.ARTIFACT_TAIL, min((len(population) / assume.MANY_ARTIFACTS) ** 4, 1)
    others = np.sort(population)[-4 * assume.MANY_ARTIFACTS :]
    ratios = others / severities[:, None]
    like = np.where(ratios == 1, 0, np.minimum(ratios, 1) ** assume.PRONE_TAIL).sum(axis=1)
    rates = tail * (assume.ARTIFACTS * severities**-tail + weight * like)
    rates += assume.SMOOTH_PEAKS * smoothness / severities**2
    odds: Floats = -np.log(assume.CHANGE_SEVERITIES * rates)
    return odds


def coincidence(share: float) -> float:
    """The log odds against an artifact's falling just where a change is said to be.

    It covers that share of the surface.
    """
    return -math.log(min(_PATCHES_TOUCHED * (share + 1 / PATCHES), 1))


def over_peaks(depths: Floats, sensor: SensorModel, model_sigma: float) -> Floats:
    """The log odds against a smooth error's peaks being so many mm deep in the mean.

    A small scan's pose takes up much of that error, so it may be larger than it seemed.
    """
    smooth = max(sensor.smooth_error, min(sensor.noise, assume.SMALL_ERROR))
    # The rays of an anomaly are those that their noise also put further off.
    deviations = (depths - sensor.noise / 2) / math.hypot(smooth, 2 * model_sigma)
    odds: Floats = np.maximum(deviations, 0) ** 2 / 2
    return odds
