"""Explains a scene one object at a time, the worthiest lead first, and each ray once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Ints
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.view import View, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.bodies import Body, bodies_of, body_in, is_pinned
from beliefscan.compute.scenes.cutting import (
    Cut,
    cut_by_pixels,
    cut_by_pose,
    glimpses_of,
    visible_share,
)
from beliefscan.compute.scenes.leads import FACING, SUPPORT, WORTH, Board
from beliefscan.compute.scenes.leftovers import leftovers
from beliefscan.compute.scenes.patches import CLAIMED, extent_of
from beliefscan.compute.scenes.pool import NO_LEADS, Leads, polished, search_board
from beliefscan.compute.scenes.weighing import DOUBT, observe_cut

_ATTEMPTS = 2
_LEAST_VISIBLE = 0.2  # of an outline; a smaller glimpse fits too many things to be followed up
_LEAST_SUPPORT, _LEAST_PIXELS = 0.12, 50  # of what faces the sensor
_LEAST_WORTH = 0.3  # of the support
_WORTHIER = 1.15  # than a lead that failed on the same patch
_RUNS_ON = 0.08  # of a cut's pixels, from which another object may lie flush with it
_LEAST_LEFT = 0.05  # of the smallest object's area, for a thing to be reported
_CLEAN = 0.6  # of the rays around a thing, that pass behind it
_RUNS_FAR = 0.2  # from which it is not worth weighing by itself
_GLIMPSE = 0.65  # of an outline
_HALF = 0.5  # of an outline
_SAME_THING = 0.7  # of the pixels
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

    @property
    def poses(self) -> dict[str, Pose]:
        """From each object that passed to the scene, if the scene's search found it."""
        passed = () if self.visible is None else self.view.passed
        return {name: lying.pose for name in passed if (lying := self.view.pose_of(name))}


class _Trial(NamedTuple):
    """A body, the scan that was cut for it, and what that shows; None if it plainly runs on."""

    body: Body
    area: float
    cut: Cut
    view: View | None


