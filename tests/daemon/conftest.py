import shutil
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
import pytest

from beliefscan.compute.recognition import learn_object
from beliefscan.compute.simulation import DEMO_OBJECTS, training_scans
from beliefscan.daemon.config import Config
from beliefscan.daemon.logs import LogSettings, set_up_logging
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.protocol import Client
from tests.daemon.harness import PATIENCE, TAUGHT


@pytest.fixture(autouse=True)
def no_logs():
    """A daemon in this process would log into the output of the commands under test."""
    set_up_logging(LogSettings(level="critical"))


@pytest.fixture(autouse=True)
def prompt_endings(monkeypatch):
    """A daemon's threads end one after another, each when its idle wait is over."""
    monkeypatch.setattr("beliefscan.daemon.service.threads.WAIT", 0.02)


@pytest.fixture(scope="session")
def taught_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("taught") / "library.db"
    library, rng = LibraryFile(path, create=True), np.random.default_rng(0)
    for name in TAUGHT:
        scans = training_scans(DEMO_OBJECTS[name], rng)
        library.add(learn_object(name, scans), scans)
    return path


@pytest.fixture
def folder():
    """Short enough for the paths of sockets, which `tmp_path` is not."""
    with tempfile.TemporaryDirectory(prefix="bs-") as name:
        yield Path(name)


@pytest.fixture
def state(folder, taught_library):
    shutil.copy(taught_library, folder)
    return folder


@pytest.fixture
def cleanup(folder):
    """Closes daemons and clients, and then fails the test if one of their threads lives on."""
    before = set(threading.enumerate())
    with ExitStack() as stack:
        yield stack
    assert set(threading.enumerate()) <= before


@pytest.fixture
def connect(state, cleanup):
    def connect(where=state, **options):
        return cleanup.enter_context(Client(where, **{"timeout": PATIENCE, **options}))

    return connect


@pytest.fixture
def serve(state, cleanup):
    """Starts a daemon in this process, with the config's tables as keywords."""

    def serve(emulated=None, **tables):
        config = msgspec.convert({"scan": {"pitch": 5.0}, **tables}, Config)
        service = cleanup.enter_context(Service(config, state, emulated))
        with Client(state, timeout=PATIENCE) as client:
            client.wait_until_started()
        return service

    return serve


@pytest.fixture
def emulated(cleanup):
    return cleanup.enter_context(EmulatedRig(DEMO_OBJECTS["lemon"], seed=1))


@pytest.fixture
def client(serve, connect):
    """Of a daemon with no hardware."""
    serve()
    return connect()


@pytest.fixture
def rig(emulated, serve, connect):
    """The client of a daemon whose emulated rig holds a lemon."""
    serve(emulated)
    return connect()
