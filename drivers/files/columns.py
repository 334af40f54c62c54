"""Which columns of a point list hold x, y and z, and in what units."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.units import SPELLINGS, units_named

MOST_UNNAMED_COLUMNS = 16
NAME_THEM = "Add a header line that names every column, the coordinates as x, y and z"

_FILLER = r"(?:p|pos|position|points?|vertex|location|axis|[ck]oord[a-z]*)"
_GAP = r"[ ._:-]*"
# ParaView numbers the axes, as in `Points:0`.
_NAME = re.compile(
    rf"(?:(?:{_FILLER}{_GAP})?(?P<axis>[xyz])(?:{_GAP}{_FILLER})?|points[:_](?P<number>[012]))"
    rf"(?:[ _]*(?:in )?(?P<bare>{'|'.join(SPELLINGS.values())})| *[(\[/](?P<enclosed>.*))?"
)
# Angles, polar and image coordinates, times and brightness.
_NO_COORDINATE = re.compile(
    r"angle|angul|winkel|azimut|bearing|rotation|theta|intensit|\N{DEGREE SIGN}|角"
    r"|\b(deg(rees?)?|grad|rad(ians?|ius)?|phi|rho|r|yaw|pan|tilt|[\u03b8\u03c1\u03c6]"
    r"|u|row|col(umn)?|pixels?|px|time(stamp)?|index|id|steps?)\b"
)
_FEWEST_TO_JUDGE = 5
_PIXELS_FIRST = f"u, v, x, y, z. {NAME_THEM}"


class Columns(NamedTuple):
    xyz: tuple[int, ...] = (0, 1, 2)
    units: str | None = None


def named_columns(names: Sequence[str], below: Sequence[str], is_comment: bool) -> Columns | None:
    """None unless the names include all three axes. `below` may be a row of units."""
    found: dict[str, tuple[int, str | None]] = {}
    for at, name in enumerate(names):
        if match := _NAME.fullmatch(name.lower()):
            axis = match["axis"] or "xyz"[int(match["number"])]
            found.setdefault(axis, (at, match["bare"] or match["enclosed"]))
    if len(found) < 3:
        return None
    xyz, words = zip(*(found[axis] for axis in "xyz"), strict=True)
    if unknown := [at for at, word in found.values() if word and not units_named(word)]:
        raise InputError(
            f"the unit of its column {names[unknown[0]][:30]!r} is none of "
            f"{', '.join(SPELLINGS)}. Convert the numbers, or correct the name"
        )
    stated = [word or "".join(below[at : at + 1]) for at, word in zip(xyz, words, strict=True)]
    # In `# x y z [mm]`, the unit is meant for all three.
    units = {units_named(word) for word in stated} - ({None} if is_comment else set())
    if len(units) > 1:
        raise InputError(_different_units([names[at] for at in xyz]))
    return Columns(xyz, next(iter(units), None))


def other_columns(names: Sequence[str]) -> Columns:
    """Three columns under other names than x, y and z, unless those show that they are not."""
    for name in names:
        if _NO_COORDINATE.search(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()):
            raise InputError(
                f"its column {name[:30]!r} is no coordinate. Convert the points to x, y and z"
            )
    units = {units_named(re.split(r"[(\[/_ ]", name.rstrip(")] "))[-1]) for name in names}
    if len(units - {None}) > 1:
        raise InputError(_different_units(names))
    return Columns(units=units.pop() if len(units) == 1 else None)


def check_leads_with_coordinates(table: Floats) -> None:
    """Refuse (N, 4 or more) unnamed values whose first columns seem to number pixels or lines."""
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < _FEWEST_TO_JUDGE:
        return
    is_whole = (table == np.rint(table)).all(axis=0)
    is_index = is_whole & (table >= 0).all(axis=0)
    if table.shape[1] >= 5 and is_index[:2].all():
        rest = table[:, 3:6]
        is_normal_or_colour = rest.shape[1] == 3 and (
            np.allclose(np.linalg.norm(rest, axis=1), 1, atol=0.02)
            or (is_whole[3:6].all() and is_index[4:6].all())
            or ((rest >= 0) & (rest <= 1)).all()
        )
        if not is_normal_or_colour:
            raise InputError(f"its first two columns seem to be pixels, as in {_PIXELS_FIRST}")
    elif is_index[0] and not is_whole[1:4].any():
        raise InputError(f"its first column seems to number the rows or the lines. {NAME_THEM}")


def _different_units(names: Sequence[str]) -> str:
    listed = ", ".join(name[:30] for name in names)
    return f"its columns seem to be in different units: {listed!r}. Give all one"
