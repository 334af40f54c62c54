"""Poses that are worth the likelihood's time: voted for, settled on the image, and ranked.

A lead's worth only orders the work. It is the pixels that the surface accounts for, less those
whose rays pass through it, and less those of its patches that run on beyond it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.pose import Pose, rotation_about, spread_directions
from beliefscan.compute.matching.coarse_icp import coarse_icp
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.scans.free_space import NOTHING_KNOWN
from beliefscan.compute.scenes.image import CONVERGENCE, CORNER, PIXEL, SHAPE, pixel_at, place_of
from beliefscan.compute.scenes.patches import BACKGROUND, CLAIMED, CREASE, PROBES, Patches
from beliefscan.compute.scenes.voting import TALLY_ROWS, Seeds, ballots_of, vote
from beliefscan.compute.simd.jit import helper, inlined, kernel
from beliefscan.compute.simd.lanes import (
    WIDTH,
    Rows,
    clip,
    floor,
    gather,
    maximum,
    rows_of,
    scratch,
    splat,
    total,
    where,
)
from beliefscan.compute.simd.vectors import (
    Vector,
    dot,
    minus,
    moved_back,
    turned,
    turned_back,
    vector_at,
    vectors_at,
)

# Columns of a table of leads. The pose is packed, and leads from the image's frame to the model's.
WORTH, SUPPORT, FACING, PATCH = 12, 13, 14, 15  # pixels, but for the number of its main patch
COLUMNS = 16

OWNED_SHARE, TELLING_SHARE = 0.3, 0.15  # of a patch, or of a lead's support, to own that patch

_THROUGH, _RUNS_ON, _UNREAD = 2.0, 2.0, 0.15  # what such a pixel costs
_MOST_LOST = 0.75  # of the support
_ROUGH_PROBES, _ROUGH_SAMPLES, _FINE_SAMPLES = 32, 64, 256
_ROUGH_REACHES = np.array([0.12, 0.07, 0.04, 0.02])  # diameters
_FINE_REACHES = np.array([0.03, 0.015, 0.008])
_SHAKES = (1.0, 0.5, 0.15)
_JOLT_DEGREES, _JOLT_DIAMETERS = 12.0, 0.1
_NO_READING = 1e6
_FLOOR = -1.0  # in place of the 0 of a pixel that is not free, if nothing can lie behind it


def _jolts() -> Floats:
    """(shakes, WIDTH, 12) small motions in all directions, with shifts in diameters."""
    ways = spread_directions(WIDTH)
    turns, sizes = (
        np.random.default_rng(0).permutation(ways),
        np.sqrt(np.arange(WIDTH) * 7 % WIDTH / WIDTH),
    )
    return np.array(
        [
            [
                Pose(
                    rotation_about(axis, size * _JOLT_DEGREES), way * size * _JOLT_DIAMETERS
                ).packed()
                for way, axis, size in zip(ways, turns, shake * sizes, strict=True)
            ]
            for shake in _SHAKES
        ]
    )


_JOLTS = _jolts()


class Board:
    """The image as the search reads it. Pixels that have been claimed support no further lead."""

    def __init__(self, patches: Patches) -> None:
        from scipy.ndimage import minimum_filter

        image = patches.image
        self.patches, self.labels = patches, patches.labels.copy()
        depths = np.nan_to_num(image.points[:, 2], nan=_NO_READING)
        # For each pixel: its depth, the least depth around it, and 1 if it is free or else 0.
        self._cells = np.zeros((len(depths), 4), np.float32)
        self._cells[:, 0], self._cells[:, 2] = depths, self.labels >= CREASE
        self._cells[:, 1] = minimum_filter(depths.reshape(image.shape), 3).ravel()
        background = np.flatnonzero((self.labels == BACKGROUND) & image.is_hit)
        points = image.frame.apply(image.points[background])
        for plane in patches.floors:
            self._cells[background[np.abs(plane.clearance(points)) < 1], 2] = _FLOOR

    def claim(self, pixels: Ints) -> None:
        self.labels[pixels], self._cells[pixels, 2] = CLAIMED, 0

    @contextmanager
    def claimed(self, pixels: Ints) -> Iterator[None]:
        """Claim them for a while."""
        labels, cells = self.labels[pixels], self._cells[pixels]
        self.claim(pixels)
        yield
        self.labels[pixels], self._cells[pixels] = labels, cells

    def tolerance(self, surface: Surface) -> float:
        """How far off a pixel may be from a pose that is still rough."""
        return math.hypot(2 * self.patches.noise, 0.012 * surface.diameter)

    def first_leads(self, surface: Surface, seeds: Seeds, chosen: Ints) -> Floats:
        """(R, COLUMNS) the best pose of the surface at each of the chosen seeds."""
        leads, table = np.empty((len(chosen), COLUMNS), np.float32), surface.pairs
        _first_leads(
            self._arrays(),
            self._model(surface),
            (table.landmarks, table.starts, ballots_of(surface), table.diameter),
            (seeds.patches, seeds.frames, seeds.pairs),
            chosen,
            np.hypot(_ROUGH_REACHES * surface.diameter, 3 * self.patches.noise),
            np.empty((WIDTH, 12), np.float32),
            np.empty(WIDTH, np.float32),
            np.empty((_ROUGH_PROBES, 3), np.float32),
            leads,
        )
        return leads

    def polish(self, surface: Surface, leads: Floats, rounds: int = len(_SHAKES)) -> None:
        """Settle (L, COLUMNS) leads on the free pixels, and rank them anew."""
        _polish(
            self._arrays(),
            self._model(surface),
            _JOLTS[-rounds:],
            np.hypot(_FINE_REACHES * surface.diameter, 3 * self.patches.noise),
            np.empty((WIDTH, 12), np.float32),
            np.empty(WIDTH, np.float32),
            np.empty((2 * PROBES, 3), np.float32),
            np.zeros(len(self.patches.sizes)),
            np.empty(_FINE_SAMPLES, np.int64),
            leads,
        )

    def _arrays(self) -> "_Scene":
        patches, image = self.patches, self.patches.image
        cells = self._cells.reshape(-1)
        return _Scene(
            cells,
            image.gauges,
            image.points,
            self.labels,
            patches.probes,
            patches.sizes,
            (NOTHING_KNOWN.pixels, NOTHING_KNOWN.gauges),
        )

    def _model(self, surface: Surface) -> "_Model":
        field = surface.field.view(np.float32), surface.samples, surface.grid
        sizes = float(surface.area), surface.diameter, self.tolerance(surface)
        return _Model(field, surface.sample_rows, *sizes)


class _Scene(NamedTuple):
    cells: Floats
    gauges: Floats
    points: Floats
    labels: Ints
    probes: Ints
    sizes: Ints
    no_space: tuple[Floats, Floats]


class _Model(NamedTuple):
    field: tuple[Floats, Floats, Floats]
    sample_rows: Floats
    area: float
    diameter: float
    tolerance: float


@helper
def _compare(
    cells: Rows, gauges: Floats, samples: Rows, count: int, pose: Rows, tolerance: float
) -> tuple[float, float, float]:
    """Summed cosines of the samples that free pixels support, that rays refute, and that face."""
    convergence, per_pixel = gauges[CONVERGENCE], 1 / gauges[PIXEL]
    support = against = facing = splat(0.0)
    for block in range(count // WIDTH):
        x, y, z = moved_back(pose, vectors_at(samples, 6 * block))
        normal = turned_back(pose, vectors_at(samples, 6 * block + 3))
        shrink = 1.0 / maximum(1.0 + convergence * z, 0.05)
        x, y = x * shrink, y * shrink
        cosine = -dot(normal, (x * convergence, y * convergence, splat(1.0)))
        row = floor(clip((x - gauges[CORNER]) * per_pixel, 0.0, gauges[SHAPE] - 1))
        column = floor(clip((y - gauges[CORNER + 1]) * per_pixel, 0.0, gauges[SHAPE + 1] - 1))
        at = 4.0 * (row * gauges[SHAPE + 1] + column)
        depth, nearest, slant = gather(cells, at), gather(cells, at + 1.0), maximum(cosine, 0.3)
        weight, gap = maximum(cosine, 0.0) * shrink * shrink, (depth - z) * slant * (1 / tolerance)
        state = gather(cells, at + 2.0)
        support += weight * maximum(state, 0.0) * clip(1.5 - 0.7 * abs(gap), 0.0, 1.0)
        through = clip((nearest - z) * slant * (1 / tolerance) - 1.0, 0.0, 1.0)
        through *= where(depth < _NO_READING, _THROUGH, _UNREAD)
        through += where(state == _FLOOR, _THROUGH * clip(-gap - 1.5, 0.0, 1.0), 0.0)
        against, facing = against + (weight + 0.1) * through, facing + weight
    return total(support), total(against), total(facing)


@helper
def _keep_best(
    scene: _Scene,
    model: _Model,
    poses: Floats,
    costs: Floats,
    center: Vector,
    owned: float,
    samples: int,
    lead: Floats,
) -> None:
    """Put the worthiest of some poses, which lead from about `center`, into the lead."""
    lanes, each = scratch(12), model.area / samples / scene.gauges[PIXEL] ** 2
    cells, rows, least = rows_of(scene.cells), rows_of(model.sample_rows), math.inf
    for cost in costs:
        least = min(least, cost)
    lead[WORTH] = -math.inf
    for at in range(len(poses)):
        if costs[at] > least + 0.25:
            continue
        pose = poses[at]
        shift = turned(pose, center)
        for k in range(12):
            pose[k] -= shift[k - 9] if k >= 9 else 0.0
            lanes[k] = pose[k]
        support, against, facing = _compare(
            cells, scene.gauges, rows, samples, lanes, model.tolerance
        )
        support, against = each * support, each * against
        # The patch may be shared with a neighbour that lies flush, so this cost levels off.
        runs_on, most = _RUNS_ON * costs[at] * max(owned, support), _MOST_LOST * support
        worth = support - against - runs_on * most / math.hypot(runs_on, most + 1e-9)
        if worth > lead[WORTH]:
            for k in range(12):
                lead[k] = pose[k]
            lead[WORTH], lead[SUPPORT], lead[FACING] = worth, support, each * facing


@inlined
def _put(probes: Floats, at: int, point: Vector) -> None:
    probes[at, 0], probes[at, 1], probes[at, 2] = point


@kernel
def _first_leads(
    scene: _Scene,
    model: _Model,
    table: tuple[Floats, Ints, Ints, float],
    seeds: tuple[Ints, Floats, Floats],
    chosen: Ints,
    reaches: Floats,
    poses: Floats,
    costs: Floats,
    probes: Floats,
    leads: Floats,
) -> None:
    tally, (patches, frames, pairs) = scratch(TALLY_ROWS), seeds
    for at in range(len(chosen)):
        seed, count = chosen[at], 1
        patch, center = patches[seed], vector_at(frames, seed, 0)
        vote(pairs[seed], vector_at(frames, seed, 3), table, tally, poses)
        _put(probes, 0, (0.0, 0.0, 0.0))
        for pixel in scene.probes[patch]:
            offset = minus(vector_at(scene.points, pixel, 0), center)
            is_near = dot(offset, offset) < model.diameter**2
            if count < len(probes) and is_near and scene.labels[pixel] == patch:
                _put(probes, count, offset)
                count += 1
        radius = model.diameter / 3
        coarse_icp(
            poses, costs, probes[:count], reaches, model.field, scene.no_space, 0, 0.0, 0.0, radius
        )
        owned = 1.0 * scene.sizes[patch]
        _keep_best(scene, model, poses, costs, center, owned, _ROUGH_SAMPLES, leads[at])
        leads[at, PATCH] = patch


@helper
def _gather_probes(
    scene: _Scene, model: _Model, lead: Floats, shares: Floats, met: Ints, probes: Floats
) -> tuple[int, float]:
    """Pixels that lie near the surface, then others from all over the patches that it owns.

    Returns how many, and the size of those patches. `shares` is all zero, before and after.
    """
    samples, gauges, count, support = model.field[1], scene.gauges, 0, 0.0
    for i in range(len(met)):
        point = moved_back(lead, vector_at(samples, i, 0))
        cosine = -turned_back(lead, vector_at(samples, i, 3))[2]
        u, v = place_of(gauges, point)
        pixel = pixel_at(gauges, u, v)
        gap = abs(scene.points[pixel, 2] - point[2]) * max(cosine, 0.3)
        if cosine > 0.1 and scene.labels[pixel] >= CREASE and gap < 2.5 * model.tolerance:
            met[count], count = pixel, count + 1
            width = gauges[PIXEL] * (1 + gauges[CONVERGENCE] * point[2])
            if scene.labels[pixel] >= 0:
                shares[scene.labels[pixel]] += cosine * model.area / len(met) / width**2
                support += cosine * model.area / len(met) / width**2
    owned, most, taken = 0.0, 0.0, 0
    for pixel in met[:count]:
        patch = scene.labels[pixel]
        if patch >= 0 and shares[patch] > 0:
            if shares[patch] > most:
                most, lead[PATCH] = shares[patch], patch
            is_owned = shares[patch] > min(
                OWNED_SHARE * scene.sizes[patch], TELLING_SHARE * support
            )
            shares[patch] = -1.0 if is_owned else 0.0
            owned += scene.sizes[patch] * is_owned
    for i in range(min(count, PROBES)):
        pixel = met[i * count // min(count, PROBES)]
        if scene.labels[pixel] == CREASE or shares[scene.labels[pixel]] < 0:
            _put(probes, taken, vector_at(scene.points, pixel, 0))
            taken += 1
    for pixel in met[:count]:
        patch = scene.labels[pixel]
        if patch >= 0 and shares[patch] < 0:
            shares[patch] = 0.0
            for other in scene.probes[patch, : int(PROBES * scene.sizes[patch] / owned)]:
                if scene.labels[other] == patch:
                    _put(probes, taken, vector_at(scene.points, other, 0))
                    taken += 1
    return taken, owned


@kernel
def _polish(
    scene: _Scene,
    model: _Model,
    jolts: Floats,
    reaches: Floats,
    poses: Floats,
    costs: Floats,
    probes: Floats,
    shares: Floats,
    met: Ints,
    leads: Floats,
) -> None:
    """Each lane starts from another jolt, since a flat face does not pull a pose along itself."""
    for lead in leads:
        for shake in jolts:
            count, owned = _gather_probes(scene, model, lead, shares, met, probes)
            if count < 6:
                lead[WORTH], lead[SUPPORT] = -math.inf, 0.0
                break
            x = y = z = 0.0
            for i in range(count):
                x, y, z = (
                    x + probes[i, 0] / count,
                    y + probes[i, 1] / count,
                    z + probes[i, 2] / count,
                )
            for i in range(count):
                _put(probes, i, minus(vector_at(probes, i, 0), (x, y, z)))
            shift = turned(lead, (x, y, z))
            for lane in range(WIDTH):
                jolt, pose = shake[lane], poses[lane]
                for k in range(3):
                    pose[k], pose[3 + k], pose[6 + k] = turned(
                        jolt, (lead[k], lead[3 + k], lead[6 + k])
                    )
                    pose[9 + k] = lead[9 + k] + shift[k] + jolt[9 + k] * model.diameter
            radius = model.diameter / 3
            coarse_icp(
                poses,
                costs,
                probes[:count],
                reaches,
                model.field,
                scene.no_space,
                0,
                0.0,
                0.0,
                radius,
            )
            _keep_best(scene, model, poses, costs, (x, y, z), owned, _FINE_SAMPLES, lead)
