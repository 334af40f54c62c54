"""A library that commit 05ffeb1 wrote, from simulated data.

It holds `lemon` (six scans with no poses, labelled `fruit`), `bracket` (a mesh, with a tolerance
of 0.3) and `block` (six posed scans), which were learned in that order.
"""

import json
import lzma
import os
import socket
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from beliefscan.compute import recognition
from beliefscan.compute.errors import InputError
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.daemon.config import Config
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.storage.arrays import scan_from_blob, scan_to_blob
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.files import write_cloud
from beliefscan.protocol import commands
from benchmarks.blocks import milled
from tests.daemon.harness import PATIENCE, cli, submit_run, until

RELEASED = Path(__file__).parent / "data" / "library-05ffeb1.db.xz"
SOLIDS = {
    "block": DEMO_OBJECTS["block"],
    "bracket": milled(((0, 50), (0, 36), (0, 24)), [((8, 50), (8, 36), (0, 24))]),
    "lemon": DEMO_OBJECTS["lemon"],
}


@pytest.fixture
def state(folder):
    (folder / "library.db").write_bytes(lzma.decompress(RELEASED.read_bytes()))
    return folder


@pytest.fixture
def path(state):
    return state / "library.db"


@pytest.fixture(scope="module")
def models():
    """By name, so that each is learned only once."""
    return {}


@pytest.fixture(autouse=True)
def learned(monkeypatch, models):
    """The names that have been learned, by a release whose models are newer than the file's."""
    names, learn_object = [], recognition.learn_object

    def learn_once(name, source, *, progress, **terms):
        progress(0, 1)
        if name not in models:
            models[name] = learn_object(name, source, progress=progress, **terms)
        names.append(name)
        return models[name]

    monkeypatch.setattr(recognition, "MODEL_VERSION", max(recognition.MODEL_VERSION, 2))
    monkeypatch.setattr(recognition, "learn_object", learn_once)
    return names


def recognize(name, path):
    rng = np.random.default_rng(3)
    files = [path.with_name(f"{number}.ply") for number in range(3)]
    for file in files:
        write_cloud(file, [scan_view(SOLIDS[name], rng, noise=0.2).points])
    options = "--units", "mm", "--sensor", "0,0,0", "--library", path, "--json"
    result = cli("recognize", *files, *options)
    return json.loads(result.stdout.splitlines()[-1]), result.stderr


def test_it_is_rebuilt_once_by_the_first_command_that_needs_it(path, learned):
    for name in SOLIDS:
        verdict, remarks = recognize(name, path)
        assert verdict["object"] == name
        assert ("Rebuilding 3 objects" in remarks) == (name == "block")
    assert sorted(learned) == list(SOLIDS)
    library = LibraryFile(path).load()
    assert (library["lemon"].label, library["bracket"].tolerance) == ("fruit", 0.3)
    assert [entry.scans for entry in LibraryFile(path).entries().values()] == [6, 0, 6]


def test_an_interrupted_rebuild_keeps_what_it_had_done(path, learned):
    def die_in_the_second(done, total):
        if done >= 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        LibraryFile(path).load(die_in_the_second)
    assert len(LibraryFile(path).outdated()) == 2
    assert LibraryFile(path).load().names == tuple(SOLIDS) == tuple(learned)


def test_its_objects_are_numbered_in_the_order_learned_and_keep_their_sources(path):
    with closing(sqlite3.connect(path)) as database:
        stored = database.execute("SELECT data FROM sources WHERE name = 'block' ORDER BY rowid")
        scans = [scan_from_blob(data) for (data,) in stored]
    listed = map(json.loads, cli("library", "--library", path, "--json").stdout.splitlines())
    assert {one["name"]: one["number"] for one in listed} == {"lemon": 1, "bracket": 2, "block": 3}
    assert path.stat().st_size < 1.2 * len(lzma.decompress(RELEASED.read_bytes()))
    [kept] = LibraryFile(path).source("block")
    assert list(map(scan_to_blob, kept)) == list(map(scan_to_blob, scans))


def test_a_read_only_file_is_rebuilt_in_memory(path, learned, monkeypatch):
    content = path.read_bytes()
    path.chmod(0o444)
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # as for all but root
    verdict, remarks = recognize("bracket", path)
    assert verdict["object"] == "bracket"
    assert "not saved" in remarks
    file = LibraryFile(path)
    assert file.load().objects == file.load().objects
    assert len(learned) == 2 * len(SOLIDS)
    assert path.read_bytes() == content


def test_an_object_that_cannot_be_learned_again_is_named_and_can_be_removed(path, monkeypatch):
    def refuse_the_block(name, *arguments, learn=recognition.learn_object, **terms):
        if name == "block":
            raise InputError("Too few points.")
        return learn(name, *arguments, **terms)

    monkeypatch.setattr(recognition, "learn_object", refuse_the_block)
    with pytest.raises(InputError, match=r"'block'.*Too few points.*remove"):
        LibraryFile(path).load()
    cli("library", "remove", "block", "--library", path)
    assert LibraryFile(path).outdated() == []


def test_the_daemon_answers_and_holds_off_systemd_while_it_rebuilds(
    state, cleanup, connect, monkeypatch
):
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(state / "notify"))
    systemd.settimeout(PATIENCE)
    monkeypatch.setenv("NOTIFY_SOCKET", str(state / "notify"))
    may_go_on = threading.Event()

    def linger(*arguments, learn=recognition.learn_object, **terms):
        while not may_go_on.wait(0.01):
            terms["progress"](0, 1)
        return learn(*arguments, **terms)

    monkeypatch.setattr(recognition, "learn_object", linger)

    def is_rebuilding(client):
        status = client.status()
        return status.state == "starting" and status.progress and "rebuild" in status.progress.task

    with Service(Config(), state) as service:
        client = connect()
        until(lambda: is_rebuilding(client))
        for _ in range(20):  # more than can be waiting from before
            until(lambda: systemd.recv(999).startswith(b"EXTEND_TIMEOUT_USEC="))
        monkeypatch.delenv("NOTIFY_SOCKET")
        client.stop()
    assert [loop.error for loop in service.loops if loop.error] == []

    may_go_on.set()
    cleanup.enter_context(Service(Config(), state))
    client = connect()
    client.wait_until_started()
    client.call(commands.Reset())
    assert submit_run(client, "lemon").object == "lemon"
