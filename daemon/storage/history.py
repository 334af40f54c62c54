"""A journal's identity: which starts of the daemon wrote it, and how far each of them came.

A name or a random id would not do, since a backup shares it with its original. But a subscriber
knows in which boot it heard its cursor, and a restored journal lacks that boot or the end of it.

For subscribers that keep only a cursor, a small file beside the journal remembers the highest
numbers given out in the folder. A shorter journal goes on beyond them, so the gap shows.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from beliefscan.daemon.storage.folder import REACHED_FILE
from beliefscan.daemon.storage.private import make_private_file
from beliefscan.protocol.replies import RefusedError


class Reached(NamedTuple):
    """The highest numbers given out."""

    cursor: int = 0
    run: int = 0

    def joined(self, other: "Reached") -> "Reached":
        return Reached(*map(max, self, other))


def reached_in(sql: sqlite3.Connection) -> Reached:
    """By the events and runs of a journal in any format."""
    both = "SELECT (SELECT max(cursor) FROM events), (SELECT max(run) FROM runs)"
    return Reached(*(number or 0 for number in sql.execute(both).fetchone()))


def reached_beside(journal: Path) -> Reached | None:
    try:
        cursor, run = map(int, journal.with_name(REACHED_FILE).read_bytes().split())
    except (FileNotFoundError, ValueError):
        return None
    return Reached(cursor, run)


def note_reached(journal: Path, reached: Reached) -> None:
    """Overwrites in place and does not sync, so it costs a commit nothing and cannot fail it."""
    path = journal.with_name(REACHED_FILE)
    with suppress(OSError):
        make_private_file(path)
        with path.open("r+b", buffering=0) as file:
            file.write(b"%20d %20d\n" % reached)


def last_cursor(sql: sqlite3.Connection) -> int:
    [start] = sql.execute("SELECT coalesce(max(start), 0) FROM boots").fetchone()
    return max(reached_in(sql).cursor, int(start))


def add_boot(sql: sqlite3.Connection, boot: str, earlier: Reached | None) -> Reached:
    """Record a start of the daemon, and give the numbers that it goes on from."""
    found, given = last_cursor(sql), earlier or Reached()
    start = given.cursor + 1 if given.cursor > found else found  # one more: all see a gap
    is_restored = start > found or earlier is None
    sql.execute("INSERT INTO boots VALUES (NULL, ?, ?, ?, ?)", (boot, found, start, is_restored))
    return Reached(start, max(reached_in(sql).run, given.run))


def check_cursor(sql: sqlite3.Connection, cursor: int, boot: str) -> None:
    """Refuse a cursor that is no place in this journal. `boot` is where it was heard, if known."""
    leapt_over = "SELECT start FROM boots WHERE found < ?1 AND ?1 < start"
    if leap := sql.execute(leapt_over, [cursor]).fetchone():
        raise _replaced(cursor, leap[0])
    if boot:
        known = sql.execute("SELECT number FROM boots WHERE boot = ?", [boot]).fetchone()
        # Format 1 kept no boots, so an unknown one may be from before the first that is listed.
        following = "SELECT found, start FROM boots WHERE number > ? ORDER BY number LIMIT 1"
        found, start = sql.execute(following, known or [0]).fetchone() or (cursor, cursor)
        if cursor > found:
            raise _replaced(cursor, start if known else _parting(sql, cursor))
    if cursor > (last := last_cursor(sql)):
        message = f"There is no view, votes or verdict after {last}. Was the journal replaced?"
        raise RefusedError("expired", message, resume_after=_parting(sql, cursor))


def gap_after(sql: sqlite3.Connection, cursor: int, resume: int) -> RefusedError:
    """Why the journal has no events from after `cursor` up to `resume`."""
    if sql.execute("SELECT 1 FROM boots WHERE found = ? AND start > found", [cursor]).fetchall():
        return _replaced(cursor, resume)
    message = f"Events {cursor + 1} to {resume} have been pruned from the journal."
    return RefusedError("expired", message, resume_after=resume)


def _parting(sql: sqlite3.Connection, cursor: int) -> int:
    """Where a history that we lack left ours: at the last restore, or else at the beginning."""
    last_restore = "SELECT max(start) FROM boots WHERE is_restored AND found <= ?"
    return int(sql.execute(last_restore, [cursor]).fetchone()[0] or 0)


def _replaced(cursor: int, resume: int) -> RefusedError:
    return RefusedError(
        "expired",
        f"The journal was restored or replaced, and does not go on from cursor {cursor}. "
        f"Its events go on after {resume}.",
        resume_after=resume,
    )
