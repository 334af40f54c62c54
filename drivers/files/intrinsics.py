"""A depth camera's intrinsics, from the JSON that RealSense, Open3D, ROS, OpenCV and BOP write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.units import MILLIMETRES_PER, units_named

FOLDER_INTRINSICS = "intrinsics.json"
_BOP_CAMERAS = "scene_camera.json"
# Keys are compared in lower case, with letters and digits only.
_MATRIX_KEYS = ("k", "camk", "intrinsicmatrix", "cameramatrix", "intrinsics", "intrinsic")
_SCALE_KEY = re.compile(r".*depth.*(scal|unit|factor|shift).*|(scal|unit|factor).*depth.*|scale")

_Section = dict[str, Any]


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels.

    Attributes:
        depth_scales: What the stated depth scale may mean, in millimetres per count, likeliest
            first. Empty if none was stated.
        size: The image's width and height, if stated.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    depth_scales: tuple[float, ...] = ()
    size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        positive = (self.fx, self.fy, *self.depth_scales)
        if not (np.isfinite([*positive, self.cx, self.cy]).all() and min(positive) > 0):
            raise InputError("focal lengths and the depth scale must be positive numbers")


def intrinsics_for(image: Path, given: Intrinsics | Path | None) -> Intrinsics | None:
    """Those given, or else those of a file beside the image."""
    beside = [
        image.with_suffix(".json"),
        image.with_name(FOLDER_INTRINSICS),
        image.with_name(_BOP_CAMERAS),
        image.resolve().parent.parent / _BOP_CAMERAS,
    ]
    source = given or next(filter(Path.is_file, beside), None)
    return read_intrinsics(source, image) if isinstance(source, Path) else source


def read_intrinsics(path: Path, image: Path | None = None) -> Intrinsics:
    """`image` chooses among cameras that are listed by image number."""
    try:
        stated = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Section)
        if not (stated and all(map(str.isdecimal, stated))):
            return _camera(stated)
        cameras = {int(number): entry for number, entry in stated.items()}
        if image and image.stem.isdecimal() and int(image.stem) in cameras:
            return _camera(cameras[int(image.stem)])
        if len(distinct := set(map(_camera, cameras.values()))) > 1:
            raise InputError("its cameras differ, and none has the number that names this image")
        return distinct.pop()
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot read intrinsics from {path}: {error}") from error


def _camera(stated: _Section) -> Intrinsics:
    sections = list(_sections(stated, ""))
    found = [(name, section) for name, section in sections if _pinhole(section)]
    found = [(name, section) for name, section in found if "depth" in name] or found
    if not found:
        raise InputError("it must hold fx, fy, cx and cy, or a 3 x 3 camera matrix under K")
    if len({_pinhole(section) for _, section in found}) > 1:
        raise InputError("it holds several cameras. Keep only the one that took the depth image")
    camera = found[0][1]
    width, height = (
        camera.get(side) or camera.get(f"image{side}") or camera.get(side[0])
        for side in ("width", "height")
    )
    size = (int(width), int(height)) if width and height else None
    fx, fy, cx, cy = _pinhole(camera)
    return Intrinsics(fx, fy, cx, cy, _depth_scales([each for _, each in sections]), size)


def _sections(stated: Any, name: str) -> Iterator[tuple[str, _Section]]:
    """An object and all those within it, each with the keys that lead to it."""
    if isinstance(stated, dict):
        section = {re.sub(r"[\W_]", "", key.lower()): value for key, value in stated.items()}
        yield name, section
        for key, value in section.items():
            yield from _sections(value, f"{name} {key}")


def _pinhole(section: _Section) -> tuple[float, ...]:
    """fx, fy, cx and cy, or nothing."""
    for key in _MATRIX_KEYS:
        listed = section.get(key)
        listed = listed.get("data") if isinstance(listed, dict) else listed
        if isinstance(listed, list) and (matrix := np.array(listed, dtype=float).ravel()).size == 9:
            # Open3D lists it by columns and the others by rows; one of each pair is zero.
            return matrix[0], matrix[4], matrix[2] + matrix[6], matrix[5] + matrix[7]
    for keys in (("fx", "fy", "cx", "cy"), ("fx", "fy", "ppx", "ppy")):
        if all(section.get(key) is not None for key in keys):
            return tuple(float(section[key]) for key in keys)
    return ()


def _depth_scales(sections: list[_Section]) -> tuple[float, ...]:
    stated = {
        key: _meanings(key, value, is_bop="camk" in section)
        for section in sections
        for key, value in section.items()
        if _SCALE_KEY.fullmatch(key) and isinstance(value, int | float | str)
    }
    # `"depth_unit": "mm"` beside a number only says what the number leads to.
    numbers = {key: scales for key, scales in stated.items() if "unit" not in key or scales[1:]}
    scales = list((numbers or stated).values())
    if any(not np.isclose(other[0], scales[0][0]) for other in scales[1:]):
        raise InputError(f"its depth scales disagree: {', '.join(stated)}. Keep one")
    return scales[0] if scales else ()


def _meanings(key: str, value: float | str, is_bop: bool) -> tuple[float, ...]:
    """Millimetres per count. Tools give one key several meanings, so the number's size decides."""
    if units := units_named(str(value)):
        return (MILLIMETRES_PER[units],)
    number = float(value)
    if is_bop or key.endswith("mm"):
        return (number,)
    if number < 0.02:  # RealSense: metres per count
        return 1000 * number, number
    if number < 100:
        return (number,)
    # RealSense's settings give micrometres per count, and Open3D counts per metre.
    return (number / 1000, 1000 / number) if key.endswith("units") else (1000 / number,)
