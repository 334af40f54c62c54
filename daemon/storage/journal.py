"""The journal: every run, with the events that were published about it and its raw scans.

Within its size limit it drops the oldest raw scans first, then the oldest views and votes. Runs
and their verdicts stay for good. A quarter of the limit is kept for the newest scans, or after some
months old views would leave no room for any.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from beliefscan.compute.errors import InputError
from beliefscan.daemon.storage import history
from beliefscan.daemon.storage.database import (
    DamagedFileError,
    LockedError,
    StorageError,
    explained,
    is_sound,
    log_of,
    log_size,
    open_database,
    pragma,
    transaction,
)
from beliefscan.daemon.storage.journal_format import JOURNAL_SCHEMA, VERDICT_BODY
from beliefscan.daemon.storage.run_search import condition_of, totals_of
from beliefscan.protocol import codec
from beliefscan.protocol.commands import Method, RunFilter
from beliefscan.protocol.events import AnyEvent, Journaled, Verdict, View, Votes
from beliefscan.protocol.replies import RunSummary, RunTotals
from beliefscan.protocol.state_folders import is_served

_SUMMARY = "run, started, views, object, reason, confidence, tag, library_revision, seconds, detail"
_FETCH_BATCH = 100
_PRUNE_BATCH = 16
_MOST_SLACK = 8e6  # bytes freed beyond need; a run waits while they are
_MOST_PRUNED = 32e6  # bytes in one transaction; more than the largest view
_RECENT_SHARE = 0.25
_WAL_BYTES = 8 * 2**20
_COMMIT_WAIT = 20.0  # seconds for which a view waits out another program's lock
_ALL_RUNS = RunFilter()


class Conditions(msgspec.Struct, frozen=True):
    """What a run was made under, enough to make it again."""

    version: str
    method: Method
    confidence: float
    priors: dict[str, float] | None
    calibration: Any  # the rig's settings
    is_cut_short: bool = False  # its views ran out before they had proven its name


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
        self._opened: dict[int, float] = {}  # runs, by the monotonic clock
        self._reached: history.Reached | None = None
        check_after_crash(path)
        self._sql = open_database(path, JOURNAL_SCHEMA, create=create, upgrade=create)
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

    def begin_boot(self, boot: str) -> int:
        """Note that a daemon starts to write. Gives the cursor that it is to go on from."""
        with transaction(self._sql, self.path):
            reached = history.add_boot(self._sql, boot, history.reached_beside(self.path))
        self._reached = reached
        history.note_reached(self.path, reached)
        return reached.cursor

    def open_run(self, conditions: Conditions, library_revision: int, tag: str | None) -> int:
        with transaction(self._sql, self.path):
            run = history.reached_in(self._sql).joined(self._reached or history.Reached()).run + 1
            self._query(
                "INSERT INTO runs (run, started, tag, library_revision, conditions) "
                "VALUES (?, ?, ?, ?, ?)",
                *(run, time.time(), tag, library_revision, self._conditions_id(conditions)),
            )
        self._opened[run] = time.monotonic()
        self._note_reached(history.Reached(run=run))
        return run

    def amend_run(self, run: int, conditions: Conditions) -> None:
        with self._recording():
            [old] = self._of_run(run, "conditions")
            new = self._conditions_id(conditions)
            self._query("UPDATE runs SET conditions = ? WHERE run = ?", new, run)
            in_use = "SELECT 1 FROM runs WHERE conditions = id ORDER BY run DESC"
            self._query(f"DELETE FROM conditions WHERE id = ? AND NOT EXISTS ({in_use})", old)

    def commit(self, entries: Sequence[Entry]) -> None:
        """Store all of the entries durably, or none."""
        execute = self._sql.execute
        with self._recording():
            for entry in entries:
                event = entry.event
                row = (event.cursor, event.run, event.topic(), event.seq, entry.body)
                execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", row)
                if entry.scan is not None:
                    execute("INSERT INTO scans VALUES (?, ?)", (event.cursor, entry.scan))
                if isinstance(event, View):
                    execute("UPDATE runs SET views = ? WHERE run = ?", (event.view, event.run))
                elif isinstance(event, Verdict):
                    self._close_run(event)
        self._note_reached(history.Reached(cursor=entries[-1].event.cursor))

    def size(self) -> int:
        """Bytes in use. The write-ahead log beside the file adds a few megabytes."""
        with explained(self.path):
            pages = pragma(self._sql, "page_count") - pragma(self._sql, "freelist_count")
            return pages * pragma(self._sql, "page_size")

    def held_log(self) -> int:
        """The log's bytes if a reader makes it grow, else 0. One that was let go is cut back."""
        if (size := log_size(self.path)) <= _WAL_BYTES:
            return 0
        with self._waiting(0):
            [(_, pages, copied)] = self._query("PRAGMA wal_checkpoint(TRUNCATE)")
        with explained(self.path):
            return size if (pages - copied) * pragma(self._sql, "page_size") > _WAL_BYTES else 0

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
            with self._waiting(0):
                with transaction(self._sql, self.path):
                    for drop in drops:
                        while self.size() > target and drop():
                            pass
                with explained(self.path):
                    self._sql.executescript("PRAGMA incremental_vacuum")
        except LockedError:
            pass  # the next step will do
        except StorageError:
            self._only_verdicts_to = 0  # what was dropped is back
            raise
        return self.size()

    def counts(self) -> dict[str, int]:
        """The last `seq` of each topic."""
        return {kind.topic(): self._last(kind.topic(), "seq") for kind in (View, Votes, Verdict)}

    def open_runs(self) -> list[RunSummary]:
        rows = self._query(f"SELECT {_SUMMARY} FROM runs WHERE reason IS NULL ORDER BY run")
        return [RunSummary(*row) for row in rows]

    def runs(
        self,
        chosen: RunFilter = _ALL_RUNS,
        *,
        before: int | None = None,
        limit: int | None = None,
        poses: bool = False,
    ) -> list[RunSummary]:
        """Newest first. Their `poses` take longer, since each is read from its verdict."""
        condition, parameters = condition_of(chosen)
        verdict = f"iif(object NOT NULL, {VERDICT_BODY}, NULL)" if poses else "NULL"
        query = (
            f"SELECT {_SUMMARY}, {verdict} FROM runs WHERE {condition} AND run < ? "
            "ORDER BY run DESC LIMIT ?"
        )
        parameters += [2**62 if before is None else before, limit or -1]
        with explained(self.path), closing(self._sql.execute(query, parameters)) as rows:
            return [self._summary(row) for row in rows]

    def run_numbers(self, chosen: RunFilter, *, limit: int | None = None) -> list[int]:
        """Newest first."""
        condition, parameters = condition_of(chosen)
        query = f"SELECT run FROM runs WHERE {condition} ORDER BY run DESC LIMIT ?"
        return [run for (run,) in self._query(query, *parameters, limit or -1)]

    def totals(self, chosen: RunFilter = _ALL_RUNS) -> RunTotals:
        with self._snapshot():
            return totals_of(self._sql, chosen)

    def run(self, run: int) -> RunSummary:
        return self._summary(self._of_run(run, f"{_SUMMARY}, {VERDICT_BODY}"))

    def conditions(self, run: int) -> Conditions:
        [text] = self._of_run(run, "(SELECT body FROM conditions WHERE id = runs.conditions)")
        return msgspec.json.decode(text, type=Conditions)

    def events_of(self, run: int) -> list[AnyEvent]:
        rows = self._query("SELECT body FROM events WHERE run = ? ORDER BY cursor", run)
        return [self._decode(body) for (body,) in rows]

    def events_after(self, cursor: int, boot: str = "") -> list[AnyEvent]:
        """The next batch, with none left out. Raises RefusedError where some are not to be had.

        Args:
            boot: In which the cursor was heard, to tell whether it was in this journal's history.
        """
        with self._snapshot():
            history.check_cursor(self._sql, cursor, boot)
            rows = self._query(
                "SELECT cursor, body FROM events WHERE cursor > ? ORDER BY cursor LIMIT ?",
                *(cursor, _FETCH_BATCH),
            )
            resume = rows[0][0] - 1 if rows else history.last_cursor(self._sql)
            if resume != cursor:
                raise history.gap_after(self._sql, cursor, resume)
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

    def _close_run(self, verdict: Verdict) -> None:
        opened = self._opened.pop(verdict.run, None)  # none if a crash or a full disk left it open
        seconds = None if opened is None else time.monotonic() - opened
        self._query(
            "UPDATE runs SET object = ?, reason = ?, confidence = ?, seconds = ?, detail = ? "
            "WHERE run = ?",
            *(verdict.object, verdict.reason, verdict.confidence, seconds, verdict.detail),
            verdict.run,
        )

    def _conditions_id(self, conditions: Conditions) -> int:
        text = msgspec.json.encode(conditions).decode()
        self._query("INSERT OR IGNORE INTO conditions (body) VALUES (?)", text)
        return int(self._query("SELECT id FROM conditions WHERE body = ?", text)[0][0])

    def _note_reached(self, numbers: history.Reached) -> None:
        if self._reached is not None:
            self._reached = self._reached.joined(numbers)
            history.note_reached(self.path, self._reached)

    def _summary(self, row: tuple[Any, ...]) -> RunSummary:
        *columns, body = row
        last = self._decode(body) if body else None
        columns.append(last.pose if isinstance(last, Verdict) else None)
        return RunSummary(*columns)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        """A transaction that an open run cannot do without, so that failing it is a fault."""
        try:
            with self._waiting(_COMMIT_WAIT), transaction(self._sql, self.path):
                yield
        except LockedError as error:
            raise StorageError(f"Another program keeps {self.path} locked. End it.") from error

    @contextmanager
    def _waiting(self, seconds: float) -> Iterator[None]:
        usual = pragma(self._sql, "busy_timeout")
        self._query(f"PRAGMA busy_timeout = {round(1000 * seconds)}")
        try:
            yield
        finally:
            self._query(f"PRAGMA busy_timeout = {usual}")

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        with explained(self.path), self._sql:
            self._sql.execute("BEGIN")
            yield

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


def check_after_crash(path: Path) -> None:
    """SQLite applies a leftover log to any file of that name, and for good once it closes it."""
    is_left_over = log_size(path) and not is_served(path.parent)
    if is_left_over and path.is_file() and not is_sound(path, JOURNAL_SCHEMA):
        raise DamagedFileError(
            f"{path} is damaged, or does not belong with {log_of(path).name}, which a crash left "
            "beside it. Both were left as they are. To bring back a backup, use "
            "`beliefscan restore` rather than copying it."
        )


def _pruned(run: int) -> PrunedError:
    return PrunedError(
        f"The scans of run {run} were dropped to keep the journal within its limit. "
        "Raise journal.limit_mb to keep more."
    )
