"""The one Gaussian density: the thesis's belief, the shortlist and view classes all use it."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.simd.jit import kernel


def whiten(covariances: Floats) -> Floats:
    """For (K, D, D) covariances, lower triangles W with W C W' = I, for `log_densities`."""
    return np.ascontiguousarray(np.tril(np.linalg.inv(np.linalg.cholesky(covariances))), float)


def log_densities(values: Floats, means: Floats, whiteners: Floats) -> Floats:
    """(N, K) natural log densities of (N, D) values under K Gaussians with (K, D) means."""
    densities = np.empty((len(values), len(means)))
    arrays = [np.require(array, float, ["C", "W"]) for array in (values, means, whiteners)]
    _log_densities(arrays[0], arrays[1], arrays[2], densities)
    return densities


@kernel
def _log_densities(values: Floats, means: Floats, whiteners: Floats, densities: Floats) -> None:
    size = means.shape[1]
    for k in range(len(means)):
        peak, product = -0.5 * size * math.log(2 * math.pi), 1.0
        for i in range(size):
            product *= whiteners[k, i, i]
            if i == size - 1 or not 1e-100 < product < 1e100:
                peak, product = peak + math.log(product), 1.0
        for n in range(len(values)):
            squared = 0.0
            for i in range(size):
                deviation = 0.0
                for j in range(i + 1):
                    deviation += whiteners[k, i, j] * (values[n, j] - means[k, j])
                squared += deviation * deviation
            densities[n, k] = peak - 0.5 * squared
