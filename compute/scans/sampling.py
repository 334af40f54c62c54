"""A scan made ready for the kernels: centred, scaled, ordered and thinned, with its outline."""

from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.scans.own_frame import (
    CENTER,
    FRAME,
    GAUGES,
    OUTWARD,
    PLANES,
    SPREAD,
    SUMMARY_ROWS,
    arrange,
    find_own_frame,
)
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simd.lanes import WIDTH

MIN_POINTS = 20
MAX_RAYS = 4096

_FLAT = 1e-5  # thickness over width
_MOST_BEHIND = 0.02  # share of the points; so few may be strays
WIDE_VIEW = 0.2  # one over the sensor's distance in own units, from which its view is wide
_UNKNOWN = np.zeros(4)


@dataclass(slots=True, eq=False)
class Sample:
    """A scan in its own frame and units (see `own_frame`), where points lie about 1 from zero.

    Attributes:
        rays: (n, 6) float32 hits and unit ray directions; neighbours in space follow each other.
        edge: Flat (4, PLANES) outermost hits, as `own_frame.arrange` leaves them.
        slack: (PLANES,) how far beyond each of those the next ray lies; infinite where the edge
            is no true outline.
        order: (N,) indices of all the scan's points, from which `rays` was thinned evenly.
        has_rays: The rays come from one sensor, along +z.
        memory: All the points as `find_own_frame` leaves them; `slots` is their order there.
        knows_directions: The directions in `rays` are real, if perhaps from several sensors.
        is_outline_proven: Clear rays show the outline; otherwise it is only assumed.
    """

    rays: Floats
    edge: Floats
    slack: Floats
    summary: Floats
    order: Ints
    has_rays: bool
    memory: Floats
    slots: Ints
    knows_directions: bool
    is_outline_proven: bool = False

    @property
    def chosen(self) -> Ints:
        """(n,) indices of the scan's points that are in `rays`."""
        return self._thinned(self.order)

    def within(self, kept: Flags) -> "Sample":
        """This sample of some of a scan's points, with `order` counting among all of them."""
        return replace(self, order=np.flatnonzero(kept)[self.order])

    def narrowed_to(self, kept: Flags) -> "Sample":
        """The same rays, with the outline of only the (n,) kept ones."""
        summary, edge = self.summary.copy(), np.empty_like(self.edge)
        arrange(
            self.memory,
            self._thinned(self.slots)[kept],
            summary,
            np.empty((0, 6), np.float32),
            edge,
        )
        return replace(self, edge=edge, slack=np.maximum(self.slack, summary[GAUGES, 2]))

    @property
    def scale(self) -> float:
        """Millimetres per own unit."""
        return float(self.summary[GAUGES, 0])

    @property
    def frame(self) -> Pose:
        """From the own frame, once scaled to millimetres, to the scan's."""
        return Pose(self.summary[FRAME : FRAME + 3].T, self.summary[CENTER])

    @property
    def is_flat(self) -> bool:
        return bool(self.summary[SPREAD, 2] < _FLAT * self.summary[SPREAD, 0])

    def _thinned(self, indices: Ints) -> Ints:
        stride = len(indices) / len(self.rays)
        return np.take(indices, ((np.arange(len(self.rays)) + 0.5) * stride).astype(np.int64))


def sample_scan(scan: Scan) -> Sample:
    """Raises InputError if points are too few, not finite, all the same or round the sensor."""
    if scan.origin is not None:
        sensor = np.array([*scan.origin.tolist(), 1.0])
    else:
        sensor = _UNKNOWN if scan.direction is None else np.append(-scan.direction, 0.0)
    sample = sample_points(scan.points, sensor, scan.has_rays)
    if not 0 < sample.summary[GAUGES, 1] < WIDE_VIEW:
        check_faces_sensor(scan)
    if scan.has_rays and (scan.clear is not None or scan.invalid is not None):
        sample.slack = _outline_slack(sample, scan)
        sample.is_outline_proven = scan.clear is not None
    return sample


