from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.neighbours import closest, tree_of
from beliefscan.compute.geometry.pose import Pose, frame_along, spread_directions
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.compute.surfaces import SurfaceIndex, SurfaceModel, learn_surface, match_surfaces


def log_ratio(scan, model):
    return match_surfaces(scan, SurfaceIndex([model])).log_ratios[0]


def views_all_round(mesh, rng, count):
    turns = [frame_along(sight).T for sight in spread_directions(count)]
    return [scan_view(mesh, rng, pitch=2.2, noise=0.3, rotation=turn) for turn in turns]


def test_normals_point_outward_however_faces_are_wound(meshes):
    faces = meshes["brick"].faces.copy()
    faces[::2] = faces[::2, ::-1]
    surfels = learn_surface(Mesh(meshes["brick"].vertices, faces)).surfels()
    assert (np.vecdot(surfels.points, surfels.normals) > 10).all()


def test_symmetries(index):
    assert [len(model.symmetry_rotations) for model in index.models[::2]] == [0, 3]
    assert not any(len(model.symmetry_axes) for model in index.models[::2])

    shift = np.array([40.0, -20, 10])
    can = learn_surface(DEMO_OBJECTS["cylinder"].mesh().moved(Pose(translation=shift)))
    assert np.abs(can.symmetry_axes) == pytest.approx(np.array([[0, 0, 1]]), abs=0.01)
    assert len(can.symmetry_rotations) == 1
    assert can.center == pytest.approx(shift, abs=0.2)
    assert len(learn_surface(DEMO_OBJECTS["big_sphere"].mesh()).symmetry_axes) == 3


def test_a_stored_model_gives_the_same_answer(meshes, index, rng):
    arrays = {name: array.copy() for name, array in index.models[0].to_arrays().items()}
    for array in arrays.values():
        array.flags.writeable = False
    scan = scan_view(meshes["bracket"], rng)
    assert log_ratio(scan, SurfaceModel.from_arrays(arrays)) == log_ratio(scan, index.models[0])


def test_posed_scans_give_a_surface_in_the_table_frame(meshes, index, rng):
    model = learn_surface([views_all_round(meshes["bracket"], rng, 8)])
    distances, _ = closest(tree_of(index.models[0].surfels().points), model.surfels().points)
    assert np.median(distances) < 0.7
    assert np.median([log_ratio(scan_view(meshes["bracket"], rng), model) for _ in range(5)]) > 5
    assert log_ratio(scan_view(meshes["snowman"], rng), model) < -3


def test_unposed_views_are_laid_on_the_first(meshes, index, rng):
    views = views_all_round(meshes["bracket"], rng, 14)
    model = learn_surface([[replace(view, to_table=None)] for view in views])
    placed = views[0].to_table.apply(model.surfels().points)
    assert np.median(closest(tree_of(index.models[0].surfels().points), placed)[0]) < 1
    assert log_ratio(views[3], model) > 5
    assert np.median([log_ratio(scan_view(meshes["bracket"], rng), model) for _ in range(5)]) > 3


def test_only_what_is_no_superellipsoid_gets_a_surface(meshes):
    assert learn_object("lemon", DEMO_OBJECTS["lemon"].mesh()).surface is None
    assert learn_object("bracket", meshes["bracket"]).surface is not None
    assert learn_object("plate", meshes["plate"]).surface is not None


@pytest.mark.parametrize(
    "source", [Mesh(np.zeros((3, 3)), np.array([[0, 1, 2]])), [[Scan(np.eye(3))]], []]
)
def test_nothing_to_learn_from_is_refused(source):
    with pytest.raises(InputError):
        learn_surface(source)
