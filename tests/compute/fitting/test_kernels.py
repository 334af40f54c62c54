"""The fitting kernels against plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from beliefscan.compute.fitting.fit import fit_of_row, solve
from beliefscan.compute.fitting.layout import NOISE, STRAYS
from beliefscan.compute.fitting.problem import Problem, best_of
from beliefscan.compute.fitting.starts import SEARCH_FORMS
from beliefscan.compute.fitting.uncertainty import correlation, invert_all
from beliefscan.compute.geometry.pose import Pose, random_rotation, rotation_about
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.scans.sampling import sample_scan
from beliefscan.compute.simd.gaussians import log_densities, whiten
from beliefscan.compute.simulation import cast, scan_view


def row_of(shape, noise):
    row = np.zeros(78, np.float32)
    row[:19] = np.hstack(
        [shape.center, shape.rotation.ravel(), shape.size, shape.shape, shape.taper]
    )
    row[NOISE], row[STRAYS] = noise, 1e-9
    return row


def changed(shape, step):
    """A step in the Jacobian's columns: shift and turn in the body's frame, then the rest."""
    shift, turn, size, exponents, taper = np.split(step, [3, 6, 9, 11])
    spin = rotation_about(turn, np.degrees(turn.sum())) if turn.any() else np.eye(3)
    return Superellipsoid(
        shape.size + size,
        shape.shape + exponents,
        shape.rotation @ spin,
        shape.center + shape.rotation @ shift,
        shape.taper + taper,
    )


def own_problem(seed, taper=0.0):
    """A noise-free view, and the truth in its sample's own frame and units."""
    rng = np.random.default_rng(seed)
    truth = Superellipsoid(
        rng.uniform(15, 45, 3), rng.uniform(0.4, 1.4, 2), taper=np.full(2, taper)
    )
    scan = scan_view(truth, rng, noise=0)
    sample = sample_scan(scan)
    own = truth.moved(sample.frame.inverse() @ scan.to_table.inverse())
    return Problem(sample), replace(
        own, size=own.size / sample.scale, center=own.center / sample.scale
    )


def full(lower, count):
    lower = np.tril(lower[:count, :count]).astype(float)
    return lower + np.tril(lower, -1).T


