"""The ways in which a thing may be a known object, or nearly: the hypotheses that rays test.

Each array over an object's hypotheses holds the object itself, then its changes of size, then a
local change at each of its places: first the patches, then the features.
"""

import math
from functools import cached_property
from itertools import product
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import rotation_about, spread_directions, unit
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.displacements import (
    EDGE_LOSS,
    END,
    OFFSET,
    SHIFT,
    STRAIN,
    TURN,
    UNKNOWNS,
)
from beliefscan.compute.recognition.machined import Machined
from beliefscan.compute.simd.lanes import WIDTH
from beliefscan.compute.simd.tables import evenly, to_rows

# Stretches along the axes and the diagonals; a scaling; scalings about each axis; and the ends.
_DIAGONALS = [way for way in product((1, 0, -1), repeat=3) if way > (0, 0, 0) and way.count(0) < 2]
_STRETCHES = np.vstack([np.eye(3), unit(np.array(_DIAGONALS, float))])
_STRAINS = np.array(
    [*(np.outer(u, u) for u in _STRETCHES), np.eye(3), *(np.diag(1 - u) for u in np.eye(3))]
)
_ENDS = np.vstack([-np.eye(3), np.eye(3)])
FIRST_SCALING = len(_STRETCHES)
FIRST_END, MODES = len(_STRAINS), len(_STRAINS) + len(_ENDS)
STEPS = WIDTH // 2  # of size, either way
SIZES, FIRST_PLACE = slice(1, 1 + MODES * WIDTH), 1 + MODES * WIDTH

# A pose stands for all within so many radians, or diameters, of it. Further ones are sought apart.
POSE_TURN, POSE_SHIFT = 0.1, 0.3
_MOST_IMAGES = 48


AS_MADE, DISTORTED, NEAR_DOUBLE, ANY_SIZE = range(4)


class DisplacementPriors(NamedTuple):
    """Gaussians over the displacements: of a specimen as made, as a distorting sensor sees it, and
    of unrelated shapes that are near doubles, and of any size.

    Attributes:
        precisions: (4, UNKNOWNS, UNKNOWNS).
        pulls: (4, UNKNOWNS, MODES) those times each mode.
        stiffness: (4, MODES) that times the mode again.
    """

    precisions: Floats
    log_determinants: Floats
    pulls: Floats
    stiffness: Floats


