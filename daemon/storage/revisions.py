"""The rows that hold an object's history and its number. Each call is part of a transaction."""

import secrets
import sqlite3
import time
import zlib
from dataclasses import dataclass
from itertools import count

import msgspec

from beliefscan.compute.errors import InputError
from beliefscan.protocol.commands import MAX_OBJECT_NUMBER, Placement

Picks = dict[str, Placement]
SourceIds = list[tuple[int | None, int]]  # (specimen, row of `sources`); a mesh has no specimen

COLUMNS = "label, tolerance, picks, learned, sources"


@dataclass(frozen=True)
class Content:
    """What a revision holds, and a rollback brings back. `learned` is Unix time."""

    label: str | None
    tolerance: float | None
    picks: Picks
    learned: float
    sources: SourceIds

    @staticmethod
    def of_row(
        label: str | None, tolerance: float | None, picks: str, learned: float, sources: str
    ) -> "Content":
        decode = msgspec.json.decode
        return Content(
            label, tolerance, decode(picks, type=Picks), learned, decode(sources, type=SourceIds)
        )

    @property
    def scans(self) -> int:
        return sum(specimen is not None for specimen, _ in self.sources)


def append_revision(database: sqlite3.Connection, id: int, content: Content, change: str) -> None:
    """Make this what an object is. `change` says in words what was done."""
    [(revision,)] = database.execute(
        "UPDATE objects SET revision = revision + 1, edition = ? WHERE id = ? RETURNING revision",
        [secrets.token_hex(8), id],
    ).fetchall()
    picks, sources = (msgspec.json.encode(one).decode() for one in (content.picks, content.sources))
    values = content.label, content.tolerance, picks, content.learned, sources
    database.execute(
        "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [id, revision, time.time(), change, *values],
    )


def keep_source(database: sqlite3.Connection, id: int, data: bytes) -> int:
    """The row that holds this scan or mesh of an object's, which is added if there is none."""
    row = id, zlib.crc32(data), data
    find = "SELECT id FROM sources WHERE object = ? AND checksum = ? AND data = ?"
    add = "INSERT INTO sources VALUES (NULL, ?, ?, ?) RETURNING id"
    found = database.execute(find, row).fetchall() or database.execute(add, row).fetchall()
    return int(found[0][0])


def unused_number(database: sqlite3.Connection) -> int:
    """The lowest that no object has ever had."""
    given = {number for (number,) in database.execute("SELECT number FROM numbers")}
    number = next(number for number in count(1) if number not in given)
    if number > MAX_OBJECT_NUMBER:
        raise InputError("This library has given out all its numbers. Start another.")
    return number


def give_number(database: sqlite3.Connection, id: int, number: int) -> None:
    """A number only ever means one object, since a PLC's program may still hold it."""
    owner = database.execute(
        "SELECT object, name FROM numbers LEFT JOIN objects ON id = object"
        " WHERE numbers.number = ?",
        [number],
    ).fetchone()
    if owner and owner[0] != id:
        whom = "an object that was removed" if owner[1] is None else repr(owner[1])
        raise InputError(
            f"Number {number} was given to {whom}, and numbers are never reused. Choose another."
        )
    database.execute("INSERT OR IGNORE INTO numbers VALUES (?, ?)", [number, id])
    database.execute("UPDATE objects SET number = ? WHERE id = ?", [number, id])