@pytest.mark.parametrize(("seed", "taper"), [(0, 0), (1, 0), (2, 0), (3, 0.3), (4, -0.2)])
def test_hessian_of_hits_matches_finite_differences(seed, taper):
    problem, truth = own_problem(seed, taper)
    points, unknowns = problem.sample.rays[:, :3].astype(float), 13 if taper else 11
    slope = [(truth.gauge(points + 1e-6 * axis) - truth.gauge(points)) / 1e-6 for axis in np.eye(3)]
    columns = [
        changed(truth, 1e-6 * step).gauge(points) - truth.gauge(points) for step in np.eye(13)
    ]
    jacobian = np.array(columns)[:unknowns] / 1e-6 / np.linalg.norm(slope, axis=0) / 0.05

    bare = problem.without_outline()
    found = full(bare.assess(row_of(truth, 0.05), unknowns, blur=1.0).hessians[0], unknowns)

    expected = jacobian @ jacobian.T
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    np.testing.assert_allclose(found / scale, expected / scale, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_residuals_are_ranges_beyond_the_surface(seed):
    problem, truth = own_problem(seed)
    rays = problem.sample.rays
    _, normals = cast(truth, rays[:, :3] - rays[:, 3:], rays[:, 3:])
    facing = np.vecdot(normals, rays[:, 3:]) < -0.7
    noise = np.random.default_rng(seed).normal(0, 0.03, len(rays))
    rays[:, :3] += noise[:, None] * rays[:, 3:]

    residuals = problem.assess(row_of(truth, 0.03), 11).residuals[0, : len(rays)]

    np.testing.assert_allclose(residuals[facing] * 0.03, -noise[facing], rtol=0.03, atol=1e-3)


@pytest.mark.parametrize(("seed", "taper"), [(0, 0), (1, 0), (2, 0.3)])
def test_outline_residuals_match_the_extreme_vertices(seed, taper):
    problem, truth = own_problem(seed, taper)
    planes = problem.planes
    expected = (truth.mesh(96).vertices @ planes[:, :3].T).max(axis=0) - planes[:, 3]
    found = problem.assess(row_of(truth, 0.05), 13 if taper else 11).residuals[0, -len(planes) :]
    np.testing.assert_allclose(found / planes[:, 4], expected, atol=0.005)


def test_lane_groups_agree():
    problem, truth = own_problem(0)
    start = row_of(changed(truth, np.full(13, 0.02) * (np.arange(13) < 11)), 0.1)
    tables = [
        problem.improve(np.tile(start, (3, 1)), (group, 101, 32, 2, 2, 0.0, 0.0))
        for group in (1, 4, 16)
    ]
    np.testing.assert_allclose(np.vstack(tables), np.tile(tables[0][0], (9, 1)), 1e-3, 1e-3)


def test_posterior_is_the_inverse_of_hessian_plus_prior():
    rng = np.random.default_rng(0)
    solution = solve(scan_view(Superellipsoid(np.array([20.0, 30, 40]), np.array([0.5, 1.4])), rng))
    minima = solution.problem.assess(solution.row, 11)
    prior = np.diag([0.05] * 3 + [2.546] * 3 + [2.0] * 5)
    precision = full(minima.hessians[0], 11) + prior
    covariances, log_determinants = invert_all(minima.table, minima.hessians)
    np.testing.assert_allclose(covariances[0], np.linalg.inv(precision), rtol=1e-4, atol=1e-12)
    assert log_determinants[0] == pytest.approx(np.linalg.slogdet(precision)[1])


def test_forms_of_a_cube_have_its_surface():
    cube = Superellipsoid(np.ones(3), np.full(2, 0.05), random_rotation(np.random.default_rng(0)))
    sample = own_problem(0)[0].sample
    exact = [form for form in SEARCH_FORMS if not form[0] or form[1] == 2]
    fits = [
        fit_of_row(sample, row, np.eye(11))
        for row in best_of(row_of(cube, 1)[None], 1, np.array(exact))
    ]
    assert sum(fit.shape[1] > 1.9 for fit in fits) == 3
    for fit in fits:
        assert np.abs(fit.gauge(fits[0].surface_points(200)) - 1).max() < 0.03


def test_correlation_counts_repeated_residuals_once():
    white = np.random.default_rng(0).normal(size=4096).astype(np.float32)
    assert correlation(white, white.copy()) == (1, 0)
    redundancy, shared = correlation(white[:512].repeat(8), white.copy())
    assert redundancy == pytest.approx(8, rel=0.4)
    assert shared == pytest.approx(1, rel=0.2)


def test_sample_is_the_scan_in_its_principal_frame():
    scan = scan_view(
        own_problem(1)[1], np.random.default_rng(0), distance=20, pitch=0.1, noise=0.02
    )
    sample = sample_scan(scan.moved(Pose(translation=np.array([5.0, 6, 7]))))
    restored = sample.frame.apply(sample.rays[:, :3] * sample.scale) - [5, 6, 7]
    np.testing.assert_allclose(restored, scan.points[sample.chosen], atol=1e-5)
    np.testing.assert_allclose(
        sample.frame.rotate(sample.rays[:, 3:]), scan.rays_to(restored), atol=1e-5
    )
    assert abs(np.corrcoef(sample.rays[:, :2].T)[0, 1]) < 0.1
    assert np.median(np.linalg.norm(np.diff(restored, axis=0), axis=1)) < 0.2


def test_gaussian_densities_match_scipy():
    rng = np.random.default_rng(0)
    values, means, roots = (
        rng.normal(size=(7, 5)),
        rng.normal(size=(3, 5)),
        rng.normal(size=(3, 5, 9)),
    )
    covariances = roots @ roots.mT
    expected = [
        multivariate_normal(*one).logpdf(values) for one in zip(means, covariances, strict=True)
    ]
    np.testing.assert_allclose(log_densities(values, means, whiten(covariances)).T, expected)
