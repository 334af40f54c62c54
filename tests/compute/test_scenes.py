"""Finding objects in whole scenes."""

from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import Pose, frame_along, random_rotation
from beliefscan.compute.geometry.solids import as_mesh
from beliefscan.compute.recognition import Library, learn_object
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes import find_in_scene, heap_names, observe_again
from beliefscan.compute.scenes.image import range_image
from beliefscan.compute.simulation import Group, Sensor, measure
from beliefscan.daemon.storage.arrays import found_in_blob, scan_from_blob, scan_to_blob
from benchmarks.cast_rig import CastRig, instrument_for
from tests.compute.test_isolation import CAMERA, box, photograph, pot

SIZES = {"brick": (80, 50, 30), "long_brick": (100, 50, 30), "cube": (40, 40, 40)}


@pytest.fixture(scope="module")
def library():
    return Library(learn_object(name, box(size, (0, 0, 0))) for name, size in SIZES.items())


def lying(name, at, turn=0):
    return box(SIZES[name], at, turn)


def names(finds):
    return sorted(find.view.best for find in finds if find.view.best)


def middle_of(find):
    return find.view.pose.pose.apply(np.array([0, 0, SIZES[find.view.best][2] / 2]))


def test_copies_and_stacked_objects_are_each_found_with_the_top_one_first(library):
    things = [lying("brick", (-60, 0, 0), 20), lying("brick", (60, 0, 0), 70)]
    finds = find_in_scene(photograph([*things, lying("cube", (-60, 0, 30), 50)])[0], library)
    assert [find.view.best for find in finds] in (
        ["brick", "cube", "brick"],
        ["cube", "brick", "brick"],
    )
    assert middle_of(finds[-1]) == pytest.approx([-60, 0, 15], abs=0.6)
    assert 0.4 < finds[-1].visible < 0.75 < finds[0].visible


def test_no_table_is_needed(library):
    things = [lying("long_brick", (0, 0, 0), 20), lying("cube", (10, 0, 30), 50)]
    scan = photograph(things, surroundings=())[0]
    assert names(find_in_scene(scan, library)) == ["cube", "long_brick"]


def test_surface_that_runs_on_counts_against_a_name(library):
    finds = find_in_scene(photograph([box((90, 50, 30), (0, 0, 0), 25)])[0], library)
    assert [find.view.likeliest for find in finds] == [None]


def test_siblings_that_differ_only_where_hidden_get_no_name(library):
    things = [lying("long_brick", (0, 0, 0)), box((70, 90, 45), (48, 0, 0), 10)]
    finds = find_in_scene(photograph(things)[0], library)
    [view] = [find.view for find in finds if find.view.passed]
    assert (view.best, view.pose, set(view.passed)) == (None, None, {"brick", "long_brick"})
    [find] = find_in_scene(photograph(things)[0], library, priors={"brick": 1e-4})[:1]
    assert find.view.best == "long_brick"


def test_a_find_is_weighed_again_where_it_lay(library):
    things = [lying("brick", (0, 0, 0), 20), lying("cube", (0, 0, 30), 50)]
    find = find_in_scene(photograph(things)[0], library)[-1]
    blob = scan_to_blob(find.scan, find.poses)
    again = observe_again(scan_from_blob(blob), library, None, found_in_blob(blob))
    assert [*found_in_blob(blob)] == [again.best] == ["brick"]
    assert again.belief == pytest.approx(find.view.belief, abs=0.01)


def test_a_stranger_is_reported_with_no_name(library):
    scan, owners = photograph([pot(35, 50), lying("cube", (90, 0, 0), 30)])
    known, other = find_in_scene(scan, library)
    assert (known.view.best, other.view.best, other.visible) == ("cube", None, None)
    assert other.scan.points.mean(axis=0) == pytest.approx(
        scan.points[owners == 0].mean(axis=0), abs=6
    )


def test_an_empty_table_holds_nothing(library):
    assert find_in_scene(photograph([])[0], library) == []


def test_with_unknown_rays_the_table_still_divides_it(library):
    scan = replace(
        photograph([lying("brick", (-60, 0, 0), 20), lying("cube", (60, 0, 0), 30)])[0], origin=None
    )
    assert len(find_in_scene(scan, library)) == 2


