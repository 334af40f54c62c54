"""What is learned from places that a robot was taken to: its frame, and an object's pick frames."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.rig.axes import Settings
from beliefscan.compute.rig.robot import fit_frame
from beliefscan.daemon.operations.robot import pose_of, rotation_of, symmetries_of
from beliefscan.daemon.storage.journal import Journal
from beliefscan.daemon.storage.library import LibraryFile
from beliefscan.protocol import events
from beliefscan.protocol.commands import Count, Orientation, Triple

_LEVER = 25.0  # mm: an orientation counts as much as points this far along the part's axes
_UNMISTAKABLE = 0.5  # mm that a symmetry may move a point by


class Point(Settings, frozen=True, kw_only=True):
    """One place, as the robot and as the rig know it, with the table at its loading position.

    Attributes:
        robot: In the robot's frame.
        table: The same place in the table frame; or else
        run: a run that identified the part, as it lay then, and
        part: the place in that object's own frame.
        orientation: Of the object's frame in the robot's, if the robot put the part down.
    """

    robot: Triple
    table: Triple | None = None
    run: Count | None = None
    part: Triple | None = None
    orientation: Orientation | None = None

    def __post_init__(self) -> None:
        if (self.table is None) == (self.run is None) or (self.run is None) != (self.part is None):
            raise ValueError("give `table`, or else `run` and `part`")
        if self.orientation and self.run is None:
            raise ValueError("`orientation` goes with a `run`")


class Points(Settings, frozen=True, kw_only=True):
    """A whole file. `upside_down` says that the robot's z does point down, as from a ceiling."""

    point: list[Point]
    upside_down: bool = False


@dataclass(frozen=True, eq=False)
class Pairs:
    """(N, 3) places in the table's frame and the robot's, and (N,) which point each comes of."""

    table: Floats
    robot: Floats
    owners: list[int]

    @staticmethod
    def of(points: Points, verdict_of: Callable[[int], events.Verdict]) -> "Pairs":
        table: list[Floats] = [np.empty((0, 3))]
        robot, owners = [*table], []
        for at, point in enumerate(points.point):
            arms = (
                _LEVER * np.vstack([np.eye(3), -np.eye(3)])
                if point.orientation
                else np.zeros((1, 3))
            )
            turn = rotation_of(point.orientation) if point.orientation else np.eye(3)
            robot.append(Pose(turn, np.array(point.robot)).apply(arms))
            if point.run is None:
                table.append(np.array([point.table], float))
            else:
                table.append(_on_table(verdict_of(point.run), np.array(point.part) + arms))
            owners += [at] * len(arms)
        return Pairs(np.vstack(table), np.vstack(robot), owners)

    def residuals(self, to_robot: Pose) -> list[float]:
        """How far each point misses, in mm."""
        gaps = np.linalg.norm(to_robot.apply(self.table) - self.robot, axis=1)
        return [float(gaps[np.equal(self.owners, at)].max()) for at in dict.fromkeys(self.owners)]


def robot_frame(pairs: Pairs, upside_down: bool) -> Pose:
    """From the table's frame to the robot's."""
    to_robot = fit_frame(pairs.table, pairs.robot)
    # Points in one plane fit just as well when mirrored, by turning the table over.
    if to_robot.rotation[2, 2] < 0 and not upside_down:
        raise InputError(
            "These points put the table upside down in the robot's frame. Check for x and y that "
            "are swapped or of the wrong sign. If the robot's z does point down, begin the file "
            "with `upside_down = true`."
        )
    return to_robot


def identified(journal: Journal, run: int) -> events.Verdict:
    """The verdict of a run that named an object and posed it on the table."""
    for event in journal.events_of(journal.run(run).run):
        if isinstance(event, events.Verdict) and event.pose and event.pose.frame != "scan":
            return event
    raise InputError(f"Run {run} did not identify an object on the table. Name another.")


def pick_from_run(file: LibraryFile, name: str, verdict: events.Verdict, tool: Pose) -> Pose:
    """The pick frame at which a tool stood, in the robot's frame, on the part of a run."""
    entry, contents = file.entry(name), file.contents(name)
    if verdict.pose is None or verdict.pose.frame != "robot":
        raise InputError(f"Run {verdict.run} has no pose in the robot's frame. Calibrate it first.")
    then = [one.revision for one in file.history(name) if one.saved <= verdict.time]
    if verdict.number != entry.number or not then:
        raise InputError(
            f"Run {verdict.run} did not identify {name!r} as it is now. Scan it again."
        )
    if contents[then[-1]].sources != contents[entry.revision].sources:
        raise InputError(f"{name!r} has been taught again since run {verdict.run}. Scan it again.")
    return pose_of(verdict.pose).inverse() @ tool


def _on_table(verdict: events.Verdict, places: Floats) -> Floats:
    assert verdict.pose is not None
    pose = pose_of(verdict.pose)
    if verdict.pose.frame == "robot":
        if verdict.to_robot is None:
            raise InputError(f"Run {verdict.run} is from an earlier release. Scan the part again.")
        pose = pose_of(verdict.to_robot).inverse() @ pose
    if max(map(symmetries_of(verdict.pose).ambiguity, places)) > _UNMISTAKABLE:
        raise InputError(
            f"Run {verdict.run}: {verdict.object!r} is symmetric, so the rig cannot tell which way "
            "round it lay. Use its centre alone, or a part with no symmetry."
        )
    return pose.apply(places)
