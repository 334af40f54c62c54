"""Divides what no known object accounts for into things, by shape alone."""

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.neighbours import sample, voxel_means
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.isolation.cuts import is_over, share_over
from beliefscan.compute.isolation.pieces import Surface
from beliefscan.compute.isolation.table import Table, find_table
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.leads import Board
from beliefscan.compute.scenes.patches import BACKGROUND, CLAIMED, CREASE

_TABLE_SAMPLE = 1000
_MOST_CELLS = 1500
_FEWEST_PIXELS = 30
_WALL = 8  # pixels, as thick as the wall of a bin may be
_NARROWEST = 3  # pixels; a strip that is narrower is the rim of something else


def leftovers(board: Board, sizes: tuple[float, float], has_background: bool) -> list[Ints]:
    """The pixels of each thing that stands on the table, or anywhere if there is no table.

    `sizes` are the least area that is worth reporting, and the width of the widest known object.
    """
    image, labels, (least_area, widest) = board.patches.image, board.labels, sizes
    table = None if has_background or image.scan.clear is not None else _table(board)
    is_left = (labels >= CREASE) & ~np.isin(labels, np.flatnonzero(board.patches.is_off_table))
    if table:
        is_wide = np.isin(labels, np.flatnonzero(board.patches.extents > widest))
        is_wide |= (labels == BACKGROUND) & image.is_hit
        walls = _standing(board, table, np.flatnonzero(is_wide))
        is_left[walls] = not (is_bin := _holds_others(board, table, walls))
        if is_bin:
            rest = np.flatnonzero(is_left)
            is_left[rest[_is_along_walls(board, table, rest, walls)]] = False
    pixels: Ints = np.flatnonzero(is_left)
    if table:
        pixels = pixels[table.clearance(image.frame.apply(image.points[pixels])) > 1]
    # Beside found objects, slivers are their edges. Alone, they show that the table is not empty.
    if (labels == CLAIMED).any():
        pixels = _without_strips(pixels, image.shape)
    else:
        least_area = 0.0
    if len(pixels) < _FEWEST_PIXELS:
        return []
    width = float(np.median(image.width_at(image.points[pixels, 2])))
    cell = max(width * max(2, np.sqrt(len(pixels) / _MOST_CELLS)), 3 * board.patches.noise)
    cells, owners = voxel_means(image.frame.apply(image.points[pixels]), cell)
    upright = table.frame if table else image.scan.to_table or Pose()
    surface = Surface(upright.apply(cells), upright.rotate(-image.scan.rays_to(cells)), cell)

    def overshoot(points: Floats) -> Floats:
        own = (upright @ image.frame).inverse().apply(points)
        return np.asarray(image.points[image.pixels_at(image.places(own)), 2] - own[:, 2])

    lumps = [one for one in surface.lumps() if not table or table.carries(cells[one])]
    pieces = [piece for lump in lumps for piece in surface.split(lump)]
    pieces = surface.rejoined(pieces, overshoot) if pieces else []
    things = [pixels[np.isin(owners, piece)] for piece in pieces]
    return sorted(
        (one for one in things if len(one) >= max(_FEWEST_PIXELS, least_area / width**2)),
        key=len,
        reverse=True,
    )


def _table(board: Board) -> Table | None:
    image = board.patches.image
    if len(board.patches.planes) == len(board.patches.floors) == 1:
        return board.patches.floors[0]
    pixels = sample(np.flatnonzero(image.is_hit & (board.labels != CLAIMED)), _TABLE_SAMPLE)
    scan = Scan(image.ends[image.rays[pixels, 0]], image.scan.origin, image.scan.direction)
    return find_table(scan) or next(iter(board.patches.floors), None)


def _is_along_walls(board: Board, table: Table, pixels: Ints, walls: Ints) -> Flags:
    """Which pixels lie over the outline of a bin, as the rest of its rim and walls does."""
    image = board.patches.image
    to_table, slack = table.frame @ image.frame, _WALL * image.pixel
    outline = to_table.apply(image.points[sample(walls, _TABLE_SAMPLE)])
    points = to_table.apply(image.points[pixels])
    return is_over(points, outline, slack) & ~is_over(points, outline, -slack)


def _standing(board: Board, table: Table, pixels: Ints) -> Ints:
    points = board.patches.image.frame.apply(board.patches.image.points[pixels])
    is_above = table.clearance(points) > 2
    return pixels[is_above][table.covers(points[is_above])]


def _holds_others(board: Board, table: Table, pixels: Ints) -> bool:
    """Whether they stand round most else that is on the table, as a bin or its rim does."""
    image, is_other = board.patches.image, (board.labels >= 0) | (board.labels == CLAIMED)
    is_other[pixels] = False
    others = _standing(board, table, sample(np.flatnonzero(is_other), _TABLE_SAMPLE))
    if not (len(pixels) and len(others)):
        return False
    to_table = table.frame @ image.frame
    outline, contents = (
        to_table.apply(image.points[sample(one, _TABLE_SAMPLE)]) for one in (pixels, others)
    )
    is_under_rim = np.quantile(contents[:, 2], 0.1) < outline[:, 2].max() - _NARROWEST * image.pixel
    return bool(is_under_rim and share_over(contents, outline, -_NARROWEST * image.pixel) > 0.5)


def _without_strips(pixels: Ints, shape: tuple[int, int]) -> Ints:
    """Those that are connected to a spot where they are some pixels wide."""
    from scipy.ndimage import label, minimum_filter

    mask = np.zeros(shape, bool)
    mask.flat[pixels] = True
    groups = label(mask)[0]
    is_wide = np.bincount(groups[minimum_filter(mask, _NARROWEST)], minlength=groups.max() + 1) > 0
    return pixels[is_wide[groups.ravel()[pixels]]]
