"""Faults by name, to be caused on an emulated rig by tests and soak runs."""

from collections.abc import Callable
from dataclasses import dataclass

from beliefscan.drivers.emulators.rig import EmulatedRig, EmulatedStage


@dataclass(frozen=True)
class Mishap:
    """`EmulatedRig.mend` ends it. A `silent` one may pass with no device reporting it."""

    cause: Callable[[EmulatedRig], object]
    silent: bool = False


def _stage(rig: EmulatedRig) -> EmulatedStage:
    return list(rig.stages.values())[rig.rng.integers(len(rig.stages))]


MISHAPS = {
    "stage_mute": Mishap(lambda rig: setattr(_stage(rig), "silent", True)),
    "stage_garble": Mishap(lambda rig: setattr(_stage(rig), "garble", 0.05)),
    "stage_split": Mishap(lambda rig: setattr(_stage(rig), "split", True)),
    "stage_delay": Mishap(lambda rig: setattr(_stage(rig), "delay", 5.0)),
    "stage_vanish": Mishap(lambda rig: _stage(rig).unplug()),
    "stage_blocked": Mishap(lambda rig: _stage(rig).block()),
    "stage_reset": Mishap(lambda rig: _stage(rig).power_cycle()),
    "stage_limit": Mishap(lambda rig: _stage(rig).hit_limit()),
    "stage_stall": Mishap(lambda rig: rig.motors["x"].stall(rig.clock.now()), silent=True),
    "stage_slip": Mishap(lambda rig: rig.motors["x"].slip(rig.clock.now(), 4.0), silent=True),
    "sensor_mute": Mishap(lambda rig: setattr(rig.sensor, "silent", True)),
    "sensor_garble": Mishap(lambda rig: setattr(rig.sensor, "garble", 0.01), silent=True),
    "sensor_split": Mishap(lambda rig: setattr(rig.sensor, "split", True)),
    "sensor_delay": Mishap(lambda rig: setattr(rig.sensor, "delay", 5.0)),
    "sensor_vanish": Mishap(lambda rig: rig.sensor.unplug()),
    "sensor_blocked": Mishap(lambda rig: rig.sensor.block()),
    "sensor_reset": Mishap(lambda rig: rig.sensor.power_cycle()),
    "part_nudged": Mishap(lambda rig: rig.nudge(3.0, 3.0), silent=True),
}


def inject(rig: EmulatedRig, name: str, after: float = 0.0) -> None:
    """Cause a mishap so many seconds of rig time from now; from any thread."""
    rig.clock.after(after, lambda: MISHAPS[name].cause(rig))
