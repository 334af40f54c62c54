"""Other programs that lock or read the daemon's files, or set its clock."""

import sqlite3
import threading
import time
from contextlib import closing

import pytest

from beliefscan.daemon.storage import database
from beliefscan.protocol import RefusedError, commands
from tests.daemon.harness import seen, submit_run, until


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT", 0.1)


def outsider(path):
    return closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False))


def refusal_of(call):
    with pytest.raises(RefusedError) as refusal:
        call()
    return refusal.value


def test_a_locked_library_stops_no_run_and_is_no_fault(client, state):
    with outsider(state / "library.db") as sql:
        sql.execute("BEGIN EXCLUSIVE")
        client.start()
        assert refusal_of(lambda: client.call(commands.Forget(name="block"))).code == "busy"
        client.call(commands.Submit(scan=seen("lemon")))
        assert client.finish().views == 1
    client.call(commands.Forget(name="block"))
    assert client.status().counters["faults"] == 0


def test_no_run_begins_on_a_library_that_is_known_to_be_stale(client, state):
    with outsider(state / "library.db") as sql:
        sql.execute("PRAGMA locking_mode = EXCLUSIVE")
        sql.execute("UPDATE library SET revision = revision + 1")
        assert refusal_of(client.start).code == "busy"
    client.start()


def test_a_locked_journal_is_busy_before_a_run_and_waited_for_within_one(client, state):
    with outsider(state / "journal.db") as sql:
        sql.execute("BEGIN IMMEDIATE")
        assert refusal_of(client.start).code == "busy"
        sql.rollback()
        client.start()
        sql.execute("BEGIN IMMEDIATE")
        release = threading.Timer(3 * database.LOCK_WAIT, sql.rollback)
        release.start()
        client.finish()
        release.join()
    assert client.status().counters["faults"] == 0


def test_a_reader_that_holds_the_log_is_reported_and_the_space_comes_back(
    client, state, monkeypatch
):
    monkeypatch.setattr("beliefscan.daemon.storage.journal._WAL_BYTES", 50_000)
    log = state / "journal.db-wal"
    with outsider(state / "journal.db") as sql:
        sql.execute("BEGIN")
        sql.execute("SELECT * FROM runs").fetchall()
        submit_run(client, "lemon", views=3)
        status = until(lambda: (now := client.status()).journal_bytes > log.stat().st_size and now)
        assert "Another program" in status.journal_warning
    until(lambda: not client.status().journal_warning)
    assert log.stat().st_size <= 50_000


@pytest.mark.parametrize("jump", [3600, -3600])
def test_a_jump_of_the_clock_refuses_no_command_and_spoils_no_cycle_time(client, monkeypatch, jump):
    client.start()
    client.status()
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + jump)
    assert client.finish().run == 1
    assert 0 < client.request(commands.ListRuns()).runs[0].seconds < 600
