"""The stages as one machine, in the rig's units: it knows its position or refuses to move."""

from collections.abc import Iterator

from beliefscan.compute.rig import AXES, UNITS, AxisName, StagePosition, UnsafeMoveError
from beliefscan.drivers.faults import Fault
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.registry import make_stage
from beliefscan.drivers.roles import Drive, Report, Stage
from beliefscan.drivers.settings import AxisSettings, RigSettings


class NotHomedError(UnsafeMoveError):
    def __init__(self) -> None:
        super().__init__("the stages' position is not known: run `beliefscan home`")


class Motor:
    """Converts between an axis's position and its controller's count, allowing for backlash.

    The load trails the motor by the backlash when moving down the axis, and not at all moving up.
    """

    def __init__(self, name: AxisName, settings: AxisSettings, count_at_home: float) -> None:
        self.name = name
        self.settings = settings
        self.position = settings.home
        self.count = count_at_home
        self._zero = count_at_home - settings.home * settings.scale

    def count_for(self, target: float) -> float:
        slack = self.settings.backlash if target < self.position else 0.0
        return self._zero + (target - slack) * self.settings.scale

    def position_at(self, count: float) -> float:
        """Where the load is once the motor has gone straight to `count`."""
        driven = (count - self._zero) / self.settings.scale
        return min(max(self.position, driven), driven + self.settings.backlash)


def _travel(axis: AxisSettings) -> tuple[float, float] | None:
    if axis.limits is None:
        return None
    ends = axis.limits[0] - axis.backlash, axis.limits[1]
    low, high = sorted((end - axis.home) * axis.scale for end in ends)
    return low, high


class Motion:
    def __init__(self, settings: RigSettings, clock: Clock) -> None:
        self.model = settings.model()
        self.position: StagePosition | None = None
        self._settings = settings
        self._motors: dict[AxisName, Motor] = {}
        self._axes = {
            name: axis for name, axis in settings.axes.items() if self.model.can_move(name)
        }
        self.stages = {
            name: make_stage(name, controller, clock, self._drives(name))
            for name, controller in settings.controllers.items()
        }

    def known_position(self) -> StagePosition:
        if self.position is None:
            raise NotHomedError
        return self.position

    def home(self) -> None:
        """Home the controllers one after another, in the config's order."""
        self._check_tilt_stays()
        switchless = {
            name: axis.home
            for name, axis in self._axes.items()
            if self.stages[axis.controller].settings.homing == "in_place"
        }
        if self.position is not None and switchless:
            self.move(self.position._replace(**switchless))
        self.position = None
        for controller, stage in self.stages.items():
            if stage.drives:
                stage.home()
                counts = stage.report().positions
                for name, axis in self._axes.items():
                    if axis.controller == controller:
                        self._motors[name] = Motor(name, axis, counts[axis.channel])
        self._publish()

    def move(self, target: StagePosition) -> None:
        """Go by a safe route, confirm the arrival and let the stages settle."""
        for stop in self.model.route(self.known_position(), target):
            self.start_leg(stop)
            self.finish_leg(stop)

    def start_leg(self, stop: StagePosition, speed: float = float("inf")) -> None:
        """Set off on one leg of a route, no faster than `speed`."""
        for stage, motors in self._movers(stop):
            targets, speeds = {}, {}
            for motor in motors:
                axis = motor.settings
                targets[axis.channel] = motor.count_for(getattr(stop, motor.name))
                speeds[axis.channel] = min(axis.speed, speed) * abs(axis.scale)
            stage.start_move(targets, speeds)

    def finish_leg(self, stop: StagePosition) -> None:
        timeout = 2 * float(self.model.travel_time(self.known_position(), stop)) + 2
        movers = list(self._movers(stop))
        for stage, motors in movers:
            report = stage.finish_move(timeout)
            for motor in motors:
                target = getattr(stop, motor.name)
                motor.count, motor.position = motor.count_for(target), target
            self._confirm(stage, report)
        self._publish()
        if movers:
            settle = max(motor.settings.settle for _, motors in movers for motor in motors)
            movers[0][0].link.sleep(settle)

    def locate(self, name: AxisName) -> tuple[bool, float]:
        """During a leg: whether the axis's controller is still moving, and the axis's position."""
        motor = self._motors[name]
        report = self.stage_of(name).report_promptly(motor.settings.channel)
        return report.moving, motor.position_at(report.positions[motor.settings.channel])

    def stage_of(self, name: AxisName) -> Stage:
        return self.stages[self._axes[name].controller]

    def check(self) -> None:
        """At rest: raise if a connected controller is unwell, or something else has moved it."""
        for stage in filter(lambda stage: stage.link.is_open, self.stages.values()):
            report = stage.report()
            if self.position is not None:
                self._confirm(stage, report)

    def find_after_halt(self) -> None:
        """Read where the stages came to rest."""
        if self.position is None:
            return
        for motor in self._motors.values():
            stage = self.stages[motor.settings.controller]
            count = stage.report().positions[motor.settings.channel]
            if abs(count - motor.count) > stage.step(motor.settings.channel):
                motor.count, motor.position = count, motor.position_at(count)
        self._publish()

    def _drives(self, controller: str) -> dict[str, Drive]:
        has_turn_zones = any(zone.turn for zone in self._settings.keep_out)
        return {
            axis.channel: Drive(
                axis.speed * abs(axis.scale),
                axis.acceleration * abs(axis.scale),
                bears_load=self._settings.bears_load(name),
                needs_home=axis.limits is not None or has_turn_zones,
                travel=_travel(axis),
                lap=360 * abs(axis.scale) if UNITS[name] == "degrees" else 0.0,
            )
            for name, axis in self._axes.items()
            if axis.controller == controller
        }

    def _check_tilt_stays(self) -> None:
        tilt = self._settings.axes.get("tilt")
        if tilt is None or "tilt" in self._axes:
            return
        stage = self.stages[tilt.controller]
        if stage.drives and stage.settings.homing == "switches" and not stage.homes_channels_singly:
            raise UnsafeMoveError(
                "homing would move the tilt stage, whose safe range is not set: "
                "add `limits` to axes.tilt"
            )

    def _motors_of(self, stage: Stage) -> list[Motor]:
        motors = self._motors.values()
        return [motor for motor in motors if self.stages[motor.settings.controller] is stage]

    def _movers(self, stop: StagePosition) -> Iterator[tuple[Stage, list[Motor]]]:
        for stage in self.stages.values():
            motors = self._motors_of(stage)
            if moving := [m for m in motors if abs(getattr(stop, m.name) - m.position) > 1e-9]:
                yield stage, moving

    def _confirm(self, stage: Stage, report: Report) -> None:
        for motor in self._motors_of(stage):
            channel = motor.settings.channel
            error = abs(report.positions[channel] - motor.count)
            if error > stage.step(channel):
                distance = f"{error / abs(motor.settings.scale):.3f} {UNITS[motor.name]}"
                detail = f"{motor.name} is {distance} from where it was sent"
                raise stage.link.error(Fault.WRONG_POSITION, f"{detail}: check the stage and home")
        if report.moving:
            detail = "still moving when it should be at rest: check the stage and home"
            raise stage.link.error(Fault.WRONG_POSITION, detail)

    def _publish(self) -> None:
        positions = {name: motor.position for name, motor in self._motors.items()}
        self.position = StagePosition(*(positions.get(name, 0.0) for name in AXES))
