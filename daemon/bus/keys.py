"""The daemon's CURVE key pair and the public keys of the clients that it admits."""

from pathlib import Path
from typing import Literal

import msgspec
import zmq

from beliefscan.compute.errors import InputError
from beliefscan.daemon.storage.durable import replace_file
from beliefscan.protocol.endpoint import Z85Key

Role = Literal["control", "watch"]


class ClientKey(msgspec.Struct, frozen=True):
    public_key: Z85Key
    role: Role


class Keys(msgspec.Struct):
    public_key: Z85Key
    secret_key: Z85Key
    clients: dict[str, ClientKey] = {}


def new_key_pair() -> tuple[str, str]:
    """A public key and its secret one."""
    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()


def read_keys(path: Path) -> Keys:
    """The keys in the file, which is made if there is none."""
    if not path.exists():
        write_keys(path, Keys(*new_key_pair()))
    try:
        return msgspec.json.decode(path.read_bytes(), type=Keys)
    except ValueError as error:
        raise InputError(
            f"{path} is damaged ({error}). Restore it, or delete it and make all keys anew."
        ) from None


def write_keys(path: Path, keys: Keys) -> None:
    replace_file(path, msgspec.json.format(msgspec.json.encode(keys)))


class KeyList:
    """Looks up roles in the file as it is now, so that keys come and go with no restart."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._admitted: set[str] = set()
        self.secret_key = read_keys(path).secret_key

    def role(self, public_key: str) -> Role | None:
        return self._roles().get(public_key)

    def callback(self, domain: str, public_key: bytes) -> bool:
        """What pyzmq's authenticator asks of each new connection."""
        if is_listed := self.role(public_key.decode()) is not None:
            self._admitted.add(public_key.decode())
        return is_listed

    def newly_revoked(self) -> set[str]:
        """Keys that have connected, and have left the list since the last call."""
        revoked = self._admitted.copy() - self._roles().keys()
        self._admitted -= revoked
        return revoked

    def _roles(self) -> dict[str, Role]:
        try:
            clients = msgspec.json.decode(self._path.read_bytes(), type=Keys).clients
        except (OSError, ValueError):
            return {}  # with no list, nobody is on it
        return {key.public_key: key.role for key in clients.values()}
