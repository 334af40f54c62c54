"""Small samples of the `laser`, `camera` and `catalogue` workloads."""

import os

import numpy as np
import pytest

from beliefscan.drivers.files import read_mesh
from benchmarks import real, shop
from benchmarks.cut_outs import answer, answers_left_out
from benchmarks.report import data_folder
from benchmarks.trials import learn_from_meshes

pytestmark = pytest.mark.skipif("BELIEFSCAN_DATA" not in os.environ, reason="needs BELIEFSCAN_DATA")


@pytest.mark.parametrize(
    ("data_set", "names", "least_named"),
    [
        ("stanford", ["bunny", "dragon"], 0.85),
        ("ycbv", ["004_sugar_box", "006_mustard_bottle", "025_mug"], 0.55),  # three are much hidden
    ],
    ids=["laser", "camera"],
)
def test_real_scans_are_named_only_if_taught(data_set, names, least_named):
    meshes = real.meshes([data_set])
    library = learn_from_meshes({name: meshes[name] for name in names})
    cases = [case for case in real.cut_outs([data_set]) if case.truth.name in names][:12]
    answers = [answer(case, library) for case in cases]
    assert sum(one.is_posed_right for one in answers) > least_named * len(cases)
    assert [one.title for one in answers if one.likeliest != one.truth] == []
    assert [one.title for one in answers if one.is_confident and not one.is_named] == []
    assert [one.title for one in answers_left_out(cases, library) if one.is_confident] == []


def test_an_angle_is_not_lost_among_its_family(rng):
    folder = data_folder("shop")
    family = sorted(folder.glob("catalogue/a_60x[34]0x*.stl"))
    library = learn_from_meshes({file.stem: read_mesh(file, "mm") for file in family})
    placed = read_mesh(folder / "placed/a_60x40x15_yaw313.stl", "mm")
    case = shop.make_case("a_60x40x15", placed, rng, shop.SENSORS["fine"], is_posed=True)
    result = shop.run_case(case, library)
    assert result.first_said == result.said == "a_60x40x15"


def test_a_nearly_symmetric_part_cannot_hide_its_missing_feature_in_bad_views():
    library = learn_from_meshes({"housing": shop.shop_meshes("taught")["housing"]})
    closed, rng = shop.shop_meshes("untaught")["housing_no_port"], np.random.default_rng(7)
    cases = [shop.make_case("closed", closed, rng, shop.SENSORS["fine"], True) for _ in range(4)]
    assert "housing" not in [shop.run_case(case, library).said for case in cases]
