"""How commands name a library and load it, and the options that describe an object in it."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.files.paths import FILE, Command
from beliefscan.daemon.cli.options import state_option
from beliefscan.daemon.cli.output import counted, note, progress_bar
from beliefscan.daemon.storage.folder import LIBRARY_FILE
from beliefscan.daemon.storage.library import LibraryFile

if TYPE_CHECKING:
    from beliefscan.compute.recognition import Library

_NAMED = "beliefscan.library"


tolerance_option = click.option(
    "--tolerance",
    type=click.FloatRange(0, min_open=True),
    metavar="MM",
    help="How far good parts may differ in size.",
)
label_option = click.option("--label", metavar="TEXT", help="A category that objects may share.")


def library_options(command: Command) -> Command:
    """Give a command --library and --state, as its one parameter `library_path`."""

    @click.option("--library", type=FILE, help="The library file.  [default: the daemon's]")
    @state_option
    @functools.wraps(command)
    def with_library(library: Path | None, state: Path, **given: Any) -> None:
        context = click.get_current_context()
        named_here = library or context.get_parameter_source("state") != ParameterSource.DEFAULT
        # `library --library FILE remove NAME` names it before the subcommand.
        if named_here or _NAMED not in context.meta:
            context.meta[_NAMED] = library or state / LIBRARY_FILE
        command(library_path=context.meta[_NAMED], **given)

    return with_library


def up_to_date(file: LibraryFile) -> Library:
    """Load a library, telling the user if it must first be rebuilt."""
    if not (outdated := file.outdated()):
        return file.load()
    note(f"Rebuilding {counted(len(outdated), 'object')} that an older release learned.")
    with progress_bar("rebuilding the library") as report:
        library = file.load(report)
    if file.unsaved:
        note(f"Warning: the new models are not saved, and will be made again. {file.unsaved}")
    return library


def loaded(path: Path) -> Library:
    library = up_to_date(LibraryFile(path))
    if not library.names:
        raise InputError(f"{path} holds no objects. Teach it one with `beliefscan learn`.")
    return library
