"""Causes a fault at a random moment of each run on an emulated rig, and judges what follows."""

import time
from collections import Counter
from itertools import zip_longest

import numpy as np

from beliefscan.compute.geometry.pose import rotation_about
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.daemon.config import Config, ScanSettings
from beliefscan.daemon.logs import LogSettings, set_up_logging
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.emulators.mishaps import MISHAPS
from beliefscan.protocol import Client, RefusedError, commands, events
from benchmarks.daemons import scratch_state

PITCH = 6.0
HANG = 60.0  # seconds
CONCLUSIONS = ("identified", "unknown", "empty")


def soak_faults(count: int, seed: int) -> Counter[str]:
    """Tally what became of `count` faults that devices report, and of the silent ones between."""
    set_up_logging(LogSettings(level="critical"))
    rng, tally = np.random.default_rng(seed), Counter[str]()
    with (
        scratch_state() as state,
        EmulatedRig(None, fits=DEMO_OBJECTS.values(), seed=seed) as emulated,
        Service(Config(scan=ScanSettings(pitch=PITCH)), state, emulated),
        Client(state, timeout=HANG) as client,
    ):
        client.wait_until_started()
        emulated.place(DEMO_OBJECTS["lemon"])
        began = emulated.clock.now()
        _identify(client)
        usual_seconds = emulated.clock.now() - began
        while tally["reported"] < count and not tally["hangs"]:
            _one_fault(client, emulated, rng, usual_seconds, tally)
        _count_lost_views(client, tally)
    return tally


def _one_fault(
    client: Client, rig: EmulatedRig, rng: np.random.Generator, seconds: float, tally: Counter[str]
) -> None:
    name, mishap = str(rng.choice(list(DEMO_OBJECTS))), MISHAPS[str(rng.choice(list(MISHAPS)))]
    rig.place(DEMO_OBJECTS[name], rotation_about(np.array([0, 0, 1]), rng.uniform(0, 360)))
    fate = {"wanted"}

    def strike() -> None:
        if "wanted" in fate:
            fate.add("struck")
            mishap.cause(rig)

    rig.clock.after(rng.uniform(0, seconds), strike)
    outcome = _identify(client)
    with rig.clock.lock:
        fate.remove("wanted")
    kind = "unharmed" if not fate else "silent" if mishap.silent else "reported"
    tally[kind] += 1
    if outcome is None:
        tally["hangs"] += 1
        return
    if isinstance(outcome, events.Done):
        [verdict] = outcome.verdicts
        tally[f"{kind} ending {verdict.reason}"] += 1
        tally[f"{kind} wrong"] += verdict.reason in CONCLUSIONS and verdict.object != name
    else:
        tally[f"{kind} ending {outcome.error}"] += 1
        tally["unnamed"] += outcome.error != "fault" or client.status().state != "fault"
    rig.mend()
    tally["hangs"] += not _recover(client, home=mishap.silent)
    tally["unsafe"] += rig.laser_is_on or rig.is_moving


def _identify(client: Client) -> events.Done | events.Failed | None:
    asking = commands.Outcome(
        of=client.request(commands.Identify(plan="fixed", views=1)).id, wait=1
    )
    deadline = time.monotonic() + HANG
    while time.monotonic() < deadline:
        for outcome in client.request(asking).events:
            return outcome
    return None


def _recover(client: Client, home: bool) -> bool:
    """Do as an operator would. A fault that struck late may show only now, so try a few times."""
    for _ in range(5):
        try:
            client.call(commands.Reset())
            if home or not client.status().homed:
                client.call(commands.Home())
            client.call(commands.Move(position={"turn": 1.0}))
            client.call(commands.Range())
        except RefusedError:
            continue
        return True
    return False


def _count_lost_views(client: Client, tally: Counter[str]) -> None:
    status = client.status()
    heard = []
    for event in client.events(HANG):
        if isinstance(event, events.View):
            heard.append(event.seq)
        if event.cursor == status.cursor:
            break
    expected = range(1, status.counters["views"] + 1)
    tally["views"] += len(expected)
    tally["lost"] += sum(a != b for a, b in zip_longest(heard, expected))
