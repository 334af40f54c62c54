"""Learns a surface from a mesh or from scans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.neighbours import closest, tree_of
from beliefscan.compute.geometry.pose import Pose, spread_directions, unit
from beliefscan.compute.geometry.surfels import Surfels, fused_surfels, mesh_surfels, raw_surfels
from beliefscan.compute.learning.symmetry import find_symmetries
from beliefscan.compute.matching.proposals import Inquiry, SurfaceIndex
from beliefscan.compute.matching.steps import pose_numbers
from beliefscan.compute.models.shape import DEFAULT_TOLERANCE, SurfaceModel
from beliefscan.compute.models.surface import Sheet, build_sheet
from beliefscan.compute.models.views import Views, render_views
from beliefscan.compute.scans.prepared import PreparedScan, prepare
from beliefscan.compute.scans.registration import align
from beliefscan.compute.scans.sampling import MIN_POINTS
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.statistics import evenly
from beliefscan.compute.surfaces.verification import Fitted, as_pose, fit_sheet, misfits

_MESH_INTRUSION, _SCAN_INTRUSION = 0.001, 0.003
_SMOOTHED_NOISE = 0.3  # the share of the scans' noise that stays in a sheet
_SURFEL_ERROR = 0.02  # spacings
_HELD_OUT = 8
_MARGIN = 1.2  # on the median misfit of a few views
_NEARBY_VIEW = np.cos(np.radians(35))
_LEAST_OVERLAP = 0.15
_UNTRIED_INTRUSION = 0.01
# Per pass, the log ratio that a placement needs, and its lead in loss over its next best pose.
_REGISTERING = ((6.0, 0.1), (6.0, 0.1), (3.0, 0.05), (0.0, 0.0), (-np.inf, 0.0))

Trial = tuple[PreparedScan, Fitted]


def learn_surface(
    source: Mesh | Sequence[Sequence[Scan]], tolerance: float = DEFAULT_TOLERANCE
) -> SurfaceModel:
    """Learn from a mesh, or from placements: scans whose `to_table` leads to one frame.

    A scan with no pose is a placement by itself. `tolerance` is in millimetres.
    """
    if isinstance(source, Mesh):
        surfels = mesh_surfels(source)
        sheet = build_sheet(surfels)
        return SurfaceModel(
            (sheet,),
            (render_views(surfels),),
            np.eye(3, 4)[None],
            tolerance,
            _SURFEL_ERROR * surfels.spacing,
            _MESH_INTRUSION,
            *find_symmetries(sheet, tolerance),
        )
    placements = [scans for scans in map(_in_one_frame, source) if scans]
    if not placements:
        raise InputError(f"No scan has the {MIN_POINTS} points that learning needs at the least.")
    return _learn_from_scans(placements, tolerance)


def _in_one_frame(placement: Sequence[Scan]) -> list[Scan]:
    scans = [scan for scan in placement if len(scan.points) >= MIN_POINTS]
    return [scan.moved(scan.to_table or Pose()) for scan in (align(scans) if scans[1:] else scans)]


def _learn_from_scans(placements: list[list[Scan]], tolerance: float) -> SurfaceModel:
    raw = [[raw_surfels(scan) for scan in scans] for scans in placements]
    surfaces = [fused_surfels(views) for views in raw]
    noise = float(np.median([prepare(scans[0]).noise for scans in placements]))
    least_misfit = _SMOOTHED_NOISE * noise + _SURFEL_ERROR * surfaces[0].spacing
    model = SurfaceModel(
        sheets=tuple(build_sheet(surfels) for surfels in surfaces),
        views=tuple(map(_views, surfaces, placements)),
        placements=np.tile(np.eye(3, 4), (len(placements), 1, 1)),
        tolerance=tolerance,
        misfit=least_misfit,
        intrusion=_UNTRIED_INTRUSION,
        center=surfaces[0].points.mean(axis=0),
        symmetry_rotations=np.empty((0, 3, 3)),
        symmetry_axes=np.empty((0, 3)),
    )
    overlaps = [] if placements[1:] else list(_overlaps(placements[0], raw[0]))
    for _ in range(2):  # the first round finds the scale on which the second weighs gaps
        trials = [
            (
                sight,
                fit_sheet(
                    sight, sheet, 0, model.error, pose_numbers([sight.frame]), True, final=True
                ),
            )
            for sight, sheet in overlaps
        ]
        model = _calibrated(model, trials + list(_held_out(model, placements)), least_misfit)
    if placements[1:]:
        return replace(model, placements=_registered(model, placements))
    center, rotations, axes = find_symmetries(model.sheets[0], 3 * model.error)
    return replace(model, center=center, symmetry_rotations=rotations, symmetry_axes=axes)


def _calibrated(model: SurfaceModel, trials: list[Trial], least_misfit: float) -> SurfaceModel:
    if not trials:
        return model
    errors, usual = np.array([model.error]), np.array([model.intrusion])
    excesses = [misfits(sight, [fit], errors, usual)[0] for sight, fit in trials]
    # With only two, the median would be half of one that went wrong.
    misfit = np.sqrt(np.median(excesses) if len(trials) > 2 else np.min(excesses))
    intrusion = np.quantile([fit.intrusion for _, fit in trials], 0.7)
    return replace(
        model,
        misfit=max(_MARGIN * float(misfit), least_misfit),
        intrusion=max(float(intrusion), _SCAN_INTRUSION),
    )


def _views(surfels: Surfels, scans: list[Scan]) -> Views:
    """Only views near those that were taken show what a scan from there would."""
    if not all(scan.has_rays for scan in scans):
        return render_views(surfels)
    taken = unit(np.array([scan.rays_to(scan.points).mean(axis=0) for scan in scans]))
    directions = spread_directions(160)
    nearby = directions[(directions @ taken.T).max(axis=1) > _NEARBY_VIEW]
    return render_views(surfels, np.concatenate([evenly(taken, 32), nearby]))


def _held_out(model: SurfaceModel, placements: list[list[Scan]]) -> Iterator[Trial]:
    """Some training views, each fitted to the placements other than its own."""
    scans = [(at, scan) for at, own in enumerate(placements) for scan in own]
    for chosen in evenly(np.arange(len(scans)), _HELD_OUT) if placements[1:] else ():
        placement, scan = scans[chosen]
        others = [at for at in range(len(placements)) if at != placement]
        inquiry = _inquire(model, others, prepare(scan))
        yield inquiry.sight, inquiry.best


def _overlaps(scans: list[Scan], raw: list[Surfels]) -> Iterator[tuple[PreparedScan, Sheet]]:
    """Some views of one placement, cut to what the others show, each with a sheet of the others."""
    for at in evenly(np.arange(len(scans)), _HELD_OUT // 2).tolist() if scans[1:] else ():
        others, sight = fused_surfels(raw[:at] + raw[at + 1 :]), prepare(scans[at])
        points, rays = sight.frame.apply(sight.hits[:, :3]), sight.frame.rotate(sight.hits[:, 3:])
        distances, near = closest(tree_of(others.points), points)
        heights = np.vecdot(points - others.points[near], others.normals[near])
        shared = distances**2 - heights**2 < others.spacing**2
        shared &= np.vecdot(others.normals[near], rays) <= 0
        if shared.sum() >= max(_LEAST_OVERLAP * len(points), 3 * MIN_POINTS):
            yield replace(sight, hits=sight.hits[shared]), build_sheet(others)


def _inquire(model: SurfaceModel, sheets: list[int], sight: PreparedScan) -> Inquiry:
    """Its sheet numbers count among those chosen."""
    chosen = replace(
        model,
        sheets=tuple(model.sheets[at] for at in sheets),
        views=tuple(model.views[at] for at in sheets),
    )
    return Inquiry(sight, SurfaceIndex([chosen]), np.zeros(len(sheets)))


def _registered(model: SurfaceModel, placements: list[list[Scan]]) -> Floats:
    """(S, 3, 4) poses that lay each placement on the first, by way of those that it fits best.

    Placements that fit well and in one way only go first, so that the doubtful have more to go by.
    """
    sights = [
        prepare(Scan(np.concatenate([scan.points for scan in scans])) if scans[1:] else scans[0])
        for scans in placements
    ]
    poses = {0: Pose()}
    for least_ratio, least_lead in _REGISTERING:
        for at in [at for at in range(len(sights)) if at not in poses]:
            placed = list(poses)
            inquiry = _inquire(model, placed, sights[at])
            fit = inquiry.best
            lead = np.append(fit.losses, np.inf)[1] - fit.losses[0]
            if inquiry.ratios[fit.sheet] >= least_ratio and lead >= least_lead:
                step = as_pose(fit.poses[0]) @ sights[at].frame.inverse()
                poses[at] = poses[placed[fit.sheet]] @ step
    ordered = [poses[at] for at in range(len(sights))]
    return np.array([np.column_stack([pose.rotation, pose.translation]) for pose in ordered])
