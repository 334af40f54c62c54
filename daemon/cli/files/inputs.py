"""The options that say how to read files, and the scans that come of them."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.isolation import Background, find_table, isolate
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.cli.output import note
from beliefscan.drivers.files import (
    MILLIMETRES_PER,
    SUFFIXES,
    Intrinsics,
    Reading,
    ReadOptions,
    is_plausible,
    read_file,
    read_intrinsics,
)

if TYPE_CHECKING:
    from beliefscan.compute.recognition import Library

Command = Callable[..., None]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

_UNIT_NAMES = {"m": "metres", "mm": "millimetres"}
_NOT_SCANS = (".", "readme", "license", "licence")


class Inputs:
    """Reads the files of one command."""

    def __init__(self, options: ReadOptions, background: Path | None) -> None:
        self.options = options
        self._background_file = background
        self._guessed: set[str] = set()

    def read(self, path: Path) -> Reading:
        reading = read_file(path, self.options)
        if self.options.units not in (None, reading.units):
            note(f"{path} states that it is in {reading.units}, which overrides --units.")
        elif self.options.units and not is_plausible(size := reading.size()):
            note(f"Warning: {path} is {size:.4g} mm across if it is in {reading.units}.")
        return reading

    def objects(self, path: Path, library: "Library | None" = None) -> list[Scan]:
        """A scan of each object in a file. An empty table gives one scan with no points."""
        reading = self.read(path)
        if not self.options.scene:
            return [self.one_object(reading)]
        from beliefscan.daemon.operations.scenes import objects_in

        scan, background = self._scan(reading), self._background
        with naming(path):
            return objects_in(scan, library, background)

    def one_object(self, reading: Reading) -> Scan:
        """The file's scan, cut down to the largest object if it holds a table too."""
        scan, background = self._scan(reading), self._background
        with naming(reading.path):
            if self.options.scene or background:
                return isolate(scan, background)
            _check_shows_solid(scan)
        if reading.contents.camera_frame and find_table(scan):
            note(f"Warning: {reading.path} seems to hold a table. If so, pass --scene.")
        return scan

    def _scan(self, reading: Reading) -> Scan:
        units = reading.units
        if reading.units_from == "size" and units and units not in self._guessed:
            self._guessed.add(units)
            note(f"Reading {reading.path} and its like in {_UNIT_NAMES[units]}; see --units.")
        return reading.scan()

    @functools.cached_property
    def _background(self) -> Background | None:
        if self._background_file is None:
            return None
        reading = read_file(self._background_file, replace(self.options, scene=True))
        return Background(replace(reading, poses=None).scan())


def _check_shows_solid(scan: Scan) -> None:
    from beliefscan.compute.scans.sampling import sample_scan

    if sample_scan(Scan(sample(scan.points, 5000))).is_flat:
        raise InputError("its points lie in one plane. Check that the file holds depth")


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Begin the message of any `InputError` with what it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


class Failures:
    """Lets a command go on past bad files, and fail once it has dealt with the rest."""

    def __init__(self) -> None:
        self._count = 0

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._count += 1
            note(f"Error: {error}")

    def exit_if_any(self) -> None:
        if self._count:
            raise click.exceptions.Exit(2)


def check_is_no_input(target: Path | None, files: list[Path]) -> None:
    if target and target.resolve() in map(Path.resolve, files):
        raise InputError(f"{target} is one of the files to read. Export to another name or folder.")


def files_in(folder: Path) -> list[Path]:
    """The scans and meshes directly in a folder."""
    return [path for path in _listed(folder) if path.suffix.lower() in SUFFIXES and path.is_file()]


def files_under(folder: Path) -> list[Path]:
    """The scans and meshes in a folder and in those directly within it."""
    return [path for part in (folder, *folders_in(folder)) for path in files_in(part)]


def folders_in(folder: Path) -> list[Path]:
    return [path for path in _listed(folder) if path.is_dir()]


def _listed(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.lower().startswith(_NOT_SCANS))


def _expanded(_context: click.Context, _argument: click.Parameter, paths: Any) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        if not (found := files_under(path) if path.is_dir() else [path]):
            raise click.BadParameter(f"{path} holds no files that end in {' '.join(SUFFIXES)}")
        files += found
    return files


def files_argument(*, required: bool = True) -> Callable[[Command], Command]:
    path = click.Path(path_type=Path)
    return click.argument("files", nargs=-1, required=required, type=path, callback=_expanded)


def _numbers(text: str, form: str) -> list[float]:
    numbers = [click.FLOAT(word) for word in text.strip("()[] ").replace(",", " ").split()]
    if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
        raise click.BadParameter(f"{text!r} is not {form}")
    return numbers


def _sensor(text: str) -> tuple[float, ...]:
    return tuple(_numbers(text, "X,Y,Z"))


def _intrinsics(text: str) -> Intrinsics:
    if Path(text).is_file() or text.endswith(".json"):
        return read_intrinsics(Path(text))
    fx, fy, cx, cy = _numbers(text, "FX,FY,CX,CY")
    return Intrinsics(fx, fy, cx, cy)


_OPTIONS = (
    click.option(
        "--units",
        type=click.Choice(list(MILLIMETRES_PER), case_sensitive=False),
        help="Of files that do not state theirs.  [default: m or mm, by size]",
    ),
    click.option(
        "--sensor",
        type=_sensor,
        metavar="X,Y,Z",
        help="The sensor's position, in the file's frame and units.",
    ),
    click.option("--scene", is_flag=True, help="Each file holds a table top, not just an object."),
    click.option("--background", type=FILE, help="A scan of the empty rig, to be taken away."),
    click.option("--poses", type=FILE, help="Each scan's pose.  [default: poses.json beside it]"),
    click.option(
        "--intrinsics",
        type=_intrinsics,
        metavar="FX,FY,CX,CY|FILE",
        help="Of depth images.  [default: NAME.json or intrinsics.json beside them]",
    ),
    click.option("--depth-scale", type=float, metavar="MM", help="Per count of a depth image."),
)


def input_options(command: Command) -> Command:
    """Give a command the options for reading files, as its one parameter `inputs`."""

    @functools.wraps(command)
    def with_inputs(background: Path | None, **given: Any) -> None:
        reading = {field.name: given.pop(field.name) for field in fields(ReadOptions)}
        command(inputs=Inputs(ReadOptions(**reading), background), **given)

    decorated: Command = with_inputs
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