def test_objects_that_lie_flush_are_parted_but_one_stranger_is_not(library):
    pair = photograph([lying("brick", (0, -25, 0)), lying("brick", (15, 25, 0))])[0]
    assert names(find_in_scene(pair, library)) == ["brick", "brick"]
    stranger = photograph([box((70, 60, 50), (0, 0, 0), 30)], surroundings=())[0]
    assert [find.view.best for find in find_in_scene(stranger, library)] == [None]


@pytest.mark.parametrize("size", [(120, 4, 4), (200, 160, 60)], ids=["thin", "wider than any"])
def test_a_table_with_something_on_it_is_never_empty(library, size):
    [find] = find_in_scene(photograph([box(size, (0, 0, 0), 30)])[0], library)
    assert find.view.unknown > 0.9


def test_a_part_in_a_bin_is_found_and_the_bin_is_not(library):
    walls = [box((4, 200, 45), (x, 0, 0)) for x in (-98, 98)]
    walls += [box((200, 4, 45), (0, y, 0)) for y in (-98, 98)]
    scan = photograph([*walls, lying("brick", (10, 30, 0), 25)])[0]
    assert [find.view.best for find in find_in_scene(scan, library)] == ["brick"]


def test_parallel_rays_with_the_table_taken_away_as_on_the_rig(library):
    axes, rng = frame_along(-CAMERA), np.random.default_rng(0)
    places = np.stack(np.meshgrid(np.arange(-130, 130, 1.0), np.arange(-90, 90, 3.0)), axis=-1)
    starts, way = CAMERA + places.reshape(-1, 2) @ axes[:, :2].T, axes[:, 2]
    things = Group([lying("brick", (-60, 0, 0), 20), lying("cube", (60, 0, 0), 30)])
    ranges = measure(things, starts, way, Sensor(0.05), rng)
    hit = np.isfinite(ranges)
    scan = Scan(
        starts[hit] + ranges[hit, None] * way, direction=way, clear=starts[~hit] + 700 * way
    )
    assert names(find_in_scene(scan, library)) == ["brick", "cube"]


def test_copied_and_wild_points_and_another_frame_change_nothing(library):
    rng, scan = np.random.default_rng(0), photograph([lying("brick", (0, 0, 0), 20)])[0]
    points = np.vstack([scan.points.repeat(3, axis=0), rng.uniform(-5e4, 5e4, (20, 3))])
    elsewhere = Pose(random_rotation(rng), np.full(3, 2e5))
    [find] = find_in_scene(replace(scan, points=points).moved(elsewhere), library)
    assert middle_of(find) == pytest.approx(elsewhere.apply(np.array([0, 0, 15])), abs=0.5)


def test_the_image_holds_each_pixels_most_central_ray_and_its_normal():
    scan = photograph([], noise=0)[0]
    image = range_image(scan, 70)
    places = image.places(image.frame.inverse().apply(scan.points))
    pixels, offsets = image.pixels_at(places), np.linalg.norm(places % 1 - 0.5, axis=1)
    least = np.full(len(image.points), np.inf)
    np.minimum.at(least, pixels, offsets)
    assert offsets[image.rays[image.is_hit, 0]] == pytest.approx(least[image.is_hit], abs=1e-3)
    assert np.median(image.frame.rotate(image.normals[image.is_hit])[:, 2]) > 0.999


@pytest.mark.parametrize("top", ["cube", None], ids=["stacked", "one thicker part"])
def test_a_rigs_sparse_views_show_a_stack_but_not_in_a_variant(library, top):
    stack = Group([lying("brick", (0, 0, 0)), lying("cube", (8, 0, 30), 25)])
    solid = as_mesh(stack if top else box((80, 50, 36), (0, 0, 0)))
    rig = CastRig(instrument_for([solid], pitch=4.0), solid, np.eye(3), np.random.default_rng(0))
    evidence = rig.identify(library)
    names = heap_names(evidence)
    assert (evidence.outcome, names and sorted(names)) == ("unknown", top and ["brick", "cube"])
