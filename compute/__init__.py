"""Arrays in, arrays out: fitting, recognition and planning, with no I/O.

The names below load on first use, so that the light modules can be imported without Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from beliefscan.compute.fitting import Fit, fit_superellipsoid
    from beliefscan.compute.parts import fit_parts
    from beliefscan.compute.scans.scan import Scan
    from beliefscan.compute.warming import warm_up

__all__ = ["Fit", "Scan", "fit_parts", "fit_superellipsoid", "warm_up"]

_HOMES = {
    "Fit": "fitting",
    "fit_superellipsoid": "fitting",
    "fit_parts": "parts",
    "Scan": "scans.scan",
    "warm_up": "warming",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
