"""A dry run of a library on a rig, and what would help where it fails."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.errors import InputError
from beliefscan.compute.planning import Instrument
from beliefscan.compute.planning.dry_run import DryRun, Trial
from beliefscan.compute.recognition import Library
from beliefscan.compute.recognition.deviations import place_words
from beliefscan.compute.rig.overhang import SLIGHT_OVERHANG
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.daemon.config import ScanSettings
from beliefscan.drivers.rig import Rig
from beliefscan.drivers.rig.sweep import can_sweep
from beliefscan.drivers.settings import RigSettings

_MOST_TOLD = 3
_READ_SLANT = 80.0  # degrees; most sensors read somewhat beyond the slant that is sure


def instrument_of(rig: Rig, pitch: float) -> Instrument:
    """The rig as planning sees it."""
    fan, sweeps = rig.sensor.fan is not None, can_sweep(rig.sensor)
    return Instrument(rig.model, pitch, rig.noise, fan, sweeps, rig.takes_whole_views)


def dry_run(
    library: Library,
    hardware: RigSettings,
    scan: ScanSettings,
    stored: SensorModel | None,
    noise: float | None,
) -> DryRun:
    """No port is opened. `noise` comes before the config's, and that before the stored model."""
    own = hardware.sensor
    stated = None if noise or own.smooth_error is not None else stored
    # Most drivers learn their sensor's model, and so its noise, only on connecting.
    noise = noise or (stated and stated.noise) or own.noise
    noise = noise or getattr(Rig(hardware).sensor, "noise", None)
    if not noise:
        raise InputError("Give the sensor's --noise, or set `noise` under [hardware.sensor].")
    stated = own.stated_model(noise) or stated
    rig = Rig(replace(hardware, sensor=replace(own, noise=noise)))
    return DryRun(
        library,
        instrument_of(rig, scan.pitch),
        hardware.home,
        stated or SensorModel(noise, 0.0, _READ_SLANT),
        stated is not None,
        scan.confidence,
        scan.max_views,
    )


def problems_of(trial: Trial, others: Sequence[Trial]) -> list[str]:
    """What is wrong in one resting pose, each with its remedy. `others` are the same object's."""
    if trial.overhang > SLIGHT_OVERHANG:
        return [f"leaves the envelope by {trial.overhang:.1f} mm: enlarge that"]
    found = []
    if not trial.is_named:
        good = [one.rest for one in others if one.is_named and one.overhang <= SLIGHT_OVERHANG]
        found.append(
            f"{_ending(trial)}: " + (f"lay it in pose {good[0]}" if good else _cure(trial))
        )
    if trial.unreached:
        told = [f"the {one.kind} {place_words(one.center)}" for one in trial.unreached]
        rest = f" and {len(told) - _MOST_TOLD} more" * (len(told) > _MOST_TOLD)
        showing = [one.rest for one in others if not _share_a_feature(one, trial)]
        cure = f"pose {showing[0]} shows" if showing else "a fixture or more tilt might show"
        which = "them" if told[1:] else "it"
        found.append(f"no ray reaches {', '.join(told[:_MOST_TOLD])}{rest}: {cure} {which}")
    return found


def _ending(trial: Trial) -> str:
    if trial.outcome == "identified":
        return f"is taken for {trial.rivals[0]}"
    if trial.rivals:
        return f"is not told from {', '.join(trial.rivals[:_MOST_TOLD])}"
    return f"is called {trial.outcome}" if trial.outcome else "stays undecided"


def _cure(trial: Trial) -> str:
    if trial.is_low:
        return "it hardly rises above the table, so lower `envelope.floor` or use a finer sensor"
    if trial.rivals:
        return "use a finer sensor or a tighter tolerance, or give them one label"
    return "add tilt or use a finer sensor, or teach it again"


def _share_a_feature(first: Trial, second: Trial) -> bool:
    return any(
        np.array_equal(a.center, b.center) for a in first.unreached for b in second.unreached
    )
