"""The register map. A PLC's program depends on every number here, so they are only added to."""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, IntFlag

import numpy as np

from beliefscan.compute.rig.robot import makers_angles, quaternion_of
from beliefscan.protocol import events

INPUT_REGISTERS = 120  # one request reads up to 125, and so gets them all as of one moment
POSE_AT, PICK_AT = 20, 70
_MAKERS = ("fanuc", "kuka", "staubli", "kawasaki", "ur")
_FRAMES = {"table": 1, "robot": 2}
_ERRORS: dict[events.ErrorCode, int] = {
    "invalid": 1,
    "not_ready": 2,
    "busy": 3,
    "stopped": 4,
    "fault": 5,
    "interrupted": 6,
    "forbidden": 7,
}
_OTHER = 99


class Coil(IntEnum):
    START = 0
    STOP = 1
    RESET = 2
    HOME = 3


class Holding(IntEnum):
    EXPECTED = 0
    PICK = 1


class Bits(IntFlag):
    """Input register 3, and in the same order the discrete inputs."""

    ONLINE = 1 << 0
    READY = 1 << 1
    BUSY = 1 << 2
    DONE = 1 << 3
    FAULT = 1 << 4
    STOPPED = 1 << 5
    HOMED = 1 << 6
    AT_LOADING = 1 << 7
    PICK_VALID = 1 << 8
    START_SEEN = 1 << 9
    SIMULATED = 1 << 10


class Result(IntEnum):
    """Most are a verdict's reason."""

    NONE = 0
    IDENTIFIED = 1
    UNKNOWN = 2
    EMPTY = 3
    WRONG_PART = 4
    INDISTINGUISHABLE = 5
    BUDGET = 6
    MOVED = 7
    STOPPED = 8
    FAULT = 9
    INTERRUPTED = 10
    SEVERAL = 11
    OUTSIDE = 12
    REFUSED = 13
    LOST = 14
    FAILED = 15
    INCOMPLETE = 16
    OTHER = _OTHER

    @staticmethod
    def of(reason: str) -> "Result":
        return Result.__members__.get(reason.upper(), Result.OTHER)


@dataclass(frozen=True)
class Order:
    """The holding registers, as they were when a run was started. 0 leaves the choice open."""

    expected: int = 0
    pick: int = 0


@dataclass(frozen=True)
class Outcome:
    """The answer to one start."""

    order: Order
    result: Result = Result.NONE
    verdict: events.Verdict | None = None
    number: int = 0  # of the object that the part is

    @property
    def pick(self) -> events.Pick | None:
        """The one named as the number asked for, or else the least slanted."""
        picks, wanted = self.verdict.picks if self.verdict else [], self.order.pick
        return next((pick for pick in picks if wanted in (0, _pick_number(pick))), None)


@dataclass(frozen=True)
class Image:
    """All that a PLC can read, as of one moment."""

    runs: int
    bits: Bits
    heartbeat: int
    error: events.ErrorCode | None
    outcome: Outcome

    def registers(self, low_word_first: bool = False) -> list[int]:
        def words(kind: str, values: Iterable[float]) -> list[int]:
            pairs = (struct.unpack(">HH", struct.pack(f">{kind}", value)) for value in values)
            return [word for pair in pairs for word in (pair[::-1] if low_word_first else pair)]

        verdict, pick = self.outcome.verdict, self.outcome.pick
        pose = verdict.pose if verdict else None
        head = [
            self.runs % 2**16,
            self.outcome.result,
            self.outcome.number,
            self.bits,
            self.heartbeat % 2**16,
            _ERRORS.get(self.error, _OTHER) if self.error else 0,
            min(math.floor(verdict.confidence * 10_000), 9999) if verdict else 0,
            self.outcome.order.expected,
            *words("I", [verdict.run % 2**32 if verdict else 0]),
            _FRAMES.get(pose.frame, 0) if pose else 0,
            _pick_number(pick) if pick else 0,
            *words("f", [pick.slant, pick.sigma] if pick else []),
        ]
        registers = [*map(int, head), *[0] * (INPUT_REGISTERS - len(head))]
        for at, place in (POSE_AT, pose), (PICK_AT, pick):
            block = words("f", _pose_numbers(place)) if place else []
            registers[at : at + len(block)] = block
        return registers


def _pose_numbers(place: events.ObjectPose | events.Pick) -> list[float]:
    rotation = np.array(place.rotation)
    angles = makers_angles(rotation)
    turns = (angle for maker in _MAKERS for angle in angles[maker])
    return [*place.translation, *quaternion_of(rotation), *turns]


def _pick_number(pick: events.Pick) -> int:
    return int(pick.name) if pick.name.isdecimal() and int(pick.name) < 2**16 else 0
