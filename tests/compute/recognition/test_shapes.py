import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.bvh import nearest_points, triangles_of
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, frame_along, spread_directions
from beliefscan.compute.recognition import KnownObject, Library, learn_object, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view


def log_ratio(scan, known):
    return observe(scan, Library([known])).log_ratios[0]


def distances_to(known, points):
    shape = known.shape
    offsets, _ = nearest_points(shape.surfaces[0].tree, shape.frame.inverse().apply(points))
    return np.linalg.norm(offsets, axis=1)


def views_all_round(mesh, rng, count):
    turns = [frame_along(sight).T for sight in spread_directions(count)]
    return [scan_view(mesh, rng, pitch=2.2, noise=0.3, rotation=turn) for turn in turns]


def test_normals_point_outward_however_faces_are_wound(meshes):
    faces = meshes["brick"].faces.copy()
    faces[::2] = faces[::2, ::-1]
    [surface] = learn_object("brick", Mesh(meshes["brick"].vertices, faces)).shape.surfaces
    assert (np.vecdot(surface.samples[:, :3], surface.samples[:, 3:]) > 10).all()
    first, second, third = triangles_of(surface.tree).transpose(1, 0, 2)
    assert (np.vecdot(np.cross(second - first, third - first), first) > 0).all()


def test_symmetries(free_forms):
    symmetries = [known.shape.symmetry for known in free_forms.objects[::2]]
    assert [(len(one.turns), len(one.axes)) for one in symmetries] == [(1, 0), (4, 0)]

    shift = np.array([40.0, -20, 10])
    can = learn_object("can", DEMO_OBJECTS["cylinder"].mesh().moved(Pose(translation=shift))).shape
    assert np.abs(can.frame.rotate(can.symmetry.axes)) == pytest.approx(np.eye(3)[2:], abs=0.01)
    assert len(can.symmetry.turns) == 2
    assert can.frame.apply(can.symmetry.center) == pytest.approx(shift, abs=0.2)
    assert len(learn_object("ball", DEMO_OBJECTS["big_sphere"].mesh()).shape.symmetry.axes) == 3


def test_a_stored_model_gives_the_same_answer(meshes, free_forms, rng):
    known = free_forms["bracket"]
    arrays = {name: array.copy() for name, array in known.to_arrays().items()}
    for array in arrays.values():
        array.flags.writeable = False
    scan = scan_view(meshes["bracket"], rng)
    assert log_ratio(scan, KnownObject.from_arrays(arrays)) == log_ratio(scan, known)


def test_posed_scans_give_a_surface_in_the_table_frame(meshes, free_forms, rng):
    known = learn_object("bracket", views_all_round(meshes["bracket"], rng, 8))
    assert np.median(distances_to(free_forms["bracket"], known.shape.points())) < 0.2
    assert np.median([log_ratio(scan_view(meshes["bracket"], rng), known) for _ in range(5)]) > 2
    assert log_ratio(scan_view(meshes["snowman"], rng), known) < -3


def test_unposed_views_are_laid_on_the_first(meshes, free_forms, rng):
    views = views_all_round(meshes["bracket"], rng, 14)
    known = learn_object("bracket", [replace(view, to_table=None) for view in views])
    placed = views[0].to_table.apply(known.shape.points())
    assert np.median(distances_to(free_forms["bracket"], placed)) < 0.5
    assert log_ratio(views[3], known) > 2
    assert np.median([log_ratio(scan_view(meshes["bracket"], rng), known) for _ in range(5)]) > 1


def test_scans_given_twice_change_nothing(meshes, rng):
    views = [replace(view, to_table=None) for view in views_all_round(meshes["snowman"], rng, 3)]
    once, twice = (learn_object("snowman", scans).to_arrays() for scans in (views, views * 2))
    assert once.keys() == twice.keys()
    assert all(np.array_equal(once[key], twice[key]) for key in once)


def test_two_tight_clusters_take_no_more_room_than_any_scan(rng):
    points = rng.normal(0, 0.01, (6000, 3)) + np.repeat([[0, 0, 400], [90, 40, 430]], 3000, axis=0)
    tracemalloc.start()
    try:
        known = learn_object("specks", [Scan(points, origin=np.zeros(3))])
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()
    assert sum(array.nbytes for array in known.to_arrays().values()) < 5e6


def test_only_a_superellipsoid_is_taken_for_one(free_forms):
    assert learn_object("lemon", DEMO_OBJECTS["lemon"].mesh()).is_superellipsoid
    assert not any(known.is_superellipsoid for known in free_forms.objects)


@pytest.mark.parametrize(
    "source", [Mesh(np.zeros((3, 3)), np.array([[0, 1, 2]])), [[Scan(np.eye(3))]], []]
)
def test_nothing_to_learn_from_is_refused(source):
    with pytest.raises(InputError):
        learn_object("nothing", source)
