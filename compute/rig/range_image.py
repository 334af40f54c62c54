"""A whole view of the envelope from one point, as a camera takes it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.rig.readings import DESCENDING, sort_rays, table_readings
from beliefscan.compute.rig.workspace import Envelope
from beliefscan.compute.scans.scan import Scan

_MOST_PIXELS = 100_000
_ALIKE = 0.02  # share of a part's pixels that may flicker
_STRAYS = 3  # pixels
_BESIDE_BLIND = 1 / 3
OUT_OF_VIEW = (
    "The sensor does not face the envelope. Check `sensor` and `beam` in [hardware.geometry]."
)


@dataclass(frozen=True, eq=False)
class RangeImage:
    """(H, W) rays in the table frame. Those that are neither `hit` nor `clear` are invalid.

    Attributes:
        ends: (H, W, 3) as `Scan` has them.
        is_wanted: Which rays cross the envelope.
    """

    origin: Floats
    ends: Floats
    hit: Flags
    clear: Flags
    is_wanted: Flags
    off_part: Floats | None = None  # (N, 3) readings, if the clear rays do not end at theirs

    @classmethod
    def of_camera(
        cls, pose: Pose, beams: Floats, ranges: Floats, envelope: Envelope, noise: float
    ) -> RangeImage:
        """From (H, W, 3) beams in the camera's frame and their ranges, cropped and thinned."""
        origin, directions = pose.translation, pose.rotate(beams)
        is_wanted = _crosses(origin, directions.reshape(-1, 3), envelope).reshape(ranges.shape)
        rows, columns = np.nonzero(is_wanted)
        if not len(rows):
            raise InputError(OUT_OF_VIEW)
        step = int(np.sqrt(len(rows) / _MOST_PIXELS)) + 1
        kept = np.s_[rows.min() : rows.max() + 1 : step, columns.min() : columns.max() + 1 : step]
        ends, hit, clear = _sorted(origin, directions[kept], ranges[kept], envelope, noise)
        return cls(origin, ends, hit, clear, is_wanted[kept])

    @property
    def ranges(self) -> Floats:
        """(H, W): infinite for a clear ray, and NaN for an invalid one."""
        missed = np.where(self.clear, np.inf, np.nan)
        return np.where(self.hit, np.linalg.norm(self.ends - self.origin, axis=2), missed)

    @property
    def inner_hits(self) -> Floats:
        """(N, 3) those away from the part's outline, where a reading may be a mix of two."""
        return self.ends[sliding_window_view(np.pad(self.hit, 1), (3, 3)).all(axis=(2, 3))]

    def scan(self, envelope: Envelope) -> Scan:
        ends, rest = self.ends, self.is_wanted & ~self.hit
        off_part = ends[rest & self.clear] if self.off_part is None else self.off_part
        return Scan(
            ends[self.hit],
            self.origin,
            clear=ends[rest & self.clear],
            invalid=ends[rest & ~self.clear],
            to_table=Pose(),
            support=envelope.support,
            on_support=table_readings(off_part, envelope),
        )

    def misses_table(self, envelope: Envelope) -> bool:
        """Whether rays came down through the envelope, and no reading shows the table under it."""
        looks_down = unit(envelope.center - self.origin)[2] < DESCENDING
        if envelope.support is None or not (looks_down and self.clear.any()):
            return False
        on_table = self.scan(envelope).on_support
        return on_table is None or not len(on_table)

    def repeats(self, earlier: Floats, tolerance: float) -> bool:
        """Whether the part shows as in the `ranges` of an earlier image, to within a pixel."""
        ranges = self.ranges
        if earlier.size != ranges.size:
            return False
        earlier = earlier.reshape(ranges.shape)
        changed = unmatched(earlier, ranges, tolerance) + unmatched(ranges, earlier, tolerance)
        return bool(changed <= _STRAYS + _ALIKE * np.count_nonzero(self.hit))

    def sees_through(self, points: Floats, tolerance: float) -> bool:
        """Whether more than a few of (N, 3) points lie where the rays round them found nothing."""
        from scipy.spatial import KDTree

        offsets = self.ends[self.is_wanted] - self.origin
        reach = np.linalg.norm(offsets, axis=1) * (self.hit | self.clear)[self.is_wanted]
        _, around = KDTree(unit(offsets)).query(unit(points - self.origin), k=9)
        ranges = np.linalg.norm(points - self.origin, axis=1)
        passed = np.count_nonzero(reach[around].min(axis=1) > ranges + tolerance)
        return bool(passed > _STRAYS + _ALIKE * len(points))


