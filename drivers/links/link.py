"""What every link to a device shares: buffering, timeouts, interruption and the names of faults.

One thread works a link. Any other may `interrupt` it, after which nothing more is written, and
every wait ends, until `resume`.
"""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from beliefscan.drivers.faults import DeviceError, Fault, ParseError, StoppedError
from beliefscan.drivers.links.clock import Clock

Parsed = TypeVar("Parsed")

MAX_REPLY = 1 << 16
_WAKE_INTERVAL = 0.1
_DRAIN_TIMEOUT = 3.0
_MOST_LATE_LINES = 1000


class Link(ABC):
    """A kind of link opens and closes a descriptor that never blocks, and knows the remedies."""

    silence_advice: str
    garbling_advice: str
    loss_advice: str

    def __init__(self, name: str, port: str, clock: Clock) -> None:
        self.name = name
        self.port = port
        self.clock = clock
        self._descriptor: int | None = None
        self._received = bytearray()
        self._interrupted = False
        # Reentrant, because a signal handler may interrupt the thread that is writing.
        self._writing = threading.RLock()

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    @abstractmethod
    def open(self) -> None:
        """Close, and open afresh."""

    def close(self) -> None:
        with self._writing:
            self._descriptor = None
        self._received.clear()
        self._release()

    @abstractmethod
    def _release(self) -> None:
        """Let go of whatever `open` took, if anything. Never raises."""

    def write(self, data: bytes) -> None:
        with self._writing:
            self._check_running()
            try:
                written = os.write(self._open_descriptor(), data)
            except BlockingIOError:
                written = 0
            except OSError as error:
                raise self._lost() from error
        if written != len(data):
            detail = f"{self.port} takes no more bytes: switch the device off and on"
            raise self.error(Fault.LINK_LOST, detail)

    def interrupt(self, data: bytes = b"") -> None:
        """Write at once, from any thread, and refuse all else until `resume`. Never raises."""
        with self._writing:
            self._interrupted = True
            if self._descriptor is not None:
                with suppress(OSError):
                    os.write(self._descriptor, data)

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

    def peek(self, count: int, timeout: float) -> bytes | None:
        """The next so many bytes, which stay to be read, or None if the time runs out."""
        deadline = self.clock.now() + timeout
        while len(self._received) < count:
            if not self._receive(deadline):
                return None
        return bytes(self._received[:count])

    def read_exactly(self, count: int, timeout: float) -> bytes | None:
        """None if the time runs out, in which case what has arrived is kept."""
        return None if self.peek(count, timeout) is None else self._take(count)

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
        return self.error(Fault.SILENT, f"no answer to {request}: {self.silence_advice}")

    def restarted(self) -> DeviceError:
        return self.error(Fault.RESET, "it restarted: check its supply and cable")

    def garbled(self, what: str) -> DeviceError:
        return self.error(Fault.GARBLED, f"received {what}: {self.garbling_advice}")

    def _receive(self, deadline: float) -> bool:
        descriptor = self._open_descriptor()
        for pause in self._pauses(deadline):
            try:
                if self.clock.wait_readable(descriptor, pause):
                    if not (data := os.read(descriptor, MAX_REPLY)):
                        raise self._lost()
                    self._received += data
                    # These bytes may be the device's complaint about the interruption itself.
                    self._check_running()
                    return True
            except OSError as error:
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

    def _open_descriptor(self) -> int:
        if self._descriptor is None:
            raise self._lost()
        return self._descriptor

    def _lost(self) -> DeviceError:
        return self.error(Fault.LINK_LOST, f"lost {self.port}: {self.loss_advice}")
