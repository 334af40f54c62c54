"""From one scan and a library to a view: what that scan shows by itself."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.fitting.fit import as_fit, solve
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition.assemblies.naming import Inspection, NamedPart
from beliefscan.compute.recognition.belief import PASS, Posterior, combine_views, passing
from beliefscan.compute.recognition.object_pose import Matches, ObjectPose
from beliefscan.compute.recognition.repeats import Place
from beliefscan.compute.recognition.thesis import thesis_log_ratios, thesis_passing
from beliefscan.compute.recognition.verifiers import match_library
from beliefscan.compute.scans.sampling import sample_scan
from beliefscan.compute.scans.scan import Scan

Method = Literal["default", "thesis"]
State = Literal["informative", "ambiguous", "undetermined"]
Cause = Literal["empty", "too_little_data", "poor_match"]

_MOST_BLIND = 0.02  # share of the rays
_RULED_OUT = -3.0


@dataclass(frozen=True, eq=False)
class View(Posterior):
    """What one scan shows. Parts and poses are in the scan's frame.

    Attributes:
        log_ratios: (K,) prior-free log likelihood ratios against an unknown object, taking the
            scan as sound. `log_likelihoods` allows for its being bad.
        passed: The objects that this view votes for.
        cause: Why none passed.
        place: None if the scan shows nothing.
        scan: Kept if its place on the table is known, to be held against other views.
        near_misses: As in `Matches`.
    """

    log_ratios: Floats
    passed: tuple[str, ...] = ()
    cause: Cause | None = None
    parts: list[NamedPart] = field(default_factory=list)
    place: Place | None = None
    to_table: Pose | None = None
    scan: Scan | None = None
    poses: Mapping[int, Callable[[], ObjectPose]] = field(default_factory=dict)
    near_misses: Mapping[int, Floats] = field(default_factory=dict)

    @property
    def state(self) -> State:
        if not self.passed:
            return "undetermined"
        return "informative" if len(self.passed) == 1 else "ambiguous"

    @property
    def is_stranger(self) -> bool:
        """Whether it speaks clearly against every known object, if it is sound."""
        return bool(self.log_ratios.max(initial=-math.inf) < _RULED_OUT)

    @property
    def best(self) -> str | None:
        return self.likeliest if self.passed else None

    @property
    def log_likelihood(self) -> dict[str, float]:
        return dict(zip(self.library.names, self.log_ratios.tolist(), strict=True))

    @cached_property
    def pose(self) -> ObjectPose | None:
        """The pose of the best object."""
        return None if self.best is None else self.pose_of(self.best)

    def pose_of(self, name: str) -> ObjectPose | None:
        """How the named object would lie, if it was verified against this scan."""
        find = self.poses.get(self.library.indices[name])
        return find() if find else None


def observe(
    scan: Scan,
    library: Library,
    *,
    priors: Mapping[str, float] | None = None,
    method: str = "default",
) -> View:
    """Match a scan of one isolated object against the library.

    A scan that is empty, flat or too small is no error: it gives an undetermined view.
    """
    if method not in ("default", "thesis"):
        raise InputError(f"There is no method {method!r}. Use `default` or `thesis`.")
    log_priors = library.log_priors(priors)
    sample = None
    with suppress(InputError):
        sample = sample_scan(scan)
    if sample is None or sample.is_flat:
        nothing = np.zeros(len(library) + 1)
        cause: Cause = "empty" if _shows_empty_space(scan) else "too_little_data"
        return View(library, log_priors, nothing, nothing[:-1], cause=cause)

    free = solve(scan, sample)
    fit = as_fit(free)
    inspection = Inspection(scan, free, fit, library)
    if not library:
        matches, passed = Matches(np.zeros(0), {}), []
    elif method == "thesis":
        matches = Matches(thesis_log_ratios(free, library.primitives), {})
        passed = thesis_passing(matches.log_ratios, log_priors[:-1])
    else:
        matches = inspection.arranged(
            partial(match_library, scan, free, fit, library, log_priors[:-1])
        )
        passed = [at for at in passing(matches.log_ratios) if at in matches.poses]

    ratios = np.maximum(matches.log_ratios, -1e6)
    is_poor = not len(ratios) or ratios.max() < -PASS
    view = View(
        library,
        log_priors,
        combine_views(ratios[None], np.ones(1), log_priors, library),
        ratios,
        passed=tuple(library.names[at] for at in passed),
        cause=None if passed else "poor_match" if is_poor else "too_little_data",
        place=Place.of(scan, sample),
        to_table=scan.to_table,
        scan=scan if scan.to_table else None,
        poses=matches.poses,
        near_misses=matches.near_misses,
    )
    posed = inspection.named_by_pose(matches, view.probabilities, passed) if passed else []
    return replace(view, parts=posed or inspection.named_by_shape(log_priors, method == "thesis"))


def _shows_empty_space(scan: Scan) -> bool:
    """Rays with no reading prove nothing: the part may be black, or the sensor blind."""
    clear, blind = (0 if ends is None else len(ends) for ends in (scan.clear, scan.invalid))
    return not len(scan.points) and blind <= _MOST_BLIND * (clear + blind)
