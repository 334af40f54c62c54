import numpy as np
import pytest

from beliefscan.compute.geometry.pose import random_rotation, unit
from beliefscan.compute.scans.local_surface import GROUP, fit_groups

PITCH, NOISE = 1.5, 0.05


def curved_patches(rng, count):
    grid = PITCH * (np.indices((4, 4)).reshape(2, -1).T - 1.5)
    x, y = (grid + rng.normal(0, 0.05, (count, GROUP, 2))).T
    a, b, c, d = rng.normal(0, [0.4, 0.4, 0.03, 0.03], (count, 4)).T
    z = a * x + b * y + c * x * x + d * x * y + rng.normal(0, NOISE, x.shape)
    return np.array([x, y, z]).T + rng.uniform(-50, 50, (count, 1, 3))


def quadric_fit(group, axes):
    u, v, height = axes @ (group - group.mean(axis=0)).T
    terms = np.column_stack([np.ones(GROUP), u, v, u * u, u * v, v * v])
    solution, [squares], *_ = np.linalg.lstsq(terms, height)
    return unit(np.array([*-solution[1:3], 1]) @ axes), np.sqrt(squares / (GROUP - 6))


@pytest.mark.parametrize("has_rays", [True, False])
def test_groups_match_least_squares(has_rays):
    rng = np.random.default_rng(0)
    groups = curved_patches(rng, 37) @ (np.eye(3) if has_rays else random_rotation(rng))
    found = fit_groups(groups, has_rays)
    np.testing.assert_allclose(found.centers, groups.mean(axis=1), atol=1e-4)
    for group, normal, scatter in zip(groups, found.normals, found.scatters, strict=True):
        axes = np.diag([1, 1, -1]) if has_rays else np.linalg.svd(group - group.mean(axis=0))[2]
        expected, expected_scatter = quadric_fit(group, axes)
        side = 1 if has_rays else np.sign(normal @ expected)
        np.testing.assert_allclose(side * normal, expected, atol=1e-3)
        assert scatter == pytest.approx(expected_scatter, rel=0.01)


def test_noise_and_pitch_are_measured_on_slopes_and_curves():
    found = fit_groups(curved_patches(np.random.default_rng(0), 200), True)
    assert np.sqrt(np.mean(found.scatters**2)) == pytest.approx(NOISE, rel=0.05)
    assert found.pitches == pytest.approx(PITCH, rel=0.08)


@pytest.mark.parametrize("has_rays", [True, False])
@pytest.mark.parametrize("step", [PITCH, 0])
def test_a_row_or_a_single_place_gives_its_step_as_the_pitch(has_rays, step):
    found = fit_groups(np.outer(step * np.arange(GROUP), [0.6, 0.8, 0])[None], has_rays)
    assert all(np.isfinite(values).all() for values in found)
    assert (found.pitches[0], found.scatters[0]) == pytest.approx((step, 0), abs=0.02)
