"""A pseudo-terminal with an emulated device at its far end."""

import fcntl
import math
import os
import pty
import select
import struct
import termios
import tty
from abc import abstractmethod
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np

from beliefscan.drivers.emulators.device import EmulatedDevice

_TURNAROUND = 0.001
_BITS_PER_BYTE = 10
_SPLIT_GAP = 0.0005
_HANG_UP_TIMEOUT = 5.0


class Terminal(EmulatedDevice):
    """Base of the emulated serial devices. A host that checks parity reads garbled bytes as 0.

    Attributes:
        path: A stable name for the port, like those in /dev/serial/by-id.
    """

    def __init__(self, path: Path, baud: int, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self.path = path
        self.baud = baud
        self._ends: tuple[int, int] | None = None
        self._outgoing: deque[tuple[float, bytes]] = deque()
        self._partial_line = b""
        self.plug_in()

    @abstractmethod
    def receive(self, data: bytes) -> None:
        """Act on bytes from the host."""

    def opened(self) -> None:
        """The host has opened the port."""

    def plug_in(self) -> None:
        if self._ends is None:
            master, slave = self._ends = pty.openpty()
            tty.setraw(slave)
            os.set_blocking(master, False)
            # Packet mode shows the flush with which a host opens a port, in place of DTR.
            fcntl.ioctl(master, termios.TIOCPKT, struct.pack("i", 1))
            self.path.unlink(missing_ok=True)
            self.path.symlink_to(os.ttyname(slave))

    def unplug(self) -> None:
        if self._ends is not None:
            self.path.unlink(missing_ok=True)
            (master, slave), self._ends = self._ends, None
            self._outgoing.clear()
            os.close(master)
            # While the clock's thread polls the master, the kernel puts off closing it.
            hang_up = select.poll()
            hang_up.register(slave, select.POLLHUP)
            hang_up.poll(1000 * _HANG_UP_TIMEOUT)
            os.close(slave)

    def block(self, blocked: bool = True) -> None:
        if self._ends is not None:
            termios.tcflow(self._ends[1], termios.TCOOFF if blocked else termios.TCOON)

    def send(self, data: bytes) -> None:
        """Queue a reply, which takes as long as it would on a real line."""
        start = self.now + _TURNAROUND + self.delay
        size = int(self.rng.integers(1, 4)) if self.split else len(data)
        for offset in range(0, len(data), size):
            piece = data[offset : offset + size]
            start = max(start, self._outgoing[-1][0]) if self._outgoing else start
            duration = len(piece) * _BITS_PER_BYTE / self.baud + self.split * _SPLIT_GAP
            self._outgoing.append((start + duration, piece))

    def stream(self, data: bytes) -> None:
        """Deliver bytes whose time on the line has already passed."""
        self._outgoing.append((self.now, data))

    def lines_in(self, data: bytes) -> list[str]:
        """The lines that these bytes complete."""
        *lines, self._partial_line = (self._partial_line + data).replace(b"\r", b"").split(b"\n")
        return [line.decode("ascii", "replace") for line in lines]

    def forget_partial_line(self) -> None:
        self._partial_line = b""

    @property
    def descriptor(self) -> int | None:
        return None if self._ends is None else self._ends[0]

    def next_event(self) -> float:
        return min(self.next_change(), self._outgoing[0][0] if self._outgoing else math.inf)

    def take_input(self) -> None:
        """Read one packet, once `descriptor` is readable."""
        assert self._ends is not None
        packet = os.read(self._ends[0], 4096)
        if packet[0] & termios.TIOCPKT_FLUSHREAD:
            # A pseudo-terminal rejects a request for parity unless the speed changes with it.
            modes = termios.tcgetattr(self._ends[1])
            modes[tty.ISPEED] = modes[tty.OSPEED] = termios.B50
            termios.tcsetattr(self._ends[1], termios.TCSANOW, modes)
            self.opened()
        elif len(packet) > 1 and not self.silent:
            self.heard.extend(packet[1:])
            self.receive(self._garbled(packet[1:]))

    def advance(self, now: float) -> None:
        self.now = now
        self.update()
        while self._outgoing and self._outgoing[0][0] <= now:
            _, data = self._outgoing.popleft()
            if self._ends is not None and not self.silent:
                # What the host leaves unread overflows, as on a real port.
                with suppress(BlockingIOError):
                    os.write(self._ends[0], self._garbled(data, to_host=True))

    def _garbled(self, data: bytes, *, to_host: bool = False) -> bytes:
        if not self.garble:
            return data
        flips = self._flips(len(data))
        received = np.frombuffer(data, np.uint8) ^ flips
        if to_host and self._ends and termios.tcgetattr(self._ends[1])[tty.IFLAG] & termios.INPCK:
            received[flips != 0] = 0
        return received.tobytes()
