"""Faces that lie too high or too low as a whole: a pocket cut too deep, a hole drilled too wide.

The pose and the smooth error take up much of such a change, so no ray need disagree. The linear
model therefore tests it as it tests a change of size.
"""

import math
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.models.shape import PATCHES
from beliefscan.compute.models.surface import Surface
from beliefscan.compute.recognition.anomalies import Anomaly
from beliefscan.compute.recognition.assumptions import FACE_ERROR, NARROWEST_VARIANT
from beliefscan.compute.recognition.belief import log_sum
from beliefscan.compute.recognition.displacements import WIDE
from beliefscan.compute.recognition.linear_model import LinearFit
from beliefscan.compute.recognition.rays import AGREES, RESIDUAL, RayTests
from beliefscan.compute.recognition.variants import Variants
from beliefscan.compute.scans.prepared import PreparedScan

_FEWEST_HITS = 4


class Faces(NamedTuple):
    """The faces with the most hits that agree.

    Attributes:
        numbers: (K,) as `Surface.face_of` has them.
        columns: (n,) for each hit, which of those it is on, or -1.
        motions: (K,) how far each moves for a change of 1 mm: a hole's wall, by half of that.
        errors: (K,) the change in mm that each may seem to have. Edges mislead on small faces.
    """

    numbers: Ints
    columns: Ints
    motions: Floats
    errors: Floats


def faces_in_view(
    scan: PreparedScan, tests: RayTests, surface: Surface, variants: Variants, sigma: float
) -> Faces:
    """`sigma` is the sensor's whole error in mm."""
    hits = len(scan.hits)
    if not len(variants.machined.face_features):
        return Faces(np.empty(0, int), np.full(hits, -1), np.empty(0), np.empty(0))
    faces = np.where(tests.outcomes[:hits] == AGREES, surface.face_of[tests.triangles[:hits]], -1)
    counts = np.bincount(faces + 1, minlength=len(variants.machined.face_features) + 1)[1:]
    numbers = np.argsort(-counts)[: min(np.count_nonzero(counts >= _FEWEST_HITS), WIDE)]
    columns = np.full(len(counts) + 1, -1)
    columns[numbers] = np.arange(len(numbers))
    sizes = 1 + counts[numbers] * (scan.pitch / NARROWEST_VARIANT) ** 2
    errors = np.sqrt((FACE_ERROR * sigma) ** 2 / sizes + variants.model_sigma**2)
    motions = variants.machined.face_motions[numbers]
    return Faces(numbers, columns[faces], motions, errors / motions)


def offset_faces(
    faces: Faces, fit: LinearFit, tests: RayTests, variants: Variants, pitch: float
) -> list[Anomaly]:
    """Those that some offset suits better than none. A gain is below zero if few offsets do."""
    logs, found = fit.offsets[: len(faces.numbers)] - fit.nominal, []
    for column in np.flatnonzero(logs.max(axis=1) > 0):
        face, rows = faces.numbers[column], tests.table[np.flatnonzero(faces.columns == column)]
        places = np.flatnonzero(variants.machined.patch_faces == face)
        if (feature := variants.machined.face_features[face]) >= 0:
            places = np.append(places, PATCHES + feature)
        if len(places):
            center, normal = np.split(rows[:, :RESIDUAL].mean(axis=0), 2)
            depth = variants.offsets[logs[column].argmax()] * faces.motions[column]
            gain = float(log_sum(logs[column])) - math.log(len(variants.offsets))
            found.append(Anomaly(center, normal, depth, len(rows) * pitch**2, places, gain))
    return found
