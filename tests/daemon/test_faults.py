"""Stops, faults and vanished owners."""

import math
import queue
import socket
import threading
from pathlib import Path

import msgspec
import pytest

from beliefscan.compute import recognition
from beliefscan.compute.errors import InputError
from beliefscan.daemon import logs
from beliefscan.daemon.config import Config
from beliefscan.daemon.logs import LogSettings, set_up_logging
from beliefscan.daemon.service import lifecycle
from beliefscan.daemon.storage.journal import Journal
from beliefscan.drivers.emulators.mishaps import inject
from beliefscan.protocol import RefusedError, commands, events
from benchmarks.soak.faults import soak_faults
from tests.daemon.harness import PATIENCE, next_of, outcome, seen, submit_run, until


@pytest.fixture
def stuck_kernel(monkeypatch, cleanup):
    """Recognition sets `entered`, and then waits for `release`."""
    entered, release, observe = threading.Event(), threading.Event(), recognition.observe

    def waiting(*arguments, **options):
        entered.set()
        release.wait(PATIENCE)
        return observe(*arguments, **options)

    monkeypatch.setattr(recognition, "observe", waiting)
    return entered, release


def test_anyone_may_stop_a_scan_and_it_latches(rig, emulated, connect):
    emulated.clock.speed = 20
    reply = rig.request(commands.Identify(views=100))
    until(lambda: emulated.laser_is_on)
    other = connect()
    other.stop()
    emulated.clock.speed = math.inf
    assert outcome(rig, reply).error == "stopped"
    assert next_of(rig, events.Verdict).reason == "stopped"
    assert not emulated.laser_is_on
    assert not emulated.is_moving
    with pytest.raises(RefusedError, match="reset"):
        rig.call(commands.Home())
    other.call(commands.Reset())
    rig.call(commands.Home())
    assert rig.identify().object == "lemon"


def test_a_stop_during_homing_leaves_the_position_unknown(rig, emulated):
    rig.move(tilt=40)
    emulated.clock.speed = 0.5
    reply = rig.request(commands.Home())
    until(lambda: emulated.is_moving)
    rig.stop()
    emulated.clock.speed = math.inf
    assert outcome(rig, reply).error == "stopped"
    rig.call(commands.Reset())
    with pytest.raises(RefusedError, match="beliefscan home"):
        rig.identify()


def test_stop_skips_a_busy_kernel_and_the_queue_behind_it(client, stuck_kernel):
    entered, release = stuck_kernel
    client.start()
    client.request(commands.Submit(scan=seen("lemon")))
    queued = client.request(commands.Finish())
    assert entered.wait(PATIENCE)
    client.stop()
    assert client.status().state == "stopped"
    overtaken = client.request(commands.Reset())
    client.stop()
    release.set()
    assert outcome(client, queued).error == outcome(client, overtaken).error == "stopped"
    assert next_of(client, events.Verdict).reason == "stopped"
    assert client.status().state == "stopped"


def test_a_device_that_vanishes_ends_the_run_in_a_named_fault(rig, emulated):
    inject(emulated, "stage_vanish", after=5)
    with pytest.raises(RefusedError) as refusal:
        rig.identify(views=9)
    status = rig.status()
    assert (refusal.value.code, status.state, status.homed) == ("fault", "fault", False)
    assert "grbl" in status.fault
    assert next_of(rig, events.Journaled).reason == "fault"
    assert not emulated.laser_is_on
    with pytest.raises(RefusedError):
        rig.call(commands.Reset())
    emulated.mend()
    rig.call(commands.Reset())
    rig.call(commands.Home())
    assert rig.identify().object == "lemon"


def test_a_missing_port_is_a_fault_that_the_daemon_outlives(emulated, serve, connect):
    hardware = msgspec.to_builtins(emulated.settings)
    for device in (hardware["sensor"], *hardware["controllers"].values()):
        device["port"] += "-absent"
    serve(hardware=hardware)
    status = connect().status()
    assert status.state == "fault"
    assert "-absent" in status.fault


def test_a_part_that_slips_gets_no_verdict(rig, emulated):
    rig.start()
    assert rig.scan().view.best == "lemon"
    emulated.nudge(4, 4)
    verdict = rig.finish()
    assert (verdict.reason, verdict.object, verdict.pose) == ("moved", None, None)


def test_a_run_outlasts_a_thinking_owner_but_not_a_vanished_one(serve, connect):
    serve(bus={"owner_timeout": 3})
    owner, watcher = connect(), connect()
    owner.start()
    for _ in range(5):
        assert next_of(watcher, events.Status).state in ("ready", "running")
    assert watcher.status().run == 1
    owner._closed.set()  # it falls silent, as if killed
    assert next_of(watcher, events.Verdict).reason == "interrupted"
    assert submit_run(watcher, "lemon").object == "lemon"


