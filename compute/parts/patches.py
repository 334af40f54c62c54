"""A noisy surface as small planar patches that keep to one side of each crease.

This stands in for the diffusion of Arbel's section 7.2.2. The flattest neighbourhoods claim their
points first, so that a plane which straddles a crease is left with next to none.
"""

import math
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.simd.jit import kernel

# Columns of a plane.
MIDDLE, NORMAL = 0, 3
SCATTER = 6  # standard deviation of its points about it
LEVER = 7  # scatter over this is the standard error of the normal, in radians
_COLUMNS = 8

_FEWEST = 5
_ON_PLANE = 2.5  # standard deviations


@dataclass(frozen=True, eq=False)
class PlanarPatches:
    """(M, 8) planes with outward normals, each point's patch, and (E, 2) patches that touch."""

    planes: Floats
    owners: Ints
    pairs: Ints


def local_surface(points: Floats, links: Ints) -> Floats:
    """(N, 8) planes through each point's neighbours. With too few, the scatter is infinite."""
    planes = np.zeros((len(points), _COLUMNS))
    _fit_planes(points, links, planes)
    return planes


def cover(points: Floats, inward: Floats | None, links: Ints, noise: float) -> PlanarPatches:
    """Patches over (N, 3) points. Directions such as rays, (N, 3), may tell the inner side."""
    local = local_surface(points, links)
    owners, seeds = np.full(len(points), -1), np.empty(len(points), np.int64)
    touching = np.empty((links.size, 2), np.int64)
    order, listed = local[:, SCATTER].argsort(), np.full(len(points), -1)
    count, pair_count = _claim(points, links, local, order, noise, owners, seeds, listed, touching)
    planes, pairs = local[seeds[:count]], touching[:pair_count]
    planes[:, SCATTER] = np.maximum(planes[:, SCATTER], noise)
    normals = planes[:, NORMAL:SCATTER]
    if inward is None:
        normals *= _outward(planes, pairs)[:, None]
    else:
        normals[np.einsum("ij,ij->i", normals, inward[seeds[:count]]) > 0] *= -1
    return PlanarPatches(planes, owners, pairs)


def _outward(planes: Floats, pairs: Ints) -> Floats:
    """(M,) signs that make touching normals agree, and each connected piece bulge outward."""
    middles, normals = planes[:, :NORMAL], planes[:, NORMAL:SCATTER]
    first, second = normals[pairs[:, 0]], normals[pairs[:, 1]]
    step = middles[pairs[:, 0]] - middles[pairs[:, 1]]
    # Mirrored in the plane between them, normals agree even across a sharp edge.
    mirrored = 2 * (first * step).sum(1) * (second * step).sum(1) / ((step * step).sum(1) + 1e-20)
    agreement = (first * second).sum(1) - mirrored
    doubt = (planes[:, SCATTER] / planes[:, LEVER])[pairs].sum(1) - np.abs(agreement)
    order, signs, pieces = doubt.argsort(), np.ones(len(planes)), np.arange(len(planes))
    _agree(pairs[order], agreement[order], signs, pieces)
    sizes = np.maximum(np.bincount(pieces), 1)
    centres = np.column_stack([np.bincount(pieces, axis) / sizes for axis in middles.T])
    bulge = np.bincount(pieces, signs * ((middles - centres[pieces]) * normals).sum(1))
    return np.where(bulge[pieces] < 0, -signs, signs)


@kernel
def _fit_planes(points: Floats, links: Ints, planes: Floats) -> None:
    for i in range(len(points)):
        count = x = y = z = xx = xy = xz = yy = yz = zz = 0.0
        for rank in range(links.shape[1]):
            j = links[i, rank]
            if j >= 0:
                u, v, w = points[j, 0], points[j, 1], points[j, 2]
                count, x, y, z = count + 1, x + u, y + v, z + w
                xx, xy, xz = xx + u * u, xy + u * v, xz + u * w
                yy, yz, zz = yy + v * v, yz + v * w, zz + w * w
        if count < _FEWEST:
            for k in range(3):
                planes[i, MIDDLE + k] = points[i, k]
            planes[i, SCATTER], planes[i, LEVER] = math.inf, 1.0
            continue
        x, y, z = x / count, y / count, z / count
        xx, xy, xz = xx - count * x * x, xy - count * x * y, xz - count * x * z
        yy, yz, zz = yy - count * y * y, yz - count * y * z, zz - count * z * z
        # The normal is the dominant eigenvector of the adjugate, which squaring brings out.
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        minors = a + d + f + 1e-30
        a, b, c, d, e, f = a / minors, b / minors, c / minors, d / minors, e / minors, f / minors
        for _ in range(3):
            ab, ac, bc = a * b + b * d + c * e, a * c + b * e + c * f, b * c + d * e + e * f
            a, d, f = a * a + b * b + c * c, b * b + d * d + e * e, c * c + e * e + f * f
            b, c, e = ab, ac, bc
        u, v, w = (a, b, c) if a >= max(d, f) else (b, d, e) if d >= f else (c, e, f)
        length = math.sqrt(u * u + v * v + w * w) + 1e-100
        u, v, w = u / length, v / length, w / length
        least = xx * u * u + yy * v * v + zz * w * w + 2 * (xy * u * v + xz * u * w + yz * v * w)
        rest = xx + yy + zz - least
        second = rest / 2 - math.sqrt(max(rest * rest / 4 - minors + least * rest, 0.0))
        planes[i, MIDDLE], planes[i, MIDDLE + 1], planes[i, MIDDLE + 2] = x, y, z
        planes[i, NORMAL], planes[i, NORMAL + 1], planes[i, NORMAL + 2] = u, v, w
        planes[i, SCATTER] = math.sqrt(max(least, 0.0) / (count - 3))
        planes[i, LEVER] = math.sqrt(max(second - least, 1e-20))


@kernel
def _claim(
    points: Floats,
    links: Ints,
    planes: Floats,
    order: Ints,
    noise: float,
    owners: Ints,
    seeds: Ints,
    listed: Ints,
    pairs: Ints,
) -> tuple[int, int]:
    """Fill in owners, seeds and pairs; return the numbers of patches and of pairs."""
    count = pair_count = 0
    for seed in order:
        if owners[seed] >= 0:
            continue
        seeds[count], owners[seed], listed[count] = seed, count, count
        for rank in range(links.shape[1]):
            point = links[seed, rank]
            if point < 0:
                continue
            height = 0.0
            for k in range(3):
                height += (points[point, k] - planes[seed, MIDDLE + k]) * planes[seed, NORMAL + k]
            if owners[point] < 0 and abs(height) < _ON_PLANE * max(planes[seed, SCATTER], noise):
                owners[point] = count
            owner = owners[point]
            if owner >= 0 and listed[owner] != count:
                pairs[pair_count, 0], pairs[pair_count, 1] = count, owner
                listed[owner], pair_count = count, pair_count + 1
        count += 1
    return count, pair_count


@kernel
def _agree(pairs: Ints, agreement: Floats, signs: Floats, pieces: Ints) -> None:
    """Join pieces along the pairs, surest first, turning one over where the two disagree."""
    for at in range(len(pairs)):
        first, second = pairs[at, 0], pairs[at, 1]
        kept, gone = pieces[first], pieces[second]
        flip = math.copysign(1.0, agreement[at]) * signs[first] * signs[second]
        for patch in range(len(pieces) if kept != gone else 0):
            if pieces[patch] == gone:
                pieces[patch] = kept
                signs[patch] *= flip
