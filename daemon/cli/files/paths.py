"""The files that a command is given, by name or by folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from beliefscan.compute.errors import InputError
from beliefscan.daemon.cli.output import note
from beliefscan.drivers.files import (
    SUFFIXES,
)

Command = Callable[..., None]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

_COMPANIONS = (".json", ".conf", ".mtl", ".bin", ".db", ".db-journal")
_NOT_SCANS = (".", "readme", "license", "licence")


def check_is_no_input(target: Path | None, files: list[Path]) -> None:
    if target and target.resolve() in map(Path.resolve, files):
        raise InputError(f"{target} is one of the files to read. Export to another name or folder.")


def files_in(folder: Path) -> list[Path]:
    """The scans and meshes directly in a folder."""
    return [path for path in _listed(folder) if path.suffix.lower() in SUFFIXES and path.is_file()]


def files_under(folder: Path) -> list[Path]:
    """The scans and meshes in a folder and in those directly within it."""
    return [path for part in (folder, *folders_in(folder)) for path in files_in(part)]


def unread_under(folder: Path) -> list[Path]:
    """The files that `files_under` leaves out, but for those that go with scans and meshes."""
    listed = (path for part in (folder, *folders_in(folder)) for path in _listed(part))
    known = (*SUFFIXES, *_COMPANIONS)
    return [path for path in listed if path.suffix.lower() not in known and path.is_file()]


def folders_in(folder: Path) -> list[Path]:
    return [path for path in _listed(folder) if path.is_dir()]


def _listed(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.lower().startswith(_NOT_SCANS))


def _expanded(_context: click.Context, _argument: click.Parameter, paths: Any) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        if not (found := files_under(path) if path.is_dir() else [path]):
            raise click.BadParameter(f"{path} holds no files that end in {' '.join(SUFFIXES)}")
        if path.is_dir() and (unread := unread_under(path)):
            more = f" and {len(unread) - 1:,} more" * bool(unread[1:])
            note(f"Skipping {unread[0]}{more}: such files are not read.")
        files += found
    return files


def files_argument(*, required: bool = True) -> Callable[[Command], Command]:
    path = click.Path(path_type=Path)
    return click.argument("files", nargs=-1, required=required, type=path, callback=_expanded)