def test_leaving_gives_up_a_scan_without_latching(rig, emulated, connect):
    emulated.clock.speed = 50
    leaver = connect()
    leaver.request(commands.Identify(views=100))
    until(lambda: emulated.laser_is_on)
    leaver.close()
    assert next_of(rig, events.Verdict).reason == "interrupted"
    until(lambda: rig.status().state == "ready")
    assert not emulated.laser_is_on


def test_a_full_disk_publishes_nothing_that_it_could_not_keep(serve, connect):
    journal = serve().journal._sql
    client = connect()
    kept = submit_run(client, "lemon")
    client.start()
    journal.execute("PRAGMA max_page_count = 1")  # SQLite then fails as on a full disk
    with pytest.raises(RefusedError, match="disk space"):
        client.call(commands.Submit(scan=seen("lemon")))
    assert client.status().state == "fault"
    journal.execute("PRAGMA max_page_count = 1000000")
    client.call(commands.Reset())
    lost = client.request(commands.Snapshot()).events
    assert [(event.topic(), event.views) for event in lost] == [("verdict/", 0)]
    assert lost[0].cursor == kept.cursor + 1
    assert submit_run(client, "lemon").object == "lemon"


@pytest.mark.slow
def test_a_few_rounds_of_the_soak():
    tally = soak_faults(4, seed=1)
    assert tally["reported"] == 4
    assert not any(tally[key] for key in ("hangs", "unsafe", "unnamed", "lost", "reported wrong"))


def test_a_damaged_library_stops_the_start_and_is_left_alone(state):
    library = state / "library.db"
    library.write_bytes(damaged := library.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"), lifecycle.Service(Config(), state) as daemon:
        daemon.wait(queue.SimpleQueue())
    assert library.read_bytes() == damaged


def test_a_defect_ends_the_run_but_not_the_daemon(client, monkeypatch):
    client.start()
    with monkeypatch.context() as patch, pytest.raises(RefusedError, match="ZeroDivisionError"):
        patch.setattr(recognition, "observe", lambda *_, **__: 1 / 0)
        client.call(commands.Submit(scan=seen("lemon")))
    assert next_of(client, events.Verdict).reason == "fault"
    assert submit_run(client, "lemon").object == "lemon"


def test_a_defect_in_answering_a_question_harms_no_run(client, monkeypatch):
    client.start()
    monkeypatch.setattr(Journal, "runs", lambda *_, **__: 1 / 0)
    with pytest.raises(RefusedError, match="ZeroDivisionError"):
        client.request(commands.ListRuns())
    assert len(client.request(commands.ListObjects()).objects) == 3
    assert client.finish().reason == "budget"


def test_a_log_on_a_full_disk_harms_no_run(client, monkeypatch):
    with Path("/dev/full").open("wb", buffering=0) as full, monkeypatch.context() as patch:
        patch.setattr(logs, "STDERR", full.fileno())
        set_up_logging(LogSettings(level="debug"))
        assert submit_run(client, "lemon").object == "lemon"
        client.stop()
        set_up_logging(LogSettings(level="critical"))


def test_the_watchdog_is_fed_only_while_work_goes_on(
    serve, connect, state, stuck_kernel, monkeypatch, cleanup
):
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(state / "notify"))
    systemd.settimeout(PATIENCE)
    monkeypatch.setenv("NOTIFY_SOCKET", str(state / "notify"))
    monkeypatch.setattr(lifecycle, "HEARTBEAT", 0.2)
    monkeypatch.setattr(lifecycle, "WORKER_PATIENCE", 0.5)
    daemon = serve()
    until(lambda: systemd.recv(999) == b"READY=1")
    until(lambda: systemd.recv(999) == b"WATCHDOG=1")

    client = connect()
    client.start()
    client.request(commands.Submit(scan=seen("lemon")))
    assert stuck_kernel[0].wait(PATIENCE)
    until(lambda: daemon.stalled == ["worker"])
    systemd.setblocking(False)
    with pytest.raises(BlockingIOError):
        until(lambda: not systemd.recv(999))
    beats = client.status().seq
    until(lambda: client.status().seq > beats + 2)
    with pytest.raises(BlockingIOError):
        systemd.recv(999)

    stuck_kernel[1].set()
    systemd.settimeout(PATIENCE)
    until(lambda: systemd.recv(999) == b"WATCHDOG=1")
