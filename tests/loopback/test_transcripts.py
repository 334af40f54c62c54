"""The Grbl driver and its emulator, against transcripts of real Grbl and grblHAL firmware.

The transcripts lie in `hardware/`, beside the folder that BELIEFSCAN_DATA names.
"""

import ast
import os
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from beliefscan.compute.rig import StagePosition
from beliefscan.drivers.faults import DeviceError, Fault
from beliefscan.drivers.stages import grbl_wire as wire
from tests.loopback.helpers import CONTROLLERS, failure_of, position_error, with_axis

HARDWARE = Path(os.environ.get("BELIEFSCAN_DATA", ""), "../hardware")
RECORDING = HARDWARE / "grbl_transcript.txt"

pytestmark = pytest.mark.skipif(
    "BELIEFSCAN_DATA" not in os.environ or not HARDWARE.is_dir(), reason="needs BELIEFSCAN_DATA"
)


class Exchange(NamedTuple):
    time: float
    request: bytes
    replies: list[bytes]


def passage(name, after="", until=None):
    text = (HARDWARE / "transcripts" / f"{name}.txt").read_text()
    text = text[text.index(after) :]
    return text[: text.index(until)] if until else text


def exchanges(text):
    """What the host sent, each with the lines that followed."""
    found = [Exchange(0.0, b"", [])]
    for time, way, line in re.findall(r"^ *([\d.]+) ([<>]) (.*)", text, re.MULTILINE):
        if way == ">":
            found.append(Exchange(float(time), ast.literal_eval(line), []))
        else:
            found[-1].replies.append(f"{line}\r\n".encode())
    return found


def settings_in(text):
    return {int(number): float(value) for number, value in re.findall(r"\$(\d+)=([\d.]+)", text)}


def typed_settings(text):
    return settings_in(" ".join(re.findall(r"\(operator\) (.*)", text)))


def factory_settings():
    return settings_in(RECORDING.read_text().partition("# move")[0])


def answer_as_recorded(grbl, recorded):
    """Each request gets the lines that it last drew from the firmware, and others get none."""
    replies = {each.request: b"".join(each.replies) for each in recorded}
    grbl.opened = lambda: None
    grbl.receive = lambda data: replies.get(data) and grbl.send(replies[data])


def replay(rig, request, seconds):
    """The first line that the emulator gives to a request, and how long that took."""
    link, began = rig.devices[0].link, rig.clock.now()
    link.write(request)
    return next(link.lines(seconds), b"").strip(), rig.clock.now() - began


@pytest.fixture
def turntable(start):
    """As `init` sets it up: endless, on the Z of plain Grbl."""
    adjust = with_axis("turn", channel="Z", speed=8, acceleration=10)
    emulated, rig = start(controllers={"grbl": ("turn",)}, adjust=adjust, home=False)
    return emulated, rig, emulated.stages["grbl"]


def test_every_line_of_the_firmware_is_understood():
    names = [path.stem for path in HARDWARE.glob("transcripts/*.txt")]
    lines = [line for name in names for each in exchanges(passage(name)) for line in each.replies]
    kinds = {type(wire.parse_line(line)) for line in lines}
    assert kinds == {wire.Reply, wire.Alarm, wire.Banner, wire.Setting, wire.Note, wire.Status}


@pytest.mark.parametrize(
    ("name", "after", "until", "words"),
    [
        ("hal-door", "## door opens", "## home, door open", "safety door is open"),
        ("hal-estop", "## E-STOP input asserted", "## released", "emergency stop is pressed"),
    ],
)
def test_what_blocks_grblhal_is_named(start, name, after, until, words):
    emulated, rig = start(home=False)
    text = passage(name, after, until).replace("         (operator) '?'", "0.0 > b'?'")
    emulated.clock.sleep(2)
    answer_as_recorded(emulated.stages["grbl"], exchanges(text))
    assert words in str(failure_of(rig.connect))


def test_the_emulated_grbl_09_reports_as_the_real_one_and_is_named(start):
    emulated, rig = start(controllers=CONTROLLERS["grbl"], home=False)
    emulated.stages["grbl"].version = "0.9j"
    emulated.stages["grbl"].stored[22] = 0
    assert "flash Grbl 1.1" in str(failure_of(rig.connect))
    rig.devices[0].link.open()
    rig.devices[0].link.sleep(2)
    rig.devices[0].link.drain()
    assert replay(rig, b"?", 1)[0].decode() in passage("avr-grbl-0.9")


