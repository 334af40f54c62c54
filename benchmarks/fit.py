"""The fit beside its peers: speed, accuracy, honesty of its covariance, and large clouds."""

import os
import subprocess
import sys

import numpy as np
from scipy.stats import chi2

from beliefscan.compute import fit_superellipsoid
from benchmarks.peers import ems_fit, has_ems, scipy_fit
from benchmarks.report import Row, coverage, rate, timed
from benchmarks.shapes import random_shape, random_view, squared_deviation, surface_error

_PEER_TRIALS = 300
_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}


def run(options):
    rng = options.rng()
    views = [random_view(rng) for _ in range(options.trials(2000))]
    fits, errors, seconds = _measure(fit_superellipsoid, views)
    median = np.median(errors)
    rows = [
        Row("time", f"{seconds * 1e3:.3f} ms"),
        Row("median error", f"{median:.3f} mm", "0.22 mm", median <= 0.22),
        rate("under 1 mm", errors < 1, 0.88),
        coverage("95% region holds the truth", _covered(views, fits)),
    ]
    peers = {"SciPy least_squares": scipy_fit} | ({"EMS": ems_fit} if has_ems() else {})
    for name, fit in peers.items():
        _, theirs, their_seconds = _measure(fit, views[: options.trials(_PEER_TRIALS)])
        accuracy = f"{np.median(theirs):.2f} mm median, {np.mean(theirs < 1):.0%} under 1 mm"
        ratio, is_goal = their_seconds / seconds, name == "EMS"
        rows += [
            Row(name, f"{their_seconds * 1e3:.1f} ms, {accuracy}"),
            Row(f"speed against {name}", f"{ratio:.0f}x", *(("100x", ratio >= 100) * is_goal)),
        ]
    if "avx512f" in subprocess.getoutput("grep -m1 flags /proc/cpuinfo"):
        command = [sys.executable, "-m", "benchmarks.fit"]
        narrow = float(subprocess.check_output(command, env=os.environ | _AVX2))
        against = f"{their_seconds / narrow:.0f}x {name}"
        rows.append(Row("time with AVX2 only", f"{narrow * 1e3:.3f} ms, {against}"))

    strays = [random_view(rng, strays=0.2) for _ in range(options.trials(2000))]
    rows.append(rate("with strays, under 1 mm", _measure(fit_superellipsoid, strays)[1] < 1, 0.75))
    for noise in (0.01, 3.0):
        views = [random_view(rng, noise=noise) for _ in range(options.trials(2000))]
        fits, errors, _ = _measure(fit_superellipsoid, views)
        result = f"{np.median(errors):.3f} mm median, {np.mean(errors < 1):.1%} under 1 mm"
        covered = np.mean(_covered(views, fits))
        rows.append(Row(f"at {noise} mm noise", f"{result}, {covered:.1%} covered"))
    for count in (30, 10_000, 200_000, 2_000_000):
        cloud = random_shape(rng).surface_points(count) + rng.normal(0, 0.1, (count, 3))
        seconds = timed(fit_superellipsoid, [cloud] * 3)[1]
        rows.append(Row(f"whole surface, {count:,} points", f"{seconds * 1e3:.2f} ms"))
    return rows


def _measure(fit, views):
    fits, seconds = timed(fit, [points for _, points in views])
    errors = [surface_error(truth, one) for (truth, _), one in zip(views, fits, strict=True)]
    return fits, np.array(errors), seconds


def _covered(views, fits):
    limit = chi2.ppf(0.95, 5)
    return [squared_deviation(view[0], fit) < limit for view, fit in zip(views, fits, strict=True)]


if __name__ == "__main__":
    generator = np.random.default_rng()
    print(timed(fit_superellipsoid, [random_view(generator)[1] for _ in range(1000)])[1])
