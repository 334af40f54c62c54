"""Tables of numbers in the layout that lanes read them in."""

from typing import TypeVar

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.simd.lanes import WIDTH

Table = TypeVar("Table", Floats, Ints)


def to_rows(table: Floats) -> Floats:
    """An (N, K) table as flat float32 (N / WIDTH, K, WIDTH), filled up with its first entries."""
    columns = table.shape[1]
    if len(table) % WIDTH:
        table = np.resize(table, (-(-len(table) // WIDTH) * WIDTH, columns))
    return table.reshape(-1, WIDTH, columns).transpose(0, 2, 1).astype(np.float32, "C").ravel()


def evenly(rows: Table, most: int) -> Table:
    """At most so many of the rows, at even steps."""
    if len(rows) <= most:
        return rows
    return rows[(2 * np.arange(most) + 1) * len(rows) // (2 * most)]
