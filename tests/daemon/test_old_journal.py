"""A journal that commit 05ffeb1 wrote, of simulated scans submitted to its daemon.

It holds a lemon, a block (with priors), a run that was stopped, and one that `kill -9` left open.
"""

import json
import lzma
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from beliefscan.daemon.storage.journal import Journal
from beliefscan.protocol import codec, commands, events
from tests.daemon.harness import cli, next_of, submit_run

RELEASED = lzma.decompress((Path(__file__).parent / "data" / "journal-05ffeb1.db.xz").read_bytes())


@pytest.fixture
def path(state):
    (state / "journal.db").write_bytes(RELEASED)
    return state / "journal.db"


def rows(path, query):
    with closing(sqlite3.connect(path)) as sql:
        return sql.execute(query).fetchall()


@pytest.mark.parametrize("is_writer", [True, False])
def test_it_opens_whole(path, is_writer):
    assert rows(path, "PRAGMA user_version") == [(1,)]
    runs = rows(path, "SELECT * FROM runs ORDER BY run")
    bodies = [body for (body,) in rows(path, "SELECT body FROM events ORDER BY cursor")]
    scans = [body for (body,) in rows(path, "SELECT body FROM scans ORDER BY cursor")]
    with closing(Journal(path, create=is_writer)) as journal:
        assert journal.events_after(0) == [codec.decode_event(body) for body in bodies]
        assert [scan for run in runs for _, scan in journal.scans(run[0])] == scans
        for *columns, conditions in runs:
            run = journal.run(columns[0])
            assert columns[:5] == [run.run, run.started, run.views, run.verdict, run.reason]
            assert columns[5:] == [run.confidence, run.tag, run.library_revision]
            assert journal.conditions(run.run).calibration == json.loads(conditions)["calibration"]
        assert journal.conditions(2).priors == {"block": 0.5}
        lemon, verdict = journal.run(1), journal.events_of(1)[-1]
        assert (lemon.seconds, lemon.pose) == (verdict.time - lemon.started, verdict.pose)
    assert (path.read_bytes() == RELEASED) != is_writer


def test_it_replays_from_a_read_only_folder(path, state, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: not mode & os.W_OK)
    assert "of 2 verdicts change; 2 runs left out" in cli("replay", "--state", state).stderr
    assert sorted(each.name for each in state.iterdir()) == ["journal.db", "library.db"]


def test_a_daemon_goes_on_from_it_and_so_does_its_subscriber(path, emulated, serve, connect):
    last = codec.decode_event(rows(path, "SELECT body FROM events ORDER BY cursor")[-1][0])
    serve(emulated)
    client = connect(after=last.cursor, boot=last.boot)
    closed = next_of(client, events.Verdict)
    assert (closed.run, closed.reason, closed.cursor) == (4, "interrupted", last.cursor + 1)
    assert submit_run(client, "lemon", views=1).run == 5
    listed = client.request(commands.ListRuns(tag_prefix="lot 7/")).runs
    assert [run.tag for run in listed] == ["lot 7/ø", "lot 7/1"]
