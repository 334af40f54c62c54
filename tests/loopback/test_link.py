"""The serial link, on a port that sends back what it is sent."""

import fcntl
import os
import resource
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest

from beliefscan.drivers.emulators.clock import EmulatedClock
from beliefscan.drivers.emulators.terminal import Terminal
from beliefscan.drivers.faults import Fault, StoppedError
from beliefscan.drivers.links.clock import SystemClock
from beliefscan.drivers.links.link import MAX_REPLY
from beliefscan.drivers.links.serial_link import SerialLink
from beliefscan.drivers.settings import DeviceSettings
from tests.daemon.harness import until
from tests.loopback.helpers import failure_of


class Plug(Terminal):
    def receive(self, data):
        self.send(data)

    def power_cycle(self):
        pass


TIOCGEXCL = 0x80045440


def link_to(port, clock, parity="N"):
    return SerialLink("plug", DeviceSettings(driver="none", port=str(port)), clock, 115200, parity)


@pytest.fixture
def plug(tmp_path):
    """An emulated one, and its clock."""
    with closing(EmulatedClock()) as clock:
        clock.attach(plug := Plug(tmp_path / "plug", 115200, np.random.default_rng(0)))
        yield plug, clock


@pytest.fixture
def port(plug):
    real = os.environ.get("BELIEFSCAN_TEST_PORT")
    return (real, SystemClock()) if real else (plug[0].path, plug[1])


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


def test_the_kernel_keeps_out_programs_that_ask_for_no_lock(plug):
    """Root is let in regardless, so the test reads the flag."""
    with ExitStack() as stack:
        earlier = os.open(plug[0].path, os.O_RDWR | os.O_NOCTTY)
        stack.callback(os.close, earlier)
        with closing(link_to(plug[0].path, plug[1])) as link:
            link.open()
            assert any(fcntl.ioctl(earlier, TIOCGEXCL, bytes(4)))
        assert not any(fcntl.ioctl(earlier, TIOCGEXCL, bytes(4)))


def test_a_byte_with_the_wrong_parity_reads_as_zero(plug):
    device, clock = plug
    with closing(link_to(device.path, clock, "E")) as link:
        with clock.lock:
            link.open()
        device.garble = 0.5
        device.send(b"a" * 100)
        assert set(link.read(1)) == {0, ord("a")}


def test_a_link_works_in_a_process_with_over_a_thousand_descriptors(port):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < 2048:
        pytest.skip("this process may not have so many")
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1030):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        link = stack.enter_context(closing(link_to(*port)))
        link.open()
        link.write(b"one\n")
        assert link.read_until(b"\n", 2) == b"one"


def test_a_pc_that_stalls_is_not_taken_for_a_stream_that_does_not_stop(plug, monkeypatch):
    device, clock = plug
    with closing(link_to(device.path, clock)) as link:
        link.open()
        read = link.read
        monkeypatch.setattr(link, "read", lambda quiet: (clock.sleep(10), read(quiet))[1])
        link.write(b"late")
        link.drain()
        link.write(b"one\ntwo\n")
        assert [(clock.sleep(10), line)[1] for line in link.lines(1)] == [b"one", b"two"]
        monkeypatch.undo()
        for tick in range(400):
            clock.after(tick / 100, lambda: device.send(b"more"))
        assert "does not stop" in str(failure_of(link.drain))


def test_an_unplugged_port_is_lost_at_once_even_while_the_idle_clock_polls_it(plug):
    device, clock = plug
    with closing(link_to(device.path, clock)) as link:
        link.open()
        until(clock.now)
        with clock.lock:
            device.unplug()
        assert failure_of(link.read, 0).fault == Fault.LINK_LOST


def test_an_unattended_emulator_runs_no_faster_than_life():
    began = time.monotonic()
    with closing(EmulatedClock(speed=1000)) as clock:
        until(clock.now)
        assert clock.now() <= time.monotonic() - began


@pytest.mark.parametrize(
    ("name", "advice"), [("gone", "plug the device in"), ("file", "not a usable")]
)
def test_a_wrong_path_is_explained(tmp_path, name, advice):
    (tmp_path / "file").touch()
    assert advice in str(failure_of(link_to(tmp_path / name, SystemClock()).open))
