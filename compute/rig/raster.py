"""Grids of rays that cover the envelope."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.rig.axes import TURN, StagePosition, X, Y
from beliefscan.compute.rig.model import RigModel, UnsafeMoveError

MAX_RAYS = 1_000_000
# A rig with no x stage turns the table through this many degrees each way instead.
_TURN_SPAN = 60.0


def facing(model: RigModel, turn: float, tilt: float) -> Floats:
    """(1, 4) the one position of a camera's view, or the middle of a profiler's sweep."""
    stop = model.geometry.aim(turn, tilt, model.envelope.center[None])
    stop[:, X:] = np.clip(stop, *model.limits)[:, X:]
    if not model.reachable(stop)[0]:
        position = StagePosition(*stop[0].tolist())
        model.route(position, position)
        raise UnsafeMoveError(f"{model.describe(position)} is out of reach")
    return stop


def raster(
    model: RigModel, turn: float, tilt: float, pitch: float, *, fan: bool = False, packing: int = 1
) -> Floats:
    """(N, 4) reachable stage positions for one view, with rays `pitch` mm apart.

    Rows run to and fro along x, from the bottom up. With `fan`, for a line scanner, there is one
    position a row. A rig that lacks the stage to spread its rays sideways turns the table.
    `packing` puts that many times more rays in a row along x, which costs a sweep no time.
    """
    envelope = model.envelope
    if not pitch > 0 or (2 * envelope.reach / pitch) ** 2 > MAX_RAYS:
        finest = 2 * envelope.reach / MAX_RAYS**0.5
        raise InputError(f"the pitch must be at least {finest:.2g} mm on this rig, not {pitch:g}")
    middle = model.geometry.aim(turn, tilt, envelope.center[None])[0]
    along_x, along_y, beam = model.geometry.sensor_basis()
    count = int(envelope.reach / pitch) + 1
    offsets = np.arange(-count, count + 1) * pitch
    across, rows = np.zeros((1, 4)), np.zeros((1, 4))
    if model.can_move("y"):
        rows = np.outer(offsets / np.linalg.norm(np.cross(along_y, beam)), np.eye(4)[Y])
    if model.can_move("x") and not fan:
        packed = np.arange(-count * packing, count * packing + 1) * pitch / packing
        across = np.outer(packed / np.linalg.norm(np.cross(along_x, beam)), np.eye(4)[X])
    elif model.can_move("turn") and not (fan and model.can_move("y")):
        angles = np.arange(-_TURN_SPAN, _TURN_SPAN, np.degrees(pitch / envelope.radius))
        across = np.outer(angles, np.eye(4)[TURN])
    middle[[X, Y]] *= model.can_move("x"), model.can_move("y")
    grid = middle + rows[:, None] + across
    grid[1::2] = grid[1::2, ::-1]
    stops: Floats = grid.reshape(-1, 4)
    stops = stops[model.reachable(stops)]
    if not fan:
        stops = stops[np.isfinite(envelope.crossing(*model.geometry.rays(stops))[0])]
    if not len(stops):
        position = StagePosition(turn, tilt, *np.clip(middle, *model.limits)[[X, Y]])
        model.route(position, position)
        raise UnsafeMoveError(
            "no reachable ray meets the envelope: check the geometry and the limits of x and y"
        )
    return stops
