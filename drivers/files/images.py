"""Image files, through Pillow: opened within a limit, and read as grids of ranges."""

import io
import warnings
from typing import TYPE_CHECKING

import numpy as np

from beliefscan.compute.errors import InputError
from beliefscan.drivers.files.grids import Grid
from beliefscan.drivers.files.limits import MOST_RANGE_PIXELS

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_RANGE_MODES = ("I;16", "I;16B", "I", "F")
_TIFF_BITS = 258
_TIFF_NO_DATA = 42113  # GDAL's tag
_SAVE_RANGES = "Save the raw ranges as a 16-bit grey PNG, or a 16-bit or 32-bit TIFF of one channel"


def open_image(data: bytes, formats: list[str], most_pixels: int) -> "ImageFile":
    """The image with only its header read."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=formats)
        if image.width * image.height <= most_pixels:
            return image
    except Image.DecompressionBombError:
        pass
    raise InputError(f"the image has more than {most_pixels:,} pixels. Scale it down, or crop it")


def parse_range_image(data: bytes) -> Grid:
    from PIL import UnidentifiedImageError

    try:
        image = open_image(data, ["PNG", "TIFF"], MOST_RANGE_PIXELS)
    except UnidentifiedImageError as error:
        raise InputError(f"it is damaged, or of a kind that is not read. {_SAVE_RANGES}") from error
    with image, warnings.catch_warnings(action="ignore"):
        if image.mode not in _RANGE_MODES:
            raise InputError(f"it is a picture, not a depth image or height map. {_SAVE_RANGES}")
        values, tags = np.asarray(image), getattr(image, "tag_v2", {})
        if image.mode == "I" and tags.get(_TIFF_BITS) == (16,):
            values = values.astype(np.int16)
        if _TIFF_NO_DATA in tags:
            blank = np.nan if image.mode == "F" else np.iinfo(values.dtype).min
            values = np.where(values == float(tags[_TIFF_NO_DATA]), blank, values)
        has_pages = getattr(image, "is_animated", False)
    return Grid(values, remarks=("only the first of its images is read",) * has_pages)
