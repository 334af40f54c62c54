"""LMI Gocator line profilers. The laser is lit while the sensor runs, and only then."""

from typing import Annotated

import msgspec

from beliefscan.compute.errors import InputError
from beliefscan.compute.rig.axes import Positive, Settings
from beliefscan.drivers.faults import Fault
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.link import MAX_REPLY, Link
from beliefscan.drivers.links.network_link import NetworkLink
from beliefscan.drivers.roles import Profile, ProfileSensor
from beliefscan.drivers.sensors import gocator_wire as wire
from beliefscan.drivers.settings import DeviceSettings, SensorSettings

_REPLY_TIMEOUT = 3.0
_SWITCHING_TIMEOUT = 15.0  # what LMI's SDK allows a start or a stop
_MOST_READS = 256
_NOISE_PER_RANGE = 2.5e-4


class GocatorOptions(Settings, frozen=True, kw_only=True):
    """From the model's data sheet, in millimetres. The protocol's profiles do not say.

    Attributes:
        clearance: The clearance distance, from the laser's window to the start of the range.
        range: The measurement range.
        width: The field of view at the end of the range.
    """

    clearance: Positive
    range: Positive
    width: Positive
    data_port: Annotated[int, msgspec.Meta(gt=0, lt=2**16)] = wire.DATA_PORT

    @classmethod
    def of(cls, settings: SensorSettings) -> "GocatorOptions":
        try:
            return msgspec.convert(settings.options, cls)
        except msgspec.ValidationError as error:
            raise InputError(
                f"sensor.options: {error}. A Gocator needs `clearance`, `range` and `width`, in "
                "millimetres, from its data sheet."
            ) from None


class Gocator(ProfileSensor):
    link: NetworkLink

    def __init__(self, name: str, settings: SensorSettings, clock: Clock) -> None:
        super().__init__(name, settings, clock)
        options = GocatorOptions.of(settings)
        self.near, self.far = options.clearance, options.clearance + options.range
        self.width, self.noise = options.width, _NOISE_PER_RANGE * options.range
        self._data = NetworkLink(name, settings.port.partition(":")[0], clock, options.data_port)
        self._unfinished = b""
        # One entry for each command that is not yet answered. `halt` adds to it from any thread.
        self._unanswered: list[int] = []

    def make_link(self, name: str, settings: DeviceSettings, clock: Clock) -> Link:
        return NetworkLink(name, settings.port, clock, wire.CONTROL_PORT)

    def handshake(self) -> None:
        self._unanswered.clear()
        self.recover()
        self.identity = self.link.parse(wire.parse_identity, self._ask(wire.SYSTEM_INFO))
        self.check_modes()
        if self._states().starts_itself:
            self.advice.append(
                "It lights its laser at power-on: turn off `Automatically start sensor` on its "
                "web page."
            )

    def disconnect(self) -> None:
        self.stop_stream()
        super().disconnect()

    def halt(self) -> None:
        self._unanswered.append(wire.STOP)
        self.link.interrupt(wire.encode(wire.STOP))

    def recover(self) -> None:
        self.stop_stream()
        self.switch_laser(False)

    def switch_laser(self, on: bool) -> None:
        if self._is_running() == on:
            return
        status, _ = self._exchange(wire.START if on else wire.STOP, _SWITCHING_TIMEOUT)
        if self._is_running() != on:
            detail = f"it did not {'start' if on else 'stop'} (status {status}): see its web page"
            raise self.link.error(Fault.LASER, detail)

    def check_modes(self) -> None:
        states = self._states()
        if states.is_replaying:
            detail = "it sends a recording: turn replay off on its web page"
            raise self.link.error(Fault.MISCONFIGURED, detail)
        if states.is_aligned:
            detail = "its alignment would move every point: clear the alignment on its web page"
            raise self.link.error(Fault.MISCONFIGURED, detail)

    def start_stream(self) -> None:
        """A connection of its own for each stream: the sensor never waits on us between them."""
        self.link.sleep(0)
        self._unfinished = b""
        self._data.open()

    def read_stream(self) -> list[Profile]:
        self.link.sleep(0)  # heeds a stop, which the data's link is not told of
        pieces = [self._unfinished, self._data.read(0)]
        while len(pieces[-1]) >= MAX_REPLY and len(pieces) < _MOST_READS:
            pieces.append(self._data.read(0))
        frames, self._unfinished = self.link.parse(wire.parse_stream, b"".join(pieces))
        middle = (self.near + self.far) / 2
        return [Profile(at, points * (1, -1) + (0, middle), count) for at, count, points in frames]

    def stop_stream(self) -> None:
        self._data.close()

    def _is_running(self) -> bool:
        return self._states().state == wire.RUNNING

    def _states(self) -> wire.States:
        return self.link.parse(wire.parse_states, self._ask(wire.STATES))

    def _ask(self, command: int) -> bytes:
        status, content = self._exchange(command, _REPLY_TIMEOUT)
        if status != wire.OK:
            detail = f"command {command:#06x} gave status {status}: it needs firmware 4 to 6"
            raise self.link.error(Fault.REFUSED, detail)
        return content

    def _exchange(self, command: int, timeout: float) -> tuple[int, bytes]:
        """The status and content of the reply, after those to commands that a stop cut short."""
        self.link.write(wire.encode(command))
        self._unanswered.append(command)
        while self._unanswered:
            kind, body = self._reply(
                command, _SWITCHING_TIMEOUT if self._unanswered[1:] else timeout
            )
            self._unanswered.pop()
        if kind != command:
            raise self.link.garbled(f"the reply {kind:#06x} to command {command:#06x}")
        return self.link.parse(wire.parse_reply, body)

    def _reply(self, command: int, timeout: float) -> wire.Message:
        """Nothing is taken from the link until all has arrived, so a stop loses no bytes."""
        if header := self.link.peek(wire.HEADER.size, timeout):
            kind, length = self.link.parse(wire.parse_header, header)
            if whole := self.link.read_exactly(len(header) + length, _REPLY_TIMEOUT):
                return wire.Message(kind, whole[len(header) :])
        raise self.link.silent(f"command {command:#06x}")
