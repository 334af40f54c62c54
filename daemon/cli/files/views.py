"""`beliefscan views`."""

from pathlib import Path

import click
import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.viewclasses import Classification, ViewClasses, ViewClassifier, view_classes
from beliefscan.compute.viewclasses.classifier import Method
from beliefscan.daemon.cli.files.failures import Failures, naming
from beliefscan.daemon.cli.files.inputs import Inputs, input_options
from beliefscan.daemon.cli.files.paths import FILE
from beliefscan.daemon.cli.files.views_plot import plot_classes
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import print_json, print_table, progress_bar, say
from beliefscan.daemon.cli.plotting import plot_option
from beliefscan.drivers.files import read_mesh
from beliefscan.drivers.files.photo import read_photo


@click.command("views")
@click.argument("mesh_file", metavar="MESH", type=FILE)
@click.argument("files", nargs=-1, type=FILE)
@click.option(
    "--method",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="`paper` uses line segments alone, for comparison. It needs the vision extra.",
)
@input_options
@plot_option
@json_option
def views_command(
    mesh_file: Path,
    files: list[Path],
    method: Method,
    inputs: Inputs,
    plot: Path | None,
    as_json: bool,
) -> None:
    """List the view classes of MESH, and say which one each of FILES shows.

    FILES are scans of the object, or images of it against a plain background. Classes do not
    depend on size, so MESH needs no units.
    """
    mesh = read_mesh(mesh_file, "mm")
    with naming(mesh_file):
        classes = view_classes(mesh)
    _print_classes(classes, as_json)
    failures = Failures()
    found = _classify_all(mesh, classes, files, method, inputs, failures)
    for path, result in found:
        _print_result(path, result, as_json)
    if plot:
        marks = [result.viewpoint for _, result in found if result.viewpoint is not None]
        plot_classes(plot, mesh_file.name, mesh, classes, marks)
    failures.exit_if_any()


def _classify_all(
    mesh: Mesh,
    classes: ViewClasses,
    files: list[Path],
    method: Method,
    inputs: Inputs,
    failures: Failures,
) -> list[tuple[Path, Classification]]:
    classifier, found = ViewClassifier(mesh, classes), []
    with progress_bar("Classifying") as report:
        for done, path in enumerate(files):
            report(done, len(files))
            with failures.noted():
                seen = _read(path, inputs)
                with naming(path):
                    found.append((path, classifier.classify(seen, method)))
    return found


def _read(path: Path, inputs: Inputs) -> Floats | Scan:
    if (photo := read_photo(path)) is not None:
        return photo
    if (reading := inputs.read(path)).is_mesh:
        raise InputError(f"{path} is a mesh, which shows no one side. Give one MESH, then scans")
    return inputs.one_object(reading)


def _print_classes(classes: ViewClasses, as_json: bool) -> None:
    rows = []
    for number, prior in enumerate(classes.priors):
        viewpoints, typical = classes.viewpoints(number), classes.characteristic_view(number)
        if as_json:
            facts = {"class": number, "prior": float(prior), "viewpoints": viewpoints}
            print_json(facts | {"characteristic_view": typical, "basis": classes.basis})
        rows.append([number, f"{prior:.3f}", len(viewpoints), _direction(typical)])
    if not as_json:
        say(f"View classes by {classes.basis}:")
        print_table(["class", "prior", "viewpoints", "characteristic view"], rows)


def _print_result(path: Path, result: Classification, as_json: bool) -> None:
    if as_json:
        print_json({"file": str(path), **vars(result)})
    elif result.best is None:
        say(f"{path}: no view of the mesh looks like this")
    else:
        likely = [n for n in np.argsort(-result.belief)[:4] if result.belief[n] >= 0.01]
        beliefs = ", ".join(f"class {n} ({result.belief[n]:.3f})" for n in likely)
        place = "" if result.viewpoint is None else f"; seen from {_direction(result.viewpoint)}"
        say(f"{path}: {beliefs}{place}")


def _direction(vector: Floats) -> str:
    return " ".join(f"{value:+z.2f}" for value in vector)
