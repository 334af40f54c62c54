"""Measures a sensor on a part that is known to be right, or on a flat plate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.inspection.posing import best_match
from beliefscan.compute.inspection.readings import PosedScan, read_group
from beliefscan.compute.models.library import KnownObject, Library
from beliefscan.compute.recognition import View, observe
from beliefscan.compute.scans.measured_sensor import SQUARE_ON, measured_sensor, robust_sigma
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import USUAL_MAX_SLANT, SensorModel

Hits = tuple[Floats, Floats, Floats, Floats]  # points, rays, gaps and cosines

_FEWEST_HITS, _MOST_HITS = 100, 400_000
_GATE = 3.0  # times the errors that the recogniser allows for
_EXPLAINED = 0.8  # of a scan's hits
_PLANE_FITS, _ON_PLANE = 5, 3.5
_MOST_SMOOTH = 0.01  # of the reference's size; beyond that its shape is to blame
_NO_PLATE = "The scans are not of one flat plate. Crop them, or name the part with --part."


def sensor_on_part(scans: Sequence[Scan], known: KnownObject) -> SensorModel:
    """Each scan is fitted by itself, so errors of the stages stay out."""
    library = Library([known])
    return sensor_in_views([observe(replace(scan, sensor=None), library) for scan in scans])


def sensor_in_views(views: Sequence[View]) -> SensorModel:
    """Views that do not show the one object of their library are left out."""
    known = views[0].library.objects[0]
    found = [hits for view in views if (hits := _hits_on_part(view))]
    if 2 * len(found) < len(views):
        raise InputError(
            f"Only {len(found)} of {len(views)} scans show {known.name} and nothing else. "
            "Check the name and the units, and pass --scene if they hold a table."
        )
    return _measured(found, known.shape.diameter, f"The part is not quite {known.name}.")


def sensor_on_plate(scans: Sequence[Scan]) -> SensorModel:
    """A plate shows only the slants that it was held at, so no fewer than usual are stated."""
    size = min(float(np.ptp(scan.points, axis=0).max()) for scan in scans)
    found = _measured([_hits_on_plane(scan) for scan in scans], size, _NO_PLATE)
    return replace(found, max_slant=max(found.max_slant, USUAL_MAX_SLANT))


def _measured(found: list[Hits], size: float, doubt: str) -> SensorModel:
    points, rays, gaps, cosines = map(np.concatenate, zip(*found, strict=True))
    if np.count_nonzero(cosines > SQUARE_ON) < _FEWEST_HITS:
        raise InputError(f"It takes {_FEWEST_HITS} hits that face the sensor. Give more scans.")
    views = np.repeat(np.arange(len(found)), [len(hits[0]) for hits in found])
    sensor = measured_sensor(points, rays, gaps, cosines, views)
    if sensor.smooth_error > max(_MOST_SMOOTH * size, 3 * sensor.noise):
        raise InputError(f"The readings are {sensor.smooth_error:.1f} mm off. {doubt}")
    return sensor


def _hits_on_part(view: View) -> Hits | None:
    if not (view.contenders and (match := best_match(view))):
        return None
    scan, sensor = view.contenders.scan.with_hits(_MOST_HITS), view.contenders.sensor
    wide = SensorModel(_GATE * sensor.noise, sensor.smooth_error)
    surface, posed = match.known.shape.surfaces[match.surface], PosedScan(0, scan, scan.frame)
    to_model = (scan.frame @ match.pose).inverse()
    readings = read_group(0, [posed], surface, to_model, wide, sensor.smooth_error)[0]
    if readings.is_astray.mean() > 1 - _EXPLAINED:
        return None
    plain = readings[readings.is_plain]
    return plain.ends, plain.sights, plain.depths, -np.vecdot(plain.normals, plain.sights)


def _hits_on_plane(scan: Scan) -> Hits:
    points = near = scan.points
    if len(points) < _FEWEST_HITS:
        raise InputError(f"It takes {_FEWEST_HITS} hits on the plate, in each scan.")
    for _ in range(_PLANE_FITS):
        few = sample(near, 20_000)
        middle = few.mean(axis=0)
        normal = np.linalg.eigh(np.cov(few.T))[1][:, 0]
        gaps = (points - middle) @ normal
        near = points[np.abs(gaps) <= _ON_PLANE * robust_sigma(gaps)]
    if len(near) < _EXPLAINED * len(points):
        raise InputError(_NO_PLATE)
    rays = scan.rays_to(points) if scan.has_rays else np.broadcast_to(normal, points.shape)
    cosines = -rays @ normal
    return points, rays, gaps * np.sign(cosines), np.abs(cosines)
