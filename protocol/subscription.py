"""The client's end of the event socket, which mends gaps from the daemon's journal."""

import contextlib
import time
from collections import deque
from collections.abc import Iterable

import zmq

from beliefscan.protocol import codec
from beliefscan.protocol.channel import CommandChannel
from beliefscan.protocol.commands import Fetch, Ping
from beliefscan.protocol.endpoint import Endpoint, NoDaemonError
from beliefscan.protocol.events import AnyEvent, Journaled, Status
from beliefscan.protocol.replies import RefusedError


class Subscription:
    """Hands out each view, votes and verdict after a cursor once, and in order.

    Every event tells how far the journal has come. One that is ahead of what has been handed out
    is held back until the events between have been fetched. Other topics are never made up for.

    Attributes:
        boot: In which `cursor` was heard, or empty if that is not known. By it the daemon tells
            whether its journal still has that history.
    """

    def __init__(
        self, endpoint: Endpoint, channel: CommandChannel, topics: Iterable[str], start: Status
    ) -> None:
        self.cursor = start.cursor
        self.boot = start.boot
        self._channel = channel
        self._fetched: deque[AnyEvent] = deque()
        self._held: AnyEvent | None = None
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        for topic in topics:
            self._socket.subscribe(topic)
        endpoint.connect(self._socket, endpoint.events)

    def next(self, timeout: float | None) -> AnyEvent | None:
        """The next event, or None if there is none within the time.

        Raises RefusedError("expired") where events are gone for good; one may then go on.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            if self._fetched:
                event = self._fetched.popleft()
            elif self._held is None:
                left = None if deadline is None else max(0, deadline - time.monotonic())
                if not self._socket.poll(None if left is None else round(left * 1000)):
                    return None
                self._held = codec.decode_event(self._socket.recv_multipart()[-1])
                continue
            elif self._is_ahead(self._held):
                self._catch_up()
                continue
            else:
                event, self._held = self._held, None
                if isinstance(event, Journaled) and event.boot != self.boot:
                    continue  # from a daemon that has gone: it is fetched, if the journal has it
            if not isinstance(event, Journaled):
                return event
            if event.cursor == self.cursor + 1:
                self.cursor += 1
                return event

    def expect(self, event: AnyEvent) -> None:
        """Hand out an event that came another way, after all that went before it."""
        self._held = self._held or event

    def close(self) -> None:
        self._socket.close()

    def _is_ahead(self, event: AnyEvent) -> bool:
        if event.boot != self.boot:
            with contextlib.suppress(NoDaemonError):
                self._follow_restart()
        return event.cursor - isinstance(event, Journaled) > self.cursor

    def _follow_restart(self) -> None:
        present = self._channel.request(Ping()).status
        if present and present.boot != self.boot:
            self._fetch()  # for its refusal
            self.boot = present.boot

    def _catch_up(self) -> None:
        with contextlib.suppress(NoDaemonError):
            self._fetched.extend(self._fetch())
        if self._fetched:
            self.boot = self._fetched[-1].boot
        else:
            self._held = None  # the next event, if only a heartbeat, brings us here again

    def _fetch(self) -> list[AnyEvent]:
        try:
            return self._channel.request(Fetch(after=self.cursor, boot=self.boot)).events
        except RefusedError as refusal:
            if refusal.resume_after is not None:
                self.cursor, self.boot = refusal.resume_after, ""
            self._held = None
            raise
