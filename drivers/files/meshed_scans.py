"""Tells a scan that has faces, as depth cameras and scanners export it, from a model of a part.

A model closes around a solid. A scan is a sheet of small triangles that all face the sensor.
"""

from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import area_vectors
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.markers import has_range, moved_origin

_SAMPLED_FACES = 5000
_FEWEST_FACES = 50
# Of the length of the summed area vectors to the whole area: 0 if closed, 0.5 for half a sphere.
_CLOSED = 1e-5
_WIDE_OPEN = 0.1
_FACING_SHARE = 0.9  # of the faces
_LONG_EDGE = 0.2  # of the extent
_FINE_SHARE = 0.75  # of the area as the sensor sees it


def sort_out(contents: Contents, said_to_be_scan: bool) -> Contents:
    """The contents as a `mesh` or a `meshed scan`, less vertices that are unused or markers."""
    points, faces = contents.points, contents.faces
    assert faces is not None
    if contents.kind != "mesh":
        measured = has_range(points) & points.any(axis=1)
        whole = faces if measured.all() else faces[measured[faces].all(axis=1)]
        is_open = said_to_be_scan and len(whole) > 0 and _openness(points[whole]) > _WIDE_OPEN
        if (is_open or is_range_grid(points, whole)) and not _is_closed(points, faces, measured):
            skipped, sensor = int(np.count_nonzero(~measured)), moved_origin(points, measured)
            scan = replace(contents, kind="meshed scan", skipped=skipped, likely_sensor=sensor)
            return _with_only(scan, measured, whole)
    used = np.zeros(len(points), dtype=bool)
    used[faces] = True
    model = _with_only(replace(contents, kind="mesh"), used, faces)
    if not np.isfinite(model.points).all():
        raise InputError("its faces use vertices that are NaN. Export it again")
    return model


def is_range_grid(points: Floats, faces: Ints) -> bool:
    """Whether the triangles face one way, and are so small that their corners will do."""
    triangles = points[sample(faces, _SAMPLED_FACES)]
    areas = area_vectors(triangles)
    sizes = np.linalg.norm(areas, axis=1)
    triangles, areas, sizes = triangles[sizes > 0], areas[sizes > 0], sizes[sizes > 0]
    if len(triangles) < _FEWEST_FACES:
        return False
    edges = np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=2).max(axis=1)
    is_fine = edges < _LONG_EDGE * np.ptp(triangles[:, 0], axis=0).max()
    centers = triangles.mean(axis=1)
    # A sensor at the origin would have the faces before it, not all around it.
    is_ahead = (centers @ centers.mean(axis=0) > 0).all()
    for toward in (areas.sum(axis=0), *((centers, -centers) if is_ahead else ())):
        seen = np.vecdot(areas, toward)
        is_facing = seen > 0.01 * sizes * np.linalg.norm(toward, axis=-1)
        if is_facing.mean() > _FACING_SHARE and seen[is_fine].sum() > _FINE_SHARE * seen.sum():
            return True
    return False


def _is_closed(points: Floats, faces: Ints, measured: Flags) -> bool:
    """A scan whose rim runs to the origin is closed too, but by faces that have collapsed there."""
    doubtful = points[faces[np.count_nonzero(measured[faces], axis=1) < 2]]
    if (doubtful == np.roll(doubtful, 1, axis=1)).all(axis=2).any():
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        return _openness(points[faces]) < _CLOSED


def _openness(triangles: Floats) -> float:
    areas = area_vectors(triangles)
    whole = np.sqrt(np.vecdot(areas, areas)).sum()
    return float(np.linalg.norm(areas.sum(axis=0)) / whole) if 0 < whole < np.inf else 1.0


def _with_only(contents: Contents, kept: Flags, faces: Ints) -> Contents:
    if kept.all():
        return contents
    return replace(contents, points=contents.points[kept], faces=(np.cumsum(kept) - 1)[faces])
