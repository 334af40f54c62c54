"""Grids of ranges as points: a camera's depth image, or a profiler's height map."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.contents import Contents, UnitsFrom
from beliefscan.drivers.files.intrinsics import Intrinsics
from beliefscan.drivers.files.markers import has_range
from beliefscan.drivers.files.units import MILLIMETRES_PER, span

_FARTHEST = 20_000.0  # mm, of what a depth camera sees
_PLAUSIBLE_RELIEF = (0.005, 5.0)  # a height map's range of heights, over its width
_ZERO_EXCESS = 5
_DOWN = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True, eq=False)
class Grid:
    """(H, W) ranges, with the (W,) x of the columns and the (H,) y of the rows if stated."""

    values: NDArray[Any]
    axes: tuple[Floats, Floats] | None = None
    units: str | None = None
    remarks: tuple[str, ...] = ()

    @property
    def holds_counts(self) -> bool:
        return self.values.dtype.kind in "iu"

    def filled(self) -> Flags:
        if not self.holds_counts:
            return np.asarray(np.isfinite(self.values))
        ends = np.iinfo(self.values.dtype)
        inside: Flags = (self.values > ends.min) & (self.values < ends.max)
        return inside


def depth_points(grid: Grid, camera: Intrinsics, depth_scale: float | None) -> Contents:
    """Points in the camera's frame: x right, y down, z forward."""
    if camera.size not in (None, size := grid.values.shape[::-1]):
        raise InputError(
            f"it has {size} pixels but the intrinsics are for {camera.size}. "
            "Give those of the depth stream at this resolution"
        )
    rows, columns = np.nonzero(grid.filled() & (grid.values > 0))
    depth = grid.values[rows, columns].astype(float)
    remarks, units = grid.remarks, grid.units
    units_from: UnitsFrom = "file"
    if depth_scale is not None:
        depth, units, units_from = depth * depth_scale, "mm", "option"
    elif camera.depth_scales and len(depth):
        middle = np.median(depth[:: len(depth) // 1000 + 1])
        likeliest = camera.depth_scales[0]
        scale = next((s for s in camera.depth_scales if s * middle < _FARTHEST), likeliest)
        if scale != likeliest:
            remarks += (
                f"its depth scale is taken as {scale:g} mm a count, since {likeliest:g} mm would "
                f"put it {likeliest * middle / 1000:.0f} m away; see --depth-scale",
            )
        depth, units = depth * scale, "mm"
    elif grid.holds_counts:
        units, units_from = "mm", "default"
        remarks += ("no depth scale is stated, so 1 mm a count is assumed; see --depth-scale",)
    right, down = (columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy
    with np.errstate(over="ignore"):
        points = np.column_stack([right * depth, down * depth, depth])
    return Contents(
        points,
        kind="depth image",
        sensor=np.zeros(3),
        units=units,
        units_from=units_from,
        camera_frame=True,
        skipped=grid.values.size - len(points),
        remarks=remarks,
    )


def height_points(
    grid: Grid, pitch: tuple[float, float] | None, depth_scale: float | None, units: str | None
) -> Contents:
    """Points seen from above: x grows with the column, y with the row, and z is the height.

    `pitch` is in millimetres, and needed unless the grid has axes.
    """
    rows, columns = np.nonzero(grid.filled() & ~_zeros_for_nothing(grid.values))
    heights = grid.values[rows, columns].astype(float)
    contents = Contents(
        np.empty((0, 3)),
        kind="height map",
        direction=_DOWN,
        units=grid.units,
        skipped=grid.values.size - len(heights),
        remarks=grid.remarks,
    )
    if grid.axes:
        x, y = grid.axes[0][columns], grid.axes[1][rows]
        if pitch or depth_scale:
            unused = "it has axes of its own, so --pitch and --depth-scale do not apply"
            contents = replace(contents, remarks=(*contents.remarks, unused))
        return replace(contents, points=np.column_stack([x, y, heights]))

    assert pitch is not None
    points = np.column_stack([columns * pitch[0], rows * pitch[1], heights])
    if depth_scale is None and grid.holds_counts and not units:
        raise InputError("its heights are whole counts. Pass --depth-scale MM, the height of one")
    if len(points):  # markers are known by their values as written
        points = points[has_range(points)]
        contents = replace(contents, skipped=grid.values.size - len(points))
    if depth_scale is not None:
        points[:, 2] *= depth_scale
        return replace(contents, points=points, units="mm", units_from="option")
    if stated := grid.units or units:
        points[:, :2] /= MILLIMETRES_PER[stated]
        return replace(contents, points=points)
    if len(points):
        _check_is_millimetres(points)
    return replace(contents, points=points, units="mm", units_from="size")


def _zeros_for_nothing(values: NDArray[Any]) -> Flags:
    """Zero is a height like any other if the heights next to it are about as common."""
    zeros: Flags = values == 0
    if not zeros.any():
        return zeros
    sides = [values[values > 0], -values[values < 0].astype(float)]
    nearest = sum(np.count_nonzero(side == side.min()) for side in sides if len(side))
    return zeros & (np.count_nonzero(zeros) > _ZERO_EXCESS * nearest)


def _check_is_millimetres(points: Floats) -> None:
    width, relief = span(points[:, :2]), span(points[:, 2:])
    if not _PLAUSIBLE_RELIEF[0] * width <= relief <= _PLAUSIBLE_RELIEF[1] * width:
        raise InputError(
            f"its heights differ by {relief:.4g} over a width of {width:.4g} mm, so they may not "
            "be millimetres. Pass --units, or --depth-scale MM if they are counts"
        )
