"""Explains a scene one object at a time, the worthiest lead first, and each ray once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Ints
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.view import Searches, View
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.bodies import Body, body_in, proposals_from
from beliefscan.compute.scenes.cutting import (
    Cut,
    cut_by_pixels,
    cut_by_pose,
    glimpses_of,
    visible_share,
)
from beliefscan.compute.scenes.leads import FACING, SUPPORT, WORTH, Board
from beliefscan.compute.scenes.leftovers import leftovers
from beliefscan.compute.scenes.patches import extent_of
from beliefscan.compute.scenes.pool import NO_LEADS, Leads, polished, search_board

Observer = Callable[[Scan, Searches | None], View]

_ATTEMPTS = 2
_LEAST_VISIBLE = 0.2  # of an outline; a smaller glimpse fits too many things to be followed up
_LEAST_SUPPORT, _LEAST_PIXELS = 0.12, 50  # of what faces the sensor
_LEAST_WORTH = 0.3  # of the support
_WORTHIER = 1.15  # than a lead that failed on the same patch
_RUNS_ON = 0.08  # of a cut's pixels, from which another object may lie flush with it
_MOST_INSIDE = 0.06  # of a surface, that may seem to lie within another object
_LEAST_LEFT = 0.05  # of the smallest object's area, for a thing to be reported
_CLEAN = 0.6  # of the rays around a thing, that pass behind it
_RIVALS = 20


@dataclass(frozen=True, eq=False)
class Find:
    """One thing in a scene.

    Attributes:
        scan: Its own rays, in the scene's frame.
        view: What they show.
        visible: The share of its outline that nothing hides; None if no object passed.
    """

    scan: Scan
    view: View
    visible: float | None = None


class _Trial(NamedTuple):
    leads: Leads
    cut: Cut
    view: View
    body: Body


class Explanation:
    """The finds so far, and the board on which they have claimed their pixels."""

    def __init__(self, board: Board, library: Library, observer: Observer) -> None:
        self.finds: list[Find] = []
        self._board, self._library, self._observer = board, library, observer
        self._frame = board.patches.image.frame
        self._bodies: list[Body] = []
        self._refused: list[_Trial] = []
        self._tried = np.zeros(len(board.patches.sizes))
        self._attempts, self._leads = 0, NO_LEADS

    def add_known(self) -> None:
        for _ in range(_ATTEMPTS):
            self._search()
        self._part_flush()

    def add_leftovers(self, has_background: bool) -> None:
        """Each is cut out with no pose in mind."""
        least = _LEAST_LEFT * min(one.area for one in self._library.surfaces.surfaces)
        for pixels in leftovers(self._board, least, has_background):
            if cut := cut_by_pixels(self._board, pixels):
                self._add_leftover(cut, pixels)

    def _add_leftover(self, cut: Cut, pixels: Ints) -> None:
        """One that could be known, and is cut cleanly, gets the searches of a scan by itself."""
        board, scan = self._board, cut.scan
        is_wide = (
            extent_of(board.patches.image.points[pixels]) > self._library.surfaces.diameters.max()
        )
        is_clean = cut.clear_share > _CLEAN and not is_wide
        leads = self._leads[np.isin(self._leads.patches, board.labels[pixels])].ranked()[:1]
        view = self._observer(
            scan,
            None
            if is_clean or not len(leads.surfaces)
            else self._searches(self._bodies_of(leads), is_wide=False),
        )
        body = body_in(view, self._frame) if view.passed else None
        if not body:
            self.finds.append(Find(scan, view))
        elif is_clean and self._is_possible(body):
            self._accept(cut, view, body)
        else:  # Too little of it shows, or no rival was searched for.
            self.finds.append(Find(scan, self._observer(scan, lambda _: [])))

    def _search(self) -> None:
        rough, leads = search_board(self._board, self._library.surfaces, self._attempts)
        rivals, self._attempts = leads + rough, self._attempts + 1
        self._leads += rivals
        while len((leads := self._promising(leads)).surfaces):
            lead, leads = leads[:1], leads[1:]
            if trial := self._try(lead, rivals):
                self._tried[trial.cut.patches] = lead.table[0, WORTH]
                if trial.view.passed:
                    self._accept(trial.cut, trial.view, trial.body)
                    leads = leads[~np.isin(leads.patches, trial.cut.patches)]
                else:
                    self._refused.append(trial)

    def _part_flush(self) -> None:
        """Objects that lie flush share a patch. They count if together they account for it."""
        board = self._board
        for trial in [one for one in self._refused if one.cut.beyond.mean() > _RUNS_ON]:
            held, rest = trial.cut.pixels[~trial.cut.beyond], trial.cut.pixels[trial.cut.beyond]
            if (board.labels[trial.cut.pixels] != board.patches.labels[trial.cut.pixels]).any():
                continue
            board.claim(held)
            self._bodies.append(trial.body)
            rough, leads = search_board(board, self._library.surfaces, 0, trial.cut.patches)
            self._tried[trial.cut.patches] = 0
            tries = (self._try(one, leads + rough) for one in self._promising(leads).each())
            other = next(filter(None, tries), None)
            board.release(held)
            self._bodies.pop()
            if other and other.view.passed and np.isin(rest, other.cut.pixels).mean() > 0.5:
                board.claim(other.cut.pixels)
                again = self._try(trial.leads[:1], trial.leads)
                board.release(other.cut.pixels)
                if again and again.view.passed:
                    self._accept(other.cut, other.view, other.body)
                    self._accept(again.cut, again.view, again.body)

    def _promising(self, leads: Leads) -> Leads:
        worth, support, facing = leads.table[:, [WORTH, SUPPORT, FACING]].T
        is_seen = support > np.maximum(_LEAST_SUPPORT * facing, _LEAST_PIXELS)
        is_new = worth > _WORTHIER * self._tried[leads.patches]
        return leads[is_seen & is_new & (worth > _LEAST_WORTH * support)]

    def _try(self, lead: Leads, rivals: Leads) -> _Trial | None:
        """Cut a scan out for the lead, and weigh on it all that was proposed for its patches."""
        index, area = self._library.surfaces, float(lead.table[0, SUPPORT])
        body = self._bodies_of(lead)[0]
        if not (cut := self._cut_for(body, area)):
            return None
        near = rivals[np.isin(rivals.patches, cut.patches)].ranked()
        leads = lead + polished(self._board, index, near.firsts(near.surfaces, 2)[:_RIVALS], 2)
        starts = self._bodies_of(leads)
        view = self._observer(cut.scan, self._searches(starts, is_wide=False))
        winner = body_in(view, self._frame) if view.passed else None
        # A cut for another pose may lack what speaks against this one, and a glimpse has rivals
        # that no vote was cast for.
        if winner and (cut.clear_share < _CLEAN or not winner.fills_space_of(body)):
            if not (cut := self._cut_for(winner, area)):
                return None
            body, view = (
                winner,
                self._observer(cut.scan, self._searches([winner, *starts], is_wide=True)),
            )
            if view.passed and not self._is_possible(body_in(view, self._frame) or body):
                return None
        return _Trial(leads, cut, view, body)

    def _cut_for(self, body: Body, area: float) -> Cut | None:
        cut = cut_by_pose(self._board, *body, area) if self._is_possible(body) else None
        return cut if cut and cut.is_telling(self._board.patches.noise) else None

    def _bodies_of(self, leads: Leads) -> list[Body]:
        surfaces = self._library.surfaces.surfaces
        rows = zip(leads.surfaces, leads.table, strict=True)
        return [Body(surfaces[at], Pose.unpack(row[:12])) for at, row in rows]

    def _searches(self, starts: list[Body], is_wide: bool) -> Searches:
        return lambda scan: [
            proposals_from(scan, self._frame, self._library.surfaces, starts, is_wide)
        ]

    def _accept(self, cut: Cut, view: View, body: Body) -> None:
        body = body_in(view, self._frame) or body
        self.finds.append(Find(cut.scan, view, visible_share(self._board, *body)))
        self._bodies.append(body)
        self._board.claim(cut.pixels)
        self._board.claim(glimpses_of(self._board, *body))

    def _is_possible(self, body: Body) -> bool:
        """Whether enough of it would show, and it keeps out of what has been found."""
        points = body.pose.inverse().apply(body.surface.samples[:128, :3])
        depth = 2 * self._board.tolerance(body.surface)
        is_apart = all(one.share_inside(points, depth) < _MOST_INSIDE for one in self._bodies)
        return is_apart and visible_share(self._board, *body) > _LEAST_VISIBLE
