"""`beliefscan init`."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from importlib.resources import files
from itertools import product
from pathlib import Path

import click

from beliefscan.compute.errors import InputError
from beliefscan.compute.rig import AXES, UNITS, AxisName
from beliefscan.daemon.cli.hardware import LOCAL_CONFIG
from beliefscan.daemon.cli.output import say
from beliefscan.daemon.config import load_config
from beliefscan.drivers.links.serial_link import serial_ports
from beliefscan.drivers.registry import SENSORS, STAGES, installed_drivers
from beliefscan.drivers.rig.checkup import level_beam
from beliefscan.drivers.settings import NO_SENSOR

_NO_PORT = "/dev/serial/by-id/"
_WHOLE_VIEWS = {"gocator": "turn,y", "realsense": "turn", NO_SENSOR: "turn"}  # their usual axes
_GRBL_CHANNELS: dict[AxisName, str] = {"x": "X", "y": "Y", "turn": "Z", "tilt": "A"}
_DEVICES = """
# docs/first-rig.md goes through the tables below. Correct each line that is marked SET;
# where its value is right already, delete the mark.

[hardware.sensor]
driver = {sensor}
{sensor_lines}
[hardware.controllers.main]
driver = {stages}
port = {stage_port}
homing = "switches"  # or "in_place" for stages that are set to their marks by hand
"""
_AXIS = """
[hardware.axes.{name}]  # {unit}
controller = "main"
channel = "{channel}"
scale = 1.0  # {scale_note}; negative if it runs backwards
home = {home}  # {home_mark}the position once homed
{limits}
speed = 8.0  # a second
acceleration = 10.0
"""
_GOCATOR = """
[hardware.sensor.options]  # millimetres, from the data sheet
clearance = 190.0  # SET: the clearance distance
range = 210.0  # SET: the measurement range
width = 194.0  # SET: the field of view at its widest
"""
_SPOT = """\
sensor = [0.0, -150.0, 0.0]  # SET: the sensor's face at x = y = 0; `calibrate` refines it
beam = [0.0, 1.0, 0.0]"""
_RAISED = """\
sensor = [0.0, -240.0, {height}]  # SET: the laser's window, or the lens; `calibrate` refines it
beam = [0.0, 240.0, -170.0]  # SET: from there toward the part
right = {right}  # SET: along the laser's line, or the picture's rows"""
_SPACE = """
# From the centre of the table top: x to the sensor's right, y away from the sensor, z up.
[hardware.geometry]
{mounting}
tilt_pivot = [0.0, 0.0, 0.0]

[hardware.envelope]  # a cylinder on the table that holds any part
radius = 40.0  # SET
height = 70.0  # SET
"""


@click.command("init")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path), default=LOCAL_CONFIG)
@click.option(
    "--sensor",
    type=click.Choice([name for name in installed_drivers(SENSORS) if name != "camera"]),
    default="optoncdt",
    help="With `none`, your own program submits a camera's scans.",
)
@click.option("--stages", type=click.Choice(list(installed_drivers(STAGES))), default="grbl")
@click.option("--axes", help="Any of turn, tilt, x and y.  [default: those that the sensor needs]")
@click.option("--sensor-port", metavar="PORT", help="A serial port, an address or a serial number.")
@click.option("--stage-port", metavar="PORT")
def init_command(
    path: Path,
    sensor: str,
    stages: str,
    axes: str | None,
    sensor_port: str | None,
    stage_port: str | None,
) -> None:
    """Write a starting config, or add a rig to a config that has none."""
    axes = _WHOLE_VIEWS.get(sensor, "turn,x,y") if axes is None else axes
    names = set(axes.lower().replace(",", " ").split())
    if not names or names - set(AXES):
        raise InputError(f"--axes takes any of {', '.join(AXES)}, not {axes!r}.")
    if path.exists() and load_config(path).hardware is not None:
        raise InputError(f"{path} describes a rig already. Edit it, or name another file.")
    example = files("beliefscan.systemd").joinpath("beliefscan.toml").read_text()
    text = "" if path.exists() else example[example.index("\nname =") + 1 :]
    text += _DEVICES.format(
        sensor=_quoted(sensor),
        stages=_quoted(stages),
        sensor_lines=_sensor_lines(sensor, sensor_port),
        stage_port=_port(stage_port, "CONTROLLER"),
    )
    text += _axis_tables([name for name in AXES if name in names], stages)
    text += _SPACE.format(mounting=_mounting(sensor, names))
    with path.open("a", encoding="utf-8") as file:
        file.write(text)
    say(f"Wrote {path}. Fill in the lines marked SET, then: beliefscan doctor --config {path}")
    if (written := load_config(path).hardware) and (advice := level_beam(written.model())):
        say(f"Mind its example geometry. {advice}")
    if not (sensor_port and stage_port):
        for port, description in serial_ports().items():
            say(f"Found the port {port} ({description})")


