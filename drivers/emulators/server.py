"""Emulated devices on TCP. They listen on the loopback address alone, at ports that are free."""

import math
import select
import socket
from abc import abstractmethod
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from beliefscan.drivers.emulators.device import EmulatedDevice

LOOPBACK = "127.0.0.1"
_TURNAROUND = 0.001
_SPLIT_GAP, _MOST_PIECES = 0.0005, 4
_MOST_UNSENT = 1 << 25  # bytes; a client that falls so far behind is dropped


@dataclass(eq=False)
class Connection:
    """One client's socket, with the bytes on their way in and out.

    Attributes:
        channel: Which of the server's ports it came to.
        received: What has come from the client and is not yet used.
    """

    socket: socket.socket
    channel: int
    received: bytearray = field(default_factory=bytearray)
    outgoing: deque[tuple[float, bytes]] = field(default_factory=deque)
    unsent: bytearray = field(default_factory=bytearray)


class Server(EmulatedDevice):
    """Unplugged, it keeps its ports, so that no other program gets them, and hangs up at once."""

    def __init__(self, rng: np.random.Generator, channels: int) -> None:
        super().__init__(rng)
        self._is_plugged, self._is_blocked = True, False
        self._poller = select.epoll()
        self._listeners = [socket.create_server((LOOPBACK, 0)) for _ in range(channels)]
        self._connections: dict[int, Connection] = {}
        self.ports: list[int] = [listener.getsockname()[1] for listener in self._listeners]
        for listener in self._listeners:
            listener.setblocking(False)
            self._poller.register(listener, select.EPOLLIN)

    @abstractmethod
    def receive(self, connection: Connection) -> None:
        """Act on the whole requests in `connection.received`, and take them out."""

    def clients(self, channel: int) -> list[Connection]:
        return [each for each in self._connections.values() if each.channel == channel]

    def send(self, connection: Connection, data: bytes, *, is_due: bool = False) -> None:
        """Queue a reply; or with `is_due`, data whose delays have already passed."""
        start = self.now + (0 if is_due else _TURNAROUND + self.delay)
        cuts = sorted(self.rng.integers(0, len(data), (_MOST_PIECES - 1) * self.split).tolist())
        for at, (first, last) in enumerate(zip([0, *cuts], [*cuts, len(data)], strict=True)):
            connection.outgoing.append((start + at * _SPLIT_GAP, data[first:last]))

    def hang_up(self, *connections: Connection) -> None:
        for connection in connections:
            if self._connections.pop(connection.socket.fileno(), None):
                self._poller.unregister(connection.socket)
                connection.socket.close()

    def power_cycle(self) -> None:
        self.hang_up(*self._connections.values())

    def plug_in(self) -> None:
        self._is_plugged = True

    def unplug(self) -> None:
        self._is_plugged = False
        self.hang_up(*self._connections.values())

    def block(self, blocked: bool = True) -> None:
        self._is_blocked = blocked

    def close(self) -> None:
        self.unplug()
        for listener in self._listeners:
            listener.close()
        self._poller.close()

    @property
    def descriptor(self) -> int | None:
        return None if self._poller.closed else self._poller.fileno()

    def take_input(self) -> None:
        listening = [listener.fileno() for listener in self._listeners]
        for descriptor, _ in self._poller.poll(0):
            if descriptor in listening:
                self._accept(listening.index(descriptor))
            elif connection := self._connections.get(descriptor):
                self._read(connection)

    def next_event(self) -> float:
        queues = (connection.outgoing for connection in self._connections.values())
        return min(self.next_change(), *(queue[0][0] for queue in queues if queue), math.inf)

    def advance(self, now: float) -> None:
        self.now = now
        self.update()
        for connection in list(self._connections.values()):
            while connection.outgoing and connection.outgoing[0][0] <= now:
                data = connection.outgoing.popleft()[1]
                connection.unsent += b"" if self.silent else self._garbled(data)
            if connection.unsent:
                self._flush(connection)

    def _accept(self, channel: int) -> None:
        try:
            accepted, _ = self._listeners[channel].accept()
        except OSError:  # the client has gone again
            return
        if not self._is_plugged:
            accepted.close()
            return
        accepted.setblocking(False)
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connections[accepted.fileno()] = Connection(accepted, channel)
        self._poller.register(accepted, select.EPOLLIN)

    def _read(self, connection: Connection) -> None:
        try:
            data = connection.socket.recv(4096)
        except OSError:
            data = b""
        if not data:
            self.hang_up(connection)
        elif not (self.silent or self._is_blocked):
            self.heard.extend(data)
            connection.received += self._garbled(data)
            self.receive(connection)

    def _flush(self, connection: Connection) -> None:
        try:
            del connection.unsent[: connection.socket.send(connection.unsent)]
        except BlockingIOError:
            if len(connection.unsent) > _MOST_UNSENT:
                self.hang_up(connection)
        except OSError:
            self.hang_up(connection)

    def _garbled(self, data: bytes) -> bytes:
        if not self.garble:
            return data
        return (np.frombuffer(data, np.uint8) ^ self._flips(len(data))).tobytes()
