"""The README and the manual are run as they are written, and their links are followed."""

import itertools
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import chdir, contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from urllib.parse import urlsplit

import click
import cv2
import msgspec
import numpy as np
import pytest
import trimesh
from markdown_it import MarkdownIt
from pypcd4 import PointCloud

from beliefscan.compute.geometry.pose import Pose, rotation_about
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.simulation import DEMO_OBJECTS, Group, scan_view
from beliefscan.daemon.cli import main
from beliefscan.daemon.config import Config
from beliefscan.daemon.logs import LogSettings, set_up_logging
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.files import write_cloud, write_meshes
from beliefscan.protocol import Client
from benchmarks.blocks import milled
from tests.daemon.bop_sets import write_data_set
from tests.daemon.harness import PATIENCE, cli, submit_run

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))

ONLY_PARSED = (
    *("calibrate", "doctor"),  # need real ports
    *("run", "web", "demo --web"),  # never end; the README's test runs a daemon and a page
    "restore",  # needs the daemon gone
    "modbus",  # never ends
    "service install",  # needs root
    "status --key",  # needs another machine
)
SHORTENED = {"beliefscan range": "beliefscan range --seconds 0"}
PLACEHOLDERS = {"NAME": "mug", "DIR": "folder", "RUN": "12", "MM": "0.3", "FILE": "file{}.ply"}
PRINTED = {
    "beliefs.md": ["cylinder"],
    "file-commands.md": ["verdict: cup"],
    "parts.md": ["learned toy"],
    "planner.md": ["lemon 0.99"],
    "scenes.md": ["% shows", "(1 of 1)"],
    "service.md": ["learned mug"],
    "teaching.md": ["learned bracket", "learned mug", "removed mug"],
}
TOY = [
    DEMO_OBJECTS["big_sphere"],
    DEMO_OBJECTS["small_sphere"].moved(Pose(np.eye(3), np.eye(3)[2] * 38)),
]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def commands_in(code):
    """The `beliefscan` command lines among others, less sudo, folder, comment and `&`."""
    found = re.findall(r"^\s*(?:sudo \S*/)?(beliefscan [^#&\n]*)", code, re.MULTILINE)
    return [line.strip() for line in found]


def steps(page):
    """(language, code) of each block, and of each command that heads a table's row."""
    parsed = tokens(page)
    for at, token in enumerate(parsed):
        if token.type in ("fence", "code_block"):
            yield token.info or "sh", token.content
        elif [each.type for each in parsed[at - 2 : at]] == ["tr_open", "td_open"]:
            yield from (("sh", span.content) for span in token.children if span.markup == "`")


def has_steps(page):
    return any(language != "sh" or commands_in(code) for language, code in steps(page))


def arguments_of(line, number=0):
    words = [word.strip("[]").removesuffix("...") for word in shlex.split(line)[1:]]
    return [PLACEHOLDERS.get(word, word).format(number) for word in words]


def parse(arguments, command=main):
    """Raise click's error for a command, an option or a value that does not exist."""
    context = click.Context(command)
    if isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        parse(arguments[1:], command.resolve_command(context, arguments)[1])
    elif arguments:
        command.parse_args(context, arguments)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """Every file that the pages name, and a state folder with three objects and twelve runs."""
    folder = tmp_path_factory.mktemp("workshop")
    for name in ("scans/mug", "held-out/mug", "state"):
        (folder / name).mkdir(parents=True)
    with chdir(folder), tempfile.TemporaryDirectory(prefix="bs-") as state:
        write_drawings()
        write_scans(np.random.default_rng(0))
        write_data_set(Path("bin"), {1: DEMO_OBJECTS["block"]}, [(1, 0)])
        shutil.copytree("scans", "parts")
        shutil.copy("bracket.stl", "parts")
        Path("page.pem").touch()
        for name in ("bracket", "lemon", "block"):
            cli("learn", name, f"{name}.stl", "--units", "mm", "--state", state)
        cli("learn", "cup", "front.ply", "side.ply", "back.ply", "--library", "parts.db")
        with daemon(Path(state)) as client:
            for _ in range(12):
                submit_run(client, "lemon")
        cli("backup", "state", "--state", state)
    return folder


def write_drawings():
    bracket = milled(((0, 50), (0, 36), (0, 24)), [((8, 50), (8, 36), (0, 24))])
    inches = milled(((0, 2), (0, 1.25), (0, 0.75)), [((0.5, 1.5), (0.5, 1.25), (0, 0.75))])
    write_meshes(Path("bracket.stl"), [bracket])
    longer = milled(((0, 53), (0, 36), (0, 24)), [((8, 53), (8, 36), (0, 24))])
    write_meshes(Path("flawed.stl"), [longer])
    trimesh.Trimesh(inches.vertices, inches.faces).export("clamp.stl", "stl_ascii")
    write_meshes(Path("toy.stl"), [solid.mesh(12) for solid in TOY])
    for name in ("lemon", "block"):
        write_meshes(Path(f"{name}.stl"), [DEMO_OBJECTS[name].mesh(24)])
    photo = np.zeros((200, 200), np.uint8)
    photo[40:160, 60:85] = photo[135:160, 60:170] = 200
    cv2.imwrite("photo.jpg", photo)


