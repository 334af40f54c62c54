"""The parts of one scan, and what each of them is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.fitting.fit import as_fit
from beliefscan.compute.fitting.solution import Solution
from beliefscan.compute.models.library import Library
from beliefscan.compute.models.parts import part_name
from beliefscan.compute.parts.cloud import Cloud, Part
from beliefscan.compute.parts.split import split
from beliefscan.compute.recognition.assemblies.kinds import kind_log_ratios
from beliefscan.compute.recognition.assemblies.overlay import Overlay
from beliefscan.compute.recognition.assumptions import SPOILT
from beliefscan.compute.recognition.belief import passing
from beliefscan.compute.recognition.object_pose import ObjectPose
from beliefscan.compute.recognition.thesis import thesis_log_ratios, thesis_passing
from beliefscan.compute.scans.scan import Scan

_MOST_OVERLAYS = 4
_MOST_UNEXPLAINED = 0.06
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


class PartNamer:
    """One scan, its free fit, and the library. The parts have no say in what the whole is."""

    def __init__(self, scan: Scan, free: Callable[[], Solution], library: Library) -> None:
        self._scan, self._free, self._library = scan, free, library

    def by_pose(
        self,
        pose_of: Callable[[str], ObjectPose | None],
        probabilities: Floats,
        passed: Sequence[int],
    ) -> list[NamedPart]:
        """The parts of the best object that passed, each as probable as the object is.

        There are none if it has no pose, or its parts leave some surface of the scan unexplained.
        """
        objects, best = self._library.objects, max(passed, key=probabilities.__getitem__)
        notable = np.flatnonzero(probabilities[:-1] > _NEGLIGIBLE).tolist()
        likeliest = sorted(notable, key=lambda at: -probabilities[at])[:_MOST_OVERLAYS]
        overlays = {
            at: Overlay(self._cloud, objects[at].assembly, found.pose)
            for at in {best, *(at for at in likeliest if objects[at].assembly[1:])}
            if objects[at].assembly and (found := pose_of(objects[at].name))
        }
        overlay = overlays.get(best)
        if overlay and overlay.parts[1:] and overlay.unexplained() > _MOST_UNEXPLAINED:
            return []
        shown = overlay.shown() if overlay else []
        lone = [at for at in notable if len(shown) < 2 and not objects[at].assembly[1:]]
        parts = []
        for number, members in shown or [(0, np.arange(len(self._cloud)))]:
            names = {at: objects[at].name for at in lone}
            for at, laid in overlays.items():
                if laid.parts[1:] and (owner := laid.owner_of(members)) >= 0:
                    names[at] = part_name(objects[at], owner)
            parts.append(
                NamedPart(
                    **vars(
                        overlay.measure(number, members)
                        if overlay and shown
                        else as_fit(self._free())
                    ),
                    hits=self._cloud.hits_of(members),
                    belief={name: float(probabilities[at]) for at, name in names.items()},
                    passed=tuple(names[at] for at in passed if at in names),
                    instance=(objects[best].name, number),
                )
            )
        return parts

    def by_shape(self, log_priors: Floats, is_thesis: bool) -> list[NamedPart]:
        """The parts that the scan shows by itself, each matched against every kind."""
        kinds, parts = self._library.parts, []
        priors = log_priors[kinds.owners]
        for shaped, hits in split(self._scan, self._free()):
            ratios: Floats = np.zeros(0)
            if not kinds.names:
                passed = []
            elif is_thesis:
                ratios = thesis_log_ratios(shaped.plain, kinds.primitives)
                passed = thesis_passing(ratios, priors)
            else:
                ratios = kind_log_ratios(shaped, kinds)
                ratios -= max(ratios.max() - math.log(len(ratios) / SPOILT), 0)
                passed = passing(ratios)
            logs = np.append(priors + ratios, log_priors[-1])
            shares = np.exp(logs - np.logaddexp.reduce(logs))[:-1]
            notable = np.flatnonzero(shares > _NEGLIGIBLE).tolist()
            parts.append(
                NamedPart(
                    **vars(shaped.fit),
                    hits=hits,
                    belief={kinds.names[at]: float(shares[at]) for at in notable},
                    passed=tuple(kinds.names[at] for at in passed),
                )
            )
        return parts

    @cached_property
    def _cloud(self) -> Cloud:
        return Cloud(self._scan, self._free().problem.sample)
