"""The daemon as a service, with 50 subscribers: start-up, stopping and memory."""

import itertools
import os
import re
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.daemon.launch import launched
from beliefscan.drivers.files import read_mesh
from beliefscan.protocol import Client, commands
from beliefscan.protocol.points import pack_scan
from benchmarks.daemons import PROGRAM, crowd, scratch_state, spent_by, submissions
from benchmarks.report import MissingDataError, Options, Row, data_folder

VIEWS = 20_000
VIEWS_IN_A_RUN = 5
SIMULATED = ("--simulate", "lemon", "--quiet")


def run(options: Options) -> list[Row]:
    rows = []
    with scratch_state() as state, crowd(state):
        cold = {"NUMBA_CACHE_DIR": str(state / "cache")} if options.effort >= 1 else {}
        first = _seconds_to_ready(state, cold)
        rows += [_at_most("first ever start", first, 60, "s")] if cold else []
        warm = statistics.median(_seconds_to_ready(state, {}) for _ in range(3))
        rows.append(_at_most("daemon ready, warm cache", warm, 3, "s"))
        with launched(state, *SIMULATED) as daemon, Client(state, timeout=60) as client:
            client.wait_until_started()
            rows.append(_at_most("--help", _seconds_to_run("--help"), 0.3, "s"))
            rows.append(_at_most("status", _seconds_to_run("status", "--state", state), 0.3, "s"))
            rows += _growth(client, daemon.pid, options)
            rows.append(_stopping(client, options))
    return [*rows, _memory_with_ycb(options)]


def _seconds_to_ready(state: Path, environment: dict[str, str]) -> float:
    began = time.perf_counter()
    with launched(state, *SIMULATED, env=os.environ | environment), Client(state) as client:
        client.wait_until_started()
        return time.perf_counter() - began


def _seconds_to_run(*arguments: str | Path) -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run([PROGRAM, *arguments], check=True, capture_output=True)
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(7))


def _growth(client: Client, pid: int, options: Options) -> list[Row]:
    """The first 1,500 views fill the queues of the subscribers that never read, and the caches."""
    rng = options.rng()
    views = [view for name in DEMO_OBJECTS for view in submissions(name, 4 * VIEWS_IN_A_RUN, rng)]
    _submit(client, views, min(1500, options.trials(VIEWS)))
    before, began, count = _megabytes(pid), time.perf_counter(), options.trials(VIEWS)
    spent = spent_by(pid)
    _submit(client, views, count)
    pace, after = count / (time.perf_counter() - began), _megabytes(pid)
    growth = after / before - 1
    result = f"{growth:.1%} ({before:.0f} to {after:.0f} MB)"
    return [
        Row(f"memory growth over {count} views of six", result, "under 5%", growth < 0.05),
        Row("submitted views a second, each synced to the disk", f"{pace:.0f}"),
        Row(
            "the daemon's processor time for each",
            f"{(spent_by(pid) - spent) / count * 1e3:.1f} ms",
        ),
    ]


def _stopping(client: Client, options: Options) -> Row:
    """A stop is answered only once it has been written to the devices, so this bounds that."""
    rng, seconds = options.rng(), []
    large = np.tile(scan_view(DEMO_OBJECTS["block"], rng, pitch=0.2).points, (100, 1))[:2_000_000]
    works = [
        [commands.Home()],
        [commands.Identify(views=50)],
        [commands.Start(), *[commands.Submit(scan=pack_scan(large, origin=(0, 0, 0)))] * 2],
    ]
    for work in itertools.islice(itertools.cycle(works), max(6, options.trials(90))):
        for command in work:
            client.request(command)
        time.sleep(rng.uniform(0, 0.01 if work is works[0] else 0.5))
        began = time.perf_counter()
        client.stop()
        seconds.append(time.perf_counter() - began)
        client.call(commands.Reset())
        client.call(commands.Home())
    measure = f"stop while homing, scanning or fitting 2M points: worst of {len(seconds)}"
    return _at_most(measure, 1000 * max(seconds), 50, "ms")


def _memory_with_ycb(options: Options) -> Row:
    measure = "daemon memory with ycb loaded"
    try:
        folder = data_folder("ycb")
    except MissingDataError as reason:
        return Row(measure, f"skipped; {reason}")
    rng = options.rng()
    meshes = [read_mesh(path, "m") for path in sorted(folder.glob("*.stl"))[::8]]
    scans = [
        scan_view(m, rng, distance=700, pitch=2) for m in meshes for _ in range(VIEWS_IN_A_RUN)
    ]
    views = [commands.Submit(scan=pack_scan(scan.points, origin=scan.origin)) for scan in scans]
    with scratch_state() as state, crowd(state):
        learn = ["learn", "--from", folder, "--units", "m", "--library", state / "library.db"]
        subprocess.run([PROGRAM, *learn], check=True, capture_output=True)
        with launched(state, "--quiet") as daemon, Client(state, timeout=60) as client:
            client.wait_until_started()
            _submit(client, views, 4 * len(views))
            return _at_most(measure, _megabytes(daemon.pid), 500, "MB")


def _submit(client: Client, views: Sequence[commands.Submit], count: int) -> None:
    for first in range(0, count, VIEWS_IN_A_RUN):
        client.request(commands.Start())
        for view in views[first % len(views) :][:VIEWS_IN_A_RUN]:
            client.call(view)
        client.finish()


def _megabytes(pid: int) -> float:
    [kilobytes] = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def _at_most(measure: str, value: float, limit: float, unit: str) -> Row:
    return Row(measure, f"{value:.3g} {unit}", f"{limit:g} {unit}", value <= limit)
