"""The made-up shapes of the workloads, and how a fit is compared with the truth."""

from itertools import permutations

import numpy as np

from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.simulation import scan_view


def random_shape(rng):
    return Superellipsoid(rng.uniform(15, 45, 3), rng.uniform(0.1, 1.9, 2))


def random_view(rng, strays=0.0, **sensor):
    """A random shape as it lies in the sensor's frame, and its points."""
    shape = random_shape(rng)
    scan = scan_view(shape, rng, **sensor)
    thrown = (rng.random(len(scan.points)) < strays) * rng.uniform(-1, 1, len(scan.points))
    points = scan.points + unit(scan.points) * thrown[:, None] * shape.size.max()
    return shape.moved(scan.to_table.inverse()), points


def surface_error(truth, fit):
    """The mean radial gap over the whole true surface."""
    return float(np.abs(fit.radial_gap(truth.surface_points(400))).mean())


def squared_deviation(truth, fit):
    """The squared Mahalanobis distance from a fit to the nearest equivalent form of the truth."""
    (a, b, c), (e1, e2) = truth.size, truth.shape
    forms = [(a, b, c, e1, e2), (b, a, c, e1, e2)]
    if abs(e1 - e2) < 0.15:
        forms += [(*size, *[(e1 + e2) / 2] * 2) for size in permutations(truth.size)]
    if abs(a - b) < 0.03 * a:
        corner = (a + b) / 2 * 2 ** (0.5 - e2 / 2)
        forms.append((corner, corner, c, e1, 2 - e2))
    offsets = np.array(forms) - np.concatenate([fit.size, fit.shape])
    precision = np.linalg.inv(fit.covariance[:5, :5])
    return float(np.einsum("ni,ij,nj->n", offsets, precision, offsets).min())


def twins(size_step=1.0, exponent_step=0.1):
    """Four families of look-alikes, five steps each."""
    families = {
        "can": ((22, 22, 30, 0.1, 1.0), (0, 0, size_step, 0, 0)),
        "egg": ((20, 20, 28, 1.0, 1.0), (size_step, size_step, 0, 0, 0)),
        "brick": ((30, 18, 12, 0.1, 0.1), (0, size_step, 0, 0, 0)),
        "soap": ((32, 22, 13, 0.4, 0.4), (0, 0, 0, exponent_step, exponent_step)),
    }
    return {
        f"{name}_{step}": Superellipsoid(*np.split(np.add(first, np.multiply(change, step)), [3]))
        for name, (first, change) in families.items()
        for step in range(5)
    }
