"""Processor time of each command and bus call, start-up included, on small and large inputs."""

import json
import math
import os
import resource
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beliefscan.compute import warm_up
from beliefscan.compute.geometry.pose import random_rotation
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.daemon.launch import launched
from beliefscan.daemon.storage.folder import JOURNAL_FILE, LIBRARY_FILE
from beliefscan.daemon.storage.journal import Journal
from beliefscan.drivers.files import write_cloud, write_meshes
from beliefscan.protocol import Client, commands
from beliefscan.protocol.points import pack_scan
from beliefscan.protocol.state_folders import STATE_VARIABLE
from benchmarks.bus import JOURNAL_VIEWS, fill_journal
from benchmarks.daemons import PROGRAM, scratch_state
from benchmarks.files import LIBRARY_OBJECTS, POINTS, fill_library
from benchmarks.report import Options, Row

WITHOUT_DAEMON = (
    "inspect scans/lemon/scan.ply",
    "fit scans/lemon/scan.ply",
    "fuse scans/lemon --poses poses.json --export fused.ply",
    "recognize scans/lemon",
    "evaluate scans",
    "learn scanned scans/lemon",
    "learn drawn mesh.stl --units mm",
    "views mesh.stl",
    "library",
    "library views lemon",
    "library export scanned exported.ply",
    "library rebuild scanned",
    "library remove scanned drawn",
    "runs",
    "runs --csv",
    "runs --json",
    "runs 1",
    "runs 1 --ply exported",
    "replay --last 10",
    "backup copy",
    "init",
    "keys add planner",
)
WITH_DAEMON = ("status", "stop", "reset", "home", "jog --x 1", "range --seconds 0", "scan")


@dataclass(frozen=True)
class Size:
    points: int
    triangles: int
    objects: int
    views: int


def run(options: Options) -> list[Row]:
    """Each result is for the small inputs, and then the large."""
    warm_up()
    small = Size(1000, 2000, len(DEMO_OBJECTS), 40)
    large = Size(*map(options.trials, (POINTS, 200_000, LIBRARY_OBJECTS, JOURNAL_VIEWS)))
    few, many = _seconds(small, options.rng()), _seconds(large, options.rng())
    sizes = [Row(name, f"{vars(small)[name]:,}; {count:,}") for name, count in vars(large).items()]
    return sizes + [Row(use, f"{few[use] * 1e3:,.1f}; {many[use] * 1e3:,.1f} ms") for use in few]


def _seconds(size: Size, rng: np.random.Generator) -> dict[str, float]:
    with scratch_state() as state:
        scan = _lay_out(state, size, rng)
        seconds = {line: _command_seconds(line, state) for line in WITHOUT_DAEMON}
        with (
            launched(state, "--simulate", "lemon", "--quiet") as daemon,
            Client(state, timeout=60) as client,
        ):
            client.wait_until_started()
            seconds["run, until ready"] = _spent_by(daemon.pid)
            seconds |= {line: _command_seconds(line, state) for line in WITH_DAEMON}
            for command in _bus_calls(scan):
                before = _spent_by(daemon.pid)
                (client.call if isinstance(command, commands.Work) else client.request)(command)
                name = f"the daemon, for {command.__struct_config__.tag}"
                seconds[name] = _spent_by(daemon.pid) - before
    return seconds


def _lay_out(state: Path, size: Size, rng: np.random.Generator) -> Scan:
    """Write the files that the commands name, and return the scan among them."""
    lemon, rotation = DEMO_OBJECTS["lemon"], random_rotation(rng)
    at_one_mm = len(scan_view(lemon, rng, pitch=1, rotation=rotation).points)
    scan = scan_view(lemon, rng, pitch=math.sqrt(at_one_mm / size.points), rotation=rotation)
    (state / "scans/lemon").mkdir(parents=True)
    write_cloud(state / "scans/lemon/scan.ply", [scan.points])
    (state / "poses.json").write_text(json.dumps({"scan.ply": np.eye(4).tolist()}))
    write_meshes(state / "mesh.stl", [lemon.mesh(rings=round(math.sqrt(size.triangles / 4)))])
    fill_library(state / LIBRARY_FILE, size.objects, rng)
    with closing(Journal(state / JOURNAL_FILE, create=True)) as journal:
        fill_journal(journal, size.views, rng)
    return scan


def _bus_calls(scan: Scan) -> list[commands.Command]:
    packed = pack_scan(scan.points, origin=scan.origin)
    return [
        commands.Ping(),
        commands.Snapshot(),
        commands.Fetch(after=0),
        commands.ListObjects(),
        commands.ListRuns(limit=1000),
        commands.GetCloud(run=1, view=1),
        commands.Home(),
        commands.Identify(),
        commands.Start(),
        commands.Move(position={"turn": 90}),
        commands.Scan(),
        commands.Submit(scan=packed),
        commands.SetPriors(priors={"lemon": 0.5}),
        commands.Finish(),
        commands.Classify(name="lemon", scan=packed),
        commands.Teach(name="taught", scans=[packed]),
        commands.Forget(name="taught"),
    ]


def _command_seconds(line: str, state: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [PROGRAM, *line.split()],
        cwd=state,
        env=os.environ | {STATE_VARIABLE: str(state)},
        check=True,
        capture_output=True,
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _spent_by(pid: int) -> float:
    """Processor seconds of a process's live threads, which Linux counts in nanoseconds."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
