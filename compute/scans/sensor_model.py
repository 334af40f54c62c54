"""How a sensor errs. It belongs to the sensor, never to the part."""

import math
from dataclasses import dataclass

from beliefscan.compute.errors import InputError

USUAL_MAX_SLANT = 70.0


@dataclass(frozen=True)
class SensorModel:
    """Standard deviations along the ray, in millimetres.

    Attributes:
        noise: The error that differs from one ray to the next.
        smooth_error: The error that neighbouring rays share, and that averaging does not remove.
        max_slant: Degrees between a ray and the surface's normal, up to which readings are sure.
    """

    noise: float
    smooth_error: float
    max_slant: float = USUAL_MAX_SLANT

    @property
    def sigma(self) -> float:
        """Both errors together."""
        return math.hypot(self.noise, self.smooth_error)

    def __post_init__(self) -> None:
        for name in ("noise", "smooth_error"):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise InputError(f"A sensor's {name} must be zero or more mm, not {value}.")
        if not 0 < self.max_slant <= 90:
            raise InputError(
                f"A sensor's max_slant must lie between 0 and 90 degrees, not at {self.max_slant}."
            )
