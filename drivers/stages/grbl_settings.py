"""What the `$` settings of Grbl and grblHAL mean, and where they would keep a rig from working."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from beliefscan.drivers.roles import Drive
from beliefscan.drivers.stages.grbl_wire import AXIS_LETTERS

HOMING_IS_OFF = 'homing is off; set $22=1, or `homing = "in_place"` if there are no switches'

_IDLE_DELAY, _INCH_REPORTS, _SOFT_LIMITS, _HARD_LIMITS = 1, 13, 20, 21
_HOMING, _HOMES_DOWNWARD, _PULL_OFF = 22, 23, 27
_STEPS, _TOP_RATE, _ACCELERATION, _TRAVEL = 100, 110, 120, 130
# grblHAL's own masks: motors that stay on, each phase of homing, and rotary axes from A on.
_KEPT_ON, _HOMING_PHASES, _ROTARY = 37, range(44, 50), 376
_SPARES_ROTARY = 0b100  # of $21
_ORIGIN_AT_HOME = 0b1000  # of $22
_NEVER_IDLE = 255
_SEARCH = 1.5  # times the travel: how far homing looks for a switch


@dataclass(frozen=True)
class StoredSettings:
    values: Mapping[int, float]

    def steps_per_unit(self, channel: str) -> float:
        return self.values.get(_STEPS + AXIS_LETTERS.index(channel)) or 100.0

    def report_unit(self, channel: str) -> float:
        return 25.4 if self.values.get(_INCH_REPORTS) and not self._is_rotary(channel) else 1.0

    def conflicts(self, drives: Mapping[str, Drive], *, has_switches: bool) -> Iterator[str]:
        """Each as a cause and its remedy."""
        if has_switches and self.values.get(_HOMING) == 0:
            yield HOMING_IS_OFF
        if not has_switches and self._flags(_SOFT_LIMITS) and not self._is_hal:
            yield "its soft limits count from home switches, which this rig lacks; set $20=0"
        for channel, drive in drives.items():
            yield from self._pace(channel, drive)
            yield from self._holding(channel, drive)
            if has_switches and self._is_homed(channel):
                yield from self._limits(channel, drive)
                yield from self._search(channel, drive)
            elif has_switches and drive.needs_home:
                yield f"homing leaves channel {channel} where it is; add it to one of $44 to $49"

    def _pace(self, channel: str, drive: Drive) -> Iterator[str]:
        index = AXIS_LETTERS.index(channel)
        for key, number, needed in (
            ("speed", _TOP_RATE + index, 60 * drive.speed),
            ("acceleration", _ACCELERATION + index, drive.acceleration),
        ):
            if (allowed := self.values.get(number, needed)) < 0.99 * needed:
                yield (
                    f"the `{key}` of channel {channel} needs ${number}={needed:g}, but it is "
                    f"{allowed:g}; lower the one or raise the other"
                )

    def _holding(self, channel: str, drive: Drive) -> Iterator[str]:
        goes_idle = self.values.get(_IDLE_DELAY, _NEVER_IDLE) != _NEVER_IDLE
        if drive.bears_load and goes_idle and not self._has(_KEPT_ON, channel):
            yield (
                f"the motor of channel {channel} lets go of its load after each move; set $1=255, "
                "or `self_locking = true` for an axis that cannot sink"
            )

    def _limits(self, channel: str, drive: Drive) -> Iterator[str]:
        number, travel = self._travel(channel)
        hard = self._flags(_HARD_LIMITS)
        has_hard = hard & 1 and not (hard & _SPARES_ROTARY and self._is_rotary(channel))
        has_soft = self._flags(_SOFT_LIMITS) and (travel or not self._is_hal)
        off = " and ".join(text for text, on in (("$20=0", has_soft), ("$21=0", has_hard)) if on)
        if not off:
            return
        if drive.travel is None:
            yield (
                f"channel {channel} turns without end, so it would trip the controller's limits; "
                f"set {off}, or give it `limits` of under a lap, on one side of `home`"
            )
            return
        low, high = drive.travel
        past_home, away = (-low, high) if self._has(_HOMES_DOWNWARD, channel) else (high, -low)
        pull_off = self.values.get(_PULL_OFF, 0.0)
        # grblHAL's soft limits may end at home, and not at the switch.
        ends_at_home = self._is_hal and (has_hard or self._flags(_HOMING) & _ORIGIN_AT_HOME)
        if past_home > 0 and (past_home >= pull_off or (has_soft and ends_at_home)):
            yield (
                f"the `limits` of channel {channel} reach past its home switch, which trips the "
                f"controller's own; correct `home`, `limits` or the direction in $23, or set {off}"
            )
        elif has_hard and drive.lap and away + 2 * pull_off >= drive.lap:
            yield f"channel {channel} would come round to its switch; narrow `limits`, or set $21=0"
        elif has_soft and (needed := away + 2 * pull_off) > travel:
            yield (
                f"the `limits` of channel {channel} need ${number}={needed:g}, but it is "
                f"{travel:g}; narrow the one or raise the other"
            )

    def _search(self, channel: str, drive: Drive) -> Iterator[str]:
        number, travel = self._travel(channel)
        if number not in self.values:
            return
        if not travel and self._is_rotary(channel):
            travel = 360.0
        span = max(map(abs, drive.travel)) if drive.travel else drive.lap
        farthest = min(span, drive.lap or span)
        if _SEARCH * travel < farthest:
            yield (
                f"homing gives up after {_SEARCH * travel:g} units, but channel {channel} may be "
                f"{farthest:g} from its switch; set ${number}={farthest:g}"
            )

    @property
    def _is_hal(self) -> bool:
        return _HOMING_PHASES[0] in self.values

    def _travel(self, channel: str) -> tuple[int, float]:
        number = _TRAVEL + AXIS_LETTERS.index(channel)
        return number, self.values.get(number, 0.0)

    def _is_homed(self, channel: str) -> bool:
        return not self._is_hal or any(self._has(phase, channel) for phase in _HOMING_PHASES)

    def _is_rotary(self, channel: str) -> bool:
        return bool(self._flags(_ROTARY) << AXIS_LETTERS.index("A") & _bit(channel))

    def _has(self, mask: int, channel: str) -> bool:
        return bool(self._flags(mask) & _bit(channel))

    def _flags(self, number: int) -> int:
        return int(self.values.get(number, 0))


def _bit(channel: str) -> int:
    return 1 << AXIS_LETTERS.index(channel)
