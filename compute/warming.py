"""Run every kernel once, so that no later call waits for the compiler."""

from collections.abc import Callable

import numpy as np

from beliefscan.compute.fitting import fit_superellipsoid
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.parts import fit_parts
from beliefscan.compute.planning.warming import warm_planning
from beliefscan.compute.recognition import Library, learn_object, observe
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, scan_view
from beliefscan.compute.surfaces.warming import warm_surfaces


def warm_up(progress: Callable[[int, int], None] | None = None) -> None:
    """Compile the kernels or load them from the cache, calling `progress(done, total)`."""
    steps: list[Callable[[], object]] = [
        _view,
        _fit,
        _split,
        _recognise,
        warm_surfaces,
        warm_planning,
    ]
    for done, step in enumerate(steps, 1):
        step()
        if progress:
            progress(done, len(steps))


def _view() -> Scan:
    return scan_view(DEMO_OBJECTS["block"].mesh(4), np.random.default_rng(0), pitch=4)


def _fit() -> None:
    fit_superellipsoid(scan_view(DEMO_OBJECTS["block"], np.random.default_rng(0), pitch=4).points)


def _split() -> None:
    ball = DEMO_OBJECTS["small_sphere"]
    pair = Group([ball, ball.moved(Pose(translation=np.array([30.0, 0, 0])))])
    fit_parts(Scan(scan_view(pair, np.random.default_rng(0), pitch=2, rotation=np.eye(3)).points))


def _recognise() -> None:
    scan = scan_view(DEMO_OBJECTS["block"], np.random.default_rng(0), pitch=4)
    observe(scan, Library([learn_object("block", [scan])]))
