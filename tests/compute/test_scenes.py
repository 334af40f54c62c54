"""Finding objects in whole scenes."""

from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.recognition import Library, learn_object
from beliefscan.compute.scenes import find_in_scene
from tests.compute.test_isolation import box, photograph, pot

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
