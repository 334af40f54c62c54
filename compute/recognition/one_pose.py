"""Holding look-alike objects to one pose for a whole run, where the stages place the views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.view import View
from beliefscan.compute.scans.prepared import PreparedScan, prepare
from beliefscan.compute.surfaces.lays import Lays

_CONTENDING = 7.0  # log probability below the best
_MOST_CONTENDERS = 8
_MOST_SHEETS = 4
_POSSIBLE = 4.0  # log likelihood below the best lay's


@dataclass(frozen=True, eq=False)
class OnePose:
    """The lays of the free-form objects that contend with another. Primitives hide nothing.

    Attributes:
        sights: Of the views that were tried, by their numbers in the run.
        lays: For each object's place in the library, one for each of its sheets.
    """

    sights: Mapping[int, PreparedScan] = field(default_factory=dict)
    lays: Mapping[int, Sequence[Lays]] = field(default_factory=dict)

    def updated(
        self, library: Library, seen: Sequence[View], weights: Floats, logs: Floats
    ) -> OnePose:
        """`logs` are the (K,) log probabilities of the objects with each view in its own pose."""
        ranked = np.argsort(-logs)[:_MOST_CONTENDERS]
        contenders = ranked[logs[ranked] > logs.max(initial=-np.inf) - _CONTENDING].tolist()
        models = {at: library.objects[at].surface for at in contenders if len(contenders) > 1}
        usable = {at: m for at, m in models.items() if m and len(m.sheets) <= _MOST_SHEETS}
        if not usable:
            return replace(self, lays={})
        sights = dict(self.sights)
        for number, view in enumerate(seen):
            scan = view.scan
            is_new = number > max(sights, default=-1) and weights[number] and view.passed
            if is_new and view.poses and scan and scan.to_table and scan.has_rays:
                sight = prepare(scan)
                sights[number] = replace(sight, frame=scan.to_table @ sight.frame)
        lays = {}
        for at, model in usable.items() if sights else ():
            sheets = self.lays.get(at) or [Lays.start(model, n) for n in range(len(model.sheets))]
            for sight in list(sights.values())[len(sheets[0].sights) :]:
                sheets = [sheet.extended(sight) for sheet in sheets]
            lays[at] = sheets
        return OnePose(sights, lays)

    def deficits(self, weights: Floats, objects: int) -> Floats:
        """(V, K) log likelihood that each view loses when an object has its best single lay."""
        lost, numbers = np.zeros((len(weights), objects)), list(self.sights)
        for at, sheets in self.lays.items():
            deficits = np.vstack([sheet.deficits for sheet in sheets])
            lost[numbers, at] = deficits[(deficits @ weights[numbers]).argmin()]
        return lost

    def poses_of(self, at: int, weights: Floats) -> list[tuple[Pose, float]]:
        """An object's possible poses on the table, each with its log likelihood less the best's."""
        sheets = self.lays.get(at, ())
        totals = [sheet.deficits @ weights[list(self.sights)] for sheet in sheets]
        least = min((float(total.min()) for total in totals), default=0)
        return [
            (sheet.on_table(lay), least - float(total[lay]))
            for sheet, total in zip(sheets, totals, strict=True)
            for lay in np.flatnonzero(total < least + _POSSIBLE).tolist()
        ]
