"""Machined parts, their near variants and rough sensors: what is named, and what is said."""

import re
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

from beliefscan.compute import Scan
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import frame_along, rotation_about, spread_directions, unit
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition import (
    Evidence,
    Library,
    accumulate,
    deviations,
    learn_object,
    observe,
)
from beliefscan.compute.recognition.anomalies import Anomaly
from beliefscan.compute.recognition.findings import assurance, nearest
from beliefscan.compute.simulation import DEMO_OBJECTS, ROUGH, Sensor, scan_view
from benchmarks.blocks import milled

FINE = Sensor(noise=0.05)
SIDES = 32
ANGLES = np.arange(SIDES) * 2 * np.pi / SIDES
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), np.zeros(SIDES)])
UP = np.eye(3)[2]
HOLES = [(-20, -10), (20, -10), (20, 10)]


def skin(rings):
    """The surface through closed rings of equally many points."""
    corners = np.arange(np.size(rings) // 3).reshape(len(rings), -1)
    beside = np.roll(corners, -1, axis=1)
    quads = np.stack([corners[:-1], beside[:-1], beside[1:], corners[1:]], axis=-1).reshape(-1, 4)
    vertices, faces = np.vstack(rings), np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    first, second, third = vertices[faces].transpose(1, 0, 2)
    return Mesh(vertices, faces[np.cross(second - first, third - first).any(axis=1)])


def turned(*profile):
    return skin([radius * CIRCLE + height * UP for radius, height in profile])


def bolt(length):
    return turned((0, -7), (9, -7), (9, 0), (5, 0), (5, length), (0, length))


def shaft(flat):
    """With a flat so deep along its thin end."""
    body = turned((0, 0), (14, 0), (14, 15), (10, 15), (10, 30), (10, 30.01), (10, 55), (0, 55))
    body.vertices[:, 0] = np.minimum(
        body.vertices[:, 0], 14 - (4 + flat) * (body.vertices[:, 2] > 30)
    )
    return body


def plate(holes, bore=8):
    """60 x 40 x 6, of six square tiles, some of them drilled."""
    square, pieces = 10 * CIRCLE / np.abs(CIRCLE).max(axis=1, keepdims=True), []
    for place in [(x, y) for x in (-20, 0, 20) for y in (-10, 10)]:
        hole = bore / 2 * CIRCLE * (place in holes)
        rings = np.array([square + 6 * UP, hole + 6 * UP, hole, square])
        pieces.append(skin(rings + np.array([*place, 0])))
    rim = np.array([[-30.0, -20, 0], [30, -20, 0], [30, 20, 0], [-30, 20, 0]])
    return Mesh.joined([*pieces, skin([rim, rim + 6 * UP])])


@pytest.fixture(scope="session")
def parts(box):
    return {
        "plate": plate(HOLES),
        "bolt": bolt(40),
        "shaft": shaft(3),
        "box": box((40, 60, 30)),
    }


@pytest.fixture(scope="session")
def shop(parts, free_forms):
    return Library([*(learn_object(*entry) for entry in parts.items()), free_forms["bracket"]])


def views(solid, rng, sights=None, sensor=FINE, is_posed=True):
    sights = spread_directions(6) if sights is None else unit(np.array(sights, float))
    turns = [rotation_about(UP, rng.uniform(0, 360)) @ frame_along(way).T for way in sights]
    scans = [scan_view(solid, rng, pitch=1.2, rotation=turn, sensor=sensor) for turn in turns]
    return scans if is_posed else [replace(scan, to_table=None) for scan in scans]


def run(library, scans):
    return reduce(accumulate, [observe(scan, library) for scan in scans], Evidence.start(library))


def nearest_to(library, scans):
    evidence = run(library, scans)
    assert evidence.outcome == "unknown"
    return nearest(evidence)


posed_or_not = pytest.mark.parametrize("is_posed", [True, False], ids=["posed", "unposed"])


@pytest.mark.parametrize("sensor", [FINE, ROUGH], ids=["fine", "rough"])
@pytest.mark.parametrize("name", ["plate", "bolt", "shaft", "box"])
def test_taught_parts_are_named(shop, parts, rng, name, sensor):
    evidence = run(shop, views(parts[name], rng, sensor=sensor))
    assert (evidence.outcome, evidence.best) == ("identified", name)
    sure = assurance(evidence, name)
    assert sure.checked > 0.6
    assert 0.5 < sure.resolution < 4


@posed_or_not
@pytest.mark.parametrize("missing", [HOLES[:1], HOLES], ids=["one", "all"])
def test_missing_holes_are_told(shop, rng, missing, is_posed):
    drilled = plate(set(HOLES) - set(missing))
    near = nearest_to(Library([shop["plate"]]), views(drilled, rng, is_posed=is_posed))
    assert near.words.startswith("nearest is plate: the 8.0 mm hole at")
    told = [one for one in near.deviations if one.depth > 0]
    assert len(told) == len({one.words for one in told}) == len(missing)
    assert all(re.fullmatch(r"the 8\.0 mm hole at \(.*\) is missing.*", one.words) for one in told)


@posed_or_not
def test_holes_that_are_too_wide_are_told(shop, rng, is_posed):
    near = nearest_to(shop, views(plate(HOLES, bore=10.5), rng, is_posed=is_posed))
    assert re.fullmatch(r"nearest is plate(. the 8\.0 mm hole [^;]*too wide[^;]*){3}", near.words)


@posed_or_not
@pytest.mark.parametrize(("axis", "each_end", "word"), [(0, 1, "longer"), (2, -0.6, "thinner")])
def test_ends_that_move_while_holes_stay_are_one_change(shop, rng, axis, each_end, word, is_posed):
    changed = plate(HOLES)
    along = changed.vertices[:, axis]
    along += each_end * (np.isclose(along, along.max()) * 1 - np.isclose(along, along.min()))
    near = nearest_to(Library([shop["plate"]]), views(changed, rng, is_posed=is_posed))
    assert re.fullmatch(rf"nearest is plate: \d\.\d mm {word}", near.words)
    assert near.deviations[0].depth == pytest.approx(2 * each_end, abs=0.2)


def test_a_pocket_of_another_depth_is_told(rng):
    def block(depth):
        return milled(((0, 60), (0, 40), (0, 20)), [((10, 30), (10, 24), (20 - depth, 20))])

    library = Library([learn_object("block", block(6))])
    for depth, word in [(7.2, "deep"), (4.8, "shallow")]:
        words = nearest_to(library, views(block(depth), rng)).words
        assert re.fullmatch(rf".*: the pocket at \(20, 17, 16\) is 1\.[1-3] mm too {word}", words)


@pytest.mark.parametrize(("depth", "word"), [(-0.6, "wide"), (0.6, "narrow")])
def test_a_wall_that_is_off_as_a_whole_gives_the_change_of_diameter(shop, parts, rng, depth, word):
    known, view = shop["plate"], observe(views(parts["plate"], rng)[0], shop)
    at, hole = next(one for one in enumerate(known.shape.features) if one[1].kind == "hole")
    wall = Anomaly(hole.center, np.zeros(3), depth, 50.0, np.array([7, PATCHES + at]), gain=9.0)
    match = replace(view.contenders.best, anomalies=[wall])
    tested = [deviations.ViewMatches(view.contenders, [match])]
    [told] = deviations.deviations_of(known, tested, match.log_likelihoods, is_one_pose=True)
    assert re.fullmatch(rf"the 8\.0 mm hole at \(.*\) is 1\.2 mm too {word}", told.words)


def test_the_nearest_to_a_stranger_is_of_about_its_size(shop, rng):
    def nut(radius, bore, height):
        return turned((bore, 0), (radius, 0), (radius, height), (bore, height), (bore, 0))

    library = Library([shop["bolt"], learn_object("nut", nut(7, 3, 5))])
    assert nearest_to(library, views(nut(9, 6, 12), rng, is_posed=False)).name == "nut"


@posed_or_not
@pytest.mark.parametrize(("change", "word"), [(5, "longer"), (-5, "shorter")])
def test_a_bolt_of_another_length_is_told(shop, change, word, is_posed):
    rng = np.random.default_rng(2)
    near = nearest_to(shop, views(bolt(40 + change), rng, is_posed=is_posed))
    assert re.fullmatch(rf"nearest is bolt: \d\.\d mm {word}", near.words)
    assert near.deviations[0].depth == pytest.approx(change, abs=0.5)


@posed_or_not
def test_a_box_that_is_a_tenth_longer_is_told(shop, box, is_posed):
    rng = np.random.default_rng(3)
    near = nearest_to(shop, views(box((40, 66, 30)), rng, is_posed=is_posed))
    assert re.fullmatch(r"nearest is box: \d\.\d mm longer", near.words)
    assert near.deviations[0].depth == pytest.approx(6, abs=1)


@posed_or_not
def test_a_mirror_image_is_not_named(shop, meshes, rng, is_posed):
    bracket = meshes["bracket"]
    mirrored = Mesh(bracket.vertices * [1, -1, 1], bracket.faces[:, ::-1])
    assert nearest_to(shop, views(mirrored, rng, is_posed=is_posed)).name == "bracket"


@posed_or_not
def test_a_block_is_named_through_smooth_sensor_error(six, rng, is_posed):
    sensor = replace(ROUGH, warp=0.5)
    for _ in range(2):
        evidence = run(six, views(DEMO_OBJECTS["block"], rng, sensor=sensor, is_posed=is_posed))
        assert (evidence.outcome, evidence.best) == ("identified", "block")


def test_a_flat_cannot_hide_behind_the_part_in_every_view(shop, rng):
    sights = np.vstack([CIRCLE[::8] - 0.4 * UP, CIRCLE[4::8] + 0.4 * UP])
    evidence = run(shop, views(shaft(0), rng, sights))
    assert evidence.votes["shaft"] > 4
    assert (evidence.outcome, nearest(evidence).name) == ("unknown", "shaft")


def test_holes_that_no_ray_reached_are_listed(shop, parts, rng):
    def holes_left(sights):
        sure = assurance(run(shop, views(parts["plate"], rng, sights)), "plate")
        return sum(feature.kind == "hole" for feature, _ in sure.unchecked)

    assert holes_left([(1, 0.6, 0), (-1, -0.6, 0)]) == 3
    assert holes_left([(0.3, 0.2, 1), (-0.3, 0.2, -1)]) == 0


@posed_or_not
@pytest.mark.parametrize("length", [40, 45, 90], ids=["taught", "variant", "stranger"])
def test_the_same_scan_again_proves_nothing_more(shop, rng, length, is_posed):
    scans = views(bolt(length), rng, [(1, 0, -0.5)], is_posed=is_posed)
    once, often = run(shop, scans), run(shop, scans * 3)
    assert often.outcome == once.outcome
    assert often.probabilities == pytest.approx(once.probabilities, abs=0.005)


def test_a_plate_is_posed_by_its_holes(shop, parts, rng):
    corners = parts["plate"].vertices
    for scan in views(parts["plate"], rng, rng.normal(0, 0.3, (8, 3)) + np.outer([1, -1] * 4, UP)):
        found = observe(scan, shop).pose
        assert np.abs((scan.to_table @ found.pose).apply(corners) - corners).max() < 1
        assert len(found.turns) == 1


def test_poses_that_a_view_cannot_tell_apart_are_listed(shop, parts, rng):
    [scan] = views(parts["shaft"], rng, [(1, 0, 0.3)])
    found = observe(scan, shop).pose
    assert found.rivals
    for pose, _ in found.rivals:
        assert (scan.to_table @ pose).rotate(UP) == pytest.approx(UP, abs=0.02)


def test_a_tiny_prior_leaves_the_likelihood_as_it_is(shop, parts, rng):
    [scan] = views(parts["bolt"], rng, [(1, 0, -0.5)])
    plain, doubted = observe(scan, shop), observe(scan, shop, priors={"bolt": 1e-9})
    assert doubted.log_likelihood == pytest.approx(plain.log_likelihood)
    assert doubted.belief["bolt"] < 0.01 < 0.9 < plain.belief["bolt"]


@pytest.mark.parametrize("name", ["plate", "bolt", "shaft", "box"])
def test_the_sensors_position_does_no_harm(shop, parts, rng, name):
    scans = views(parts[name], rng, spread_directions(4), ROUGH, is_posed=False)
    told, untold = run(shop, scans), run(shop, [Scan(scan.points) for scan in scans])
    assert told.best == name
    assert told.belief[name] > untold.belief[name] - 0.01


def test_open_overlapping_patches_are_named_against_themselves(rng):
    """A jug as a scanner's software leaves it: sectors that overlap, some of them inside out."""
    profile = [(1, 0), (26, 0), (34, 20), (30, 45), (22, 62), (25, 72), (20, 62), (27, 40), (1, 5)]
    jug, patches = turned(*profile), []
    jug.vertices[:, 0] += 0.003 * jug.vertices[:, 2] ** 2
    for number, way in enumerate(CIRCLE[::8]):
        faces = jug.faces[unit(jug.triangles.mean(axis=1) * [1, 1, 0]) @ way > 0.4]
        vertices = jug.vertices + rng.normal(0, 0.15, 3) + rng.normal(0, 0.05, jug.vertices.shape)
        patches.append(Mesh(vertices, faces[:, :: (-1) ** number]))
    mesh = Mesh.joined(patches)
    library = Library([learn_object("jug", mesh)])
    scans = [scan_view(mesh, rng, noise=0.1) for _ in range(15)]
    assert [observe(scan, library).best for scan in scans] == ["jug"] * 15


def test_no_confidence_names_a_plate_whose_thickness_no_ray_measured(shop, parts, rng):
    view = observe(views(parts["plate"], rng, [-UP], is_posed=False)[0], shop)
    evidence = accumulate(Evidence.start(shop, confidence=0.6), view)
    assert (evidence.best, evidence.outcome) == ("plate", None)
    assert evidence.confidence > 0.6
