from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.planning import Density, SparseRaster
from beliefscan.compute.recognition.assumptions import OUTLINE_SHORTFALL
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.simulation import Group, Placed
from benchmarks.blocks import milled
from benchmarks.cast_rig import CastRig, random_turn

FEW = Density(4, 4, longest=1.0)
BRICK = milled(((0, 40), (0, 30), (0, 20)), [])
BALL = Superellipsoid(np.full(3, 20.0), np.ones(2))
# A mast with a beam, from whose far end a second leg hangs short of the table.
GALLOWS = milled(
    ((0, 60), (0, 10), (0, 60)), [((8, 50), (0, 10), (0, 48)), ((50, 60), (0, 10), (0, 30))]
)


def recording(rig, asked):
    def measure(stops):
        asked.extend(map(tuple, stops))
        return rig.measure(stops)

    return measure


@pytest.mark.parametrize("sweeps", [True, False])
@pytest.mark.parametrize("solid", [BALL, GALLOWS])
def test_thickening_reaches_the_whole_part_with_no_ray_twice(solid, sweeps, instrument, rng):
    instrument, asked = replace(instrument, sweeps=sweeps), []
    rig, raster = CastRig(instrument, solid, np.eye(3), rng), SparseRaster(instrument, 0, 0, FEW)
    hits = [raster.cover(recording(rig, asked)).points]
    while raster.thicken(16):
        hits.append(raster.cover(recording(rig, asked)).points)
    everywhere = rig.measure(instrument.raster(0, 0, instrument.pitch)).points
    aim = instrument.model.geometry.aim
    gaps = np.linalg.norm(aim(0, 0, everywhere)[:, None] - aim(0, 0, np.vstack(hits)), axis=2)
    assert len(set(asked)) == len(asked)
    assert len(hits[0]) < 0.7 * sum(map(len, hits))
    assert gaps.min(axis=1).max() < 7


@pytest.mark.parametrize("sweeps", [True, False])
def test_a_small_part_is_found_anywhere_and_the_pitch_follows_it(sweeps, instrument, rng):
    instrument = replace(instrument, sweeps=sweeps)
    bead = Superellipsoid(np.full(3, 4.0), np.ones(2))
    rig = CastRig(instrument, bead, np.eye(3), rng)
    rig.scene = Placed(bead, Pose(translation=np.array([25.0, -20, 4])))
    assert len(SparseRaster(instrument, 0, 0, Density(10, 4)).cover(rig.measure).points) >= 50


def test_only_rows_as_close_as_a_full_rasters_show_that_the_table_is_empty(instrument, rng):
    rig, asked = CastRig(instrument, BALL, np.eye(3), rng), []
    rig.scene = Group([])
    assert not len(SparseRaster(instrument, 0, 0, FEW).cover(recording(rig, asked)).points)
    rows, full = np.unique(np.array(asked)[:, 3]), instrument.raster(0, 0, instrument.pitch)[:, 3]
    assert np.abs(full[:, None] - rows).min(axis=1).max() < 0.75 * instrument.pitch


@pytest.mark.parametrize("sweeps", [True, False])
def test_rays_are_added_where_they_are_aimed(sweeps, instrument, rng):
    instrument = replace(instrument, sweeps=sweeps)
    rig, raster = CastRig(instrument, BALL, np.eye(3), rng), SparseRaster(instrument, 0, 0, FEW)
    aim = instrument.model.geometry.aim
    rows = np.unique(aim(0, 0, raster.cover(rig.measure).points)[:, 3].round(3))
    stop = np.array([[0, 0, 3, (rows[1] + rows[2]) / 2]])
    spot = rig.measure(stop).points
    assert raster.aim([spot], most=1)
    assert np.linalg.norm(raster.cover(rig.measure).points - spot, axis=1).min() < 1


def test_far_apart_rows_state_how_short_of_the_outline_they_fall(instrument, rng):
    shares, is_along = [], []
    for _ in range(12):
        rig = CastRig(instrument, BRICK, random_turn(rng), rng)
        scan = PreparedScan(SparseRaster(instrument, 0, 20, Density(7, 5)).cover(rig.measure))
        planes = scan.outline[:-1][np.isfinite(scan.outline[:-1, 4])]
        corners = (scan.frame.inverse() @ rig.pose).apply(BRICK.vertices)
        shares.extend(((corners @ planes[:, :3].T).max(axis=0) - planes[:, 3]) / planes[:, 4])
        is_along.extend(np.abs(scan.frame.rotate(planes[:, :3])[:, 0]) > 0.8)
    for chosen in np.array(is_along), ~np.array(is_along):
        assert np.array(shares)[chosen].mean() == pytest.approx(OUTLINE_SHORTFALL, abs=0.1)
