"""An object cut out of a grey-level image with a plain background."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from beliefscan.compute.arrays import Flags, Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.viewclasses.camera import pixel_grid

_LARGEST_SIDE = 640  # pixels; larger images are averaged down first
_SMALLEST_SPREAD = 4.0  # pixels
_MARGIN = 0.25  # of the spread


class UnusableViewError(InputError):
    """An image or scan that does not show one whole object."""


@dataclass(frozen=True, eq=False)
class Picture:
    """(H, W) `grey`, with the background at 0 and an RMS of 1 on the object, and its `cover`."""

    grey: Floats
    cover: Floats

    def resampled(self, zoom: float) -> Picture:
        """The picture with `zoom` times as many pixels each way."""
        from scipy import ndimage

        blur = np.sqrt(max(zoom**-2 - 1, 0) / 12)  # as much as a larger pixel gathers
        both = ndimage.gaussian_filter(np.stack([self.grey, self.cover]), (0, blur, blur))
        shape = tuple(int(side * zoom) + 1 for side in self.grey.shape)
        places = np.indices(shape) / zoom
        return Picture(*(ndimage.map_coordinates(each, places, order=1) for each in both))


def outline_moments(cover: Floats) -> tuple[Floats, float]:
    """The (2,) centroid of a silhouette and its spread: the RMS distance from there, in pixels."""
    pixels, weights = pixel_grid(cover.shape).reshape(-1, 2), cover.ravel() / cover.sum()
    centroid = weights @ pixels
    return centroid, float(np.sqrt(weights @ ((pixels - centroid) ** 2).sum(axis=1)))


def cut_out(image: Floats) -> Picture:
    """Find the one object in an (H, W) image of any range of values, and crop to it."""
    from scipy import ndimage

    if image.ndim != 2 or min(image.shape) < 16 or not np.isfinite(image).all():
        raise UnusableViewError("the image must be finite grey levels, at least 16 pixels each way")
    image = _less_background(_averaged_down(image))
    mask = _silhouette(image)
    spread = outline_moments(mask.astype(float))[1] if mask.any() else 0.0
    if spread < _SMALLEST_SPREAD:
        raise UnusableViewError(
            "no object stands out in the image; show one, 20 pixels wide or more, against a plain "
            "background that is darker or lighter than all of it"
        )
    if _border(mask).any():
        raise UnusableViewError(
            "the object touches the image's edge, or the background is not plain; leave a plain "
            "margin all round"
        )
    box, margin = ndimage.find_objects(mask.astype(int))[0], int(_MARGIN * spread) + 3
    near = ndimage.binary_dilation(np.pad(mask[box], margin), iterations=3)
    window = tuple(slice(side.start, side.stop + 2 * margin) for side in box)
    grey = np.pad(image, margin)[window] * near / np.sqrt(np.mean(image[mask] ** 2))
    return Picture(grey, np.pad(mask[box], margin).astype(float))


def _averaged_down(image: Floats) -> Floats:
    step = min(-(-max(image.shape) // _LARGEST_SIDE), min(image.shape) // 16)
    rows, columns = (side // step for side in image.shape)
    blocks = image[: rows * step, : columns * step].reshape(rows, step, columns, step)
    averaged: Floats = blocks.mean(axis=(1, 3), dtype=float)
    return averaged


def _border(image: Floats | Flags) -> Floats:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _less_background(image: Floats) -> Floats:
    """Take away the slope of light and the lens's vignetting that the image's border shows."""
    x, y = np.moveaxis(pixel_grid(image.shape), -1, 0)
    terms = [np.ones(image.shape), x, y, x**2 + y**2]
    slope = np.linalg.lstsq(np.column_stack([_border(term) for term in terms]), _border(image))[0]
    return image - np.tensordot(slope, terms, 1)


def _silhouette(image: Floats) -> Flags:
    """The largest patch that differs from the background, bounded half-way up its blurred edge."""
    from scipy import ndimage

    smooth = np.abs(ndimage.gaussian_filter(image, 0.7))
    noise = 1.48 * np.median(_border(smooth))
    floor = max(4 * noise, 0.04 * smooth.max())
    clear = smooth > floor
    # Inside the object a dark face may be less than half as bright as its neighbour.
    inside = ndimage.binary_erosion(clear, iterations=3)
    patches, _ = ndimage.label(inside | (clear & (smooth > ndimage.maximum_filter(smooth, 5) / 2)))
    sizes = np.bincount(patches.ravel(), minlength=2)
    largest: Flags = patches == 1 + sizes[1:].argmax()
    return largest
