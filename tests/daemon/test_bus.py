"""Envelopes, ownership, limits, keys and catching up."""

import socket
import stat
from collections import defaultdict
from unittest import mock

import msgpack
import pytest
import zmq

from beliefscan.compute.errors import InputError
from beliefscan.daemon.bus.server import RateLimit
from beliefscan.daemon.config import Config
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.protocol import Client, Endpoint, NoDaemonError, RefusedError, commands, events
from benchmarks.soak.fuzz import fuzz_commands
from tests.daemon.harness import PATIENCE, TAUGHT, cli, next_of, seen, submit_run, until


@pytest.fixture
def ask(state, cleanup):
    """Sends a bare map or bytes on a bare REQ socket, and returns the bare reply."""
    channel = cleanup.enter_context(zmq.Context.instance().socket(zmq.REQ))
    channel.linger, channel.rcvtimeo = 0, PATIENCE * 1000
    channel.connect(f"ipc://{state}/commands.sock")

    def ask(message):
        channel.send(message if isinstance(message, bytes) else msgpack.packb(message))
        return msgpack.unpackb(channel.recv())

    return ask


def journaled_until(client, last):
    heard = []
    while last not in heard:
        heard.append(next_of(client, events.Journaled))
    return heard


def test_neither_a_retry_nor_a_stale_command_acts(client, ask):
    status = ask({"type": "ping"})["status"]
    start = {"type": "start", "id": "1", "client": "me", "boot": status["boot"]}
    start["expires"] = status["time"] + 55
    assert ask(start | {"boot": "an earlier one"})["error"] == "expired"
    assert ask(start | {"expires": status["time"] - 1})["error"] == "expired"
    assert ask(start | {"expires": status["time"] + 3600})["error"] == "invalid"
    assert ask({"type": "start"})["error"] == "invalid"
    assert ask(b"\xc1 not msgpack")["error"] == "invalid"
    assert ask(start)["ok"]
    assert ask(start | {"type": "finish", "id": "2"})["ok"]
    until(lambda: ask({"type": "outcome", "of": "2", "client": "me", "wait": 5}).get("events"))
    assert ask(start)["ok"]
    assert submit_run(client, "lemon", views=1).run == 2


def test_a_late_retry_of_finished_work_is_not_called_expired(client, ask):
    status = ask({"type": "ping"})["status"]
    forget = {"type": "forget", "name": "lemon", "id": "1", "client": "me", "boot": status["boot"]}
    assert ask(forget | {"expires": status["time"] + 55})["ok"]
    query = {"type": "outcome", "of": "1", "client": "me", "wait": 5}
    until(lambda: ask(query).get("events"))
    with mock.patch("beliefscan.daemon.service.jobs.time", time=lambda: status["time"] + 99):
        assert ask(forget | {"expires": status["time"] + 55}) == {"id": "1", "ok": True}
    assert ask(query)["events"][0]["type"] == "done"


def test_a_bare_subscriber_gets_the_documented_envelope(client, state, cleanup):
    wire = cleanup.enter_context(zmq.Context.instance().socket(zmq.SUB))
    wire.linger, wire.rcvtimeo = 0, PATIENCE * 1000
    wire.subscribe("")
    wire.connect(f"ipc://{state}/events.sock")
    heard = defaultdict(list)
    while not heard["verdict"]:
        topic, body = wire.recv_multipart()
        event = msgpack.unpackb(body)
        assert topic.decode() == event["type"] + "/"
        assert (event["v"], event["rig"], event["simulated"]) == (1, "rig", False)
        if not any(heard.values()):
            submit_run(client, "lemon")
        heard[event["type"]].append(event)
    for topic in filter(None, heard.values()):
        assert [event["seq"] - topic[0]["seq"] for event in topic] == [*range(len(topic))]
    for event in heard["view"] + heard["votes"]:
        assert event["belief"].keys() == set(TAUGHT)
        assert sum(event["belief"].values()) + event["unknown"] == pytest.approx(1, abs=1e-12)
    assert heard["votes"][-1]["votes"] == {"lemon": 2, "block": 0, "small_sphere": 0}
    assert len(heard["cloud"][0]["points"]) == 12 * heard["view"][0]["points"]


def test_damaged_commands_crash_nothing():
    assert fuzz_commands(3000, seed=0) == []


def test_a_run_has_one_owner(client, connect):
    other = connect()
    client.start()
    for command in (commands.Start(), commands.Finish(), commands.Submit(scan=seen("block"))):
        with pytest.raises(RefusedError) as refusal:
            other.call(command)
        assert refusal.value.code == "busy"
    other.request(commands.Cancel())
    assert client.finish().reason == "budget"
    assert other.start().run == 2


def test_size_limits(serve, connect, ask):
    serve(bus={"queue_mb": 0.1})
    client = connect()
    client.start()
    with pytest.raises(RefusedError, match="queue_mb"):
        client.call(commands.Submit(scan=commands.Points(bytes(120_000))))
    with pytest.raises(RefusedError, match="fewer points"):
        client.call(commands.Submit(scan=commands.Points(bytes(commands.MAX_COMMAND_BYTES))))
    reply = ask({"type": "submit", "id": "big", "scan": {"points": bytes(2**25)}})
    assert (reply["id"], reply["error"]) == ("big", "invalid")
    assert client.call(commands.Submit(scan=seen("lemon"))).view.best == "lemon"


