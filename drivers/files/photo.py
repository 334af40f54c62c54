"""Photographs and renders, as grey levels."""

from pathlib import Path

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.images import open_image
from beliefscan.drivers.files.limits import read_bytes

MOST_PIXELS = 50_000_000
_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm")
_FORMATS = ["PNG", "JPEG", "BMP", "TIFF", "PPM"]
_PNG_SAMPLES = slice(24, 26)  # the header's bit depth and colour type
_OPAQUE_LIFT = 64  # so that a black face still stands out from a transparent background


def read_photo(path: Path) -> Floats | None:
    """The (H, W) grey levels in a file. None if it is no photograph; a 16-bit grey PNG is depth."""
    if path.suffix.lower() not in _SUFFIXES:
        return None
    try:
        data = read_bytes(path)
        is_depth = data.startswith(b"\x89PNG") and data[_PNG_SAMPLES] == bytes([16, 0])
        return None if is_depth else parse_photo(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def parse_photo(data: bytes) -> Floats:
    """The (H, W) grey levels in the bytes of an image file."""
    try:
        image = open_image(data, _FORMATS, MOST_PIXELS)
        if not image.has_transparency_data:
            return np.asarray(image.convert("F"))
        grey, opacity = np.moveaxis(np.asarray(image.convert("LA"), np.float32), -1, 0)
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"the image is cut short, damaged or none of {', '.join(_FORMATS)}. Save it again"
        ) from error
    lifted: Floats = (grey + _OPAQUE_LIFT) * opacity / 255
    return lifted
