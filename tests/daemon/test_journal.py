import csv
import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.scans.scan import Scan
from beliefscan.daemon.storage.arrays import scan_from_blob, scan_to_blob
from beliefscan.daemon.storage.journal import Journal
from beliefscan.protocol import RefusedError
from tests.daemon.harness import cli, record_run


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "journal.db", create=True)) as journal:
        yield journal


def test_scans_go_first_then_views_and_verdicts_stay(journal):
    for _ in range(20):
        record_run(journal, scan=bytes(50_000), padding=10_000)
    assert 0 < journal.prune(600_000) <= 600_000
    assert len(journal.events_after(0)) == 60
    assert len(list(journal.scans(20))) == 1
    with pytest.raises(InputError, match="limit"):
        list(journal.scans(1))

    assert journal.prune(260_000) <= 260_000
    assert len(list(journal.scans(20))) == 1
    assert len(journal.events_of(2)) == 1

    journal.prune(1)
    assert [run.verdict for run in journal.runs()] == ["a"] * 20
    assert [event.topic() for event in journal.events_of(1)] == ["verdict/"]
    assert set(journal.counts().values()) == {20}
    with pytest.raises(RefusedError, match="pruned") as refusal:
        journal.events_after(0)
    assert [event.cursor for event in journal.events_after(refusal.value.resume_after)] == [3]
    path = journal.path
    journal.close()
    assert path.stat().st_size < 100_000


def test_a_cursor_from_a_longer_journal_is_called_expired(journal):
    record_run(journal)
    assert journal.events_after(3) == []
    with pytest.raises(RefusedError, match="replaced") as refusal:
        journal.events_after(4)
    assert (refusal.value.code, refusal.value.resume_after) == ("expired", 0)


def test_a_journal_far_over_its_limit_shrinks_in_steps(journal, monkeypatch):
    monkeypatch.setattr("beliefscan.daemon.storage.journal._MOST_PRUNED", 100_000)
    for _ in range(20):
        record_run(journal, scan=bytes(50_000))
    sizes = [journal.size(), *(journal.prune(300_000) for _ in range(10))]
    assert -np.diff(sizes).min() < 160_000
    assert sizes[-1] <= 300_000


def test_a_newer_or_damaged_file_is_refused_and_left_alone(journal):
    record_run(journal)
    journal.close()
    with closing(sqlite3.connect(journal.path)) as sql:
        sql.execute("PRAGMA user_version = 99")
    newer = journal.path.read_bytes()
    for content, complaint in [
        (newer, "newer release"),
        (b"junk" * 999, "damaged"),
        (newer[:5000], "damaged"),
    ]:
        journal.path.write_bytes(content)
        with pytest.raises(InputError, match=complaint):
            Journal(journal.path, create=True)
        assert journal.path.read_bytes() == content


def test_a_simulated_rig_stays_out_of_a_real_ones_state(journal):
    journal.claim_for(simulated=False)
    with pytest.raises(InputError, match="real rig"):
        journal.claim_for(simulated=True)


def test_a_scan_comes_back_as_it_was():
    points = np.random.default_rng(0).normal(size=(9, 3))
    scan = Scan(points, direction=points[0], clear=points[:0], noise=0.1, to_table=Pose())
    back = scan_from_blob(scan_to_blob(scan))
    np.testing.assert_array_equal(back.points, points)
    assert (back.origin, back.invalid, back.clear.shape, back.noise) == (None, None, (0, 3), 0.1)
    np.testing.assert_array_equal(back.to_table.rotation, np.eye(3))


def test_runs_are_listed_and_exported(journal, tmp_path):
    record_run(journal, scan_to_blob(Scan(np.eye(3))), name="=1+1", tag=" @x;\x1b[2J")
    state = ("--state", tmp_path)
    listed = json.loads(cli("runs", "--json", *state).stdout)
    assert (listed["run"], listed["views"], listed["verdict"]) == (1, 1, "=1+1")
    [row] = csv.DictReader(io.StringIO(cli("runs", "--csv", *state).stdout))
    assert (row["verdict"], row["tag"][:4]) == ("'=1+1", "' @x")
    assert "\x1b" not in cli("runs", *state).stdout
    assert "verdict: =1+1" in cli("runs", 1, *state).stdout
    cli("runs", 1, "--ply", tmp_path / "out", *state)
    assert b"element vertex 3" in (tmp_path / "out/run1-view1.ply").read_bytes()
    assert "no run 2" in cli("runs", 2, *state, exit_code=2).stderr
