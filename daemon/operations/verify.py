"""Judges a part at its tolerance, and gives the result as bus messages."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.inspection import Exemptions, Inspection, Inspector
from beliefscan.compute.recognition import KnownObject, Library
from beliefscan.protocol import commands, events
from beliefscan.protocol.points import pack_points

MAP_POINTS = 10_000

_REASONS: dict[events.Result, events.Reason] = {"fail": "failed", "incomplete": "incomplete"}


def object_named(library: Library, name: str) -> KnownObject:
    if name not in library.indices:
        raise InputError(f"There is no object {name!r}. `beliefscan library` lists them.")
    return library[name]


def inspector_for(library: Library, order: commands.Verify, *, on_rig: bool) -> Inspector:
    """Raises InputError for what cannot be asked."""
    known = object_named(library, order.name)
    if "underside" in order.exempt and not on_rig:
        raise InputError(
            "Only a rig knows which is the `underside`. Exempt an end of the object, such as -z."
        )
    up = np.eye(3)[2] if on_rig else None
    return Inspector(known, order.tolerance, _exemptions(order.exempt), up)


def inspection_message(found: Inspection, instead: str | None = None) -> events.Inspection:
    """`instead` is another object that the recogniser has named, which only a pass outweighs."""
    message = events.Inspection(
        object=found.known.name,
        result=found.result,
        tolerance=found.known.tolerance,
        deviations=[
            events.Deviation(one.center.tolist(), one.depth, one.area, one.words)
            for one in found.deviations
        ],
        checked=found.checked,
        features=[
            events.Measurement(
                **vars(one) | {"center": one.center.tolist(), "axis": one.axis.tolist()}
            )
            for one in found.measurements
        ],
        unchecked=[
            events.Feature(one.kind, one.center.tolist(), one.width) for one in found.unchecked
        ],
        detail=found.words,
    )
    if instead is None or found.result == "pass":
        return message
    return replace(message, result="fail", instead=instead, detail=f"it is {instead}")


def map_message(found: Inspection) -> events.DeviationMap:
    points, depths = found.map()
    kept = sample(np.arange(len(points)), MAP_POINTS)
    listed = [None if math.isnan(depth) else round(depth, 4) for depth in depths[kept].tolist()]
    return events.DeviationMap(pack_points(points[kept]), listed)


def inspected(verdict: events.Verdict, found: events.Inspection, number: int) -> events.Verdict:
    """A run's verdict as an inspection makes it. Only a pass names the object, by its `number`."""
    pose = verdict.pose or (verdict.nearest.pose if verdict.nearest else None)
    if found.result == "pass":
        named = {"object": found.object, "number": number, "pose": pose, "reason": "identified"}
        return replace(verdict, **named, candidates=[], detail=None, nearest=None, inspection=found)
    is_empty = verdict.reason == "empty"
    return events.Verdict(
        run=verdict.run,
        object=None,
        confidence=verdict.confidence,
        views=verdict.views,
        pose=None,
        reason="empty" if is_empty else _REASONS[found.result],
        detail=f"{found.object}: {found.detail}",
        nearest=None if is_empty else events.Nearest(found.object, pose, found.deviations),
        to_robot=verdict.to_robot,
        inspection=found,
    )


def _exemptions(regions: Sequence[commands.Side | commands.Box]) -> Exemptions:
    ends = [_way(one) for one in regions if isinstance(one, str) and one != "underside"]
    boxes = [np.array([one.low, one.high]) for one in regions if isinstance(one, commands.Box)]
    return Exemptions("underside" in regions, ends, boxes)


def _way(end: str) -> Floats:
    way: Floats = np.eye(3)["xyz".index(end[1])] * (-1 if end[0] == "-" else 1)
    return way
