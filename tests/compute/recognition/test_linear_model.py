"""The closed forms of `cells` and `linear_model`, against dense Gaussians over every ray."""

import numba
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from beliefscan.compute.geometry.pose import rotation_about, unit
from beliefscan.compute.recognition.cells import pool
from beliefscan.compute.recognition.displacements import (
    END,
    MEASURED,
    OFFSET,
    STRAIN,
    UNKNOWNS,
    WIDE,
    fill_row,
)
from beliefscan.compute.recognition.linear_model import Levels, integrate
from beliefscan.compute.recognition.outline import Outline
from beliefscan.compute.recognition.rays import AGREES, DISAGREES, GAIN, RESIDUAL, RayTests
from beliefscan.compute.recognition.variants import (
    ANY_SIZE,
    AS_MADE,
    DISTORTED,
    NEAR_DOUBLE,
    variants_of,
)

HITS, CELLS, NOISE = 75, 8, 0.3
CELL_OF = np.searchsorted(np.arange(1, CELLS + 1) * HITS // CELLS, np.arange(HITS), "right")
LEVELS = Levels(
    np.outer([0.02, 0.3, 0.1, 0.5, 2.0], [0.3, 0.6, 0.9, 1.0]) ** 2,
    np.log([0.5, 0.3, 0.2, 0.6, 0.4]),
    np.array([AS_MADE, AS_MADE, DISTORTED, NEAR_DOUBLE, ANY_SIZE]),
    0.8,
)
FACES, MOTIONS = np.arange(HITS) * 7 // 30 % 4 - 1, np.array([1.0, 0.5, 1.0])
NO_OUTLINE = Outline(np.zeros((1, WIDE, WIDE)), np.zeros((2, 1)), np.zeros(0, bool), 0.0)


@pytest.fixture
def brick(free_forms):
    return free_forms["brick"]


@numba.njit
def fill(row, point, normal, bounds):
    fill_row(row, point, normal, bounds, 1.0)


def rows_at(samples, bounds):
    rows = np.zeros((len(samples), WIDE))
    for row, sample in zip(rows, samples, strict=True):
        fill(row, tuple(sample[:3]), tuple(sample[3:6]), bounds)
    return rows


def made_up_tests(brick, rng, growth=0.0, empty=()):
    """Rays on a brick that is longer by `growth`, and the rows of those that agree."""
    samples = brick.shape.surfaces[0].samples[:HITS].astype(float)
    rows, gains = rows_at(samples, brick.shape.bounds), rng.uniform(0.5, 1, HITS)
    rows[:, MEASURED] = rows[:, :UNKNOWNS] @ variants_of(brick).modes[0] * growth
    rows[:, MEASURED] += samples[:, 3:] @ [0.4, -0.2, 0.1] + gains * rng.normal(0, NOISE, HITS)
    agrees = (rng.random(HITS) > 0.15) & ~np.isin(CELL_OF, empty)
    table = np.column_stack([samples, np.zeros((HITS, 2))])
    table[:, RESIDUAL], table[:, GAIN] = rows[:, MEASURED], gains
    tests = RayTests(table, np.where(agrees, AGREES, DISAGREES), np.zeros(HITS, int), ~agrees)
    return tests, (rows / gains[:, None])[agrees], CELL_OF[agrees]


def errors_between_rays(cell_of, variances):
    """Two rays share the error of each node that holds them both."""
    nodes = [cell_of >> height for height in range(len(variances))]
    shared = sum(v * (node[:, None] == node) for v, node in zip(variances, nodes, strict=True))
    return NOISE**2 * np.eye(len(cell_of)) + shared


def dense_log_likelihood(rows, errors, prior, mean=None):
    slopes = rows[:, :UNKNOWNS]
    expected = None if mean is None else slopes @ mean
    return multivariate_normal.logpdf(
        rows[:, MEASURED], expected, errors + slopes @ prior @ slopes.T
    )


def left_out(cell_of):
    """The constant that `integrate` leaves to its caller."""
    counts = np.unique_counts(cell_of).counts
    within = (len(cell_of) - len(counts)) * np.log(NOISE**2) + np.log(counts).sum()
    return -(within + len(cell_of) * np.log(2 * np.pi)) / 2


def fit_of(brick, tests, outline=NO_OUTLINE, face_error=0.0):
    cells = pool(tests, FACES, MOTIONS, brick.shape.bounds)
    return integrate(
        cells,
        NOISE**-2,
        NOISE,
        np.full(len(MOTIONS), face_error),
        LEVELS,
        outline,
        variants_of(brick),
    )


def gaussians(brick, cell_of):
    """For each level, the covariances of the rays' errors and of the displacements."""
    priors = np.linalg.inv(variants_of(brick).displacement_priors(LEVELS.distortion).precisions)
    return [
        (errors_between_rays(cell_of, variances), priors[kind])
        for variances, kind in zip(LEVELS.variances, LEVELS.kinds, strict=True)
    ]


def test_rows_give_the_motion_along_the_normal(rng):
    bounds = np.array([[-30.0, -20, -10], [30, 20, 10]])
    points = np.vstack([rng.uniform(*0.8 * bounds, (20, 3)), bounds])
    normals, unknowns = unit(rng.normal(size=points.shape)), rng.normal(0, 1e-6, UNKNOWNS)
    turn, strain = unknowns[3:STRAIN], unknowns[STRAIN:END][[[0, 5, 4], [5, 1, 3], [4, 3, 2]]]
    turned = points @ rotation_about(turn, np.degrees(np.linalg.norm(turn))).T
    motions = unknowns[:3] + turned - points + points @ strain + unknowns[OFFSET] * normals
    motions[-2:] += unknowns[END:OFFSET].reshape(2, 3) * [[-1], [1]]
    rows = rows_at(np.hstack([points, normals]), bounds)
    np.testing.assert_allclose(
        rows[:, :UNKNOWNS] @ unknowns, np.vecdot(motions, normals), atol=1e-9
    )


def test_cells_hold_the_means_and_the_scatter_of_the_rays_that_agree(brick, rng):
    tests, rows, cell_of = made_up_tests(brick, rng, empty=[2])
    cells = pool(tests, FACES, MOTIONS, brick.shape.bounds)
    members = cell_of == np.arange(CELLS)[:, None]
    means = members @ rows / np.maximum(members.sum(axis=1), 1)[:, None]
    np.testing.assert_array_equal(cells.counts, members.sum(axis=1))
    np.testing.assert_allclose(cells.means, means, atol=1e-9)
    offsets = rows - means[cell_of]
    np.testing.assert_allclose(cells.scatter, offsets.T @ offsets, atol=1e-7)


@pytest.mark.parametrize("empty", [(), (0,), (3,), (2, 3, 6), (0, 1, 2, 3)])
def test_marginal_likelihoods_match_a_dense_gaussian(brick, rng, empty):
    tests, rows, cell_of = made_up_tests(brick, rng, empty=empty)
    logs = LEVELS.log_priors + [dense_log_likelihood(rows, *g) for g in gaussians(brick, cell_of)]
    logs -= left_out(cell_of)
    fit = fit_of(brick, tests)
    assert fit.nominal == pytest.approx(logsumexp(logs[:3]), abs=1e-4)
    assert fit.unrelated == pytest.approx(logsumexp(logs[3:]), abs=1e-4)
    assert fit.level == logs[:3].argmax()


def test_no_ray_that_agrees_leaves_the_priors(brick, rng):
    fit = fit_of(brick, made_up_tests(brick, rng, empty=range(CELLS))[0])
    assert (fit.nominal, fit.unrelated, *fit.correction) == pytest.approx(np.zeros(8), abs=1e-6)
    np.testing.assert_allclose(fit.sizes, 0, atol=0.01)


@pytest.mark.parametrize("growth", [0, 2.5])
def test_sizes_match_a_dense_gaussian_about_each_change(brick, rng, growth):
    tests, rows, cell_of = made_up_tests(brick, rng, growth)
    variants, fit = variants_of(brick), fit_of(brick, tests)
    for way, step in [(0, 0), (0, 1), (0, 2), (0, 8), (2, 0), (5, 9), (13, 0), (20, 1)]:
        mode = variants.modes[way]
        spread = variants.spreads[way, step] ** 2 * np.outer(mode, mode)
        logs = [
            dense_log_likelihood(rows, errors, prior + spread, variants.changes[way, step] * mode)
            for errors, prior in gaussians(brick, cell_of)[:3]
        ]
        expected = logsumexp(LEVELS.log_priors[:3] + logs) - left_out(cell_of)
        assert fit.sizes[way, step] == pytest.approx(expected, abs=0.01)
    assert fit.estimates[0, 0] == pytest.approx(growth, abs=0.5)


def test_the_pose_is_the_posterior_of_the_likeliest_level(brick, rng):
    tests, rows, cell_of = made_up_tests(brick, rng)
    fit, slopes = fit_of(brick, tests), rows[:, :UNKNOWNS]
    errors, prior = gaussians(brick, cell_of)[fit.level]
    gain = prior @ slopes.T @ np.linalg.inv(errors + slopes @ prior @ slopes.T)
    responses = variants_of(brick).modes @ (np.eye(UNKNOWNS) - gain @ slopes).T
    np.testing.assert_allclose(fit.correction, (gain @ rows[:, MEASURED])[:6], atol=1e-6)
    np.testing.assert_allclose(fit.covariance, (prior - gain @ slopes @ prior)[:6, :6], atol=1e-6)
    np.testing.assert_allclose(fit.responses, responses[:, :6], atol=1e-6)


def test_each_reading_of_the_outline_adds_its_rows(brick, rng):
    tests, rows, cell_of = made_up_tests(brick, rng)
    edge = rng.normal(size=(5, WIDE)) * (np.arange(WIDE) <= MEASURED)
    counts, log_priors = (5, 2, 0), rng.normal([8, 4, 0], size=(2, 3))
    sums = np.array([edge[:count].T @ edge[:count] for count in counts])
    logs = np.zeros((len(LEVELS.kinds), len(counts)))
    for level, (errors, prior) in enumerate(gaussians(brick, cell_of)):
        for mode, count in enumerate(counts):
            both = np.eye(len(rows) + count)
            both[: len(rows), : len(rows)] = errors
            logs[level, mode] = dense_log_likelihood(np.vstack([rows, edge[:count]]), both, prior)
    logs += (
        LEVELS.log_priors[:, None] + np.log(2 * np.pi) / 2 * np.array(counts) - left_out(cell_of)
    )
    fit = fit_of(brick, tests, NO_OUTLINE._replace(sums=sums, log_priors=log_priors))
    assert fit.nominal == pytest.approx(logsumexp(logs[:3] + log_priors[0]), abs=1e-4)
    assert fit.unrelated == pytest.approx(logsumexp(logs[3:] + log_priors[1]), abs=1e-4)


@pytest.mark.parametrize("empty", [(), (2, 3, 6)])
def test_offsets_match_a_dense_gaussian_about_each_change_of_a_face(brick, rng, empty):
    tests, rows, cell_of = made_up_tests(brick, rng, empty=empty)
    agrees, fit = tests.outcomes == AGREES, fit_of(brick, tests)
    offsets, spreads = variants_of(brick).offset_rows.reshape(2, -1)
    for face, step in [(0, 0), (1, 3), (2, 9)]:
        motions = ((face == FACES) * MOTIONS[face] / tests.table[:, GAIN])[agrees]
        moved = rows.copy()
        moved[:, MEASURED] -= offsets[step] * motions
        unsure = spreads[step] ** 2 * np.outer(motions, motions)
        logs = [dense_log_likelihood(moved, e + unsure, p) for e, p in gaussians(brick, cell_of)]
        expected = logsumexp((LEVELS.log_priors + logs)[:3]) - left_out(cell_of)
        assert fit.offsets[face, step] == pytest.approx(expected, abs=0.01)


def test_a_face_that_may_seem_off_by_any_amount_says_nothing(brick, rng):
    fit = fit_of(brick, made_up_tests(brick, rng)[0], face_error=1e3)
    np.testing.assert_allclose(fit.offsets[: len(MOTIONS)], fit.nominal, atol=0.01)
