"""Making a library entry from scans or a mesh."""

import math
from collections.abc import Sequence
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
from beliefscan.compute.learning.placements import registered
from beliefscan.compute.learning.primitives import train_primitive
from beliefscan.compute.learning.shapes import shape_of_mesh, shape_of_placements
from beliefscan.compute.models.library import DEFAULT_TOLERANCE, UNKNOWN, KnownObject
from beliefscan.compute.models.primitive import Primitive, tolerance_spread
from beliefscan.compute.models.shape import Shape
from beliefscan.compute.progress import Progress, Steps, stages, unheard
from beliefscan.compute.scans.registration import align
from beliefscan.compute.scans.sampling import MIN_POINTS
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.surfels import mesh_surfels
from beliefscan.compute.simulation import scan_view
from beliefscan.compute.viewclasses import view_classes

LONGEST_NAME = 200

_EXACT = 0.04  # mm
_SHARED_NOISE = 0.5  # of a sensor's noise; a larger residue is the object's own shape
_CORNER = 0.025  # of the least half-size
_FACETS = 0.04  # spacings, by which surfels miss a curved surface
_RINGS = 40
_EDGE_SHARE = 0.5  # of the distance that its edges move, by which a whole surface does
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
    progress: Progress | None = None,
) -> KnownObject:
    """Learn from a mesh, from single views with no poses, or from placements seen from all round.

    The object's frame is that of the mesh, or else of the first placement's table or first scan.
    `progress(done, total)` is called for each scan and step, and may raise to give up.
    """
    check_name(name)
    if label is not None:
        check_name(label)
    tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
    if not 0 < tolerance < math.inf:
        raise InputError(f"The tolerance must be a positive number of mm, not {tolerance}.")
    progress = progress or unheard
    if isinstance(source, Mesh):
        return _from_mesh(name, label, tolerance, source, Steps(4, progress))
    return _from_scans(name, label, tolerance, placements_of(source), progress)


def _from_mesh(
    name: str, label: str | None, tolerance: float, mesh: Mesh, step: Steps
) -> KnownObject:
    step()
    surfels = mesh_surfels(mesh)
    solutions = [solve_together(views_of_mesh(mesh, 6, noise=0))]
    primitive = train_primitive(solutions, tolerance)
    # Scans of a mesh hardly touch its sharp edges, so its corners are asked as well.
    corners = np.abs(primitive.shape.radial_gap(mesh.vertices)).max() / primitive.shape.size.min()
    is_plain = bool(corners < _CORNER) and is_superellipsoid(solutions, tolerance, is_exact=True)
    step()
    shape = shape_of_mesh(mesh, surfels, tolerance, is_machined=not is_plain)
    step()
    parts = (
        () if is_plain else learn_parts([surfels], np.hypot(tolerance, _FACETS * surfels.spacing))
    )
    step()
    return KnownObject(
        name, label, tolerance, primitive, shape, is_plain, parts, view_classes(mesh)
    )


def _from_scans(
    name: str, label: str | None, tolerance: float, groups: list[list[Scan]], progress: Progress
) -> KnownObject:
    counts = [len(views) for views in groups]
    posed = sum(count for count in counts if count > 1)
    # Roughly in proportion to their times. Only views with poses are aligned.
    fitting, aligning, joining, finishing = stages(
        progress, sum(counts) / 10, 2 * posed, sum(counts) + 4 * len(groups), 20
    )
    solutions = list(map(_solve_placement, groups, stages(fitting, *counts)))
    step = Steps(3, finishing)
    primitive = train_primitive(solutions, tolerance)
    if is_superellipsoid(solutions, tolerance, is_exact=False):
        known = KnownObject(
            name, label, tolerance, primitive, _shape_of(primitive, tolerance), True
        )
    else:
        aligned = list(map(_in_one_frame, groups, stages(aligning, *counts)))
        placements, misfit = registered(aligned, joining)
        step()
        # Noisy scans give bumpy surfaces, which would lose to any smooth object of about the size.
        is_smooth = len(groups) > 1 and _is_lost_in_noise(solutions)
        smoothed = primitive.shape.mesh(_RINGS) if is_smooth else None
        shape = shape_of_placements(placements, tolerance, misfit, smoothed)
        step()
        layers = [placement.surfels for placement in placements]
        parts = learn_parts(layers, float(np.hypot(tolerance, 2 * misfit.spread)))
        known = KnownObject(name, label, tolerance, primitive, shape, False, parts)
    step()
    if any(len(views) > 1 for views in groups):
        known = replace(known, view_classes=view_classes(known.mesh()))
    return known


def _shape_of(primitive: Primitive, tolerance: float) -> Shape:
    """The spread of sizes that the tolerance does not cover becomes strains; that of the exponents,
    which move the edges, becomes misfit."""
    floor = tolerance_spread(primitive.mean, tolerance)
    variances, modes = np.linalg.eigh(primitive.covariance[:3, :3] - np.diag(floor[:3] ** 2))
    strains = (modes * np.sqrt(np.maximum(variances, 0))).T / primitive.mean[:3]
    size_modes = primitive.rotation * strains[:, None] @ primitive.rotation.T
    excess = np.diag(primitive.covariance)[3:].mean() / floor[3] ** 2 - 1
    misfit = tolerance / 2 * math.sqrt(max(excess, 0)) * _EDGE_SHARE
    mesh = primitive.shape.mesh(_RINGS)
    return shape_of_mesh(
        mesh, mesh_surfels(mesh), tolerance, is_machined=False, misfit=misfit, size_modes=size_modes
    )


def _in_one_frame(views: list[Scan], progress: Progress) -> list[Scan]:
    aligned = align(views, progress) if views[1:] else views
    return [scan.moved(scan.to_table or Pose()) for scan in aligned]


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
    placements, known = [], set()
    for group in [bare, *groups]:
        fresh = []
        for scan in group:
            # The same scan twice would pass for two that agree perfectly.
            fingerprint = scan.fingerprint()
            if len(scan.points) >= MIN_POINTS and fingerprint not in known:
                fresh.append(scan)
                known.add(fingerprint)
        placements.append([scan for scan in fresh if scan.to_table])
        placements += [[scan] for scan in fresh if not scan.to_table]
    placements = [views for views in placements if views]
    if not placements:
        raise InputError(
            f"There are no points to learn from, or fewer than {MIN_POINTS} in each scan. "
            "Give a scan that shows the object."
        )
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


def _is_lost_in_noise(solutions: Sequence[Solution]) -> bool:
    """Whether most fits leave less misfit than noise, but for a dimple or a stalk."""
    fits = [as_fit(solution) for solution in solutions]
    return (
        float(np.median([fit.inliers > 0.9 and 2 * fit.residue**2 < fit.noise**2 for fit in fits]))
        > 0.5
    )


def _feature_share(solution: Solution, tolerance: float) -> float:
    """The share of the hits that lie off the fit together with all their nearest neighbours."""
    off, points = solution.is_off(tolerance), solution.problem.sample.rays[:, :3]
    if not off.any():
        return 0.0
    tree = tree_of(points)
    distances, near = nearest(tree, points[off], 4)
    together = off[near].all(axis=1) & (distances[:, -1] < 2 * spacing(tree))
    return np.count_nonzero(together) / len(off)


def _solve_placement(views: list[Scan], progress: Progress) -> Solution:
    progress(0, 1)
    if len(views) == 1:
        return solve(views[0].moved(views[0].to_table or Pose()))
    solution = solve_together(views)
    if solution.redundancy > 1:
        # The misfit may be the stages' error rather than the object's shape.
        return solve_together(align(views, progress))
    return solution
