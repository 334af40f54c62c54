"""Families of objects whose members differ on one side only."""

import numpy as np

from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.simulation import Group, as_mesh
from benchmarks.blocks import milled


def housings():
    """A symmetric block: blank, or with a window, a slot or two sockets in one end."""
    stock, end = ((0, 56), (0, 38), (0, 44)), (50, 56)
    cuts = {
        "blank": [],
        "window": [(end, (9, 29), (12, 32))],
        "slot": [(end, (14, 24), (6, 38))],
        "sockets": [(end, (5, 16), (14, 30)), (end, (22, 33), (14, 30))],
    }
    return {f"housing_{name}": milled(stock, boxes) for name, boxes in cuts.items()}


def brackets():
    """An angle with a pocket in its back: high, low, or to either side."""
    stock, step, back = ((0, 48), (0, 44), (0, 52)), ((16, 48), (0, 44), (14, 52)), (0, 6)
    pockets = {
        "high": ((8, 36), (30, 44)),
        "low": ((8, 36), (8, 22)),
        "left": ((6, 20), (10, 42)),
        "right": ((24, 38), (10, 42)),
    }
    return {f"bracket_{name}": milled(stock, [step, (back, *at)]) for name, at in pockets.items()}


def cans():
    """A round can: bare, or with a knob or a rib on its side."""
    can = Superellipsoid(np.array([24.0, 24.0, 28.0]), np.array([0.1, 1.0]))
    additions = {"bare": None, "knob": (5.0, 9.0, 9.0), "rib": (5.0, 5.0, 18.0)}

    def with_addition(size):
        lump = Superellipsoid(np.array(size), np.full(2, 0.5), center=np.array([24.0, 0, 0]))
        return as_mesh(Group([can, lump]))

    return {
        f"can_{name}": with_addition(size) if size else can.mesh()
        for name, size in additions.items()
    }


def one_sided():
    return housings() | brackets() | cans()
