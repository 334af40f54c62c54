"""The serial link, on a port that sends back what it is sent."""

import os
from contextlib import closing

import numpy as np
import pytest

from beliefscan.drivers.emulators.clock import EmulatedClock
from beliefscan.drivers.emulators.terminal import Terminal
from beliefscan.drivers.faults import Fault, StoppedError
from beliefscan.drivers.links.clock import SystemClock
from beliefscan.drivers.links.serial_link import MAX_REPLY, Link
from beliefscan.drivers.settings import DeviceSettings
from tests.loopback.helpers import failure_of


class Plug(Terminal):
    def receive(self, data):
        self.send(data)

    def power_cycle(self):
        pass


def link_to(port, clock):
    return Link("plug", DeviceSettings(driver="none", port=str(port)), clock, 115200)


@pytest.fixture
def port(tmp_path):
    if real := os.environ.get("BELIEFSCAN_TEST_PORT"):
        yield real, SystemClock()
        return
    with closing(EmulatedClock()) as clock:
        clock.attach(Plug(tmp_path / "plug", 115200, np.random.default_rng(0)))
        yield tmp_path / "plug", clock


@pytest.fixture
def link(port):
    with closing(link_to(*port)) as link:
        link.open()
        link.drain()
        yield link


def test_every_byte_value_comes_back(link):
    link.write(bytes(range(256)) + b"end")
    assert link.read_until(b"end", 2) == bytes(range(256))


def test_an_unfinished_line_waits_for_its_end(link):
    link.write(b"one\ntw")
    assert list(link.lines(0.3)) == [b"one"]
    link.write(b"o\n")
    assert link.read_until(b"\n", 2) == b"two"


def test_a_read_gives_new_bytes_along_with_left_over_ones(link):
    link.write(b"one\ntw")
    link.sleep(0.2)
    assert link.read_until(b"\n", 2) == b"one"
    link.write(b"o")
    link.sleep(0.2)
    assert link.read(0) == b"two"


def test_an_endless_line_is_refused(link):
    def flood():
        for _ in range(MAX_REPLY // 1000 + 20):
            link.write(b"x" * 1000)
            link.read_until(b"\n", 0.1)

    assert failure_of(flood).fault == Fault.GARBLED


def test_an_interruption_is_the_last_thing_written(link):
    link.interrupt(b"stop\n")
    with pytest.raises(StoppedError):
        link.write(b"go\n")
    with pytest.raises(StoppedError):
        link.read(1)
    link.resume()
    assert list(link.lines(0.3)) == [b"stop"]


def test_a_port_has_one_owner(link, port):
    failure = failure_of(link_to(*port).open)
    assert failure.fault == Fault.NO_PORT
    assert "another program" in str(failure)


@pytest.mark.parametrize(
    ("name", "advice"), [("gone", "plug the device in"), ("file", "not a usable")]
)
def test_a_wrong_path_is_explained(tmp_path, name, advice):
    (tmp_path / "file").touch()
    assert advice in str(failure_of(link_to(tmp_path / name, SystemClock()).open))
