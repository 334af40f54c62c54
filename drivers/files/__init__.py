"""Scans and meshes from files, and results into files that viewers open."""

from beliefscan.drivers.files.intrinsics import Intrinsics, read_intrinsics
from beliefscan.drivers.files.reading import (
    CAD_SUFFIXES,
    SUFFIXES,
    Reading,
    ReadOptions,
    read_file,
    read_mesh,
    read_scan,
    unknown_ending,
)
from beliefscan.drivers.files.units import MILLIMETRES_PER, is_plausible, likely_units, span
from beliefscan.drivers.files.writing import PALETTE, write_cloud, write_coloured, write_meshes

__all__ = [
    "CAD_SUFFIXES",
    "MILLIMETRES_PER",
    "PALETTE",
    "SUFFIXES",
    "Intrinsics",
    "ReadOptions",
    "Reading",
    "is_plausible",
    "likely_units",
    "read_file",
    "read_intrinsics",
    "read_mesh",
    "read_scan",
    "span",
    "unknown_ending",
    "write_cloud",
    "write_coloured",
    "write_meshes",
]
