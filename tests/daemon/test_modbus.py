"""`beliefscan modbus` as a process of its own, with Debian's mbpoll as the PLC."""

import re
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address, ip_network
from types import SimpleNamespace

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.recognition import learn_object
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.daemon.config import Config
from beliefscan.daemon.modbus.registers import Bits, Image, Order, Outcome
from beliefscan.daemon.modbus.server import Listening
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import events
from benchmarks.blocks import milled
from tests.daemon.harness import PATIENCE, cli, until

needs_mbpoll = pytest.mark.skipif(not shutil.which("mbpoll"), reason="mbpoll is not installed")

# As the manual gives them.
START, STOP, RESET, HOME = range(4)
BITS = [
    "online",
    "ready",
    "busy",
    "done",
    "fault",
    "stopped",
    "homed",
    "at_loading",
    "pick_valid",
    "start_seen",
]
REGISTERS = ["runs", "result", "number", "bits", "heartbeat", "error", "confidence", "expected"]
IDENTIFIED, EMPTY, WRONG_PART, STOPPED, REFUSED, FAILED = 1, 3, 4, 8, 13, 15
COILS, DISCRETE_INPUTS, INPUT_REGISTERS, HOLDING_REGISTERS = "0", "1", "3", "4"


class Plc:
    def __init__(self, port):
        self.port = port

    def poll(self, table, address, options=(), values=()):
        words = "-m tcp -0 -1 -B -o 10 -p", self.port, "-t", table, "-r", address, *options
        line = " ".join(map(str, ["mbpoll", *words, "127.0.0.1", *values]))
        done = subprocess.run(line.split(), capture_output=True, text=True, check=True)
        return [float(value) for value in re.findall(r"^\[\d+\]:\s+(\S+)", done.stdout, re.M)]

    def write(self, address, *values, table=COILS):
        self.poll(table, address, values=values)

    def pulse(self, coil):
        self.write(coil, 1)
        self.write(coil, 0)

    def read(self):
        values = dict(
            zip(REGISTERS, map(int, self.poll(INPUT_REGISTERS, 0, ("-c", 8))), strict=True)
        )
        return SimpleNamespace(
            **values, **{bit: values["bits"] >> at & 1 for at, bit in enumerate(BITS)}
        )

    def floats(self, address, count):
        return self.poll(f"{INPUT_REGISTERS}:float", address, ("-c", count))

    def when(self, condition):
        return until(lambda: condition(seen := self.read()) and seen)

    def cycle(self):
        self.when(lambda seen: seen.ready)
        self.pulse(START)
        return self.when(lambda seen: seen.done)


@pytest.fixture
def modbus(state, cleanup):
    def start(*options):
        command = [sys.executable, "-m", "beliefscan.daemon", "modbus", "--port", "0", *options]
        server = subprocess.Popen([*command, "--state", state], stdout=subprocess.PIPE, text=True)
        cleanup.enter_context(server)
        cleanup.callback(server.terminate)
        return Plc(int(server.stdout.readline().split()[-1]))

    return start


