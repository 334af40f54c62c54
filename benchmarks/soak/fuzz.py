"""Feeds damaged input to every parser of ours."""

import random
from contextlib import suppress

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.daemon.service.work.submitted import scan_of
from beliefscan.drivers.emulators.fuzz import PARSERS, damaged, fuzz
from beliefscan.protocol import codec, commands
from beliefscan.protocol.points import pack_scan


def soak_parsers(count: int, seed: int) -> dict[str, list[str]]:
    """The crashes of each parser, from `count` inputs."""
    crashes = {device: fuzz(device, count, seed) for device in PARSERS}
    return crashes | {"commands": fuzz_commands(count, seed)}


def fuzz_commands(count: int, seed: int) -> list[str]:
    points = np.random.default_rng(seed).normal(300, 20, (6, 3))
    placed = pack_scan(
        points, direction=(0, 0, 1), clear=points[:1], to_table=(np.eye(3), [1, 2, 3])
    )
    sound = [
        commands.Submit(scan=pack_scan(points), scene=True),
        commands.Submit(scan=placed, more=True),
        commands.Teach(name="cup", scans=[pack_scan(points, origin=(0, 0, 0), noise=1)]),
        commands.Identify(id="a", boot="b", expires=1e9, priors={"cup": 0.5}, views=3, tag="t"),
        commands.Move(position={"turn": 90.0, "x": -3.5}),
        commands.Outcome(of="a", wait=1.0),
        commands.Fetch(after=2**40),
        commands.SummarizeRuns(since=1e9, tag_prefix="lot", reasons=("fault",)),
        commands.Stop(),
    ]
    samples, rng, crashes = [codec.encode(command) for command in sound], random.Random(seed), []
    for _ in range(count):
        message = damaged(samples, rng) if rng.random() < 0.5 else _overwritten(samples, rng)
        try:
            with suppress(codec.MalformedError, InputError):
                if isinstance(command := codec.decode_command(message), commands.Submit):
                    scan_of(command.scan)
        except Exception as error:
            crashes.append(f"{message!r} raised {error!r}")
    return crashes


def _overwritten(samples: list[bytes], rng: random.Random) -> bytes:
    """Damage that keeps the length, and so often gets past msgpack to our own checks."""
    message = bytearray(rng.choice(samples))
    for _ in range(rng.randint(1, 3)):
        message[rng.randrange(len(message))] = rng.choice((0, 0x7F, 0xFF, rng.randrange(256)))
    return bytes(message)
