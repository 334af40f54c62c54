"""Twenty look-alikes, learned from single views; strangers; and a fine sensor."""

from dataclasses import replace

import numpy as np

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.simulation import ROUGH, Group
from benchmarks.report import rate
from benchmarks.shapes import random_shape, twins
from benchmarks.trials import (
    accuracy_rows,
    learn_from_views,
    mixed_calibration_row,
    run_trial,
    stranger_rows,
    trust_rows,
)


def run(options):
    rng, solids = options.rng(), twins()
    library = learn_from_views(solids, rng)
    trials = _trials(solids, library, rng, options.trials(2000), views=5)
    rows = [*accuracy_rows(trials, 0.97, 0.99), *trust_rows(trials)]

    strangers = [_stranger(solids, rng) for _ in range(options.trials(2000))]
    refused = [run_trial(None, solid, library, rng, 3) for solid in strangers]
    rows += [*stranger_rows(refused), mixed_calibration_row("plain", trials + refused)]

    library, count = learn_from_views(solids, rng, sensor=ROUGH), options.trials(500)
    rough = _trials(solids, library, rng, count, views=3, sensor=ROUGH)
    rough += [run_trial(None, solid, library, rng, 3, sensor=ROUGH) for solid in strangers[:count]]
    rows.append(mixed_calibration_row("rough", rough))

    close = twins(size_step=0.5, exponent_step=0.1)
    library = learn_from_views(close, rng, noise=0.02)
    trials = _trials(close, library, rng, options.trials(2000), views=1, noise=0.02)
    separated = [trial.answer(1)[0] == trial.truth for trial in trials]
    return [*rows, rate("0.5 mm apart at 0.02 mm noise, one view", separated, 0.99)]


def _trials(solids, library, rng, count, **settings):
    names = [list(solids)[at % len(solids)] for at in range(count)]
    return [run_trial(name, solids[name], library, rng, **settings) for name in names]


def _stranger(solids, rng):
    """A near miss of an entry, any superellipsoid, a tapered entry, or an entry with a knob."""
    entries = list(solids.values())
    while True:
        like, kind = entries[rng.integers(len(entries))], rng.integers(4)
        if kind == 0:
            change = np.eye(3)[rng.integers(3)] * rng.choice([-1, 1]) * rng.uniform(0.1, 0.25)
            solid = replace(like, size=like.size * (1 + change))
        elif kind == 1:
            solid = random_shape(rng)
        elif kind == 2:
            return replace(like, taper=np.full(2, rng.uniform(0.15, 0.4))).mesh(32)
        else:
            turn = rotation_about(rng.normal(size=3), 90)
            at = like.surface_points(50)[rng.integers(50)]
            return Group([like, Superellipsoid(np.array([18.0, 9, 9]), np.ones(2), turn, at)])
        sizes = np.sort([entry.size for entry in entries])
        if (np.abs(np.sort(solid.size) / sizes - 1).max(axis=1) >= 0.1).all():
            return solid
