"""A scene as a range image, so that any point's ray can be looked up. The scan needs no grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.neighbours import sample, spacing, tree_of
from beliefscan.compute.geometry.pose import Pose, frame_along
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simd.jit import inlined, kernel
from beliefscan.compute.simd.vectors import Vector, moved_back, vector_at

# Entries of `RangeImage.gauges`.
CORNER = 0  # two entries
SHAPE = 2  # two entries
PIXEL = 4
CONVERGENCE = 5  # one over the sensor's distance

LAG = 2  # pixels to either side, over which a bend is measured
MARGIN = LAG + 1  # empty pixels all round, so that no kernel looks beyond the image

_SAMPLE = 2000
_MOST_PIXELS, _LONGEST_SIDE = 600_000, 4000
_FINEST, _PIXELS_ACROSS = 0.8, 28  # mm; the fewest across an object
_TRIAL_SIDE = 200  # pixels, of the part of an image on which their size is chosen
_CALM = 1.3  # that part is nearer and smoother than the whole, as a rule
_PITCHES = 1.5  # to a pixel, so that a raster at any angle leaves none empty
_GROWTH, _COARSENINGS = 1.4, 6
_STEADY = 0.02  # a roughness that passes for no crease
_MOST_HOLES = 0.25  # of the pixels
_STEEPEST = 3.0  # depth per pixel, beyond which neighbours are not averaged
_WIDEST = 3.0  # the tangent of the angle off the middle, up to which rays are kept
_DEVIATIONS_PER_MEDIAN = 1.48


@dataclass(frozen=True, eq=False)
class RangeImage:
    """Millimetres, in a frame amid the scene whose rays run along +z. Pixels are numbered flat.

    Attributes:
        frame: From there to the scan's frame.
        ends: (N, 3) in the scan's frame: its hits, and then the ends of its clear rays.
        rays: (P, 5) which of those is nearest to a pixel's middle, and to each quarter's; or -1.
        points: (P, 3) float32 means of the ends, NaN where there is none.
        normals: (P, 3) float32, facing the sensor.
        sags: (P,) how far each pixel lies behind the chord between two others, at the most.
        bends: (P,) the angle in radians by which the surface turns there.
        wobbles: (P,) a sag across the rows, which noise makes as often negative as positive.
    """

    scan: Scan
    frame: Pose
    gauges: Floats
    ends: Floats
    rays: Ints
    points: Floats
    normals: Floats
    sags: Floats
    bends: Floats
    wobbles: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.gauges[SHAPE]), int(self.gauges[SHAPE + 1])

    @property
    def pixel(self) -> float:
        """A pixel's width at z = 0."""
        return float(self.gauges[PIXEL])

    @cached_property
    def is_hit(self) -> Flags:
        return (self.rays[:, 0] >= 0) & (self.rays[:, 0] < len(self.scan.points))

    def width_at(self, depths: Floats) -> Floats:
        return self.pixel * (1 + float(self.gauges[CONVERGENCE]) * depths)

    def places(self, points: Floats) -> Floats:
        """(N, 2) where the rays through points of this frame cross the image, in pixels."""
        corner = self.gauges[CORNER : CORNER + 2] / self.pixel
        return points[:, :2] / np.maximum(self.width_at(points[:, 2:]), 1e-6) - corner

    def pixels_at(self, places: Floats) -> Ints:
        """Outside the image it is the first, which is always empty."""
        is_inside = ((places >= 0) & (places < self.shape)).all(axis=1)
        return np.where(is_inside, places.astype(int) @ (self.shape[1], 1), 0)

    def crossings(self, places: Floats) -> Floats:
        """(N, 3) where the rays at such places cross z = 0."""
        lateral = places * self.pixel + self.gauges[CORNER : CORNER + 2]
        return np.column_stack([lateral, np.zeros(len(places))])

    def middles(self, pixels: Ints) -> Floats:
        """(N, 3) in the scan's frame, a point on the ray through the middle of each pixel."""
        places = np.column_stack(np.divmod(pixels, self.shape[1])) + 0.5
        return self.frame.apply(self.crossings(places))