class Variants:
    """One object's hypotheses and their priors.

    Attributes:
        least: By how many mm the least variant differs from the object.
        model_sigma: How far a good specimen's surface may be off the model's, in mm.
        modes: (MODES, UNKNOWNS) the displacement that makes the object 1 mm larger in each way.
        changes: (MODES, WIDTH) by how many mm each hypothesis of size does so.
        spreads: (MODES, WIDTH) the standard deviation of the range that each stands for.
        offsets: (WIDTH,) the changes, in mm, that each face is tested for.
        is_recess: Whether each feature is a hole or a pocket; and last False, for no feature.
        scale_errors: (MODES, 1) the change in mm that a sensor's calibration may hide.
        log_poses: The log of how many poses its symmetries make equal.
    """

    def __init__(self, known: KnownObject) -> None:
        shape = self._shape = known.shape
        # Scans show no detail finer than their own spacing, and so teach none.
        self.least = max(
            assume.VARIANT_TOLERANCES * known.tolerance, 0.7 * shape.surfaces[0].overhang
        )
        self.model_sigma = math.hypot(known.tolerance / 2, shape.misfit.spread)
        self.off_share = max(assume.MOST_ARTIFACTS, shape.misfit.share)
        self.taught_off_share = shape.misfit.share
        self.patch_size = math.sqrt(shape.area / PATCHES)
        self.patch_rows = to_rows(shape.patches * np.repeat([1, self.patch_size], 3))

        widths = np.ptp(np.vstack([one.hull for one in shape.surfaces]) @ _STRETCHES.T, axis=0)
        spans = np.concatenate([widths, shape.extents[[0, 1, 0, 0]], shape.extents, shape.extents])
        spans = np.maximum(spans, shape.extents.min())
        self.modes = np.zeros((MODES, UNKNOWNS))
        self.modes[:FIRST_END, STRAIN:END] = _entries(_STRAINS) / spans[:FIRST_END, None]
        self.modes[FIRST_END:, END:OFFSET] = np.eye(len(_ENDS))

        # An object that was learned as a range of sizes has its variants beyond that range.
        ways = np.abs(np.einsum("mij,nij->mn", _STRAINS, shape.size_modes))
        taught = np.linalg.norm(ways, axis=1) / np.einsum("mii->m", _STRAINS) * spans[:FIRST_END]
        lows = np.maximum(np.pad(assume.VARIANT_TOLERANCES * taught, (0, len(_ENDS))), self.least)
        limits = np.outer(spans, np.repeat([assume.LARGEST_GROWTH, assume.LARGEST_LOSS], STEPS))
        self.changes, self.spreads = _log_steps(
            lows[:, None], np.maximum(limits / lows[:, None], 3)
        )

        # An end face that moves makes a part longer as much as a stretch does.
        ends = shape.flat_ends.ravel() * assume.END_MOVED
        axial = assume.STRETCHED - ends.reshape(2, 3).sum(axis=0)
        skewed, widened = [assume.SKEWED] * len(_DIAGONALS), [assume.WIDENED] * 3
        shares = np.concatenate([axial, skewed, [assume.SCALED], widened, ends])
        self._size_shares = shares[:, None] * (self.changes > -limits)
        self.scale_errors = assume.RESOLVED_ERRORS * assume.SCALE_ERROR * spans[:, None]
        self.change_rows = self.changes.astype(np.float32).ravel()
        self.spread_rows = self.spreads.astype(np.float32).ravel()
        self._covariance = _covariance(known)
        self._priors: dict[float, DisplacementPriors] = {}
        self.is_recess = np.array(
            [one.kind in ("hole", "pocket") for one in shape.features] + [False]
        )
        self.machined = Machined(shape, self.least)
        self.offsets, spreads = _log_steps(assume.LEAST_OFFSET * self.least, assume.OFFSET_RANGE)
        self.offset_rows = np.array([self.offsets, spreads], np.float32).ravel()
        cells = (1.0, 2 * math.pi, 0.0, 8 * math.pi**2)[len(shape.symmetry.axes)]
        cells /= (math.sqrt(2 * math.pi) * POSE_TURN) ** len(shape.symmetry.axes)
        self.log_poses = math.log(len(shape.symmetry.turns) * cells)

    def displacement_priors(self, distortion: float) -> DisplacementPriors:
        """A distorting sensor puts sizes off by a standard deviation of `distortion` mm."""
        # In coarse steps, so that few are ever computed.
        rounded = 2 ** (round(3 * math.log2(distortion)) / 3) if distortion else 0.0
        if rounded not in self._priors:
            self._priors[rounded] = self._priors_with(rounded)
        return self._priors[rounded]

    def _priors_with(self, distortion: float) -> DisplacementPriors:
        extents, strains = self._shape.extents, np.arange(STRAIN, END)
        covariances = np.array([self._covariance] * 4)
        spans = np.append(extents, 2 * np.sqrt(extents.prod() / extents))
        covariances[DISTORTED, strains, strains] += np.minimum(distortion / spans, 0.2) ** 2
        unrelated = np.outer(assume.UNRELATED_STRAINS, np.repeat([1, 0.25], 3))
        covariances[NEAR_DOUBLE:, strains, strains] += unrelated**2
        precisions = np.linalg.inv(covariances)
        pulls = precisions @ self.modes.T
        stiffness = np.vecdot(self.modes, pulls.mT)
        return DisplacementPriors(precisions, np.linalg.slogdet(precisions)[1], pulls, stiffness)

    @cached_property
    def place_centers(self) -> Floats:
        """(P, 3) in the model's frame."""
        return np.vstack(
            [self._shape.patches[:, :3], *(one.center for one in self._shape.features)]
        )

    @cached_property
    def place_priors(self) -> Floats:
        """Each place's share of `unknown`. Patches get more where there is no feature."""
        shares = np.array([assume.FEATURE_SHARES[one.kind] for one in self._shape.features])
        patches = np.full(PATCHES, assume.PATCH_CHANGED * (1 if len(shares) else 1.5) / PATCHES)
        return np.append(patches, assume.FEATURE_CHANGED * shares / max(shares.sum(), 1))

    def priors(self, resolution: float) -> Floats:
        """Each variant's share of `unknown`, for a sensor that tells sizes so many mm apart."""
        sizes = np.abs(self.changes)
        resolution = np.maximum(resolution, self.scale_errors)
        shares = self._size_shares * (sizes >= np.minimum(resolution, sizes[:, STEPS - 1 : STEPS]))
        return np.concatenate([shares.ravel() * (assume.RESIZED / shares.sum()), self.place_priors])

    @cached_property
    def images(self) -> Ints:
        """(S, H) the hypothesis that each symmetry turns each one into."""
        shape, symmetry = self._shape, self._shape.symmetry
        turns = symmetry.turns
        if len(symmetry.axes) == 1:
            spins = [rotation_about(symmetry.axes[0], angle) for angle in range(0, 360, 15)]
            turns = np.concatenate([np.array(spins) @ turn for turn in turns])
        elif len(symmetry.axes):
            ways = enumerate(spread_directions(_MOST_IMAGES))
            turns = np.array([rotation_about(way, 137.5 * at) for at, way in ways])
        patches = shape.patches * np.repeat([1, self.patch_size], 3)
        centers = np.reshape([feature.center for feature in shape.features], (-1, 3))
        rows = []
        for turn in turns[evenly(np.arange(len(turns)), _MOST_IMAGES)]:
            shift = symmetry.center - turn @ symmetry.center
            strains = _nearest((turn @ _STRAINS @ turn.T).reshape(-1, 9), _STRAINS.reshape(-1, 9))
            modes = np.append(strains, FIRST_END + _nearest(_ENDS @ turn.T, _ENDS))
            sizes = 1 + (WIDTH * modes[:, None] + np.arange(WIDTH)).ravel()
            turned = np.hstack([patches[:, :3] @ turn.T + shift, patches[:, 3:] @ turn.T])
            places = (
                _nearest(turned, patches),
                PATCHES + _nearest(centers @ turn.T + shift, centers),
            )
            rows.append(np.concatenate([[0], sizes, FIRST_PLACE + np.concatenate(places)]))
        return np.array(rows)


