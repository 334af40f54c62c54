import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import (
    Pose,
    random_rotation,
    rotation_about,
    spread_directions,
)
from beliefscan.compute.models.storing import flatten, unflatten
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.compute.viewclasses import VIEWPOINTS, ViewClasses, belief_from_pose, view_classes
from beliefscan.compute.viewclasses.edges import straight_edges, visible_edges
from beliefscan.compute.viewclasses.sphere import AREAS, nearest_viewpoint
from benchmarks.blocks import fork, milled

CUBE = milled(((0, 40), (0, 40), (0, 40)), [])
SURE = 1e-8 * np.eye(6)
X, Y, Z = np.eye(3)


@pytest.fixture(scope="module")
def classes():
    return view_classes(CUBE)


def seen_from(classes, viewpoint, covariance=SURE, **symmetry):
    pose = Pose(random_rotation(np.random.default_rng(0)), np.array([5.0, -30, 400]))
    scan = Scan(np.zeros((1, 3)), origin=pose.apply(classes.center + 300 * np.array(viewpoint)))
    return belief_from_pose(classes, scan, pose, covariance, **symmetry)


def test_each_viewpoint_stands_for_the_area_nearest_to_it():
    nearest = np.bincount(nearest_viewpoint(spread_directions(64_000))) / 64_000
    assert VIEWPOINTS.shape == (320, 3)
    assert AREAS.sum() == pytest.approx(1)
    assert nearest == pytest.approx(AREAS, rel=0.15)


def test_edges_are_whole_however_the_faces_are_cut_and_wound():
    cut_up = milled(((0, 40), (0, 40), (0, 40)), [((10, 10), (25, 25), (5, 5))])
    cut_up.faces[::3] = cut_up.faces[::3, ::-1]
    edges = straight_edges(cut_up, radius=35)
    assert np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1) == pytest.approx([40] * 12)


def test_a_cube_shows_four_seven_or_nine_edges():
    eyes = 20 + 200 * np.array([X, X + Y, X + Y + Z])
    assert visible_edges(CUBE, straight_edges(CUBE, 35), eyes).sum(axis=1).tolist() == [4, 7, 9]


def test_a_cube_has_a_class_for_each_corner(classes):
    corners = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
    assert classes.basis == "edges"
    assert sorted(classes.class_of(corners)) == list(range(len(classes)))
    assert classes.priors.sum() == pytest.approx(1)
    assert (np.diff(classes.priors) < 1e-9).all()
    assert all(np.abs(classes.characteristic_view(n)).min() > 0.3 for n in range(8))


def test_curved_objects_get_classes_by_appearance():
    lemon = view_classes(DEMO_OBJECTS["lemon"].mesh(16))
    assert lemon.basis == "appearance"
    assert lemon.class_of(Z) == lemon.class_of(-Z) != lemon.class_of(X) == lemon.class_of(Y)
    assert len(view_classes(DEMO_OBJECTS["big_sphere"].mesh(16))) == 1


def test_classes_do_not_depend_on_units_or_place():
    mesh = fork()
    other = Mesh(mesh.vertices / 25.4 + 1000, mesh.faces)
    assert (view_classes(mesh).labels == view_classes(other).labels).all()


def test_a_single_triangle_has_classes_and_a_point_has_none():
    face = np.array([[0, 1, 2]])
    assert view_classes(Mesh(np.eye(3), face)).priors.sum() == pytest.approx(1)
    with pytest.raises(InputError, match="no extent"):
        view_classes(Mesh(np.ones((3, 3)), face))


def test_classes_survive_storage(classes):
    again = unflatten(ViewClasses, flatten(classes))
    assert (again.labels == classes.labels).all()
    assert (*again.center, again.radius, again.basis) == (20, 20, 20, classes.radius, "edges")


def test_a_sure_pose_gives_a_sure_class_and_rules_none_out(classes):
    belief = seen_from(classes, [1, -1, 1])
    assert belief[classes.class_of(X - Y + Z)] > 0.99
    assert belief.min() > 0
    assert belief.sum() == pytest.approx(1)


def test_an_unsure_pose_spreads_the_belief(classes):
    beliefs = [seen_from(classes, [1, 1, 1], np.diag([0] * 3 + [v] * 3)) for v in (30, 300, 3000)]
    assert beliefs[0].max() > beliefs[1].max() > beliefs[2].max() < 0.5


def test_symmetries_share_the_belief_out(classes):
    flipped = seen_from(classes, [1, 1, 1], turns=[np.eye(3), rotation_about(X, 180)])
    pair = classes.class_of(np.array([[1, 1, 1], [1, -1, -1]]))
    assert flipped[pair] == pytest.approx([0.5, 0.5], abs=0.01)
    spun = seen_from(classes, [1, 1, 1], axes=[Z])
    above = classes.class_of(np.array([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [-1, -1, 1]]))
    assert spun[above] == pytest.approx([0.25] * 4, abs=0.06)
    assert seen_from(classes, [1, 1, 1], axes=[X, Y, Z]) == pytest.approx(classes.priors)


def test_rival_poses_count_by_their_likelihood(classes):
    scan = Scan(np.zeros((1, 3)), origin=np.full(3, 400.0))
    rival = Pose(rotation_about(Z, 180)), np.log(1 / 3)
    belief = belief_from_pose(classes, scan, Pose(), SURE, rivals=[rival])
    pair = classes.class_of(np.array([[1, 1, 1], [-1, -1, 1]]))
    assert belief[pair] == pytest.approx([0.75, 0.25], abs=0.01)


def test_parallel_rays_give_the_side_that_they_come_from_and_unknown_rays_the_prior(classes):
    points = np.zeros((1, 3))
    parallel = Scan(points, direction=-np.ones(3) / np.sqrt(3))
    assert belief_from_pose(classes, parallel, Pose(), SURE).argmax() == classes.class_of(X + Y + Z)
    assert belief_from_pose(classes, Scan(points), Pose(), SURE) == pytest.approx(classes.priors)
