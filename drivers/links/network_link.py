"""The link over a TCP connection."""

import errno
import ipaddress
import os
import socket

from beliefscan.drivers.faults import Fault
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.link import Link

_CONNECT_TIMEOUT = 3.0
_CONNECT_POLL = 0.002


class NetworkLink(Link):
    """`port` is an IPv4 address, perhaps with `:number`. Looking a name up could not be stopped."""

    silence_advice = "check its power and cable, and its address"
    garbling_advice = "check `driver`, and that `port` is this device's address"
    loss_advice = "check its power and cable"

    def __init__(self, name: str, port: str, clock: Clock, usual_number: int) -> None:
        super().__init__(name, port, clock)
        self._usual_number = usual_number
        self._socket: socket.socket | None = None

    @property
    def address(self) -> tuple[str, int]:
        host, colon, digits = self.port.partition(":")
        try:
            ipaddress.IPv4Address(host)
            number = int(digits) if colon else self._usual_number
        except ValueError:
            number = 0
        if not 0 < number < 2**16:
            detail = f"{self.port} is no IPv4 address, with or without `:number`: correct `port`"
            raise self.error(Fault.NO_PORT, detail)
        return host, number

    def open(self) -> None:
        self.close()
        address = self.address
        try:
            self._socket = connection = socket.socket()
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connect(connection, address)
        except OSError as error:
            detail = f"{self.port} cannot be reached ({error.strerror}): {self.silence_advice}"
            raise self.error(Fault.NO_PORT, detail) from error
        else:
            self._descriptor = connection.fileno()
        finally:
            if not self.is_open:
                self._release()

    def _connect(self, connection: socket.socket, address: tuple[str, int]) -> None:
        deadline = self.clock.now() + _CONNECT_TIMEOUT
        while (code := connection.connect_ex(address)) in (errno.EINPROGRESS, errno.EALREADY):
            if self.clock.now() > deadline:
                code = errno.ETIMEDOUT
                break
            self.sleep(_CONNECT_POLL)
        if code not in (0, errno.EISCONN):
            raise OSError(code, os.strerror(code))

    def _release(self) -> None:
        connection, self._socket = self._socket, None
        if connection is not None:
            connection.close()