_known: WeakKeyDictionary[KnownObject, Variants] = WeakKeyDictionary()


def variants_of(known: KnownObject) -> Variants:
    if known not in _known:
        _known[known] = Variants(known)
    return _known[known]


def _log_steps(least: Floats | float, span: Floats | float) -> tuple[Floats, Floats]:
    """(..., WIDTH) changes, upward and then downward, from `least` mm to `span` times that; and
    the standard deviation of the range that each stands for."""
    ratios = np.power(span, 1 / STEPS)
    steps = least * ratios ** (np.arange(WIDTH) % STEPS + 0.5)
    return steps * np.repeat([1, -1], STEPS), steps * np.log(ratios) / 3


def _entries(strains: Floats) -> Floats:
    return strains[:, [0, 1, 2, 1, 2, 0], [0, 1, 2, 2, 0, 1]]


def _nearest(points: Floats, among: Floats) -> Ints:
    if not len(points):
        return np.empty(0, int)
    nearest: Ints = (np.vecdot(among, among) - 2 * points @ among.T).argmin(axis=1)
    return nearest


def _covariance(known: KnownObject) -> Floats:
    shape, tolerance = known.shape, known.tolerance
    sigmas, extents = np.ones(UNKNOWNS), shape.extents
    sigmas[SHIFT:TURN] = POSE_SHIFT * shape.diameter
    sigmas[STRAIN:END] = assume.SIZE_OFF * tolerance / np.append(extents, [2 * extents[0]] * 3)
    sigmas[STRAIN:END] = np.hypot(sigmas[STRAIN:END], assume.SCALE_ERROR)
    sigmas[END:OFFSET] = assume.END_OFF * tolerance
    sigmas[OFFSET] = math.hypot(assume.ALL_FACES_OFF * tolerance, shape.misfit.spread / 2)
    sigmas[EDGE_LOSS:] = 1.0  # the outline's rows are scaled to that
    covariance = np.diag(sigmas**2)
    # Only its facets would hold a round object's turn about its axis.
    free = shape.symmetry.axes.T @ shape.symmetry.axes
    covariance[TURN:STRAIN, TURN:STRAIN] = POSE_TURN**2 * (np.eye(3) - free) + 1e-9 * free
    taught = _entries(shape.size_modes)
    covariance[STRAIN:END, STRAIN:END] += taught.T @ taught
    return covariance
