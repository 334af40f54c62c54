"""How a sensor errs, from its readings of a known surface."""

from typing import Any, NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.geometry.neighbours import closest, nearest, tree_of
from beliefscan.compute.inspection.readings import Readings
from beliefscan.compute.recognition.assumptions import SMOOTH_LENGTH

_FEWEST_HITS, _FEWEST_PAIRS = 3, 20
_COPLANAR, _SAME_PLANE = 0.999, 0.2  # a cosine; mm
# Stages that are off show on some faces only, so the errors are matched at a high quantile.
_QUANTILE, _CHI_SQUARED = 0.8, 1.642
_ALONG_RAY = 1.3  # an error there, over what shows of it along the normals of a whole part
_NOISE_QUANTILE = 0.6  # about where the mean of a variance from a few hits lies
_UNEVEN = 1.8  # noises; hits that scatter more lie on some other surface than the model's
_TRIED = np.append(0, np.geomspace(0.002, 20, 100))


class Cells(NamedTuple):
    """What each view read in each patch of the surface. Those of a patch follow one another.

    Attributes:
        variances: Of the means, under a noise of one.
        scatters: The variances of single readings, in the same measure.
    """

    patches: Ints
    views: Ints
    points: Floats
    normals: Floats
    means: Floats
    variances: Floats
    scatters: Floats


def cells_of(readings: Readings, patches: Floats, size: float) -> Cells:
    """Of the plain readings, each in the nearest of (P, 6) patches that are `size` mm wide."""
    plain, scale = readings[readings.is_plain], np.repeat([1, 2 * size], 3)
    keys = np.hstack([plain.points, plain.normals]) * scale
    views = int(readings.views.max(initial=0)) + 1
    numbers = closest(tree_of(patches * scale), keys)[1] * views + plain.views
    numbers, firsts, owners, counts = np.unique(numbers, True, True, True)
    means = np.bincount(owners, plain.depths, len(counts)) / counts
    squares = np.bincount(owners, ((plain.depths - means[owners]) / plain.gains) ** 2, len(counts))
    variances = np.bincount(owners, plain.gains**2, len(counts)) / counts**2
    columns = (*np.divmod(numbers, views), plain.points[firsts], plain.normals[firsts], means)
    every: tuple[Any, ...] = (*columns, variances, squares / np.maximum(counts - 1, 1))
    return Cells(*(column[counts >= _FEWEST_HITS] for column in every))


def noise_of(cells: Cells) -> float:
    """From the scatter within cells. Strays and creases raise only a few of them."""
    return float(np.quantile(cells.scatters, _NOISE_QUANTILE) ** 0.5) if len(cells.means) else 0.0


def error_between_views(cells: Cells, groups: Ints, noise: float) -> float | None:
    """The smooth error by which views of one patch differ, which no flaw of the part can raise.

    `groups` has each view's. The stages' errors are in it. None if the views hardly overlap.
    """
    first = np.flatnonzero(np.diff(cells.patches) == 0)
    first = first[groups[cells.views[first]] == groups[cells.views[first + 1]]]
    return _matched(cells, first, first + 1, noise)


def error_along_faces(cells: Cells, noise: float) -> float | None:
    """The smooth error by which distant patches of one flat face differ, with its own waviness."""
    if not len(cells.means):
        return None
    keys = np.column_stack([cells.points, 1e3 * cells.normals, 1e6 * cells.views])
    apart, near = nearest(tree_of(keys), keys, 24)
    heights = np.vecdot(cells.points[near] - cells.points[:, None], cells.normals[:, None])
    is_peer = (apart > SMOOTH_LENGTH) & (np.abs(heights) < _SAME_PLANE)
    is_peer &= np.vecdot(cells.normals[near], cells.normals[:, None]) > _COPLANAR
    is_peer &= cells.views[near] == cells.views[:, None]
    first = np.flatnonzero(is_peer.any(axis=1))
    return _matched(cells, first, near[first, is_peer[first].argmax(axis=1)], noise)


def _matched(cells: Cells, first: Ints, second: Ints, noise: float) -> float | None:
    is_even = np.maximum(cells.scatters[first], cells.scatters[second]) < (_UNEVEN * noise) ** 2
    first, second = first[is_even], second[is_even]
    if len(first) < _FEWEST_PAIRS:
        return None
    squares = (cells.means[first] - cells.means[second]) ** 2
    variances = noise**2 * (cells.variances[first] + cells.variances[second])
    ratios = np.quantile(squares / (variances + 2 * _TRIED[:, None] ** 2), _QUANTILE, axis=1)
    return _ALONG_RAY * float(_TRIED[np.count_nonzero(ratios[:-1] > _CHI_SQUARED)])
