"""Which side to scan next, and with which rays, until an inspection is complete."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.neighbours import closest, sample, tree_of
from beliefscan.compute.inspection.result import SpotMap
from beliefscan.compute.inspection.spots import exposed
from beliefscan.compute.planning.advice import best_sides
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.axes import X, Y
from beliefscan.compute.rig.raster import MAX_RAYS
from beliefscan.compute.scans.sensor_model import USUAL_MAX_SLANT

_MOST_SPOTS = 1500
_TRIES = 3  # views of a spot, after which more will not prove it
_PACKING = 4  # rays in a swept row, for each row
_MARGIN = 2.0  # spots' widths around those that are wanted, which takes in some of the table
_FEWEST_ROWS = 10  # a narrower strip is too little to recognise
_VIEW_SECONDS = 60.0


def inspection_rays(
    spot_map: SpotMap, instrument: Instrument, position: StagePosition, seen: Floats
) -> Floats | None:
    """(N, 4) stops of the view that reads most of what is wanted; None if none would help.

    Args:
        seen: (S, 3) lines of sight of the views that this has chosen so far, in the table frame.
    """
    spots, chosen = spot_map.spots, sample(np.flatnonzero(spot_map.is_wanted), _MOST_SPOTS)
    sights = spot_map.to_model.rotate(np.vstack([seen, instrument.viewpoints.sights]))
    points, slant = spots.points[chosen], min(spot_map.sensor.max_slant, USUAL_MAX_SLANT)
    cosines = exposed(spot_map.surface, points, spots.normals[chosen], sights, slant)
    before, cosines = cosines[: len(seen)], cosines[len(seen) :]
    worth = 0.5 ** before.sum(axis=0) * (np.count_nonzero(before, axis=0) < _TRIES)
    if not (sides := best_sides(cosines @ worth, instrument, position, _VIEW_SECONDS, 1)):
        return None
    turn, tilt, *_ = sides[0].position
    pitch = max(spots.width / 2, 2.1 * instrument.model.envelope.reach / MAX_RAYS**0.5)
    if not instrument.aims_rays:
        return instrument.raster(turn, tilt, pitch)
    stops = instrument.raster(turn, tilt, pitch, _PACKING if instrument.sweeps else 1)
    sight = spot_map.to_model.rotate(sides[0].sight)[None]
    wanted = spots.points[spot_map.is_wanted], spots.normals[spot_map.is_wanted]
    shown = wanted[0][exposed(spot_map.surface, *wanted, sight, slant)[0] > 0]
    aim, back = instrument.model.geometry.aim, spot_map.to_model.inverse()
    wanted_ys = aim(turn, tilt, back.apply(shown))[:, Y:]
    reach = max(spots.width, (_FEWEST_ROWS * pitch - np.ptp(wanted_ys)) / 2)
    is_near = closest(tree_of(wanted_ys), stops[:, Y:])[0] < reach
    # Rows cross the whole part, so that the recogniser sees both its edges.
    across = aim(turn, tilt, back.apply(spot_map.surface.hull))[:, X]
    margin = _MARGIN * spots.width
    is_near &= (stops[:, X] > across.min() - margin) & (stops[:, X] < across.max() + margin)
    return stops[is_near] if is_near.any() else None
