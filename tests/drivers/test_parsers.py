"""The devices' parsers, on their makers' examples and on damaged input."""

import struct

import numpy as np
import pytest

from beliefscan.drivers.emulators.fuzz import PARSERS, fuzz
from beliefscan.drivers.faults import ParseError
from beliefscan.drivers.sensors import gocator_wire, optoncdt_wire, rf60x_wire, scip_wire
from beliefscan.drivers.stages import grbl_wire, zaber_wire


@pytest.mark.parametrize("device", PARSERS)
def test_damaged_input_never_crashes_a_parser(device):
    assert fuzz(device, count=3000, seed=1) == []


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"ok\r", grbl_wire.Reply()),
        (b"error:22\r", grbl_wire.Reply(22)),
        (b"ALARM:3", grbl_wire.Alarm(3)),
        (b"$13=1", grbl_wire.Setting(13, "1")),
        (b"[MSG:]", grbl_wire.Note("[MSG:]")),
        (b"<Ru\xfeGrblHAL 1.1f ['$' or '$HELP' for help]", grbl_wire.Banner("GrblHAL 1.1f")),
        (
            b"<Hold:1|WPos:1.5,-2.0|A:|WCO:4.0,0.0>",
            grbl_wire.Status("Hold:1", None, (1.5, -2), (4, 0)),
        ),
    ],
)
def test_grbl_lines(raw, expected):
    assert grbl_wire.parse_line(raw) == expected


@pytest.mark.parametrize(
    "raw", [b"oK", b"<Idle|FS:0,0>", b"<Idle|MPos:nan,1.0>", b"<Idle|MPos:1.0"]
)
def test_grbl_refuses_damage(raw):
    with pytest.raises(ParseError):
        grbl_wire.parse_line(raw)


def test_zaber_checksums():
    assert zaber_wire.encode_command(1, 1, 12, "get pos") == b"/1 1 12 get pos:29\n"
    reply = zaber_wire.parse_line(b"@01 1 12 OK IDLE -- 10000:48\r")
    assert reply == zaber_wire.Reply(1, 1, 12, True, False, "--", "10000")
    assert zaber_wire.parse_line(b"!01 1 IDLE --") is None
    with pytest.raises(ParseError, match="checksum"):
        zaber_wire.parse_line(b"@01 1 12 OK IDLE -- 10001:48")


def test_optoncdt_keeps_all_18_bits_of_a_value():
    distances = ["387fc7", "3c7eff", "3d7eff", "3e7eff"]
    _, codes, _ = optoncdt_wire.parse_blocks(
        bytes.fromhex("".join(f"284f80{d}" for d in distances))
    )
    np.testing.assert_allclose(
        optoncdt_wire.to_millimetres(codes, 200, np.nan), [100, np.nan, np.nan, np.inf]
    )


def test_optoncdt_blocks_survive_any_split_and_a_lost_byte():
    block = bytes.fromhex("284f80387fc7")
    counters, rest = [], b""
    for byte in block + block[:2] + block[3:] + block * 2:
        found, _, rest = optoncdt_wire.parse_blocks(rest + bytes([byte]))
        counters.extend(found)
    assert counters == [1000] * 3


def test_optoncdt_replies_are_told_from_the_stream():
    text = optoncdt_wire.reply_text(b"\x38\x7f\x87E236 out of range\r\n")
    assert optoncdt_wire.refusal(text) == "E236 out of range"
    with pytest.raises(ParseError, match="range"):
        optoncdt_wire.parse_info(b"Name: ILD1420-200\r\nMeasuring range: 300.00mm")


def test_rf60x_examples_of_the_manual():
    assert rf60x_wire.encode_request(1, rf60x_wire.WRITE, 2, 1).hex() == "018382808180"
    assert rf60x_wire.parse_answer(bytes.fromhex("f5faf2f0")) == rf60x_wire.Answer(3, b"\xa5\x02")
    identity = rf60x_wire.parse_answer(bytes.fromhex("9f939099919293949095909092939090"))
    assert rf60x_wire.IDENTITY.unpack(identity.data) == (0x3F, 0x90, 0x4321, 80, 50)


def test_rf60x_stream_skips_a_result_that_lost_a_byte():
    results, rest = rf60x_wire.parse_stream(bytes.fromhex("c1c0c0c0 d2d0d0 e3e0e0e0 f4f0"))
    assert [(result.counter, result.data[0]) for result in results] == [(0, 1), (2, 3)]
    assert rest.hex() == "f4f0"


def test_scip_values_may_straddle_lines():
    lines = [line + scip_wire.check_character(line) for line in (b"99", b"00?X", b"03j0", b"3k001")]
    raw = b"\n".join([b"MD0383038501000", *lines])
    assert scip_wire.parse_distances(raw).tolist() == [250, 251, 1]
    with pytest.raises(ParseError, match="check character"):
        scip_wire.parse_distances(raw.replace(b"3k", b"3l"))


def test_scip_parameters():
    found = scip_wire.parse_parameters(PARSERS["hokuyo"][1][1])
    assert (found.near, found.far, found.steps_per_turn, found.front_step) == (20, 5600, 1024, 384)


def gocator_frame(kind, attributes, width, values):
    """Laid out by the manual's byte tables: steps of 0.1 and 0.01 mm, from -5 and 20 mm."""
    stamp = struct.pack("<IHIHBBQQq32x", 70, 1, 1, 56, 0, 0, 9, 2_048_000, -3)
    head = struct.pack("<HIIIIii", attributes, 1, width, 100_000, 10_000, -5000, 20_000)
    body = head.ljust(2 + attributes, b"\0") + struct.pack(f"<{len(values)}h", *values)
    return stamp + struct.pack("<IH", 6 + len(body), 0x8000 | kind) + body


@pytest.mark.parametrize("attributes", [32, 40])
@pytest.mark.parametrize(
    ("kind", "values"), [(6, [100, -32768, -50]), (5, [0, 100, -32768, -32768, 2, -50])]
)
def test_gocator_profiles_of_old_and_new_firmware_a_byte_at_a_time(attributes, kind, values):
    frames, rest = [], b""
    for byte in gocator_frame(kind, attributes, 3, values) * 2:
        more, rest = gocator_wire.parse_stream(rest + bytes([byte]))
        frames += more
    assert (len(frames), rest) == (2, b"")
    assert (frames[1].time, frames[1].encoder) == (2.0, -3)
    assert frames[1].points.ravel().tolist() == pytest.approx([-5, 21, -4.8, 19.5])


def test_a_gocator_profile_of_the_wrong_length_is_refused():
    with pytest.raises(ParseError, match="4 points"):
        gocator_wire.parse_stream(gocator_frame(6, 32, 4, [1, 2, 3]))
