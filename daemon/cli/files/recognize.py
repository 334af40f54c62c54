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
from beliefscan.daemon.cli.files.failures import Failures, naming
from beliefscan.daemon.cli.files.inputs import Inputs, input_options
from beliefscan.daemon.cli.files.library import library_options, loaded
from beliefscan.daemon.cli.files.paths import files_argument
from beliefscan.daemon.cli.files.plots import PLOTTED, plot_beliefs, plot_scenes
from beliefscan.daemon.cli.options import (
    confidence_option,
    json_option,
    method_option,
    priors_option,
)
from beliefscan.daemon.cli.output import numbers_text, say
from beliefscan.daemon.cli.plotting import plot_option
from beliefscan.daemon.storage.library import Entry, LibraryFile
from beliefscan.protocol import events

if TYPE_CHECKING:
    from beliefscan.compute.scenes import Find
    from beliefscan.daemon.operations.recognizer import Recognizer


class FileView(NamedTuple):
    """`find` is None for a file of one thing, which is observed with its run's poses as hints."""

    path: Path
    scan: Scan
    find: Find | None = None
    seconds: float = 0.0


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
    from beliefscan.daemon.operations.recognizer import Recognizer

    recognizer = Recognizer(loaded(library_path), **settings)
    entries = LibraryFile(library_path).entries()
    failures, numbering = Failures(), EventNumbering("files", simulated=False)
    scenes: list[tuple[Path, Scan, list[Find]]] = []

    def sightings(path: Path) -> list[FileView]:
        if not inputs.options.scene:
            return [FileView(path, inputs.one_object(inputs.read(path)))]
        scene, began = inputs.scene(path), time.perf_counter()
        background = inputs.background
        with naming(path):
            finds = recognizer.finds(scene, background)
        seconds = (time.perf_counter() - began) / len(finds)
        if plot:
            scenes.append(
                (path, scene.select(sample(np.arange(len(scene.points)), PLOTTED)), finds)
            )
        return [FileView(path, find.scan, find, seconds) for find in finds]

    runs = _unrelated(files, sightings, failures) if each else _related([*map(sightings, files)])
    shown = []
    for number, run in enumerate(runs, 1):
        points = run[0].scan.points
        if inputs.options.scene and not as_json and len(points):
            say(f"the object at {numbers_text(points.mean(axis=0).round())} mm:")
        for event in _events(recognizer, entries, run, number):
            if not each or isinstance(event, events.View):
                show(numbering.stamp(event), as_json)
                shown.append(event)
    if plot and scenes:
        plot_scenes(plot, scenes)
    elif plot and shown:
        plot_beliefs(plot, shown)
    failures.exit_if_any()


def _unrelated(
    files: list[Path], sightings: Callable[[Path], list[FileView]], failures: Failures
) -> Iterator[list[FileView]]:
    for path in files:
        found = []
        with failures.noted():
            found = sightings(path)
        yield from ([one] for one in found)


def _related(by_file: list[list[FileView]]) -> list[list[FileView]]:
    """The runs: for each thing, its sightings."""
    everything = [one for own in by_file for one in own]
    is_posed = all(one.scan.to_table for one in everything)
    if len(everything) == len(by_file):
        return [everything]
    if not is_posed:  # Nothing says which object of one scene is which in the next.
        return [[one] for one in everything]
    from beliefscan.compute.scenes import group_finds

    of_find = {one.find: one for one in everything}
    things = group_finds(
        [[one.find for one in own if one.find and len(one.scan.points)] for own in by_file]
    )
    return [[of_find[find] for find in thing.values()] for thing in things]


def _events(
    recognizer: Recognizer, entries: dict[str, Entry], sightings: list[FileView], run: int
) -> Iterator[events.Journaled]:
    """What the daemon would publish."""
    from beliefscan.daemon.config import ScanSettings
    from beliefscan.daemon.operations.messages import verdict_message
    from beliefscan.daemon.operations.robot import with_picks

    evidence = recognizer.no_evidence
    for path, scan, find, seconds in sightings:
        step = recognizer.step(evidence, find or scan, {"recognize": seconds})
        evidence = step.evidence
        yield from step.messages(run, file=str(path))
    verdict = replace(verdict_message(evidence, run=run), visible=step.visible)
    if entry := entries.get(verdict.object or ""):
        verdict, sigma = replace(verdict, number=entry.number), ScanSettings().pick_sigma
        verdict = with_picks(verdict, evidence, entry.picks, None, recognizer.confidence, sigma)
    yield verdict
