"""Scanning a new part from all sides, for as long as each view still adds to its model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.planning import Outlook, explore, fresh_side, teaching_raster
from beliefscan.compute.progress import part_of
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.service.state import Lease
from beliefscan.daemon.service.work.context import WorkerContext
from beliefscan.daemon.service.work.run import MOVED
from beliefscan.daemon.storage.draft import Draft
from beliefscan.daemon.storage.folder import DRAFT_FILE
from beliefscan.drivers.rig import Rig
from beliefscan.protocol.replies import RefusedError

USUAL_VIEWS = 5
MUCH_UNSEEN = 0.5


class Exploration:
    """Teaches one placement of a part. Each view is saved as a draft until `forget` is called.

    Attributes:
        notes: What the user should be told.
    """

    def __init__(self, context: WorkerContext, name: str, tolerance: float, lease: Lease) -> None:
        self.notes: list[str] = []
        self._context, self._tolerance, self._lease = context, tolerance, lease
        self._path: Path = context.library_file.path.with_name(DRAFT_FILE)
        self._draft = Draft(name, [], np.empty((0, 3)), [], 0.0)

    def scans(self) -> list[Scan]:
        context = self._context
        first = fresh_side(context.instrument, context.position, self._draft.sights)
        self._resume()
        before = len(self._draft.scans)
        outlook = self._outlook() if before else Outlook(first, USUAL_VIEWS, 1.0)
        with context.board.progress_of("exploring", self._lease.check) as report:
            while outlook.side:
                done = len(self._draft.scans) - before
                self._scan(outlook.side.position, part_of(report, done, done + outlook.views_left))
                outlook = self._outlook()
        if not context.on_rig(Rig.references_agree):
            self.forget()
            raise RefusedError("interrupted", MOVED)
        if outlook.unseen > MUCH_UNSEEN:
            self.notes.append(
                f"The rig could not see {outlook.unseen:.0%} of the surface. Turn the part over "
                "and teach its underside."
            )
        return [scan for scan in self._draft.scans if len(scan.points)]

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

    def _resume(self) -> None:
        """Take up the draft of this name, if its part still lies where it did."""
        rig, draft = self._context.devices.rig, Draft.load(self._path)
        rig.forget_references()
        if draft is None or draft.name != self._draft.name:
            return
        rig.references = list(draft.references)
        reachable = all(rig.model.reachable(rays.stops).all() for rays in draft.references)
        if reachable and self._context.on_rig(Rig.references_agree):
            self._draft = draft
            self.notes.append(
                f"The lesson went on after view {len(draft.scans)}, where it had stopped."
            )
        else:
            rig.forget_references()
            self.notes.append("The part has moved since the lesson stopped, so it began afresh.")

    def _scan(self, position: StagePosition, report: Callable[[float, float], None]) -> None:
        context, draft, rig = self._context, self._draft, self._context.devices.rig
        self._lease.check()
        began = rig.clock.now()
        scan = context.measure(teaching_raster(context.instrument, position), report)
        if not (draft.scans or len(scan.points)):
            raise InputError("The table is empty. Put the part on it, inside the envelope.")
        if context.halt_if_outside(scan):
            self._lease.check()  # which raises that fault
        self._draft = Draft(
            draft.name,
            [*draft.scans, scan],
            np.vstack([draft.sights, context.instrument.sight_at(position)]),
            list(rig.references),
            draft.seconds + rig.clock.now() - began,
        )
        self._draft.save(self._path)

    def _outlook(self) -> Outlook:
        context, draft = self._context, self._draft
        return explore(
            draft.scans,
            draft.sights,
            context.instrument,
            context.position,
            tolerance=self._tolerance,
            view_seconds=draft.seconds / len(draft.scans),
        )
