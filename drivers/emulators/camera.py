"""A 3D camera of no particular make, and its driver. Real ones come with their makers' libraries.

A request is one byte. Its answer is that byte and then, for some, little-endian float32 numbers.
"""

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.simulation import ROUGH
from beliefscan.drivers.emulators.server import LOOPBACK, Connection, Server
from beliefscan.drivers.emulators.world import World
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.link import Link
from beliefscan.drivers.links.network_link import NetworkLink
from beliefscan.drivers.roles import Camera
from beliefscan.drivers.settings import DeviceSettings, RigSettings

_ON, _OFF, _LENS, _PICTURE = b"1", b"0", b"L", b"P"
_SIZE = 160  # pixels a side
_MARGIN = 1.15  # of the field of view over the envelope
_EXPOSURE = 0.2
_TIMEOUT = 2.0


def _pixels(half_width: float) -> Floats:
    steps = np.linspace(-half_width, half_width, _SIZE)
    return np.stack([*np.meshgrid(steps, steps), np.ones((_SIZE, _SIZE))], axis=-1)


class EmulatedCamera(Server):
    """Its lens just takes in the envelope.

    Attributes:
        settings: Those that reach it.
    """

    def __init__(self, rig: RigSettings, rng: np.random.Generator, world: World) -> None:
        super().__init__(rng, channels=1)
        self.world, self.laser_on = world, False
        self.settings = replace(rig.sensor, port=f"{LOOPBACK}:{self.ports[0]}")
        distance = np.linalg.norm(rig.envelope.center - rig.geometry.sensor)
        self._half_width = float(_MARGIN * rig.envelope.reach / distance)

    def cloud(self) -> Floats:
        """(H * W, 3) what it sees now, in its own frame; NaN where there is no reading."""
        beams = unit(_pixels(self._half_width).reshape(-1, 3))
        return beams * self.world.ranges(np.array([self.now]), beams)[:, None]

    def power_cycle(self) -> None:
        super().power_cycle()
        self.laser_on = False

    def receive(self, connection: Connection) -> None:
        requests = [bytes([request]) for request in connection.received]
        connection.received.clear()
        for request in requests:
            numbers: Floats = np.empty(0)
            if request == _LENS:
                numbers = np.array(
                    [self._half_width, self.world.optics.near, self.world.optics.far]
                )
            elif request == _PICTURE:
                numbers = self.cloud()[:, 2] if self.laser_on else np.full(_SIZE**2, np.nan)
            elif request in (_ON, _OFF):
                self.laser_on = request == _ON
            self.send(connection, request + numbers.astype("<f4").tobytes())


class SimulatedCamera(Camera):
    """The driver `camera`."""

    noise = ROUGH.noise

    def make_link(self, name: str, settings: DeviceSettings, clock: Clock) -> Link:
        return NetworkLink(name, settings.port, clock, usual_number=0)

    def handshake(self) -> None:
        self.recover()
        half_width, self.near, self.far = self._ask(_LENS, 3).tolist()
        self.identity, self.pixels = "An emulated 3D camera", _pixels(half_width)

    def halt(self) -> None:
        self.link.interrupt(_OFF)

    def recover(self) -> None:
        self.link.drain()
        self.switch_laser(False)

    def switch_laser(self, on: bool) -> None:
        self._ask(_ON if on else _OFF)

    def capture(self) -> Floats:
        self.link.sleep(_EXPOSURE)
        return self._ask(_PICTURE, _SIZE**2).reshape(1, _SIZE, _SIZE)

    def _ask(self, request: bytes, count: int = 0) -> Floats:
        self.link.write(request)
        if (reply := self.link.read_exactly(1 + 4 * count, _TIMEOUT)) is None:
            raise self.link.silent(request.decode())
        with np.errstate(invalid="ignore"):  # a garbled number may be a signalling NaN
            numbers = np.frombuffer(reply[1:], "<f4").astype(float)
        if reply[:1] != request or (numbers <= 0).any() or np.isinf(numbers).any():
            raise self.link.garbled(f"a wrong answer to {request.decode()}")
        return numbers
