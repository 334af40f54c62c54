"""The journal's tables, from format 1 on."""

import sqlite3

import msgspec

from beliefscan.daemon.storage.database import DamagedFileError, Schema, run_script

# Of the row of `runs` in hand. A run's last event is its verdict, once it has one.
VERDICT_BODY = "(SELECT body FROM events WHERE events.run = runs.run ORDER BY cursor DESC LIMIT 1)"

_FORMAT_1 = """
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
"""

# Runs share their conditions, which leaves rows so short that any filter can read them all.
_FORMAT_2 = """
    CREATE TABLE conditions (id INTEGER PRIMARY KEY, body TEXT NOT NULL UNIQUE);
    INSERT OR IGNORE INTO conditions (body) SELECT conditions FROM runs;
    CREATE TABLE short_runs (
        run INTEGER PRIMARY KEY, started REAL NOT NULL, views INTEGER NOT NULL DEFAULT 0,
        object TEXT, reason TEXT, confidence REAL, tag TEXT, library_revision INTEGER NOT NULL,
        conditions INTEGER NOT NULL, seconds REAL, detail TEXT);
    INSERT INTO short_runs
        SELECT run, started, views, object, reason, confidence, tag, library_revision,
            (SELECT id FROM conditions WHERE body = runs.conditions), NULL, NULL
        FROM runs;
    DROP TABLE runs;
    ALTER TABLE short_runs RENAME TO runs;
    CREATE INDEX open_runs ON runs (run) WHERE reason IS NULL;
    CREATE TABLE boots (
        number INTEGER PRIMARY KEY, boot TEXT NOT NULL UNIQUE, found INTEGER NOT NULL,
        start INTEGER NOT NULL, is_restored INTEGER NOT NULL)
"""


class _Ending(msgspec.Struct):
    time: float
    detail: str | None = None


def _to_format_2(sql: sqlite3.Connection) -> None:
    run_script(sql, _FORMAT_2)
    ended = f"SELECT run, started, reason, {VERDICT_BODY} FROM runs WHERE reason IS NOT NULL"
    updates = []
    for run, started, reason, body in sql.execute(ended):
        try:
            ending = msgspec.msgpack.decode(body or b"", type=_Ending)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise DamagedFileError(
                f"The journal's verdict of run {run} is damaged. Restore a backup."
            ) from None
        # The next start may have closed an interrupted run, and the clock may have been set.
        is_timed = reason != "interrupted" and ending.time >= started
        updates.append((ending.time - started if is_timed else None, ending.detail, run))
    sql.executemany("UPDATE runs SET seconds = ?, detail = ? WHERE run = ?", updates)


JOURNAL_SCHEMA = Schema(
    kind="journal",
    maker="beliefscan run",
    application_id=int.from_bytes(b"BSjr"),
    journal_mode="WAL",
    tables=_FORMAT_1,
    migrations=(_to_format_2,),
)
