"""A range scan as a picture: its surface, shaded as if lit from beside the sensor."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.neighbours import local_planes, nearest, sample, spacing, tree_of
from beliefscan.compute.geometry.pose import frame_along, unit
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.viewclasses.camera import pixel_grid
from beliefscan.compute.viewclasses.picture import Picture, UnusableViewError

_FEWEST_POINTS = 100
_MOST_POINTS = 5000
_WIDEST = np.cos(np.radians(60))
_SPREAD = 24  # pixels
_MARGIN = 12  # pixels
_CLOSING = 1.3  # pitches
_NEIGHBOURS = 14
_AMBIENT = 0.6
_LIGHT = np.array([0.35, 0.35, -0.7])


def range_picture(scan: Scan) -> Picture:
    """Project the hits along their rays. The scan must hold one object and nothing else."""
    if not scan.has_rays:
        raise UnusableViewError(
            "the scan's rays are unknown, so it has no viewpoint; state its sensor"
        )
    points = np.unique(sample(scan.points, _MOST_POINTS), axis=0)
    if len(points) < _FEWEST_POINTS:
        raise UnusableViewError(
            f"{len(points)} points are too few to show a side; scan {_FEWEST_POINTS} or more"
        )
    with np.errstate(invalid="ignore"):  # a point at the sensor has no ray
        rays = scan.rays_to(points)
        frame = _frame_facing(unit(rays.mean(axis=0)))
    rays = rays @ frame
    if not rays[:, 2].min() > _WIDEST:
        raise UnusableViewError("the points lie all round the sensor; check its stated position")
    flat = (points @ frame)[:, :2] if scan.origin is None else rays[:, :2] / rays[:, 2:]
    normals = local_planes(tree_of(points), points, _NEIGHBOURS)[0] @ frame
    shades = _AMBIENT - np.sign(np.einsum("ij,ij->i", normals, rays)) * (normals @ _LIGHT)
    return _rasterised(flat, shades)


def _frame_facing(ray: Floats) -> Floats:
    """Columns x, y and z along the ray. A scan in its sensor's frame keeps its way up."""
    if ray[2] < 0.5:
        return frame_along(ray)
    right = unit(np.cross([0, 1, 0], ray))
    return np.column_stack([right, np.cross(ray, right), ray])


def _rasterised(flat: Floats, shades: Floats) -> Picture:
    from scipy.ndimage import distance_transform_edt

    spreads = np.sqrt(np.maximum(np.linalg.eigvalsh(np.cov(flat.T)), 0))
    if not spreads[0] > 1e-3 * spreads[1] or np.ptp(flat, axis=0).max() > 20 * spreads[1]:
        raise UnusableViewError(
            "the scan is a line, or has points far astray; scan one whole object"
        )
    places = (flat - flat.min(axis=0)) * _SPREAD / np.hypot(*spreads) + _MARGIN
    tree = tree_of(places)
    pitch = spacing(tree)
    pixels = pixel_grid(tuple((places.max(axis=0)[::-1] + _MARGIN).astype(int)))
    distances, indices = nearest(tree, pixels.reshape(-1, 2), 3)
    # Grown to close the gaps between rays, then shrunk to half a pitch beyond the outermost.
    grown = distances[:, 0].reshape(pixels.shape[:2]) < _CLOSING * pitch
    cover = np.clip(distance_transform_edt(grown) - (_CLOSING - 0.3) * pitch, 0, 1)
    grey = cover * shades[indices].mean(axis=1).reshape(cover.shape)
    return Picture(grey / np.sqrt((grey**2).sum() / cover.sum()), cover)
