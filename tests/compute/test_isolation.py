from dataclasses import replace

import numpy as np
import pytest
import trimesh

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import (
    Pose,
    frame_along,
    random_rotation,
    rotation_about,
    unit,
)
from beliefscan.compute.isolation import Background, isolate, split_scene
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, Placed, Sensor, cast, measure

CAMERA = np.array([0.0, -380, 380])


def box(size, at, turn=0):
    """Standing with the middle of its base at the given place."""
    shape = trimesh.creation.box(size)
    pose = Pose(rotation_about([0, 0, 1], turn), np.add(at, [0, 0, size[2] / 2]))
    return Mesh(shape.vertices, shape.faces).moved(pose)


def ball(x, y):
    return Placed(DEMO_OBJECTS["big_sphere"], Pose(translation=np.array([x, y, 25.0])))


def pot(radius, height):
    outline = [(0, 0), (radius, 0), (radius, height), (radius - 3, height), (radius - 3, 8), (0, 8)]
    shape = trimesh.creation.revolve(outline, sections=48)
    return Mesh(shape.vertices, shape.faces)


TABLE = box((500, 500, 10), (0, 0, -10))


def photograph(things, surroundings=(TABLE,), noise=0.4, seed=0):
    """A scan, and for each hit the number of the thing that it lies on, or -1."""
    steps = np.linspace(-0.25, 0.25, 170)
    grid = np.stack([*np.meshgrid(steps, steps), np.ones((170, 170))], axis=-1).reshape(-1, 3)
    rays = unit(grid) @ frame_along(-CAMERA).T
    sensor = Sensor(noise, dropout=0.01, baseline=(30, 0, 0))
    solids = [*surroundings, *things]
    ranges = measure(Group(solids), CAMERA, rays, sensor, np.random.default_rng(seed))
    hit = np.isfinite(ranges)
    owners = np.argmin([cast(solid, CAMERA, rays[hit])[0] for solid in solids], axis=0)
    scan = Scan(CAMERA + rays[hit] * ranges[hit, None], origin=CAMERA)
    return scan, np.maximum(owners - len(surroundings), -1)


def assert_found(objects, owners):
    assert len(objects) == owners.max() + 1
    for thing in range(owners.max() + 1):
        truth = set(np.flatnonzero(owners == thing))
        assert max(len(truth & {*o.hits}) / len(truth | {*o.hits}) for o in objects) > 0.8


STACK = [box((110, 80, 30), (0, 0, 0), 20), box((50, 40, 40), (0, 0, 30), 50)]
SCENES = {
    "empty": [],
    "apart": [ball(-60, 0), box((50, 40, 60), (50, 20, 0), 30), box((16, 16, 16), (0, -60, 0))],
    "stacked": STACK,
    "touching boxes": [box((60, 90, 35), (10, 0, 0)), box((50, 50, 75), (65, 0, 0))],
    "touching balls": [ball(-25, 0), ball(25, 0)],
    "one hides the middle of another": [
        box((170, 25, 40), (0, 30, 0)),
        box((50, 25, 130), (0, -30, 0)),
    ],
    "hollow": [pot(60, 40)],
    "deep and hollow": [pot(35, 80)],
}


@pytest.mark.parametrize("name", SCENES)
def test_scenes_split_into_their_objects(name):
    scan, owners = photograph(SCENES[name])
    assert_found(split_scene(scan), owners)


@pytest.mark.parametrize("noise", [0, 0.02, 1.2])
def test_noise_frame_and_scale_do_not_matter(noise):
    scan, owners = photograph(SCENES["apart"], noise=noise)
    small = Scan(scan.points / 20, origin=scan.origin / 20)
    elsewhere = Pose(random_rotation(np.random.default_rng(2)), np.array([900.0, -40, 7]))
    assert_found(split_scene(small.moved(elsewhere)), owners)


def test_rays_need_not_be_known():
    scan, owners = photograph(SCENES["apart"])
    assert_found(split_scene(Scan(scan.points)), owners)


def test_a_floor_larger_than_the_table_is_not_taken_for_it():
    surroundings = [box((190, 190, 10), (0, 0, -10)), box((3000, 3000, 10), (0, 0, -400))]
    scan, owners = photograph([ball(0, 0)], surroundings)
    assert_found(split_scene(scan), owners)


def test_a_known_object_with_a_waist_is_not_cut():
    scan, owners = photograph(STACK)
    assert_found(split_scene(scan, is_whole=lambda _: True), np.minimum(owners, 0))


def test_a_scan_of_the_empty_rig_removes_the_fixture():
    rig = (TABLE, box((90, 70, 25), (0, 0, 0)))
    background = Background(photograph([], rig, seed=1)[0])
    scan, owners = photograph([box((40, 30, 30), (0, 0, 25), 25)], rig)
    assert_found(split_scene(scan, background), owners)
    assert len(isolate(photograph([], rig, seed=2)[0], background).points) == 0


def test_flying_pixels_are_dropped():
    scan, owners = photograph([box((60, 40, 90), (0, 0, 0))])
    points = scan.points.copy()
    edge = np.flatnonzero((owners == 0) & (points[:, 2] > 88) & (points[:, 1] > 17))
    points[edge] += scan.rays_to(points[edge]) * 25
    [found] = split_scene(replace(scan, points=points))
    assert len(edge) > 10
    assert np.isin(edge, found.hits).mean() < 0.1


def test_only_rays_that_passed_the_object_are_clear():
    hidden, occluder = SCENES["one hides the middle of another"]
    scan, owners = photograph([hidden, occluder])
    [found] = [o.scan for o in split_scene(scan) if np.median(owners[o.hits]) == 0]
    assert len(found.clear) > 500
    assert np.isfinite(cast(hidden, CAMERA, found.rays_to(found.clear))[0]).mean() < 0.005
    assert np.isfinite(cast(occluder, CAMERA, found.rays_to(found.invalid))[0]).sum() > 500


@pytest.mark.parametrize("alone", [ball(0, 0), box((90, 80, 70), (0, 0, 0), 30)])
def test_a_scan_with_no_table_is_refused(alone):
    with pytest.raises(InputError, match="no table"):
        split_scene(photograph([alone], surroundings=())[0])
