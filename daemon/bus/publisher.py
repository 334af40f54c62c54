"""Publishes events, from any thread."""

import threading

import zmq

from beliefscan.daemon.bus.numbering import E, EventNumbering
from beliefscan.daemon.storage.journal import Entry, Journal
from beliefscan.protocol import codec
from beliefscan.protocol.events import Journaled, View


class Publisher:
    """Sending never blocks: a subscriber that lags loses events, and fetches them later."""

    def __init__(
        self, socket: zmq.Socket[bytes], numbering: EventNumbering, journal: Journal
    ) -> None:
        self._socket = socket
        self._numbering = numbering
        self._journal = journal
        self._lock = threading.Lock()

    def publish(self, event: E) -> E:
        """Send an event that is not journaled; returns it as stamped."""
        with self._lock:
            stamped = self._numbering.stamp(event)
            self._send(stamped.topic(), codec.encode(stamped))
        return stamped

    def preview(self, event: E) -> E:
        """The event with its envelope, for a reply. It takes no place in its topic's count."""
        with self._lock:
            return self._numbering.preview(event)[0]

    def record(self, *events: Journaled, scan: bytes | None = None) -> list[Journaled]:
        """Commit the events together, then send them. Only the thread that works may call this."""
        with self._lock:
            stamped = self._numbering.preview(*events)
        entries = [
            Entry(event, codec.encode(event), scan if isinstance(event, View) else None)
            for event in stamped
        ]
        self._journal.commit(entries)  # outside the lock: a slow disk must not silence the status
        with self._lock:
            for entry in entries:
                self._numbering.count(entry.event)
                self._send(entry.event.topic(), entry.body)
        return stamped

    def drop_subscribers(self, address: str) -> None:
        """Stop listening there, which also ends every connection that was made there."""
        with self._lock:
            self._socket.unbind(address)

    def listen(self, address: str) -> None:
        with self._lock:
            self._socket.bind(address)

    def _send(self, topic: str, body: bytes) -> None:
        self._socket.send(topic.encode(), zmq.SNDMORE)
        self._socket.send(body)
