"""STEP and IGES, meshed by Open CASCADE through cascadio.

It runs in a process of its own: it prints on stdout, cannot be interrupted, and tells of
damage only in what it prints.
"""

import codecs
import re
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.gltf import parse_gltf
from beliefscan.drivers.files.limits import MOST_MESHING_SECONDS, read_bytes

CHORD_ERROR = 0.01  # mm, whatever the file's units: a twentieth of the default tolerance

# cascadio converts from the file's units: STEP to metres, but IGES to millimetres.
_TO_MILLIMETRES = {"step": 1000.0, "iges": 1.0}
_MESHER = """
import pathlib, sys, cascadio
kind, error, target = sys.argv[1:]
mesh = cascadio.load(sys.stdin.buffer.read(), kind, tol_linear=float(error), use_parallel=False)
pathlib.Path(target).write_bytes(mesh)
"""


def parse_brep(data: bytes, kind: Literal["step", "iges"]) -> Contents:
    """Every body in its place, in millimetres."""
    if find_spec("cascadio") is None:
        raise InputError(
            f"reading {kind.upper()} needs the `cad` extra. Run pip install 'beliefscan[cad]', "
            "or export the part as STL"
        )
    if kind == "iges" and not re.search(rb"T[ 0]*1[\s\0\x1a]*$", data[-4096:]):
        raise InputError("it is cut short, or no IGES file: its last line is no terminate record")
    contents = parse_gltf(_meshed(data.removeprefix(codecs.BOM_UTF8), kind))
    return replace(
        contents, points=_TO_MILLIMETRES[kind] * contents.points, kind="mesh", units="mm"
    )


def _meshed(data: bytes, kind: str) -> bytes:
    """Binary glTF."""
    with TemporaryDirectory() as folder:
        target = Path(folder, "mesh.glb")
        command = [sys.executable, "-P", "-c", _MESHER, kind, str(CHORD_ERROR), str(target)]
        try:
            done = subprocess.run(
                command, input=data, capture_output=True, timeout=MOST_MESHING_SECONDS
            )
        except subprocess.TimeoutExpired as error:
            raise InputError(
                f"meshing it took more than the limit of {MOST_MESHING_SECONDS} s. "
                "Export the one part, or export it as STL"
            ) from error
        if done.returncode:
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(
                f"Open CASCADE failed on it ({last_words[:200] or done.returncode}). "
                "Export the part as STL"
            )
        if not target.stat().st_size or b"Unresolved Reference" in done.stdout:
            raise InputError(
                f"it is cut short, damaged, or no {kind.upper()} file with surfaces. "
                "Export the part again, as a solid"
            )
        if b"DOCUMENT_FILE" in data and b"without geometry" in done.stdout:
            raise InputError("some of its parts are in other files. Export it as one file")
        return read_bytes(target)
