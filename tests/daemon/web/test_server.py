"""The page's server, over real HTTP and websockets, in front of a real daemon."""

import asyncio
import shlex
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import numpy as np
import pytest
import trimesh
from yarl import URL

from beliefscan.compute.errors import InputError
from beliefscan.daemon.web import opened_in_browser, serving, uploads
from beliefscan.daemon.web.app import STATIC
from beliefscan.daemon.web.server import check_exposure
from beliefscan.daemon.web.tokens import kept_token
from beliefscan.protocol import Endpoint, commands
from beliefscan.protocol.points import pack_scan, unpack_points
from tests.daemon.harness import seen, until


def fetch(url, method="GET", **options):
    async def request():
        exact = URL(url, encoded=True)
        async with aiohttp.request(method, exact, allow_redirects=False, **options) as response:
            return response.status, response.headers, await response.text()

    return asyncio.run(request())


@asynccontextmanager
async def socket_to(address):
    async with aiohttp.ClientSession() as session, session.ws_connect(address + "socket") as socket:
        yield socket


def ask(address, type, **fields):
    async def exchange():
        async with socket_to(address) as socket:
            await socket.send_json({"type": type, "id": "1", **fields})
            return await socket.receive_json()

    return asyncio.run(exchange())


def test_nothing_is_served_or_done_without_the_token(client, address):
    origin, token, _ = address.rsplit("/", 2)
    hints = {"Cookie": f"token={token}", "Referer": address, "Origin": origin}
    for wrong in ("", "/", f"/{token[:-1]}", f"/{token}x", "/%C3%A9", f"/x/../{token}"):
        for method, name in (("GET", ""), ("GET", "main.js"), ("POST", "stop"), ("OPTIONS", "")):
            status, _, text = fetch(f"{origin}{wrong}/{name}", method, headers=hints)
            assert status == 403
            assert token not in text
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        ask(f"{origin}/{token[:-1]}/", "snapshot")
    assert client.status().state == "ready"


def test_the_token_is_new_each_time_and_cannot_leak_from_the_page(state, address):
    assert urlsplit(address).hostname == "127.0.0.1"
    with serving(Endpoint.at(state)) as other:
        assert urlsplit(other).path != urlsplit(address).path
    for name in ("", *(path.name for path in STATIC.iterdir())):
        status, headers, _ = fetch(address + name)
        assert status == 200
        assert headers["Referrer-Policy"] == "no-referrer"
        assert headers["Content-Security-Policy"].startswith("default-src 'self';")
        assert "Set-Cookie" not in headers
    assert fetch(address + "..%2Fapp.py")[0] == 404
    assert fetch(address.rstrip("/"))[1]["Location"] == urlsplit(address).path


def test_a_private_file_keeps_the_token(state):
    file, paths = state / "token", set()
    for _ in range(2):
        with serving(Endpoint.at(state), token_file=file) as address:
            paths.add(urlsplit(address).path)
    assert paths == {f"/{file.read_text().strip()}/"}
    file.chmod(0o644)
    with pytest.raises(InputError, match="Others may have read"):
        kept_token(file)
    with pytest.raises(InputError, match="holds no token"):
        kept_token(state / "library.db")


def test_uploads_that_are_no_part_or_past_the_limits_are_refused(address, monkeypatch):
    def complaint(name, data):
        status, _, text = fetch(f"{address}upload?name={name}", "POST", data=data)
        assert status == 400
        return text

    box = trimesh.creation.box([10, 20, 30])
    assert "ends in .step" in complaint("part.sldprt", b"x")
    assert complaint("..%2Fpart.STL", b"") == "../part.STL: it is empty, so it holds no points"
    assert "is a scan" in complaint(
        "a.ply", trimesh.PointCloud(box.vertices).export(file_type="ply")
    )
    assert (
        "no longer held" in ask(address, "teach_upload", name="a", upload="0", units="mm")["error"]
    )
    monkeypatch.setattr(uploads, "MOST_TRIANGLES", 11)
    assert "12 triangles" in complaint("a.stl", box.export(file_type="stl"))
    monkeypatch.setattr(uploads, "MOST_BYTES", 100)
    assert "larger than" in complaint("a.stl", box.export(file_type="stl"))


