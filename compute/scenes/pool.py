"""Searches the free part of a scene for the whole library, and keeps the leads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.models.shape import SurfaceIndex
from beliefscan.compute.scenes.leads import COLUMNS, PATCH, WORTH, Board
from beliefscan.compute.scenes.patches import PROBES
from beliefscan.compute.scenes.voting import seeds_at

_LEAST_PATCH = 0.004  # of a surface's area, for a patch to be searched for it
_SEEDS_PER_AREA, _FEWEST_SEEDS, _MOST_SEEDS = 60, 2, 16  # on a patch, by its share of that area
_WIDEST_PATCH = 2.0  # diameters; two objects may lie flush
_MOST_PATCHES = 400
_POLISHED, _POLISHED_PER_SURFACE = 12, 2  # on each patch


@dataclass(frozen=True, eq=False)
class Leads:
    """(L,) surfaces of the library's index, and their (L, COLUMNS) rows."""

    surfaces: Ints
    table: Floats

    def __getitem__(self, chosen: Ints | Flags | slice) -> "Leads":
        return Leads(self.surfaces[chosen], self.table[chosen])

    def __len__(self) -> int:
        return len(self.surfaces)

    def __add__(self, other: "Leads") -> "Leads":
        return Leads(np.append(self.surfaces, other.surfaces), np.vstack([self.table, other.table]))

    @property
    def patches(self) -> Ints:
        return self.table[:, PATCH].astype(np.int64)

    def each(self) -> Iterator["Leads"]:
        return (self[at : at + 1] for at in range(len(self)))

    def ranked(self) -> "Leads":
        return self[np.argsort(-self.table[:, WORTH], kind="stable")]

    def firsts(self, groups: Ints, most: int) -> "Leads":
        """At most so many of each group, in their present order."""
        order = np.argsort(groups, kind="stable")
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        return self[np.sort(order[ranks < most])]


NO_LEADS = Leads(np.empty(0, np.int64), np.empty((0, COLUMNS), np.float32))


def search_board(
    board: Board, index: SurfaceIndex, attempt: int, only: Ints | None = None
) -> tuple[Leads, Leads]:
    """Each surface's best rough leads on each patch, and the best of those polished.

    Each attempt starts from other seeds. It may search `only` some patches.
    """
    patches, image = board.patches, board.patches.image
    is_free = board.labels[patches.probes] >= 0
    is_free &= ~patches.is_off_table[:, None]
    if only is not None:
        is_free &= np.isin(np.arange(len(is_free)), only)[:, None]
    areas = patches.sizes * image.width_at(image.points[patches.probes[:, 0], 2]) ** 2
    shares = (areas * is_free.mean(axis=1))[:, None] / [one.area for one in index.surfaces]
    wanted = np.clip(shares * _SEEDS_PER_AREA, _FEWEST_SEEDS, _MOST_SEEDS).astype(int)
    wanted *= (shares > _LEAST_PATCH) & (patches.extents[:, None] < _WIDEST_PATCH * index.diameters)
    wanted[np.argsort(-shares[:, 0] * wanted.any(axis=1))[_MOST_PATCHES:]] = 0
    slots = (np.arange(PROBES) + attempt * _MOST_SEEDS) % PROBES
    ranks = np.where(is_free[:, slots], np.cumsum(is_free[:, slots], axis=1) - 1, PROBES)
    is_seed = ranks < wanted.max(axis=1, initial=0)[:, None]
    if not is_seed.any():
        return NO_LEADS, NO_LEADS
    pixels = patches.probes[:, slots][is_seed]
    seeds = seeds_at(patches, board.labels, pixels, index.diameters.min(), index.diameters.max())
    tables = [
        board.first_leads(
            surface, seeds, np.flatnonzero(ranks[is_seed] < wanted[seeds.patches, at])
        )
        for at, surface in enumerate(index.surfaces)
    ]
    rough = Leads(
        np.repeat(np.arange(len(tables)), list(map(len, tables))), np.vstack(tables)
    ).ranked()
    rough = rough.firsts(rough.patches * len(tables) + rough.surfaces, _POLISHED_PER_SURFACE)
    return rough, polished(board, index, rough.firsts(rough.patches, _POLISHED), 3)


def polished(board: Board, index: SurfaceIndex, leads: Leads, rounds: int) -> Leads:
    """The worthiest first."""
    table = leads.table.copy()
    for at in np.unique(leads.surfaces):
        own = table[leads.surfaces == at]
        board.polish(index.surfaces[at], own, rounds)
        table[leads.surfaces == at] = own
    return Leads(leads.surfaces, table).ranked()