def write_scans(rng):
    poses = {}
    for name, turn in {"front.ply": 0, "side.ply": 120, "back.ply": 240}.items():
        rotation = rotation_about(np.array([1, 1, 0.3]), 40 + turn)
        for folder in (".", "held-out/mug", "scans/mug"):
            scan = scan_view(DEMO_OBJECTS["cylinder"], rng, noise=0.2, rotation=rotation)
            write_cloud(Path(folder, name), [scan.points])
        pose = np.column_stack([scan.to_table.rotation, scan.to_table.translation])
        poses[name] = [*pose.tolist(), [0, 0, 0, 1]]
    Path("scans/mug/poses.json").write_text(json.dumps(poses))
    write_cloud(Path("scan.ply"), [scan.points])
    PointCloud.from_xyz_points(scan.points).save("scan.pcd")
    beside = rotation_about(np.array([1, 0, 0]), 90)
    write_cloud(Path("toy.ply"), [scan_view(Group(TOY), rng, noise=0.2, rotation=beside).points])
    table = Superellipsoid(np.array([150, 150, 2]), np.full(2, 0.1), center=np.array([0, 0, -26]))
    above = rotation_about(np.array([1, 0, 0]), 135)
    scene = scan_view(Group([table, DEMO_OBJECTS["block"]]), rng, pitch=3, rotation=above)
    PointCloud.from_xyz_points(scene.points).save("table.pcd")


@contextmanager
def daemon(state):
    """In this process, with a lemon on its emulated rig."""
    set_up_logging(LogSettings(level="critical"))
    config = msgspec.convert({"scan": {"pitch": 5.0}}, Config)
    with (
        EmulatedRig(DEMO_OBJECTS["lemon"], seed=1) as emulated,
        Service(config, state, emulated),
        Client(state, timeout=PATIENCE) as client,
    ):
        client.wait_until_started()
        yield client


@pytest.fixture
def state(workshop, monkeypatch):
    """Work in a copy of the workshop, whose path is short enough for sockets."""
    with tempfile.TemporaryDirectory(prefix="bs-") as folder, chdir(folder):
        shutil.copytree(workshop, folder, dirs_exist_ok=True)
        monkeypatch.setenv("BELIEFSCAN_STATE", f"{folder}/state")
        yield Path(folder, "state")


def test_the_readme_pasted_into_a_shell_names_both_objects_and_rejects_a_flawed_one(state):
    script = ["set -e"]
    for language, code in steps(README):
        if language == "python":
            script.append(f"python - <<'END'\n{code}END")
        else:
            script += [line for line in code.splitlines() if not re.search("^make|pip inst", line)]
    script.append("kill %2 %1; wait")
    search_path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash", "-c", re.sub(r"--speed \d+", "", "\n".join(script))],
        env=os.environ | {"PATH": search_path, "BROWSER": "true"},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            status = shell.wait(2 * PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        printed = shell.stdout.read()
    assert status == 0, printed
    assert "learned hose clamp from a mesh of 50.8 x 31.8 x 19 mm" in printed
    assert "http://127.0.0.1:" in printed
    assert "verdict: bracket" in printed
    assert re.search(r"nearest is bracket: [23]\.\d mm (longer|of excess material)", printed)
    assert re.search(r"^hose clamp \S+ identified$", printed, re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(has_steps, MANUAL)), ids=attrgetter("name"))
def test_a_page_can_be_followed_from_top_to_bottom(page, state, capsys):
    numbers = itertools.count()
    with daemon(state):
        for language, code in steps(page):
            if language == "sh":
                for line in commands_in(code):
                    carry_out(line, next(numbers))
            else:
                {"python": run_python, "toml": tomllib.loads, "json": json.loads}[language](code)
    printed = capsys.readouterr().out
    assert [text for text in PRINTED.get(page.name, []) if text not in printed] == [], printed


def carry_out(line, number):
    arguments = arguments_of(SHORTENED.get(line, line), number)
    if any(f"{line} ".startswith(f"beliefscan {start} ") for start in ONLY_PARSED):
        parse(arguments)
    else:
        print(cli(*arguments).stdout)


def run_python(code):
    exec(code, {"__name__": "manual"})


@pytest.mark.parametrize("page", [README, *MANUAL], ids=attrgetter("name"))
def test_the_commands_and_the_links_in_a_pages_text_exist(page):
    for span in (span for token in tokens(page) for span in token.children or []):
        if span.type == "code_inline":
            for line in commands_in(span.content):
                with suppress(click.MissingParameter, click.BadOptionUsage):  # cut short
                    parse(arguments_of(line))
        elif span.type in ("link_open", "image"):
            link = urlsplit(span.attrs.get("href") or span.attrs["src"])
            target = page.parent / link.path if link.path else page
            assert link.scheme or target.exists(), link.path
            assert link.scheme or not link.fragment or link.fragment in anchors(target)


def anchors(page):
    """As GitHub makes them of the headings."""
    pairs = itertools.pairwise(tokens(page))
    headings = [text.content for opening, text in pairs if opening.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in MANUAL if f"(docs/{page.name}" not in README.read_text()] == []
