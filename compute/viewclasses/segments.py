"""Line segments in a picture and the relations among them (Pathak and Camps, section 3.1)."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.viewclasses.picture import Picture, outline_moments

_SPREAD = 36  # pixels, at which lines are looked for
_SHORTEST = 0.18  # spreads
_MOST_SEGMENTS = 60
_TOUCHING = 0.16  # spreads between two ends
_IN_LINE = np.cos(np.radians(15))

Relation = tuple[str, frozenset[int]]


@dataclass(frozen=True, eq=False)
class Drawing:
    """Segments, as (S, 2, 2) ends in spreads from the silhouette's centroid, and their relations.

    A relation is a kind and its segments: "corner" where two meet, "fork" where three do, and
    "triple" for three in a convex chain.
    """

    ends: Floats
    relations: frozenset[Relation]

    @property
    def counts(self) -> Floats:
        """(4,) numbers of segments, two-line junctions, three-line junctions and triples."""
        kinds = [kind for kind, _ in self.relations]
        return np.array([len(self.ends), *map(kinds.count, ("corner", "fork", "triple"))], float)


def line_drawing(picture: Picture) -> Drawing:
    """Find the segments with OpenCV's line segment detector."""
    try:
        import cv2
    except ImportError as error:
        raise InputError("finding lines needs OpenCV: pip install 'beliefscan[vision]'") from error
    sized = picture.resampled(_SPREAD / outline_moments(picture.cover)[1])
    levels = np.clip(130 * np.abs(sized.grey), 0, 255).astype(np.uint8)
    found = cv2.createLineSegmentDetector().detect(levels)[0]
    pixels = np.empty((0, 2, 2)) if found is None else found.reshape(-1, 2, 2).astype(float)
    ends = (pixels - outline_moments(sized.cover)[0]) / _SPREAD
    lengths = attributes(ends)[:, 2]
    longest = np.argsort(-lengths)[:_MOST_SEGMENTS]
    ends = ends[longest[lengths[longest] > _SHORTEST]]
    return Drawing(ends, relations_among(ends))


def attributes(ends: Floats) -> Floats:
    """(..., 4) midpoint x and y, length and angle of segments with (..., 2, 2) ends."""
    x, y = np.moveaxis(ends[..., 1, :] - ends[..., 0, :], -1, 0)
    return np.concatenate([ends.mean(-2), np.stack([np.hypot(x, y), np.arctan2(y, x)], -1)], -1)


def relations_among(ends: Floats) -> frozenset[Relation]:
    """The junctions and triples of segments with (S, 2, 2) ends."""
    tips = ends.reshape(-1, 2)  # segment n has tips 2n and 2n + 1
    along = unit(ends[:, ::-1] - ends).reshape(-1, 2)
    meet = np.linalg.norm(tips[:, None] - tips, axis=2) < _TOUCHING
    meet &= np.abs(along @ along.T) < _IN_LINE
    met = [np.flatnonzero(row).tolist() for row in meet]
    found = set()
    for tip, others in enumerate(met):
        if len(others) == 1 and len(met[others[0]]) == 1:
            found.add(("corner", frozenset([tip // 2, others[0] // 2])))
        for one, other in combinations(others, 2):
            found.add(("fork", frozenset([tip // 2, one // 2, other // 2])))
    sides = (along[:, ::-1] * [-1, 1] @ along.T).tolist()
    for tip in range(0, len(tips), 2):
        for first, last in product(met[tip], met[tip + 1]):
            if sides[tip][first] * sides[tip][last] > 0:
                found.add(("triple", frozenset([first // 2, tip // 2, last // 2])))
    return frozenset(found)