def test_the_old_bootloader_is_deaf_to_the_recorded_resets_but_not_to_the_driver(start):
    emulated, rig = start(controllers=CONTROLLERS["grbl"], home=False)
    emulated.stages["grbl"].bootloader_listens = True
    resets = exchanges(passage("avr-nano-old-bootloader", until="no answer"))[1:]
    rig.devices[0].link.open()
    assert [replay(rig, each.request, 1.0)[0] for each in resets] == [b""] * 4
    rig.devices[0].link.close()
    emulated.clock.take_input()
    emulated.stages["grbl"].heard.clear()
    early = []
    emulated.clock.after(1.45, lambda: early.extend(emulated.stages["grbl"].heard))
    rig.devices[0].connect()
    assert early == []


def test_a_linear_feed_rushes_the_recorded_move_but_not_the_drivers(start):
    text = passage("hal-rotary-fix", until="## config says")
    emulated, rig = start(believed=with_axis("turn", speed=8))
    emulated.stages["grbl"].stored |= typed_settings(text) | {701: 1}
    move, dwell = [each for each in exchanges(text) if each.request.startswith(b"G")]
    began = rig.clock.now()
    rig.move(StagePosition(turn=90, x=-1))
    assert rig.clock.now() - began > 90 / 8
    for motor in emulated.motors.values():
        motor.freeze(rig.clock.now(), 0.0)
    replay(rig, move.request, 1)
    recorded = next(each.time for each in exchanges(text) if each.time > dwell.time) - dwell.time
    assert replay(rig, dwell.request, 20) == (b"ok", pytest.approx(recorded, abs=0.15))


@pytest.mark.parametrize(
    ("after", "until", "alarm", "remedy"),
    [
        # The transcript's ALARM:3 for a hard limit is its simulator's doing.
        ("## hard limits", "## soft limits", b"ALARM:1", "$21=0"),
        ("## soft limits", None, b"ALARM:2", "$20=0"),
    ],
)
def test_limits_that_alarm_at_the_first_jog_are_refused(turntable, after, until, alarm, remedy):
    _, rig, grbl = turntable
    text = passage("grbl-limits", after, until)
    rig.home()
    grbl.stored |= typed_settings(text)
    said = [replay(rig, each.request, 5)[0] for each in exchanges(text) if b"G" in each.request]
    assert said[-1] == alarm
    rig.close()
    assert f"set {remedy}" in str(failure_of(rig.connect))


def test_a_turntable_beyond_the_factorys_search_is_refused(turntable):
    emulated, rig, grbl = turntable
    text = passage("grbl-turntable-homing")
    rig.connect()
    grbl.stored |= factory_settings() | typed_settings(text)
    emulated.motors["turn"].slip(rig.clock.now(), 25)  # 330 degrees before its switch
    (homing,) = [each for each in exchanges(text) if each.request == b"$H\n"]
    assert replay(rig, homing.request, 60)[0] == homing.replies[0].strip()
    rig.close()
    assert "set $132=360" in str(failure_of(rig.connect))
    grbl.stored[132] = 360
    rig.home()


def test_the_factorys_idle_delay_is_refused_for_a_vertical_axis(start):
    emulated, rig = start(controllers=CONTROLLERS["grbl"], home=False)
    typed = typed_settings(passage("grbl-y-released"))
    emulated.stages["grbl"].stored |= factory_settings() | typed
    assert "channel Y lets go of its load" in str(failure_of(rig.connect))


def recorded_exchanges():
    """For each titled part of the recording, the controller's lines."""
    parts = RECORDING.read_text().split("\n# ")[1:] if RECORDING.exists() else []
    heard = [(part.splitlines()[0], re.findall(r"< (b.*)", part)) for part in parts]
    return [
        pytest.param([ast.literal_eval(line) for line in lines], id=title)
        for title, lines in heard
        if lines
    ]


@pytest.mark.parametrize("lines", recorded_exchanges())
def test_a_recorded_exchange_never_passes_for_an_arrival(start, lines):
    emulated, rig = start(controllers=CONTROLLERS["grbl"])
    grbl = emulated.stages["grbl"]
    grbl.receive = lambda _: None
    grbl.send(b"".join(lines))
    with pytest.raises(DeviceError) as caught:
        rig.move(StagePosition(x=33))
    assert caught.value.fault != Fault.GARBLED


@pytest.mark.parametrize("lines", recorded_exchanges())
def test_connecting_works_after_any_recorded_exchange(start, lines):
    emulated, rig = start(controllers=CONTROLLERS["grbl"], home=False)
    grbl = emulated.stages["grbl"]
    grbl.opened = lambda: grbl.send(b"".join(lines))
    emulated.clock.sleep(2)
    rig.home()
    rig.move(StagePosition(x=33))
    assert position_error(emulated, rig) < 0.01
