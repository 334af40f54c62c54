"""Wavefront OBJ. trimesh's loader makes a fan of every polygon, which is wrong for concave ones."""

import re

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.polygons import triangulate
from beliefscan.drivers.files.rows import text_lines, without_windows_nan


def parse_obj(data: bytes) -> Contents:
    vertices: list[str] = []
    faces: list[str] = []
    vertices_before: list[int] = []
    for line in text_lines(re.sub(rb"\\\r?\n|#[^\r\n]*", b" ", without_windows_nan(data))):
        match line.split(maxsplit=3):
            case ["v", _, _, _]:
                vertices.append(line)
            case ["f", _, _, _]:
                faces.append(line)
                vertices_before.append(len(vertices))
            case ["v" | "f", *_]:  # OBJ states no counts, so only a cut within a line shows
                raise InputError(f"its line {line[:60]!r} is cut short. Copy or export it again")
            case ["surf", *_]:
                raise InputError("it holds free-form surfaces. Export it as polygons, or as STEP")
    points = np.loadtxt(vertices, usecols=(1, 2, 3), ndmin=2) if vertices else np.empty((0, 3))
    if not faces:
        return Contents(points)
    words = np.array(re.sub(r"/\S*", "", " ".join(faces)).replace("f", "0").split(), dtype=int)
    starts = np.flatnonzero(words == 0)
    if len(starts) != len(faces):
        raise InputError("a face uses vertex 0, but OBJ counts from 1. Export it again")
    lengths = np.diff(starts, append=len(words))
    # A negative corner counts back from the latest vertex.
    corners = np.where(words < 0, words + np.repeat(vertices_before, lengths), words - 1)
    groups = [corners[starts[lengths == n, None] + np.arange(1, n)] for n in np.unique(lengths)]
    return Contents(points, np.concatenate([triangulate(points, group) for group in groups]))
