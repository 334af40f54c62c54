"""Bounds the connections to a socket, because ZeroMQ aborts a process that runs out of descriptors.

ZeroMQ accepts whoever comes, so the surplus is hung up on afterwards. The limits leave half of
the descriptors free for those that arrive meanwhile.
"""

import os
import resource
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
import zmq
from zmq.utils.monitor import parse_monitor_message

MAX_SEATS = 1000
_OWN_DESCRIPTORS = 128
_BATCH = 64
_AUDIT_INTERVAL = 1.0
_CREDENTIALS = struct.Struct("3i")  # process, user, group

Peer = int | str  # a local process, or a host

log = structlog.get_logger()


def raise_descriptor_limit() -> None:
    """The usual soft limit of 1,024 is there for programs that call `select`. We do not."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def seats_for_each_socket() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    # Two sockets, each with as many waiting as seated, in half of the descriptors.
    return max(min((soft - _OWN_DESCRIPTORS) // 8, MAX_SEATS), 1)


class Admission:
    """Seats the first connections, and lets as many more wait, so that a `stop` still gets in.

    Beyond those, the peer with the most waiting loses the one that has been silent longest.
    Create it before the socket is bound. Connections are known by their descriptors.

    Attributes:
        monitor: Call `update` when this is readable.
    """

    def __init__(self, served: zmq.Socket[bytes], seats: int) -> None:
        self.seats = seats
        self._served = served
        self._inodes: dict[int, int] = {}
        self._waiting: dict[int, Peer] = {}
        self._waiting_of: dict[Peer, dict[int, None]] = {}
        self._audited_at = 0.0
        self._is_crowded = False
        address = f"inproc://admission-{id(self)}"
        served.monitor(address, zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self.monitor: zmq.Socket[bytes] = served.context.socket(zmq.PAIR)
        self.monitor.rcvhwm = 0  # a full queue would block ZeroMQ's own thread
        self.monitor.connect(address)

    def close(self) -> None:
        self._served.disable_monitor()
        self.monitor.close()

    def update(self) -> None:
        with suppress(zmq.Again):
            for _ in range(_BATCH):
                event = parse_monitor_message(self.monitor.recv_multipart(zmq.NOBLOCK))
                self._forget(descriptor := int(event["value"]))
                if event["event"] == zmq.EVENT_ACCEPTED:
                    self._arrive(descriptor)
        if self._waiting and time.monotonic() - self._audited_at > _AUDIT_INTERVAL:
            self._audit()
        while self._waiting and len(self._inodes) - len(self._waiting) < self.seats:
            self._stop_waiting(next(iter(self._waiting)))
        while len(self._waiting) > self.seats:
            most = max(self._waiting_of.values(), key=len)
            self._hang_up(next(iter(most)))
        if self._waiting and not self._is_crowded:
            log.warning("too many connections; further ones are refused", limit=self.seats)
        self._is_crowded = bool(self._waiting)

    def hear(self, descriptor: int) -> bool:
        """Note that a connection has spoken, and say whether it has a seat."""
        if (peer := self._waiting.get(descriptor)) is None:
            return True
        self._stop_waiting(descriptor)
        self._wait(descriptor, peer)
        return False

    def _arrive(self, descriptor: int) -> None:
        with suppress(OSError), _borrowed(descriptor) as connection:  # it may have gone again
            peer = _peer_of(connection)
            self._inodes[descriptor] = os.fstat(descriptor).st_ino
            self._wait(descriptor, peer)

    def _wait(self, descriptor: int, peer: Peer) -> None:
        self._waiting[descriptor] = peer
        self._waiting_of.setdefault(peer, {})[descriptor] = None

    def _stop_waiting(self, descriptor: int) -> None:
        if (peer := self._waiting.pop(descriptor, None)) is not None:
            del self._waiting_of[peer][descriptor]
            if not self._waiting_of[peer]:
                del self._waiting_of[peer]

    def _forget(self, descriptor: int) -> None:
        self._stop_waiting(descriptor)
        self._inodes.pop(descriptor, None)

    def _hang_up(self, descriptor: int) -> None:
        if self._is_open(descriptor):
            with suppress(OSError), _borrowed(descriptor) as connection:
                connection.shutdown(socket.SHUT_RDWR)
        self._forget(descriptor)

    def _audit(self) -> None:
        """ZeroMQ does not report the connections that it ends itself."""
        for descriptor in [each for each in self._inodes if not self._is_open(each)]:
            self._forget(descriptor)
        self._audited_at = time.monotonic()

    def _is_open(self, descriptor: int) -> bool:
        try:
            return os.fstat(descriptor).st_ino == self._inodes[descriptor]
        except OSError:
            return False


@contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    """Not a duplicate: were the number a database's by now, closing that would drop its locks."""
    connection = socket.socket(fileno=descriptor)
    try:
        yield connection
    finally:
        connection.detach()


def _peer_of(connection: socket.socket) -> Peer:
    if connection.family != socket.AF_UNIX:
        return str(connection.getpeername()[0])
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[0])
