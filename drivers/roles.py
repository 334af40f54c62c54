"""What a driver must do to be a stage controller or a range sensor.

Constructing a driver opens nothing. Failures are `DeviceError`s. Only `halt` may be called from a
second thread.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from beliefscan.compute.arrays import Floats, Ints
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.serial_link import Link
from beliefscan.drivers.settings import ControllerSettings, DeviceSettings, SensorSettings


class Device(ABC):
    """Attributes:
    identity: Model and version, once connected.
    advice: Things that work but should be mended, as sentences.
    """

    factory_baud: ClassVar[int]
    parity: ClassVar[str] = "N"

    def __init__(self, name: str, settings: DeviceSettings, clock: Clock) -> None:
        self.link = Link(name, settings, clock, self.factory_baud, self.parity)
        self.identity = ""
        self.advice: list[str] = []

    def connect(self) -> None:
        """Open the port and handshake. The port is left closed if that fails."""
        self.advice = []
        self.link.open()
        try:
            self.handshake()
        except BaseException:
            self.link.close()
            raise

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
    """A point sensor or a line scanner. Connecting leaves the laser off.

    Ranges are millimetres: inf where the sensor knows that nothing is in range, and NaN where it
    has no reading. `handshake` sets the attributes.

    Attributes:
        near: Shortest range; `far` is the longest.
        noise: Standard deviation that is usual for the model.
        fan: (B,) angles of a line scanner's beams in degrees; None for a point sensor.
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
