"""Points together with the rays that measured them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from beliefscan.compute.arrays import Flags, Floats, Ints
from beliefscan.compute.geometry.pose import Pose, unit
from beliefscan.compute.scans.sensor_model import SensorModel


@dataclass(frozen=True, eq=False)
class Scan:
    """One look at an object, in millimetres, in any one frame. No pixel grid is assumed.

    Rays leave one `origin`, or run parallel along `direction`. With neither they are unknown, as
    in a cloud fused from several sides.

    Attributes:
        points: (N, 3) finite hits.
        origin: (3,) sensor position.
        direction: (3,) unit vector from the sensor into the scene.
        clear: (M, 3) the far ends of rays that reached the background; space is empty up to
            them. None means that only hits were recorded, as in a file of one cut-out object.
            The edge of the hits then stands for the outline unless the surface contradicts it.
        invalid: (K, 3) any point on each ray that shows nothing either way: a shadow, a black
            or shiny spot, or something else in front.
        noise: Standard deviation along the ray if known; otherwise it is estimated.
        sensor: How the sensor errs, if that was stated or measured; otherwise it is estimated.
        support: (4,) the upward normal and the height of a plane that the object rests on.
        on_support: (T, 3) readings of that plane itself. Clear rays may stop short of it.
        to_table: From this scan's frame to the table's, where the stages tell it.
    """

    points: Floats
    origin: Floats | None = None
    direction: Floats | None = None
    clear: Floats | None = None
    invalid: Floats | None = None
    noise: float | None = None
    to_table: Pose | None = None
    sensor: SensorModel | None = None
    support: Floats | None = None
    on_support: Floats | None = None

    @property
    def has_rays(self) -> bool:
        return self.origin is not None or self.direction is not None

    def fingerprint(self) -> bytes:
        """The same for scans with the same hits, in whatever order."""
        x, y, z = self.points.T
        return hashlib.sha256(np.sort(x + 2**0.5 * y + 3**0.5 * z).tobytes()).digest()

    def rays_to(self, points: Floats) -> Floats:
        """(N, 3) unit directions of the rays that pass through the points; needs `has_rays`."""
        if self.origin is not None:
            return unit(points - self.origin)
        if self.direction is None:
            raise ValueError("this scan's rays are unknown")
        return np.broadcast_to(self.direction, points.shape)

    def ranges_to(self, points: Floats) -> Floats:
        """(N,) distances along the rays; for parallel ones, from the plane through zero."""
        start = 0.0 if self.origin is None else self.origin
        return np.asarray(np.vecdot(points - start, self.rays_to(points)))

    def select(self, hits: Flags | Ints) -> Scan:
        """The same scan with only the chosen hits."""
        return replace(self, points=self.points[hits])

    def moved(self, pose: Pose) -> Scan:
        """The same scan in another frame; `pose` leads from the present frame to that one."""
        return replace(
            self,
            points=pose.apply(self.points),
            origin=None if self.origin is None else pose.apply(self.origin),
            direction=None if self.direction is None else pose.rotate(self.direction),
            clear=None if self.clear is None else pose.apply(self.clear),
            invalid=None if self.invalid is None else pose.apply(self.invalid),
            to_table=None if self.to_table is None else self.to_table @ pose.inverse(),
            support=None if self.support is None else pose.move_plane(self.support),
            on_support=None if self.on_support is None else pose.apply(self.on_support),
        )

    def extended(self, more: Scan) -> Scan:
        """This scan with more rays from the same sensor in the same frame."""
        return replace(
            self,
            points=np.concatenate([self.points, more.points]),
            clear=_joined(self.clear, more.clear),
            invalid=_joined(self.invalid, more.invalid),
            on_support=_joined(self.on_support, more.on_support),
        )


def _joined(first: Floats | None, second: Floats | None) -> Floats | None:
    present = [rays for rays in (first, second) if rays is not None]
    return np.concatenate(present) if present else None