def test_the_rate_limit_spares_stop_and_other_peers(serve, ask, connect):
    serve(bus={"commands_per_second": 10})
    assert any(ask({"type": "ping"}).get("error") == "too_fast" for _ in range(2000))
    assert all(ask({"type": "stop"})["ok"] for _ in range(20))
    assert connect().status().state == "stopped"


def test_a_bucket_refills_with_time():
    limit = RateLimit(10)
    assert sum(limit.admits(b"a", 0.0) for _ in range(50)) == 10
    assert sum(limit.admits(b"a", 0.5) for _ in range(50)) == 5
    assert sum(limit.admits(b"a", 99.0) for _ in range(50)) == 10


def test_only_owner_and_group_reach_the_sockets(client, state):
    for name in ("events.sock", "commands.sock"):
        assert stat.S_IMODE((state / name).stat().st_mode) == 0o660


def test_a_second_daemon_is_refused_and_harms_nothing(client, state):
    with pytest.raises(OSError, match="Another daemon"):
        Service(Config(), state)
    assert "Another daemon" in cli("demo", "--state", state, exit_code=2).stderr
    with Client(state) as newcomer:
        assert newcomer.status().boot == client.status().boot


def test_a_port_that_is_taken_is_worth_another_start(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match="in use"):
        serve(bus={"events": f"tcp://127.0.0.1:{taken.getsockname()[1]}"})


def test_a_state_path_too_long_for_a_socket_is_named(folder):
    with pytest.raises(InputError, match="shorter folder"):
        Service(Config(), folder / ("x" * 100))
    assert not any(folder.iterdir())


def test_keys_admit_watch_and_are_revoked(serve, connect, state, cleanup):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = a.getsockname()[1], b.getsockname()[1]
    addresses = [f"tcp://127.0.0.1:{port}" for port in ports]
    serve(bus={"events": addresses[0], "commands": addresses[1], "curve": True})
    common = ("--host", "127.0.0.1", "--ports", *ports, "--state", state)
    cli("keys", "add", "planner", "--out", state / "planner.key", *common)
    cli("keys", "add", "screen", "--watch-only", "--out", state / "screen.key", *common)
    assert stat.S_IMODE((state / "planner.key").stat().st_mode) == 0o600
    assert "watch" in cli("keys", "list", "--state", state).stdout

    planner, screen = connect(state / "planner.key"), connect(state / "screen.key")
    verdict = submit_run(planner, "lemon", views=1)
    assert next_of(screen, events.Verdict) == verdict
    for command in (commands.Start(), commands.Stop()):
        with pytest.raises(RefusedError, match="only watch"):
            screen.request(command)
    assert submit_run(connect(), "lemon", views=1).run == 2  # the local socket needs no key

    wire = cleanup.enter_context(zmq.Context.instance().socket(zmq.SUB))
    wire.subscribe("")
    Endpoint.from_file(state / "planner.key").connect(wire, addresses[0])
    assert wire.poll(PATIENCE * 1000)
    refusals = cleanup.enter_context(wire.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH))
    cli("keys", "remove", "planner", "--state", state)
    assert refusals.poll(PATIENCE * 1000)
    wire.disable_monitor()
    verdict = submit_run(connect(), "lemon", views=1)
    assert [event.cursor for event in journaled_until(screen, verdict)] == [*range(4, 10)]
    while wire.poll(0):
        assert wire.recv_multipart()[0] not in (b"view/", b"verdict/")
    with pytest.raises(RefusedError, match="removed"):
        planner.start()
    with pytest.raises(NoDaemonError, match="lists this key"):
        connect(state / "planner.key", timeout=0.3)


def test_a_subscriber_that_lags_holds_nothing_up_and_misses_nothing(serve, connect):
    daemon = serve()
    planner, laggard = connect(), connect()
    next_of(laggard, events.Status)
    for _ in range(6000):  # more than the queues and the socket's buffer hold
        daemon.board.publish()
    last = submit_run(planner, "lemon", views=3)
    assert [event.cursor for event in journaled_until(laggard, last)] == [*range(1, 8)]
    assert journaled_until(connect(after=5), last)[0].cursor == 6
    with pytest.raises(RefusedError, match="ends at cursor 7"):
        connect(after=99)


def test_a_client_hears_everything_through_a_restart(state, connect):
    with Service(Config(), state):
        listener, planner = connect(), connect()
        planner.wait_until_started()
        submit_run(planner, "lemon", views=1)
        planner.start()
        planner.call(commands.Submit(scan=seen("block")))
    with Service(Config(), state):
        planner.wait_until_started()
        heard = journaled_until(listener, submit_run(planner, "lemon", views=1))
    assert [event.cursor for event in heard] == [*range(1, 10)]
    assert [event.seq for event in heard if isinstance(event, events.View)] == [1, 2, 3]
    assert heard[5].reason == "interrupted"
    assert heard[0].boot != heard[-1].boot


def test_no_daemon_is_said_at_once(folder):
    with pytest.raises(NoDaemonError, match="beliefscan run"):
        Client(folder, timeout=1e6)