def unedited_lines(config: str) -> list[str]:
    """The lines of a config that are marked SET and still hold an example, as `table.key`."""
    # Whatever is not Grbl gets the same examples as Zaber.
    example = _axis_tables(AXES, "grbl" if '"grbl"' in config else "zaber")
    for sensor, axes in product(("optoncdt", "gocator"), ({"y"}, {"turn"})):
        lines, port = _sensor_lines(sensor, None), _port(None, "CONTROLLER")
        example += _DEVICES.format(sensor="", stages="", sensor_lines=lines, stage_port=port)
        example += _SPACE.format(mounting=_mounting(sensor, axes))
    examples = set(_marked_lines(example))
    return [key for key, value in _marked_lines(config) if (key, value) in examples]


def _marked_lines(config: str) -> Iterator[tuple[str, str]]:
    table = ""
    for line in config.splitlines():
        if heading := re.match(r"\s*\[(?:hardware\.)?([^]]+)\]", line):
            table = heading[1]
        elif marked := re.match(r"\s*(\w+)\s*=([^#]+)#\s*SET\b", line):
            yield f"{table}.{marked[1]}", "".join(marked[2].split())


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _port(given: str | None, role: str) -> str:
    return _quoted(given) if given else f'"{_NO_PORT}{role}"  # SET'


def _sensor_lines(sensor: str, port: str | None) -> str:
    if sensor == "gocator":
        address = _quoted(port) if port else '"ADDRESS"  # SET: its IP address'
        return f"port = {address}\n{_GOCATOR}"
    if sensor == "realsense":
        return f"port = {_quoted(port or 'any')}  # or its serial number\n"
    return "" if sensor == NO_SENSOR else f"port = {_port(port, 'SENSOR')}\n"


def _mounting(sensor: str, axes: Collection[str]) -> str:
    if sensor not in _WHOLE_VIEWS:
        return _SPOT
    is_upright = sensor == "gocator" and "y" not in axes
    right = [0.0, 0.0, 1.0] if is_upright else [1.0, 0.0, 0.0]
    return _RAISED.format(height=165.0 if "y" in axes else 205.0, right=right)


def _axis_tables(names: Sequence[AxisName], driver: str) -> str:
    # Unless set otherwise, Grbl homes to the top of its travel, and Zaber to the bottom.
    is_grbl = driver == "grbl"
    travels = {"x": [-50.0, 50.0], "y": [0.0, 75.0]}
    limits = {name: f"limits = {travel}  # SET" for name, travel in travels.items()} | {
        "turn": "# limits = [-180.0, 180.0]  # for a table that cannot turn without end",
        "tilt": "# limits = [0.0, 45.0]  # SET: until then this axis is never moved",
    }
    return "".join(
        _AXIS.format(
            name=name,
            unit=UNITS[name],
            channel=_GRBL_CHANNELS[name] if is_grbl else number,
            scale_note="controller units per unit" if is_grbl else "SET: microsteps per unit",
            home=travels[name][is_grbl] if name in travels else 0.0,
            home_mark="" if name == "turn" else "SET: ",
            limits=limits[name],
        )
        for number, name in enumerate(names, start=1)
    )