def test_only_loopback_may_go_unencrypted(state):
    check_exposure("::1", is_encrypted=False)
    check_exposure("0.0.0.0", is_encrypted=True)
    with pytest.raises(InputError, match="--certificate"):
        check_exposure("0.0.0.0", is_encrypted=False)
    with pytest.raises(InputError, match="IP address"):
        check_exposure("rig", is_encrypted=True)
    with (
        pytest.raises(InputError, match="PEM"),
        serving(Endpoint.at(state), certificate=Path(__file__)),
    ):
        pass


def test_a_browser_gets_the_token_by_a_private_file(folder, monkeypatch):
    heard = folder / "arguments"
    script = 'echo "$0" > "$1.part" && mv "$1.part" "$1"'
    monkeypatch.setenv("BROWSER", shlex.join(["sh", "-c", script, "%s", str(heard)]))
    monkeypatch.setattr("webbrowser._tryorder", None)  # so that it reads BROWSER again
    with opened_in_browser("http://127.0.0.1:1/secret/"):
        until(heard.exists)
        assert "secret" not in heard.read_text()
        file = Path(urlsplit(heard.read_text().strip()).path)
        assert file.stat().st_mode & 0o077 == 0
        assert "/secret/" in file.read_text()
    assert not file.exists()


def test_stop_passes_requests_that_hold_every_shared_thread(rig, emulated, address):
    emulated.clock.speed = 1
    status = rig.status()
    envelope = {"boot": status.boot, "expires": status.time + 50}
    assert ask(address, "identify", **envelope)["result"]["ok"]

    async def stop_behind_questions():
        async with socket_to(address) as socket:
            for number in range(40):
                await socket.send_json(
                    {"type": "outcome", "id": f"{number}?", "of": "1", "wait": 5}
                )
            await socket.send_json({"type": "next_pulse", "id": "pulse"})
            assert (await socket.receive_json())["id"] == "pulse"
            async with aiohttp.request("POST", address + "stop") as response:
                assert response.status == 204
            return [await socket.receive_json() for _ in range(40)]

    # A question that the stop had waited for would have run out, with no outcome.
    for answer in asyncio.run(stop_behind_questions()):
        assert answer["result"]["events"][0]["error"] == "stopped"
    until(lambda: not emulated.laser_is_on)


def test_late_unlisted_and_malformed_requests_move_nothing(rig, address):
    status = rig.status()
    fresh = {"boot": status.boot, "expires": status.time + 50}
    assert "expired" in ask(address, "identify", boot=status.boot, expires=status.time - 1)["error"]
    assert "Malformed" in ask(address, "move", position={"turn": 10}, **fresh)["error"]
    assert "views" in ask(address, "identify", views=0, **fresh)["error"]
    assert "no view" in ask(address, "get_scene", cursor=7)["error"]
    assert rig.status().position == status.position
    assert not rig.request(commands.ListRuns()).runs


def test_ending_the_server_ends_its_run(rig, emulated, state):
    emulated.clock.speed = 20
    with serving(Endpoint.at(state)) as address:
        status = rig.status()
        ask(address, "identify", views=1000, boot=status.boot, expires=status.time + 50)
        until(lambda: rig.status().run)
    [run] = until(lambda: [run for run in rig.request(commands.ListRuns()).runs if run.reason])
    assert run.reason == "interrupted"


def test_a_scene_is_in_the_table_frame_and_least_sure_where_unseen(client, address):
    scan, shift = seen("lemon"), np.array([500.0, 0, 0])
    points = unpack_points(scan.points)
    placed = pack_scan(points, origin=scan.origin, to_table=(np.eye(3), shift))
    client.start()
    view = client.call(commands.Submit(scan=placed)).view
    scene = ask(address, "get_scene", cursor=view.cursor)["result"]
    assert np.allclose(np.mean(scene["points"], axis=0), points.mean(axis=0) + shift, atol=0.01)
    [surface] = scene["surfaces"]
    centres = np.array(surface["vertices"])[np.array(surface["faces"])].mean(axis=1)
    is_seen = (centres - view.parts[0].center - shift) @ view.toward > 0
    errors = np.array(surface["errors"])
    assert 0 < np.median(errors[is_seen]) < np.median(errors[~is_seen]) / 2


def test_the_command_prints_its_address_and_outlives_a_missing_daemon(state):
    command = [sys.executable, "-m", "beliefscan.daemon", "web", "--state", str(state)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert "No daemon" in ask(address, "next_pulse")["result"]["trouble"]
            assert fetch(address + "stop", "POST")[0] == 502
            with (
                pytest.raises(OSError, match="--port"),
                serving(Endpoint.at(state), port=urlsplit(address).port),
            ):
                pass
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
