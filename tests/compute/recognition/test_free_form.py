from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, random_rotation, rotation_about, unit
from beliefscan.compute.recognition import observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view

BRACKET, SNOWMAN, BRICK, PLATE = range(4)
SURE = 3
CORNER_ON = rotation_about(np.array([1.0, -1, 0.2]), 130)


def with_strays(scan, rng):
    throws = rng.uniform(-40, 40, len(scan.points)) * (rng.random(len(scan.points)) < 0.2)
    return replace(scan, points=scan.points + throws[:, None] * unit(scan.points))


def half_hidden(scan, _rng):
    shows = scan.points[:, 0] < np.quantile(scan.points[:, 0], 0.6)
    return replace(scan.select(shows), invalid=scan.points[~shows])


def test_each_object_is_named_and_posed(meshes, free_forms, rng):
    for at, mesh in enumerate(meshes.values()):
        for _ in range(4):
            scan = scan_view(mesh, rng, pitch=2.5)
            view = observe(scan, free_forms)
            assert view.log_ratios[at] > max(2.5, np.delete(view.log_ratios, at).max() + SURE)
            if at == BRACKET:
                placed = (scan.to_table @ view.pose.pose).apply(mesh.vertices)
                assert np.abs(placed - mesh.vertices).max() < 2


@pytest.mark.parametrize(
    "change",
    [
        with_strays,
        half_hidden,
        lambda scan, rng: scan.select(rng.permutation(len(scan.points))[:150]),
        lambda scan, rng: Scan(scan.points @ random_rotation(rng)),
        lambda scan, _: Scan(scan.points, direction=np.eye(3)[2]),
    ],
    ids=["strays", "hidden", "sparse", "unknown rays", "parallel rays"],
)
def test_harder_scans_are_named(meshes, free_forms, rng, change):
    scan = change(scan_view(meshes["bracket"], rng, noise=0.5, rotation=CORNER_ON), rng)
    ratios = observe(scan, free_forms).log_ratios
    assert ratios[BRACKET] > 3
    assert np.delete(ratios, BRACKET).max() < 0


def test_the_answer_does_not_depend_on_frame_or_order(meshes, free_forms, rng):
    scan, motion = scan_view(meshes["snowman"], rng), Pose(random_rotation(rng), np.full(3, 900.0))
    moved = scan.select(rng.permutation(len(scan.points))).moved(motion)
    here, there = (observe(one, free_forms).log_ratios[SNOWMAN] for one in (scan, moved))
    assert there == pytest.approx(here, abs=0.3)


@pytest.mark.parametrize("noise", [0.02, 1.0])
def test_strangers_pass_as_nothing(meshes, free_forms, box, rng, noise):
    bracket = meshes["bracket"]
    strangers = [
        Mesh(1.1 * bracket.vertices, bracket.faces),
        box((64, 38, 28)),
        box((40, 30, 20)),
        box((170, 150, 2)),
        DEMO_OBJECTS["cylinder"],
    ]
    for solid in strangers:
        scan = scan_view(solid, rng, pitch=2.5, noise=noise, rotation=CORNER_ON)
        assert max(observe(scan, free_forms).belief.values()) < 0.9


def test_a_part_within_its_tolerance_passes_a_fine_sensor(meshes, free_forms, rng):
    mesh = meshes["bracket"]
    made = Mesh(mesh.vertices * (1 + 0.4 / np.ptp(mesh.vertices, axis=0)), mesh.faces)
    for _ in range(3):
        assert observe(scan_view(made, rng, noise=0.02), free_forms).log_ratios[BRACKET] > SURE


def test_a_patch_of_a_plane_proves_nothing(meshes, free_forms, rng):
    scan = scan_view(meshes["plate"], rng, noise=0.2, rotation=np.eye(3))
    patch = scan.select(np.abs(scan.points[:, :2]).max(axis=1) < 10)
    view = observe(replace(patch, clear=np.empty((0, 3))), free_forms)
    assert (view.passed, view.best, view.cause) == ((), None, "too_little_data")
    assert view.log_ratios.max() < np.log(5)


def test_the_covariance_holds_the_true_pose(meshes, free_forms, rng):
    from scipy.spatial.transform import Rotation

    distances = []
    for _ in range(12):
        scan = scan_view(meshes["bracket"], rng)
        found, truth = observe(scan, free_forms).pose, scan.to_table.inverse()
        turn = Rotation.from_matrix(truth.rotation @ found.pose.rotation.T).as_rotvec(degrees=True)
        error = np.concatenate([truth.translation - found.pose.translation, turn])
        distances.append(error @ np.linalg.solve(found.covariance, error))
    assert 0.5 < np.median(distances) < 12
