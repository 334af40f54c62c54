from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, frame_along, unit
from beliefscan.compute.inspection import Exemptions, Inspector
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import ROUGH, Group, Sensor, scan_view
from beliefscan.compute.simulation.plates import HOLES, drilled_plate
from benchmarks.blocks import milled

FINE = Sensor(noise=0.05)
FROM_ABOVE = [(1, 0.6, -1), (-1, 0.7, -1), (0.2, -1, -1)]
FROM_BELOW = [(1, -0.6, 1), (-1, -0.7, 1), (-0.2, 1, 1)]
PLATE = drilled_plate()
PIMPLED = Group([PLATE, milled(((43, 47), (25, 29), (7, 8.4)), [])])


@pytest.fixture(scope="module")
def plate():
    return learn_object("plate", PLATE)


def scans_of(solid, sights=FROM_ABOVE + FROM_BELOW, sensor=FINE):
    rng, turns = np.random.default_rng(0), [frame_along(unit(np.array(s))).T for s in sights]
    return [scan_view(solid, rng, pitch=1.0, rotation=turn, sensor=sensor) for turn in turns]


def inspected(known, scans, **terms):
    inspector = Inspector(known, **terms)
    for scan in inspector.framed(scans):
        inspector.add(scan)
    return inspector.inspect()


def test_a_good_part_passes_and_is_measured_within_the_stated_uncertainty(plate):
    found = inspected(plate, scans_of(drilled_plate(HOLES | {(1, 1): 11.1}, thickness=7.9)))
    assert (found.result, found.deviations, found.words) == ("pass", [], "")
    assert found.checked > 0.9
    sizes = [one for one in found.measurements if one.kind != "position"]
    assert sorted(round(one.nominal, 3) for one in sizes) == [8, 8, 8, 8, 11, 36, 54]
    for one in sizes:
        true = {"thickness": 7.9, "hole at (27, 27, 4)": 11.1}.get(one.name, one.nominal)
        assert abs(one.measured - true) < 2 * one.uncertainty < 0.06, one.name


@pytest.mark.parametrize(
    ("solid", "words", "depth"),
    [
        (drilled_plate(thickness=8.4), "the thickness is", 0.4),
        (drilled_plate(HOLES | {(2, 0): 8.4}), "the hole at (45, 9, 4) is", -0.4),
        (drilled_plate(HOLES | {(2, 0): 10.6}), "the hole at (45, 9, 4) is 10.", -2.6),
        (drilled_plate(dict(list(HOLES.items())[1:])), "hole at (9, 9, 4) is missing", 8),
        (PIMPLED, "of excess material", 0.4),
    ],
)
def test_a_flaw_fails_the_part_and_is_told_once(plate, solid, words, depth):
    found = inspected(plate, scans_of(solid))
    [deviation] = found.deviations
    assert found.result == "fail"
    assert words in found.words
    assert deviation.depth == pytest.approx(depth, abs=0.05)


def test_a_part_that_is_far_off_is_measured_rightly_or_not_at_all():
    def tee(stem, thickness):
        cuts = [((6, 6 + stem), span, (0, thickness)) for span in ((0, 5), (15, 20))]
        return milled(((0, 6 + stem), (0, 20), (0, thickness)), cuts)

    known = learn_object("tee", tee(40, 1))
    for stem, thickness in (45, 1), (40, 2):
        found = inspected(known, scans_of(tee(stem, thickness)))
        assert found.result == "fail"
        for one, true in zip(found.measurements, (6 + stem, 20, thickness), strict=True):
            assert one.measured in (None, pytest.approx(true, abs=0.1)), one.name


def test_a_slot_is_measured():
    def slotted(width):
        return milled(((0, 50), (0, 30), (0, 10)), [((10, 10 + width), (0, 30), (6, 10))])

    found = inspected(learn_object("slotted", slotted(7)), scans_of(slotted(6.6)))
    [slot] = [one for one in found.measurements if one.kind == "slot"]
    assert (found.result, slot.result) == ("fail", "fail")
    assert (slot.nominal, slot.measured) == pytest.approx((7, 6.6), abs=0.03)


def test_it_never_passes_on_ignorance(plate):
    above = scans_of(PLATE, FROM_ABOVE)
    found = inspected(plate, above * 2)
    assert found.result == "incomplete"
    assert "thickness" in found.words
    assert found.unchecked[0].center[2] == pytest.approx(0, abs=0.01)

    rough = inspected(plate, scans_of(PLATE, sensor=ROUGH))
    assert rough.result == "incomplete"
    assert "too much for a tolerance of 0.2 mm" in rough.words

    unposed = inspected(plate, [replace(scan, to_table=None) for scan in scans_of(PLATE)])
    assert unposed.result == "incomplete"
    assert "poses" in unposed.words
    assert inspected(plate, [Scan(above[0].points[:3])]).result == "incomplete"


def test_poses_that_are_off_are_not_blamed_on_the_part(plate):
    rng = np.random.default_rng(1)
    scans = [
        replace(scan, to_table=Pose(translation=rng.normal(0, 0.3, 3)) @ scan.to_table)
        for scan in scans_of(PLATE)
    ]
    assert inspected(plate, scans).result == "incomplete"


def test_regions_are_exempted_and_the_tolerance_can_be_widened(plate):
    bottom = Exemptions(ends=[np.array([0.0, 0, -1])])
    found = inspected(plate, scans_of(PLATE, FROM_ABOVE), exemptions=bottom)
    assert found.result == "pass"
    assert {one.name for one in found.measurements if one.result == "exempt"} == {"thickness"}

    scans, box = scans_of(PIMPLED), Exemptions(boxes=[np.array([[41, 23, 7], [49, 31, 10]])])
    assert inspected(plate, scans, exemptions=box).result == "pass"
    assert inspected(plate, scans, tolerance=0.5).result == "pass"
    everything = Exemptions(boxes=[np.array([[-9, -9, -9], [99, 99, 99]])])
    assert inspected(plate, scans, exemptions=everything).result == "incomplete"


def test_registered_scans_and_one_fused_cloud_need_no_poses(plate):
    def registered(solid):
        return [replace(scan.moved(scan.to_table), to_table=None) for scan in scans_of(solid)]

    def fused(solid):
        return [Scan(np.vstack([scan.points for scan in registered(solid)]))]

    longer = Mesh(PLATE.vertices * [1 + 0.4 / 54, 1, 1], PLATE.faces)
    for given in registered, fused:
        assert inspected(plate, given(PLATE)).result == "pass"
        length = inspected(plate, given(longer)).measurements[0]
        assert (length.result, length.measured) == ("fail", pytest.approx(54.4, abs=0.03))
