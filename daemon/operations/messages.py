"""What `compute` concludes, as bus messages. The daemon and the file commands both use these."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.decimation import decimated
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.geometry.pose import Pose
from beliefscan.compute.parts import Part
from beliefscan.compute.scans.scan import Scan
from beliefscan.protocol import events
from beliefscan.protocol.points import pack_points
from beliefscan.protocol.replies import Model

if TYPE_CHECKING:  # `fit --json` has no use for these, which are slow to import
    from beliefscan.compute.planning import Suggestion
    from beliefscan.compute.recognition import Evidence, KnownObject, ObjectPose, View
    from beliefscan.compute.rig import RigModel

_Naming = TypeVar("_Naming", events.View, events.Verdict)

CLOUD_POINTS = 5000
MODEL_TRIANGLES = 50_000
ALWAYS_LISTED = 100  # a library of up to so many objects is listed whole
NEGLIGIBLE = 0.002  # in a larger one, beliefs below this part of an even share are left out
LEAST_CANDIDATE = 0.01


def view_message(
    view: View,
    scan: Scan,
    *,
    run: int,
    number: int,
    file: str | None = None,
    position: events.Position | None = None,
    timings: dict[str, float] | None = None,
    robot: Pose | None = None,
    tracks: Sequence[int] = (),
) -> events.View:
    """`robot` leads from the table's frame to the one that poses are wanted in.

    `tracks` numbers the view's parts, once it has been added to a run's evidence.
    """
    from beliefscan.compute.recognition.sides import class_beliefs

    belief, pose, to_table = view.belief, view.pose, scan.to_table
    if pose and to_table:
        pose = pose.moved(to_table)
    return events.View(
        run=run,
        view=number,
        belief=_notable(belief),
        omitted=_omitted(belief),
        unknown=view.unknown,
        best=view.best,
        state=view.state,
        cause=view.cause,
        log_likelihood=_highest(view.log_likelihood),
        labels=_notable(view.labels),
        passed=list(view.passed),
        parts=[
            replace(
                part_message(part),
                belief=_notable(part.belief),
                passed=list(part.passed),
                track=track,
            )
            for part, track in zip_longest(view.parts, tracks)
        ],
        pose=_pose_message(pose, is_on_table=to_table is not None, robot=robot),
        view_classes={name: p.tolist() for name, p in class_beliefs(view, scan).items()},
        points=len(scan.points),
        position=position,
        to_table=motion_message(to_table) if to_table else None,
        toward=_toward_sensor(scan),
        timings=timings or {},
        file=file,
    )


def votes_message(evidence: Evidence, *, run: int) -> events.Votes:
    belief, names = evidence.belief, evidence.library.names
    zeros = dict.fromkeys(names, 0) if len(names) <= ALWAYS_LISTED else {}
    return events.Votes(
        run=run,
        views=evidence.views,
        votes=zeros | evidence.votes,
        belief=_notable(belief),
        omitted=_omitted(belief),
        unknown=evidence.unknown,
        best=evidence.best,
        decided=evidence.outcome is not None,
        labels=_notable(evidence.labels),
        parts=[
            events.PartVotes(number, evidence.tracks[number].votes, _notable(own))
            for number, own in enumerate(evidence.part_beliefs)
        ],
    )


def verdict_message(
    evidence: Evidence, *, run: int, undecided: events.Reason = "budget", robot: Pose | None = None
) -> events.Verdict:
    """`undecided` is the reason to give if the evidence does not reach a conclusion."""
    from beliefscan.compute.recognition.findings import nearest

    outcome = evidence.outcome
    is_named = outcome == "identified"
    is_on_table = any(view.to_table and view.contenders for view in evidence.seen)
    ranked = sorted(evidence.belief.items(), key=lambda item: -item[1]) if not outcome else []
    verdict = events.Verdict(
        run=run,
        object=evidence.best if is_named else None,
        confidence=1.0 if outcome == "empty" else evidence.confidence if evidence.views else 0.0,
        views=evidence.views,
        pose=_pose_message(evidence.pose if is_named else None, is_on_table, robot),
        reason=outcome or undecided,
        label=evidence.label,
        candidates=[name for name, p in ranked if p >= LEAST_CANDIDATE and name in evidence.votes],
    )
    if verdict.object:
        return with_assurance(verdict, evidence, verdict.object)
    if near := nearest(evidence):
        deviations = [
            events.Deviation(one.center.tolist(), one.depth, one.area, one.words)
            for one in near.deviations
        ]
        closest = events.Nearest(
            near.name, _pose_message(near.pose, is_on_table, robot), deviations
        )
        patches = in_ninths(near.checked_patches)
        detail = near.words
        if not outcome and evidence.doubt:
            detail = f"{evidence.best} is likely, but {evidence.doubt}"
            detail += f"; {near.words}" if near.deviations else ""
        return replace(verdict, nearest=closest, detail=detail, checked_patches=patches)
    return verdict


def with_assurance(message: _Naming, evidence: Evidence, name: str) -> _Naming:
    """With what was checked of the named object, and what was not."""
    from beliefscan.compute.recognition.findings import assurance

    if not (sure := assurance(evidence, name)):
        return message
    unchecked = [events.Feature(one.kind, at.tolist(), one.width) for one, at in sure.unchecked]
    return replace(
        message,
        checked=sure.checked,
        resolution=sure.resolution,
        unchecked=unchecked,
        checked_patches=in_ninths(sure.checked_patches),
    )


def advice_message(
    suggestions: list[Suggestion], model: RigModel, *, run: int, number: int
) -> events.Advice:
    positions = [
        events.Suggestion(
            position={axis: getattr(side.position, axis) for axis in model.axes},
            gain=side.gain,
            seconds=side.seconds,
            toward=(-side.sight).tolist(),
        )
        for side in suggestions
    ]
    return events.Advice(run=run, view=number, positions=positions)


def part_message(fit: Part) -> events.Part:
    return events.Part(
        size=fit.size.tolist(),
        shape=fit.shape.tolist(),
        rotation=fit.rotation.tolist(),
        center=fit.center.tolist(),
        taper=fit.taper.tolist(),
        covariance=fit.covariance.tolist(),
        noise=float(fit.noise),
        inliers=float(fit.inliers),
        points=len(fit.hits),
    )


def cloud_message(scan: Scan, *, run: int, number: int) -> events.Cloud:
    return events.Cloud(run=run, view=number, points=pack_points(sample(scan.points, CLOUD_POINTS)))


def model_message(known: KnownObject) -> Model:
    from beliefscan.compute.recognition.variants import variants_of

    shape = known.shape
    mesh = decimated(shape.mesh(), MODEL_TRIANGLES)
    centers, normals = np.hsplit(shape.patches, 2)
    return Model(
        size=shape.extents.tolist(),
        triangles=pack_points(mesh.triangles.reshape(-1, 3)),
        patches=pack_points(shape.frame.apply(centers)),
        patch_normals=pack_points(variants_of(known).patch_size * shape.frame.rotate(normals)),
    )


def no_verdict(run: int, views: int, reason: events.Reason, detail: str) -> events.Verdict:
    """The end of a run whose evidence is not to be acted on."""
    return events.Verdict(
        run=run, object=None, confidence=0.0, views=views, pose=None, reason=reason, detail=detail
    )


def _pose_message(
    found: ObjectPose | None, is_on_table: bool, robot: Pose | None
) -> events.ObjectPose | None:
    if found is None:
        return None
    if is_on_table and robot:
        found = found.moved(robot)
    odds = np.exp([log_odds for _, log_odds in found.rivals])
    return events.ObjectPose(
        frame="scan" if not is_on_table else "robot" if robot else "table",
        rotation=found.pose.rotation.tolist(),
        translation=found.pose.translation.tolist(),
        covariance=found.covariance.tolist(),
        symmetry=events.Symmetry(found.turns.tolist(), found.axes.tolist(), found.center.tolist()),
        rivals=[
            events.Rival(pose.rotation.tolist(), pose.translation.tolist(), share)
            for (pose, _), share in zip(
                found.rivals, (odds / (1 + odds.sum())).tolist(), strict=True
            )
        ],
    )


def _toward_sensor(scan: Scan) -> events.Vector | None:
    if not (scan.has_rays and len(scan.points)):
        return None
    middle = np.einsum("ij->j", scan.points) / len(scan.points)  # several times faster than mean
    if scan.origin is not None and np.array_equal(middle, scan.origin):
        return None
    return [-along for along in scan.rays_to(middle[None])[0].tolist()]


def in_ninths(shares: Floats) -> str:
    """A digit for each, since verdicts stay in the journal for good."""
    return "".join(map(str, np.rint(9 * shares).astype(int).tolist()))


def motion_message(pose: Pose) -> events.Motion:
    return events.Motion(pose.rotation.tolist(), pose.translation.tolist())


def _notable(belief: events.Belief) -> events.Belief:
    if len(belief) <= ALWAYS_LISTED:
        return belief
    least = NEGLIGIBLE / len(belief)
    return {name: share for name, share in belief.items() if share >= least}


def _omitted(belief: events.Belief) -> float:
    listed = _notable(belief)
    return math.fsum(share for name, share in belief.items() if name not in listed)


def _highest(values: dict[str, float]) -> dict[str, float]:
    return dict(sorted(values.items(), key=lambda item: -item[1])[:ALWAYS_LISTED])
