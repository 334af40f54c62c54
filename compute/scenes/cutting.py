"""Cuts the scan of one object out of a scene, with the rays that could speak against it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.bvh import first_hits
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes.bodies import Body
from beliefscan.compute.scenes.image import CONVERGENCE, LAG, MARGIN, RangeImage
from beliefscan.compute.scenes.leads import OWNED_SHARE, TELLING_SHARE, Board
from beliefscan.compute.scenes.patches import BACKGROUND, CLAIMED, CREASE

_BAND = 4  # rays, to either side of the hits, that are kept as clear or invalid
_FEW_PIXELS, _MANY_PIXELS = 900, 2500  # under which each gives four rays; over which some give none
_RUN_ON = 0.3  # diameters beyond the model, as far as a patch is followed
_GRAZING = 0.3  # a cosine
_DEVIATIONS = 5.0  # median offsets, within which a hit is on the surface
_RESTING = 0.1  # diameters above a table, from which something else must hold an object up
_FEWEST_HITS = 100
_FLAT, _OUTLINED = 4.0, 0.25  # noises; a share of the rays around
_LUMP = 0.04  # of the hits
_NEAR = 2.5  # tolerances
_MOSTLY = 0.8
_ACROSS = 28  # rays that measure how much shows


@dataclass(frozen=True, eq=False)
class Cut:
    """One object's scan, in the scene's frame, and the pixels and patches that it takes up.

    `beyond` marks those of the pixels whose hits lie off the surface that it was cut for.
    """

    scan: Scan
    pixels: Ints
    patches: Ints
    beyond: Flags

    @property
    def clear_share(self) -> float:
        """Of the rays around it."""
        clear, invalid = (
            0 if one is None else len(one) for one in (self.scan.clear, self.scan.invalid)
        )
        return clear / max(clear + invalid, 1)

    def is_telling(self, noise: float) -> bool:
        """False for a few hits, and for a bare plane with no outline: either could be anything."""
        points = self.scan.points
        if len(points) < _FEWEST_HITS:
            return False
        thickness = math.sqrt(max(np.linalg.eigvalsh(np.cov(points.T))[0], 0))
        return thickness > _FLAT * noise or self.clear_share > _OUTLINED


class _Window:
    """A box of the image about some pixels, and the rays that stand for it.

    Attributes:
        pixels: (H, W) at even steps.
        rays: (H, W, K) numbers of the image's ends, -1 for none.
        ends: (H, W, K, 3) in the image's frame, NaN for none.
    """

    def __init__(self, board: Board, places: Floats, area: float) -> None:
        self.board, self.image = board, board.patches.image
        self.step = max(round(math.sqrt(area / _MANY_PIXELS)), 1)
        shape, margin = np.array(self.image.shape), (_BAND + 1) * self.step
        self.low = np.clip(places.min(axis=0) - margin, 0, shape - MARGIN).astype(int)
        self.high = np.clip(places.max(axis=0) + margin + 1, self.low + 1, shape).astype(int)
        self.pixels = self._numbered(self.step)
        self.labels = board.labels[self.pixels]
        self.rays = self.image.rays[self.pixels][
            ..., slice(1, 5) if area < _FEW_PIXELS else slice(1)
        ]
        self.ends = self.image.frame.inverse().apply(self.image.ends[self.rays])
        self.ends[self.rays < 0] = np.nan
        self.is_hit = (self.rays >= 0) & (self.rays < len(self.image.scan.points))
        self.is_free = (self.labels >= CREASE)[..., None] & self.is_hit

    def _numbered(self, step: int) -> Ints:
        rows, columns = (np.arange(self.low[k], self.high[k], step) for k in (0, 1))
        return np.asarray(np.add.outer(rows * self.image.shape[1], columns))

    def hits_in(self, is_own: Flags) -> Flags:
        """Those of (H, W) pixels. One at their rim may also hold hits of what lies beside."""
        from scipy.ndimage import binary_erosion

        image = self.image
        is_rim = is_own & ~binary_erosion(is_own)
        rim, is_on = self.pixels[is_rim], self.is_hit & is_own[..., None]
        offsets = np.vecdot(self.ends[is_rim] - image.points[rim, None], image.normals[rim, None])
        is_on[is_rim] &= np.abs(offsets) < 4 * self.board.patches.noise + 0.3 * image.pixel
        return is_on

    def continuing(self, agrees: Flags, normals: Floats, tolerance: float) -> tuple[Flags, Floats]:
        """Which rays end in the tangent plane of the nearest hit that agrees, and its normal."""
        from scipy.ndimage import distance_transform_edt

        has_one = np.asarray(agrees.any(axis=2))
        apart, (rows, columns) = distance_transform_edt(~has_one, return_indices=True)
        nearest = rows, columns, agrees.argmax(axis=2)[rows, columns]
        steps = self.ends - self.ends[nearest][:, :, None]
        planes = normals[nearest][:, :, None]
        heights = np.abs(np.vecdot(steps, planes))
        return np.asarray((apart <= _BAND)[..., None] & (heights < tolerance)), planes

    def heights(self, chosen: Flags) -> Floats:
        """How far the chosen rays end from the table, in mm."""
        floors, points = self.board.patches.floors, self.image.ends[self.rays[chosen]]
        return np.abs(floors[0].heights(points)) if floors else np.full(len(points), math.inf)

    def cut(self, is_hit: Flags, patches: Ints, gaps: Floats) -> Cut:
        """`gaps` say how far each ray ends behind a model, in tolerances; NaN if it misses."""
        from scipy.ndimage import distance_transform_edt

        image, has_hit, depths = self.image, np.asarray(is_hit.any(axis=2)), self.ends[..., 2]
        apart, nearest = distance_transform_edt(~has_hit, return_indices=True)
        edge = np.where(is_hit, depths, -math.inf).max(axis=2)[*nearest][..., None]
        is_near = (apart <= _BAND)[..., None] & ~is_hit & (self.rays >= 0)
        # A ray that ends level with the edge may have met a neighbour that hides the rest.
        is_behind = depths > edge + 3 * self.board.patches.noise + image.pixel
        is_behind |= (self.labels == BACKGROUND)[..., None] & (depths > edge - image.pixel)
        is_clear = (is_near & is_behind & ~(gaps < 1)) | ((gaps > 1) & ~is_hit)
        # Nothing goes on beyond a table, so its rays are clear all the way.
        clear = image.ends[self.rays[is_clear]]
        is_table = np.broadcast_to((self.labels == BACKGROUND)[..., None], is_clear.shape)[is_clear]
        onward = np.maximum(edge.max() + _BAND * image.pixel - depths[is_clear], 0) * is_table
        unread = image.middles(self.pixels[(apart <= _BAND) & (self.rays < 0).all(axis=2)])
        scan = replace(
            image.scan,
            points=image.ends[self.rays[is_hit]],
            clear=clear + image.scan.rays_to(clear) * onward[:, None],
            invalid=np.vstack([image.ends[self.rays[is_near & ~is_clear]], unread]),
        )
        pixels = self._numbered(1)
        labels = self.board.labels[pixels]
        coarse = np.ix_(*(np.arange(count) // self.step for count in pixels.shape))
        is_own = np.isin(labels, patches) | (has_hit[coarse] & (labels == CREASE))
        is_on = np.asarray((np.abs(gaps) < 2).any(axis=2))
        return Cut(scan, pixels[is_own], patches, (has_hit & ~is_on)[coarse][is_own])


def cut_by_pose(board: Board, surface: Surface, pose: Pose, area: float) -> Cut | None:
    """The hits on a surface of about `area` pixels, posed from the image's frame to its own.

    A patch is taken whole or not at all, so that what runs on beyond the surface counts against it.
    """
    image, sizes = board.patches.image, board.patches.sizes
    places = image.places(pose.inverse().apply(surface.hull))
    slack = _RUN_ON * float(np.ptp(places, axis=0).max())
    window = _Window(
        board, np.array([places.min(axis=0) - slack, places.max(axis=0) + slack]), area
    )
    rows, columns = np.divmod(window.pixels, image.shape[1])
    low, high = places.min(axis=0) - 1, places.max(axis=0)
    is_boxed = (rows >= low[0]) & (rows <= high[0]) & (columns >= low[1]) & (columns <= high[1])
    is_cast = is_boxed[..., None] & (window.rays >= 0)
    gaps = np.full(window.rays.shape, np.nan)
    normals = np.zeros(window.ends.shape)
    gaps[is_cast], _, normals[is_cast] = _gaps(image, surface, pose, window.ends[is_cast])
    is_close = window.is_free & (np.abs(gaps) < 2 * board.tolerance(surface))
    if not is_close.any():
        return None
    tolerance = _DEVIATIONS * float(np.median(np.abs(gaps[is_close]))) + 0.1 * image.pixel
    agrees = window.is_free & (np.abs(gaps) < tolerance)
    shares = np.bincount(
        window.labels[agrees.any(axis=2) & (window.labels >= 0)], minlength=len(sizes)
    )
    least = np.minimum(OWNED_SHARE * sizes / window.step**2, TELLING_SHARE * shares.sum())
    patches = np.flatnonzero(shares > least)
    is_hit = _own_hits(window, Body(surface, pose), patches, gaps, normals, tolerance)
    if not is_hit.any():
        return None
    cut = window.cut(is_hit, patches, gaps / tolerance)
    return replace(cut, scan=replace(cut.scan, support=_support(board, surface, pose)))


def _own_hits(
    window: _Window, body: Body, patches: Ints, gaps: Floats, normals: Floats, tolerance: float
) -> Flags:
    """Those of a body's patches and of the creases between them, less its neighbours'."""
    agrees = window.is_free & (np.abs(gaps) < tolerance)
    is_hit = window.hits_in(np.isin(window.labels, patches))
    is_hit |= agrees & ((window.labels == CREASE) | np.isin(window.labels, patches))[..., None]
    # Where a neighbour touches, a patch's border is not drawn to the pixel.
    is_other = (window.labels >= 0) & ~np.isin(window.labels, patches) | (window.labels == CLAIMED)
    is_touched = _beside(is_other, window.step)[..., None] & ~(gaps > 0)
    is_touched |= _beside(window.labels == CREASE, window.step)[..., None] & (gaps < 0)
    is_hit &= agrees | ~is_touched
    if not (is_hit & agrees).any():
        return is_hit & agrees
    goes_on, planes = window.continuing(is_hit & agrees, normals, tolerance)
    is_hit &= ~_lumps(is_hit & ~(gaps > -tolerance), goes_on, _LUMP * is_hit.sum())
    # A crease with no neighbour beside it must be able to show a wider bore, or a longer side.
    is_crease = (window.labels == CREASE) & ~_beside(is_other, window.step)
    is_loose = is_crease[..., None] & window.is_free & ~is_hit
    is_within = is_loose & (gaps > 0)
    is_hit[is_within] = body.distances(window.ends[is_within]) < _NEAR * tolerance
    is_hit |= is_loose & goes_on & np.isnan(gaps)
    # Readings that mix an edge with what lies behind it would pass for a steep side of any depth.
    is_steep = np.abs(np.where(np.isnan(gaps), planes[..., 2], normals[..., 2])) < _GRAZING
    is_hit &= ~(is_steep & (window.labels == CREASE)[..., None])
    # At an object's foot a hit goes to whichever is nearer, it or the table.
    is_hit[is_hit.copy()] = window.heights(is_hit) > np.fmin(np.abs(gaps[is_hit]), tolerance)
    return is_hit


def _lumps(is_off: Flags, goes_on: Flags, most: float) -> Flags:
    """Small groups of hits off a model, that do not continue its surface: a neighbour's tip."""
    from scipy.ndimage import label

    groups = np.broadcast_to(label(is_off.any(axis=2), np.ones((3, 3)))[0][..., None], is_off.shape)
    sizes = np.bincount(groups[is_off], minlength=groups.max() + 1)
    level = np.bincount(groups[is_off & goes_on], minlength=len(sizes))
    return is_off & ((sizes < most) & (level < sizes / 2))[groups]