def range_image(scan: Scan, smallest: float) -> RangeImage:
    """With pixels as fine as the rays allow, and as objects of `smallest` mm and more need."""
    ends = scan.points if scan.clear is None else np.vstack([scan.points, scan.clear])
    ends = np.ascontiguousarray(ends, float)
    frame, convergence = _facing(scan)
    some = frame.inverse().apply(sample(ends, _SAMPLE))
    places = some[:, :2] / np.maximum(1 + convergence * some[:, 2:], 0.05)
    pitch = spacing(tree_of(places)) * math.sqrt(len(some) / len(ends))
    # A few wild points must not stretch the image.
    low, high = np.percentile(places, [0.5, 99.5], axis=0)
    more = frame.inverse().apply(ends[:: len(ends) // (8 * _SAMPLE) * 2 + 1])
    more = more[:, :2] / np.maximum(1 + convergence * more[:, 2:], 0.05)
    least, most = np.clip([more.min(axis=0), more.max(axis=0)], 2 * low - high, 2 * high - low)
    low, high = least - 0.02 * (high - low), most + 0.02 * (high - low)
    if convergence:
        low, high = np.clip([low, high], -_WIDEST / convergence, _WIDEST / convergence)
    coarsest, size = smallest / _PIXELS_ACROSS, high - low
    pixel = max(_PITCHES * pitch, min(coarsest, _FINEST), math.sqrt(np.prod(size) / _MOST_PIXELS))

    spot = places[np.linalg.norm(places - np.median(places, axis=0), axis=1).argmin()]

    def rendered(pixel: float, low: Floats, size: Floats) -> RangeImage:
        shape = size // pixel + 2 * MARGIN + 1
        gauges = np.array([*(low - MARGIN * pixel), *shape, pixel, convergence], np.float32)
        return _rendered(scan, frame, gauges, ends)

    def trial(pixel: float) -> RangeImage:
        part = np.minimum(size, _TRIAL_SIDE * pixel)
        return rendered(pixel, np.clip(spot - part / 2, low, high - part), part)

    image = trial(max(pixel, float(max(size)) / _LONGEST_SIDE, 1e-3))
    for _ in range(_COARSENINGS):
        if _share_of_holes(image) > _MOST_HOLES:
            image = trial(_GROWTH * image.pixel)
    # Wider pixels calm a sensor's noise, but not a shape's own bends.
    roughness = _roughness(image)
    calmer = min(image.pixel * roughness / _STEADY, coarsest)
    if (
        calmer > _GROWTH * image.pixel
        and _roughness(wider := rendered(calmer, low, size)) < _CALM * roughness
    ):
        return wider
    return rendered(image.pixel, low, size)


def _facing(scan: Scan) -> tuple[Pose, float]:
    some = sample(scan.points, _SAMPLE)
    axes = frame_along(scan.rays_to(some).mean(axis=0))
    if scan.origin is None:
        return Pose(axes, np.median(some, axis=0)), 0.0
    distance = float(np.median((some - scan.origin) @ axes[:, 2]))
    return Pose(axes, scan.origin + distance * axes[:, 2]), 1 / distance


def _rendered(scan: Scan, frame: Pose, gauges: Floats, ends: Floats) -> RangeImage:
    count = int(gauges[SHAPE]) * int(gauges[SHAPE + 1])
    rays, points = np.full((count, 5), -1, np.int32), np.zeros((count, 3), np.float32)
    _sort_rays(ends, frame.packed(), gauges, np.ones((count, 5), np.float32), rays, points)
    normals, (depths, *shapes) = np.zeros_like(points), np.full((4, count), np.nan, np.float32)
    _fit_planes(points, gauges, normals, depths)
    _measure_bends(depths, gauges, *shapes)
    return RangeImage(scan, frame, gauges, ends, rays, points, normals, *shapes)


def _share_of_holes(image: RangeImage) -> float:
    is_filled = (image.rays[:, 0] >= 0).reshape(image.shape)
    inner = is_filled[1:-1, 1:-1] & is_filled[2:, 1:-1] & is_filled[1:-1, 2:]
    return 1 - int(inner.sum()) / max(int(is_filled.sum()), 1)


def _roughness(image: RangeImage) -> float:
    """A sag over half its chord. In a heap many sags are real, so the calmer third counts."""
    wobbles = np.abs(image.wobbles[np.isfinite(image.wobbles) & image.is_hit][::3])
    return float(np.quantile(wobbles, 1 / 3)) / (LAG * image.pixel) if len(wobbles) else 0.0


def wobble_by_depth(image: RangeImage, pixels: Ints) -> Floats:
    """(P,) the deviation of the sags of these pixels, which grows with a camera's range."""
    known = pixels[np.isfinite(image.wobbles[pixels])]
    if len(known) < 100:
        return np.zeros(len(image.points))
    known = known[:: len(known) // 6000 + 1]
    bands = np.array_split(known[np.argsort(image.points[known, 2])], min(len(known) // 100, 6))
    depths = [np.median(image.points[band, 2]) for band in bands]
    wobbles = np.array([np.median(np.abs(image.wobbles[band])) for band in bands])
    # No sensor is better further off; there the nearer band is full of edges.
    wobbles = np.minimum.accumulate(wobbles[::-1])[::-1] * _DEVIATIONS_PER_MEDIAN
    return np.asarray(np.interp(image.points[:, 2], depths, wobbles))


@inlined
def place_of(gauges: Floats, point: Vector) -> tuple[float, float]:
    """In pixels; negative for what is behind the sensor."""
    scale = 1 + gauges[CONVERGENCE] * point[2]
    if not scale > 0.05:
        return -1.0, -1.0
    per_pixel, shrink = 1.0 / gauges[PIXEL], 1.0 / scale
    return (
        (point[0] * shrink - gauges[CORNER]) * per_pixel,
        (point[1] * shrink - gauges[CORNER + 1]) * per_pixel,
    )


@inlined
def pixel_at(gauges: Floats, u: float, v: float) -> int:
    """Outside the image it is the first, which is always empty."""
    if MARGIN <= u < gauges[SHAPE] - MARGIN and MARGIN <= v < gauges[SHAPE + 1] - MARGIN:
        return int(u) * int(gauges[SHAPE + 1]) + int(v)
    return 0


@kernel
def _sort_rays(
    ends: Floats, frame: Floats, gauges: Floats, gaps: Floats, rays: Ints, points: Floats
) -> None:
    for i in range(len(ends)):
        point = moved_back(frame, vector_at(ends, i, 0))
        u, v = place_of(gauges, point)
        pixel = pixel_at(gauges, u, v)
        if pixel:
            u, v = u - int(u) - 0.5, v - int(v) - 0.5
            if u * u + v * v < gaps[pixel, 0]:
                gaps[pixel, 0], rays[pixel, 0] = u * u + v * v, i
            quarter, gap = 1 + (u > 0) + 2 * (v > 0), (abs(u) - 0.25) ** 2 + (abs(v) - 0.25) ** 2
            if gap < gaps[pixel, quarter]:
                gaps[pixel, quarter], rays[pixel, quarter] = gap, i
    for pixel in range(len(rays)):
        count = 0
        if rays[pixel, 0] >= 0:
            depth = moved_back(frame, vector_at(ends, rays[pixel, 0], 0))[2]
            gate = _STEEPEST / 2 * gauges[PIXEL] * (1 + gauges[CONVERGENCE] * depth)
            for slot in range(5):
                if rays[pixel, slot] >= 0 and (not slot or rays[pixel, slot] != rays[pixel, 0]):
                    point = moved_back(frame, vector_at(ends, rays[pixel, slot], 0))
                    if abs(point[2] - depth) < gate:
                        count += 1
                        for k in range(3):
                            points[pixel, k] += point[k]
        for k in range(3):
            points[pixel, k] = points[pixel, k] / count if count else math.nan


@kernel
def _fit_planes(points: Floats, gauges: Floats, normals: Floats, depths: Floats) -> None:
    """Through each pixel and those around it. `depths` are the planes' at the pixels' middles."""
    columns, convergence = int(gauges[SHAPE + 1]), gauges[CONVERGENCE]
    for pixel in range(len(points)):
        x, y, z = vector_at(points, pixel, 0)
        if math.isnan(z):
            continue
        scale = 1 + convergence * z
        u, v, width = x / scale, y / scale, gauges[PIXEL] * scale
        n = su = sv = sz = suu = suv = svv = suz = svz = 0.0
        for row in range(pixel - columns, pixel + columns + 1, columns):
            for other in range(row - 1, row + 2):
                dz = points[other, 2] - z
                if abs(dz) < _STEEPEST * width:
                    shrink = 1 / (1 + convergence * points[other, 2])
                    du, dv = points[other, 0] * shrink - u, points[other, 1] * shrink - v
                    n, su, sv, sz = n + 1, su + du, sv + dv, sz + dz
                    suu, suv, svv = suu + du * du, suv + du * dv, svv + dv * dv
                    suz, svz = suz + du * dz, svz + dv * dz
        ridge = 0.02 * gauges[PIXEL] ** 2
        suu, suv, svv = suu - su * su / n + ridge, suv - su * sv / n, svv - sv * sv / n + ridge
        suz, svz, determinant = suz - su * sz / n, svz - sv * sz / n, suu * svv - suv * suv
        a, b = (suz * svv - svz * suv) / determinant, (svz * suu - suz * suv) / determinant
        du = gauges[CORNER] + (pixel // columns + 0.5) * gauges[PIXEL] - u - su / n
        dv = gauges[CORNER + 1] + (pixel % columns + 0.5) * gauges[PIXEL] - v - sv / n
        depths[pixel] = z + sz / n + a * du + b * dv
        c = -scale - convergence * (a * u + b * v)
        length = math.sqrt(a * a + b * b + c * c)
        normals[pixel, 0], normals[pixel, 1], normals[pixel, 2] = a / length, b / length, c / length


@kernel
def _measure_bends(
    depths: Floats, gauges: Floats, sags: Floats, bends: Floats, wobbles: Floats
) -> None:
    """Along rows, columns and diagonals; the sharpest hollow counts."""
    columns = int(gauges[SHAPE + 1])
    for pixel in range(len(depths)):
        depth = depths[pixel]
        if math.isnan(depth):
            continue
        width, sharpest = gauges[PIXEL] * (1 + gauges[CONVERGENCE] * depth), 1.0
        sags[pixel] = 0.0
        for step in (1, columns, columns - 1, columns + 1):
            run = LAG * width * (1.0 if step == 1 or step == columns else math.sqrt(2.0))
            before, after = depth - depths[pixel - LAG * step], depths[pixel + LAG * step] - depth
            if step == 1:
                wobbles[pixel] = (before - after) / 2
            if math.isnan(before):
                before = LAG * (depth - depths[pixel - step])
            if math.isnan(after):
                after = LAG * (depths[pixel + step] - depth)
            if before > after:
                lengths = math.sqrt((run * run + before * before) * (run * run + after * after))
                cosine = (run * run + before * after) / lengths
                if cosine < sharpest:
                    sharpest, sags[pixel] = cosine, (before - after) / 2
        bends[pixel] = math.acos(max(sharpest, -1.0))
