"""Judges a part at its tolerance, in the pose that the recogniser finds."""

from beliefscan.compute.inspection.dimensions import Measurement
from beliefscan.compute.inspection.exemptions import Exemptions
from beliefscan.compute.inspection.inspector import Inspector
from beliefscan.compute.inspection.result import Inspection

__all__ = ["Exemptions", "Inspection", "Inspector", "Measurement"]
