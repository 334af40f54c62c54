"""The parts of one scan: what they say about whole objects, and what each of them is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.fitting.fit import Fit
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.models.library import Library
from beliefscan.compute.parts.cloud import Cloud, Part, Shaped
from beliefscan.compute.parts.split import split
from beliefscan.compute.recognition.assemblies.overlay import Overlay
from beliefscan.compute.recognition.assemblies.part_index import part_name
from beliefscan.compute.recognition.belief import most_that_a_view_proves, passing
from beliefscan.compute.recognition.object_pose import Matches
from beliefscan.compute.recognition.thesis import thesis_log_ratios, thesis_passing
from beliefscan.compute.scans.sampling import MIN_POINTS
from beliefscan.compute.scans.scan import Scan

# The most that a scan says for an object, as a log ratio against a stranger, for each flaw. Rays
# seldom pass through a part that is there; a lump may also be a clamp or a crumb.
_MISSING, _EXTRA = -5.0, -2.5
_MOST_OVERLAYS = 4
_MOST_UNEXPLAINED = 0.06
_TOUCHING = 2.0  # margins
_LEAST_RELIEF = 0.1  # a lump's least spread over its greatest; a scrap of table has less
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False, kw_only=True)
class NamedPart(Part):
    """A part of a scan, and what it is.

    Attributes:
        belief: Over the names of the library's parts. What is left of 1 is for none of them.
        passed: The names that this view votes for.
        instance: The best object and the number of its part, if the object's pose named this one.
    """

    belief: dict[str, float]
    passed: tuple[str, ...]
    instance: tuple[str, int] | None = None


class Inspection:
    """One scan, its free fit in both forms, and the library."""

    def __init__(self, scan: Scan, free: Solution, fit: Fit, library: Library) -> None:
        self._scan, self._free, self._fit, self._library = scan, free, fit, library
        self._overlays: dict[int, Overlay] = {}

    def arranged(self, match: Callable[[bool], Matches]) -> Matches:
        """What `match(thorough)` gives, lowered for objects with a part missing or to spare."""
        matches = match(False)
        checked = self._checked(matches)
        if checked.log_ratios.max() == matches.log_ratios.max():
            return checked
        # The flaw may lie in the pose that a quick search settled for.
        self._overlays.clear()
        return self._checked(match(True))

    def _checked(self, matches: Matches) -> Matches:
        """A small part weighs little in a surface's misfit, so each is looked for by itself.

        The rays are the same, so a flaw sets a limit on the ratio rather than adding to it.
        """
        ratios, poses = matches.log_ratios.copy(), dict(matches.poses)
        for at, find_pose in matches.poses.items():
            parts = self._library.objects[at].assembly
            if ratios[at] < _MISSING or not any(part.is_solid for part in parts):
                continue
            overlay = self._overlay(matches, at)
            if limit := self._limit(overlay):
                # A main part that is symmetric also fits when turned; the small ones tell how.
                turned = overlay.turned() if parts[1:] else []
                if sound := next((other for other in turned if not self._limit(other)), None):
                    self._overlays[at] = sound
                    poses[at] = partial(find_pose().corrected_to, sound.pose)
                else:
                    ratios[at] = min(ratios[at], limit)
        return replace(matches, log_ratios=ratios, poses=poses)

    def _limit(self, overlay: Overlay) -> float:
        """Zero if there is no flaw."""
        return _MISSING * overlay.missing() + _EXTRA * self._extra(overlay)

    def named_by_pose(
        self, matches: Matches, probabilities: Floats, passed: Sequence[int]
    ) -> list[NamedPart]:
        """The parts of the best object that passed, each as probable as the object is.

        There are none if it has no pose, or its parts leave some surface of the scan unexplained.
        """
        objects, best = self._library.objects, max(passed, key=probabilities.__getitem__)
        if best not in matches.poses:
            return []
        overlay = self._overlay(matches, best) if objects[best].assembly else None
        if overlay and overlay.parts[1:] and overlay.unexplained() > _MOST_UNEXPLAINED:
            return []
        shown = overlay.shown() if overlay else []
        notable = np.flatnonzero(probabilities[:-1] > _NEGLIGIBLE).tolist()
        lone = [at for at in notable if len(shown) < 2 and not objects[at].assembly[1:]]
        several = [at for at in notable if objects[at].assembly[1:] and at in matches.poses]
        several = sorted(several, key=lambda at: -probabilities[at])[:_MOST_OVERLAYS]
        parts = []
        for number, members in shown or [(0, np.arange(len(self._cloud)))]:
            names = {at: objects[at].name for at in lone}
            for at in several:
                if (owner := self._overlay(matches, at).owner_of(members)) >= 0:
                    names[at] = part_name(objects[at], owner)
            parts.append(
                NamedPart(
                    **vars(overlay.measure(number, members) if overlay and shown else self._fit),
                    hits=self._cloud.hits_of(members),
                    belief={name: float(probabilities[at]) for at, name in names.items()},
                    passed=tuple(names[at] for at in passed if at in names),
                    instance=(objects[best].name, number),
                )
            )
        return parts

    def named_by_shape(self, log_priors: Floats, is_thesis: bool) -> list[NamedPart]:
        """The parts that the scan shows by itself, each matched against every kind."""
        catalogue, parts = self._library.catalogue, []
        priors = log_priors[catalogue.owners]
        for shaped, hits in self._found:
            ratios: Floats = np.zeros(0)
            if not catalogue.names:
                passed = []
            elif is_thesis:
                ratios = thesis_log_ratios(shaped.plain, catalogue.primitives)
                passed = thesis_passing(ratios, priors)
            else:
                ratios = catalogue.log_ratios(shaped, priors)
                ratios -= max(ratios.max() - most_that_a_view_proves(self._library), 0)
                passed = passing(ratios)
            logs = np.append(priors + ratios, log_priors[-1])
            shares = np.exp(logs - np.logaddexp.reduce(logs))[:-1]
            notable = np.flatnonzero(shares > _NEGLIGIBLE).tolist()
            parts.append(
                NamedPart(
                    **vars(shaped.fit),
                    hits=hits,
                    belief={catalogue.names[at]: float(shares[at]) for at in notable},
                    passed=tuple(catalogue.names[at] for at in passed),
                )
            )
        return parts

    @cached_property
    def _cloud(self) -> Cloud:
        return Cloud(self._scan, self._free.problem.sample)

    @cached_property
    def _found(self) -> list[tuple[Shaped, Ints]]:
        return split(self._scan, self._free)

    def _overlay(self, matches: Matches, at: int) -> Overlay:
        if at not in self._overlays:
            pose = matches.poses[at]().pose
            self._overlays[at] = Overlay(self._cloud, self._library.objects[at].assembly, pose)
        return self._overlays[at]

    def _extra(self, overlay: Overlay) -> int:
        """How many parts of the scan are lumps on the object, where it has none."""
        beyond = overlay.beyond()
        if np.count_nonzero(beyond[1:] & beyond[:-1]) < MIN_POINTS / 2:
            return 0
        chosen = self._cloud.sample.chosen
        return sum(_is_lump(overlay, beyond, np.isin(chosen, hits)) for _, hits in self._found)


def _is_lump(overlay: Overlay, beyond: Flags, members: Flags) -> bool:
    """Not something in front that touches nothing, nor a flat scrap."""
    if np.count_nonzero(beyond & members) < max(int(members.sum()), MIN_POINTS) / 2:
        return False
    touches = (overlay.distances[:, members] < _TOUCHING * overlay.margins[:, None]).any()
    variances = np.linalg.eigvalsh(np.cov(overlay.cloud.points[members].T))
    return bool(touches and variances[0] > _LEAST_RELIEF**2 * variances[2])
