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
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import random_rotation, rotation_about
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, scan_view
from beliefscan.daemon.cli.verify import NOT_PASSED
from beliefscan.daemon.launch import launched
from beliefscan.daemon.storage.folder import JOURNAL_FILE, LIBRARY_FILE
from beliefscan.daemon.storage.journal import Journal
from beliefscan.drivers.files import write_cloud, write_meshes
from beliefscan.protocol import Client, commands
from beliefscan.protocol.points import pack_points, pack_scan
from beliefscan.protocol.state_folders import STATE_VARIABLE
from benchmarks.bus import JOURNAL_VIEWS, fill_journal
from benchmarks.daemons import PROGRAM, scratch_state, spent_by
from benchmarks.files import LIBRARY_OBJECTS, POINTS, fill_library
from benchmarks.report import Options, Row

WITHOUT_DAEMON = (
    "inspect scans/lemon/scan.ply",
    "fit scans/lemon/scan.ply",
    "fuse scans/lemon --poses poses.json --export fused.ply",
    "recognize scans/lemon",
    "recognize table/scene.ply --scene",
    "verify lemon scans/lemon",
    "evaluate scans",
    "learn scanned scans/lemon",
    "learn drawn mesh.stl --units mm",
    "views mesh.stl",
    "library",
    "library views lemon",
    "library export scanned exported.ply",
    "library rebuild scanned",
    "library set drawn --tolerance 0.3",
    "library pick drawn 1 --at 0,0,0",
    "library history drawn",
    "library rollback drawn",
    "library rename drawn renamed",
    "library check lemon",
    "library remove scanned renamed",
    "runs",
    "runs --csv",
    "runs --json",
    "runs --summary",
    "runs --object lemon",
    "runs 1",
    "runs 1 --ply exported",
    "replay --last 10",
    "backup copy",
    "restore copy",
    "init",
    "keys add planner",
)
WITH_DAEMON = (
    *("status", "stop", "reset", "home", "jog --x 1", "range --seconds 0"),
    *("place mesh.stl --units mm", "place lemon", "scan"),
)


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
        calls = _bus_calls(*_lay_out(state, size, rng))
        seconds = {line: _command_seconds(line, state) for line in WITHOUT_DAEMON}
        with (
            launched(state, "--simulate", "lemon", "--quiet") as daemon,
            Client(state, timeout=60) as client,
        ):
            client.wait_until_started()
            seconds["run, until ready"] = spent_by(daemon.pid)
            seconds |= {line: _command_seconds(line, state) for line in WITH_DAEMON}
            for command in calls:
                before = spent_by(daemon.pid)
                (client.call if isinstance(command, commands.Work) else client.request)(command)
                name = f"the daemon, for {command.__struct_config__.tag}"
                name += " from a mesh" * bool(getattr(command, "triangles", None))
                seconds[name] = spent_by(daemon.pid) - before
    return seconds


def _lay_out(state: Path, size: Size, rng: np.random.Generator) -> tuple[Scan, Scan, Mesh]:
    """Write the files that the commands name, and return the scan, the scene and the mesh."""
    lemon, rotation = DEMO_OBJECTS["lemon"], random_rotation(rng)
    at_one_mm = len(scan_view(lemon, rng, pitch=1, rotation=rotation).points)
    scan = scan_view(lemon, rng, pitch=math.sqrt(at_one_mm / size.points), rotation=rotation)
    (state / "scans/lemon").mkdir(parents=True)
    write_cloud(state / "scans/lemon/scan.ply", [scan.points])
    (state / "poses.json").write_text(json.dumps({"scan.ply": np.eye(4).tolist()}))
    table = Superellipsoid(np.array([60, 60, 2]), np.full(2, 0.1), center=np.array([0, 0, -42]))
    above = rotation_about(np.array([1, 0, 0]), 160)
    scene = scan_view(
        Group([table, lemon]), rng, pitch=120 / math.sqrt(size.points), rotation=above
    )
    (state / "table").mkdir()
    write_cloud(state / "table/scene.ply", [scene.points])
    mesh = lemon.mesh(rings=round(math.sqrt(size.triangles / 4)))
    write_meshes(state / "mesh.stl", [mesh])
    fill_library(state / LIBRARY_FILE, size.objects, rng)
    with closing(Journal(state / JOURNAL_FILE, create=True)) as journal:
        fill_journal(journal, size.views, rng)
    return scan, scene, mesh


def _bus_calls(scan: Scan, scene: Scan, mesh: Mesh) -> list[commands.Command]:
    packed = pack_scan(scan.points, origin=scan.origin)
    corners = pack_points(mesh.triangles.reshape(-1, 3))
    return [
        commands.Ping(),
        commands.Snapshot(),
        commands.Fetch(after=0),
        commands.ListObjects(),
        commands.ListRuns(limit=1000),
        commands.SummarizeRuns(),
        commands.GetCloud(run=1, view=1),
        commands.Home(),
        commands.Identify(),
        commands.Start(),
        commands.Move(position={"turn": 90}),
        commands.Scan(),
        commands.Submit(scan=packed),
        commands.SetPriors(priors={"lemon": 0.5}),
        commands.Finish(),
        commands.Survey(scan=pack_scan(scene.points, origin=scene.origin)),
        commands.Verify(name="lemon", scans=[packed]),
        commands.Classify(name="lemon", scan=packed),
        commands.Teach(name="taught", scans=[packed]),
        commands.Teach(name="drawn", triangles=corners),
        commands.GetModel(name="drawn"),
        commands.Amend(name="drawn", tolerance=0.3),
        commands.ListRevisions(name="drawn"),
        commands.RollBack(name="drawn"),
        commands.Place(objects=[commands.Thing(triangles=corners)]),
        commands.Forget(name="taught"),
    ]


def _command_seconds(line: str, state: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ended = subprocess.run(
        [PROGRAM, *line.split()],
        cwd=state,
        env=os.environ | {STATE_VARIABLE: str(state)},
        check=False,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    if ended.returncode not in (0, NOT_PASSED):
        raise RuntimeError(f"`beliefscan {line}` failed: {ended.stderr}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