def _beside(chosen: Flags, step: int) -> Flags:
    from scipy.ndimage import maximum_filter

    return np.asarray(maximum_filter(chosen, 2 * math.ceil(LAG / step) + 1))


def _support(board: Board, surface: Surface, pose: Pose) -> Floats | None:
    """The table that a posed surface may rest on, as a plane through the spot beneath it."""
    floors, image = board.patches.floors, board.patches.image
    if not floors or image.scan.support is not None:
        return image.scan.support
    corners, table = (image.frame @ pose.inverse()).apply(surface.hull), floors[0]
    heights, up = table.heights(corners), table.frame.rotation[2]
    if heights.min() > _RESTING * surface.diameter or not table.covers(corners).any():
        return None
    return np.append(up, corners[heights.argmin()] @ up - heights.min())


def cut_by_pixels(board: Board, pixels: Ints) -> Cut | None:
    """The hits in these pixels, with no model in mind."""
    places = np.column_stack(np.divmod(pixels, board.patches.image.shape[1])).astype(float)
    window = _Window(board, places, len(pixels))
    is_hit = window.hits_in(np.isin(window.pixels, pixels))
    return window.cut(is_hit, pixels[:0], np.full(is_hit.shape, np.nan)) if is_hit.any() else None


def glimpses_of(board: Board, surface: Surface, pose: Pose) -> Ints:
    """The free pixels on a posed surface: in creases, and in patches that are mostly on it."""
    image, labels, sizes = board.patches.image, board.labels, board.patches.sizes
    pixels = np.flatnonzero(labels >= CREASE)
    points, reach = pose.apply(image.points[pixels]), 1.5 * board.tolerance(surface)
    low, high = surface.hull.min(axis=0) - reach, surface.hull.max(axis=0) + reach
    is_boxed = ((points > low) & (points < high)).all(axis=1)
    pixels = pixels[is_boxed][Body(surface, Pose()).distances(points[is_boxed]) < reach]
    own = labels[pixels]
    is_on = np.bincount(own[own >= 0], minlength=len(sizes)) > _MOSTLY * sizes
    return np.append(pixels[own == CREASE], np.flatnonzero(np.isin(labels, np.flatnonzero(is_on))))


