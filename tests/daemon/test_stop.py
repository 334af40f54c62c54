"""`stop` gets through, whatever else is going on, and holds."""

import os
import select
import socket
import subprocess
import sys
from contextlib import ExitStack

import msgpack
import pytest
import structlog
import zmq

from beliefscan.daemon import logs
from beliefscan.daemon.bus import admission
from beliefscan.daemon.config import Config
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.storage.folder import STOP_FILE
from beliefscan.protocol import RefusedError, commands
from tests.daemon.harness import PATIENCE, cli, until


@pytest.mark.parametrize("route", [[], [b"proxy"] * 20])
def test_a_malformed_stop_turns_the_laser_off(rig, emulated, state, route):
    emulated.clock.speed = 5
    rig.request(commands.Range(seconds=60))
    until(lambda: emulated.laser_is_on)
    with zmq.Context.instance().socket(zmq.DEALER) as channel:
        channel.connect(f"ipc://{state}/commands.sock")
        channel.send_multipart([*route, msgpack.packb({"type": "stop", "id": 7, "boot": None})])
        until(lambda: rig.status().state == "stopped")
    assert not emulated.laser_is_on
    emulated.clock.speed = float("inf")


def test_a_stop_outlasts_restarts_until_it_is_reset(emulated, state, connect):
    def started(stack):
        service = stack.enter_context(Service(Config(), state, emulated))
        client = connect()
        client.wait_until_started()
        return service, client

    with ExitStack() as stack:
        service, client = started(stack)
        service.board.fault(OSError("a fault, which is the graver latch"))
        client.stop()
    with ExitStack() as stack:
        _, client = started(stack)
        assert client.status().state == "stopped"
        with pytest.raises(RefusedError, match="reset"):
            client.call(commands.Range())
        assert not emulated.laser_is_on
        client.call(commands.Reset())
    with ExitStack() as stack:
        assert started(stack)[1].call(commands.Range()).ranges


def test_a_damaged_latch_counts_as_a_stop(state, serve, connect):
    (state / STOP_FILE).write_bytes(bytes(8))
    serve()
    assert connect().status().state == "stopped"


@pytest.mark.parametrize("name", ["commands.sock", "events.sock"])
def test_surplus_connections_are_hung_up_on(state, serve, connect, cleanup, monkeypatch, name):
    monkeypatch.setattr(admission, "MAX_SEATS", 5)
    serve()
    seated = connect()
    hangups = select.poll()
    for _ in range(40):
        connection = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(str(state / name))
        hangups.register(connection, select.POLLRDHUP)
    until(lambda: len(hangups.poll(0)) >= 30)
    assert len(seated.request(commands.ListObjects()).objects) == 3
    cli("stop", "--state", state)
    assert seated.status().state == "stopped"


def test_a_surplus_client_is_told_so_and_is_served_once_there_is_room(serve, connect, monkeypatch):
    monkeypatch.setattr(admission, "MAX_SEATS", 2)
    serve()
    first, _, surplus = connect(), connect(), connect()
    with pytest.raises(RefusedError, match="2 connections already"):
        surplus.request(commands.ListObjects())
    surplus.stop()
    first.close()

    def is_served():
        try:
            return surplus.request(commands.ListObjects())
        except RefusedError:
            return False

    until(is_served)


def test_an_unread_log_holds_nobody_up_and_owns_up_to_its_gaps(client, monkeypatch):
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb") as reader,
        os.fdopen(writing, "wb"),
        monkeypatch.context() as patch,
    ):
        patch.setattr(logs, "STDERR", writing)
        logs.set_up_logging(logs.LogSettings())
        for _ in range(2 * logs.MAX_WAITING_LINES):
            structlog.get_logger().info("x" * 200)
        client.stop()
        assert client.status().state == "stopped"
        assert any(b"the log was not read" in line for line in reader)
        logs.set_up_logging(logs.LogSettings(level="critical"))


def test_an_unread_log_does_not_keep_a_process_from_ending():
    script = (
        "import logging, warnings\n"
        "from beliefscan.daemon.logs import LogSettings, set_up_logging\n"
        "set_up_logging(LogSettings())\n"
        "for number in range(700):\n"
        "    warnings.warn(f'{number:200}')\n"
        "    logging.getLogger('library').error('x' * 200)\n"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        try:
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
