from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.fitting.fit import as_fit
from beliefscan.compute.fitting.fused import solve_together
from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.planning import MergeError, merge_turned_over
from beliefscan.compute.simulation import DEMO_OBJECTS
from benchmarks.blocks import cube_with_three_cuts, milled
from benchmarks.cast_rig import CastRig, random_turn

OVER = rotation_about(np.eye(3)[0], 180)


def explored(instrument, solid, rotation, rng, **options):
    rig = CastRig(instrument, solid, rotation, rng)
    return rig, *zip(*rig.exploration(**options), strict=True)


def test_exploration_goes_all_round_and_stops(instrument, rng):
    rig, scans, outlooks = explored(instrument, DEMO_OBJECTS["lemon"], np.eye(3), rng)
    assert 3 <= len(scans) <= 7
    assert abs(outlooks[0].views_left + 1 - len(scans)) <= 2
    assert outlooks[-1].unseen < 0.3 < 0.6 < outlooks[0].unseen
    around = np.array([rotation_about(np.eye(3)[2], turn)[0] for turn in range(0, 360, 30)])
    assert (around @ rig.sights.T).max(axis=1).min() > 0.4


def test_exploration_ends_with_a_tight_fit_of_all_that_can_be_seen(instrument, rng):
    coarse = replace(instrument, pitch=6.0, noise=1.0, sweeps=False)
    _, scans, _ = explored(coarse, DEMO_OBJECTS["round_block"], np.eye(3), rng, tolerance=0.6)
    first, last = (as_fit(solve_together(some)) for some in (scans[:1], scans))
    points = last.surface_points(200)
    error = last.prediction_error(points[points[:, 2] > 12]).max()
    assert error < 0.4
    assert first.prediction_error(first.surface_points(200)).max() > 2 * error


def test_the_underside_is_merged_where_it_belongs(instrument, rng):
    cube = cube_with_three_cuts()
    first, earlier, _ = explored(instrument, cube, random_turn(rng), rng)
    second, later, _ = explored(instrument, cube, random_turn(rng) @ OVER, rng)
    merged = merge_turned_over(earlier, later, instrument.model.envelope)
    truth = first.pose @ second.pose.inverse()
    for scan in merged[len(earlier) :]:
        errors = scan.to_table.apply(scan.points) - truth.apply(scan.points)
        assert np.linalg.norm(errors, axis=1).mean() < 0.6

    with pytest.raises(MergeError, match="as it did before"):
        merge_turned_over(earlier, earlier, instrument.model.envelope)
    _, other, _ = explored(instrument, DEMO_OBJECTS["lemon"], np.eye(3), rng)
    with pytest.raises(MergeError, match="too little"):
        merge_turned_over(earlier, other, instrument.model.envelope)


def test_ends_that_could_meet_either_way_round_are_not_merged(instrument, rng):
    pockets = [((6, 26), (8, 30), (0, 8)), ((6, 22), (6, 22), (36, 44))]
    block = milled(((0, 56), (0, 38), (0, 44)), pockets)
    earlier, later = (explored(instrument, block, way, rng)[1] for way in (np.eye(3), OVER))
    with pytest.raises(MergeError, match="more than one way"):
        merge_turned_over(earlier, later, instrument.model.envelope)
