"""NumPy arrays of points or of ranges."""

import io

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.drivers.files.columns import MOST_UNNAMED_COLUMNS, check_leads_with_coordinates
from beliefscan.drivers.files.contents import Contents
from beliefscan.drivers.files.grids import Grid
from beliefscan.drivers.files.limits import MOST_RANGE_PIXELS, check_limit


def parse_npy(data: bytes) -> Contents | Grid:
    """Accepts (N, 3 or more), (3, N), (height, width, 3), records with x, y and z, and grids."""
    array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    names = {name.lower(): name for name in array.dtype.names or ()}
    if {"x", "y", "z"} <= names.keys():
        array = np.stack([array[names[axis]] for axis in "xyz"], axis=-1)
    if array.ndim == 2 and len(array) == 3 < array.shape[1]:
        array = array.T
    is_numbers = array.dtype.kind in "fiu" and array.ndim in (2, 3)
    if is_numbers and array.ndim == 2 and min(array.shape) > MOST_UNNAMED_COLUMNS:
        check_limit(array.size, MOST_RANGE_PIXELS, "cells", "Crop or thin it first")
        return Grid(array)
    if not is_numbers or not 3 <= array.shape[-1] <= MOST_UNNAMED_COLUMNS:
        raise InputError(
            f"it holds an array of {array.dtype} with shape {array.shape}. "
            "Save the points as numbers with shape (N, 3)"
        )
    table = array.reshape(-1, array.shape[-1])
    if table.shape[1] > 3:
        try:
            check_leads_with_coordinates(sample(table, 1000).astype(float))
        except InputError as error:
            raise InputError(
                "its first column seems to number pixels or rows. Save only x, y and z"
            ) from error
    points = np.ascontiguousarray(table[:, :3], dtype=float)
    return Contents(points, camera_frame=array.ndim == 3)
