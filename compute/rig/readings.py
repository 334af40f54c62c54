"""Turns a sensor's ranges into a scan of the part alone, using the rig's geometry."""

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.rig.workspace import Envelope
from beliefscan.compute.scans.scan import Scan

_NARROW_FAN = np.cos(np.radians(25))


def on_part(
    origins: Floats, directions: Floats, ranges: Floats, envelope: Envelope, noise: float
) -> Flags:
    """Which of (N,) ranges end inside the envelope and above the table."""
    echoed = np.isfinite(ranges)
    ends = origins + np.where(echoed, ranges, 0)[:, None] * directions
    above = ends[:, 2] > envelope.floor + 4 * noise * np.abs(directions[:, 2])
    return echoed & above & (envelope.distance(ends) <= 4 * noise)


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
    clear = ~np.isnan(ranges) & ~hit & np.where(on_table, directions[:, 2] < -0.1, passed)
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
        return _scan_of_fan(ends[hit], directions[hit])
    return Scan(
        ends[hit],
        direction=directions[0].copy(),
        clear=ends[clear],
        invalid=ends[~hit & ~clear],
        to_table=Pose(),
        support=envelope.support,
    )


def _scan_of_fan(points: Floats, directions: Floats) -> Scan:
    """Rays that are neither parallel nor from one point prove no outline.

    If they spread little, their mean still tells which way the noise runs.
    """
    if len(points) and (directions @ (mean := unit(directions.sum(axis=0)))).min() > _NARROW_FAN:
        return Scan(points, direction=mean, clear=np.empty((0, 3)), to_table=Pose())
    return Scan(points, to_table=Pose())
