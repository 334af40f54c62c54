"""What a driver must do to be a stage controller, a range sensor, a profiler or a camera.

Constructing a driver opens nothing. Failures are `DeviceError`s. Only `halt` may be called from a
second thread.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.compute.errors import InputError
from beliefscan.compute.rig.profiles import fan_across, fan_ranges
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.link import Link
from beliefscan.drivers.links.serial_link import SerialLink
from beliefscan.drivers.settings import ControllerSettings, DeviceSettings, SensorSettings

_PROFILE_TIMEOUT = 2.0
_PROFILE_POLL = 0.005
_STALE_PROFILES = 2  # may have been exposed before they were asked for


class Device(ABC):
    """What stages and sensors have in common: a link, a handshake and a halt.

    Attributes:
        identity: Model and version, once connected.
        advice: Things that work but should be mended, as sentences.
    """

    factory_baud: ClassVar[int]
    parity: ClassVar[str] = "N"

    def __init__(self, name: str, settings: DeviceSettings, clock: Clock) -> None:
        self.link = self.make_link(name, settings, clock)
        self.identity = ""
        self.advice: list[str] = []

    def make_link(self, name: str, settings: DeviceSettings, clock: Clock) -> Link:
        """A serial one, unless a driver gives a `NetworkLink` or a `LibraryLink`."""
        return SerialLink(name, settings, clock, self.factory_baud, self.parity)

    def connect(self) -> None:
        """Open the port and handshake. The port is left closed if that fails."""
        self.advice = []
        self.link.open()
        try:
            self.handshake()
        except BaseException:
            self.disconnect()
            raise

    def disconnect(self) -> None:
        self.link.close()

    @abstractmethod
    def handshake(self) -> None:
        """From any state: stop the device, identify it, and set every mode that is relied on."""

    @abstractmethod
    def halt(self) -> None:
        """Stop motion or the laser through `link.interrupt`, waiting for nothing.

        It may be called several times, from several threads, before `recover`.
        """

    @abstractmethod
    def recover(self) -> None:
        """After `halt`: confirm that it took effect, and get ready for new commands."""


@dataclass(frozen=True)
class Drive:
    """What is asked of one motor, in its controller's units and seconds.

    Attributes:
        bears_load: The axis would sink if the motor let go.
        needs_home: False for a turntable that is as safe at one angle as at any other.
        travel: The lowest and highest position from home; None for a turntable without end.
        lap: One whole turn of a rotary axis; 0 for a linear one.
    """

    speed: float
    acceleration: float
    bears_load: bool = False
    needs_home: bool = True
    travel: tuple[float, float] | None = None
    lap: float = 0.0


@dataclass(frozen=True)
class Report:
    moving: bool
    positions: dict[str, float]


class Stage(Device):
    """A motion controller. It works in its own units, on the channels named in `drives`.

    Every method raises if the controller may have lost its position.
    """

    homes_channels_singly: ClassVar[bool] = True

    def __init__(
        self, name: str, settings: ControllerSettings, clock: Clock, drives: Mapping[str, Drive]
    ) -> None:
        super().__init__(name, settings, clock)
        self.settings = settings
        self.drives = drives

    @abstractmethod
    def home(self) -> None:
        """Home as `settings.homing` says, and return at rest."""

    @abstractmethod
    def start_move(self, targets: Mapping[str, float], speeds: Mapping[str, float]) -> None:
        """Set off toward absolute positions, each channel at no more than its speed."""

    @abstractmethod
    def finish_move(self, timeout: float) -> Report:
        """Wait until the move ends or the time runs out, and report."""

    @abstractmethod
    def report(self) -> Report:
        """Ask where the motors are; also while they move."""

    def report_promptly(self, channel: str) -> Report:
        """A report in which this channel's position is as of the moment of asking."""
        return self.report()

    @abstractmethod
    def step(self, channel: str) -> float:
        """How far a reported position may be from its target."""


