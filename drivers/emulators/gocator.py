"""An LMI Gocator that sends profiles on a timer, and runs on when its client dies."""

import math
import struct

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import AXES
from beliefscan.compute.rig.kinematics import beams_of
from beliefscan.compute.rig.profiles import swept_axis
from beliefscan.drivers.emulators.server import LOOPBACK, Connection, Server
from beliefscan.drivers.emulators.world import World
from beliefscan.drivers.faults import ParseError
from beliefscan.drivers.sensors import gocator_wire as wire
from beliefscan.drivers.sensors.gocator import GocatorOptions
from beliefscan.drivers.settings import RigSettings

_CONTROL, _DATA = range(2)
_POINTS = 288
_VERSION, _PROTOCOL = 0x4511, bytes([101, 11])
_WRONG_STATE, _UNKNOWN_COMMAND = -1000, -998
_STAMP_SIZE, _ATTRIBUTES = 56, 40
_CODES = 60_000  # over the field of view or the range
# The sensor, its state, role and buddy, and a count of no others.
IDENTITY = wire.INFO.pack(12345, bytes([127, 0, 0, 1]), b"Gocator 2340", 6, 1, 0, 0) + bytes(16)


class EmulatedGocator(Server):
    """It serves a control port and a data port.

    Attributes:
        settings: Those that reach it.
        period: Seconds between profiles, and `lag` from the exposure to their sending.
        tick_rate: Its clock's rate over the true one.
        is_uniform: It resamples its profiles at equal steps of x.
    """

    period, lag, tick_rate = 0.005, 0.0, 1.0
    is_uniform = is_aligned = is_replaying = starts_itself = is_interlocked = False
    _sent: int

    def __init__(self, rig: RigSettings, rng: np.random.Generator, world: World) -> None:
        options, self._swept = GocatorOptions.of(rig.sensor), AXES.index(swept_axis(rig.model()))
        super().__init__(rng, channels=2)
        self.world = world
        self.settings = replace(
            rig.sensor,
            port=f"{LOOPBACK}:{self.ports[_CONTROL]}",
            options=rig.sensor.options | {"data_port": self.ports[_DATA]},
        )
        self._field = options.width, options.range
        self._middle = options.clearance + options.range / 2
        half = math.degrees(math.atan2(options.width / 2, options.clearance + options.range))
        self._fan = np.linspace(half, -half, _POINTS)
        self.power_cycle()

    def power_cycle(self) -> None:
        super().power_cycle()
        self._booted = self.now
        self._run(self.starts_itself)

    def receive(self, connection: Connection) -> None:
        received = connection.received
        while connection.channel == _CONTROL and len(received) >= wire.HEADER.size:
            try:
                command, length = wire.parse_header(bytes(received))
            except ParseError:
                self.hang_up(connection)
                return
            if len(received) < wire.HEADER.size + length:
                return
            del received[: wire.HEADER.size + length]
            status, content = self._execute(command)
            self.send(connection, wire.encode(command, wire.STATUS.pack(status) + content))

    def update(self) -> None:
        due = math.floor((self.now - self.delay - self.lag - self._began) / self.period) + 1
        if not self.laser_on or due <= self._sent:
            return
        numbers, self._sent = np.arange(self._sent, due), due
        if not (clients := self.clients(_DATA)):
            return
        times = self._began + numbers * self.period
        ranges = self.world.ranges(times, self._fan).reshape(len(times), -1, 1)
        profiles = ranges * beams_of(self._fan)[:, ::2] * (1, -1) + (0, self._middle)
        counts = self.world.positions(times)[:, self._swept] * (self.settings.encoder or 0)
        stamps = (times - self._booted) * self.tick_rate
        data = b"".join(
            encode_frame(
                number, stamp, round(count), points, self._field, is_uniform=self.is_uniform
            )
            for number, stamp, count, points in zip(
                numbers.tolist(), stamps, counts, profiles, strict=True
            )
        )
        for client in clients:
            self.send(client, data, is_due=True)

    def _run(self, on: bool) -> None:
        self.laser_on, self._began, self._sent = on, self.now, 0

    def _execute(self, command: int) -> tuple[int, bytes]:
        if command in (wire.START, wire.STOP):
            on = command == wire.START
            if on == self.laser_on or (on and self.is_interlocked):
                return _WRONG_STATE, b""
            self._run(on)
            return wire.OK, b""
        uptime = int(self.now - self._booted)
        states = self.laser_on, 0, 0, self.is_aligned, 0, self.is_replaying, uptime, 0, 0, 0
        replies = {
            wire.STATES: wire.STATE_LIST.pack(11, *states, self.starts_itself),
            wire.SYSTEM_INFO: IDENTITY,
            _VERSION: _PROTOCOL,
        }
        return (wire.OK, replies[command]) if command in replies else (_UNKNOWN_COMMAND, b"")


def encode_frame(
    number: int,
    time: float,
    encoder: int,
    points: Floats,
    field: tuple[float, float],
    *,
    is_uniform: bool,
) -> bytes:
    """A stamp, and a profile of (K, 2) x and z within a field so wide and deep."""
    x_step, z_step = (math.ceil(1e6 * size / _CODES) for size in field)
    x_origin, codes = 0, points * 1e6 / (x_step, z_step)
    if is_uniform:
        x_step, x_origin = round(1e6 * field[0] / (2 * len(points))), round(-500 * field[0])
        places = x_origin / 1e3 + np.arange(2 * len(points)) * x_step / 1e6
        codes = _resampled(points, places)[:, None] * 1e6 / z_step
    codes = np.where(np.abs(codes) < -wire.NO_READING - 1, np.rint(codes), wire.NO_READING)
    stamp = wire.STAMP_HEAD.pack(number, round(time * wire.TICKS_PER_SECOND), encoder)
    head = wire.PROFILE_HEAD.pack(_ATTRIBUTES, 1, len(codes), x_step, z_step, x_origin, 0)
    head = head.ljust(_ATTRIBUTES - 6, b"\0") + struct.pack("<ii", 2, 0)  # the profile step
    kind = wire.UNIFORM_PROFILE if is_uniform else wire.RAW_PROFILE
    stamps = wire.STAMPS.pack(1, _STAMP_SIZE) + stamp.ljust(_STAMP_SIZE, b"\0")
    profile = head + codes.astype("<i2").tobytes()
    return wire.encode(wire.STAMP, stamps) + wire.encode(kind | wire.LAST_OF_GROUP, profile)


def _resampled(points: Floats, places: Floats) -> Floats:
    """The highest z at each x, between neighbouring points that lie on one surface."""
    (x, z), (across, rise) = points[:-1].T, np.diff(points, axis=0).T
    shares = (places[:, None] - x) / np.where(across > 0, across, np.nan)
    is_between = (shares >= 0) & (shares <= 1) & (np.abs(rise) < 5 * np.nanmedian([*across, 1.0]))
    heights: Floats = np.fmax.reduce(np.where(is_between, z + shares * rise, np.nan), axis=1)
    return heights
