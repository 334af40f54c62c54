"""`beliefscan evaluate`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import click

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.files.evaluate_scenes import print_scene_evaluation, run_on_scenes
from beliefscan.daemon.cli.files.failures import Failures
from beliefscan.daemon.cli.files.inputs import Inputs, input_options
from beliefscan.daemon.cli.files.library import library_options, loaded
from beliefscan.daemon.cli.files.paths import FILE, FOLDER, files_under, folders_in
from beliefscan.daemon.cli.files.plots import plot_evaluation
from beliefscan.daemon.cli.options import json_option, method_option
from beliefscan.daemon.cli.output import note, print_json, print_table, progress_bar, say
from beliefscan.daemon.cli.plotting import plot_option
from beliefscan.daemon.operations.evaluation import (
    UNKNOWN,
    Answer,
    Evaluation,
    evaluate,
    top_answer,
)
from beliefscan.drivers.files.bop import bop_scenes
from beliefscan.protocol import commands


@click.command("evaluate")
@click.argument("folder", type=FOLDER)
@library_options
@method_option
@plot_option
@click.option("--results", type=FILE, help="For a BOP data set: write the poses to this CSV file.")
@input_options
@json_option
def evaluate_command(
    folder: Path,
    library_path: Path,
    method: commands.Method,
    plot: Path | None,
    results: Path | None,
    inputs: Inputs,
    as_json: bool,
) -> None:
    """Measure the library on scans that it has not learned from.

    FOLDER has a sub-folder of scans for each object or label. Those with any other name hold
    strangers, for which the right answer is "unknown". Or it is a data set of scenes in the BOP
    layout.
    """
    from beliefscan.daemon.operations.recognizer import Recognizer  # slow to import

    scenes = bop_scenes(folder)
    if plot and scenes:
        raise click.UsageError("To draw scenes, pass --plot to `beliefscan recognize --scene`.")
    if results and not scenes:
        raise click.UsageError(f"--results needs a data set in the BOP layout; {folder} is none.")
    if results and not (results.parent.is_dir() and results.suffix.lower() == ".csv"):
        raise click.UsageError("--results must name a .csv file in a folder that exists.")
    library, failures = loaded(library_path), Failures()
    if scenes:
        inputs.options = replace(inputs.options, scene=True)
        if totals := run_on_scenes(scenes, Recognizer(library, method), inputs, results, failures):
            (print_json if as_json else print_scene_evaluation)(totals)
        failures.exit_if_any()
        return
    files = [(group.name, path) for group in folders_in(folder) for path in files_under(group)]
    if not files:
        raise InputError(f"{folder} has no sub-folders of scans. Give each object one, by name.")
    taught = {*library.names, *library.labels}
    if strangers := sorted({truth for truth, _ in files} - taught):
        note(f"Not in the library, so expected to be unknown: {', '.join(strangers)}")
    recognizer, answers = Recognizer(library, method), []
    with progress_bar("recognising") as report:
        for done, (truth, path) in enumerate(files):
            report(done, len(files))
            with failures.noted():
                view = recognizer.observe(inputs.one_object(inputs.read(path)))
                expected = truth if truth in taught else UNKNOWN
                answers.append(
                    Answer(str(path), truth, expected, *top_answer(view, truth, library))
                )
    if answers:
        result = evaluate(answers)
        (print_json if as_json else _print)(result)
        if plot:
            plot_evaluation(plot, result)
    failures.exit_if_any()


def _print(result: Evaluation) -> None:
    right = result.scans - len(result.mistakes)
    say(f"accuracy: {result.accuracy:.1%} ({right} of {result.scans} single views)")
    if result.unknown_rate is not None:
        say(f"known objects called unknown: {result.unknown_rate:.1%}")
    if result.strangers_unknown_rate is not None:
        say(f"strangers called unknown: {result.strangers_unknown_rate:.1%} of {result.strangers}")
    say(f"calibration error: {result.calibration_error:.3f}\n")
    bands = [(b.views, f"{b.belief:.3f}", f"{b.accuracy:.3f}") for b in result.calibration]
    print_table(("views", "mean belief", "share right"), bands)
    say("")
    print_table(
        ("truth", "answers"),
        [
            (truth, ", ".join(f"{name} {count}" for name, count in row.items()))
            for truth, row in result.confusion.items()
        ],
    )
    if result.mistakes:
        say("")
        wrong = sorted(result.mistakes, key=lambda answer: -answer.belief)
        print_table(
            ("mistaken scan", "answer", "belief"),
            [(answer.file, answer.answer, f"{answer.belief:.3f}") for answer in wrong],
        )
