"""Has each object judged by the verifier that suits it, and puts their answers side by side."""

from functools import partial

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.fit import Fit
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.matching.superellipsoids import match_primitives
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.belief import most_that_a_view_proves
from beliefscan.compute.recognition.object_pose import Matches, ObjectPose
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.surfaces import SurfaceModel, SurfacePose, match_surfaces


def match_library(
    scan: Scan, free: Solution, fit: Fit, library: Library, log_priors: Floats, thorough: bool
) -> Matches:
    """Matches for all K objects, from a scan, its free fit in both forms, and (K,) log priors."""
    (plain, primitives), (free_form, surfaces) = library.plain, library.free_form
    if not len(free_form):
        return match_primitives(free, fit, primitives, log_priors)
    ratios, poses, near_misses = np.full(len(library), -np.inf), {}, {}
    if len(plain):
        matches = match_primitives(free, fit, primitives, log_priors[plain])
        ratios[plain] = matches.log_ratios
        poses = {int(plain[at]): find for at, find in matches.poses.items()}
        near_misses = {int(plain[at]): one for at, one in matches.near_misses.items()}
    found = match_surfaces(scan, surfaces, log_priors[free_form], float(ratios.max()), thorough)
    ratios[free_form] = found.log_ratios
    for at, located in found.poses.items():
        poses[int(free_form[at])] = partial(_pose, located, surfaces.models[at])
    # Each verifier has its own idea of a stranger, so two that are both sure come out as a tie.
    for kind in (plain, free_form) if len(plain) else ():
        ratios[kind] -= max(ratios[kind].max() - most_that_a_view_proves(library), 0)
    return Matches(ratios, poses, near_misses)


def _pose(located: SurfacePose, model: SurfaceModel) -> ObjectPose:
    turns = np.concatenate([np.eye(3)[None], model.symmetry_rotations])
    return ObjectPose(
        located.pose, located.covariance, turns, model.symmetry_axes, located.rivals, model.center
    )
