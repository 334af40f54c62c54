"""The programs that ours is measured against."""

import importlib.util
from functools import cache

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from benchmarks.report import timed
from benchmarks.shapes import random_view


def has_ems():
    return importlib.util.find_spec("EMS") is not None


def ems_fit(points):
    """EMS (Liu, Wu, Ruan and Chirikjian, CVPR 2022) with its defaults."""
    vars(np)["int"] = int  # EMS uses this alias, which NumPy has dropped
    found, _ = importlib.import_module("EMS.EMS_recovery").EMS_recovery(points)
    return Superellipsoid(found.scale, found.shape, found.RotM, found.translation)


def scipy_fit(points):
    """Least squares on the radial distance, from the principal axes."""

    def shape_of(x):
        return Superellipsoid(x[:3], x[3:5], Rotation.from_rotvec(x[8:]).as_matrix(), x[5:8])

    variances, axes = np.linalg.eigh(np.cov(points.T))
    turn = Rotation.from_matrix(axes * np.linalg.det(axes)).as_rotvec()
    start = np.concatenate([np.sqrt(3 * variances), [1, 1], points.mean(axis=0), turn])
    low, high = [1e-3] * 3 + [0.1] * 2 + [-np.inf] * 6, [np.inf] * 3 + [1.9] * 2 + [np.inf] * 6
    found = least_squares(
        lambda x: shape_of(x).radial_gap(points), start, bounds=(low, high), max_nfev=100
    )
    return shape_of(found.x)


@cache
def ems_seconds():
    """The mean time of one EMS fit on the `fit` workload, or None where EMS is not installed."""
    if not has_ems():
        return None
    rng = np.random.default_rng()
    return timed(ems_fit, [random_view(rng)[1] for _ in range(100)])[1]
