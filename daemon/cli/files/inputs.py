"""The options that say how to read files, and the scans that come of them."""

import functools
import math
import re
from dataclasses import fields, replace
from itertools import compress
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.isolation import Background, find_table, isolate, split_scene
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.daemon.cli.files.failures import naming
from beliefscan.daemon.cli.files.paths import FILE, Command
from beliefscan.daemon.cli.output import note
from beliefscan.drivers.files import (
    MILLIMETRES_PER,
    Intrinsics,
    Reading,
    ReadOptions,
    is_plausible,
    likely_units,
    read_file,
    span,
)
from beliefscan.protocol.commands import SensorErrors

_KIND_NAMES = {
    "points": "a cloud of points",
    "depth image": "a depth image",
    "height map": "a height map",
    "meshed scan": "a scan with faces",
    "mesh": "a model of a whole part",
}
_APPLIES_TO = {
    "sensor": _KIND_NAMES.keys() - {"mesh"},
    "intrinsics": {"depth image"},
    "depth_scale": {"depth image", "height map"},
    "pitch": {"height map"},
}
_WHOLE_VIEWS = ("height map", "meshed scan")
_UNIT_NAMES = {"m": "metres", "mm": "millimetres"}


class Inputs:
    """Reads the files of one command. Unless a sensor model is stated, `state`'s is taken."""

    def __init__(
        self,
        options: ReadOptions,
        background: Path | None,
        stated_sensor: SensorModel | None = None,
        state: Path | None = None,
    ) -> None:
        self.options, self.stated_sensor, self._state = options, stated_sensor, state
        self._background_file = background
        self._said: set[object] = set()
        self.with_guessed_sensor: set[Path] = set()

    def read(self, path: Path, *, warn_of_size: bool = True) -> Reading:
        """Read a file, and say what was assumed or left out, and which options do not apply."""
        reading = read_file(path, self.options)
        kind = reading.contents.kind
        for remark in reading.contents.remarks:
            self._note_once(remark, f"{path}: {remark}.")
        for option, kinds in _APPLIES_TO.items():
            if getattr(self.options, option) is not None and kind not in kinds:
                self._note_unused(option, reading)
        if self.options.units not in (None, reading.units):
            self._note_once(path, f"{path} is in {reading.units}, which overrides --units.")
        if warn_of_size and reading.units and not is_plausible(reading.size()):
            self._note_once((path, "size"), f"Warning: {_doubt_of_size(reading, reading.size())}")
        return reading

    def _note_unused(self, option: str, reading: Reading) -> None:
        kind, flag = reading.contents.kind, option.replace("_", "-")
        text = f"--{flag} does not apply to {reading.path} and its like: it is {_KIND_NAMES[kind]}."
        self._note_once((option, kind), text)

    def _note_once(self, subject: object, text: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            note(text)

    def objects(self, path: Path) -> list[Scan]:
        """A scan of each object in a file, by shape alone. An empty table gives an empty one."""
        if not self.options.scene:
            return [self.one_object(self.read(path))]
        scan, background = self.scene(path), self.background
        with naming(path):
            return [one.scan for one in split_scene(scan, background)] or [
                scan.select(np.arange(0))
            ]

    def scene(self, path: Path) -> Scan:
        """All that a file holds."""
        return self._scan(self.read(path))

    def one_object(self, reading: Reading) -> Scan:
        """The file's scan, cut down to the largest object if it holds a table too."""
        scan, background = self._scan(reading), self.background
        with naming(reading.path):
            if self.removes_table:
                return isolate(scan, background)
            _check_shows_solid(scan)
        is_whole_view = reading.contents.camera_frame or reading.contents.kind in _WHOLE_VIEWS
        if is_whole_view and find_table(scan):
            note(f"Warning: {reading.path} seems to hold a table. If so, pass --scene.")
        return scan

    def model(self, reading: Reading, *, among_others: bool) -> Mesh:
        """The mesh to learn from. Options for scans are refused, unless it is among others."""
        mesh = reading.mesh()
        if self.removes_table and not among_others:
            raise InputError(
                f"{reading.path} is a closed model, from which no table can be taken away. "
                "Cut the part out in a mesh editor, or leave out --scene and --background."
            )
        given = (self.options.scene, self._background_file, self.options.poses)
        for option in compress(("scene", "background", "poses"), given):
            self._note_unused(option, reading)
        check_size(reading, mesh.vertices)
        return mesh

    def _scan(self, reading: Reading) -> Scan:
        if reading.units_from == "size" and (units := reading.units):
            text = f"Reading {reading.path} and its like in {_UNIT_NAMES[units]}; see --units."
            self._note_once(units, text)
        scan = reading.scan()
        if scan.origin is not None and reading.contents.sensor is None:
            self.with_guessed_sensor.add(reading.path)
        return replace(scan, sensor=self.stated_sensor or self._stored_sensor)

    @functools.cached_property
    def _stored_sensor(self) -> SensorModel | None:
        if self._state is None:
            return None
        from beliefscan.daemon.operations.sensor_file import stored_sensor

        if sensor := stored_sensor(self._state):
            note(f"Taking the stored sensor model: {sensor_text(sensor)}.")
        return sensor

    @property
    def has_options(self) -> bool:
        return self.options != ReadOptions() or bool(self._background_file or self.stated_sensor)

    @property
    def removes_table(self) -> bool:
        return self.options.scene or self._background_file is not None

    @functools.cached_property
    def background(self) -> Background | None:
        if self._background_file is None:
            return None
        reading = read_file(self._background_file, replace(self.options, scene=True))
        return Background(replace(reading, poses=None).scan())


def check_size(reading: Reading, points: Floats) -> None:
    """Refuse to learn from a file whose object, as (N, 3) millimetres, has no plausible size."""
    if not is_plausible(size := span(points)):
        raise InputError(_doubt_of_size(reading, size))


def _doubt_of_size(reading: Reading, millimetres: float) -> str:
    """Says that a size is implausible, and what would mend it."""
    size = f"{millimetres / 1000:.3g} m" if millimetres >= 1000 else f"{millimetres:.3g} mm"
    doubt = f"{reading.path} is {size} across"
    if reading.contents.kind in ("depth image", "height map"):
        return f"{doubt}. Check --depth-scale, --units and the intrinsics or the pitch."
    likely = likely_units(millimetres / reading.scale())
    if not likely:
        return f"{doubt}. Check how it was exported."
    if reading.units_from == "file" and reading.path.suffix.lower() not in (".glb", ".gltf"):
        return f"{doubt} by the units that it states. Its numbers are probably {likely[0]}."
    return f"{doubt} if it is in {reading.units}. It probably needs --units {likely[0]}."


def _check_shows_solid(scan: Scan) -> None:
    from beliefscan.compute.scans.sampling import check_faces_sensor, sample_scan

    check_faces_sensor(scan)
    if sample_scan(Scan(sample(scan.points, 5000))).is_flat:
        raise InputError("its points lie in one plane. Check that the file holds depth")


def numbers_in(text: str, form: str) -> list[float]:
    numbers = [click.FLOAT(word) for word in text.strip("()[] ").replace(",", " ").split()]
    if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
        raise click.BadParameter(f"{text!r} is not {form}")
    return numbers


def _sensor(text: str) -> tuple[float, ...]:
    return tuple(numbers_in(text, "X,Y,Z"))


def _pitch(text: str) -> tuple[float, float]:
    steps = numbers_in(text, "DX,DY" if "," in text else "MM")
    if re.fullmatch(r"0,\d+", text):
        raise click.BadParameter(f"write {text} with a decimal point")
    if not all(steps):
        raise click.BadParameter("it must not be zero")
    return steps[0], steps[-1]


def _sensor_model(text: str) -> SensorModel:
    from beliefscan.daemon.operations.sensor_file import read_sensor, sensor_of

    if Path(text).is_file() or text.endswith(".toml"):
        return read_sensor(Path(text))
    try:
        numbers = [float(word) for word in text.split(",")]
        names = SensorErrors.__struct_fields__[: max(len(numbers), 2)]
        return sensor_of(msgspec.convert(dict(zip(names, numbers, strict=True)), SensorErrors))
    except ValueError:
        raise click.BadParameter(
            "give a file, or NOISE,SMOOTH in mm, and perhaps a slant of up to 90 degrees"
        ) from None


def sensor_text(sensor: SensorModel) -> str:
    return (
        f"noise {sensor.noise:.3g} mm, smooth error {sensor.smooth_error:.3g} mm, "
        f"readings up to a slant of {sensor.max_slant:.0f} degrees"
    )


def _intrinsics(text: str) -> Intrinsics | Path:
    if Path(text).is_file() or text.endswith(".json"):
        return Path(text)
    fx, fy, cx, cy = numbers_in(text, "FX,FY,CX,CY")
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
    click.option(
        "--sensor-model",
        type=_sensor_model,
        metavar="NOISE,SMOOTH[,SLANT]|FILE",
        help="How the sensor errs.  [default: the state folder's, or else estimated]",
    ),
    click.option(
        "--scene", is_flag=True, help="Each file holds a whole scene, not just an object."
    ),
    click.option("--background", type=FILE, help="A scan of the empty rig, to be taken away."),
    click.option("--poses", type=FILE, help="Each scan's pose.  [default: poses.json beside it]"),
    click.option(
        "--intrinsics",
        type=_intrinsics,
        metavar="FX,FY,CX,CY|FILE",
        help="Of depth images.  [default: NAME.json or intrinsics.json beside them]",
    ),
    click.option(
        "--pitch",
        type=_pitch,
        metavar="MM|DX,DY",
        help="Between the cells of height maps that have no axes, in mm.",
    ),
    click.option(
        "--depth-scale", type=float, metavar="MM", help="Per count of a depth image or height map."
    ),
)


def input_options(command: Command) -> Command:
    """Give a command the options for reading files, as its one parameter `inputs`."""

    @functools.wraps(command)
    def with_inputs(
        background: Path | None, sensor_model: SensorModel | None, **given: Any
    ) -> None:
        reading = {field.name: given.pop(field.name) for field in fields(ReadOptions)}
        # A library that is named may have nothing to do with the state folder's rig.
        asked = click.get_current_context().params
        state = None if asked.get("library") or asked.get("key") else asked.get("state")
        command(inputs=Inputs(ReadOptions(**reading), background, sensor_model, state), **given)

    decorated: Command = with_inputs
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
