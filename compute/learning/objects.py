"""Making a library entry from scans or a mesh."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.fitting.fit import as_fit, solve
from beliefscan.compute.fitting.fused import solve_together
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.neighbours import nearest, spacing, tree_of
from beliefscan.compute.geometry.pose import Pose, frame_along, spread_directions
from beliefscan.compute.learning.parts import learn_parts
from beliefscan.compute.learning.primitives import train_primitive
from beliefscan.compute.models.library import UNKNOWN, KnownObject
from beliefscan.compute.scans.registration import align
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import scan_view
from beliefscan.compute.surfaces import DEFAULT_TOLERANCE, learn_surface
from beliefscan.compute.viewclasses import view_classes

LONGEST_NAME = 200

_EXACT = 0.04  # mm
_SHARED_NOISE = 0.5  # of a sensor's noise; a larger residue is the object's own shape
_CORNER = 0.025  # of the least half-size
_STRAY_PATCHES = 0.002
_THINNEST = 0.05  # the residuals of a plate say little of its holes and its edge

# Scans in an inner sequence show one placement, as do bare scans that all have a `to_table`.
Source = Mesh | Sequence[Scan] | Sequence[Sequence[Scan]]


def learn_object(
    name: str,
    source: Source,
    *,
    tolerance: float | None = None,
    label: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> KnownObject:
    """Learn from a mesh, from single views with no poses, or from placements seen from all round.

    The object's frame is that of the mesh, or else of the first placement's table or first scan.
    `progress(done, total)` is called between the steps, and may raise to give up.
    """
    report = progress or (lambda done, total: None)
    check_name(name)
    if label is not None:
        check_name(label)
    tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
    if not 0 < tolerance < math.inf:
        raise InputError(f"The tolerance must be a positive number of mm, not {tolerance}.")
    placements = (
        [views_of_mesh(source, 6, noise=0)] if isinstance(source, Mesh) else placements_of(source)
    )
    solutions, steps = [], len(placements) + 3
    for done, views in enumerate(placements):
        report(done, steps)
        solutions.append(_solve_placement(views, isinstance(source, Mesh)))
    report(steps - 3, steps)
    primitive = train_primitive(solutions, tolerance)
    known = KnownObject(name, label, tolerance, primitive)
    # Scans of a mesh hardly touch its sharp edges, so its corners are asked as well.
    has_corners = (
        isinstance(source, Mesh)
        and np.abs(primitive.shape.radial_gap(source.vertices)).max()
        > _CORNER * primitive.shape.size.min()
    )
    report(steps - 2, steps)
    if has_corners or not is_superellipsoid(solutions, tolerance, isinstance(source, Mesh)):
        surface = learn_surface(source if isinstance(source, Mesh) else placements, tolerance)
        known = replace(known, surface=surface, assembly=learn_parts(surface))
    report(steps - 1, steps)
    if any(len(views) > 1 for views in placements):
        mesh = source if isinstance(source, Mesh) else known.mesh()
        known = replace(known, view_classes=view_classes(mesh))
    return known


def check_name(name: str) -> None:
    """Raise InputError unless this can name an object or a label."""
    if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(f"A name needs 1 to {LONGEST_NAME} printable characters: {name[:40]!r}.")
    if name.strip().casefold() == UNKNOWN:
        raise InputError(
            "`unknown` stands for all that is not in the library. Choose another name."
        )


def placements_of(source: Sequence[Scan] | Sequence[Sequence[Scan]]) -> list[list[Scan]]:
    """Group scans so that those of a group share a table frame; one with no pose stands alone."""
    bare = [entry for entry in source if isinstance(entry, Scan)]
    groups = [list(entry) for entry in source if not isinstance(entry, Scan)]
    placements = []
    for group in [bare, *groups]:
        placements.append([scan for scan in group if scan.to_table and len(scan.points)])
        placements += [[scan] for scan in group if not scan.to_table]
    placements = [views for views in placements if views]
    if not placements:
        raise InputError("There are no points to learn from. Give a scan that shows the object.")
    return placements


def views_of_mesh(mesh: Mesh, count: int, noise: float) -> list[Scan]:
    """Scans of about a thousand points from all round, posed in the mesh's frame."""
    size, rng = float(np.linalg.norm(np.ptp(mesh.vertices, axis=0))), np.random.default_rng(0)
    return [
        scan_view(mesh, rng, distance=5 * size, pitch=size / 60, noise=noise, rotation=turn)
        for turn in (frame_along(sight).T for sight in spread_directions(count))
    ]


def is_superellipsoid(solutions: Sequence[Solution], tolerance: float, is_exact: bool) -> bool:
    """Whether most fits leave nothing but noise."""
    fits = [as_fit(solution) for solution in solutions]
    explained = [
        (fit.noise <= _EXACT if is_exact else fit.residue <= max(_EXACT, _SHARED_NOISE * fit.noise))
        and fit.size.min() >= _THINNEST * fit.size.max()
        and fit.inliers >= (0.9 if is_exact else 0.7)
        and _feature_share(solution, tolerance) <= _STRAY_PATCHES
        for fit, solution in zip(fits, solutions, strict=True)
    ]
    return sum(explained) >= 0.7 * len(explained)


def _feature_share(solution: Solution, tolerance: float) -> float:
    """The share of the hits that lie off the fit together with all their nearest neighbours."""
    off, points = solution.is_off(tolerance), solution.problem.sample.rays[:, :3]
    if not off.any():
        return 0.0
    tree = tree_of(points)
    distances, near = nearest(tree, points[off], 4)
    together = off[near].all(axis=1) & (distances[:, -1] < 2 * spacing(tree))
    return np.count_nonzero(together) / len(off)


def _solve_placement(views: list[Scan], is_exact: bool) -> Solution:
    if len(views) == 1:
        return solve(views[0].moved(views[0].to_table or Pose()))
    solution = solve_together(views)
    if solution.redundancy > 1 and not is_exact:
        # The misfit may be the stages' error rather than the object's shape.
        return solve_together(align(views))
    return solution
