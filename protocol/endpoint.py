"""Where a daemon listens, and the key that opens it."""

import tomllib
from pathlib import Path
from typing import Annotated, Self

import msgspec
import zmq

from beliefscan.protocol.state_folders import (
    COMMANDS_SOCKET,
    EVENTS_SOCKET,
    connection_error,
    ipc_address,
)

Z85Key = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]


class NoDaemonError(ConnectionError):
    """No daemon answers."""


class Endpoint(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A daemon's two ZeroMQ addresses, with CURVE keys where it asks for them."""

    events: str
    commands: str
    server_key: Z85Key | None = None
    public_key: Z85Key | None = None
    secret_key: Z85Key | None = None

    @classmethod
    def at(cls, path: Path) -> Self:
        """The daemon that a state folder, or a key file as in `from_file`, leads to."""
        if path.is_file():
            return cls.from_file(path)
        return cls(ipc_address(path, EVENTS_SOCKET), ipc_address(path, COMMANDS_SOCKET))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read a file that `beliefscan keys add` wrote. Raises ValueError for any other."""
        try:
            return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), cls)
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"{path} is not a file from `beliefscan keys add`: {error}") from None

    def connect(self, channel: zmq.Socket[bytes], address: str) -> None:
        channel.linger = 0
        channel.ipv6 = "[" in address
        keep_alive(channel)
        if self.server_key and self.public_key and self.secret_key:
            channel.curve_serverkey = self.server_key.encode()
            channel.curve_publickey = self.public_key.encode()
            channel.curve_secretkey = self.secret_key.encode()
        try:
            channel.connect(address)
        except zmq.ZMQError as error:
            raise NoDaemonError(f"Cannot connect to {address}: {error}") from None

    def check_listening(self) -> None:
        """Say at once why a local socket will not answer. ZeroMQ would only stay silent."""
        if not self.commands.startswith("ipc://"):
            return
        path = Path(self.commands.removeprefix("ipc://"))
        error = connection_error(path)
        if isinstance(error, PermissionError):
            raise PermissionError(
                f"You may not use {path}. Join the group that owns it, and log in again."
            )
        if error:
            raise NoDaemonError(
                f"No daemon is serving {path.parent}. Start one with `beliefscan run`, or name "
                "its folder with --state."
            )


def keep_alive(channel: zmq.Socket[bytes]) -> None:
    """Have TCP drop dead peers. ZeroMQ's own heartbeats can abort a subscriber that lags."""
    channel.tcp_keepalive = 1
    channel.tcp_keepalive_idle = 10
    channel.tcp_keepalive_intvl = 5
    channel.tcp_keepalive_cnt = 3
