"""The space that a part may fill, and the stage positions that are forbidden."""

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.rig.axes import AXES, Finite, NonNegative, Positive, Settings

Span = tuple[Finite, Finite]

_BARE_TABLE = 1.0  # mm; under a higher floor stands a fixture


class Envelope(Settings, frozen=True, kw_only=True):
    """The upright cylinder on the table that holds any part, in millimetres.

    Attributes:
        floor: Hits below this height are the table or a fixture.
        clearance: How near to the cylinder the sensor's reference point may come. It must cover
            the sensor's housing, and any of the table that stands out.
    """

    radius: Positive
    height: Positive
    floor: NonNegative = 0.5
    clearance: NonNegative = 30.0

    def __post_init__(self) -> None:
        if self.floor >= self.height:
            raise ValueError("`floor` must be less than `height`")

    @property
    def support(self) -> Floats | None:
        """The table's top as `Scan.support` has it; None if a fixture holds the part."""
        return np.array([0.0, 0, 1, 0]) if self.floor <= _BARE_TABLE else None

    @property
    def center(self) -> Floats:
        return np.array([0.0, 0.0, self.height / 2])

    @property
    def reach(self) -> float:
        """Distance from the centre to the rims."""
        return float(np.hypot(self.radius, self.height / 2))

    def widened(self, margin: float) -> "Envelope":
        """So many millimetres larger all round and on top, or smaller by up to a half."""
        radius, height = (max(size + margin, size / 2) for size in (self.radius, self.height))
        return replace(self, radius=radius, height=max(height, 1.01 * self.floor))

    def distance(self, points: Floats) -> Floats:
        """From (..., 3) points of the table frame to the cylinder; 0 inside it."""
        sideways = np.hypot(points[..., 0], points[..., 1]) - self.radius
        upward = np.abs(points[..., 2] - self.height / 2) - self.height / 2
        distances: Floats = np.hypot(np.maximum(sideways, 0), np.maximum(upward, 0))
        return distances

    def crossing(self, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """(N,) ranges at which rays enter and leave the cylinder; NaN for those that pass by."""
        flat_origins, flat = origins[:, :2], directions[:, :2]
        run = np.maximum((flat**2).sum(axis=1), 1e-18)
        nearest = -(flat_origins * flat).sum(axis=1) / run
        slack = self.radius**2 - ((flat_origins + nearest[:, None] * flat) ** 2).sum(axis=1)
        half_chord = np.sqrt(np.maximum(slack, 0) / run)
        rise = np.where(np.abs(directions[:, 2]) < 1e-9, 1e-9, directions[:, 2])
        ends = (np.array([[self.floor], [self.height]]) - origins[:, 2]) / rise
        enter = np.maximum(nearest - half_chord, ends.min(axis=0))
        leave = np.minimum(nearest + half_chord, ends.max(axis=0))
        crosses: Flags = leave > np.maximum(enter, 0)
        return np.where(crosses, enter, np.nan), np.where(crosses, leave, np.nan)


class KeepOut(Settings, frozen=True, kw_only=True):
    """Stage positions that no move may touch: those inside all of the spans given."""

    name: str
    turn: Span | None = None
    tilt: Span | None = None
    x: Span | None = None
    y: Span | None = None

    def __post_init__(self) -> None:
        spans = [span for span in (self.turn, self.tilt, self.x, self.y) if span is not None]
        if not spans or any(low >= high for low, high in spans):
            raise ValueError("give `turn`, `tilt`, `x` or `y`, each as [lowest, highest]")

    def touches(self, low: Floats, high: Floats) -> Flags:
        """Whether the zone meets each of the boxes with (..., 4) corners `low` and `high`."""
        touching = np.ones(low.shape[:-1], dtype=bool)
        for index, name in enumerate(AXES):
            if (span := getattr(self, name)) is not None:
                laps = 360 * np.ceil((low[..., index] - span[1]) / 360) if name == "turn" else 0
                touching &= high[..., index] >= span[0] + laps
                touching &= low[..., index] <= span[1] + laps
        return touching
