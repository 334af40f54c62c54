"""A scan as the surface verifier sees it: in its own frame, with its noise and its empty space."""

from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.surface import leaves_of
from beliefscan.compute.scans.free_space import NOTHING_KNOWN, FreeSpace, map_free_space
from beliefscan.compute.scans.own_frame import GAUGES, SPREAD
from beliefscan.compute.scans.sampling import MIN_POINTS, Sample, sample_scan
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.statistics import describe, evenly
from beliefscan.compute.simd.lanes import WIDTH

_MOST_MARKS = 20_000
_STRAY_STEP = 4.0  # times the usual step to a neighbour
_REPEATED = 0.1
_PATCHES = 48
_MOST_RAYLESS = 1024
_FEWEST_PROBES, _MOST_PROBES = 64, 256


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """Millimetres, centred on the hits, with the rays running along +z where they are known.

    Attributes:
        frame: From this frame to the scan's.
        hits: (n, 6) float32 points and rays (zero if unknown), less lone strays. Neighbours in
            space follow each other.
        probes: (m, 3) float32 hits, averaged with their neighbours where that only takes out noise.
        radius: The hits' typical distance from their centre.
        relief: Their standard deviation from one plane.
        noise: The scan's own figure, or the scatter about small quadrics, which curvature inflates.
        has_outline: Whether the scan states which rays were clear.
        statistics: Its `describe`.
    """

    frame: Pose
    hits: Floats
    probes: Floats
    radius: float
    relief: float
    noise: float
    space: FreeSpace
    has_rays: bool
    has_outline: bool
    statistics: Floats

    @property
    def extent(self) -> float:
        """About the largest distance between two hits."""
        end = self.probes[np.einsum("ij,ij->i", self.probes, self.probes).argmax()]
        return float(np.linalg.norm(self.probes - end, axis=1).max())


def prepare(scan: Scan) -> PreparedScan:
    """Raises InputError as `sample_scan` does."""
    hits_only = replace(scan, clear=None, invalid=None)
    whole = sample = sample_scan(hits_only)
    if np.mean(whole.rays[1:, 0] == whole.rays[:-1, 0]) > _REPEATED:
        # Copies of a point would pass for a sensor with no noise.
        different = np.unique(scan.points, axis=0)
        if MIN_POINTS <= len(different) < len(scan.points):
            return prepare(replace(scan, points=different))
    is_stray = _strays(whole.rays[:, :3])
    if is_stray.mean() > 0.01 and np.count_nonzero(~is_stray) >= MIN_POINTS:
        kept = whole.frame.apply(whole.rays[~is_stray, :3] * whole.scale)
        sample = sample_scan(replace(hits_only, points=kept))
    hits = sample.rays * np.repeat(np.array([sample.scale, scan.has_rays], np.float32), 3)
    if not scan.has_rays:
        # The sample's order cuts a flat cloud along its middle, which sorts the points by noise.
        hits = evenly(hits, min(len(hits), _MOST_RAYLESS) // WIDTH * WIDTH)
        hits = hits[np.concatenate(leaves_of(hits[:, :3], np.arange(len(hits))))]
    noise = _scatter(hits[:, :3].astype(float)) if scan.noise is None else scan.noise
    return PreparedScan(
        frame=sample.frame,
        hits=hits,
        probes=_averaged(hits[:, :3], noise),
        radius=sample.scale,
        relief=float(sample.summary[SPREAD, 2]) * sample.scale,
        noise=noise,
        space=_empty_space(scan, whole, sample) if scan.has_rays else NOTHING_KNOWN,
        has_rays=scan.has_rays,
        has_outline=scan.has_rays and scan.clear is not None,
        statistics=describe(sample, noise),
    )


def _strays(points: Floats) -> Flags:
    """Points that lie far from all those just before and after them."""
    nearest = np.full(len(points), np.inf, np.float32)
    for lag in (1, 2, 3):
        steps = points[lag:] - points[:-lag]
        squared = np.einsum("ij,ij->i", steps, steps)
        np.minimum(nearest[lag:], squared, out=nearest[lag:])
        np.minimum(nearest[:-lag], squared, out=nearest[:-lag])
    usual = np.partition(nearest, len(nearest) // 2)[len(nearest) // 2]
    is_stray: Flags = nearest > _STRAY_STEP**2 * usual
    return is_stray


def _averaged(points: Floats, noise: float) -> Floats:
    if len(points) < 4 * _FEWEST_PROBES:
        return points
    runs = evenly(points[: len(points) // 4 * 4].reshape(-1, 4, 3), _MOST_PROBES)
    means = np.einsum("nki->ni", runs) / 4
    offsets = runs - means[:, None]
    is_close = np.einsum("nki,nki->n", offsets, offsets) < 4 * (3 * noise) ** 2
    return np.where(is_close[:, None], means, runs[:, 0])


def _scatter(points: Floats) -> float:
    """Depth noise, from the smoother of some runs of neighbours."""
    patches = evenly(points[: len(points) // WIDTH * WIDTH].reshape(-1, WIDTH, 3), _PATCHES)
    patches = patches - patches.mean(axis=1, keepdims=True)
    lateral = patches[..., :2] / (np.abs(patches[..., :2]).max(axis=(1, 2), keepdims=True) + 1e-9)
    u, v, depth = lateral[..., 0], lateral[..., 1], patches[..., 2:]
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=2)
    across = terms.transpose(0, 2, 1)
    left = depth - terms @ np.linalg.solve(across @ terms + 1e-9 * np.eye(6), across @ depth)
    variances = np.sort((left**2).sum(axis=(1, 2))) / (WIDTH - 6)
    lower_third_of_chi_squared = 0.76
    return float(np.sqrt(variances[len(variances) // 3] / lower_third_of_chi_squared))


def _empty_space(scan: Scan, whole: Sample, sample: Sample) -> FreeSpace:
    """Strays keep their say here: their rays were not clear."""
    to_own = sample.frame.inverse()
    marked = evenly(whole.order, _MOST_MARKS)
    hits = scan.points if len(marked) == len(scan.points) else scan.points[marked]
    clear, invalid = (None if e is None else to_own.apply(e) for e in (scan.clear, scan.invalid))
    pitch = whole.summary[GAUGES, 2] * whole.scale * np.sqrt(len(scan.points) / len(marked))
    convergence = sample.summary[GAUGES, 1] / sample.scale
    return map_free_space(to_own.apply(hits), clear, invalid, convergence, pitch)