class Explanation:
    """The finds so far, and the board on which they have claimed their pixels."""

    def __init__(self, board: Board, library: Library, priors: Mapping[str, float] | None) -> None:
        self.finds: list[Find] = []
        self._board, self._library, self._priors = board, library, priors
        self._index = library.surfaces
        self._frame = board.patches.image.frame
        self._bodies: list[Body] = []
        self._refused: list[_Trial] = []
        self._leads = NO_LEADS
        self._tried = np.zeros(len(board.patches.sizes))  # the worth of the best lead on each patch

    def add_known(self) -> None:
        for attempt in range(_ATTEMPTS):
            leads = self._search(attempt)
            while len(leads := self._promising(leads)):
                lead, leads = leads[:1], leads[1:]
                trial = self._follow(lead)
                if trial and not self._accept(trial):
                    self._refused.append(trial)
        for trial in self._refused:
            if (
                trial.cut.beyond.mean() > _RUNS_ON
                and visible_share(self._board, *trial.body) > _GLIMPSE
            ):
                self._part_flush(trial)

    def add_leftovers(self, has_background: bool) -> None:
        """Each is cut out with no pose in mind, unless a pose has been refused that covers it."""
        board, least = self._board, _LEAST_LEFT * min(one.area for one in self._index.surfaces)
        for pixels in leftovers(board, (least, self._index.diameters.max()), has_background):
            if (board.labels[pixels] == CLAIMED).mean() > 0.5:
                continue
            if find := self._refusal_of(pixels):
                self.finds.append(find)
            elif cut := cut_by_pixels(board, pixels):
                self._add_leftover(cut, pixels)

    def _search(self, attempt: int, only: Ints | None = None) -> Leads:
        rough, leads = search_board(self._board, self._index, attempt, only)
        self._leads += leads + rough
        return leads

    def _promising(self, leads: Leads) -> Leads:
        worth, support, facing = leads.table[:, [WORTH, SUPPORT, FACING]].T
        is_seen = support > np.maximum(_LEAST_SUPPORT * facing, _LEAST_PIXELS)
        is_new = worth > _WORTHIER * self._tried[leads.patches]
        return leads[is_seen & is_new & (worth > _LEAST_WORTH * support)]

    def _follow(self, lead: Leads) -> _Trial | None:
        [body], area = bodies_of(lead, self._index), float(lead.table[0, SUPPORT])
        if not (cut := self._cut_for(body, area)):
            return None
        if cut.beyond.mean() > _RUNS_FAR:
            self._tried[cut.patches] = np.maximum(
                self._tried[cut.patches], lead.table[0, WORTH] / 2
            )
            return _Trial(body, area, cut, None)
        self._tried[cut.patches] = np.maximum(self._tried[cut.patches], lead.table[0, WORTH])
        return self._try(body, area, cut)

    def _try(self, body: Body, area: float, cut: Cut, may_recut: bool = True) -> _Trial | None:
        """Weigh on a body's cut all that was proposed for its patches."""
        near = self._leads[np.isin(self._leads.patches, cut.patches)].ranked()
        rivals = polished(self._board, self._index, near.firsts(near.surfaces, 2)[:_RIVALS], 2)
        # A glimpse also fits objects that no vote was cast for.
        is_wide = not may_recut or visible_share(self._board, *body) < _GLIMPSE
        view = self._observe(cut, [body, *bodies_of(rivals, self._index)], is_wide)
        winner = body_in(view, self._frame) if view.passed else None
        if not winner or winner.fills_space_of(body):
            return _Trial(winner or body, area, cut, view)
        if view.best is None and any(
            body.surface in self._library[name].shape.surfaces for name in view.passed
        ):
            return _Trial(winner, area, cut, view)  # a cut for either would favour it
        # The cut was made for another pose, and may lack what speaks against this one.
        if not (again := self._cut_for(winner, area)):
            return None
        return (
            self._try(winner, area, again, False) if may_recut else _Trial(winner, area, cut, view)
        )

    def _part_flush(self, trial: _Trial) -> None:
        """Objects that lie flush share a patch. They count if together they account for it."""
        board, cut = self._board, trial.cut
        if (board.labels[cut.pixels] == CLAIMED).mean() > _RUNS_ON:
            return
        with board.claimed(cut.pixels[~cut.beyond]):
            self._bodies.append(trial.body)
            self._tried[cut.patches] = 0
            leads = self._promising(self._search(0, cut.patches))
            other = next(filter(None, map(self._follow, leads.each())), None)
            self._bodies.pop()
        if not (other and self._stands_alone(other)):
            return
        if np.isin(cut.pixels[cut.beyond], other.cut.pixels).mean() > 0.5:
            with board.claimed(other.cut.pixels):
                rest = self._cut_for(trial.body, trial.area)
                again = self._try(trial.body, trial.area, rest) if rest else None
            if again and self._stands_alone(again):
                self._accept(again)
                self._accept(other)

    def _stands_alone(self, trial: _Trial) -> bool:
        """Each of two flush objects hides an end of the other, so a weak fit must not vouch."""
        view, is_seen = trial.view, visible_share(self._board, *trial.body) > _HALF
        return bool(view and view.passed and is_pinned(view) and is_seen and view.unknown < DOUBT)

    def _refusal_of(self, pixels: Ints) -> Find | None:
        for trial in self._refused:
            shared = int(np.isin(pixels, trial.cut.pixels[~trial.cut.beyond]).sum())
            is_same = shared > _SAME_THING * max(len(pixels), len(trial.cut.pixels))
            if (
                is_same
                and trial.view
                and not trial.view.passed
                and visible_share(self._board, *trial.body) > _GLIMPSE
            ):
                return Find(trial.cut.scan, trial.view)
        return None

    def _add_leftover(self, cut: Cut, pixels: Ints) -> None:
        board = self._board
        could_be_known = extent_of(board.patches.image.points[pixels]) < self._index.diameters.max()
        leads = self._leads[np.isin(self._leads.patches, board.labels[pixels])].ranked()[:1]
        is_wide = not len(leads) or (could_be_known and cut.clear_share > _CLEAN)
        view = self._observe(cut, bodies_of(leads, self._index), bool(is_wide))
        body = body_in(view, self._frame) if view.passed else None
        if body:
            own = self._cut_for(body, len(pixels))
            trial = self._try(body, len(pixels), own, False) if own else None
            if trial and self._accept(trial):
                return
            # Too little of that object shows, or it cannot lie there.
            view = observe(cut.scan, self._library, priors=self._priors, searches=lambda _: [])
        self.finds.append(Find(cut.scan, view))

    def _observe(self, cut: Cut, starts: list[Body], is_wide: bool) -> View:
        in_scene = [one.posed_from(self._frame.inverse()) for one in starts]
        return observe_cut(cut.scan, self._library, self._priors, in_scene, is_wide)

    def _accept(self, trial: _Trial) -> bool:
        body, view, board = trial.body, trial.view, self._board
        if not (view and view.passed and is_pinned(view)):
            return False
        self.finds.append(Find(trial.cut.scan, view, visible_share(board, *body)))
        self._bodies.append(body)
        board.claim(trial.cut.pixels)
        board.claim(glimpses_of(board, *body))
        self._tried[trial.cut.patches] = np.inf
        return True

    def _cut_for(self, body: Body, area: float) -> Cut | None:
        """None unless enough of it would show, and it keeps out of what has been found."""
        board = self._board
        if any(body.reaches_into(one, 2 * board.tolerance(body.surface)) for one in self._bodies):
            return None
        if visible_share(board, *body) < _LEAST_VISIBLE:
            return None
        cut = cut_by_pose(board, *body, area)
        return cut if cut and cut.is_telling(board.patches.noise) else None
