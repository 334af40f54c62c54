"""Divides a range image into tables and walls, and patches that each lie on one object.

Objects meet in steps and in hollow creases. An object may have those too, so it is many patches.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.geometry.pose import spread_directions
from beliefscan.compute.isolation.cuts import components
from beliefscan.compute.isolation.table import Table, fit_table, largest_plane
from beliefscan.compute.scenes.image import LAG, RangeImage, wobble_by_depth
from beliefscan.compute.simd.jit import helper, kernel

CLAIMED, EMPTY, BACKGROUND, CREASE = -4, -3, -2, -1  # labels of pixels in no patch
PROBES = 64  # of each patch

_CREASE = math.radians(24)
_CREASE_DEVIATIONS = 3.0
_FEWEST_PIXELS = 6
_OPEN = 0.3  # of the border between two pieces
_MOST_PLANES = 10
_PLANE_SAMPLE = 600
_WIDER = 1.1  # than the widest object, for a plane to be none's
_FEW_BEHIND = 0.03  # of the pixels in patches
_STRIP = 0.15  # half a plane's width, over its spread
_ON_PLANE = 0.8  # of a table's thickness
_DIRECTIONS = spread_directions(24)[:12].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Patches:
    """Attributes:
    labels: (P,) int32 for each pixel: its patch's number, or one of this module's constants.
    planes: The tables and walls, in the scan's frame.
    noise: How far a pixel's point typically lies off the true surface, in mm.
    """

    image: RangeImage
    labels: Ints
    planes: tuple[Table, ...]
    noise: float

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.labels[self.labels >= 0])

    @cached_property
    def probes(self) -> Ints:
        """(S, PROBES) pixels of each patch, of which any first few are spread over it."""
        members = np.flatnonzero(self.labels >= 0)
        members = members[np.argsort(self.labels[members], kind="stable")]
        shares = (0.5 + np.arange(PROBES) * (math.sqrt(5) - 1) / 2) % 1
        steps = (shares * self.sizes[:, None]).astype(int)
        return np.asarray(members[(np.cumsum(self.sizes) - self.sizes)[:, None] + steps])

    @cached_property
    def floors(self) -> list[Table]:
        """The planes with nothing behind them, unlike the near wall of a bin."""
        return [*filter(self.is_floor, self.planes)]

    def is_floor(self, plane: Table) -> bool:
        pixels = sample(np.flatnonzero(self.labels >= 0), _PLANE_SAMPLE)
        points = self.image.frame.apply(self.image.points[pixels])
        # Nothing lies under the strip that is a bin's rim, but the parts lie beside it.
        is_strip = np.abs(plane.rim[:, 2]).min() < _STRIP * plane.spread
        is_behind = (plane.clearance(points) < -2) & (plane.covers(points) | is_strip)
        return bool(is_behind.sum() <= _FEW_BEHIND * len(points))

    @cached_property
    def is_off_table(self) -> Flags:
        """(S,) which patches lie lower than the largest floor, if anything stands on that."""
        if not (self.floors and len(self.sizes)):
            return np.zeros(len(self.sizes), bool)
        points = self.image.frame.apply(self.image.points[self.probes[:, :8].ravel()])
        clearances = self.floors[0].clearance(points)
        is_laden = ((clearances > 2) & self.floors[0].covers(points)).any()
        return np.asarray(is_laden & (clearances.reshape(-1, 8).max(axis=1) < -1))

    @cached_property
    def extents(self) -> Floats:
        """(S,) about the greatest distance within each patch."""
        return extent_of(self.image.points[self.probes])


def extent_of(points: Floats) -> Floats:
    """About the greatest distance among each of (..., N, 3) points."""
    return np.asarray(np.ptp(points @ _DIRECTIONS.T, axis=-2).max(axis=-1))


def find_patches(image: RangeImage, widest: float, is_background: Flags | None = None) -> Patches:
    """No object is over `widest` mm. `is_background` marks pixels that are known to show none."""
    is_hit = image.is_hit
    wobbles = wobble_by_depth(image, np.flatnonzero(is_hit))
    kinds = np.where(is_hit, 0, np.where(image.rays[:, 0] < 0, EMPTY, BACKGROUND)).astype(np.int32)
    kinds[is_hit & (image.bends > _CREASE) & (image.sags > _CREASE_DEVIATIONS * wobbles)] = CREASE
    if is_background is not None:
        kinds[is_background & is_hit] = BACKGROUND
    noise = 2 * float(np.median(wobbles[is_hit][::5])) if is_hit.any() else 0.0
    planes, tried = list[Table](), np.zeros(len(kinds), bool)
    patches = Patches(image, _labelled(image, kinds), (), noise)
    for _ in range(_MOST_PLANES):
        is_wide = (patches.extents > _WIDER * widest) & ~tried[patches.probes].all(axis=1)
        if not is_wide.any():
            break
        own = np.flatnonzero(patches.labels == np.argmax(patches.sizes * is_wide))
        plane = _plane_in(image, own, float(np.median(wobbles[own])), widest)
        if plane is None:
            tried[own] = True
            continue
        planes.append(plane)
        kinds[_on_plane(patches, plane, own)] = BACKGROUND
        patches = Patches(image, _labelled(image, kinds), tuple(planes), noise)
    return patches


def _plane_in(image: RangeImage, own: Ints, wobble: float, widest: float) -> Table | None:
    chosen = sample(own, _PLANE_SAMPLE)
    points = image.frame.apply(image.points[chosen])
    normals = image.frame.rotate(image.normals[chosen])
    thickness = 5 * wobble + 0.1 * image.pixel
    flat = largest_plane(points, normals, np.ones(len(points), bool), thickness)
    if flat.mean() < 0.25 or flat.sum() < 20 or extent_of(points[flat]) < _WIDER * widest:
        return None
    plane = fit_table(image.scan, points, flat, thickness)
    return plane if plane.is_flat else None


def _on_plane(patches: Patches, plane: Table, own: Ints) -> Ints:
    """The pixels of the patch that it was found in, and of other glimpses of it."""
    image, labels = patches.image, patches.labels

    def is_on(pixels: Ints) -> Flags:
        return np.abs(plane.clearance(image.frame.apply(image.points[pixels]))) < _ON_PLANE

    is_glimpse = is_on(patches.probes[:, :16].ravel()).reshape(-1, 16).mean(axis=1) > 0.7
    is_glimpse[labels[own[0]]] = True
    is_near = (labels >= 0) & is_glimpse[np.maximum(labels, 0)]
    # The plane of a bin's rim cuts through the parts that stand in it.
    near = np.flatnonzero(is_near | (labels == CREASE) if patches.is_floor(plane) else is_near)
    return near[is_on(near)]


def _labelled(image: RangeImage, kinds: Ints) -> Ints:
    labels, jumps = kinds.copy(), 2 * LAG * image.width_at(image.points[:, 2])
    queue, columns = np.empty(len(kinds), np.int32), image.shape[1]
    count = _flood(labels, image.points, jumps, columns, queue)
    # Pieces that meet in the open, more than across creases, were parted only by noise.
    grown, borders = labels.copy(), np.empty((len(kinds), 3), np.int32)
    borders = borders[: _list_borders(labels, grown, image.points, jumps, columns, queue, borders)]
    pairs, numbers = np.unique(borders[:, :2] @ (count, 1), return_inverse=True)
    is_open = np.bincount(numbers, borders[:, 2]) > _OPEN * np.bincount(numbers)
    joined = np.arange(EMPTY, count, dtype=np.int32)
    if is_open.any():
        links = np.column_stack(np.divmod(pairs[is_open], count))
        for number, group in enumerate(components(count, links)):
            joined[group - EMPTY] = number
    return joined[labels - EMPTY]


@kernel
def _flood(labels: Ints, points: Floats, jumps: Floats, columns: int, queue: Ints) -> int:
    """Number the connected pixels whose label is zero. Specks count as creases. Returns how many.

    Pixels beside a crease are handed out last, so that no patch leaks through a gap in one.
    """
    inner, beside, count, size = len(labels), len(labels) + 1, 0, 0
    for pixel in range(len(labels)):
        labels[pixel] = inner if labels[pixel] == 0 else labels[pixel]
    for pixel in range(len(labels)):
        if labels[pixel] == CREASE:
            for row in range(pixel - LAG * columns, pixel + (LAG + 1) * columns, columns):
                for other in range(row - LAG, row + LAG + 1):
                    labels[other] = beside if labels[other] == inner else labels[other]
    for wanted in (inner, beside):
        if wanted == beside:
            size = _spread(labels, points, jumps, columns, queue, 0, size, beside)
        for first in range(len(labels)):
            if labels[first] == wanted:
                labels[first], queue[size] = count, first
                end = _spread(labels, points, jumps, columns, queue, size, size + 1, wanted)
                if end - size >= _FEWEST_PIXELS:
                    count, size = count + 1, end
                    continue
                for at in range(size, end):
                    labels[queue[at]] = beside if wanted == inner else CREASE
    return count


@kernel
def _list_borders(
    labels: Ints, grown: Ints, points: Floats, jumps: Floats, columns: int, queue: Ints, found: Ints
) -> int:
    """For each step from one patch to another: both, and whether it crosses no crease."""
    size = count = 0
    for pixel in range(len(labels)):
        if labels[pixel] >= 0:
            queue[size], size = pixel, size + 1
    for at in range(_spread(grown, points, jumps, columns, queue, 0, size, CREASE)):
        pixel = queue[at]
        for other in (pixel + 1, pixel + columns):
            if grown[other] >= 0 and grown[other] != grown[pixel] and count < len(found):
                is_level = abs(points[other, 2] - points[pixel, 2]) < jumps[pixel]
                found[count, 0] = min(grown[pixel], grown[other])
                found[count, 1] = max(grown[pixel], grown[other])
                found[count, 2] = is_level and min(labels[pixel], labels[other]) >= 0
                count += 1
    return count


@helper
def _spread(
    labels: Ints,
    points: Floats,
    jumps: Floats,
    columns: int,
    queue: Ints,
    done: int,
    size: int,
    wanted: int,
) -> int:
    """Pass the labels of the queue's waiting pixels on to `wanted` ones. Returns its new size."""
    while done < size:
        pixel, done = queue[done], done + 1
        for other in (pixel - 1, pixel + 1, pixel - columns, pixel + columns):
            if labels[other] == wanted and abs(points[other, 2] - points[pixel, 2]) < jumps[pixel]:
                labels[other], queue[size], size = labels[pixel], other, size + 1
    return size
