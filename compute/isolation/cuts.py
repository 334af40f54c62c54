"""Where to cut a lump of points. Stacked and touching objects meet in concave creases and steps.

Everything here takes (N, 3) cells with z up, their outward normals and (L, 2) links between them.
"""

from __future__ import annotations

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.neighbours import closest, sample, tree_of
from beliefscan.compute.geometry.pose import unit

LEAST_SHARE = 0.12  # of a lump, for a piece to be cut from it

_FEWEST_CELLS = 48
_CREASE = np.radians(18)  # between the normals of linked cells
_SHARP_SHARE = 0.2  # of its links, for a cell to lie in a crease
_LEAST_CREASED = 0.55  # share of the links that a plane severs, above the share among all links
_KNOBBLY = 0.2  # share of creased links, above which they enclose patches by chance


def find_cut(points: Floats, normals: Floats, links: Ints, cell: float) -> Flags | None:
    """Which cells belong to another object than the rest; None if all seem to be of one."""
    least = max(LEAST_SHARE * len(points), _FEWEST_CELLS)
    if len(points) < 2 * least:
        return None
    creased = _creased(points, normals, links)
    for side in (
        *_enclosed_by_creases(points, links, creased, least),
        *_beyond_creased_planes(points, normals, links, creased, least, cell),
    ):
        if not _is_floor_of(points, normals, side, cell):
            return side
    return None


def _creased(points: Floats, normals: Floats, links: Ints) -> Flags:
    one, other = links.T
    chords = unit(points[other] - points[one])
    rise, fall = np.vecdot(normals[one], chords), np.vecdot(normals[other], chords)
    twist = np.abs(np.vecdot(np.cross(normals[one], normals[other]), chords))
    concave, stepped = rise - fall > _CREASE, np.abs(rise + fall) > 1.2
    crossing = twist > _CREASE + 2 * np.abs(rise - fall)  # two edges that touch at a point
    sharp = concave | stepped | crossing
    # A link that runs along a crease is straight, so each is judged by the others at its ends.
    ends = links.ravel()
    in_crease = np.bincount(ends, sharp.repeat(2)) > _SHARP_SHARE * np.bincount(ends)
    return np.asarray(in_crease[one] | in_crease[other])


def _enclosed_by_creases(points: Floats, links: Ints, creased: Flags, least: float) -> list[Flags]:
    beside_crease = np.bincount(links[creased].ravel(), minlength=len(points)) > 0
    smooth = links[~beside_crease[links].all(axis=1)]
    patches = [patch for patch in components(len(points), smooth) if len(patch) >= least]
    if len(patches) < 2 or creased.mean() > _KNOBBLY:
        return []
    _, nearest_cell = closest(tree_of(points[np.concatenate(patches)]), points)
    owners = np.repeat(np.arange(len(patches)), list(map(len, patches)))[nearest_cell]
    return [owners == patch for patch in range(len(patches))]


def _beyond_creased_planes(
    points: Floats, normals: Floats, links: Ints, creased: Flags, least: float, cell: float
) -> list[Flags]:
    """For creases with gaps: the far sides of planes that meet little else, best first."""
    angles = np.linspace(0, np.pi, 36, endpoint=False)
    upright = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    cuts = []
    for direction in np.vstack([[0, 0, 1], upright, sample(normals, 24)]):
        along = points @ direction
        slots = ((along - along.min()) / (cell / 2)).astype(int)
        count, one, other = slots.max() + 1, slots[links[:, 0]], slots[links[:, 1]]
        first, last = np.minimum(one, other), np.maximum(one, other)
        severed, on_creases = (
            np.cumsum(np.bincount(first, weights, count) - np.bincount(last, weights, count))
            for weights in (None, creased)
        )
        before = np.cumsum(np.bincount(slots))
        scores = on_creases / (severed + 20) * (np.minimum(before, len(points) - before) >= least)
        if scores.max() > _LEAST_CREASED + creased.mean():
            cuts.append((scores.max(), slots > np.argmax(scores)))
    return [side for _, side in sorted(cuts, key=lambda cut: -cut[0])]


def _is_floor_of(points: Floats, normals: Floats, side: Flags, cell: float) -> bool:
    """Whether the lower side of a cut is the inside bottom of the upper, as in a pot."""
    lower, upper = sorted((side, ~side), key=lambda part: points[part, 2].mean())
    facing_up = np.mean(normals[lower, 2] > 0.7) > 0.5
    return bool(facing_up and share_over(points[lower], points[upper], cell) > 0.8)


def share_over(points: Floats, outline: Floats, slack: float) -> float:
    """The share of the points that lie over the convex footprint of the others."""
    return float(is_over(points, outline, slack).mean())


def is_over(points: Floats, outline: Floats, slack: float) -> Flags:
    """Which of the points lie over the convex footprint of the others, grown by `slack`."""
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    outward = np.array([np.cos(angles), np.sin(angles)])
    limits = (outline[:, :2] @ outward).max(axis=0) + slack
    return np.asarray((points[:, :2] @ outward <= limits).all(axis=1))


def components(count: int, links: Ints) -> list[Ints]:
    """The indices, ascending, of each group of linked cells."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), shape=(count, count))
    labels = connected_components(graph, directed=False)[1]
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
