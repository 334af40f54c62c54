"""Active recognition: which side to scan next, and when its rays are enough."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.planning.advice import Suggestion, best_sides
from beliefscan.compute.planning.hypotheses import Hypotheses, novelty
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.planning.rays import SparseRaster
from beliefscan.compute.recognition import Evidence, Library, View
from beliefscan.compute.rig import StagePosition, UnsafeMoveError

# Rows across the part, by whether they are swept: then the rays along them are free. A few rows pin
# a superellipsoid down, but a free-form object may have a feature between any two.
_PLAIN_ROWS = {True: 4, False: 7}
_FREE_FORM_ROWS = {True: 8, False: 12}
_THICK_ROWS = 14
_ASPECT = 12
_CLEAR_CUT = 20.0  # log likelihood between the best object and the next
_VOUCHED = 5.0  # log likelihood over a stranger, at which a view has shown every size
_BEST_SLOPE = -0.6  # of a first look, which should show the top as well as the side
_MOST_ADDITIONS = 2
_STAYING = 0.5  # of the best other side's gain


class Look:
    """One view, from its first sparse rows until more rays would not pay."""

    def __init__(self, instrument: Instrument, library: Library, side: Suggestion) -> None:
        rows = (_FREE_FORM_ROWS if len(library.free_form[0]) else _PLAIN_ROWS)[instrument.sweeps]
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
        if _rests_on_fine_measure(view) and self.raster.thicken(_THICK_ROWS):
            return True
        self._additions += 1
        if evidence.outcome or self._additions > _MOST_ADDITIONS:
            return False
        hypotheses = Hypotheses(evidence, self._instrument, seen)
        if not (found := hypotheses.dispute(seen[-1])):
            return False
        gain, dispute = found
        if gain <= _STAYING * hypotheses.gains(self._instrument.viewpoints.sights).max():
            return False
        return self.raster.ask_for(dispute.points, dispute.worth, dispute.reach)


def _rests_on_fine_measure(view: View) -> bool:
    """Whether a superellipsoid leads a rival or a stranger narrowly: they differ by a size."""
    best = int(view.log_ratios.argmax())
    ratio, others = view.log_ratios[best], np.delete(view.log_ratios, best)
    is_narrow = ratio < _VOUCHED or ratio - others.max(initial=-np.inf) < _CLEAR_CUT
    return view.library.objects[best].surface is None and bool(is_narrow)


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
