"""The thread that owns the command socket. It never waits on anything else, so `stop` is heard."""

import os
import queue
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import zmq

from beliefscan.daemon.bus.keys import Role
from beliefscan.daemon.bus.refusals import as_refusal
from beliefscan.daemon.bus.sockets import Sockets
from beliefscan.protocol import codec
from beliefscan.protocol.commands import AnyCommand, Ping, Query, Stop
from beliefscan.protocol.replies import RefusedError, Reply

MAX_FRAMES = 8  # a route through a few proxies, and the command
TRACKED_PEERS = 1000


@dataclass(frozen=True)
class Request:
    """A well-formed command from a peer that may send it. Any thread may `answer`, once."""

    command: AnyCommand
    size: int
    answer: Callable[[Reply], None]


def refusal(id: str, error: Exception) -> Reply:
    said = as_refusal(error)
    return Reply(
        id=id, ok=False, error=said.code, message=str(said), resume_after=said.resume_after
    )


class RateLimit:
    """A token bucket for each peer, a second deep."""

    def __init__(self, per_second: int) -> None:
        self._rate = per_second
        self._buckets: OrderedDict[bytes, tuple[float, float]] = OrderedDict()

    def admits(self, peer: bytes, now: float) -> bool:
        tokens, since = self._buckets.pop(peer, (self._rate, now))
        tokens = min(self._rate, tokens + (now - since) * self._rate)
        self._buckets[peer] = (tokens - (tokens >= 1), now)
        if len(self._buckets) > TRACKED_PEERS:
            self._buckets.popitem(last=False)
        return tokens >= 1


class CommandServer:
    """Decodes and vets commands, and hands them to `handle`, which may raise RefusedError."""

    def __init__(
        self, sockets: Sockets, per_second: int, handle: Callable[[Request], None]
    ) -> None:
        self.refused = 0
        self._socket = sockets.commands
        self._keys = sockets.keys
        self._commanders = sockets.commanders
        self._admissions = (sockets.subscribers, sockets.commanders)
        self._limit = RateLimit(per_second)
        self._handle = handle
        self._replies: queue.SimpleQueue[list[bytes]] = queue.SimpleQueue()
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._poller = zmq.Poller()
        for source in (self._socket, self._wake, *(each.monitor for each in self._admissions)):
            self._poller.register(source, zmq.POLLIN)

    def step(self, timeout: float) -> None:
        """Take at most one command, waiting briefly for it, and send the replies that are due."""
        ready = dict(self._poller.poll(round(1000 * timeout)))
        if self._wake in ready:
            os.eventfd_read(self._wake)
        for admission in self._admissions:
            if admission.monitor in ready:
                admission.update()
        if self._socket in ready:
            self._receive(self._socket.recv_multipart(copy=False))
        while not self._replies.empty():
            self._socket.send_multipart(self._replies.get())

    def close(self) -> None:
        os.close(self._wake)

    def _receive(self, frames: list[zmq.Frame]) -> None:
        route, body = [frame.bytes for frame in frames[:-1][:MAX_FRAMES]], frames[-1]
        has_way_back = len(frames) <= MAX_FRAMES

        def answer(reply: Reply) -> None:
            if has_way_back:
                self._replies.put([*route, codec.encode_reply(reply)])
                os.eventfd_write(self._wake, 1)

        id = ""
        try:
            command = codec.decode_command(body.buffer)
            id = command.id
            if not (has_way_back or isinstance(command, Stop)):
                raise RefusedError("invalid", f"A command may have {MAX_FRAMES} frames at most.")
            self._vet(command, body, route[0])
            self._handle(Request(command, len(body), answer))
        except codec.MalformedError as error:
            self.refused += 1
            answer(refusal(error.id, RefusedError("invalid", f"Malformed command: {error}")))
        except Exception as error:
            self.refused += 1
            answer(refusal(id, error))

    def _vet(self, command: AnyCommand, frame: zmq.Frame, connection: bytes) -> None:
        key = self._public_key(frame)
        role: Role | None = self._keys.role(key) if self._keys and key else "control"
        if role is None:
            raise RefusedError("forbidden", "This key has been removed from the daemon's list.")
        if role == "watch" and not isinstance(command, Query):
            raise RefusedError("forbidden", "This key may only watch.")
        is_seated = self._commanders.hear(int(frame.get(zmq.SRCFD)))
        if not (is_seated or isinstance(command, Stop | Ping)):
            raise RefusedError(
                "busy",
                f"The daemon has {self._commanders.seats} connections already, and takes only "
                "`stop` and `ping` from further ones. Close the clients that are not in use.",
            )
        peer = key.encode() if key else connection
        if not isinstance(command, Stop) and not self._limit.admits(peer, time.monotonic()):
            raise RefusedError("too_fast", "More commands than bus.commands_per_second allows.")

    def _public_key(self, frame: zmq.Frame) -> str | None:
        """The sender's key. Peers on the local socket have none; its permissions admit them."""
        if self._keys is None:
            return None
        try:
            return str(frame.get("User-Id"))
        except (zmq.ZMQError, UnicodeDecodeError):
            return None
