from dataclasses import replace

import numpy as np
import pytest

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.planning import SparseRaster
from beliefscan.compute.simulation import Group, Placed
from benchmarks.blocks import milled
from benchmarks.cast_rig import CastRig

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
def test_thickening_ends_with_every_hit_and_no_ray_twice(solid, sweeps, instrument, rng):
    instrument, asked = replace(instrument, sweeps=sweeps), []
    rig, raster = CastRig(instrument, solid, np.eye(3), rng), SparseRaster(instrument, 0, 0, 5, 12)
    hits = [len(raster.cover(recording(rig, asked)).points)]
    while raster.thicken(64):
        hits.append(len(raster.cover(recording(rig, asked)).points))
    full = instrument.raster(0, 0, instrument.pitch, packing=3 if sweeps else 1)
    assert len(set(asked)) == len(asked)
    assert set(asked) < set(map(tuple, full))
    assert hits[0] < sum(hits) / 2
    assert sum(hits) >= 0.95 * len(rig.measure(full).points)


@pytest.mark.parametrize("sweeps", [True, False])
def test_a_small_part_is_found_anywhere(sweeps, instrument, rng):
    instrument = replace(instrument, sweeps=sweeps)
    bead = Superellipsoid(np.full(3, 4.0), np.ones(2))
    rig = CastRig(instrument, bead, np.eye(3), rng)
    rig.scene = Placed(bead, Pose(translation=np.array([25.0, -20, 4])))
    assert len(SparseRaster(instrument, 0, 0, 4, 12).cover(rig.measure).points) >= 4


def test_only_the_whole_raster_shows_that_the_table_is_empty(instrument, rng):
    rig = CastRig(instrument, BALL, np.eye(3), rng)
    rig.scene = Group([])
    assert not len(SparseRaster(instrument, 0, 0, 4, 12).cover(rig.measure).points)
    assert rig.rays == len(instrument.raster(0, 0, instrument.pitch, packing=3))


def test_rows_are_added_where_they_are_asked_for(instrument, rng):
    rig, raster = CastRig(instrument, BALL, np.eye(3), rng), SparseRaster(instrument, 0, 0, 4, 12)
    raster.cover(rig.measure)
    spot = np.array([0, 0, 20]) - 20 * instrument.sight_at(rig.position)
    assert raster.ask_for(spot[None], np.ones(1), reach=5)
    heights = instrument.model.geometry.aim(
        0, 0, np.vstack([spot, raster.cover(rig.measure).points])
    )
    assert np.abs(heights[1:, 3] - heights[0, 3]).max() < 6
