"""Takes a profiler's or a camera's first view again, to find the faults that no device reports."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.rig import RigModel
from beliefscan.compute.rig.axes import TILT, TURN
from beliefscan.compute.rig.range_image import RangeImage
from beliefscan.compute.rig.references import References
from beliefscan.drivers.rig.recheck import TRIAL_DEGREES


class PosedImage(NamedTuple):
    """An image, and the (4,) position that it was taken at."""

    stop: Floats
    image: RangeImage


def views_agree(
    model: RigModel,
    take: Callable[[Floats], RangeImage],
    reference: References,
    latest: PosedImage | None,
    tolerance: float,
) -> bool:
    """False if the part has moved since the reference, or the table never turned or tilted."""
    first = PosedImage(reference.stops[0], take(reference.stops[0]))
    if not first.image.repeats(reference.ranges, tolerance):
        return False

    def clash(view: PosedImage, stop: Floats) -> bool:
        """Whether a view contradicts the first, if it was in truth taken at that position."""
        to_rig, to_table = (model.geometry.table_pose(*at[: TILT + 1]) for at in (view.stop, stop))
        shift = to_table.inverse() @ to_rig
        hits, first_hits = shift.apply(view.image.inner_hits), first.image.inner_hits
        return first.image.sees_through(hits, tolerance) or view.image.sees_through(
            shift.inverse().apply(first_hits), tolerance
        )

    def is_jammed(view: PosedImage, axis: int) -> bool:
        """A part that looks as if the axis had stood still may be symmetric, so it is tried."""
        is_own = np.arange(4) == axis
        step = (view.stop - first.stop) * is_own
        if not step.any() or clash(view, view.stop - step):
            return False
        stop = first.stop + np.clip(step, -TRIAL_DEGREES, TRIAL_DEGREES)
        if not model.reachable(stop[None])[0]:
            return False
        trial = PosedImage(stop, take(stop))
        return clash(trial, stop) and not clash(trial, first.stop)

    return latest is None or not any(is_jammed(latest, axis) for axis in (TURN, TILT))
