"""Telling whether two scans looked at the same side of an object."""

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.scans.own_frame import FRAME, PRINCIPAL, SPREAD
from beliefscan.compute.scans.sampling import Sample
from beliefscan.compute.scans.scan import Scan

# Between these, a view goes from a repeat to wholly new.
_SAME_DEGREES, _NEW_DEGREES = 4.0, 25.0
_SAME_SCATTER, _NEW_SCATTER = 0.05, 0.12


@dataclass(frozen=True, eq=False)
class Vantage:
    """Where a scan was taken from, as far as that can be told.

    Attributes:
        sight: (3,) line of sight in the table's frame, if the stages' pose is known.
        scatter: (3, 3) covariance of the points in the scan's frame, in mm^2.
    """

    sight: Floats | None
    scatter: Floats
    points: int

    @staticmethod
    def of(scan: Scan, sample: Sample) -> "Vantage":
        frame = sample.summary[FRAME : FRAME + 3]
        axes = sample.summary[SPREAD, :, None] * (sample.summary[PRINCIPAL : PRINCIPAL + 3] @ frame)
        sight = scan.to_table.rotate(frame[2]) if scan.to_table and scan.has_rays else None
        return Vantage(sight, axes.T @ axes * sample.scale**2, len(scan.points))

    def is_copy_of(self, other: "Vantage") -> bool:
        """Whether both are the very same scan."""
        return self.points == other.points and np.allclose(self.scatter, other.scatter, rtol=1e-5)

    def overlap(self, other: "Vantage") -> float:
        """1 for a repeat of the other view, 0 for a new one."""
        if self.sight is not None and other.sight is not None:
            apart = math.degrees(math.acos(min(max(float(self.sight @ other.sight), -1), 1)))
            same, new = _SAME_DEGREES, _NEW_DEGREES
        else:
            apart = float(np.linalg.norm(self.scatter - other.scatter) / np.trace(self.scatter))
            sampling = max(1, math.sqrt(400 / min(self.points, other.points)))
            same, new = _SAME_SCATTER * sampling, _NEW_SCATTER * sampling
        return min(max((new - apart) / (new - same), 0), 1)
