"""Units of length, and choosing them when nobody has stated any."""

import re

import numpy as np

from beliefscan.compute.arrays import Floats

MILLIMETRES_PER = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "in": 25.4}

_METRES = "met(?:er|re)s?"
SPELLINGS = {
    "mm": f"mm|milli{_METRES}",
    "cm": f"cm|centi{_METRES}",
    "m": f"m|{_METRES}",
    "um": f"[u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]m|microns?|micro{_METRES}",
    "in": "in|inch|inches",
}

# What is plausible, in millimetres.
_SMALLEST_OBJECT = 1.0
_SMALLEST_SCENE = 30.0
_TYPICAL = 100.0
_LARGEST = 10_000.0
_FARTHEST = 100_000.0


def units_named(word: str) -> str | None:
    """The key of `MILLIMETRES_PER` that a word such as `Inches` or `[mm]` stands for."""
    word = word.lower().strip("()[] ")
    return next((unit for unit, spelt in SPELLINGS.items() if re.fullmatch(spelt, word)), None)


def span(points: Floats) -> float:
    """The longest side of the box around (N, 3) points, leaving out a few strays."""
    low, high = np.percentile(points[:: len(points) // 20_000 + 1], [0.5, 99.5], axis=0)
    return float(np.max(high - low))


def is_plausible(millimetres: float, scene: bool = False) -> bool:
    """Whether a scanned object, or a whole scene, could be this far across."""
    return (_SMALLEST_SCENE if scene else _SMALLEST_OBJECT) <= millimetres <= _LARGEST


def likely_units(across: float) -> list[str]:
    """The units in which this many would be a plausible size, nearest to a hand's breadth first."""
    sizes = {units: across * scale for units, scale in MILLIMETRES_PER.items()}
    plausible = [units for units, size in sizes.items() if is_plausible(size)]
    return sorted(plausible, key=lambda units: abs(np.log(sizes[units] / _TYPICAL)))


def guess_units(points: Floats, scene: bool) -> str | None:
    """Metres or millimetres, if exactly one gives the points a plausible size and place."""
    size, distance = span(points), np.abs(points[len(points) // 2]).max()
    plausible = [
        units
        for units in ("m", "mm")
        if is_plausible(size * MILLIMETRES_PER[units], scene)
        and distance * MILLIMETRES_PER[units] <= _FARTHEST
    ]
    return plausible[0] if len(plausible) == 1 else None
