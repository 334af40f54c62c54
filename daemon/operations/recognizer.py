"""The one way from scans to a run's evidence and its messages: live, from files, or replayed."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from beliefscan.compute import recognition
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.isolation import Background
from beliefscan.compute.recognition import Evidence, Library, View
from beliefscan.compute.recognition.evidence import DEFAULT_CONFIDENCE
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scenes import Find, observe_again
from beliefscan.daemon.operations import messages
from beliefscan.daemon.operations.scenes import finds_in
from beliefscan.protocol import commands, events


@dataclass(frozen=True, eq=False)
class Step:
    """A view, and the run's evidence with it.

    Attributes:
        position: Of the stages, if the rig took it.
        visible: The share of the thing that shows, if it was found in a scene.
        found: The poses in which it was found there.
    """

    scan: Scan
    evidence: Evidence
    timings: dict[str, float]
    position: events.Position | None = None
    visible: float | None = None
    found: Mapping[str, Pose] = field(default_factory=dict)

    def messages(
        self, run: int, *, file: str | None = None, robot: Pose | None = None
    ) -> tuple[events.View, events.Votes]:
        evidence = self.evidence
        view = messages.view_message(
            evidence.seen[-1],
            self.scan,
            run=run,
            number=evidence.views,
            file=file,
            position=self.position,
            timings=self.timings,
            robot=robot,
            tracks=evidence.latest_tracks,
        )
        if self.visible is not None and view.best:
            view = messages.with_assurance(view, evidence, view.best)
        return replace(view, visible=self.visible), messages.votes_message(evidence, run=run)


class Recognizer:
    """A library, and the terms on which runs are weighed. It holds no run's state.

    Raises InputError for priors or a confidence that make no sense.
    """

    def __init__(
        self,
        library: Library,
        method: commands.Method = "default",
        priors: Mapping[str, float] | None = None,
        confidence: float | None = None,
    ) -> None:
        self.library, self._method, self._priors = library, method, priors
        self.confidence = confidence or DEFAULT_CONFIDENCE
        self.no_evidence = Evidence.start(library, priors=priors, confidence=self.confidence)

    def observe(self, scan: Scan, so_far: Evidence | None = None) -> View:
        """Of a scan that holds one thing. The poses of a run so far help its search."""
        hints = (so_far or self.no_evidence).hints
        return recognition.observe(
            scan, self.library, priors=self._priors, method=self._method, hints=hints
        )

    def finds(self, scene: Scan, background: Background | None) -> list[Find]:
        return finds_in(scene, self.library, background, self._priors, self._method)

    def find_again(self, scan: Scan, poses: Mapping[str, Pose]) -> Find:
        return Find(scan, observe_again(scan, self.library, self._priors, poses))

    def step(
        self,
        evidence: Evidence,
        seen: Scan | Find,
        timings: Mapping[str, float] | None = None,
        position: events.Position | None = None,
    ) -> Step:
        """Add a view to the evidence. `timings` are those spent on it so far."""
        began, timings = time.perf_counter(), {"recognize": 0.0, **(timings or {})}
        find = seen if isinstance(seen, Find) else Find(seen, self.observe(seen, evidence))
        evidence = recognition.accumulate(evidence, find.view)
        timings["recognize"] += time.perf_counter() - began
        return Step(find.scan, evidence, timings, position, find.visible, find.poses)
