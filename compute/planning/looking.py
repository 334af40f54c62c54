"""Active recognition: which side to scan next, and when its rays are enough."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.planning.advice import Suggestion, best_sides
from beliefscan.compute.planning.forecast import Forecast, novelty
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.planning.rays import SparseRaster
from beliefscan.compute.recognition import Evidence, Library
from beliefscan.compute.rig import StagePosition, UnsafeMoveError

# Rows across the part, by whether they are swept: then the rays along them are free. A few rows pin
# a superellipsoid down, but a free-form object may have a feature between any two.
_PLAIN_ROWS = {True: 4, False: 7}
_FREE_FORM_ROWS = {True: 8, False: 12}
_THICK_ROWS = 14
_ASPECT = 12
_BEST_SLOPE = -0.6  # of a first look, which should show the top as well as the side
_MOST_ADDITIONS = 2
_STAYING = 0.5  # of the best other side's gain


class Look:
    """One view, from its first sparse rows until more rays would not pay."""

    def __init__(self, instrument: Instrument, library: Library, side: Suggestion) -> None:
        rows = (
            _PLAIN_ROWS if len(library.superellipsoids[0]) == len(library) else _FREE_FORM_ROWS
        )[instrument.sweeps]
        self.raster = SparseRaster(
            instrument, side.position.turn, side.position.tilt, rows, _ASPECT
        )
        self._instrument = instrument
        self._additions = 0

    def wants_more(self, evidence: Evidence, seen: Floats) -> bool:
        """Whether to `cover` the raster again. Evidence and sights end with this view so far."""
        view = evidence.seen[-1]
        if not self._instrument.aims_rays:
            return False
        if not view.passed:
            # Too few rays may be to blame, and two such views would make the part unknown.
            return self.raster.thicken(_THICK_ROWS if view.is_stranger else 2 * _THICK_ROWS)
        if evidence.outcome:
            return False
        # What keeps a plain shape in doubt is a size, which closer rows measure better.
        is_plain = evidence.library[view.passed[0]].is_superellipsoid
        if is_plain and self.raster.thicken(_THICK_ROWS):
            return True
        self._additions += 1
        if self._additions > _MOST_ADDITIONS:
            return False
        forecast = Forecast(evidence, self._instrument, seen)
        if not (found := forecast.dispute(seen[-1])):
            return False
        gain, dispute = found
        if gain <= _STAYING * forecast.gains(self._instrument.viewpoints.sights).max():
            return False
        return self.raster.ask_for(dispute.points, dispute.worth, dispute.reach)


def fresh_side(instrument: Instrument, position: StagePosition, seen: Floats) -> Suggestion:
    """A side to look from with no advice to go by: near, well raised, and unlike the (S, 3) seen.

    Raises:
        UnsafeMoveError: No safe route leads to any.
    """
    sights = instrument.viewpoints.sights
    appeal = np.exp(-4 * (sights[:, 2] - _BEST_SLOPE) ** 2) * (novelty(sights, seen) + 1e-6)
    for side in best_sides(appeal, instrument, position, view_seconds=10, count=1):
        return side
    where = instrument.model.describe(position)
    raise UnsafeMoveError(f"no safe path leads from {where} to any view: check the keep-out zones")
