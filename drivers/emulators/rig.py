"""A whole emulated rig, reached only through its ports."""

import math
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.rig import AXES, AxisName, StagePosition
from beliefscan.compute.simulation import ROUGH, Placed, Sensor, Solid
from beliefscan.drivers.emulators.camera import EmulatedCamera
from beliefscan.drivers.emulators.clock import EmulatedClock
from beliefscan.drivers.emulators.design import (
    CAMERAS,
    USUAL_NOISE,
    baseline_for,
    design_rig,
    envelope_for,
    optics_for,
)
from beliefscan.drivers.emulators.device import EmulatedDevice
from beliefscan.drivers.emulators.gocator import EmulatedGocator
from beliefscan.drivers.emulators.grbl import EmulatedGrbl
from beliefscan.drivers.emulators.hokuyo import EmulatedHokuyo
from beliefscan.drivers.emulators.motor import EmulatedMotor
from beliefscan.drivers.emulators.optoncdt import EmulatedOptoNcdt
from beliefscan.drivers.emulators.rf60x import EmulatedRf60x
from beliefscan.drivers.emulators.sensor import EmulatedSensor
from beliefscan.drivers.emulators.world import World, resting
from beliefscan.drivers.emulators.zaber import EmulatedZaber
from beliefscan.drivers.settings import RigSettings

EmulatedStage = EmulatedGrbl | EmulatedZaber
STAGES: dict[str, type[EmulatedStage]] = {"grbl": EmulatedGrbl, "zaber": EmulatedZaber}
SENSORS: dict[str, type[EmulatedSensor]] = {
    "optoncdt": EmulatedOptoNcdt,
    "rf60x": EmulatedRf60x,
    "hokuyo": EmulatedHokuyo,
}
NETWORKED: dict[str, type[EmulatedGocator | EmulatedCamera]] = {
    "gocator": EmulatedGocator,
    "camera": EmulatedCamera,
    "none": EmulatedCamera,  # which the rig does not drive
}
_USUAL_NOISE = {"gocator": 0.05, "camera": ROUGH.noise, "none": ROUGH.noise}
_AWAY_FROM_HOME = 5.0


class EmulatedRig:
    """Work it with `Rig(emulated.settings, emulated.clock)`, and close it afterwards.

    Args:
        solid: What is on the table, or None.
        fits: More solids that the rig must be big enough for.
        speed: See `EmulatedClock`.
        noise: Of one reading, in millimetres; by default 0.2, or what suits a profiler or a camera.
        dropout: Share of readings that fail.
        baseline: Millimetres from the laser to the receiver beside it, which casts shadows.
        optics: The sensor's range; by default one that suits the design.
        controllers: The axes on each controller, under its driver's name. By default one grblHAL
            has all four, or beside a camera only the turntable.
        adjust: Changes the design; the result is both the truth and `settings`.
        folder: Where to put the ports' names; by default a temporary folder.
    """

    def __init__(
        self,
        solid: Solid | None,
        *,
        fits: Iterable[Solid] = (),
        speed: float = math.inf,
        seed: int | None = None,
        noise: float | None = None,
        dropout: float = 0.0,
        baseline: float = 0.0,
        sensor: str = "optoncdt",
        optics: Sensor | None = None,
        controllers: Mapping[str, Collection[AxisName]] | None = None,
        adjust: Callable[[RigSettings], RigSettings] = lambda settings: settings,
        folder: Path | None = None,
    ) -> None:
        envelope = envelope_for([*fits, *filter(None, [solid])])
        self._folder = tempfile.TemporaryDirectory(prefix="beliefscan-ports-", dir=folder)
        ports = Path(self._folder.name)
        noise = _USUAL_NOISE.get(sensor, USUAL_NOISE) if noise is None else noise
        controllers = controllers or {"grbl": ("turn",) if sensor in CAMERAS else AXES}
        design = design_rig(ports, envelope, sensor, noise, controllers)
        self.settings = adjust(design)
        self.rng = np.random.default_rng(seed)
        self.motors = {name: self._motor(name) for name in self.settings.axes}
        optics = optics or optics_for(sensor, envelope)
        offset = (
            (baseline, 0, 0) if baseline else baseline_for(sensor, self.settings.geometry, optics)
        )
        optics = replace(optics, noise=noise, dropout=dropout, baseline=offset)
        # No sensor tells empty space from a black spot, so rays need something to hit.
        backdrop = 0.99 * optics.far
        self.world = World(
            self.settings.geometry, self.motors, self.settings.envelope, optics, backdrop, self.rng
        )
        self.sensor: EmulatedSensor | EmulatedGocator | EmulatedCamera
        if sensor in NETWORKED:
            self.sensor = NETWORKED[sensor](self.settings, self.rng, self.world)
            self.settings = msgspec.structs.replace(self.settings, sensor=self.sensor.settings)
        else:
            self.sensor = SENSORS[sensor](Path(self.settings.sensor.port), self.rng, self.world)
        self.stages = {
            name: STAGES[controller.driver](Path(controller.port), self.rng, self._motors_on(name))
            for name, controller in self.settings.controllers.items()
        }
        self.devices: list[EmulatedDevice] = [*self.stages.values(), self.sensor]
        self.clock = EmulatedClock(speed)
        for device in self.devices:
            self.clock.attach(device)
        self.place(solid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.clock.close()
        self._folder.cleanup()

    @property
    def laser_is_on(self) -> bool:
        self.clock.take_input()
        return self.sensor.laser_on

    @property
    def is_moving(self) -> bool:
        self.clock.take_input()
        return any(motor.arrives > self.clock.now() for motor in self.motors.values())

    @property
    def true_position(self) -> StagePosition:
        with self.clock.lock:
            return StagePosition(*self.world.positions(np.array([self.clock.now()]))[0].tolist())

    def place(self, solid: Solid | None, rotation: Floats | None = None) -> None:
        """Change the part, perhaps turned. `world.part.pose` then leads to the table frame."""
        if solid is None:
            self.world.part = None
            return
        turned = Pose() if rotation is None else Pose(rotation)
        self.world.part = Placed(solid, resting(Placed(solid, turned)).pose @ turned)

    def nudge(self, x: float, y: float = 0.0) -> None:
        """Slide the part over the table by so many millimetres."""
        if (part := self.world.part) is not None:
            self.world.part = Placed(part.solid, Pose(translation=np.array([x, y, 0])) @ part.pose)

    def mend(self) -> None:
        """Plug everything in, mend the cables and free the motors."""
        with self.clock.lock:
            for device in self.devices:
                device.mend()
            for motor in self.motors.values():
                motor.stall(self.clock.now(), False)

    def _motor(self, name: AxisName) -> EmulatedMotor:
        """Away from home, unless it stays put or an operator has set it to its mark."""
        axis = self.settings.axes[name]
        has_switch = self.settings.controllers[axis.controller].homing == "switches"
        away = _AWAY_FROM_HOME * (has_switch and self.settings.model().can_move(name))
        return EmulatedMotor(axis, axis.home - away, bears_load=self.settings.bears_load(name))

    def _motors_on(self, controller: str) -> dict[str, EmulatedMotor]:
        motors = self.motors.values()
        return {m.axis.channel: m for m in motors if m.axis.controller == controller}
