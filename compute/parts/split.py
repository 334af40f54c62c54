"""From a scan to its parts: peel off convex regions, then keep those that the evidence supports."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.fitting.fit import solve
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.parts.cloud import Cloud, Part, Shaped
from beliefscan.compute.parts.graph import link, links_among
from beliefscan.compute.parts.patches import LEVER, SCATTER, cover, local_surface
from beliefscan.compute.parts.pieces import Piece, are_better, by_size, middle, pruned, standing_out
from beliefscan.compute.parts.regions import convex_regions, hollow_regions
from beliefscan.compute.scans.sampling import MIN_POINTS
from beliefscan.compute.scans.scan import Scan

MAX_PARTS = 16

_MOST_MERGES = 12
_FINEST = 0.006  # of the scan's radius: smaller detail makes no part, however exact the sensor
_ROD_SCATTER = 0.22  # of the typical lever
_AS_WELL = 1.1  # a ratio of spreads or sizes that is as good as 1
_TWO_SIDED = 1.3  # times the roughness of the surface: a larger misfit is not noise
_ROUGH, _NEARLY_ALL = 0.5, 0.9  # a misfit; a share of a region
_VESSEL_WALL = 0.045  # spread of the points, over the scan's radius or the least half-size
_STANDING_OUT = 0.3  # share of a region that must lie beyond the parts found so far
_LIKE_SIZED = 5.0  # ratio of point counts up to which two pieces may be halves of one part


def fit_parts(scan: Scan) -> list[Part]:
    """The superellipsoids that a scan shows, those with most points first.

    Strays may belong to no part.

    Raises:
        InputError: The points are too few or flat.
    """
    return [Part(**vars(shaped.fit), hits=hits) for shaped, hits in split(scan, solve(scan))]


def split(scan: Scan, free: Solution, normals: Floats | None = None) -> list[tuple[Shaped, Ints]]:
    """Each part's fit and the indices of its points, given the fit to the whole scan.

    (N, 3) outward normals, however rough, settle which side is outside where there are no rays.
    """
    whole, cloud = Shaped.of(free), Cloud(scan, free.problem.sample)
    is_whole = whole.is_noise and cloud.sample.has_rays
    pieces = [] if is_whole else _Splitter(cloud, normals).split(whole)
    parts = [(piece.shaped.drawn_in(), cloud.hits_of(piece.members)) for piece in pieces]
    return parts or [(whole.drawn_in(), np.arange(len(scan.points)))]


class _Splitter:
    def __init__(self, cloud: Cloud, normals: Floats | None) -> None:
        self.cloud, self.links, self.inward = cloud, link(cloud.points), cloud.rays
        if normals is not None:
            self.inward = -normals[cloud.sample.chosen] @ cloud.sample.frame.rotation
        planes = local_surface(cloud.points, self.links)
        self.noise = min(max(middle(planes[:, SCATTER]), _FINEST), 1.0)
        # Strays fill a volume. Even round a thin rod, points scatter by less than their spacing.
        roughest = max(2 * self.noise, _ROD_SCATTER * middle(planes[:, LEVER]))
        self.is_surface = planes[:, SCATTER] < roughest

    def split(self, whole: Shaped) -> list[Piece]:
        """The parts, or none if the fit to all points is as good."""
        # Seen from all round, thin walls and legs lie to both sides of a fit, just as noise does.
        if whole.is_noise and whole.fit.noise < _TWO_SIDED * self.noise * self.cloud.sample.scale:
            return []
        pieces = self._peel()
        if len(pieces) < 2 and not any(piece.hollow for piece in pieces):
            return []
        pieces = pruned(self._refit(standing_out(self._merge(pruned(pieces)))))
        everything = np.arange(len(self.cloud))
        one = Piece.of(self.cloud, whole, everything, False, self.noise)
        return pieces if are_better(pieces, one, pieces[0]) else []

    def _peel(self) -> list[Piece]:
        """Fit the largest region, take away all that the fit explains, and look again."""
        pieces: list[Piece] = []
        free, outside = np.ones(len(self.cloud), bool), self.is_surface.copy()
        for _ in range(MAX_PARTS):
            if np.count_nonzero(free & outside) < _STANDING_OUT * MIN_POINTS:
                break
            region, hollow = self._largest_region(np.flatnonzero(free), outside[free])
            if len(region) < MIN_POINTS:
                break
            piece = (None if pieces else self._vessel(region)) or self._fit(region, hollow)
            claimed, hollow = self._claim(piece, free), piece.hollow
            if len(claimed) >= MIN_POINTS and len(np.setxor1d(claimed, region)) > len(region) / 6:
                piece = self._fit(claimed, hollow)
                claimed = self._claim(piece, free)
            if len(claimed) < MIN_POINTS:
                free[region] = False
                continue
            free[claimed] = False
            outside &= piece.distances > piece.skin
            if piece.misfit > _ROUGH or piece.touched[region].mean() < _NEARLY_ALL:
                # The rest of the region is no bump that it leaked into, but the same convex body.
                outside[region] = False
            pieces.append(replace(piece, members=claimed))
        return pieces

    def _vessel(self, region: Ints) -> Piece | None:
        """A shell through most points, where inner and outer walls show and no region is large."""
        if 2 * len(region) > len(self.cloud) or not self.cloud.scan.has_rays:
            return None
        shell = self._fit(np.arange(len(self.cloud)), hollow=True)
        thinnest = shell.shaped.fit.size.min() / self.cloud.sample.scale
        return shell if shell.spread < _VESSEL_WALL * min(thinnest, 1) else None

    def _largest_region(self, free: Ints, outside: Flags) -> tuple[Ints, bool]:
        """The largest region that stands out from the parts so far, and whether it is hollow."""

        def largest(labels: Ints) -> Ints:
            sizes = np.bincount(labels)
            sizes[np.bincount(labels, outside) < _STANDING_OUT * sizes] = 0
            return free[labels == sizes.argmax()] if sizes.any() else free[:0]

        inward = None if self.inward is None else self.inward[free]
        patches = cover(self.cloud.points[free], inward, links_among(self.links, free), self.noise)
        convex = largest(convex_regions(patches))
        if 2 * len(convex) < np.count_nonzero(outside):
            hollow = largest(hollow_regions(patches))
            if len(hollow) > 1.5 * len(convex):
                return hollow, True
        return convex, False

    def _claim(self, piece: Piece, free: Flags) -> Ints:
        """Free points on the surface, but for those where it only cuts through another."""
        close = free & piece.touched
        opinions = np.append(np.where(close, 1, -free.astype(np.int8)), 0)
        claimed: Ints = np.flatnonzero(close)[opinions.take(self.links[close]).sum(axis=1) > 0]
        return claimed

    def _merge(self, pieces: list[Piece]) -> list[Piece]:
        """Join pairs that one superellipsoid explains as well."""
        tried: set[tuple[Piece, Piece]] = set()
        for _ in range(_MOST_MERGES):
            pairs = (pair for pair in combinations(pieces, 2) if pair not in tried)
            pair = next((pair for pair in pairs if self._may_be_one(*pair)), None)
            if pair is None:
                break
            tried.add(pair)
            large, small = pair
            both = self._fit(np.union1d(large.members, small.members), large.hollow or small.hollow)
            if not are_better(pair, both, pieces[0]):
                pieces = by_size([both, *(piece for piece in pieces if piece not in pair)])
        return pieces

    def _may_be_one(self, large: Piece, small: Piece) -> bool:
        # A short length of a rod has few points, but the rod's own thickness.
        widths = [middle(piece.shaped.fit.size) for piece in (large, small)]
        is_as_thick = max(widths) < _AS_WELL * min(widths)
        if len(large.members) > _LIKE_SIZED * len(small.members) and not is_as_thick:
            return small.hollow
        return large.hollow or small.hollow or bool(self._company(large, small.members).any())

    def _company(self, piece: Piece, points: Ints) -> Ints:
        """How many neighbours of each point are members of the piece."""
        inside = np.zeros(len(self.cloud) + 1, np.int8)
        inside[piece.members] = 1
        company: Ints = inside.take(self.links[points]).sum(axis=1)
        return company

    def _refit(self, pieces: list[Piece]) -> list[Piece]:
        """Give each point to the part that explains it best, and fit the parts to their points."""
        least, owners = np.full(len(self.cloud), np.inf), np.full(len(self.cloud), -1)
        for at, piece in enumerate(pieces):
            near = np.flatnonzero(piece.distances < 2 * piece.skin)
            company = self._company(piece, near)
            costs = piece.costs(near, pieces[0]) - 0.1 * company + 5.0 * (company == 0)
            better = costs < least[near]
            least[near[better]], owners[near[better]] = costs[better], at
        shares = [np.flatnonzero(owners == at) for at in range(len(pieces))]
        spare = self.is_surface & (owners < 0)
        return [
            self._grown(self._fit(members, piece.hollow), spare)
            if len(members) >= MIN_POINTS
            else piece
            for members, piece in zip(shares, pieces, strict=True)
        ]

    def _grown(self, piece: Piece, spare: Flags) -> Piece:
        """Take on the spare surface that adjoins a piece, if one shape still fits it all as well.

        A fit ends where its points do, so it cannot claim the rest of a rod by itself.
        """
        left, added, front = np.append(spare, False), piece.members[:0], piece.members
        while len(front := np.unique((near := self.links[front])[left[near]])):
            left[front], added = False, np.append(added, front)
        if len(added) < _STANDING_OUT * MIN_POINTS:
            return piece
        longer = self._fit(np.union1d(piece.members, added), piece.hollow)
        if longer.spread > _AS_WELL * piece.spread or longer.touched[added].mean() < _NEARLY_ALL:
            return piece
        spare[added] = False
        return longer

    def _fit(self, members: Ints, hollow: bool) -> Piece:
        return Piece.of(self.cloud, self.cloud.fit(members, hollow), members, hollow, self.noise)
