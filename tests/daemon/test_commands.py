"""The command line, the examples and the docs' code, against a daemon."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from beliefscan.daemon.cli import COMMANDS, main
from beliefscan.daemon.launch import launched
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import Client, commands, events
from beliefscan.protocol.points import unpack_points
from tests.daemon.harness import PATIENCE, TAUGHT, cli, seen, submit_run

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def output_of(*command):
    return subprocess.check_output(command, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert f" {name} [OPTIONS]" in cli(name, "--help").stdout


def test_shell_completion():
    assert "_BELIEFSCAN_COMPLETE" in cli("completion", "bash").stdout
    words = {
        "_BELIEFSCAN_COMPLETE": "bash_complete",
        "COMP_WORDS": "beliefscan sta",
        "COMP_CWORD": "1",
    }
    result = CliRunner().invoke(main, prog_name="beliefscan", env=words)
    assert result.stdout == "plain,status\n"


@pytest.mark.slow
def test_the_demo_names_good_parts_and_says_why_it_rejects_a_faulty_one():
    lines = output_of(sys.executable, "-m", "beliefscan.daemon", "demo", "--views", "2")
    assert re.search(r"lemon +█+", lines)
    assert "votes: lemon 2" in lines
    assert re.findall(r"verdict: (\w+)", lines) == ["lemon", "plate", "unknown"]
    assert "the 8.0 mm hole at (9, 9, 4) is missing" in lines


def test_an_operators_session(rig, state):
    at = ("--state", state)
    assert "rig (simulated)" in cli("status", *at).stdout
    assert json_lines(cli("stop", "--json", *at))[0]["state"] == "stopped"
    assert "reset" in cli("scan", *at, exit_code=1).stderr
    cli("reset", *at)
    cli("home", *at)
    assert "cannot be sent" in cli("scan", "--tag", "\udcff", *at, exit_code=2).stderr
    assert "already" in cli("learn", "lemon", *at, exit_code=2).stderr
    assert "pear" in cli("scan", "--prior", "pear=2", *at, exit_code=2).stderr
    scanned = json_lines(cli("scan", "--plan", "fixed", "--views", 1, "--json", *at))
    assert [event["type"] for event in scanned][-1] == "verdict"
    watched = json_lines(
        cli("watch", "--after", 0, "--runs", 1, "--topic", "verdict", "--json", *at)
    )
    assert watched == scanned[-1:]


def test_without_a_daemon(folder):
    assert "No daemon" in cli("status", "--state", folder, exit_code=1).stderr
    assert "neither" in cli("run", "--simulate", "pear", "--state", folder, exit_code=2).stderr


def test_replay_backup_and_learning_from_a_run(client, state):
    at = ("--state", state)
    submit_run(client, "lemon")
    stranger = submit_run(client, "cylinder", views=4)
    doubted = submit_run(client, "lemon", views=1, priors={"unknown": 0.9999})
    assert doubted.object is None
    assert not json_lines(cli("replay", "--json", *at))
    cli("backup", state / "copy", *at)
    cli("learn", "can", "--run", stranger.run, *at)
    [change] = json_lines(cli("replay", "--json", *at))
    assert (change["run"], change["was"], change["now"]) == (stranger.run, "(unknown)", "can")
    assert len(json_lines(cli("runs", "--json", "--state", state / "copy"))) == 3
    assert set(LibraryFile(state / "copy/library.db").load().names) == set(TAUGHT)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_daemon_loses_nothing_that_it_published(state, serve, connect, ending):
    with launched(state, "--quiet") as process, Client(state, timeout=PATIENCE) as client:
        client.wait_until_started()
        client.start()
        view = client.call(commands.Submit(scan=seen("lemon"))).view
        process.send_signal(ending)
        assert process.wait() == (0 if ending == signal.SIGTERM else -ending)
    serve()
    kept, _, verdict = connect().request(commands.Snapshot()).events
    assert kept == view
    assert (verdict.reason, verdict.views) == ("interrupted", 1)


def test_the_bare_subscriber(client, state):
    command = [sys.executable, EXAMPLES / "subscriber.py", f"ipc://{state}/events.sock"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as subscriber:
        assert subscriber.stdout.readline() == "listening\n"
        submit_run(client, "lemon")
        printed = subscriber.communicate(timeout=PATIENCE)[0]
    assert "'lemon': 2" in printed
    assert "verdict: lemon (identified" in printed


def test_the_own_sensor_example(client, state):
    paths = [state / f"{seed}.npy" for seed in range(3)]
    for seed, path in enumerate(paths):
        scan = seen("block", seed)
        np.save(path, unpack_points(scan.points) - scan.origin)
    assert "verdict: block" in output_of(sys.executable, EXAMPLES / "own_sensor.py", state, *paths)


@pytest.mark.skipif(
    not (shutil.which("node") and (EXAMPLES / "node/node_modules").is_dir()),
    reason="needs `npm install` in examples/node",
)
def test_the_node_planner(rig, state):
    planner = EXAMPLES / "node/planner.mjs"
    assert "verdict: lemon" in output_of("node", planner, f"ipc://{state}/commands.sock")


def test_the_protocols_manual_names_every_message_and_field():
    manual = (ROOT / "docs/protocol.md").read_text()
    for kind in (*commands.AnyCommand.__args__, *events.AnyEvent.__args__):
        names = [kind.__struct_config__.tag, *(each.name for each in msgspec.structs.fields(kind))]
        assert [name for name in names if not re.search(f"`{name}/?`", manual)] == []
