"""How a rig is wired and built, as its config file states it."""

from typing import Annotated, Literal

import msgspec

from beliefscan.compute.rig import (
    AXES,
    Axis,
    AxisName,
    Envelope,
    Geometry,
    KeepOut,
    RigModel,
    StagePosition,
)
from beliefscan.compute.rig.axes import Finite, NonNegative, Positive, Settings
from beliefscan.compute.scans.sensor_model import USUAL_MAX_SLANT, SensorModel

Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f]+\Z")]
MAX_LATENCY = 0.1
NO_SENSOR = "none"  # the driver of a rig whose scans are all submitted
_LEAST_SLOPE = 0.1  # of a stage that its load can run down


class DeviceSettings(Settings, frozen=True, kw_only=True):
    """A device, and how it is reached.

    Attributes:
        port: A serial port's path, a network address, or a camera's serial number.
        baud: The device's factory rate if left out.
        dtr: Level of the DTR line; some boards stay in reset while it is raised.
        options: Settings of this driver alone.
    """

    driver: Text
    port: Text
    baud: Annotated[int, msgspec.Meta(ge=300, le=4_000_000)] | None = None
    dtr: bool = True
    options: dict[str, bool | int | float | str] = msgspec.field(default_factory=dict)


class ControllerSettings(DeviceSettings, frozen=True, kw_only=True):
    """A motion controller.

    Attributes:
        homing: `in_place` is for stages with no switches: the operator sets them to their marks,
            and homing takes that as the home position.
    """

    homing: Literal["switches", "in_place"] = "switches"
    homing_timeout: Positive = 120.0


class SensorSettings(DeviceSettings, frozen=True, kw_only=True):
    """The range sensor.

    Attributes:
        noise: Standard deviation of a reading in millimetres; the model's usual one if left out.
        smooth_error: Standard deviation of the error that neighbouring readings share. Left out, it
            is estimated from each scan.
        max_slant: Degrees of slant up to which a surface is sure to give readings.
        no_echo_is_clear: Take a ray with no echo as empty space. It may also be a black or shiny
            spot, so a matt backdrop within range is the safer way to get clear rays.
        sweep: Measure rows on the move where the sensor can, instead of stopping for each ray.
        latency: Seconds that a streamed reading takes to reach the PC, beyond the sensor's own.
            A point sensor's sweeps measure it anew; `calibrate` finds a profiler's.
        encoder: Counts per millimetre or degree, of an encoder on the axis that sweeps a profiler.
        repeatability: Millimetres that the part may seem to shift before it counts as moved.
    """

    port: Text = ""
    noise: Positive | None = None
    smooth_error: NonNegative | None = None
    max_slant: Annotated[float, msgspec.Meta(gt=0, le=90)] | None = None
    no_echo_is_clear: bool = False
    sweep: bool = True
    latency: Annotated[float, msgspec.Meta(ge=-MAX_LATENCY, le=MAX_LATENCY)] = 0.0
    encoder: Finite | None = None
    repeatability: Positive = 0.5

    def __post_init__(self) -> None:
        if not self.port and self.driver != NO_SENSOR:
            raise ValueError("missing required field `port`")
        if self.max_slant and self.smooth_error is None:
            raise ValueError("`max_slant` counts only together with `smooth_error`")
        if self.encoder == 0:
            raise ValueError("`encoder` cannot be 0")

    def stated_model(self, noise: float) -> SensorModel | None:
        """How the sensor errs, unless that is left to be estimated from each scan."""
        if self.smooth_error is None:
            return None
        return SensorModel(noise, self.smooth_error, self.max_slant or USUAL_MAX_SLANT)


class AxisSettings(Axis, frozen=True, kw_only=True):
    """An axis and the motor that drives it.

    Attributes:
        channel: The controller's name for the motor: a letter on Grbl, `device.axis` on Zaber.
        scale: Controller units per millimetre or degree; negative if the motor runs backwards.
        home: The axis's position once homed.
        backlash: Travel that the motor loses each time that it reverses.
        self_locking: Its weight cannot move it when the motor is off, as with a worm gear.
    """

    controller: Text
    channel: Text
    scale: Finite = 1.0
    home: Finite = 0.0
    backlash: NonNegative = 0.0
    self_locking: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale == 0:
            raise ValueError("`scale` cannot be 0")
        if self.limits and not self.limits[0] <= self.home <= self.limits[1]:
            raise ValueError("`home` must lie within `limits`")


class Landmark(Settings, frozen=True, kw_only=True):
    """A fixed spot on the rig, and its range from a stage position. Other axes stay put."""

    position: dict[AxisName, Finite]
    range: Positive


class RigSettings(Settings, frozen=True, kw_only=True):
    """A whole rig.

    Attributes:
        loading: Where the stages go for a change of part; other axes stay put.
        confirm_stages: Before each verdict, on the table's top and rim or else by homing.
    """

    sensor: SensorSettings
    controllers: dict[str, ControllerSettings]
    axes: dict[AxisName, AxisSettings]
    geometry: Geometry
    envelope: Envelope
    keep_out: tuple[KeepOut, ...] = ()
    landmarks: tuple[Landmark, ...] = ()
    confirm_stages: bool = True
    loading: dict[AxisName, Finite] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, axis in self.axes.items():
            if axis.controller not in self.controllers:
                raise ValueError(f"axes.{name}: there is no [controllers.{axis.controller}]")
            if name in ("x", "y") and axis.limits is None:
                raise ValueError(f"axes.{name} needs `limits = [lowest, highest]`")
        motors = {(axis.controller, axis.channel.upper()) for axis in self.axes.values()}
        if len(motors) < len(self.axes):
            raise ValueError("two axes share one `controller` and `channel`")
        if unused := self.controllers.keys() - {controller for controller, _ in motors}:
            raise ValueError(f"no axis uses controllers.{min(unused)}")
        ports = {device.port for device in (self.sensor, *self.controllers.values())}
        if len(ports) <= len(self.controllers):
            raise ValueError("two devices share one `port`")
        if self.landmarks and self.sensor.driver == NO_SENSOR:
            raise ValueError("`landmarks` need a sensor to measure them")
        model = self.model()
        marks = {
            f"landmarks[{at}].position": mark.position for at, mark in enumerate(self.landmarks)
        }
        for key, place in ({"loading": self.loading} | marks).items():
            for name, position in place.items():
                low, high = model.limits[:, AXES.index(name)]
                if not low <= position <= high:
                    raise ValueError(f"{key}.{name} must lie within the limits of axes.{name}")

    @property
    def home(self) -> StagePosition:
        model = self.model()
        return StagePosition(**{n: axis.home for n, axis in self.axes.items() if model.can_move(n)})

    def bears_load(self, name: AxisName) -> bool:
        """Whether the axis would sink with its motor off."""
        along_x, along_y, _ = self.geometry.sensor_basis()
        slope = {"turn": 0.0, "tilt": 1.0, "x": along_x[2], "y": along_y[2]}[name]
        return bool(abs(slope) > _LEAST_SLOPE) and not self.axes[name].self_locking

    def model(self) -> RigModel:
        return RigModel(self.geometry, self.axes, self.envelope, self.keep_out)
