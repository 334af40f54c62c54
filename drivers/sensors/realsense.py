"""RealSense depth cameras on USB, through their maker's package. The projector is lit while one
streams, and the stream ends with the process."""

from typing import Any

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.drivers.faults import Fault
from beliefscan.drivers.links.clock import Clock
from beliefscan.drivers.links.library_link import LibraryLink
from beliefscan.drivers.links.link import Link
from beliefscan.drivers.roles import Camera
from beliefscan.drivers.settings import DeviceSettings

try:
    import pyrealsense2 as rs
except ImportError as error:
    raise ImportError(
        f"{error}. Run `pip install 'beliefscan[realsense]'`, which needs the system's libusb."
    ) from error

ANY = "any"
_USUAL_SIZE = (848, 480)  # for which the D400 series' depth is tuned
_FASTEST = 30  # frames a second
_FRAME_TIMEOUT = 5.0
_POLL = 0.005
_SETTLING_FRAMES = 15  # while the exposure adapts
_STALE_FRAMES = 2  # may have been exposed before they were asked for
_FRAMES = 5
_COARSE_STEP = 16  # pixels
_NEAR, _FAR, _NOISE = 70.0, 3000.0, 1.0


class RealSense(Camera):
    """`port` is the camera's serial number, or `any` where there is only one."""

    link: LibraryLink
    near, far, noise = _NEAR, _FAR, _NOISE

    _device: Any = None
    _sensor: Any = None
    _profile: Any = None
    _queue: Any = None

    def make_link(self, name: str, settings: DeviceSettings, clock: Clock) -> Link:
        return LibraryLink(name, settings.port, clock, self._stop)

    def handshake(self) -> None:
        with self.link.calling():
            self._device = device = self._find()
            name, serial = map(device.get_info, (rs.camera_info.name, rs.camera_info.serial_number))
            self.identity = f"{name}, serial {serial}"
            self._sensor = device.first_depth_sensor()
            self._profile = self._choose_profile()
            self.pixels = _pixels_of(self._profile.get_intrinsics())

    def switch_laser(self, on: bool) -> None:
        with self.link.calling():
            if not on:
                self._stop()
            elif self._queue is None:
                self._sensor.open(self._profile)
                self._queue = rs.frame_queue(1)
                self._sensor.start(self._queue)
                self._depths(_SETTLING_FRAMES)

    def check_modes(self) -> None:
        with self.link.calling():
            if not self._device.is_connected():
                raise self.link.error(Fault.LINK_LOST, f"it is gone: {self.link.loss_advice}")

    def capture(self) -> Floats:
        with self.link.calling():
            self._queue.poll_for_frame()
            return np.array(self._depths(_STALE_FRAMES + _FRAMES)[_STALE_FRAMES:])

    def _find(self) -> Any:
        # Without this setting, some builds also search the network.
        devices = rs.context({"dds": {"enabled": False}}).query_devices()
        found = {device.get_info(rs.camera_info.serial_number): device for device in devices}
        wanted = [device for serial, device in found.items() if self.link.port in (serial, ANY)]
        if len(wanted) != 1:
            advice = f"set `port` to one of {', '.join(found)}" if found else "plug it in"
            raise self.link.error(Fault.NO_PORT, f"{len(wanted)} cameras match `port`: {advice}")
        return wanted[0]

    def _choose_profile(self) -> Any:
        profiles = [
            profile.as_video_stream_profile()
            for profile in self._sensor.get_stream_profiles()
            if (profile.stream_type(), profile.format()) == (rs.stream.depth, rs.format.z16)
            and profile.fps() <= _FASTEST
        ]
        if not profiles:
            raise self.link.error(Fault.MISCONFIGURED, "it offers no depth: use a USB 3 port")
        usual = np.prod(_USUAL_SIZE)
        return min(
            profiles, key=lambda each: (abs(each.width() * each.height() - usual), -each.fps())
        )

    def _depths(self, count: int) -> list[Floats]:
        images: list[Floats] = []
        deadline = self.link.clock.now() + _FRAME_TIMEOUT
        while len(images) < count:
            if frame := self._queue.poll_for_frame():
                codes, metres = np.asarray(frame.get_data()), frame.as_depth_frame().get_units()
                images.append(np.where(codes > 0, codes * (1000.0 * metres), np.nan))
                deadline = self.link.clock.now() + _FRAME_TIMEOUT
            elif self.link.clock.now() > deadline:
                raise self.link.silent("a request for frames")
            else:
                self.link.sleep(_POLL)
        return images

    def _stop(self) -> None:
        queue, self._queue = self._queue, None
        if queue is not None:
            self._sensor.stop()
            self._sensor.close()


def _pixels_of(intrinsics: Any) -> Floats:
    """(H, W, 3) rays by the SDK's own lens model. It is smooth, so a coarse grid is asked for."""
    from scipy.interpolate import RectBivariateSpline

    sizes = intrinsics.height, intrinsics.width
    rows, columns = (np.linspace(0, size - 1, size // _COARSE_STEP + 4) for size in sizes)
    rays = np.array(
        [[rs.rs2_deproject_pixel_to_point(intrinsics, [u, v], 1.0) for u in columns] for v in rows]
    )
    splines = (RectBivariateSpline(rows, columns, rays[..., axis]) for axis in range(3))
    every_row, every_column = (np.arange(size, dtype=float) for size in sizes)
    return np.stack([spline(every_row, every_column) for spline in splines], axis=-1)
