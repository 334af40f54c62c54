"""The serial link that every driver shares, and the only user of pyserial.

One thread works a link. Any other may `interrupt` it, after which nothing more is written, and
every wait ends, until `resume`.

pyserial only opens and sets up the port. Its `write` spins while a port takes no bytes, and its
`read` fails in a process with many descriptors open.
"""

import errno
import fcntl
import os
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import serial
from serial.tools import list_ports

from beliefscan.drivers.faults import DeviceError, Fault, ParseError, StoppedError
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.settings import DeviceSettings

Parsed = TypeVar("Parsed")

MAX_REPLY = 1 << 16
_WAKE_INTERVAL = 0.1
_DRAIN_TIMEOUT = 3.0
_MOST_LATE_LINES = 1000
_LAST_BYTES_TIME = 0.1
# pyserial's own exception is an OSError; termios.error is not.
_PORT_ERRORS = (OSError, termios.error)
_HELD = "is held by another program, such as a running daemon: stop that first"
_OPEN_ADVICE = {
    errno.ENOENT: "does not exist: plug the device in, or correct `port`",
    errno.EACCES: "may not be opened by this user: add the user to the dialout group",
    errno.EAGAIN: _HELD,
    errno.EBUSY: _HELD,
}


class Link:
    def __init__(
        self, name: str, settings: DeviceSettings, clock: Clock, baud: int, parity: str = "N"
    ) -> None:
        self.name = name
        self.clock = clock
        self.port = settings.port
        self.baud = settings.baud or baud
        self._settings = settings
        self._parity = parity
        self._port: serial.Serial | None = None
        self._received = bytearray()
        self._interrupted = False
        # Reentrant, because a signal handler may interrupt the thread that is writing.
        self._writing = threading.RLock()

    @property
    def is_open(self) -> bool:
        return self._port is not None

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
        self._port = port

    def close(self) -> None:
        with self._writing:
            port, self._port = self._port, None
        self._received.clear()
        if port is None:
            return
        with suppress(*_PORT_ERRORS), closing(port):
            fcntl.ioctl(port.fileno(), termios.TIOCNXCL)
            # Closing would wait for half a minute on bytes that the device does not take.
            if port.out_waiting:
                self.clock.sleep(_LAST_BYTES_TIME)
                port.reset_output_buffer()

    def write(self, data: bytes) -> None:
        with self._writing:
            self._check_running()
            try:
                written = os.write(self._open_port().fileno(), data)
            except BlockingIOError:
                written = 0
            except _PORT_ERRORS as error:
                raise self._lost() from error
        if written != len(data):
            detail = f"{self.port} takes no more bytes: switch the device off and on"
            raise self.error(Fault.LINK_LOST, detail)

    def interrupt(self, data: bytes) -> None:
        """Write at once, from any thread, and refuse all else until `resume`. Never raises."""
        with self._writing:
            self._interrupted = True
            if self._port is not None:
                with suppress(*_PORT_ERRORS):
                    os.write(self._port.fileno(), data)

    def resume(self) -> None:
        self._interrupted = False

    def sleep(self, seconds: float) -> None:
        for pause in self._pauses(self.clock.now() + seconds):
            self.clock.sleep(pause)

    def read(self, timeout: float) -> bytes:
        """All that has arrived, waiting for it if nothing has; empty if the time runs out."""
        more = self._receive(self.clock.now() + (0 if self._received else timeout))
        # A terminal may hand over only part of what it holds.
        while more and len(self._received) < MAX_REPLY:
            more = self._receive(self.clock.now())
        return self._take(len(self._received))

    def read_until(self, ending: bytes, timeout: float) -> bytes | None:
        """The bytes before the next `ending`, or None if the time runs out."""
        deadline = self.clock.now() + timeout
        while (length := self._received.find(ending)) < 0:
            if len(self._received) > MAX_REPLY:
                raise self.garbled("an endless reply")
            if not self._receive(deadline):
                return None
        return self._take(length + len(ending))[:length]

    def lines(self, timeout: float) -> Iterator[bytes]:
        """The lines that have arrived, or do so before the time runs out."""
        deadline, late = self.clock.now() + timeout, 0
        while (line := self.read_until(b"\n", deadline - self.clock.now())) is not None:
            yield line
            late += self.clock.now() > deadline
            if late > _MOST_LATE_LINES:
                raise self.garbled("a stream that does not stop")

    def drain(self, quiet: float = 0.05) -> None:
        """Throw away what arrives until the line has been quiet for so many seconds."""
        spent, now = 0.0, self.clock.now()
        while self.read(quiet):
            before, now = now, self.clock.now()
            spent += min(now - before, quiet)  # any more was a busy PC's doing
            if spent > _DRAIN_TIMEOUT:
                raise self.garbled("a stream that does not stop")

    def parse(self, parser: Callable[[bytes], Parsed], data: bytes) -> Parsed:
        """Call a parser, and report its complaint as this device's fault."""
        try:
            return parser(data)
        except ParseError as error:
            raise self.garbled(str(error)) from error

    def error(self, fault: Fault, detail: str) -> DeviceError:
        return DeviceError(fault, self.name, detail)

    def silent(self, request: str) -> DeviceError:
        advice = f"check its power and cable, and that it is set to {self.baud} baud"
        return self.error(Fault.SILENT, f"no answer to {request}: {advice}")

    def restarted(self) -> DeviceError:
        return self.error(Fault.RESET, "it restarted: check its supply and cable")

    def garbled(self, what: str) -> DeviceError:
        advice = f"check `driver`, the baud rate ({self.baud}) and the cable's shielding"
        return self.error(Fault.GARBLED, f"received {what}: {advice}")

    def _receive(self, deadline: float) -> bool:
        port = self._open_port()
        for pause in self._pauses(deadline):
            try:
                if self.clock.wait_readable(port.fileno(), pause):
                    if not (data := os.read(port.fileno(), MAX_REPLY)):
                        raise self._lost()
                    self._received += data
                    # These bytes may be the device's complaint about the interruption itself.
                    self._check_running()
                    return True
            except _PORT_ERRORS as error:
                raise self._lost() from error
        return False

    def _pauses(self, deadline: float) -> Iterator[float]:
        """Cut a wait into at least one piece, and look for an interruption between them."""
        while True:
            self._check_running()
            left = max(deadline - self.clock.now(), 0.0)
            yield min(left, _WAKE_INTERVAL)
            if left <= _WAKE_INTERVAL:
                return

    def _take(self, count: int) -> bytes:
        taken = bytes(self._received[:count])
        del self._received[:count]
        return taken

    def _check_running(self) -> None:
        if self._interrupted:
            raise StoppedError

    def _open_port(self) -> serial.Serial:
        if self._port is None:
            raise self._lost()
        return self._port

    def _lost(self) -> DeviceError:
        advice = "check the cable, and that no other program reads the port"
        return self.error(Fault.LINK_LOST, f"lost {self.port}: {advice}")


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
