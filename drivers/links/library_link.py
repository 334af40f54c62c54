"""The link of a device that its maker's library talks to. It carries no bytes, only waits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from beliefscan.compute.errors import InputError
from beliefscan.drivers.faults import DeviceError, Fault, StoppedError
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.link import Link


class LibraryLink(Link):
    """The driver's `handshake` takes hold of the device, and `release` lets go of it."""

    silence_advice = garbling_advice = loss_advice = "check its power and cable"

    def __init__(
        self, name: str, port: str, clock: Clock, release: Callable[[], object] = lambda: None
    ) -> None:
        super().__init__(name, port, clock)
        self._let_go = release
        self._is_open = False

    @property
    def is_open(self) -> bool:
        return self._is_open

    def open(self) -> None:
        self.close()
        self._is_open = True

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around calls of the library: refuses them after a stop, and names their failures."""
        self._check_running()
        try:
            yield
        except (DeviceError, InputError, StoppedError):
            raise
        except Exception as error:
            raise self.error(Fault.LINK_LOST, f"{error}: {self.loss_advice}") from error

    def _release(self) -> None:
        was_open, self._is_open = self._is_open, False
        if was_open:
            with suppress(Exception):  # as when the device has gone
                self._let_go()
