"""Lays things on an emulated table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.geometry.resting import resting_poses
from beliefscan.compute.simulation import Group, Placed, Solid, as_mesh, cast
from beliefscan.drivers.emulators.world import resting

_UP = np.array([0.0, 0, 1])
_GAP = 5.0  # mm between things in a row
_PROBES_ACROSS = 100


@dataclass(frozen=True, eq=False)
class Piece:
    """A thing to lay on the table.

    Attributes:
        at: Where its middle goes in the table frame. Those with None form a row along x.
        yaw: Degrees about the vertical.
        rest: 0 for the way up that it was drawn; from 1, its resting poses, likeliest first.
    """

    solid: Solid
    at: tuple[float, float] | None = None
    yaw: float = 0.0
    rest: int = 0


def arranged(pieces: Sequence[Piece]) -> Placed | None:
    """All of them in the table frame. Each comes down, level, on the table or those before it."""
    standing = [_standing(piece) for piece in pieces]
    widths = np.array([np.ptp(as_mesh(one).vertices[:, 0]) + _GAP for one in standing])
    widths *= [piece.at is None for piece in pieces]
    middles = np.cumsum(widths) - (widths + widths.sum()) / 2
    laid: list[Placed] = []
    for piece, one, middle in zip(pieces, standing, middles, strict=True):
        x, y = piece.at or (middle, 0.0)
        slid = _shifted(one, x, y, 0.0)
        laid.append(_shifted(slid, 0.0, 0.0, _lift(slid, laid)))
    return Placed(Group(laid), Pose()) if laid[1:] else next(iter(laid), None)


def _standing(piece: Piece) -> Placed:
    rotation = rotation_about(_UP, piece.yaw)
    if piece.rest:
        poses = resting_poses(as_mesh(piece.solid))
        if piece.rest > len(poses):
            raise InputError(f"It has {len(poses)} resting poses, so there is no {piece.rest}.")
        rotation = rotation @ poses[piece.rest - 1].rotation
    return Placed(piece.solid, resting(Placed(piece.solid, Pose(rotation))).pose @ Pose(rotation))


def _shifted(placed: Placed, x: float, y: float, z: float) -> Placed:
    return Placed(placed.solid, Pose(translation=np.array([x, y, z])) @ placed.pose)


def _lift(upper: Placed, lower: list[Placed]) -> float:
    """How far one that stands on the table must rise to clear the others."""
    if not lower:
        return 0.0
    vertices, sky = as_mesh(upper).vertices, as_mesh(Group(lower)).vertices[:, 2].max() + 1
    steps = np.linspace(vertices.min(axis=0), vertices.max(axis=0), _PROBES_ACROSS)
    floor = np.stack(np.meshgrid(steps[:, 0], steps[:, 1], 0.0), axis=-1).reshape(-1, 3)
    bottoms = cast(upper, floor - _UP, _UP)[0] - 1
    tops = sky - cast(Group(lower), floor + sky * _UP, -_UP)[0]
    return float((tops - bottoms).max(initial=0))
