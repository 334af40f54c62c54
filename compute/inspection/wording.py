"""What an inspection found, for people."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from beliefscan.compute.inspection.dimensions import Dimension, Measurement
from beliefscan.compute.inspection.spots import Flaw
from beliefscan.compute.models.features import Feature
from beliefscan.compute.models.library import KnownObject
from beliefscan.compute.models.shape import Shape
from beliefscan.compute.recognition.deviations import Deviation, place_words

_MOST_TOLD = 3
_DEEPEST = 0.8  # the quantile of a flaw's depths that stands for it


class Doubts(NamedTuple):
    """What keeps a part from passing. `coarse_by` is the smooth error, if that is too large."""

    unmeasured: list[Measurement]
    gaps: list[Feature]
    is_suspect: bool
    is_underside: bool
    lacks_poses: bool
    coarse_by: float | None


def deviations(
    shape: Shape, measured: dict[Dimension, list[Measurement]], flaws: list[Flaw], spot: float
) -> list[Deviation]:
    """Worst first, by their volume. A flaw that a dimension explains is not told twice."""
    found = []
    for dimension, own in measured.items():
        for one in (one for one in own if one.result == "fail"):
            found.append(_of_dimension(shape, one, dimension, spot))
            off = abs(found[-1].depth) + spot / 2
            flaws = [flaw for flaw in flaws if not _lies_along(flaw, dimension, off)]
    found += [_of_flaw(shape, flaw) for flaw in flaws]
    return sorted(found, key=lambda one: -abs(one.depth) * one.area)


def not_found(outcome: str | None) -> str:
    if outcome == "unknown":
        return "the shape is another"
    return "nothing is there" if outcome == "empty" else "too few rays met the part to place it"


def summary(
    known: KnownObject, result: str, found: list[Deviation], is_other: bool, doubts: Doubts
) -> str:
    if result == "fail":
        return not_found("unknown") if is_other else _few([one.words for one in found], "; ")
    if result == "pass":
        return ""
    if doubts.coarse_by is not None:
        return (
            f"the sensor, the poses or the model are off by about {doubts.coarse_by:.2f} mm, too "
            f"much for a tolerance of {known.tolerance:g} mm: calibrate, or widen the tolerance"
        )
    lacking = [one.name for one in doubts.unmeasured if one.kind != "position"]
    lacking = lacking or [one.name for one in doubts.unmeasured]
    gaps = [f"{gap.width**2:.0f} mm² {place_words(gap.center)}" for gap in doubts.gaps]
    told = [f"undecided: {_few(lacking, ', ')}"] * bool(lacking)
    told += [f"too few rays on {_few(gaps, ', ')}"] * bool(gaps)
    told += ["a spot seems out of tolerance"] * doubts.is_suspect
    told += ["exempt the `underside` if it need not be seen"] * doubts.is_underside
    told += ["give the scans' poses, so that they add up"] * doubts.lacks_poses
    return "; ".join(told) or "all of it is exempt"


def _few(texts: list[str], between: str) -> str:
    rest = len(texts) - _MOST_TOLD
    return between.join(texts[:_MOST_TOLD]) + (f" and {rest} more" if rest > 0 else "")


def _lies_along(flaw: Flaw, dimension: Dimension, off: float) -> bool:
    """Whether it is within `off` mm of the walls, and of a size that so far off a wall makes."""
    gaps, _, is_before = replace(dimension, reach=dimension.reach + 1).gaps(flaw.points)
    is_as_deep = dimension.kind == "hole" or np.median(np.abs(flaw.depths)) < off
    return bool(is_as_deep and ((np.abs(gaps) < off) & is_before).mean() > 0.9)


def _of_dimension(shape: Shape, one: Measurement, dimension: Dimension, spot: float) -> Deviation:
    if one.measured is None:
        words = f"the {one.nominal:.1f} mm {one.name} is missing or blocked"
        depth = max(2 * dimension.reach, one.nominal / 2)
        return Deviation(one.center, depth, math.pi * one.nominal**2 / 4, words)
    change = one.measured - one.nominal
    if one.kind == "position":
        name = one.name.removeprefix("position of ")
        return Deviation(one.center, change, spot**2, f"the {name} lies {change:.2f} mm aside")
    words = f"the {one.name} is {one.measured:.2f} mm, not {one.nominal:.2f}"
    if one.kind != "size":
        depth = change if one.kind == "boss" else -change
        return Deviation(one.center, depth, math.pi * one.nominal * spot, words)
    area = min(float(shape.extents.prod()) / one.nominal, shape.area / 2)
    return Deviation(one.center + one.axis * one.nominal / 2, change, area, words)


def _of_flaw(shape: Shape, flaw: Flaw) -> Deviation:
    depth = math.copysign(float(np.quantile(np.abs(flaw.depths), _DEEPEST)), flaw.depths[0])
    middle = np.average(flaw.points, axis=0, weights=np.abs(flaw.depths))
    center, material = shape.frame.apply(middle), "excess" if depth > 0 else "missing"
    words = f"{abs(depth):.2f} mm of {material} material over {flaw.area:.0f} mm²"
    return Deviation(center, depth, flaw.area, f"{words} {place_words(center)}")
