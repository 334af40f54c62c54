"""What the tests of a running daemon share."""

import time

import numpy as np
from click.testing import CliRunner

from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view
from beliefscan.daemon.bus.numbering import EventNumbering
from beliefscan.daemon.cli import main
from beliefscan.daemon.storage.journal import Conditions, Entry
from beliefscan.protocol import codec, commands, events
from beliefscan.protocol.points import pack_scan

TAUGHT = ("lemon", "block", "small_sphere")
PATIENCE = 60


def until(condition):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


def seen(name, seed=0):
    """One sparse view of a demo object, as a command's scan."""
    scan = scan_view(DEMO_OBJECTS[name], np.random.default_rng(seed), pitch=3.0, noise=0.3)
    return pack_scan(scan.points, origin=scan.origin, clear=scan.clear)


def submit_run(client, name, views=2, **options):
    client.start(**options)
    for seed in range(views):
        client.call(commands.Submit(scan=seen(name, seed)))
    return client.finish()


def record_run(journal, scan=b"", name="a", tag=None, padding=0, **verdict):
    """Write a run of one view, with no daemon."""
    belief = {"belief": {"a": 1.0}, "unknown": 0.0, "best": "a"}
    numbering = EventNumbering("rig", False, journal.counts())
    run = journal.open_run(Conditions("0", "default", 0.99, None, None), 1, tag)
    view = events.View(run=run, view=1, state="informative", file="x" * padding, **belief)
    votes = events.Votes(run=run, views=1, votes={"a": 1}, **belief)
    verdict = {"pose": None, "reason": "identified"} | verdict
    end = events.Verdict(run=run, object=name, confidence=1, views=1, **verdict)
    stamped = zip(numbering.preview(view, votes, end), (scan, None, None), strict=True)
    journal.commit([Entry(event, codec.encode(event), scan) for event, scan in stamped])


def outcome(client, reply):
    query = commands.Outcome(of=reply.id, wait=1)
    return until(lambda: client.request(query).events)[0]


def next_of(client, kind):
    return next(event for event in client.events(PATIENCE) if isinstance(event, kind))


def cli(*arguments, exit_code=0):
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result
