"""Turns a sensor's ranges into a scan of the part alone, using the rig's geometry."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.rig.workspace import Envelope
from beliefscan.compute.scans.scan import Scan

DESCENDING = -0.1  # the z of a ray's direction, below which it can read the table's top
_NARROW_FAN = np.cos(np.radians(25))
_ON_TABLE, _MOST_ON_TABLE = 1.5, 4000  # mm from where it should be; readings
_WINDOW = 7  # neighbouring rays, whose median height shows a step that one reading cannot
_LEAST_STEP = 0.4  # of the envelope's floor
_SURE, _DISTINCT = 4.5, 4.5  # a step, in errors of its mean; and in spreads of the two levels


def on_part(
    origins: Floats, directions: Floats, ranges: Floats, envelope: Envelope, noise: float
) -> Flags:
    """Which of (N,) ranges end inside the envelope and above the table. Neighbours are in order."""
    echoed = np.isfinite(ranges)
    ends = origins + np.where(echoed, ranges, 0)[:, None] * directions
    heights, sigmas = ends[:, 2], noise * np.abs(directions[:, 2])
    inside = echoed & (envelope.distance(ends * (1, 1, 0)) <= 4 * noise)
    above = heights > envelope.floor + 4 * sigmas
    if envelope.support is not None and inside.any():
        above[inside] |= _raised(heights[inside], float(sigmas[inside].mean()), envelope.floor)
    return echoed & above & (envelope.distance(ends) <= 4 * noise)


def _raised(heights: Floats, sigma: float, floor: float) -> Flags:
    """Which readings lie on something too low for any one of them to prove, such as a shim.

    It must show as a level of its own beside the table's. A wavy error has no two such levels.
    """
    least = _LEAST_STEP * floor
    heights = np.clip(heights, -floor - 4 * sigma, floor + 4 * sigma)
    windows = sliding_window_view(np.pad(heights, _WINDOW // 2, "reflect"), _WINDOW)
    smooth = np.sort(windows, axis=1)[:, _WINDOW // 2]
    lowest = smooth[smooth <= np.quantile(smooth, 0.05) + max(least, sigma)]
    # Rays that all fall on the part show no table, which is never higher than the floor allows.
    table = float(np.clip(np.median(lowest), 0, floor - least))
    is_up = smooth > table + max(least, sigma)
    runs = np.cumsum(np.diff(is_up, prepend=False) & is_up) * is_up  # 0 for the table
    counts = np.maximum(np.bincount(runs), 1)
    means = np.bincount(runs, smooth) / counts
    squares = np.bincount(runs, (smooth - means[runs]) ** 2)
    spreads, steps = np.sqrt((squares + squares[0]) / (counts + counts[0])), means - table
    is_part = (steps * np.sqrt(counts) > _SURE * sigma) & (steps > _DISTINCT * spreads)
    raised: Flags = is_up & is_part[runs] & (heights - table > steps[runs] / 2)
    return raised


def sort_rays(
    origins: Floats,
    directions: Floats,
    ranges: Floats,
    envelope: Envelope,
    *,
    far: float,
    noise: float,
) -> tuple[Floats, Flags, Flags]:
    """The rays' (N, 3) ends, which of them are hits on the part, and which are clear.

    A ray is clear if it came down on the table or reached the background. One that ended in front
    of the envelope, or on the table's edge or underside, says nothing about the part.

    Args:
        origins: (N, 3) in the table frame, which is also the scan's; likewise `directions`.
        ranges: (N,) millimetres; inf for nothing within `far`, NaN for no reading.
        noise: The sensor's standard deviation, which widens the table.
    """
    echoed = np.isfinite(ranges)
    lengths = np.where(echoed, ranges, far)
    ends = origins + lengths[:, None] * directions
    hit = on_part(origins, directions, ranges, envelope, noise)
    enter, leave = envelope.crossing(origins, directions)
    halfway = ((envelope.center - origins) * directions).sum(axis=1)
    passed = lengths > np.where(np.isnan(enter), halfway, leave)
    on_table = echoed & (envelope.distance(ends) <= 4 * noise)
    clear = ~np.isnan(ranges) & ~hit & np.where(on_table, directions[:, 2] < DESCENDING, passed)
    if envelope.support is not None:
        # Too low to prove a part, yet too high for the table.
        highest = np.maximum(envelope.floor, 3 * noise * np.abs(directions[:, 2]))
        clear &= ~(on_table & (ends[:, 2] > highest))
    return ends, hit, clear


def scan_of_part(
    origins: Floats,
    directions: Floats,
    ranges: Floats,
    envelope: Envelope,
    *,
    far: float,
    noise: float,
) -> Scan:
    """The scan of a point sensor's or a line scanner's rays, which are as for `sort_rays`."""
    ends, hit, clear = sort_rays(origins, directions, ranges, envelope, far=far, noise=noise)
    if np.ptp(directions, axis=0).max() > 1e-9:
        if hit.any():
            return _scan_of_fan(ends[hit], directions[hit])
        # The other rays tell an empty table from a sensor that reads nothing.
        crosses = np.isfinite(envelope.crossing(origins, directions)[0])
        return Scan(
            ends[hit], clear=ends[crosses & clear], invalid=ends[crosses & ~clear], to_table=Pose()
        )
    return Scan(
        ends[hit],
        direction=directions[0].copy(),
        clear=ends[clear],
        invalid=ends[~hit & ~clear],
        to_table=Pose(),
        support=envelope.support,
        on_support=table_readings(ends[clear], envelope),
    )


def table_readings(ends: Floats, envelope: Envelope) -> Floats:
    """Some of the (N, 3) readings off the part that lie on the table, inside the envelope."""
    is_inside = np.hypot(ends[:, 0], ends[:, 1]) < envelope.radius
    return sample(ends[is_inside & (np.abs(ends[:, 2]) < _ON_TABLE)], _MOST_ON_TABLE)


def _scan_of_fan(points: Floats, directions: Floats) -> Scan:
    """Rays that are neither parallel nor from one point prove no outline.

    If they spread little, their mean still tells which way the noise runs.
    """
    if (directions @ (mean := unit(directions.sum(axis=0)))).min() > _NARROW_FAN:
        return Scan(points, direction=mean, clear=np.empty((0, 3)), to_table=Pose())
    return Scan(points, to_table=Pose())
