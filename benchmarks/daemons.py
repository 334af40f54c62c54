"""What the workloads that need a running daemon share."""

import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
import zmq

from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.protocol import Endpoint, commands
from beliefscan.protocol.points import pack_scan

SUBSCRIBERS = 50
PROGRAM = Path(sys.executable).with_name("beliefscan")


@contextmanager
def scratch_state() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="beliefscan-") as folder:
        yield Path(folder)


def submissions(name: str, count: int, rng: np.random.Generator) -> list[commands.Submit]:
    """Views of a demo object, ready to send."""
    scans = (scan_view(DEMO_OBJECTS[name], rng) for _ in range(count))
    return [commands.Submit(scan=pack_scan(s.points, origin=s.origin)) for s in scans]


def spent_by(pid: int) -> float:
    """Processor seconds of a process's live threads, which Linux counts in nanoseconds."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def subscriber(address: str, *topics: str) -> zmq.Socket[bytes]:
    socket = zmq.Context.instance().socket(zmq.SUB)
    socket.reconnect_ivl = 20
    for topic in topics:
        socket.subscribe(topic)
    socket.connect(address)
    return socket


@contextmanager
def crowd(state: Path) -> Iterator[None]:
    """Fifty subscribers to everything, in another process. One in ten of them never reads."""
    context = multiprocessing.get_context("spawn")
    connected = context.Event()
    process = context.Process(target=_listen, args=(Endpoint.at(state).events, connected))
    process.start()
    try:
        connected.wait(60)
        yield
    finally:
        process.kill()
        process.join()


def _listen(address: str, connected: Event) -> None:
    sockets, poller = [subscriber(address, "") for _ in range(SUBSCRIBERS)], zmq.Poller()
    for socket in sockets[SUBSCRIBERS // 10 :]:
        poller.register(socket, zmq.POLLIN)
    connected.set()
    while True:
        for socket, _ in poller.poll():
            socket.recv_multipart()
