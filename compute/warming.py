"""Run every kernel once, so that no later call waits for the compiler."""

from collections.abc import Callable
from functools import cache

import numpy as np

from beliefscan.compute.fitting import fit_superellipsoid
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.parts import fit_parts
from beliefscan.compute.planning.exposure import exposure
from beliefscan.compute.recognition import Library, learn_object, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.surfels import raw_surfels
from beliefscan.compute.scenes import find_in_scene
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, scan_view


def warm_up(progress: Callable[[int, int], None] | None = None) -> None:
    """Compile the kernels or load them from the cache, once in a process.

    `progress(done, total)` is called after each step.
    """
    steps: list[Callable[[], object]] = [_view, _fit, _split, _recognise, _search_scene, _explore]
    for done, step in enumerate(steps, 1):
        step()
        if progress:
            progress(done, len(steps))


@cache
def _view() -> Scan:
    return scan_view(DEMO_OBJECTS["block"].mesh(4), np.random.default_rng(0), pitch=4)


@cache
def _fit() -> None:
    fit_superellipsoid(scan_view(DEMO_OBJECTS["block"], np.random.default_rng(0), pitch=4).points)


@cache
def _split() -> None:
    ball = DEMO_OBJECTS["small_sphere"]
    pair = Group([ball, ball.moved(Pose(translation=np.array([30.0, 0, 0])))])
    fit_parts(Scan(scan_view(pair, np.random.default_rng(0), pitch=2, rotation=np.eye(3)).points))


@cache
def _recognise() -> None:
    """A block with a knob that was not taught goes through every search and every test."""
    block, rng = DEMO_OBJECTS["block"], np.random.default_rng(0)
    library = Library([learn_object("block", [scan_view(block, rng, pitch=3)])])
    knob = Superellipsoid(np.full(3, 9.0), np.ones(2), center=np.array([0.0, 0, -26]))
    observe(scan_view(Group([block, knob]), rng, rotation=np.eye(3), noise=0.1), library)


@cache
def _search_scene() -> None:
    block = DEMO_OBJECTS["block"]
    scan = scan_view(block, np.random.default_rng(0), pitch=2, noise=0.1)
    find_in_scene(scan, Library([learn_object("block", [scan])]))


@cache
def _explore() -> None:
    exposure(raw_surfels(_view()), np.eye(3))
