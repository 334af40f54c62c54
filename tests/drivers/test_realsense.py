"""The RealSense driver, on the software device of its maker's SDK."""

import numpy as np
import pytest

from beliefscan.drivers.faults import Fault, StoppedError
from beliefscan.drivers.registry import make_sensor
from beliefscan.drivers.settings import SensorSettings
from tests.loopback.helpers import failure_of

rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)

WIDTH, HEIGHT, METRES = 64, 48, 1e-4


class SoftwareCamera:
    """Also the driver's clock: each time that the driver waits, a frame arrives."""

    def __init__(self):
        self.time, self.frames, self.is_mute = 0.0, 0, False
        self.codes = np.full((HEIGHT, WIDTH), 3000, np.uint16)
        self.lens = lens = rs.intrinsics()
        lens.width, lens.height, lens.ppx, lens.ppy = WIDTH, HEIGHT, 30.5, 25.0
        lens.fx, lens.fy, lens.model = 60.0, 62.0, rs.distortion.brown_conrady
        lens.coeffs = [0.1, -0.05, 0.002, 0.001, 0.0]
        stream = rs.video_stream()
        stream.type, stream.fmt, stream.intrinsics = rs.stream.depth, rs.format.z16, lens
        stream.width, stream.height, stream.fps, stream.bpp = WIDTH, HEIGHT, 30, 2
        self.device = rs.software_device()
        self.device.register_info(rs.camera_info.name, "D000")
        self.device.register_info(rs.camera_info.serial_number, "42")
        self.sensor = self.device.add_sensor("Depth")
        self.profile = self.sensor.add_video_stream(stream).as_video_stream_profile()
        self.sensor.add_read_only_option(rs.option.depth_units, METRES)

    @property
    def is_streaming(self):
        return bool(self.sensor.get_active_streams())

    def query_devices(self):
        return [self.device]

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds
        if self.is_streaming and not self.is_mute:
            self.frames += 1
            frame = rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp = self.codes, 2 * WIDTH, 2
            frame.profile, frame.frame_number, frame.depth_units = self.profile, self.frames, METRES
            self.sensor.on_video_frame(frame)


@pytest.fixture
def camera(monkeypatch):
    camera = SoftwareCamera()
    monkeypatch.setattr(rs, "context", lambda settings: camera)
    return camera


def driver_of(camera, port="any"):
    return make_sensor(SensorSettings(driver="realsense", port=port), camera)


def test_it_gives_the_points_that_the_sdk_computes(camera):
    driver = driver_of(camera, "42")
    driver.connect()
    assert "serial 42" in driver.identity and not camera.is_streaming
    driver.switch_laser(True)
    camera.codes[:] = 2000 + 10 * np.arange(WIDTH)
    camera.codes[5, 7] = 0
    ranges = driver.read()
    driver.switch_laser(False)
    points = (driver.fan * ranges[0][:, None]).reshape(HEIGHT, WIDTH, 3)
    assert len(ranges) % 2 == 1 and not camera.is_streaming
    assert np.isnan(points[5, 7]).all()
    for row, column in (0, 0), (47, 63), (20, 9):
        expected = rs.rs2_deproject_pixel_to_point(camera.lens, [column, row], 200.0 + column)
        np.testing.assert_allclose(points[row, column], expected, atol=0.05)


def test_a_halt_and_a_fault_end_the_stream(camera):
    driver = driver_of(camera)
    driver.connect()
    driver.switch_laser(True)
    driver.halt()
    with pytest.raises(StoppedError):
        driver.read()
    driver.link.resume()
    driver.recover()
    assert not camera.is_streaming
    camera.is_mute = True
    assert failure_of(driver.switch_laser, True).fault == Fault.SILENT
    driver.disconnect()
    assert not camera.is_streaming


def test_a_wrong_serial_number_lists_the_cameras(camera):
    failure = failure_of(driver_of(camera, "7").connect)
    assert failure.fault == Fault.NO_PORT and "one of 42" in str(failure)
