"""A scan as searches and the likelihood take it: in its own frame, with its rays in groups."""

import copy
import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.neighbours import nearest, tree_of
from beliefscan.compute.geometry.ordering import kd_order
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.scans.free_space import NOTHING_KNOWN, FreeSpace, map_free_space
from beliefscan.compute.scans.local_surface import GROUP, LocalSurface, fit_groups
from beliefscan.compute.scans.own_frame import GAUGES, OUTWARD, PLANES
from beliefscan.compute.scans.sampling import MIN_POINTS, Sample, sample_scan
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.scans.statistics import describe
from beliefscan.compute.simd.tables import evenly

_FEWEST_RAYS, _MOST_RAYS = 2048, 16_384  # to which a denser scan is thinned
_FEWEST_SMOOTH = 1024  # rays, under a smooth error
_FINEST_PITCH = 1.0  # mm; a third of the narrowest variant
_PITCH_PER_NOISE = 3.0  # rays closer than this show no finer detail
LEAST_NOISE = 0.005  # mm
_LOWER_THIRD_OF_CHI = 0.87  # with ten degrees of freedom
_MOST_MARKS = 20_000
_STRAY_STEP = 4.0  # times the usual step to a neighbour
_FEW_STRAYS = 0.03
_REPEATED = 0.1
_FEWEST_PROBES, _MOST_PROBES = 64, 256
_ROW_GAP = 1.5  # the distance to the next clear ray, over a sample's slack
_ALONG_ROWS = 0.45  # less of that gap is lost along far-apart rows than across them
_NORMALS = 128


