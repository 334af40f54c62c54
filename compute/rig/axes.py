"""The four stage axes: their names, limits and how long they take to move."""

from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from beliefscan.compute.arrays import Floats

AxisName = Literal["turn", "tilt", "x", "y"]
AXES: tuple[AxisName, ...] = ("turn", "tilt", "x", "y")
TURN, TILT, X, Y = range(4)
UNITS: dict[AxisName, str] = {"turn": "degrees", "tilt": "degrees", "x": "mm", "y": "mm"}

# Bounds on both sides also keep out NaN and infinity.
Finite = Annotated[float, msgspec.Meta(ge=-1e7, le=1e7)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e7)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e7)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of everything that a config file sets, so that a misspelt key is an error."""


class StagePosition(NamedTuple):
    """Where the stages stand, in degrees and millimetres. An axis that a rig lacks stays at 0.

    Arrays of positions are (..., 4) in this order.
    """

    turn: float = 0.0
    tilt: float = 0.0
    x: float = 0.0
    y: float = 0.0


class Axis(Settings, frozen=True, kw_only=True):
    """Limits and pace of one axis, in its own unit (degree or millimetre) and seconds.

    Attributes:
        limits: Lowest and highest safe position. Without them a turntable is endless and a tilt
            stage is never moved.
        settle: Time for vibration to die down after a move.
    """

    limits: tuple[Finite, Finite] | None = None
    speed: Positive
    acceleration: Positive
    settle: NonNegative = 0.05

    def __post_init__(self) -> None:
        if self.limits is not None and self.limits[0] >= self.limits[1]:
            raise ValueError("`limits` must be [lowest, highest]")


def ramped_time(
    distance: Floats | float, speed: Floats | float, acceleration: Floats | float
) -> Floats:
    """Seconds to cover a distance from rest to rest, with a trapezoid of speed."""
    length = np.abs(distance)
    cruising = length / speed + speed / acceleration
    return np.where(length * acceleration > speed**2, cruising, 2 * np.sqrt(length / acceleration))
