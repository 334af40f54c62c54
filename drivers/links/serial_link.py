"""The link over a serial port, and the only user of pyserial.

pyserial only opens and sets up the port. Its `write` spins while a port takes no bytes, and its
`read` fails in a process with many descriptors open.
"""

import errno
import fcntl
import termios
import tty
from contextlib import closing, suppress
from pathlib import Path

import serial
from serial.tools import list_ports

from beliefscan.drivers.faults import Fault
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.link import Link
from beliefscan.drivers.settings import DeviceSettings

_LAST_BYTES_TIME = 0.1
# pyserial's own exception is an OSError; termios.error is not.
_PORT_ERRORS = (OSError, termios.error)
_HELD = "is held by another program, such as a running daemon: end that first"
_OPEN_ADVICE = {
    errno.ENOENT: "does not exist: plug the device in, or correct `port`",
    errno.EACCES: "may not be opened by this user: add the user to the dialout group",
    errno.EAGAIN: _HELD,
    errno.EBUSY: _HELD,
}


class SerialLink(Link):
    loss_advice = "check the cable, and that no other program reads the port"

    def __init__(
        self, name: str, settings: DeviceSettings, clock: Clock, baud: int, parity: str = "N"
    ) -> None:
        super().__init__(name, settings.port, clock)
        self.baud = baud = settings.baud or baud
        self.silence_advice = f"check its power and cable, and that it is set to {baud} baud"
        self.garbling_advice = f"check `driver`, the baud rate ({baud}) and the cable's shielding"
        self._settings = settings
        self._parity = parity
        self._port: serial.Serial | None = None

    def open(self) -> None:
        self.close()
        # The port never blocks, so the lock is never held for long.
        port = serial.Serial(parity=self._parity, exclusive=True)
        try:
            port.port, port.baudrate, port.dtr = self.port, self.baud, self._settings.dtr
            port.open()
            # pyserial's lock binds only programs that ask for it. This binds all but root's.
            fcntl.ioctl(port.fileno(), termios.TIOCEXCL)
            if self._parity != serial.PARITY_NONE:
                _check_parity(port.fileno())
        except (*_PORT_ERRORS, ValueError) as error:
            port.close()
            advice = _OPEN_ADVICE.get(error.args[0], f"is not a usable serial port ({error})")
            raise self.error(Fault.NO_PORT, f"{self.port} {advice}") from error
        # Some USB adapters otherwise hold bytes back for 16 ms. Other ports refuse this.
        with suppress(ValueError):
            port.set_low_latency_mode(True)
        self._port, self._descriptor = port, port.fileno()

    def _release(self) -> None:
        port, self._port = self._port, None
        if port is None:
            return
        with suppress(*_PORT_ERRORS), closing(port):
            fcntl.ioctl(port.fileno(), termios.TIOCNXCL)
            # Closing would wait for half a minute on bytes that the device does not take.
            if port.out_waiting:
                self.clock.sleep(_LAST_BYTES_TIME)
                port.reset_output_buffer()


def _check_parity(descriptor: int) -> None:
    """Have a byte with the wrong parity read as 0. pyserial sends parity, but checks none."""
    modes = termios.tcgetattr(descriptor)
    modes[tty.IFLAG] = modes[tty.IFLAG] & ~termios.IGNPAR | termios.INPCK
    termios.tcsetattr(descriptor, termios.TCSANOW, modes)


def serial_ports() -> dict[str, str]:
    """This machine's USB serial ports with their descriptions, under names that stay the same."""
    stable = {
        str(alias.resolve()): str(alias)
        for folder in ("by-path", "by-id")
        for alias in Path("/dev/serial", folder).glob("*")
    }
    found = [port for port in list_ports.comports() if port.vid is not None]
    return {stable.get(port.device, port.device): port.description for port in found}
