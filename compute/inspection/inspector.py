"""From scans of one part to a result: pass, fail, or incomplete."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.inspection import wording
from beliefscan.compute.inspection.exemptions import Exemptions
from beliefscan.compute.inspection.judgement import Judgement
from beliefscan.compute.inspection.posing import groups_of, in_their_frame, share_a_frame
from beliefscan.compute.inspection.result import Inspection, Result
from beliefscan.compute.models.library import KnownObject, Library
from beliefscan.compute.recognition import Evidence, View, accumulate, observe
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.scan import Scan

_MOST_HITS, _MOST_HITS_OF_ALL = 60_000, 400_000  # of one scan; about, of a run


class Inspector:
    """Takes the scans of one part, and judges it as one object.

    Args:
        up: (3,) in the table's frame, for scans that do not say what the part lies on.

    Attributes:
        evidence: Of the scans, with no other object in the library.
    """

    def __init__(
        self,
        known: KnownObject,
        tolerance: float | None = None,
        exemptions: Exemptions | None = None,
        up: Floats | None = None,
    ) -> None:
        self.known = replace(known, tolerance=tolerance) if tolerance else known
        self.evidence = Evidence.start(Library([self.known]))
        self._exemptions, self._up = exemptions or Exemptions(), up
        self._scans: dict[View, PreparedScan] = {}

    def add(self, scan: Scan) -> None:
        """A scan that was given before adds nothing."""
        if any(np.array_equal(scan.points, one.scan.points) for one in self._scans.values()):
            return
        view = observe(scan, self.evidence.library, hints=self.evidence.hints)
        self.evidence = accumulate(self.evidence, view)
        if view.contenders:
            most = min(_MOST_HITS, _MOST_HITS_OF_ALL // (len(self._scans) + 1))
            self._scans[view] = view.contenders.scan.with_hits(most)

    def framed(self, scans: Sequence[Scan]) -> list[Scan]:
        """The scans, with poses that say so if they have none but lie in one frame."""
        if len(scans) < 2 or any(scan.to_table for scan in scans):
            return list(scans)
        views = [observe(scan, self.evidence.library) for scan in scans]
        return in_their_frame(scans) if share_a_frame(views) else list(scans)

    def inspect(self) -> Inspection:
        if not (groups := groups_of(self.evidence, self._scans)):
            outcome = self.evidence.outcome
            result: Result = "fail" if outcome == "unknown" else "incomplete"
            return Inspection(self.known, result, [], 0.0, [], [], wording.not_found(outcome))
        sensors = [view.contenders.sensor for view in self._scans if view.contenders]
        return Judgement(self.evidence, groups, sensors, self._exemptions, self._up).inspection()
