"""`beliefscan recognize`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np
from msgspec.structs import replace

from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.bus.numbering import EventNumbering
from beliefscan.daemon.cli.display import show
from beliefscan.daemon.cli.files.inputs import (
    Failures,
    Inputs,
    files_argument,
    input_options,
    naming,
)
from beliefscan.daemon.cli.files.library import library_options, loaded
from beliefscan.daemon.cli.files.plots import PLOTTED, plot_beliefs, plot_scenes
from beliefscan.daemon.cli.options import (
    confidence_option,
    json_option,
    method_option,
    priors_option,
)
from beliefscan.daemon.cli.output import numbers_text, say
from beliefscan.daemon.cli.plotting import plot_option
from beliefscan.protocol import commands, events

if TYPE_CHECKING:
    from beliefscan.compute.recognition import Library, View
    from beliefscan.compute.scenes import Find


class Sighting(NamedTuple):
    path: Path
    find: Find
    seconds: float


@click.command("recognize")
@files_argument()
@library_options
@click.option("--each", is_flag=True, help="The files are unrelated: give a view for each.")
@method_option
@priors_option
@confidence_option
@plot_option
@input_options
@json_option
def recognize_command(
    files: list[Path],
    library_path: Path,
    each: bool,
    plot: Path | None,
    inputs: Inputs,
    as_json: bool,
    **settings: Any,
) -> None:
    """Tell which of the library's objects FILES show, taking them as views of one thing.

    With --scene, each thing that is found gets a verdict of its own. Scenes with poses add up.
    """
    recognizer = Recognizer(loaded(library_path), **settings)
    failures, numbering = Failures(), EventNumbering("files", simulated=False)
    scenes: list[tuple[Path, Scan, list[Find]]] = []

    def sightings(path: Path) -> list[Sighting]:
        if not inputs.options.scene:
            return [recognizer.sighting(path, inputs.one_object(inputs.read(path)))]
        scene, began = inputs.scene(path), time.perf_counter()
        finds = recognizer.finds(path, scene, inputs)
        seconds = (time.perf_counter() - began) / len(finds)
        if plot:
            scenes.append(
                (path, scene.select(sample(np.arange(len(scene.points)), PLOTTED)), finds)
            )
        return [Sighting(path, find, seconds) for find in finds]

    runs = _unrelated(files, sightings, failures) if each else _related([*map(sightings, files)])
    shown = []
    for number, run in enumerate(runs, 1):
        points = run[0].find.scan.points
        if inputs.options.scene and not as_json and len(points):
            say(f"the object at {numbers_text(points.mean(axis=0).round())} mm:")
        for event in recognizer.events(run, number):
            if not each or isinstance(event, events.View):
                show(numbering.stamp(event), as_json)
                shown.append(event)
    if plot and scenes:
        plot_scenes(plot, scenes)
    elif plot and shown:
        plot_beliefs(plot, shown)
    failures.exit_if_any()


def _unrelated(
    files: list[Path], sightings: Callable[[Path], list[Sighting]], failures: Failures
) -> Iterator[list[Sighting]]:
    for path in files:
        found = []
        with failures.noted():
            found = sightings(path)
        yield from ([one] for one in found)


def _related(by_file: list[list[Sighting]]) -> list[list[Sighting]]:
    """The runs: for each thing, its sightings."""
    everything = [one for own in by_file for one in own]
    is_posed = all(one.find.scan.to_table for one in everything)
    if len(everything) == len(by_file):
        return [everything]
    if not is_posed:  # Nothing says which object of one scene is which in the next.
        return [[one] for one in everything]
    from beliefscan.compute.scenes import group_finds

    of_find = {one.find: one for one in everything}
    things = group_finds(
        [[one.find for one in own if len(one.find.scan.points)] for own in by_file]
    )
    return [[of_find[find] for find in thing.values()] for thing in things]


class Recognizer:
    """Takes scans the way that the daemon does, and gives the messages that it would publish."""

    def __init__(
        self,
        library: Library,
        method: commands.Method,
        priors: dict[str, float] | None = None,
        confidence: float | None = None,
    ) -> None:
        from beliefscan.compute.recognition.evidence import DEFAULT_CONFIDENCE, Evidence

        self.library, self._method, self._priors = library, method, priors
        self._no_evidence = Evidence.start(
            library, priors=priors, confidence=confidence or DEFAULT_CONFIDENCE
        )

    def observe(self, scan: Scan) -> View:
        from beliefscan.compute.recognition import observe

        return observe(scan, self.library, priors=self._priors, method=self._method)

    def sighting(self, path: Path, scan: Scan) -> Sighting:
        """Of a scan that holds one object."""
        from beliefscan.compute.scenes import Find

        began = time.perf_counter()
        find = Find(scan, self.observe(scan))
        return Sighting(path, find, time.perf_counter() - began)

    def finds(self, path: Path, scene: Scan, inputs: Inputs) -> list[Find]:
        from beliefscan.daemon.operations.scenes import finds_in

        background = inputs.background
        with naming(path):
            return finds_in(scene, self.library, background, self._priors, self._method)

    def events(self, sightings: list[Sighting], run: int) -> Iterator[events.Journaled]:
        from beliefscan.compute.recognition import accumulate
        from beliefscan.daemon.operations import messages

        evidence = self._no_evidence
        for number, (path, find, seconds) in enumerate(sightings, 1):
            evidence = accumulate(evidence, find.view)
            message = messages.view_message(
                find.view,
                find.scan,
                run=run,
                number=number,
                file=str(path),
                timings={"recognize": seconds},
                tracks=evidence.latest_tracks,
            )
            yield replace(message, visible=find.visible)
            yield messages.votes_message(evidence, run=run)
        yield replace(messages.verdict_message(evidence, run=run), visible=find.visible)
