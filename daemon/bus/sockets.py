"""Binds the two sockets: in the state folder for its owner and group, and on TCP if configured."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import zmq

from beliefscan.compute.errors import InputError
from beliefscan.daemon.bus.admission import Admission, seats_for_each_socket
from beliefscan.daemon.bus.keys import KeyList
from beliefscan.daemon.bus.settings import BusSettings
from beliefscan.daemon.storage.folder import KEYS_FILE
from beliefscan.protocol.commands import MAX_COMMAND_BYTES
from beliefscan.protocol.endpoint import keep_alive
from beliefscan.protocol.state_folders import COMMANDS_SOCKET, EVENTS_SOCKET, ipc_address

LINGER_MS = 200  # for the last verdict and status to leave
MAX_SUBSCRIPTION_BYTES = 1024
MAX_ANSWERED_BYTES = 4 * MAX_COMMAND_BYTES  # beyond this, ZeroMQ hangs up without a word
UNREAD_REPLIES = 256  # for each peer; more are dropped
QUEUED_COMMANDS = 4  # for each peer; the rest wait on its own side


@dataclass(frozen=True)
class Sockets:
    """`keyed_events` is the TCP address of `events` as bound, if it takes a key to connect."""

    events: zmq.Socket[bytes]
    commands: zmq.Socket[bytes]
    keys: KeyList | None
    keyed_events: str | None
    subscribers: Admission
    commanders: Admission


@contextmanager
def bind_sockets(state: Path, settings: BusSettings) -> Iterator[Sockets]:
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        context.linger = LINGER_MS
        keys = KeyList(state / KEYS_FILE) if settings.curve else None
        if keys:
            # Without an authenticator, CURVE admits anyone who knows our public key.
            from zmq.auth.thread import ThreadAuthenticator  # brings in asyncio, which is slow

            authenticator = ThreadAuthenticator(context)
            authenticator.configure_curve_callback(credentials_provider=keys)
            authenticator.start()
            stack.callback(authenticator.stop)

        events = stack.enter_context(context.socket(zmq.PUB))
        events.maxmsgsize = MAX_SUBSCRIPTION_BYTES
        subscribers = stack.enter_context(closing(Admission(events, seats_for_each_socket())))
        _bind(events, state, EVENTS_SOCKET, settings.events, keys)

        commands = stack.enter_context(context.socket(zmq.ROUTER))
        commands.maxmsgsize = MAX_ANSWERED_BYTES
        commands.rcvhwm = QUEUED_COMMANDS
        commands.sndhwm = UNREAD_REPLIES
        commanders = stack.enter_context(closing(Admission(commands, seats_for_each_socket())))
        _bind(commands, state, COMMANDS_SOCKET, settings.commands, keys)
        keyed_events = events.get_string(zmq.LAST_ENDPOINT) if keys and settings.events else None
        yield Sockets(events, commands, keys, keyed_events, subscribers, commanders)


def _bind(
    socket: zmq.Socket[bytes], state: Path, name: str, tcp: str | None, keys: KeyList | None
) -> None:
    address = ipc_address(state, name)
    try:
        socket.bind(address)
        (state / name).chmod(0o660)
        if tcp is not None:
            # Each listener keeps the options that it was bound with, so these spare the local one.
            address = tcp
            socket.ipv6 = "[" in tcp
            keep_alive(socket)
            if keys:
                socket.curve_secretkey = keys.secret_key.encode()
                socket.curve_server = True
            socket.bind(tcp)
    except zmq.ZMQError as error:
        # An address may come free or come up later, and systemd starts us again unless we exit 2.
        may_pass = error.errno in (zmq.EADDRINUSE, zmq.EADDRNOTAVAIL)
        raise (OSError if may_pass else InputError)(
            f"Cannot listen on {address}: {error.strerror}. Check the [bus] settings, "
            "and that no other program uses the address."
        ) from None
