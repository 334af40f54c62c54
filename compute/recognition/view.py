"""From one scan and a library to a view: what that scan shows by itself."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain
from typing import Literal

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.fitting.fit import problem_of
from beliefscan.compute.fitting.search import search
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.matching.proposals import Proposal, proposals
from beliefscan.compute.models.library import Library
from beliefscan.compute.recognition import assumptions as assume
from beliefscan.compute.recognition.assemblies.naming import NamedPart, PartNamer
from beliefscan.compute.recognition.belief import Likelihoods, Posterior, passing, spoilt_level
from beliefscan.compute.recognition.contenders import Contenders
from beliefscan.compute.recognition.object_pose import ObjectPose, pose_among
from beliefscan.compute.recognition.repeats import Vantage
from beliefscan.compute.recognition.thesis import thesis_log_ratios, thesis_passing
from beliefscan.compute.scans.prepared import PreparedScan
from beliefscan.compute.scans.sampling import sample_scan
from beliefscan.compute.scans.scan import Scan

Method = Literal["default", "thesis"]
State = Literal["informative", "ambiguous", "undetermined"]
Cause = Literal["empty", "too_little_data", "poor_match"]
Searches = Callable[[PreparedScan], Iterable[list[Proposal]]]

_MOSTLY = 0.7  # share of the hits
_MOST_BLIND = 0.02  # share of the rays
_RULED_OUT, _LEAST_RATIO = -3.0, -1000.0  # log likelihood ratios


@dataclass(frozen=True, eq=False)
class View(Posterior):
    """What one scan shows. Parts and poses are in the scan's frame.

    Attributes:
        log_ratios: (K,) prior-free log likelihood ratios against an unknown object, taking the
            scan as sound. `log_likelihoods` allows for its being bad.
        passed: The objects that this view votes for.
        cause: Why none passed.
        likelihoods: Of every hypothesis, allowing for a bad view, whose own is `spoilt`.
        contenders: What was tested against the scan; None by the thesis's method.
        vantage: None if the scan shows nothing.
    """

    log_ratios: Floats
    passed: tuple[str, ...] = ()
    cause: Cause | None = None
    likelihoods: Likelihoods = field(default_factory=lambda: Likelihoods({}))
    spoilt: float = 0.0
    contenders: Contenders | None = None
    vantage: Vantage | None = None
    to_table: Pose | None = None
    namer: PartNamer | None = None

    @property
    def state(self) -> State:
        if not self.passed:
            return "undetermined"
        return "informative" if len(self.passed) == 1 else "ambiguous"

    @property
    def is_stranger(self) -> bool:
        """Whether it speaks clearly against every known object, if it is sound."""
        return bool(self.log_ratios.max(initial=-math.inf) < _RULED_OUT)

    def contradicts(self, at: int) -> bool:
        """Whether most hits lie on the object of that index, yet the view is likelier bad than
        its own. A hand or a reflection may do that, but so does a change in the part."""
        matches = self.contenders.matches.get(at, []) if self.contenders else []
        is_in_place = any(one.agreeing > _MOSTLY for one in matches)
        return is_in_place and max(one.nominal for one in matches) < self.spoilt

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
        matches = self.contenders.matches.get(self.library.indices[name]) if self.contenders else []
        if not (matches and self.contenders):
            return None
        scan, sensor = self.contenders.scan, self.contenders.sensor
        # A smooth error as wide as the scan leaves no trace but in the pose.
        unseen = np.diag(np.repeat([1, 1 / scan.radius], 3) * sensor.smooth_error) ** 2
        poses = [(one.pose, one.fit.covariance + unseen, one.nominal) for one in matches]
        return pose_among(self.library[name].shape, poses).moved(scan.frame)

    @cached_property
    def parts(self) -> list[NamedPart]:
        """Named by the best object's pose if that covers the scan, or else by their shapes."""
        if not self.namer:
            return []
        passed = [self.library.indices[name] for name in self.passed] if self.contenders else []
        posed = self.namer.by_pose(self.pose_of, self.probabilities, passed) if passed else []
        return posed or self.namer.by_shape(self.log_priors, is_thesis=not self.contenders)


def observe(
    scan: Scan,
    library: Library,
    *,
    priors: Mapping[str, float] | None = None,
    method: str = "default",
    searches: Searches | None = None,
    hints: Searches = lambda _: (),
    challenge: Callable[[Contenders], Likelihoods] | None = None,
) -> View:
    """Match a scan of one isolated object against the library.

    A scan that is empty, flat or too small is no error: it gives an undetermined view.
    `searches` take the place of the usual ones, where poses have been found already. `hints`
    come after them, if none has convinced. If one then comes close, `challenge` tests more rivals.
    """
    if method not in ("default", "thesis"):
        raise InputError(f"There is no method {method!r}. Use `default` or `thesis`.")
    log_priors, sample, problem = library.log_priors(priors), None, None
    with suppress(InputError):
        sample = sample_scan(scan)
        problem = problem_of(scan, sample)
    if sample is None or problem is None:
        nothing = np.zeros(len(library) + 1)
        cause: Cause = "empty" if _shows_empty_space(scan) else "too_little_data"
        return View(library, log_priors, nothing, nothing[:-1], cause=cause, to_table=scan.to_table)

    free = cache(partial(search, problem))  # a library of free forms needs it only for the parts
    contenders, sound = None, Likelihoods({})
    if library and method == "thesis":
        ratios = thesis_log_ratios(free(), library.primitives)
        totals, passed = np.append(ratios, 0), thesis_passing(ratios, log_priors[:-1])
        sound = _as_likelihoods(ratios)
    else:
        if library:
            contenders = Contenders(PreparedScan(scan, sample), library)
            own = contenders.scan
            found = searches(own) if searches else proposals(own, free, library)
            sound = contenders.weigh(chain(found, hints(own)))
            if challenge and contenders.matches:
                best = contenders.best
                sound = challenge(contenders) if best.promise > best.unrelated else sound
        totals = sound.totals(library)
        ratios = np.maximum(totals[:-1] - totals[-1], _LEAST_RATIO)
        is_located = contenders and contenders.matches and not contenders.best.is_adrift
        passed = passing(ratios) if is_located else []
    spoilt = spoilt_level(totals)
    likelihoods = sound.doubted(totals)
    is_poor = ratios.max(initial=-math.inf) < -math.log(assume.PASS)
    return View(
        library,
        log_priors,
        likelihoods.totals(library, log_priors),
        ratios,
        passed=tuple(library.names[at] for at in passed),
        cause=None if passed else "poor_match" if is_poor else "too_little_data",
        likelihoods=likelihoods,
        spoilt=spoilt,
        contenders=contenders,
        vantage=Vantage.of(scan, sample),
        to_table=scan.to_table,
        namer=PartNamer(scan, free, library),
    )


def _as_likelihoods(log_ratios: Floats) -> Likelihoods:
    """The thesis knows no variants: its threshold stands for all that is unknown."""
    tested = {at: np.array([max(ratio, _LEAST_RATIO)]) for at, ratio in enumerate(log_ratios)}
    return Likelihoods(tested, _LEAST_RATIO, -math.log(assume.UNRELATED))


def _shows_empty_space(scan: Scan) -> bool:
    """Rays with no reading prove nothing: the part may be black, or the sensor blind."""
    clear, blind = (0 if ends is None else len(ends) for ends in (scan.clear, scan.invalid))
    return not len(scan.points) and blind <= _MOST_BLIND * (clear + blind)
