"""The automatic plan names good parts of any size, and no variant whose difference it can reach."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.planning import Reach, fresh_side, inspection
from beliefscan.compute.recognition import Library, learn_object
from beliefscan.compute.recognition.findings import assurance, nearest
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.readings import scan_of_part
from beliefscan.compute.simulation import ROUGH, Group, measure
from beliefscan.drivers.emulators.arranging import Piece, arranged
from beliefscan.drivers.emulators.world import table_top
from benchmarks.blocks import milled
from benchmarks.cast_rig import CastRig, instrument_for, random_turn

BLOCK, STEP = ((0, 50), (0, 34), (0, 24)), ((0, 14), (0, 12), (14, 24))
PORT, EXTRA_HOLE = ((44, 50), (14, 20), (9, 15)), ((26, 33), (16, 23), (0, 24))
WINDOWS = [((x, x + 10), (20, 30), (0, 20)) for x in (30, 150)]


def tube(outer, inner, height):
    ring = trimesh.creation.annulus(inner / 2, outer / 2, height, sections=48)
    return Mesh(np.array(ring.vertices), np.array(ring.faces))


def plate(thickness, length=50):
    return milled(((0, length), (0, 30), (0, thickness)), [((0, 20), (10, 20), (0, thickness))])


def rail(length=250, windows=WINDOWS):
    return milled(((0, length), (0, 50), (0, 20)), windows)


PARTS = {
    "ported": milled(BLOCK, [STEP, PORT]),
    "tiny": milled(((0, 8), (0, 6), (0, 4)), [((0, 3), (0, 6), (2, 4))]),
    "washer": tube(20, 10.5, 2),
    "shim": plate(1.0),
    "plate": plate(6.0),
}


@pytest.fixture(scope="module")
def library():
    return Library(learn_object(name, mesh) for name, mesh in PARTS.items())


def identified(instrument, solid, library, rng, rotation=None):
    rotation = random_turn(rng) if rotation is None else rotation
    return CastRig(instrument, solid, rotation, rng).identify(library)


@pytest.mark.parametrize("name", PARTS)
def test_a_good_part_is_named_with_every_recess_checked(name, instrument, library, rng):
    evidence = identified(instrument, PARTS[name], library, rng)
    assert (evidence.outcome, evidence.best) == ("identified", name)
    assert all(feature.kind == "face" for feature, _ in assurance(evidence, name).unchecked)


@pytest.mark.parametrize("yaw", [0, 200])
@pytest.mark.parametrize("cuts", [[STEP], [STEP, PORT, EXTRA_HOLE]], ids=["missing", "extra"])
def test_a_hole_too_few_or_too_many_is_found(cuts, yaw, instrument, library, rng):
    turned = rotation_about(np.eye(3)[2], yaw)
    assert identified(instrument, milled(BLOCK, cuts), library, rng, turned).outcome == "unknown"


@pytest.mark.parametrize(
    "solid",
    [
        plate(2.2),
        plate(1.0, length=44),
        tube(20, 13, 2),
        arranged([Piece(PARTS["plate"], (0, 0))] * 2),
    ],
    ids=["thicker shim", "shorter shim", "wider bore", "stacked plates"],
)
def test_flat_variants_get_no_name(solid, instrument, library, rng):
    assert identified(instrument, solid, library, rng).outcome != "identified"


def test_a_sensor_that_stops_for_each_ray_proves_as_much(instrument, library, rng):
    stopping = replace(instrument, sweeps=False)
    assert identified(stopping, PARTS["shim"], library, rng).best == "shim"
    for cuts in [STEP], [STEP, PORT, EXTRA_HOLE]:
        assert identified(stopping, milled(BLOCK, cuts), library, rng).outcome == "unknown"


def test_a_long_rail_is_held_to_its_length_and_its_holes(rng):
    library, instrument = Library([learn_object("rail", rail())]), instrument_for([rail()])
    assert identified(instrument, rail(), library, rng).outcome == "identified"
    for variant, sign in (rail(245), -1), (rail(windows=WINDOWS[:1]), 1):
        evidence = identified(instrument, variant, library, rng)
        assert evidence.outcome == "unknown"
        assert any(sign * one.depth > 2 for one in nearest(evidence).deviations)


def test_a_plate_below_the_floor_is_seen_and_a_bare_table_is_empty(instrument, library, rng):
    rig = CastRig(instrument, plate(0.4), random_turn(rng), rng)
    assert rig.identify(library, most_views=1).seen[0].contenders
    rig = CastRig(instrument, plate(0.4), np.eye(3), rng)
    rig.scene = Group([table_top(instrument.model.envelope)])
    assert rig.identify(library).outcome == "empty"


def test_a_wavy_sensor_makes_no_part_of_the_table(instrument, rng):
    envelope, stops = instrument.model.envelope, instrument.raster(0, 20, 3, packing=3)
    for y in np.unique(stops[:, 3]):
        rays = instrument.model.geometry.rays(stops[stops[:, 3] == y])
        ranges = measure(table_top(envelope), *rays, ROUGH, rng)
        assert len(scan_of_part(*rays, ranges, envelope, far=1e3, noise=0.42).points) == 0


def test_a_port_is_in_reach_only_from_its_own_side(instrument, library):
    known = library["ported"]
    port = int(
        np.argmax(
            [
                known.shape.frame.apply(f.center)[0] * (f.kind == "pocket")
                for f in known.shape.features
            ]
        )
    )
    sights = np.array([[-0.8, 0, -0.6], [0.8, 0, -0.6]])
    areas = Reach(known, known.shape.frame, instrument, sights).areas[:, port]
    assert areas[0] > 10
    assert areas[1] == 0


def test_another_goal_keeps_the_plan_on_an_object_that_is_ruled_out(instrument, library, rng):
    variant, goal = milled(BLOCK, [STEP, PORT, EXTRA_HOLE]), inspection("ported")
    evidence = CastRig(instrument, variant, np.eye(3), rng, goal=goal).identify(library)
    [left] = goal(evidence)
    assert evidence.likeliest is None
    assert not left.worth[[one.kind == "pocket" for one in library["ported"].shape.features]].any()


def test_the_first_view_shows_a_resting_parts_top_and_sides(instrument, library):
    for start in StagePosition(tilt=-20), StagePosition(tilt=60):
        assert -0.9 < fresh_side(instrument, start, np.empty((0, 3)), library).sight[2] < -0.5