class PreparedScan:
    """Millimetres, centred on the hits, with the rays running along +z where they are known.

    Raises InputError as `sample_scan` does.

    Attributes:
        frame: From this frame to the scan's.
        hits: (n, 6) float32 points and rays (zero if unknown), in the order of a k-d tree.
        sound_hits: Those less lone strays, which would mislead a search.
        radius: The hits' typical distance from their centre.
        convergence: One over the sensor's distance.
        noise: The scatter about small quadrics, which edges and curvature inflate.
        pitch: Between neighbouring `hits`, across the rays.
    """

    def __init__(self, scan: Scan, sample: Sample | None = None) -> None:
        sample = sample or sample_scan(scan)
        if np.count_nonzero(sample.rays[1:, 0] == sample.rays[:-1, 0]) > _REPEATED * len(
            sample.rays
        ):
            # Copies of a point would pass for a sensor with no noise.
            different = np.unique(scan.points, axis=0)
            if MIN_POINTS <= len(different) < len(scan.points):
                scan = replace(scan, points=different)
                sample = sample_scan(scan)
        self.scan, self.sample, self.has_rays = scan, sample, scan.has_rays
        self.frame, self.radius = sample.frame, sample.scale
        self.convergence = float(sample.summary[GAUGES, 1]) / self.radius
        self._take(evenly(sample.rays, _FEWEST_RAYS)[:, :3] * np.float32(self.radius))
        finest = max(_FINEST_PITCH, _PITCH_PER_NOISE * self.noise)
        wanted = min(int(len(self.hits) * (self.pitch / finest) ** 2), _MOST_RAYS, len(scan.points))
        if wanted > len(self.hits):
            self._take(self.frame.inverse().apply(scan.points[evenly(sample.order, wanted)]))

    def with_hits(self, most: int) -> "PreparedScan":
        """The same with up to so many of the scan's hits, to measure by. Only cast its rays."""
        dense, points = copy.copy(self), self.scan.points[evenly(self.sample.order, most)]
        dense.hits = self._with_directions(self.frame.inverse().apply(points))
        vars(dense).pop("rays", None)
        return dense

    def thinned_for(self, sensor: SensorModel) -> "PreparedScan":
        """The same, without hits so close together that they share their smooth error."""
        count, stride = len(self.hits), (_PITCH_PER_NOISE * sensor.smooth_error / self.pitch) ** 2
        if stride < 2 or count < 2 * _FEWEST_SMOOTH:
            return self
        thin, wanted = copy.copy(self), max(int(count / stride), _FEWEST_SMOOTH)
        thin.hits, thin.pitch = evenly(self.hits, wanted), self.pitch * math.sqrt(count / wanted)
        thin.free_space, thin.spacing = self.free_space, self.spacing
        vars(thin).pop("rays", None)
        return thin

    @cached_property
    def rays(self) -> Floats:
        """`hits`, then the far ends and directions of the clear rays."""
        if self.scan.clear is None or not self.has_rays:
            return self.hits
        ends = self.frame.inverse().apply(evenly(self.scan.clear, _MOST_RAYS))
        return np.vstack([self.hits, self._with_directions(ends)])

    @cached_property
    def spacing(self) -> float:
        """To a hit's nearest neighbour. That is below the pitch where rays lie in rows."""
        if self.scan.direction is None or self.scan.clear is None:
            return self.pitch
        gaps = np.sort(_squared_gaps(self.hits[:, :2]))
        return min(math.sqrt(gaps[len(gaps) // 2]), self.pitch)

    @cached_property
    def outline(self) -> Floats:
        """(16, 5) planes through the sensor that graze the hits all round.

        Each is an outward normal, an offset, and how far beyond it the next ray passes: infinitely
        far where the edge of the hits is no true outline. The plane that the object rests on, if
        that is known, comes after them.
        """
        reach = self.sample.edge[:PLANES:2] * self.radius
        slack = self.sample.slack[::2] * self.radius
        if self.scan.clear is not None:
            slack *= _ROW_GAP * (1 - _ALONG_ROWS * self._along_rows(OUTWARD[::2]) ** 2)
        else:
            thinning = math.sqrt(len(self.hits) / len(self.scan.points))
            slack = np.where(np.isinf(slack), slack, np.minimum(slack, self.pitch * thinning))
        planes = np.column_stack([OUTWARD[::2], -reach * self.convergence, reach, slack])
        planes[:, :4] /= np.hypot(1, planes[:, 2:3])
        if self.scan.support is None:
            return planes
        return np.vstack([planes, [*-self.frame.inverse().move_plane(self.scan.support), 0]])

    @cached_property
    def free_space(self) -> FreeSpace:
        if not self.has_rays:
            return NOTHING_KNOWN
        scan, to_own = self.scan, self.frame.inverse()
        marks = scan.points
        if len(marks) > _MOST_MARKS:
            marks = marks[evenly(self.sample.order, _MOST_MARKS)]
        clear, invalid = (e if e is None else to_own.apply(e) for e in (scan.clear, scan.invalid))
        pitch = self.sample.summary[GAUGES, 2] * self.radius
        pitch *= math.sqrt(len(scan.points) / len(marks))
        return map_free_space(to_own.apply(marks), clear, invalid, self.convergence, pitch)

    @cached_property
    def probes(self) -> Floats:
        """(m, 3) float32 hits, averaged with their neighbours where that only takes out noise."""
        points = self.sound_hits[:, :3]
        if len(points) < 4 * _FEWEST_PROBES:
            return points
        runs = evenly(points[: len(points) // 4 * 4].reshape(-1, 4, 3), _MOST_PROBES)
        means = np.einsum("nki->ni", runs) / 4
        offsets = runs - means[:, None]
        is_close = np.einsum("nki,nki->n", offsets, offsets) < 4 * (3 * self.noise) ** 2
        return np.where(is_close[:, None], means, runs[:, 0])

    @cached_property
    def local_surface(self) -> LocalSurface:
        """Of groups that each cover enough of the surface for a steady normal."""
        points = evenly(self.sound_hits, _NORMALS * GROUP)[:, :3]
        return fit_groups(_grouped(points[self._order_of(points)], _NORMALS), self.has_rays)

    @cached_property
    def ripple(self) -> float:
        """The scatter beyond noise of small groups' means about quadrics, which shape inflates."""
        count = len(self.hits)
        squares = min(2 ** max(int(math.log2(count / (3 * GROUP))), 0), 32)
        edges = np.arange(GROUP * squares + 1) * count // (GROUP * squares)
        means = np.add.reduceat(self.hits[:, :3], edges[:-1]) / np.diff(edges)[:, None]
        scatters = fit_groups(means.reshape(-1, GROUP, 3), self.has_rays).scatters
        scatter = float(np.sort(scatters)[squares // 3]) / _LOWER_THIRD_OF_CHI
        return math.sqrt(max(scatter**2 - self.noise**2 * len(means) / count, 0))

    @cached_property
    def summary(self) -> tuple[Floats, Pose]:
        """The view's statistics, and the pose from the frame that goes with them to this one."""
        if len(self.sound_hits) > 0.99 * len(self.hits):
            return describe(self.sample, self.noise), Pose()
        points = self.frame.apply(self.sound_hits[:, :3])
        sample = sample_scan(Scan(points, self.scan.origin, self.scan.direction))
        return describe(sample, self.noise), self.frame.inverse() @ sample.frame

    def _along_rows(self, ways: Floats) -> Floats:
        """Squared cosines between (W, 2) ways and the rows; 0 if the rays lie evenly."""
        if self.scan.direction is None:
            return np.zeros(len(ways))
        places = self.hits[:, :2]
        probes = evenly(places, _FEWEST_PROBES)
        offsets = places[nearest(tree_of(places), probes, 5)[1][:, 1:]] - probes[:, None]
        steps = unit(offsets.reshape(-1, 2) + 1e-9)
        spreads, axes = np.linalg.eigh(steps.T @ steps / len(steps))
        cosines: Floats = (spreads[1] - spreads[0]) ** 0.5 * (ways @ axes[:, 1]) ** 2
        return cosines

    def _take(self, points: Floats) -> None:
        self.hits = self._with_directions(points[self._order_of(points)])
        kept = self.hits[~_strays(self.hits[:, :3])]
        self.sound_hits = kept if len(kept) >= MIN_POINTS else self.hits
        is_spotty = len(self.sound_hits) < (1 - _FEW_STRAYS) * len(self.hits)
        local = fit_groups(
            _grouped((self.sound_hits if is_spotty else self.hits)[:, :3], 64), self.has_rays
        )
        count = len(local.scatters)
        scatter = float(np.sort(local.scatters)[count // 3]) / _LOWER_THIRD_OF_CHI
        self.noise = max(scatter, LEAST_NOISE)
        self.pitch = max(float(np.sort(local.pitches)[count // 2]), LEAST_NOISE)

    def _order_of(self, points: Floats) -> Ints:
        if self.has_rays:
            points = points / np.maximum(1 + self.convergence * points[:, 2:], 0.05)
            points[:, 2] = 0
        return kd_order(points, 2 ** int(math.log2(len(points) / 4)))

    def _with_directions(self, points: Floats) -> Floats:
        rays = np.zeros((len(points), 6), np.float32)
        rays[:, :3] = points
        if self.has_rays:
            rays[:, 3:] = unit(points * self.convergence + (0, 0, 1))
        return rays


def _grouped(points: Floats, most: int) -> Floats:
    """(G, GROUP, 3) runs that begin where nodes of the k-d tree do."""
    nodes = 2 ** int(math.log2(len(points) / GROUP))
    firsts = evenly(np.arange(nodes), most) * len(points) // nodes
    groups: Floats = points[firsts[:, None] + np.arange(GROUP)]
    return groups


def _squared_gaps(points: Floats) -> Floats:
    """From each point to the nearest of those just before and after it."""
    least = np.full(len(points), np.inf, np.float32)
    for lag in (1, 2, 3):
        steps = points[lag:] - points[:-lag]
        squared = np.einsum("ij,ij->i", steps, steps)
        np.minimum(least[lag:], squared, out=least[lag:])
        np.minimum(least[:-lag], squared, out=least[:-lag])
    return least


def _strays(points: Floats) -> Flags:
    """Points that lie far from all those just before and after them."""
    least = _squared_gaps(points)
    usual = np.partition(least, len(least) // 2)[len(least) // 2]
    is_stray: Flags = least > _STRAY_STEP**2 * usual
    return is_stray
