"""The six objects of Arbel's experiments. The thesis gives sizes for the spheres only."""

import numpy as np

from beliefscan.compute.geometry.superellipsoid import Superellipsoid

DEMO_OBJECTS = {
    name: Superellipsoid(np.array(size), np.array(shape))
    for name, size, shape in [
        ("block", (20.0, 17.0, 24.0), (0.1, 0.1)),
        ("round_block", (20.0, 17.0, 24.0), (0.45, 0.45)),
        ("cylinder", (18.0, 18.0, 26.0), (0.1, 1.0)),
        ("lemon", (21.0, 21.0, 31.0), (1.2, 1.0)),
        ("big_sphere", (25.0, 25.0, 25.0), (1.0, 1.0)),
        ("small_sphere", (20.0, 20.0, 20.0), (1.0, 1.0)),
    ]
}
