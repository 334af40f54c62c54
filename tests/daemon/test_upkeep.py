import json
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pytest

from beliefscan.compute import recognition
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.files import write_meshes
from beliefscan.protocol import RefusedError, commands
from beliefscan.protocol.points import unpack_points
from benchmarks.blocks import milled
from tests.daemon.harness import cli, seen, submit_run


@pytest.fixture
def file(state):
    return LibraryFile(state / "library.db")


@pytest.fixture
def library(state):
    return lambda *words, **options: cli("library", *words, "--state", state, **options)


def numbers(library):
    listed = map(json.loads, library("list", "--json").stdout.splitlines())
    return {entry["name"]: entry["number"] for entry in listed}


def test_facts_change_without_learning_and_count_from_the_next_run(
    client, library, file, monkeypatch
):
    monkeypatch.delattr(recognition, "learn_object")
    library("rename", "lemon", " citron ")
    library("set", "citron", "--number", 40, "--label", "fruit", "--tolerance", 0.3)
    verdict = submit_run(client, "lemon")
    assert (verdict.object, verdict.number, verdict.label) == ("citron", 40, "fruit")
    assert file.load()["citron"].tolerance == 0.3
    library("set", "citron", "--label", "")
    assert (file.entry("citron").label, file.entry("citron").tolerance) == (None, 0.3)
    assert "name 'lemon' to 'citron'" in library("history", "citron").stdout


def test_replay_follows_objects_that_were_renamed(client, library, state):
    submit_run(client, "lemon", priors={"lemon": 0.5})
    submit_run(client, "block")
    for names in ("lemon", "citron"), ("block", "lemon"), ("citron", "block"):
        library("rename", *names)
    assert submit_run(client, "block").object == "lemon"
    assert "0 of 3 verdicts change" in cli("replay", "--state", state).stderr


def test_files_get_the_number_and_the_picks_that_the_daemon_gives(client, library, state):
    library("pick", "block", "middle", "--at", "0,0,0")
    np.save(state / "scan.npy", unpack_points(seen("block").points))
    printed = cli("recognize", state / "scan.npy", "--sensor", "0,0,0", "--json", "--state", state)
    verdict, expected = json.loads(printed.stdout.splitlines()[-1]), submit_run(client, "block", 1)
    assert (verdict["object"], verdict["number"]) == ("block", expected.number)
    [pick] = verdict["picks"]
    assert pick["translation"] == pytest.approx(expected.picks[0].translation, abs=0.5)


def test_a_number_never_comes_to_mean_another_object(library, file):
    known, scans = file.load()["block"], file.source("block")
    assert numbers(library) == {"lemon": 1, "block": 2, "small_sphere": 3}
    library("set", "lemon", "--number", 4)
    library("remove", "block")
    file.add(known, scans)
    assert numbers(library) == {"lemon": 4, "block": 5, "small_sphere": 3}
    for number, owner in (1, "'lemon'"), (2, "removed"), (3, "small_sphere"):
        assert owner in library("set", "block", "--number", number, exit_code=2).stderr
    library("set", "lemon", "--number", 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rename", "lemon", "block "], "already holds"),
        (["rename", "lemon", "unknown"], "another name"),
        (["rename", "lemon", " "], "printable"),
        (["rename", "pear", "apple"], "no 'pear'"),
        (["set", "lemon"], "Give --number"),
        (["set", "lemon", "--tolerance", "nan"], "tolerance"),
        (["set", "lemon", "--label", "new", "--number", 2], "never reused"),
        (["rollback", "lemon"], "no earlier revision"),
        (["rollback", "lemon", "--to", 7], "revisions 1 to 1"),
        (["pick", "lemon", "top"], "--at"),
        (["pick", "lemon", "top", "--at", "1,2"], "three numbers"),
        (["pick", "lemon", "top", "--at", "1,2,3", "--orientation", "abc=0,0,0"], "kuka"),
        (["pick", "lemon", "top", "--remove"], "no pick frame"),
        (["pick", "lemon", "--restore", 1], "no pick frames"),
    ],
)
def test_a_refused_change_changes_nothing(library, file, words, cause):
    before = file.path.read_bytes()
    assert cause in library(*words, exit_code=2).stderr
    assert file.path.read_bytes() == before


def test_a_wrong_lesson_is_rolled_back_over_the_bus(client, file):
    before = file.entry("lemon")
    client.call(commands.Teach(name="lemon", scans=[seen("big_sphere")], replace=True, label="x"))
    client.call(commands.Amend(name="lemon", new_name="citron", number=9))
    assert submit_run(client, "lemon").object is None
    assert "revision 1" in client.call(commands.RollBack(name="citron")).notes[0]
    assert submit_run(client, "lemon").object == "citron"
    revisions = client.request(commands.ListRevisions(name="citron")).revisions
    assert [(one.scans, one.label) for one in revisions] == [
        (before.scans, None),
        (1, "x"),
        (1, "x"),
        (before.scans, None),
    ]
    listed = {one.name: one for one in client.request(commands.ListObjects()).objects}
    assert (listed["citron"].number, listed["citron"].revision) == (9, 4)
    with pytest.raises(RefusedError, match="no 'lemon'"):
        client.request(commands.ListRevisions(name="lemon"))


def test_added_scans_keep_the_pick_frames_and_store_nothing_twice(client, library, file):
    library("pick", "lemon", "top", "--at", "0,0,20")
    client.call(commands.Teach(name="lemon", scans=[seen("lemon")], add=True))
    assert "top" in library("pick", "lemon").stdout
    with closing(sqlite3.connect(file.path)) as database:
        [(stored,)] = database.execute("SELECT count(*) FROM sources")
    assert stored == sum(entry.scans for entry in file.entries().values())


def test_learning_a_folder_again_relearns_only_the_revised_drawing(library, file, state):
    def draw(name, length):
        shape = milled(((0, length), (0, 36), (0, 24)), [((8, length), (8, 36), (0, 24))])
        write_meshes(Path("cad", f"{name}.stl"), [shape])

    def learn():
        return cli("learn", "--from", "cad", "--units", "mm", "--state", state)

    def length():
        return np.ptp(file.source("long").vertices[:, 0])

    with chdir(state):
        Path("cad").mkdir()
        draw("short", 30)
        draw("long", 60)
        learn()
        library("set", "long", "--tolerance", 0.3)
        library("pick", "long", "top", "--at", "4,4,24")
        before = file.entries()
        draw("long", 66)
        result = learn()
    assert result.stdout == "learned long from a mesh of 66 x 36 x 24 mm\n"
    assert file.entry("short") == before["short"]
    revised = file.entry("long")
    assert (revised.number, revised.tolerance, length()) == (before["long"].number, 0.3, 66)
    assert not revised.picks
    assert "--restore 3" in result.stderr
    library("pick", "long", "--restore", 3)
    assert file.entry("long").picks == before["long"].picks
    library("rollback", "long", "--to", 3)
    assert length() == 60
