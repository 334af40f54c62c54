"""Splits a learned surface into superellipsoids, and sorts them into kinds."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.fitting.fit import Fit, solve
from beliefscan.compute.geometry.neighbours import closest, sample, tree_of
from beliefscan.compute.geometry.pose import spread_directions
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.learning.primitives import train_primitive
from beliefscan.compute.models.parts import KnownPart
from beliefscan.compute.models.primitive import tolerance_spread
from beliefscan.compute.parts.cloud import Cloud
from beliefscan.compute.parts.split import split
from beliefscan.compute.scans.sampling import sample_scan
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.surfels import Surfels

_DESCRIPTION = [0, 1, 2, 3, 4, 11, 12]  # size, shape and taper in a tapered fit's covariance

_ALIKE = 0.04  # relative difference in radii up to which two parts are of one kind
_FAITHFUL = 0.12  # of the middle half-size: how far a solid part's points may lie from its shape
_COVERED = 0.8  # share of a solid part's exposed surface that the object's surface follows
_INWARD = 0.08  # share of surfels that may face into a solid part; half do in a thin-walled cup
_FEWEST_TO_SIFT = 10  # placements
_DIRECTIONS = spread_directions(300)


def learn_parts(layers: Sequence[Surfels], tolerance: float) -> tuple[KnownPart, ...]:
    """The parts of a surface that is known in one or more layers, the largest first.

    There are none if it is flat. `tolerance` is how far off the layers may be, in mm.
    """
    parts = _parts_of(layers, tolerance)
    if len(layers) < _FEWEST_TO_SIFT or not parts or parts[0].is_solid:
        return parts
    # Views with no poses may have been merged wrongly, so trust only those that agree best.
    for _ in range(2):
        kept = np.argsort([_gap(parts, layer) for layer in layers])[: len(layers) // 2]
        parts = _parts_of([layers[at] for at in kept], tolerance) or parts
    return tuple(replace(part, is_solid=False) for part in parts)


def _gap(parts: Sequence[KnownPart], layer: Surfels) -> float:
    """How far most of a layer lies from the parts. Rough ones may be phantoms, and count less."""
    points = sample(layer.points, 300)
    gaps = np.min([np.abs(part.radial_gap(points)) + part.reach / 4 for part in parts], axis=0)
    return float(np.quantile(gaps, 0.9))


def _parts_of(layers: Sequence[Surfels], tolerance: float) -> tuple[KnownPart, ...]:
    surfels = replace(
        max(layers, key=lambda layer: layer.spacing),
        points=np.concatenate([layer.points for layer in layers]),
        normals=np.concatenate([layer.normals for layer in layers]),
    )
    scan = Scan(surfels.points, noise=tolerance / 4)
    whole = sample_scan(scan)
    if whole.is_flat:
        return ()
    free = solve(scan, whole)
    found = [shaped for shaped, _ in split(scan, free, surfels.normals)]
    fits, cloud = [shaped.fit for shaped in found], Cloud(scan, whole)
    gaps = np.abs([cloud.distances(fit) for fit in fits]) * whole.scale
    nearest, parts = gaps.argmin(axis=0), list[KnownPart]()
    reaches = [
        float(np.quantile(np.append(gaps[at, nearest == at], 0), 0.99)) + tolerance
        for at in range(len(fits))
    ]
    for at, kind in enumerate(_kinds(fits, min(reaches))):
        fit, own, reach = fits[at], whole.chosen[nearest == at], reaches[at]
        # Where the main part is rough, as after badly merged views, no part's place is sure.
        is_faithful = reach < _FAITHFUL * np.median(fit.size) + 2 * tolerance
        is_sure = is_faithful and all(main.is_solid for main in parts[:1])
        parts.append(
            KnownPart(
                *(getattr(fit, field.name) for field in fields(Superellipsoid)),
                kind=kind,
                covariance=_spread_of(fit, tolerance),
                reach=reach,
                is_solid=bool(is_sure and _is_closed(fit, fits, surfels, own, reach)),
                primitive=train_primitive([found[at].plain], tolerance),
            )
        )
    return tuple(parts)


def description_of(fit: Fit) -> tuple[Floats, Floats]:
    """(7,) size, shape and taper, and their covariance. A taper that was not fitted is slight."""
    covariance = np.diag([0.0] * 11 + [0.03**2] * 2)
    covariance[: len(fit.covariance), : len(fit.covariance)] = fit.covariance
    values = np.concatenate([fit.size, fit.shape, fit.taper])
    return values, covariance[np.ix_(_DESCRIPTION, _DESCRIPTION)]


def _spread_of(fit: Fit, tolerance: float) -> Floats:
    values, covariance = description_of(fit)
    floor = tolerance_spread(values, float(np.hypot(tolerance, 2 * fit.residue)))
    spread: Floats = covariance + np.diag(np.append(floor, floor[3:] / 3) ** 2)
    return spread


def _is_closed(fit: Fit, fits: list[Fit], surfels: Surfels, own: Ints, reach: float) -> bool:
    """Whether a part's surfels face outward and cover it, except where other parts do."""
    inward = np.vecdot(surfels.normals[own], surfels.points[own] - fit.center) < 0
    if inward.sum() >= _INWARD * len(own):
        return False
    exposed = fit.surface_points(200)
    for other in fits:
        exposed = exposed if other is fit else exposed[other.gauge(exposed) > 1]
    covered = closest(tree_of(surfels.points), exposed)[0] < reach + 1.5 * surfels.spacing
    return bool(covered.sum() > _COVERED * len(exposed))


def _kinds(fits: list[Fit], reach: float) -> list[int]:
    """Shapes are compared by the spread of their radii, which is the same in every form."""
    radii = [np.sort(1 / fit.gauge(fit.pose.apply(_DIRECTIONS))) for fit in fits]
    firsts: list[Floats] = []
    kinds = []
    for own in radii:
        limit = _ALIKE * own.mean() + reach / 2.5
        alike = (at for at, first in enumerate(firsts) if np.abs(own - first).mean() < limit)
        kinds.append(next(alike, len(firsts)))
        firsts += [own] * (kinds[-1] == len(firsts))
    return kinds
