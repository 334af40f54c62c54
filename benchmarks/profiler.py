"""The shop's parts on the emulated rig with a line profiler, against a point sensor on its stages.

The real daemon and drivers run. Each part rests in a stable pose, at any yaw, a little off centre.
"""

from collections import Counter

import numpy as np

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.resting import resting_poses
from beliefscan.compute.simulation import Placed, as_mesh
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.protocol import commands
from benchmarks.cast_rig import random_turn
from benchmarks.daemons import scratch_state
from benchmarks.emulated import rig_seconds, served, store_library
from benchmarks.report import Row, rate
from benchmarks.shop import shop_meshes
from benchmarks.trials import in_turn, learn_from_meshes

_OFF_CENTRE = 5.0  # mm


def run(options):
    rng, taught = options.rng(), shop_meshes("taught")
    meshes = taught | shop_meshes("untaught")
    names = in_turn(list(meshes), options.trials(10 * len(meshes)), rng)
    cases = [(name, random_turn(rng) @ _resting_turn(meshes[name], rng)) for name in names]
    with scratch_state() as state:
        store_library(state, learn_from_meshes(taught), taught)
        results, seconds = _identify_all(state, "gocator", meshes, cases, rng)
        _, slow = _identify_all(state, "optoncdt", meshes, cases[: len(meshes)], rng)
    known = [(name, said) for name, said in results if name in taught]
    variants = [(name, said) for name, said in results if name not in taught]
    share = np.median(seconds) / np.median(slow)
    wrong = [(name, said) for name, said in known if said != name]
    wrong += [(name, said) for name, said in variants if said in taught]
    return [
        rate("taught parts named", [said == name for name, said in known], 0.98),
        rate(
            "named wrongly", [said in taught and said != name for name, said in known], under=0.001
        ),
        rate(
            "variants named, reachable or not", [said in taught for _, said in variants], under=0.01
        ),
        Row("rig time to a verdict: median; worst", _times(seconds)),
        Row("the same with the point sensor", _times(slow)),
        Row("ratio of the medians", f"{share:.2f}", "0.25", share <= 0.25),
        *(Row(name, f"{said} x{count}") for (name, said), count in sorted(Counter(wrong).items())),
    ]


def _identify_all(state, sensor, meshes, cases, rng):
    """What was said of each case, and the rig time from the loading position."""
    fits = [Placed(meshes[name], Pose(turn)) for name, turn in cases]
    results, seconds = [], []
    with (
        EmulatedRig(None, fits=fits, sensor=sensor, seed=int(rng.integers(2**32))) as emulated,
        served(state, emulated) as client,
    ):
        for name, turn in cases:
            emulated.place(meshes[name], turn)
            corners = as_mesh(emulated.world.part).vertices
            room = emulated.settings.envelope.radius - np.hypot(*corners.T[:2]).max()
            emulated.nudge(*rng.uniform(-1, 1, 2) * min(room / 2, _OFF_CENTRE))
            taken, done = rig_seconds(emulated, client, commands.Identify())
            [verdict] = done.verdicts
            seconds.append(taken)
            results.append((name, verdict.object or verdict.reason))
    return results, seconds


def _resting_turn(mesh, rng):
    """One of its three likeliest resting poses."""
    poses = resting_poses(mesh)[:3]
    return poses[rng.integers(len(poses))].rotation


def _times(seconds):
    return f"{np.median(seconds):.1f} s; {np.max(seconds):.1f} s"
