"""Stands in on a rig that has only stages, beside a camera whose scans a client submits."""

import math

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.library_link import LibraryLink
from beliefscan.drivers.links.link import Link
from beliefscan.drivers.roles import ViewSensor
from beliefscan.drivers.settings import DeviceSettings


class NoSensorError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "This rig has no sensor of its own. Submit your camera's scans, or name a driver under "
            "[hardware.sensor]."
        )


class NoSensor(ViewSensor):
    near, far, noise = 0.0, math.inf, 0.5

    def make_link(self, name: str, settings: DeviceSettings, clock: Clock) -> Link:
        return LibraryLink(name, settings.port, clock)

    def handshake(self) -> None:
        self.identity = "None: clients submit the scans"

    def switch_laser(self, on: bool) -> None:
        if on:
            raise NoSensorError

    def read(self) -> Floats:
        raise NoSensorError
