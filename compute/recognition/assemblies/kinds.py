"""How well a fitted part matches each kind of part in a library, by its shape alone."""

import math

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.fit import Fit
from beliefscan.compute.learning.parts import description_of
from beliefscan.compute.matching.refit import weigh
from beliefscan.compute.matching.superellipsoids import shortlist
from beliefscan.compute.models.parts import KnownPart, PartIndex
from beliefscan.compute.parts.cloud import Shaped
from beliefscan.compute.simd.gaussians import log_densities, whiten

_UNLISTED = -50.0
_FREE_LOG_DENSITY = -11.0  # of a description with its taper, among all of its rough size
_BEYOND_LINEAR = 4.0  # a lone view's covariance understates how far its fit may be off

# The forms of a tapered shape: x and y swapped or not, and either end up.
_FORMS = np.array(
    [
        np.diag([1, 1, 1, 1, 1, end, end])[order]
        for order in ([0, 1, 2, 3, 4, 5, 6], [1, 0, 2, 3, 4, 6, 5])
        for end in (1.0, -1.0)
    ]
)


def kind_log_ratios(shaped: Shaped, kinds: PartIndex) -> Floats:
    """(K,) the thesis's equation 24 for each kind, over that for any superellipsoid."""
    free, ratios = shaped.plain, np.full(len(kinds.names), _UNLISTED)
    found = shortlist(free, kinds.primitives)
    anything = weigh(free.problem.converge(free.row[None].copy())).log_evidence[0]
    ratios[found.indices] = np.maximum(found.refits.log_evidence - anything, _UNLISTED)
    if kinds.tapered:
        ratios[list(kinds.tapered)] = _tapered_ratios(shaped.fit, [*kinds.tapered.values()])
    return ratios


def _tapered_ratios(fit: Fit, parts: list[KnownPart]) -> Floats:
    """Arbel's equation 28, with the taper as two more parameters."""
    values, error = description_of(fit)
    means = np.array([[*one.size, *one.shape, *one.taper] for one in parts])
    known = np.array([one.covariance for one in parts])
    densities = [
        log_densities(
            (form @ values)[None], means, whiten(_BEYOND_LINEAR * (known + form @ error @ form.T))
        )
        for form in _FORMS
    ]
    ratios: Floats = np.max(densities, axis=(0, 1)) - _FREE_LOG_DENSITY - math.log(len(_FORMS))
    return ratios
