"""The values that sensors and their software write where they measured no range.

There is no standard, so markers are told by how they lie: no surface yields one point over and
over, or one exact coordinate far from all the others. They are sought in a sample of the points.
"""

import re
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.neighbours import sample

_SAMPLED = 10_000
_HUGE = 1e30  # the ends of float32 and float64 lie beyond
_FEWEST_COPIES = 5
_MOST_CODES = 4  # some sensors tell the cause in the last digit: -999.9999, -999.9997
_INTEGER_ENDS = np.array([2**15, 2**16, 2**31, 2**32])
# The gap between a marker and the other points, as a multiple of their extent.
_USUAL_GAP = 0.1
_UNUSUAL_GAP = 2.0


def has_range(points: Floats) -> Flags:
    """(N,) which of the (N, 3) points are measurements."""
    order: Literal["C", "F"] = "F" if points.flags.f_contiguous else "C"  # as stored, for speed
    flat = points.ravel(order)
    ends, _ = np.unravel_index([flat.argmin(), flat.argmax()], points.shape, order)  # or a NaN
    if np.abs(points[ends]).max() < _HUGE:
        valid = np.ones(len(points), dtype=bool)
        some = sample(points, _SAMPLED)
        if len(some) < len(points):
            some = np.vstack([some, points[ends]])
    else:
        x, y, z = ((points > -_HUGE) & (points < _HUGE)).T
        valid = x & y & z
        some = points[sample(np.flatnonzero(valid), _SAMPLED)]

    # One point at the origin may be real.
    if len(zeros := _copies(points, np.zeros(3))) > 1:
        valid[zeros] = False
        some = some[some.any(axis=1)]
    for point in _repeated(some):
        valid[_copies(points, point)] = False
        some = some[(some != point).any(axis=1)]
    while found := _outlying_code(some):
        axis, sign, value = found
        valid &= sign * points[:, axis] < sign * value
        some = some[sign * some[:, axis] < sign * value]
    return valid


def moved_origin(points: Floats, valid: Flags) -> Floats | None:
    """Where a camera's zeros lie in a cloud that was moved to another frame, and so the camera."""
    if valid.all():
        return None
    markers = points[sample(np.flatnonzero(~valid), _SAMPLED)]
    markers = markers[(np.abs(markers) < _HUGE).all(axis=1) & markers.any(axis=1)]
    if not len(markers):
        return None
    distinct, counts = np.unique(markers, axis=0, return_counts=True)
    point: Floats = distinct[counts.argmax()]
    seen = points[sample(np.flatnonzero(valid), _SAMPLED)]
    is_outside = ((point < seen.min(axis=0)) | (point > seen.max(axis=0))).any()
    is_code = len(set(point)) < 3 or any(map(_is_usual_code, point))
    return point if counts.max() >= _FEWEST_COPIES and is_outside and not is_code else None


def _copies(points: Floats, point: Floats) -> Ints:
    rows = np.flatnonzero(points[:, 2] == point[2])
    return np.compress((points[rows, 0] == point[0]) & (points[rows, 1] == point[1]), rows)


def _repeated(points: Floats) -> Floats:
    """The few points that occur far more often than is usual in this cloud."""
    if not len(points):
        return points
    keys = points[:, 0] + np.e * points[:, 1] + np.pi * points[:, 2]
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    often = counts >= _FEWEST_COPIES * np.median(counts)
    return points[first[often][np.argsort(-counts[often])[:_MOST_CODES]]]


def _outlying_code(points: Floats) -> tuple[int, int, float] | None:
    """An axis, a sign, and the value from which on coordinates are markers."""
    for axis, column in enumerate(points.T):
        values = np.unique(column)
        for sign, inward in ((-1, values), (1, values[::-1])):
            codes = inward[:_MOST_CODES]
            codes = codes[np.isclose(codes, inward[:1], rtol=1e-3, atol=0)]
            if len(codes) == len(values):
                continue
            gap = abs(inward[len(codes)] - codes[-1])
            if gap < _USUAL_GAP * abs(inward[-1] - inward[len(codes)]):
                continue
            marked = sign * column >= sign * codes[-1]
            extent = _extent(points[~marked])
            if _is_usual_code(codes[-1]):
                is_marker = gap > _USUAL_GAP * extent
            else:
                # A floor or a wall behind the object is wider than it is far.
                is_far = gap > max(_UNUSUAL_GAP * extent, _extent(points[marked]))
                is_marker = is_far and marked.sum() > 2 and len(values) > 2 * _MOST_CODES
            if is_marker:
                return axis, sign, float(codes[-1])
    return None


def _is_usual_code(value: float) -> bool:
    """A row of nines from -99.9 down or 999 up, or the end of an integer type, as is or in mm."""
    is_nines = re.match(r"9\.99", f"{abs(value):.12e}") and not -99 < value < 999
    ends = np.concatenate([_INTEGER_ENDS, _INTEGER_ENDS / 1000])
    return bool(is_nines or np.isclose(abs(value), ends, rtol=1e-4).any())


def _extent(points: Floats) -> float:
    return float(np.ptp(points, axis=0).max())
