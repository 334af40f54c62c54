import math
import subprocess
import sys

import msgpack
import numpy as np
import pytest
from msgspec.structs import replace

from beliefscan.protocol import codec, commands, events
from beliefscan.protocol.points import pack_points, pack_scan, unpack_points
from beliefscan.protocol.replies import Reply

VERDICT = events.Verdict(
    run=7, object="lemon", confidence=0.5, views=2, pose=None, reason="identified", rig="r", seq=3
)
# As version 1 sent it. Fields may be added since, but these bytes must stay readable.
VERDICT_BYTES = (
    b"\x8a\xa4type\xa7verdict\xa1v\x01\xa3rig\xa1r\xa3seq\x03\xa3run\x07\xa6object\xa5lemon"
    b"\xaaconfidence\xcb?\xe0\0\0\0\0\0\0\xa5views\x02\xa4pose\xc0\xa6reason\xaaidentified"
)


def test_the_wire_format_holds():
    assert codec.decode_event(VERDICT_BYTES) == VERDICT
    sent = msgpack.unpackb(codec.encode(VERDICT))
    assert sent.items() >= msgpack.unpackb(VERDICT_BYTES).items()
    assert {"simulated", "time", "boot", "cursor"} <= sent.keys()
    assert VERDICT.topic() == "verdict/"


def test_an_event_in_a_reply_reads_as_on_its_topic():
    event = replace(VERDICT, confidence=np.float64(0.5), views=np.int64(2))
    reply = msgpack.unpackb(codec.encode_reply(Reply(id="a", ok=True, events=[event])))
    assert reply == {"id": "a", "ok": True, "events": [msgpack.unpackb(codec.encode(VERDICT))]}


def test_events_may_gain_fields():
    assert codec.decode_event(msgpack.packb(msgpack.unpackb(VERDICT_BYTES) | {"new": 1})) == VERDICT


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ({"type": "move", "position": {"turn": math.nan}}, "position"),
        ({"type": "move", "position": {"z": 1}}, "'z'"),
        ({"type": "identify", "veiws": 3}, "veiws"),
        ({"type": "identify", "priors": {"a": math.inf}}, "priors"),
        ({"type": "dance"}, "dance"),
        ({"type": "ping", "v": 2}, "version 1"),
        ({"type": "new_in_2", "v": 2}, "version 1"),
        ({"type": "submit", "scan": {"points": "text"}}, "points"),
        ({"type": "ping", "bulk": [[[]] * 1000] * 1000}, "bulk"),
    ],
)
def test_a_bad_command_is_named_and_keeps_its_id(command, complaint):
    with pytest.raises(codec.MalformedError, match=complaint) as caught:
        codec.decode_command(msgpack.packb(command | {"id": "a1"}))
    assert caught.value.id == "a1"


@pytest.mark.parametrize(
    "data",
    [b"", b"\x01", b"\xc1", b"\x91" * 5000, b"\x81\x01\x01", b"\x81\x90\x01", VERDICT_BYTES[:-3]],
)
def test_other_bytes_are_malformed(data):
    with pytest.raises(codec.MalformedError):
        codec.decode_command(data)


def test_points_are_decoded_without_a_copy():
    data = bytearray(codec.encode(commands.Submit(scan=pack_scan([[1, 2, 3]]))))
    received = codec.decode_command(memoryview(data)).scan
    at = data.index(pack_points([[1, 2, 3]]))
    data[at : at + 12] = pack_points([[4, 5, 6]])
    assert unpack_points(received.points).tolist() == [[4, 5, 6]]


@pytest.mark.parametrize(
    "slip",
    [
        {"why": "smoke"},
        {"id": None, "boot": None, "client": None, "expires": None},
        {"expires": 1.8e12, "client": 7},
        {"expires": "soon", "boot": "b" * 100},
        {"v": 2},
        {"type": " STOP"},
        {"type": b"stop", 1: [2]},
    ],
)
def test_a_stop_is_a_stop_whatever_its_envelope(slip):
    assert codec.decode_command(msgpack.packb({"type": "stop"} | slip)) == commands.Stop()


@pytest.mark.parametrize(
    ("data", "id"),
    [
        (msgpack.packb({"type": "stop", "id": 7}), "7"),
        (msgpack.packb({b"type": b"stop", b"id": b"a"}) + b"\n", "a"),
        (b'{"type": "stop", "id": "a"}', "a"),
        (msgpack.packb("stop"), ""),
        (b"stop\n", ""),
    ],
)
def test_a_stop_is_a_stop_however_it_is_encoded(data, id):
    assert codec.decode_command(data) == commands.Stop(id=id)


@pytest.mark.parametrize("message", [{"type": "forget", "name": "stop", "v": 2}, ["stop"], "stops"])
def test_a_mention_of_the_word_is_no_stop(message):
    with pytest.raises(codec.MalformedError):
        codec.decode_command(msgpack.packb(message))


def test_a_scan_survives_the_wire():
    points = np.random.default_rng(0).normal(size=(5, 3))
    scan = pack_scan(points, origin=np.float32([1, 2, 3]), to_table=(np.eye(3), [0, 0, 1]))
    received = codec.decode_command(codec.encode(commands.Submit(scan=scan))).scan
    np.testing.assert_allclose(unpack_points(received.points), points, rtol=1e-6)
    assert received.origin == (1, 2, 3)
    assert received.to_table.translation == (0, 0, 1)


@pytest.mark.parametrize("matrix", [np.diag([1, 1, -1]), 2 * np.eye(3)])
def test_a_placement_must_be_a_rotation(matrix):
    with pytest.raises(ValueError, match="right-handed"):
        pack_scan(np.zeros((1, 3)), to_table=(matrix, [0, 0, 0]))


def test_points_must_come_in_threes():
    with pytest.raises(ValueError, match=r"\(N, 3\)"):
        pack_points(np.zeros((3, 4)))
    with pytest.raises(ValueError, match="whole points"):
        unpack_points(bytes(13))


def test_clients_and_the_command_line_load_nothing_heavy():
    code = "import sys, beliefscan.daemon.cli.control; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "beliefscan.protocol" in loaded
    assert not loaded & {"numba", "serial", "numpy", "rich", "structlog"}
