"""Parts that are nearly a known object, but that no one of its variants fits in every view.

Each view of such a part shows either the object or some variant, not always the same one.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.belief import Likelihoods
from beliefscan.compute.recognition.variants import FIRST_END, MODES, SIZES, STEPS

_ALONG_AXES = np.arange(3)[:, None] + [0, FIRST_END, FIRST_END + 3]
_SMALL_STEPS = 3  # of size; a larger change leaves no doubt in any one view


def with_relatives(
    run: Likelihoods, views: Sequence[Likelihoods], weights: Sequence[float], library: Library
) -> Likelihoods:
    """`views` are doubted ones, and `run` is their product."""
    tested = [at for at, own in run.tested.items() if len(own) > 1]
    if not tested:
        return run
    several = np.array([_changed_if_not_bad(view, library)[tested] for view in views])
    longer = np.array([[_resized(view.tested.get(at)) for at in tested] for view in views])
    shares = assume.SEVERAL_CHANGES * _shown_in(several, weights, fewest=1)
    shares += assume.SECTION_RESIZED * _shown_in(longer, weights, fewest=2).mean(axis=-1)
    logs = np.log(shares + 1e-300)
    relatives = {at: run.tested[at][0] + log for at, log in zip(tested, logs, strict=True)}
    return replace(run, relatives=relatives)


def _changed_if_not_bad(view: Likelihoods, library: Library) -> Floats:
    """(K,) how much likelier the view is if each object is changed in some way, as far as it must
    otherwise be a bad view."""
    changed = view.of_variants(library) - math.log(1 - assume.UNRELATED)
    ratios: Floats = np.exp(changed + view.others - 2 * view.of_objects(library))
    return ratios


def _resized(logs: Floats | None) -> Floats:
    """(6,) how much likelier a view is if the object is a little longer, or shorter, along each
    axis. A longer middle looks like a stretch from one side, and a moved end from another."""
    if logs is None:
        return np.ones(6)
    sizes = (logs[SIZES] - logs[0]).reshape(MODES, 2, STEPS)[_ALONG_AXES, :, :_SMALL_STEPS]
    ratios: Floats = np.exp(sizes).mean(axis=(1, 3)).ravel()
    return ratios


def _shown_in(ratios: Floats, weights: Sequence[float], fewest: int) -> Floats:
    """The likelihood ratio of the views, whose own are (V, ...), if at least so many show it."""
    exactly = np.zeros((fewest + 1, *ratios.shape[1:]))  # the last holds that many or more
    exactly[0] = 1
    for ratio, weight in zip(ratios, weights, strict=True):
        chance = weight * assume.SHOWS
        shown, exactly = chance * ratio * exactly, (1 - chance) * exactly
        exactly[1:] += shown[:-1]
        exactly[-1] = np.minimum(exactly[-1] + shown[-1], 1e100)
    enough: Floats = exactly[-1]
    return enough