def visible_share(board: Board, surface: Surface, pose: Pose) -> float:
    """Of the area within a posed surface's outline, what is in view with nothing before it.

    A ray with no reading counts only where the surface is too steep to give one.
    """
    image = board.patches.image
    places = image.places(pose.inverse().apply(surface.hull))
    steps = np.linspace(places.min(axis=0), places.max(axis=0), _ACROSS)
    places = np.stack(np.meshgrid(*steps.T), axis=-1).reshape(-1, 2)
    ends = image.points[image.pixels_at(places)].astype(float)
    is_read = np.isfinite(ends[:, 2])
    ends[~is_read] = image.crossings(places[~is_read])
    gaps, cosines, _ = _gaps(image, surface, pose, ends)
    shows = np.where(is_read, gaps > -2 * board.tolerance(surface), cosines <= _GRAZING)
    return int(shows.sum()) / max(int(np.isfinite(gaps).sum()), 1)


def _gaps(
    image: RangeImage, surface: Surface, pose: Pose, ends: Floats
) -> tuple[Floats, Floats, Floats]:
    """How far (N, 3) rays end behind the surface, along its normal, and the cosines of their slant.

    Both are NaN for a ray that misses it. Last come those normals, in the image's frame.
    """
    rays = pose.rotate(unit(ends * float(image.gauges[CONVERGENCE]) + (0, 0, 1)))
    ends = pose.apply(ends)
    back = np.vecdot(ends, rays) + 2 * surface.diameter
    ranges, triangles = first_hits(surface.tree, ends - back[:, None] * rays, rays)
    cosines = np.maximum(np.abs(np.vecdot(surface.normals[triangles], rays)), _GRAZING)
    cosines[triangles < 0] = np.nan
    return (back - ranges) * cosines, cosines, surface.normals[triangles] @ pose.rotation