@needs_mbpoll
def test_a_whole_cycle_through_modbus_alone(emulated, serve, modbus, state):
    stock, corner = ((0, 44), (0, 32), (0, 24)), ((8, 44), (8, 32), (6, 24))
    part = milled(stock, [corner, ((24, 32), (16, 24), (0, 6))])
    without_its_hole = milled(stock, [corner])
    LibraryFile(state / "library.db").add(learn_object("bracket", part), part)
    cli("library", "set", "bracket", "--number", 4711, "--state", state)
    cli("library", "pick", "bracket", "7", "--at", "24,4,24", "--state", state)
    serve(emulated, robot={"rotation": np.eye(3).tolist(), "translation": [500, 0, 0]})
    plc = modbus()
    assert plc.when(lambda seen: seen.ready).result == 0
    plc.write(0, 4711, 7, table=HOLDING_REGISTERS)

    emulated.place(part, rotation_about(np.eye(3)[2], 30))
    good = plc.cycle()
    assert (good.runs, good.result, good.number, good.expected) == (1, IDENTIFIED, 4711, 4711)
    assert good.confidence >= 9900
    assert good.pick_valid and good.at_loading
    truth = emulated.world.part.pose.apply(np.array([[0, 0, 0], [24, 4, 24]])) + np.r_[500, 0, 0]
    np.testing.assert_allclose([plc.floats(20, 3), plc.floats(70, 3)], truth, atol=0.5)
    assert plc.floats(90, 1) == pytest.approx([30], abs=1)  # KUKA's A
    assert plc.poll(DISCRETE_INPUTS, 0, ("-c", 10)) == [getattr(good, bit) for bit in BITS]

    for solid, result, number in [
        (without_its_hole, FAILED, 0),
        (DEMO_OBJECTS["lemon"], WRONG_PART, 1),
        (None, EMPTY, 0),
    ]:
        emulated.place(solid)
        seen = plc.cycle()
        assert (seen.result, seen.number, seen.pick_valid) == (result, number, 0)
        assert plc.floats(70, 3) == [0, 0, 0]

    emulated.place(part)
    emulated.clock.speed = 1
    plc.pulse(START)
    seen = plc.read()
    assert (seen.runs, seen.result, seen.done, seen.busy, seen.ready) == (4, 0, 0, 1, 0)
    until(lambda: emulated.laser_is_on)
    plc.write(STOP, 1)
    seen = plc.when(lambda seen: seen.done and seen.stopped)
    assert (seen.runs, seen.result, seen.ready) == (5, STOPPED, 0)
    until(lambda: not emulated.laser_is_on)
    emulated.clock.speed = np.inf
    plc.pulse(RESET)
    plc.when(lambda seen: not seen.busy)
    plc.pulse(START)
    seen = plc.when(lambda seen: seen.done)
    assert (seen.runs, seen.result, seen.error, seen.stopped) == (5, REFUSED, 4, 1)

    plc.write(START, 0, 0, 1, 1)
    plc.write(RESET, 0, 0)
    assert plc.when(lambda seen: seen.ready).at_loading
    seen = plc.cycle()
    assert (seen.runs, seen.result, seen.number) == (6, IDENTIFIED, 4711)


@needs_mbpoll
def test_a_retried_start_is_one_run_and_a_lost_daemon_shows(emulated, modbus, state, connect):
    plc = modbus()
    plc.pulse(START)
    seen = plc.when(lambda seen: seen.done)
    assert (seen.online, seen.fault, seen.runs, seen.result) == (0, 1, 0, REFUSED)
    with Service(Config(), state, emulated):
        first = plc.when(lambda seen: seen.ready)
        plc.write(START, 1)
        plc.write(START, 1)
        plc.when(lambda seen: seen.done)
        plc.write(START, 1)
        seen = plc.read()
        assert (seen.runs, seen.result, seen.number, seen.busy) == (1, IDENTIFIED, 1, 0)
        assert seen.at_loading and seen.start_seen
        assert connect().status().counters["runs"] == 1
        plc.when(lambda seen: seen.heartbeat > first.heartbeat)

        plc.write(START, 0)
        plc.write(0, 999, table=HOLDING_REGISTERS)
        seen = plc.cycle()
        assert (seen.result, seen.error, seen.number, seen.confidence) == (REFUSED, 1, 0, 0)
    lost = plc.when(lambda seen: not seen.online)
    assert (lost.ready, lost.fault, lost.at_loading) == (0, 1, 0)

    plc.pulse(STOP)
    with Service(Config(), state, emulated):
        plc.when(lambda seen: seen.stopped)


def test_only_listed_peers_that_speak_modbus_are_answered(modbus):
    port = modbus("--allow", "127.0.0.2").port

    def answer(source, request):
        connection = socket.create_connection(("127.0.0.1", port), PATIENCE, (source, 0))
        with connection, suppress(ConnectionError):
            connection.sendall(request)
            return connection.recv(99)
        return b""

    read = struct.pack(">HHHBBHH", 1, 0, 6, 255, 4, 0, 1)
    assert answer("127.0.0.1", read) == b""
    assert answer("127.0.0.2", b"POST / HTTP/1.1\r\n\r\n") == b""  # hung up on
    assert answer("127.0.0.2", read) == struct.pack(">HHHBBBH", 1, 0, 5, 255, 4, 2, 0)


@pytest.mark.parametrize("peers", [[], [ip_network("0.0.0.0/0")]])
def test_it_will_not_listen_beyond_loopback_for_everyone(peers):
    with pytest.raises(InputError, match="--allow"):
        Listening(ip_address("0.0.0.0"), 502, peers)


def test_the_words_of_a_long_value_come_in_either_order():
    verdict = events.Verdict(
        run=0x10002, object=None, confidence=1, views=1, pose=None, reason="empty"
    )
    image = Image(2**16 + 5, Bits.DONE, 0, None, Outcome(Order(), verdict=verdict))
    assert image.registers()[0] == 5
    assert (image.registers()[8:10], image.registers(low_word_first=True)[8:10]) == ([1, 2], [2, 1])
