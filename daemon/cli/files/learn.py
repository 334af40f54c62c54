"""`beliefscan learn`."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.progress import Progress, part_of
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.cli.files.failures import Failures
from beliefscan.daemon.cli.files.inputs import Inputs, check_size, input_options
from beliefscan.daemon.cli.files.lessons import lessons_in
from beliefscan.daemon.cli.files.library import (
    label_option,
    library_options,
    tolerance_option,
    up_to_date,
)
from beliefscan.daemon.cli.files.paths import FOLDER, files_argument
from beliefscan.daemon.cli.options import json_option
from beliefscan.daemon.cli.output import note, progress_bar
from beliefscan.daemon.cli.teach import learn_on_rig, report_learned
from beliefscan.daemon.operations.teaching import Lesson, Specimens, clean_name
from beliefscan.daemon.storage.folder import JOURNAL_FILE, LIBRARY_FILE
from beliefscan.daemon.storage.journal import Journal
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.files import SUFFIXES
from beliefscan.protocol import commands
from beliefscan.protocol.state_folders import default_state


@click.command("learn")
@click.argument("name", required=False)
@files_argument(required=False)
@click.option(
    "--from",
    "folder",
    type=FOLDER,
    help="Learn an object from each sub-folder of scans, and from each mesh file.",
)
@click.option("--run", type=click.IntRange(1), help="Learn from the scans of a recorded run.")
@click.option("--add", is_flag=True, help="Add these scans, as a specimen, to a known object.")
@click.option("--replace", is_flag=True, help="Put this in the place of what is known.")
@click.option(
    "--underside", is_flag=True, help="The part just taught on the rig is turned over: add to it."
)
@tolerance_option
@label_option
@library_options
@input_options
@json_option
def learn_command(
    name: str | None,
    files: list[Path],
    folder: Path | None,
    run: int | None,
    underside: bool,
    library_path: Path,
    inputs: Inputs,
    as_json: bool,
    **terms: Any,
) -> None:
    """Learn the object NAME from scan FILES or a mesh, or on the rig if no file is given."""
    if underside and (files or folder or run or terms["add"] or terms["replace"]):
        raise click.UsageError("--underside goes with a NAME alone: it teaches on the rig.")
    if bool(folder) == bool(name) or (run and (files or folder)):
        raise click.UsageError("Give a NAME, alone or with FILES or --run; or else --from DIR.")
    if name and Path(name).suffix.lower() in SUFFIXES and Path(name).is_file():
        raise click.UsageError(f"{name} is a file. Give the object's NAME before its files.")
    if not (files or folder) and inputs.has_options:
        raise click.UsageError("The options for reading files need FILES or --from DIR.")
    state: Path = click.get_current_context().params["state"]
    if name and not files and not run:
        if library_path != state / LIBRARY_FILE:
            raise click.UsageError("Give FILES. On the rig, the daemon teaches its own library.")
        learn_on_rig(state, commands.Teach(name=name, underside=underside, **terms), as_json)
        return
    terms["revise"] = folder is not None
    failures = Failures()
    lessons = lessons_in(folder, failures) if folder else {str(name): files}
    teacher, learned = _Teacher(library_path, inputs, terms), []
    with progress_bar("learning") as report:
        for done, (title, paths) in enumerate(lessons.items()):
            report(done, len(lessons))
            with failures.noted():
                source = [_recorded(state, run)] if run else teacher.read(paths)
                if folder and paths[0].parent == folder and not isinstance(source, Mesh):
                    raise InputError(
                        f"{paths[0]} is a scan. Put it in a folder named for its object."
                    )
                if stored := teacher.teach(title, source, part_of(report, done, len(lessons))):
                    learned.append(stored)
    if learned:
        _review(LibraryFile(library_path), learned, teacher.origins, as_json)
        if library_path == default_state() / LIBRARY_FILE:  # real and simulated rigs have their own
            note(f"The library is {library_path}.")
    failures.exit_if_any()


def _recorded(state: Path, run: int) -> list[Scan]:
    from beliefscan.daemon.operations.replay import scans_to_learn

    with closing(Journal(state / JOURNAL_FILE)) as journal:
        return scans_to_learn(journal, run)


@dataclass(frozen=True)
class _Teacher:
    library_path: Path
    inputs: Inputs
    terms: dict[str, Any]  # of each `Lesson`
    origins: dict[bytes, Path] = field(default_factory=dict)  # of the scans read, by fingerprint

    def teach(self, name: str, source: Mesh | Specimens, progress: Progress) -> str | None:
        """The name that the object is stored under; None if the library had all of this."""
        name = clean_name(name)
        lesson = Lesson(LibraryFile(self.library_path, create=True), name, **self.terms)
        if (taught := lesson.learn(source, progress)) is None:
            note(f"{name} was learned from this already. Pass --replace to do it again.")
            return None
        for warning in taught.notes:
            note(f"Warning: {warning}")
        return lesson.name

    def read(self, paths: list[Path]) -> Mesh | Specimens:
        """Scans are of one specimen if they share a table of poses, or else a folder."""
        specimens: dict[Path, list[Scan]] = {}
        for path in paths:
            reading = self.inputs.read(path, warn_of_size=False)
            if reading.is_mesh and len(paths) > 1:
                raise InputError(f"{path} is a mesh. Give one mesh by itself, or only scans.")
            if reading.is_mesh:
                return self.inputs.model(reading, among_others=self.terms["revise"])
            scan = self.inputs.one_object(reading)
            if not len(scan.points):
                raise InputError(f"{path}: the table is empty.")
            check_size(reading, scan.points)
            specimens.setdefault(reading.poses or path.parent, []).append(scan)
            self.origins[scan.fingerprint()] = path
        return list(specimens.values())


def _review(file: LibraryFile, names: list[str], origins: dict[bytes, Path], as_json: bool) -> None:
    """Report on each new object once all are in, since any two may look alike."""
    from beliefscan.compute.recognition import review

    library, entries = up_to_date(file), file.entries()
    for name in names:
        source, scans = file.source(name), entries[name].scans
        warnings = review(library[name], source, library, lambda s: origins.get(s.fingerprint()))
        extent = np.ptp(source.vertices, axis=0).round(1) if isinstance(source, Mesh) else ()
        report_learned(name, scans, warnings, as_json, extent)
