"""Feeds the devices' parsers damaged messages. They may raise `ParseError`, and nothing else."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from beliefscan.drivers.emulators import gocator
from beliefscan.drivers.faults import ParseError
from beliefscan.drivers.sensors import gocator_wire, optoncdt_wire, rf60x_wire, scip_wire
from beliefscan.drivers.stages import grbl_wire, zaber_wire

Parser = Callable[[bytes], object]

_PROFILE = np.array([[-1.0, 2.0], [0.0, np.nan], [1.0, -3.0]])

# For each device: its parsers, and sound messages to damage.
PARSERS: dict[str, tuple[Sequence[Parser], Sequence[bytes]]] = {
    "grbl": (
        [grbl_wire.parse_line],
        [
            b"<Hold:1|WPos:-1.250,0.000,7.500|FS:0,0|WCO:2.000,0.000,0.000>\r",
            b"<Idle|MPos:1.000,2.000,3.000,4.000>",
            b"Grbl 1.1h ['$' for help]",
            *b"ok error:9 ALARM:1 $110=500.000 [MSG:]".split(),
        ],
    ),
    "zaber": (
        [zaber_wire.parse_line, zaber_wire.parse_number],
        [b"@01 1 12 OK IDLE -- 10000:48\r", b"@02 0 RJ BUSY WR BADDATA", b"!01 1 IDLE FS", b"-25"],
    ),
    "optoncdt": (
        [optoncdt_wire.parse_info, optoncdt_wire.parse_blocks],
        [b"Name: ILD1420-200\r\nMeasuring range: 200.00mm\r\n", b"\x28\x4f\x80\x38\x7f\xc7" * 4],
    ),
    "rf60x": (
        [rf60x_wire.parse_answer, rf60x_wire.parse_stream],
        [bytes.fromhex("f5faf2f0"), bytes.fromhex("c1c2c3c0d1d2d3d0e1e2")],
    ),
    "gocator": (
        [
            gocator_wire.parse_stream,
            gocator_wire.parse_reply,
            gocator_wire.parse_identity,
            gocator_wire.parse_states,
        ],
        [
            gocator.encode_frame(1, 0.5, 7, _PROFILE, (100, 100), is_uniform=False) * 2,
            gocator.encode_frame(2, 0.6, -7, _PROFILE, (4, 100), is_uniform=True),
            gocator.IDENTITY,
        ],
    ),
    "hokuyo": (
        [scip_wire.parse_parameters, scip_wire.parse_distances],
        [
            b"MD0383038501000\n99b\n00?Xg\n03j03k001\\",
            b"PP\n00P\nMODL:U;k\nDMIN:20;4\nDMAX:5600;_\nARES:1024;\\\nAMIN:44;7\nAMAX:725;o\nAFRT:384;6",
        ],
    ),
}


def damaged(samples: Sequence[bytes], rng: random.Random) -> bytes:
    """One of the samples with a few stretches dropped, repeated, replaced or spliced in."""
    message = bytearray(rng.choice(samples))
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(message))
        stretch = slice(start, start + rng.choice((0, 1, 1, 2, 8, 100)))
        other = rng.choice(samples)
        message[stretch] = rng.choice(
            (
                b"",
                rng.randbytes(rng.randint(1, 3)),
                bytes(message[stretch] * rng.choice((2, 50))),
                other[rng.randrange(len(other)) :],
            )
        )
    return bytes(message)


def fuzz(device: str, count: int, seed: int) -> list[str]:
    """Give each of a device's parsers `count` inputs, and describe the crashes."""
    parsers, samples = PARSERS[device]
    rng = random.Random(seed)
    crashes = []
    for _ in range(count):
        message = damaged(samples, rng)
        for parser in parsers:
            try:
                with suppress(ParseError):
                    parser(message)
            except Exception as error:
                crashes.append(f"{parser.__name__}({message!r}) raised {error!r}")
    return crashes
