import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from beliefscan.compute.errors import InputError
from beliefscan.daemon.storage.database import (
    Schema,
    StorageError,
    back_up,
    open_database,
    pragma,
    transaction,
)

FIRST = Schema(
    kind="shelf",
    maker="make",
    application_id=7,
    journal_mode="DELETE",
    tables="""
        CREATE TABLE boxes (name TEXT PRIMARY KEY);  -- a comment; with a semicolon
        CREATE TABLE things (box TEXT REFERENCES boxes ON DELETE CASCADE);
        INSERT INTO boxes VALUES ('a;b');
        INSERT INTO things VALUES ('a;b')
    """,
)
REBUILD = """
    CREATE TABLE new (name TEXT PRIMARY KEY, size INTEGER);
    INSERT INTO new SELECT name, 1 FROM boxes;
    DROP TABLE boxes;
    ALTER TABLE new RENAME TO boxes;
"""
THIRD = replace(
    FIRST, migrations=(REBUILD, lambda sql: sql.execute("UPDATE boxes SET size = size * 2"))
)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "odd? #name%.db"
    open_database(path, FIRST, create=True).close()
    return path


def contents(path, **options):
    with closing(open_database(path, THIRD, **options)) as sql:
        assert pragma(sql, "user_version") == 3
        return sql.execute("SELECT * FROM boxes JOIN things ON box = name").fetchall()


def test_old_and_new_files_take_each_migration_once(old, tmp_path):
    assert contents(old) == contents(old) == [("a;b", 2, "a;b")]
    assert contents(tmp_path / "new.db", create=True) == contents(old)
    with pytest.raises(InputError, match="newer release"):
        open_database(old, FIRST)


KILLED = """
import os, pathlib, sys
from beliefscan.daemon.storage.database import Schema, open_database
spill = "CREATE TABLE filler AS SELECT randomblob(5000000)"
steps = ("DELETE FROM things", spill, lambda _: os.kill(os.getpid(), 9))
open_database(pathlib.Path(sys.argv[1]), Schema("", "", 7, "", "DELETE", steps))
"""


def test_a_kill_amid_a_migration_leaves_the_file_as_it_was(old):
    before = old.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED, old]).returncode == -signal.SIGKILL
    assert old.read_bytes() != before
    open_database(old, FIRST).close()
    assert old.read_bytes() == before


def test_a_read_only_file_is_migrated_in_memory_and_refuses_changes(old, monkeypatch):
    before = old.read_bytes()
    monkeypatch.setattr(os, "access", lambda *_: False)  # modes mean nothing to root
    assert contents(old) == [("a;b", 2, "a;b")]
    with (
        closing(open_database(old, THIRD)) as sql,
        pytest.raises(StorageError, match="may write"),
        transaction(sql, old),
    ):
        sql.execute("DELETE FROM boxes")
    assert old.read_bytes() == before


def test_a_backup_keeps_the_old_format_so_that_an_upgrade_can_be_undone(old, tmp_path):
    back_up(old, THIRD, tmp_path / "copy.db")
    for path in (old, tmp_path / "copy.db"):
        with closing(sqlite3.connect(path)) as sql:
            assert pragma(sql, "user_version") == 1


def test_a_commit_syncs_the_folder_too(old):
    with closing(open_database(old, FIRST)) as sql:
        assert pragma(sql, "synchronous") == 3
