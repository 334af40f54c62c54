"""A machined part for the demo and for tests."""

from collections.abc import Mapping

import numpy as np

from beliefscan.compute.geometry.mesh import Mesh

HOLES = {(0, 0): 8.0, (2, 0): 8.0, (0, 1): 8.0, (1, 1): 11.0}

_COLUMNS, _ROWS, _TILE = 3, 2, 18.0
_SIDES = 32


def drilled_plate(holes: Mapping[tuple[int, int], float] = HOLES, thickness: float = 8.0) -> Mesh:
    """54 by 36 mm. `holes` gives diameters, each in the middle of an 18 mm square (column, row)."""
    angles = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(_SIDES)])
    square, up = circle / np.abs(circle).max(axis=1, keepdims=True), np.array([0, 0, thickness])
    quads = []
    for column, row in np.ndindex(_COLUMNS, _ROWS):
        middle = _TILE * np.array([column + 0.5, row + 0.5, 0])
        rim, edge = middle + circle * holes.get((column, row), 0) / 2, middle + square * _TILE / 2
        # A loop round the tile's cross-section, swept about its middle.
        loop = np.array([rim, edge, edge + up, rim + up])
        after = np.roll(loop, -1, axis=1)
        faces = np.stack([loop, after, np.roll(after, -1, axis=0), np.roll(loop, -1, axis=0)], 2)
        sides = (edge + after[1])[:, :2] / 2 / _TILE
        is_outer = (np.isclose(sides, 0) | np.isclose(sides, [_COLUMNS, _ROWS])).any(axis=1)
        quads += [
            faces[0],
            faces[2],
            faces[1, is_outer],
            faces[3, : _SIDES * ((column, row) in holes)],
        ]
    triangles = np.concatenate(quads)[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)
    vertices, numbers = np.unique(triangles.round(9), axis=0, return_inverse=True)
    corners = numbers.reshape(-1, 3)
    return Mesh(vertices, corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)])
