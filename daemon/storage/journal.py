"""The journal: every run, with the events that were published about it and its raw scans.

Within its size limit it drops the oldest raw scans first, then the oldest views and votes. Runs
and their verdicts stay for good. A quarter of the limit is kept for the newest scans, or after some
months old views would leave no room for any.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from beliefscan.compute.errors import InputError
from beliefscan.daemon.storage.database import (
    DamagedFileError,
    Schema,
    StorageError,
    explained,
    open_database,
    pragma,
    transaction,
)
from beliefscan.protocol import codec
from beliefscan.protocol.commands import Method
from beliefscan.protocol.events import AnyEvent, Journaled, Verdict, View, Votes
from beliefscan.protocol.replies import RefusedError, RunSummary

JOURNAL_SCHEMA = Schema(
    kind="journal",
    maker="beliefscan run",
    application_id=int.from_bytes(b"BSjr"),
    journal_mode="WAL",
    tables="""
        CREATE TABLE rig (simulated INTEGER NOT NULL);
        CREATE TABLE runs (
            run INTEGER PRIMARY KEY, started REAL NOT NULL, views INTEGER NOT NULL DEFAULT 0,
            object TEXT, reason TEXT, confidence REAL, tag TEXT,
            library_revision INTEGER NOT NULL, conditions TEXT NOT NULL);
        CREATE INDEX open_runs ON runs (run) WHERE reason IS NULL;
        CREATE TABLE events (
            cursor INTEGER PRIMARY KEY, run INTEGER NOT NULL, topic TEXT NOT NULL,
            seq INTEGER NOT NULL, body BLOB NOT NULL);
        CREATE INDEX events_by_run ON events (run);
        CREATE TABLE scans (cursor INTEGER PRIMARY KEY, body BLOB NOT NULL)
    """,
)
_SUMMARY = "run, started, views, object, reason, confidence, tag, library_revision"
_FETCH_BATCH = 100
_PRUNE_BATCH = 16
_MOST_SLACK = 8e6  # bytes freed beyond need; a run waits while they are
_MOST_PRUNED = 32e6  # bytes in one transaction; more than the largest view
_RECENT_SHARE = 0.25
_WAL_BYTES = 8 * 2**20


class Conditions(msgspec.Struct, frozen=True):
    """What a run was made under, enough to make it again."""

    version: str
    method: Method
    confidence: float
    priors: dict[str, float] | None
    calibration: Any  # the rig's settings


@dataclass(frozen=True)
class Entry:
    """A stamped event, its bytes on the wire, and for a view its packed scan."""

    event: Journaled
    body: bytes
    scan: bytes | None = None


class Journal:
    """One connection to the file. A daemon has one that writes; any number may read beside it."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self._only_verdicts_to = 0  # a cursor; spares each pruning a walk past all of them
        self._sql = open_database(path, JOURNAL_SCHEMA, create=create)
        self._query(f"PRAGMA journal_size_limit = {_WAL_BYTES}")

    def close(self) -> None:
        self._sql.close()

    def claim_for(self, *, simulated: bool) -> None:
        """Keep the records of real and simulated rigs apart."""
        with transaction(self._sql, self.path):
            claimed = self._query("SELECT simulated FROM rig")
            if not claimed:
                self._query("INSERT INTO rig VALUES (?)", simulated)
            elif bool(claimed[0][0]) != simulated:
                raise InputError(
                    f"{self.path.parent} belongs to a {'real' if simulated else 'simulated'} rig. "
                    "Name another folder with --state."
                )

    def open_run(self, conditions: Conditions, library_revision: int, tag: str | None) -> int:
        [(run,)] = self._query(
            "INSERT INTO runs (started, tag, library_revision, conditions) VALUES (?, ?, ?, ?) "
            "RETURNING run",
            *(time.time(), tag, library_revision, msgspec.json.encode(conditions).decode()),
        )
        return int(run)

    def amend_run(self, run: int, conditions: Conditions) -> None:
        text = msgspec.json.encode(conditions).decode()
        self._query("UPDATE runs SET conditions = ? WHERE run = ?", text, run)

    def commit(self, entries: Sequence[Entry]) -> None:
        """Store all of the entries durably, or none."""
        execute = self._sql.execute
        with transaction(self._sql, self.path):
            for entry in entries:
                event = entry.event
                row = (event.cursor, event.run, event.topic(), event.seq, entry.body)
                execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", row)
                if entry.scan is not None:
                    execute("INSERT INTO scans VALUES (?, ?)", (event.cursor, entry.scan))
                if isinstance(event, View):
                    execute("UPDATE runs SET views = ? WHERE run = ?", (event.view, event.run))
                elif isinstance(event, Verdict):
                    execute(
                        "UPDATE runs SET object = ?, reason = ?, confidence = ? WHERE run = ?",
                        (event.object, event.reason, event.confidence, event.run),
                    )

    def size(self) -> int:
        """Bytes in use. The write-ahead log beside the file adds a few megabytes."""
        with explained(self.path):
            pages = pragma(self._sql, "page_count") - pragma(self._sql, "freelist_count")
            return pages * pragma(self._sql, "page_size")

    def prune(self, limit: int) -> int:
        """If over `limit` bytes, take one bounded step toward a little under. Gives the size."""
        if (size := self.size()) <= limit:
            return size
        # The newest view and votes stay, because numbering goes on from them.
        newest = self._last(View.topic(), "cursor")
        recent = min(newest, self._start_of_recent_scans(_RECENT_SHARE * limit))
        target = max(limit - min(limit / 50, _MOST_SLACK), size - _MOST_PRUNED)
        drops = [
            partial(self._drop_scan, before=recent),
            partial(self._drop_events, before=recent),
            partial(self._drop_scan, before=newest + 1),
            partial(self._drop_events, before=newest),
        ]
        try:
            with transaction(self._sql, self.path):
                for drop in drops:
                    while self.size() > target and drop():
                        pass
        except StorageError:
            self._only_verdicts_to = 0  # what was dropped is back
            raise
        with explained(self.path):
            self._sql.executescript("PRAGMA incremental_vacuum")
        return self.size()

    def counts(self) -> dict[str, int]:
        """The last `seq` of each topic."""
        return {kind.topic(): self._last(kind.topic(), "seq") for kind in (View, Votes, Verdict)}

    def open_runs(self) -> list[RunSummary]:
        rows = self._query(f"SELECT {_SUMMARY} FROM runs WHERE reason IS NULL ORDER BY run")
        return [RunSummary(*row) for row in rows]

    def runs(self, *, before: int | None = None, limit: int | None = None) -> list[RunSummary]:
        """Newest first."""
        rows = self._query(
            f"SELECT {_SUMMARY} FROM runs WHERE run < ? ORDER BY run DESC LIMIT ?",
            *(2**62 if before is None else before, limit or -1),
        )
        return [RunSummary(*row) for row in rows]

    def run(self, run: int) -> RunSummary:
        return RunSummary(*self._of_run(run, _SUMMARY))

    def conditions(self, run: int) -> Conditions:
        return msgspec.json.decode(self._of_run(run, "conditions")[0], type=Conditions)

    def events_of(self, run: int) -> list[AnyEvent]:
        rows = self._query("SELECT body FROM events WHERE run = ? ORDER BY cursor", run)
        return [self._decode(body) for (body,) in rows]

    def events_after(self, cursor: int) -> list[AnyEvent]:
        """The next batch, with none left out. Raises RefusedError where some are not to be had."""
        rows = self._query(
            "SELECT cursor, body FROM events WHERE cursor > ? ORDER BY cursor LIMIT ?",
            *(cursor, _FETCH_BATCH),
        )
        if not rows and cursor > (last := self._query("SELECT max(cursor) FROM events")[0][0] or 0):
            message = f"There is no view, votes or verdict after {last}. Was the journal replaced?"
            raise RefusedError("expired", message, resume_after=0)
        if rows and rows[0][0] != cursor + 1:
            resume = rows[0][0] - 1
            message = f"Events {cursor + 1} to {resume} have been pruned from the journal."
            raise RefusedError("expired", message, resume_after=resume)
        in_sequence = (body for n, (at, body) in enumerate(rows, cursor + 1) if at == n)
        return [self._decode(body) for body in in_sequence]

    def scans(self, run: int) -> Iterator[tuple[View, bytes]]:
        """Each view of a run with its packed scan. Refuses a run that has lost any."""
        views = [event for event in self.events_of(run) if isinstance(event, View)]
        if len(views) != self.run(run).views:
            raise _pruned(run)
        return ((view, self.scan(view)) for view in views)

    def scan(self, view: View) -> bytes:
        for (body,) in self._query("SELECT body FROM scans WHERE cursor = ?", view.cursor):
            return bytes(body)
        raise _pruned(view.run)

    def _start_of_recent_scans(self, size: float) -> int:
        """The cursor from which on the scans take up at most so many bytes."""
        newest_first = "SELECT cursor, length(body) FROM scans ORDER BY cursor DESC"
        with explained(self.path), closing(self._sql.execute(newest_first)) as rows:
            start = 2**62
            for cursor, length in rows:
                if (size := size - length) < 0:
                    break
                start = cursor
            return start

    def _drop_scan(self, before: int) -> bool:
        oldest = "SELECT min(cursor) FROM scans"
        sql = f"DELETE FROM scans WHERE cursor = ({oldest}) AND cursor < ? RETURNING cursor"
        return bool(self._query(sql, before))

    def _drop_events(self, before: int) -> bool:
        dropped = self._query(
            "DELETE FROM events WHERE cursor IN (SELECT cursor FROM events WHERE cursor > ? AND "
            "cursor < ? AND topic != 'verdict/' ORDER BY cursor LIMIT ?) RETURNING cursor",
            *(self._only_verdicts_to, before, _PRUNE_BATCH),
        )
        self._only_verdicts_to = max(dropped, default=(self._only_verdicts_to,))[0]
        return bool(dropped)

    def _of_run(self, run: int, columns: str) -> tuple[Any, ...]:
        for row in self._query(f"SELECT {columns} FROM runs WHERE run = ?", min(run, 2**62)):
            return row
        raise InputError(f"There is no run {run} in {self.path}. `beliefscan runs` lists them.")

    def _last(self, topic: str, column: str) -> int:
        sql = f"SELECT {column} FROM events WHERE topic = ? ORDER BY cursor DESC LIMIT 1"
        return next((int(value) for (value,) in self._query(sql, topic)), 0)

    def _decode(self, body: bytes) -> AnyEvent:
        try:
            return codec.decode_event(body)
        except codec.MalformedError as error:
            raise DamagedFileError(f"{self.path} is damaged ({error}). Restore a backup.") from None

    def _query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with explained(self.path):
            return self._sql.execute(sql, parameters).fetchall()


class PrunedError(InputError):
    """What is asked for was dropped to keep the journal within its limit."""


def _pruned(run: int) -> PrunedError:
    return PrunedError(
        f"The scans of run {run} were dropped to keep the journal within its limit. "
        "Raise journal.limit_mb to keep more."
    )
