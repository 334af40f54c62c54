"""Fills in the envelope of events."""

import secrets
import time
from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from msgspec.structs import replace

from beliefscan.protocol.events import Event, Journaled

E = TypeVar("E", bound=Event)


class EventNumbering:
    """Numbers events within their topics, going on from `counts` {topic: last seq}."""

    def __init__(self, rig: str, simulated: bool, counts: Mapping[str, int] | None = None) -> None:
        self.rig = rig
        self.simulated = simulated
        self.boot = secrets.token_hex(8)
        self._counts = Counter(counts)
        self.cursor = self._counts.total()

    def stamp(self, event: E) -> E:
        """The event as the next of its topic."""
        [stamped] = self.preview(event)
        self.count(stamped)
        return stamped

    def preview(self, *events: E) -> list[E]:
        """Events of different topics as they would be stamped. `count` those that are then used."""
        cursor = self.cursor
        stamped = []
        for event in events:
            cursor += isinstance(event, Journaled)
            stamped.append(
                replace(
                    event,
                    rig=self.rig,
                    simulated=self.simulated,
                    time=time.time(),
                    boot=self.boot,
                    seq=self._counts[event.topic()] + 1,
                    cursor=cursor,
                )
            )
        return stamped

    def count(self, event: Event) -> None:
        self._counts[event.topic()] = event.seq
        self.cursor = max(self.cursor, event.cursor)
