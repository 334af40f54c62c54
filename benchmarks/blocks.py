"""Two machined shapes after those of Pathak and Camps. No turn maps either onto itself."""

import numpy as np

from beliefscan.compute.geometry.mesh import Mesh

Box = tuple[tuple[float, float], tuple[float, float], tuple[float, float]]


def milled(stock: Box, cuts: list[Box]) -> Mesh:
    """What is left of a box, given by its x, y and z ranges, once others are cut from it."""
    planes = [np.unique([box[axis] for box in (stock, *cuts)]) for axis in range(3)]
    solid = np.ones([len(along) - 1 for along in planes], dtype=int)
    for cut in cuts:
        solid[tuple(slice(*np.searchsorted(planes[axis], cut[axis])) for axis in range(3))] = 0
    quads = []
    for axis in range(3):
        _, across, up = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        square = np.array([0 * up, across, across + up, up])
        steps = np.diff(solid, axis=axis, prepend=0, append=0)
        quads += [cell + square[:: -steps[tuple(cell)]] for cell in np.argwhere(steps)]
    corners = np.concatenate(quads)
    vertices = np.column_stack([planes[axis][corners[:, axis]] for axis in range(3)])
    faces = 4 * np.arange(len(quads))[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]])
    return Mesh(vertices.astype(float), faces.reshape(-1, 3))


def cube_with_three_cuts() -> Mesh:
    """A 50 mm cube less a step along one edge, a corner, and a slot across one face."""
    step: Box = ((0, 50), (0, 14), (32, 50))
    corner: Box = ((28, 50), (32, 50), (24, 50))
    slot: Box = ((10, 24), (0, 50), (0, 12))
    return milled(((0, 50), (0, 50), (0, 50)), [step, corner, slot])


def fork() -> Mesh:
    """Two prongs of unequal length on a thinner handle, 90 mm in all."""
    gap: Box = ((55, 90), (12, 28), (0, 18))
    tip: Box = ((80, 90), (28, 40), (0, 18))
    beside: list[Box] = [((0, 42), (0, 13), (0, 18)), ((0, 42), (27, 40), (0, 18))]
    above: Box = ((0, 42), (13, 27), (11, 18))
    return milled(((0, 90), (0, 40), (0, 18)), [gap, tip, above, *beside])