class RangeSensor(Device):
    """Any sensor; by itself, a point sensor or a line scanner. Connecting leaves the laser off.

    Ranges are millimetres: inf where the sensor knows that nothing is in range, and NaN where it
    has no reading. `handshake` sets the attributes.

    Attributes:
        near: Shortest range; `far` is the longest.
        noise: Standard deviation that is usual for the model.
        fan: (B,) angles of a line scanner's beams in degrees, or the (B, 3) directions of a
            camera's; None for a point sensor.
    """

    near: float
    far: float
    noise: float
    fan: Floats | None = None

    def __init__(self, name: str, settings: SensorSettings, clock: Clock) -> None:
        super().__init__(name, settings, clock)
        self.settings = settings
        self.no_echo = float("inf" if settings.no_echo_is_clear else "nan")

    @abstractmethod
    def switch_laser(self, on: bool) -> None:
        """Return once the sensor has confirmed it."""

    def check_modes(self) -> None:
        """Raise if the sensor has restarted, and so forgotten what `handshake` set."""

    @abstractmethod
    def read(self) -> Floats:
        """(R, B) ranges: an odd number of readings of each beam, all taken after this call."""


class StreamingSensor(RangeSensor):
    """A point sensor that can report at a steady rate, and so measure on the move.

    Attributes:
        period: Seconds between readings.
        delay: Least seconds from taking a reading to its arrival.
    """

    period: float
    delay: float

    @abstractmethod
    def start_stream(self) -> None: ...

    @abstractmethod
    def read_stream(self) -> tuple[Ints, Floats]:
        """Without waiting: the new readings' serial numbers, which skip lost ones, and ranges."""

    @abstractmethod
    def stop_stream(self) -> None: ...


class ViewSensor(RangeSensor):
    """One that takes a whole side of a part at a time, and aims no single ray."""

    def __init__(self, name: str, settings: SensorSettings, clock: Clock) -> None:
        if settings.no_echo_is_clear:
            raise InputError(
                f"{name}.no_echo_is_clear: {settings.driver} gives no echo in its shadows either. "
                "Remove the key, and stand a matt backdrop within range."
            )
        super().__init__(name, settings, clock)

    def halt(self) -> None:
        """Ends any wait, whereupon `recover` is called. Do better if the device allows."""
        self.link.interrupt()

    def recover(self) -> None:
        self.switch_laser(False)


class Profile(NamedTuple):
    """What a line profiler measured at one instant.

    Attributes:
        time: Seconds on the sensor's own clock.
        points: (K, 2) millimetres along the line, and from the laser's window along the middle
            beam. Points with no reading are NaN, or left out.
        encoder: The count of an encoder that is wired to the sensor.
    """

    time: float
    points: Floats
    encoder: int = 0


class ProfileSensor(ViewSensor):
    """A laser line profiler that runs freely at a steady rate.

    Attributes:
        width: The line's length at `far`. That and `near` count along the middle beam.
    """

    width: float

    def connect(self) -> None:
        super().connect()
        self.fan = fan_across(self.width, self.far)

    @abstractmethod
    def start_stream(self) -> None:
        """With the laser on: begin to gather profiles, and forget any earlier ones."""

    @abstractmethod
    def read_stream(self) -> list[Profile]:
        """Without waiting: the profiles that have arrived since the last call."""

    def stop_stream(self) -> None:
        """Nothing more will be read until `start_stream`."""

    def await_profiles(self, count: int) -> list[Profile]:
        """At least so many from the stream."""
        profiles: list[Profile] = []
        deadline = self.link.clock.now() + _PROFILE_TIMEOUT
        while True:
            is_late = self.link.clock.now() > deadline
            profiles += self.read_stream()
            if len(profiles) >= count:
                return profiles
            if is_late:
                raise self.link.silent("a request for profiles (it must send them on a timer)")
            self.link.sleep(_PROFILE_POLL)

    def read(self) -> Floats:
        assert self.fan is not None
        self.start_stream()
        profiles = self.await_profiles(_STALE_PROFILES + 3)[-3:]
        self.stop_stream()
        return fan_ranges([profile.points for profile in profiles], self.fan)


class Camera(ViewSensor):
    """A 3D camera. Its frame has x to the picture's right, y down and z forward.

    Attributes:
        pixels: (H, W, 3) the point of each pixel's ray at z = 1. `near` and `far` count along z.
    """

    pixels: Floats

    def connect(self) -> None:
        super().connect()
        self._lengths = np.linalg.norm(self.pixels, axis=2).ravel()
        self.fan = self.pixels.reshape(-1, 3) / self._lengths[:, None]

    @abstractmethod
    def capture(self) -> Floats:
        """(R, H, W) an odd number of depth images, taken after this call: z, or else NaN."""

    def read(self) -> Floats:
        images = self.capture()
        return np.asarray(images.reshape(len(images), -1) * self._lengths)
