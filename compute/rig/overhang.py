"""Whether a part goes on beyond the envelope, where its hits are cut off."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.neighbours import closest, tree_of
from beliefscan.compute.rig.workspace import Envelope
from beliefscan.compute.scans.scan import Scan

SLIGHT_OVERHANG = 0.05  # mm by which a mesh may leave the envelope with nothing said
_FEWEST = 3  # readings; fewer may be strays


def overhang(scan: Scan, envelope: Envelope, noise: float, link: float) -> Floats | None:
    """(3,) where the part crosses the envelope, if it does. The scan is in the table frame.

    Readings out there are the part's if they lie within `link` mm of its hits: a clamp that
    stands apart is not.
    """
    at_wall = scan.points[envelope.widened(-link).distance(scan.points) > 0]
    if not len(at_wall):
        return None
    ends = np.vstack([rays for rays in (at_wall, scan.clear, scan.invalid) if rays is not None])
    gaps = envelope.distance(ends)
    ends = ends[(gaps > 3 * noise) & (gaps < link) & (ends[:, 2] > envelope.floor + 4 * noise)]
    ends = ends[closest(tree_of(at_wall), ends)[0] < link] if len(ends) else ends
    if len(ends) < _FEWEST:
        return None
    farthest: Floats = ends[envelope.distance(ends).argmax()]
    return farthest


def overhang_words(point: Floats, envelope: Envelope) -> str:
    is_top = point[2] - envelope.height > math.hypot(*point[:2]) - envelope.radius
    which = (
        f"top, {envelope.height:.0f} mm above the table"
        if is_top
        else f"side, {envelope.radius:.0f} mm from the table's axis"
    )
    x, y, z = point.round() + 0.0
    return (
        f"The part crosses the envelope's {which}, near ({x:.0f}, {y:.0f}, {z:.0f}) in the table "
        "frame. Move it inside, or enlarge [hardware.envelope] if the rig has the room."
    )
