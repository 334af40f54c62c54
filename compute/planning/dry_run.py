"""Tries a library on a rig, in simulation: each object in each way that it comes to rest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, frame_along, rotation_about
from beliefscan.compute.geometry.resting import RestingPose, resting_poses
from beliefscan.compute.models.features import Feature
from beliefscan.compute.models.library import KnownObject, Library
from beliefscan.compute.planning.advice import Suggestion
from beliefscan.compute.planning.auto_plan import needed_side, run_to_end
from beliefscan.compute.planning.characteristic import RAYS_ACROSS, RIVAL_BELIEF
from beliefscan.compute.planning.instrument import Instrument
from beliefscan.compute.planning.reach import Reach
from beliefscan.compute.recognition import Evidence, accumulate, observe
from beliefscan.compute.rig import StagePosition
from beliefscan.compute.rig.readings import scan_of_part
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_model import SensorModel
from beliefscan.compute.simulation import Placed, Sensor, measure

_UP = np.array([0.0, 0, 1])
_MOST_POSES, _LEAST_SHARE = 4, 0.04
_SAME_UP = math.cos(math.radians(12))
_YAW = 25.0  # degrees, so that no face lies square to a usual view
_CLEARS_TABLE = 6.0  # noises above the envelope's floor


@dataclass(frozen=True, eq=False)
class Trial:
    """One object in one resting pose, and the ones that its symmetry makes equal.

    Attributes:
        rest: Its number among `resting_poses`, from 1.
        share: Of the drops that end so.
        up: (3,) in the object's frame.
        is_low: Too flat to be told from the table.
        overhang: Millimetres by which it leaves the envelope.
        outcome: As a run would end; None if it stays undecided.
        rivals: The other objects that keep some belief, likeliest first.
        unreached: The holes, pockets and bosses that no side shows, in the object's frame.
    """

    name: str
    rest: int
    share: float
    up: Floats
    is_low: bool
    overhang: float
    outcome: str | None
    is_named: bool
    views: int
    rivals: list[str]
    unreached: list[Feature]


@dataclass(frozen=True, eq=False)
class DryRun:
    """`sensor` is how the simulated one errs, and `is_stated` whether the recogniser is told."""

    library: Library
    instrument: Instrument
    start: StagePosition
    sensor: SensorModel
    is_stated: bool
    confidence: float
    most_views: int

    def trials(self, known: KnownObject, mesh: Mesh) -> Iterator[Trial]:
        """`mesh` is the object in its own frame."""
        envelope, shape = self.instrument.model.envelope, known.shape
        for rest, (rotation, share) in _distinct_poses(known, mesh):
            turn = rotation_about(_UP, _YAW) @ rotation
            corners = mesh.vertices @ turn.T
            low, high = corners.min(axis=0), corners.max(axis=0)
            pose = Pose(turn, -np.append((low + high)[:2] / 2, low[2]))
            evidence = self._identify(Placed(mesh, pose), high - low)
            ranked = sorted(evidence.belief.items(), key=lambda entry: -entry[1])
            yield Trial(
                name=known.name,
                rest=rest,
                share=share,
                up=rotation[2],
                is_low=(high - low)[2] < envelope.floor + _CLEARS_TABLE * self.sensor.noise,
                overhang=float(envelope.distance(pose.apply(mesh.vertices)).max()),
                outcome=evidence.outcome,
                is_named=evidence.outcome == "identified" and evidence.best == known.name,
                views=evidence.views,
                rivals=[name for name, p in ranked if p > RIVAL_BELIEF and name != known.name],
                unreached=self._unreached(known, pose @ shape.frame),
            )

    def _identify(self, part: Placed, size: Floats) -> Evidence:
        """The sides are the plan's, but each is scanned whole."""
        rng, visited = np.random.default_rng(0), list[Suggestion]()

        def next_side(evidence: Evidence) -> Suggestion | None:
            position = visited[-1].position if visited else self.start
            seen = np.reshape([side.sight for side in visited], (-1, 3))
            return needed_side(evidence, self.instrument, position, seen)

        def add_view(evidence: Evidence, side: Suggestion) -> Evidence:
            visited.append(side)
            scan = self._scan(part, size, side.sight, rng)
            return accumulate(evidence, observe(scan, self.library, hints=evidence.hints))

        start = Evidence.start(self.library, confidence=self.confidence)
        return run_to_end(start, next_side, add_view, self.most_views)

    def _scan(self, part: Placed, size: Floats, sight: Floats, rng: np.random.Generator) -> Scan:
        envelope, across = self.instrument.model.envelope, float(np.linalg.norm(size))
        pitch = min(self.instrument.pitch, across / RAYS_ACROSS)
        steps = np.arange(-across / 2 - 2 * pitch, across / 2 + 2 * pitch, pitch)
        grid = np.stack(np.meshgrid(steps, steps, -2 * (envelope.reach + across)), axis=-1)
        origins = grid.reshape(-1, 3) @ frame_along(sight).T + size[2] / 2 * _UP
        rays, errors = np.broadcast_to(sight, origins.shape), self.sensor
        optics = Sensor(errors.noise, warp=errors.smooth_error, steepest=errors.max_slant)
        ranges = measure(part, origins, rays, optics, rng)
        if sight[2] < 0:
            ranges = np.where(np.isinf(ranges), -origins[:, 2] / sight[2], ranges)
        far = 4 * (envelope.reach + across)
        scan = scan_of_part(origins, rays, ranges, envelope, far=far, noise=errors.noise)
        return replace(scan, sensor=errors if self.is_stated else None)

    def _unreached(self, known: KnownObject, pose: Pose) -> list[Feature]:
        features, frame = known.shape.features, known.shape.frame
        if not features:
            return []
        areas = Reach(known, pose, self.instrument, self.instrument.viewpoints.sights).areas
        return [
            replace(feature, center=frame.apply(feature.center))
            for feature, shown in zip(features, areas.T, strict=True)
            if not shown.any() and feature.kind != "face"
        ]


def _distinct_poses(known: KnownObject, mesh: Mesh) -> list[tuple[int, RestingPose]]:
    """The likeliest, by their numbers, each with the share of all that a symmetry makes of it."""
    symmetry, back = known.shape.symmetry, known.shape.frame.inverse()
    kept: dict[int, RestingPose] = {}
    for number, pose in enumerate(resting_poses(mesh), 1):
        images = symmetry.turns @ back.rotate(pose.rotation[2])
        for earlier, other in kept.items():
            up = back.rotate(other.rotation[2])
            cosines = images @ up
            if len(symmetry.axes):
                slopes = np.arcsin(np.clip(np.vstack([up, images]) @ symmetry.axes[0], -1, 1))
                cosines = np.cos(slopes[1:] - slopes[0]) + len(symmetry.axes) - 1
            if cosines.max() > _SAME_UP:
                kept[earlier] = other._replace(share=other.share + pose.share)
                break
        else:
            kept[number] = pose
    ranked = sorted(kept.items(), key=lambda entry: -entry[1].share)[:_MOST_POSES]
    return ranked[:1] + [entry for entry in ranked[1:] if entry[1].share >= _LEAST_SHARE]
