"""Machine parts on the rig, in resting poses at any yaw and place, under the default plan.

Most runs use the rig's geometry alone. A sample goes through the real drivers and the daemon, and
gives the rig time.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.geometry.resting import resting_poses
from beliefscan.compute.simulation import Placed, as_mesh
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.emulators.world import resting
from beliefscan.protocol import commands
from benchmarks.cast_rig import CastRig, instrument_for, random_turn
from benchmarks.daemons import scratch_state
from benchmarks.emulated import rig_seconds, served, store_library
from benchmarks.report import Row, rate
from benchmarks.shop import shop_meshes
from benchmarks.trials import in_turn, learn_from_meshes

_MARGIN = 1.0  # mm inside the envelope


@dataclass(frozen=True)
class Ending:
    """`truth` is None for a variant. `said` is a name or another reason."""

    part: str
    truth: str | None
    said: str
    is_name: bool
    seconds: float

    @property
    def is_right(self):
        return self.said == (self.truth or "unknown")


def run(options):
    rng, taught = options.rng(), shop_meshes("taught")
    meshes, library = taught | shop_meshes("untaught"), learn_from_meshes(taught)
    cast = cast_runs(meshes, library, options.trials(2000), rng)
    sample = daemon_runs(meshes, library, max(options.trials(120), 8), rng)
    catalogue = shop_meshes("catalogue")
    among = cast_runs(catalogue, learn_from_meshes(catalogue), options.trials(1000), rng)
    return [
        *naming_rows("shop", cast),
        *naming_rows("shop, through the daemon", sample),
        *time_rows(sample),
        *naming_rows("catalogue", among),
        *failure_rows(cast + sample + among),
    ]


def lying(mesh, envelope, rng):
    """A rotation and a place on the table, as if the part were dropped inside the envelope."""
    poses = resting_poses(mesh)
    shares = np.array([pose.share for pose in poses])
    for _ in range(100):
        rotation = (
            random_turn(rng) @ poses[rng.choice(len(poses), p=shares / shares.sum())].rotation
        )
        corners = as_mesh(resting(Placed(mesh, Pose(rotation)))).vertices
        at = rng.uniform(-envelope.radius, envelope.radius, 2) * rng.uniform()
        if not envelope.widened(-_MARGIN).distance(corners + np.append(at, 1e-6)).any():
            return rotation, at
    raise ValueError("the part does not fit the envelope")


def cast_runs(meshes, library, count, rng):
    instrument, endings = instrument_for(meshes.values()), []
    for part in in_turn(list(meshes), count, rng):
        rotation, at = lying(meshes[part], instrument.model.envelope, rng)
        rig = CastRig(instrument, meshes[part], rotation, rng, at)
        evidence = rig.identify(library)
        is_name, truth = evidence.outcome == "identified", part if part in library.indices else None
        said = evidence.best if is_name else evidence.outcome or "undecided"
        endings.append(Ending(part, truth, said, is_name, rig.seconds))
    return endings


def daemon_runs(meshes, library, count, rng):
    """Each from the loading position to the verdict, the checks of the part and stages included."""
    endings, seed = [], int(rng.integers(2**32))
    with scratch_state() as state, EmulatedRig(None, fits=meshes.values(), seed=seed) as emulated:
        store_library(state, library, meshes)
        with served(state, emulated) as client:
            for part in in_turn(list(meshes), count, rng):
                rotation, at = lying(meshes[part], emulated.settings.envelope, rng)
                emulated.place(meshes[part], rotation)
                emulated.nudge(*at)
                seconds, done = rig_seconds(emulated, client, commands.Identify())
                [verdict], truth = done.verdicts, part if part in library.indices else None
                said = verdict.object or verdict.reason
                endings.append(Ending(part, truth, said, bool(verdict.object), seconds))
    return endings


def naming_rows(title, endings):
    taught, variants = ([e for e in endings if bool(e.truth) == kind] for kind in (True, False))
    wrong = [one.is_name and not one.is_right for one in taught]
    rows = [
        rate(f"{title}: taught parts named", [one.is_right for one in taught], 0.98),
        rate(f"{title}: taught parts named wrongly", wrong, under=0.001),
    ]
    if variants:
        # This also counts the variants whose difference lies where no ray can reach.
        rows.append(rate(f"{title}: variants named", [e.is_name for e in variants], under=0.01))
        rows.append(rate(f"{title}: variants called unknown", [e.is_right for e in variants]))
    return rows


def time_rows(endings):
    seconds = [one.seconds for one in endings]
    taught = [one.seconds for one in endings if one.truth] or [np.nan]
    median, worst = np.median(seconds), max(seconds)
    result = f"{median:.0f} s (n={len(seconds)}); taught parts {np.median(taught):.0f} s"
    return [
        Row("rig time to a verdict: median", result, "40 s", median <= 40),
        Row("rig time to a verdict: worst", f"{worst:.0f} s", "120 s", worst <= 120),
    ]


def failure_rows(endings):
    runs = Counter(one.part for one in endings)
    faults = Counter((one.part, one.said) for one in endings if not one.is_right)
    return [Row(part, f"{said} {n}/{runs[part]}") for (part, said), n in sorted(faults.items())]