def placed_scan(scan: Scan, pose: Pose, envelope: Envelope, noise: float) -> Scan:
    """The part alone in the table frame, from a scan of the whole scene in a camera's frame."""
    if scan.direction is not None:
        raise InputError("A camera's rays leave one point. Give no `direction`, or a `to_table`.")
    scene = replace(scan, to_table=None).moved(pose)
    origin = pose.translation if scene.origin is None else scene.origin
    empty = np.empty((0, 3))
    clear, invalid = (empty if rays is None else rays for rays in (scene.clear, scene.invalid))
    offsets = np.vstack([scene.points, clear, invalid]) - origin
    lengths = np.linalg.norm(offsets, axis=1)
    directions = offsets / np.maximum(lengths, 1e-9)[:, None]
    kinds = np.repeat([0, 1, 2], [len(scene.points), len(clear), len(invalid)])
    ranges = np.where(kinds == 2, np.nan, lengths)
    ends, hit, is_clear = _sorted(origin, directions, ranges, envelope, noise)
    is_wanted = _crosses(origin, directions, envelope)
    if not is_wanted.any():
        raise InputError(
            "None of the scan's rays meets the envelope. Send millimetres in the camera's own "
            "frame (x right, y down, z forward), and check [hardware.geometry]."
        )
    part = RangeImage(
        origin, ends, hit & (kinds == 0), is_clear | hit & (kinds == 1), is_wanted
    ).scan(envelope)
    # A part that was cut out beforehand has no clear rays, and its edge stands for its outline.
    return replace(
        part,
        noise=scan.noise,
        sensor=scan.sensor,
        clear=part.clear if (is_clear & is_wanted).any() else None,
    )


def _crosses(origin: Floats, directions: Floats, envelope: Envelope) -> Flags:
    return np.isfinite(envelope.crossing(np.broadcast_to(origin, directions.shape), directions)[0])


def _sorted(
    origin: Floats, directions: Floats, ranges: Floats, envelope: Envelope, noise: float
) -> tuple[Floats, Flags, Flags]:
    """`sort_rays` for rays of any shape from one origin."""
    flat = directions.reshape(-1, 3)
    far = float(np.linalg.norm(envelope.center - origin)) + 2 * envelope.reach
    origins = np.broadcast_to(origin, flat.shape)
    ends, hit, clear = sort_rays(origins, flat, ranges.ravel(), envelope, far=far, noise=noise)
    return ends.reshape(directions.shape), hit.reshape(ranges.shape), clear.reshape(ranges.shape)


def unmatched(ranges: Floats, others: Floats, tolerance: float) -> float:
    """How many hits lie outside those of their own and the eight next pixels of another image.

    Down the side of an edge, a range may be any length. Beside a ray with no reading, a hit counts
    for less, since steep and shadowed faces come and go.
    """
    is_hit = np.isfinite(ranges)
    around = sliding_window_view(np.pad(others, 1, "edge"), (3, 3))[is_hit].reshape(-1, 9)
    hits, own = np.where(np.isinf(around), np.nan, around), ranges[is_hit]
    least, most = np.fmin.reduce(hits, axis=1), np.nan_to_num(hits, nan=np.inf).max(axis=1)
    differs = ~((own >= least - tolerance) & (own <= most + tolerance))
    return float(np.where(np.isnan(around).any(axis=1), _BESIDE_BLIND, 1) @ differs)
