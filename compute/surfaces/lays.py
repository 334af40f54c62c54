"""The ways in which an object may lie, given several views whose places on the table are known.

Each view by itself can hide a handle or a notch on its far side. An object has one pose for the
whole run, so views from all round can show that there is none.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.search import Round, distinct, guesses_by_views, search
from beliefscan.compute.models.shape import SurfaceModel
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.surfaces.evidence import MODES
from beliefscan.compute.surfaces.verification import SYSTEMATIC, as_pose, fit_sheet

_EVERY_POSE = (
    Round(1, 10_000, 16, 8, (0.5, 0.3, 0.15)),
    Round(1, 256, 48, 24, (0.2, 0.1, 0.06, 0.05)),
)
# Wide enough that neither the stages' errors nor a rough pose can rule a true lay out.
_INTO_PLACE = Round(1, 10_000, 48, 0, (0.25, 0.12, 0.06, 0.05))
_VIEWS = 64
_APART = 0.25  # radii
_MOST_LAYS = 32
_HITS = 192  # about as many as a quick fit takes
_CHANCE_LOSS = 0.1
_PLAUSIBLE = 0.4  # loss above the view's least, for a lay that it proposes
_KNOWN_SIDE = np.cos(np.radians(20))


@dataclass(frozen=True, eq=False)
class Lays:
    """Poses of one sheet, and how badly each fits each view.

    Attributes:
        sights: The views so far, each with its frame leading to the table's.
        poses: (H, 12) from the first sight's frame to the sheet's.
        losses: (H, V) as in `Fitted`; NaN where the sheet does not know the side that would show.
        least: (V,) each view's loss in the pose that suits it alone.
    """

    model: SurfaceModel
    sheet: int
    sights: tuple[PreparedScan, ...]
    poses: Floats
    losses: Floats
    least: Floats

    @staticmethod
    def start(model: SurfaceModel, sheet: int) -> Lays:
        return Lays(model, sheet, (), np.empty((0, 12), np.float32), np.empty((0, 0)), np.empty(0))

    @property
    def deficits(self) -> Floats:
        """(H, V) log likelihood that each view loses by each lay."""
        excess = np.nan_to_num(self.losses - self.least - _CHANCE_LOSS)
        # As for any misfit, the noise averages out over the hits and the shared error does not.
        noises = np.array([sight.noise for sight in self.sights]) ** 2
        shared = self.model.error**2 + noises * (SYSTEMATIC**2 + MODES / _HITS)
        deficits: Floats = MODES * np.log1p(np.maximum(excess, 0) * (1 + 0.6 * noises / shared))
        return deficits

    def on_table(self, at: int) -> Pose:
        """From the object's frame to the table's."""
        to_object = self.model.placement(self.sheet) @ as_pose(self.poses[at])
        return self.sights[0].frame @ to_object.inverse()

    def extended(self, sight: PreparedScan) -> Lays:
        """Try the lays against a new view, and those that it proposes against the earlier ones."""
        sights = (*self.sights, sight)
        proposed, own = self._proposals(sight)
        proposed = _after(proposed, sight.frame.inverse() @ sights[0].frame)
        kept = np.column_stack([self.losses, self._losses(self.poses, sights, len(self.sights))])
        fresh = distinct(np.vstack([self.poses, proposed]), sights[0].radius, _APART)
        fresh = fresh[fresh >= len(self.poses)] - len(self.poses)
        earlier = [self._losses(proposed[fresh], sights, at) for at in range(len(self.sights))]
        poses = np.vstack([self.poses, proposed[fresh]])
        losses = np.vstack([kept, np.column_stack([*earlier, own[fresh]])])
        least = np.append(self.least, own.min())
        totals = Lays(self.model, self.sheet, sights, poses, losses, least).deficits.sum(axis=1)
        best = np.argsort(totals, kind="stable")[: 2 * _MOST_LAYS]
        return Lays(self.model, self.sheet, sights, poses[best], losses[best], least)

    def _proposals(self, sight: PreparedScan) -> tuple[Floats, Floats]:
        """Every distinct pose that suits one view, from its own frame, and their losses."""
        sheet = self.model.sheets[self.sheet]
        guesses = guesses_by_views(sight, self.model.views[self.sheet], _VIEWS)
        [found] = search(sight, [sheet], [guesses], _EVERY_POSE, 1.0)
        poses = found.poses[found.costs <= 1.5 * found.costs[0] + 0.08]
        poses = poses[distinct(poses, sight.radius, _APART, _MOST_LAYS)]
        fit = fit_sheet(sight, sheet, 0, self.model.error, poses, True, final=False)
        is_plausible = fit.losses <= fit.losses[0] + _PLAUSIBLE
        return fit.poses[is_plausible], fit.losses[is_plausible]

    def _losses(self, poses: Floats, sights: Sequence[PreparedScan], view: int) -> Floats:
        """(H,) of one view, with each pose free to settle into it."""
        if not len(poses):
            return np.empty(0)
        sight, sheet = sights[view], self.model.sheets[self.sheet]
        poses = _after(poses, sights[0].frame.inverse() @ sight.frame)
        learned = self.model.views[self.sheet].frames[:, 2:9:3]
        is_known = (poses[:, 2:9:3] @ learned.T).max(axis=1) > _KNOWN_SIDE
        # Both calls improve the poses in place, and return them sorted.
        search(sight, [sheet], [poses], [_INTO_PLACE], 0.0)
        fit = fit_sheet(sight, sheet, 0, self.model.error, poses, True, final=False)
        ranks = (poses[:, None] == fit.poses).all(axis=2).argmax(axis=1)
        return np.where(is_known, fit.losses[ranks], np.nan)


def _after(poses: Floats, first: Pose) -> Floats:
    """(H, 12) poses, each applied after `first`."""
    rotations = poses[:, :9].reshape(-1, 3, 3)
    turned = (rotations @ first.rotation).reshape(-1, 9)
    return np.hstack([turned, rotations @ first.translation + poses[:, 9:]], dtype=np.float32)