def check_faces_sensor(scan: Scan) -> None:
    """Raise InputError if the points of one object lie all round the sensor's stated position."""
    if surrounds_sensor(scan.points, scan.origin):
        raise InputError(
            "The points lie all round the sensor's position, so it cannot have seen them as one "
            "object. Give the position in the points' frame and units, or leave it out."
        )


def surrounds_sensor(points: Floats, origin: Floats | None) -> bool:
    """Whether some of (N, 3) points lie behind a sensor that faces their middle."""
    if origin is None or not len(points):
        return False
    offsets = points - origin
    return bool(np.mean(offsets @ offsets.mean(axis=0) <= 0) > _MOST_BEHIND)


def sample_points(points: Floats, sensor: Floats, has_rays: bool) -> Sample:
    """For a (4,) `sensor` as `find_own_frame` takes it, with no clear or invalid rays."""
    count = len(points)
    if count < MIN_POINTS:
        raise InputError(
            f"{count} points are too few: at least {MIN_POINTS} are needed. Scan more densely."
        )
    if points.dtype != np.float64 or not points.flags.carray:
        points = np.array(points, np.float64, order="C")
    padded = -(-count // WIDTH) * WIDTH
    memory, keys = np.empty(4 * padded, np.float32), np.empty(padded, np.int64)
    summary = np.zeros((SUMMARY_ROWS, 3))
    if not find_own_frame(points, sensor, memory, keys, summary):
        raise InputError("The points are all the same or not finite. Check the scan and its units.")
    order = keys[:count].argsort()
    rays, edge = np.empty((min(count, MAX_RAYS), 6), np.float32), np.empty(4 * PLANES, np.float32)
    arrange(memory, order, summary, rays, edge)
    slack = np.empty(PLANES)
    slack.fill(summary[GAUGES, 2] if has_rays else np.inf)
    return Sample(rays, edge, slack, summary, order, has_rays, memory, order, has_rays)


def _outline_slack(sample: Sample, scan: Scan) -> Floats:
    """An edge is an outline where clear rays pass just beyond it and no blind ray does.

    There must be one to either side: where rays lie in far-apart rows, a neighbour within the row
    says nothing of how far the surface reaches toward the next.
    """
    pitch = sample.summary[GAUGES, 2]
    reach, *outermost = sample.edge.reshape(4, PLANES)

    def beside_edge(ends: Floats) -> tuple[Floats, Floats, Flags]:
        """(M, PLANES) distances beyond the outermost hits and aside, and which rays pass behind."""
        own = sample.frame.inverse().apply(ends) / sample.scale
        lateral = own[:, :2] / np.maximum(1 + sample.summary[GAUGES, 1] * own[:, 2:], 1e-3)
        beyond = lateral @ OUTWARD.T - reach
        near = (beyond.max(axis=1) < 14 * pitch) & (beyond.max(axis=1) > -pitch)
        aside = (lateral[near, 1:] - outermost[1]) * OUTWARD[:, 0]
        aside -= (lateral[near, :1] - outermost[0]) * OUTWARD[:, 1]
        beyond = np.where(beyond[near] > 0.1 * pitch, beyond[near], np.inf)
        return beyond, aside, own[near, 2:] > outermost[2]

    slack = sample.slack
    if scan.clear is not None:
        beyond, aside, behind = beside_edge(scan.clear)
        apart = np.where(behind, np.hypot(beyond, aside), np.inf)
        left, right = (
            np.where(side > 0.1 * pitch, apart, np.inf).min(axis=0, initial=np.inf)
            for side in (aside, -aside)
        )
        nearest = np.maximum(left, right)
        slack = np.where(nearest < 12 * pitch, np.maximum(pitch, nearest / 1.5), np.inf)
    if scan.invalid is not None:
        blind = np.hypot(*beside_edge(scan.invalid)[:2]).min(axis=0, initial=np.inf)
        slack = np.where(blind < 1.6 * slack, np.inf, slack)
    return slack
