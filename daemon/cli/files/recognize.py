"""`beliefscan recognize`."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.bus.numbering import EventNumbering
from beliefscan.daemon.cli.display import show
from beliefscan.daemon.cli.files.inputs import Failures, Inputs, files_argument, input_options
from beliefscan.daemon.cli.files.library import library_options, loaded
from beliefscan.daemon.cli.files.plots import plot_beliefs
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

Run = list[tuple[Path, Scan]]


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

    With --scene, each object on the table gets a verdict of its own.
    """
    recognizer = Recognizer(loaded(library_path), **settings)
    failures, numbering = Failures(), EventNumbering("files", simulated=False)
    if each:
        runs = _unrelated(files, inputs, recognizer, failures)
    else:
        runs = _related(files, inputs, recognizer)
    shown = []
    for number, run in enumerate(runs, 1):
        points = run[0][1].points
        if inputs.options.scene and not as_json and len(points):
            say(f"the object at {numbers_text(points.mean(axis=0).round())} mm:")
        for event in recognizer.events(run, number):
            if not each or isinstance(event, events.View):
                show(numbering.stamp(event), as_json)
                shown.append(event)
    if plot and shown:
        plot_beliefs(plot, shown)
    failures.exit_if_any()


def _unrelated(
    files: list[Path], inputs: Inputs, recognizer: Recognizer, failures: Failures
) -> Iterator[Run]:
    for path in files:
        scans = []
        with failures.noted():
            scans = inputs.objects(path, recognizer.library)
        yield from ([(path, scan)] for scan in scans)


def _related(files: list[Path], inputs: Inputs, recognizer: Recognizer) -> Iterator[Run]:
    scans = [(path, scan) for path in files for scan in inputs.objects(path, recognizer.library)]
    if len(scans) == len(files):
        yield scans
    else:  # Nothing says which object of one scene is which in the next.
        yield from ([one] for one in scans)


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

    def events(self, scans: Run, run: int) -> Iterator[events.Journaled]:
        from beliefscan.compute.recognition import accumulate
        from beliefscan.daemon.operations import messages

        evidence = self._no_evidence
        for number, (path, scan) in enumerate(scans, 1):
            began = time.perf_counter()
            view = self.observe(scan)
            timings = {"recognize": time.perf_counter() - began}
            evidence = accumulate(evidence, view)
            yield messages.view_message(
                view,
                scan,
                run=run,
                number=number,
                file=str(path),
                timings=timings,
                tracks=evidence.latest_tracks,
            )
            yield messages.votes_message(evidence, run=run)
        yield messages.verdict_message(evidence, run=run)
