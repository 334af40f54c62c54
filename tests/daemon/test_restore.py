"""Backups, restores, and who may read the state."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from beliefscan.daemon.config import Config
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.storage.folder import hold
from beliefscan.daemon.storage.journal import Journal
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import Client, RefusedError, Verdict
from tests.daemon.harness import PATIENCE, cli, record_run


def make_runs(state, *tags):
    """A start of the daemon that gives a verdict for each tag."""
    with Service(Config(), state), Client(state, timeout=PATIENCE) as client:
        return [client.start(tag=tag) and client.finish() for tag in tags]


def heard_until(client, last_tag):
    """The verdicts' tags, and `expired` where the client is told of a break."""
    heard = []
    while last_tag not in heard:
        try:
            heard.append(next(e.tag for e in client.events(PATIENCE) if isinstance(e, Verdict)))
        except RefusedError as refusal:
            heard.append(refusal.code)
    return heard


def by_command(backup, state):
    cli("restore", backup, "--state", state)


def by_copying(backup, state):
    shutil.copy(backup / "journal.db", state)


def on_a_new_disk(backup, state):
    for path in state.glob("journal.*"):
        path.unlink()
    by_command(backup, state)


def by_copying_to_a_new_disk(backup, state):
    (state / "journal.reached").unlink()
    by_copying(backup, state)


@pytest.mark.parametrize(
    "restore", [by_command, by_copying, on_a_new_disk, by_copying_to_a_new_disk]
)
def test_no_subscriber_skips_runs_when_a_restored_journal_has_grown_again(
    restore, state, tmp_path, serve, connect
):
    [kept] = make_runs(state, "kept")
    cli("backup", tmp_path, "--state", state)
    lost = make_runs(state, "lost 1", "lost 2")[-1]
    with Service(Config(), state):
        live = connect()
    restore(tmp_path, state)
    first, *_ = make_runs(state, "a", "b", "c")
    serve()
    subscribers = [live, connect(after=lost.cursor, boot=lost.boot)]
    if restore is not by_copying_to_a_new_disk:
        subscribers += [connect(after=lost.cursor), connect(after=kept.cursor, boot=kept.boot)]
    assert (first.run > lost.run) == (restore in (by_command, by_copying))
    for subscriber in subscribers:
        assert heard_until(subscriber, "c") == ["expired", "a", "b", "c"]


def test_a_snapshot_of_the_whole_folder_taken_amid_a_boot_is_noticed(state, tmp_path, connect):
    with Service(Config(), state):
        live = connect()
        live.start(tag="kept"), live.finish()
        cli("backup", tmp_path, "--state", state)
        shutil.copy(state / "journal.reached", tmp_path)
        live.start(tag="lost"), live.finish()
        assert heard_until(live, "lost") == ["kept", "lost"]
    shutil.copytree(tmp_path, state, dirs_exist_ok=True)
    make_runs(state, "a", "b")
    with Service(Config(), state):
        assert heard_until(live, "b") == ["expired", "a", "b"]


def test_plain_restarts_break_nothing(state, serve, connect):
    with Service(Config(), state):
        live = connect()
    [first] = make_runs(state, "a")
    make_runs(state)
    make_runs(state, *map(str, range(110)))  # more than one fetch brings
    serve()
    assert heard_until(live, "109") == ["a", *map(str, range(110))]
    assert heard_until(connect(after=first.cursor, boot=first.boot), "0") == ["0"]


@pytest.fixture
def crashed(tmp_path):
    """A state folder as a crash leaves it, with 25 runs, and its backup with 2."""
    live, state, backup = (tmp_path / name for name in ("live", "state", "backup"))
    with closing(Journal(live / "journal.db", create=True)) as journal:
        for count in range(25):
            if count == 2:
                cli("backup", backup, "--state", live)
            if count == 20:
                with closing(sqlite3.connect(journal.path)) as sql:
                    sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            record_run(journal, scan=bytes(9000))
        shutil.copytree(live, state)
    return state, backup


def count_runs(state):
    return len(cli("runs", "--json", "--state", state).stdout.splitlines())


def test_a_backup_copied_over_a_crashed_journal_is_refused_and_can_still_be_restored(crashed):
    state, backup = crashed
    by_copying(backup, state)
    assert "beliefscan restore" in cli("runs", "--state", state, exit_code=2).stderr
    assert "beliefscan restore" in cli("backup", state / "b", "--state", state, exit_code=2).stderr
    assert (state / "journal.db").read_bytes() == (backup / "journal.db").read_bytes()
    by_command(backup, state)
    assert count_runs(state) == 2


def test_restoring_keeps_what_it_replaces_with_its_log(crashed):
    state, backup = crashed
    by_command(backup, state)
    [replaced] = state.glob("replaced-*")
    assert (count_runs(state), count_runs(replaced)) == (2, 25)


def test_nothing_is_restored_from_a_damaged_backup_or_under_a_daemon(state, tmp_path):
    make_runs(state, "a")
    cli("backup", tmp_path, "--state", state)
    LibraryFile(state / "library.db").remove("lemon")
    with hold(state):
        assert "End it" in cli("restore", tmp_path, "--state", state, exit_code=1).stderr
    with (tmp_path / "journal.db").open("r+b") as file:
        file.seek(-4096, os.SEEK_END)
        file.write(bytes(4096))
    assert "damaged" in cli("restore", tmp_path, "--state", state, exit_code=2).stderr
    assert "lemon" not in LibraryFile(state / "library.db").entries()
    cli("restore", tmp_path, "--only", "library", "--state", state)
    assert "lemon" in LibraryFile(state / "library.db").entries()


def open_to_others(*folders):
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    return [path for path in paths if path.stat().st_mode & stat.S_IRWXO]


@pytest.fixture
def lax_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_other_users_can_read_neither_the_state_nor_its_backups(folder, lax_umask):
    state, backup = folder / "state", folder / "backup"
    LibraryFile(state / "library.db", create=True).backup(folder / "copy.db")
    assert not open_to_others(state, folder / "copy.db")
    with Service(Config(), state):
        cli("backup", backup, "--state", state)
        assert not open_to_others(state, backup)
    by_command(backup, state)
    assert not open_to_others(state)
    assert (state / "library.db").stat().st_mode & stat.S_IWGRP  # as the service's user must


@pytest.mark.parametrize("has_other_uses", [False, True])
def test_a_daemon_closes_a_folder_that_was_left_open(state, has_other_uses):
    if has_other_uses:
        (state / "notes.txt").touch(0o600)
    (state / "sensor.toml").touch(0o644)
    state.chmod(0o755)
    (state / "library.db").chmod(0o644)
    with hold(state):
        assert open_to_others(state) == ([state] if has_other_uses else [])
