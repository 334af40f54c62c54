"""The one object through which a program works the hardware."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import structlog

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.rig import StagePosition, UnsafeMoveError, facing, raster
from beliefscan.compute.rig.axes import X
from beliefscan.compute.rig.kinematics import beams_of
from beliefscan.compute.rig.range_image import RangeImage, placed_scan
from beliefscan.compute.rig.readings import on_part, scan_of_part
from beliefscan.compute.rig.references import References
from beliefscan.compute.rig.swept_fan import SweptFan
from beliefscan.compute.scans.scan import Scan
from beliefscan.drivers.faults import DeviceError, Fault, StoppedError
from beliefscan.drivers.links.clock import Clock, SystemClock
from beliefscan.drivers.registry import make_sensor
from beliefscan.drivers.rig.motion import Motion
from beliefscan.drivers.rig.profile_sweep import sweep_profiles
from beliefscan.drivers.rig.recheck import Recheck
from beliefscan.drivers.rig.scanning import Latency, Progress, laser_on, measure_ranges
from beliefscan.drivers.rig.sweep import steady_ranges
from beliefscan.drivers.rig.table_check import TableCheck
from beliefscan.drivers.rig.view_recheck import PosedImage, views_agree
from beliefscan.drivers.roles import Camera, Device, ProfileSensor, ViewSensor
from beliefscan.drivers.sensors.absent import NoSensor, NoSensorError
from beliefscan.drivers.settings import RigSettings, SensorSettings

_FIRST_RETRY, _LAST_RETRY = 0.5, 10.0
_STAGES_OFF = (
    "the stages were not where they had been sent, so an axis is jammed or lost steps: "
    "free it, then reset, home and scan again"
)
_MOST_LIVE_BEAMS = 1000


class Rig:
    """Stages and a sensor. One thread works it; `stop` and the properties serve any thread.

    Whatever interrupts the work, the laser is off and the stages are halted before the exception
    arrives. That is a `DeviceError` for a fault, and `StoppedError` after `stop`. An `InputError`
    means that the request was refused. Work connects to the devices first, if need be.
    """

    def __init__(self, settings: RigSettings, clock: Clock | None = None) -> None:
        self.settings = settings
        self.clock = clock or SystemClock()
        self.sensor = make_sensor(settings.sensor, self.clock)
        self.latency = Latency(self.sensor)
        self._motion = Motion(settings, self.clock)
        self.model = self._motion.model
        self.devices: list[Device] = [*self._motion.stages.values(), self.sensor]
        self._stopped = threading.Event()
        self.references: list[References] = []
        self._latest_side: References | None = None
        self._latest_view: PosedImage | None = None
        self._retry_at, self._retry_after = -np.inf, _FIRST_RETRY
        self._unconfirmed: DeviceError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def position(self) -> StagePosition | None:
        """The last confirmed position; None until homed, and after a stage's fault."""
        return self._motion.position

    @property
    def is_connected(self) -> bool:
        return all(device.link.is_open for device in self.devices)

    @property
    def noise(self) -> float:
        return self.settings.sensor.noise or self.sensor.noise

    @property
    def error(self) -> float:
        """The standard deviation of a reading, with the error that its neighbours share."""
        return float(np.hypot(self.noise, self.settings.sensor.smooth_error or 0))

    @property
    def has_sensor(self) -> bool:
        return not isinstance(self.sensor, NoSensor)

    @property
    def takes_whole_views(self) -> bool:
        """Whether one stage position stands for a whole side, as with a profiler or a camera."""
        return isinstance(self.sensor, ViewSensor)

    def check_has_sensor(self) -> None:
        if not self.has_sensor:
            raise NoSensorError

    def connect(self) -> None:
        """Open whichever devices are not open, the sensor first. Nothing moves."""
        closed = [device for device in reversed(self.devices) if not device.link.is_open]
        if any(device is not self.sensor for device in closed):
            self._motion.position = None
        failures = []
        for device in closed:
            self.latency.forget()
            device.link.resume()
            try:
                device.connect()
            except DeviceError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def tend(self) -> None:
        """Call about once a second when idle: checks the devices, and reconnects with back-off.

        Raises:
            DeviceError: A device has just failed, or did not confirm a stop. Failing to reconnect
                raises nothing.
        """
        failure, self._unconfirmed = self._unconfirmed, None
        if failure and not self.is_connected:
            raise failure
        try:
            self._check_devices()
            if not self.is_connected and self.clock.now() >= self._retry_at:
                self._reconnect()
        except StoppedError:
            self.make_safe()

    def home(self) -> None:
        """Find the stages' position."""
        with self._working():
            self._motion.home()

    def move(self, target: StagePosition) -> None:
        with self._working():
            self._motion.move(target)

    def raster(self, turn: float, tilt: float, pitch: float) -> Floats:
        """(N, 4) stage positions that cover the envelope from one side, for `measure`."""
        if self.takes_whole_views:
            return facing(self.model, turn, tilt)
        return raster(self.model, turn, tilt, pitch, fan=self.sensor.fan is not None)

    def measure(self, stops: Floats, progress: Progress | None = None) -> Scan:
        """Measure at (N, 4) stage positions, and give the part's scan in the table frame.

        Positions of one turn and tilt give parallel rays, and their scans can extend each other.
        `progress(done, total)` may raise to abandon the scan. A profiler or a camera takes one
        position, and gives rays from one origin.
        """
        if self.takes_whole_views:
            return self._measure_view(self._checked(stops), progress or (lambda *_: None))
        visited, ranges = self.measure_ranges(stops, progress)
        rays = self.model.geometry.rays(visited, self.sensor.fan)
        hits = on_part(*rays, ranges.ravel(), self.model.envelope, self.noise)
        self._note_references(visited, np.where(hits.reshape(ranges.shape), ranges, np.nan))
        scan = scan_of_part(
            *rays, ranges.ravel(), self.model.envelope, far=self.sensor.far, noise=self.noise
        )
        return self._with_sensor_model(scan)

    def measure_ranges(
        self, stops: Floats, progress: Progress | None = None, *, may_sweep: bool = True
    ) -> tuple[Floats, Floats]:
        """The raw form of `measure`: the (N, 4) positions visited and their (N, B) ranges."""
        stops = self._checked(stops)
        with self._working():
            self._motion.known_position()
            return measure_ranges(
                self._motion, self.sensor, self.latency, stops, progress, may_sweep=may_sweep
            )

    def sweep_profiles(self, stop: Floats) -> SweptFan:
        """A profiler's raw view of the side that a (4,) position looks at."""
        assert isinstance(self.sensor, ProfileSensor)
        with self._working():
            return sweep_profiles(self._motion, self.sensor, stop)

    def cloud(self, stop: Floats) -> Floats:
        """(N, 3) all that a camera sees at a (4,) position, in its own frame."""
        ranges = self._read_at(stop[None])[0]
        assert self.sensor.fan is not None
        return np.asarray((self.sensor.fan * ranges[:, None])[np.isfinite(ranges)])

    def place(self, scan: Scan) -> Scan:
        """The part in the table frame, from an outside camera's scene at the present position."""
        pose = self.model.geometry.sensor_pose(np.array(self._motion.known_position()))
        part = placed_scan(scan, pose, self.model.envelope, max(self.error, scan.noise or 0))
        return self._with_sensor_model(part)

    def live_ranges(self, seconds: float, interval: float = 0.1) -> Iterator[Floats]:
        """(B,) ranges where the stages stand, homed or not, with the laser on for a set time."""
        with self._working():
            deadline = self.clock.now() + seconds
            with laser_on(self.sensor):
                while self.clock.now() < deadline:
                    ranges = steady_ranges(self.sensor.read())
                    yield ranges[:: len(ranges) // _MOST_LIVE_BEAMS + 1]
                    self.sensor.link.sleep(interval)

    def forget_references(self) -> None:
        """Call when a run begins, or the part is turned over."""
        self.references, self._latest_side, self._latest_view = [], None, None

    def references_agree(self) -> bool:
        """Measure again a few rays of the first and the latest side since `forget_references`.

        False means that the part moved, or a motor jammed or lost steps, and the scans cannot be
        trusted. If a landmark shows it, the position is unknown until the stages are homed.
        """
        recheck = self._recheck
        first, later, side = self.references[:1], self.references[1:], self._latest_side
        if self.takes_whole_views:
            tolerance = recheck.slack + 4 * self.error
            agree = all(
                views_agree(self.model, self._image, view, self._latest_view, tolerance)
                for view in first
            )
        else:
            agree = (
                all(map(recheck.repeats, later))
                and not (later and side and recheck.finds_jam(side, first[0].stops[0]))
                and self._first_side_repeats()
            )
        if not agree:
            self.latency.forget()
        if not all(map(recheck.repeats, self._landmark_rays())):
            self._motion.position = None
            return False
        return agree

    def confirm_stages(self) -> None:
        """Check that the stages are where they count themselves to be; afterwards they are.

        The table's top and rim settle it in seconds. If they are out of sight or not as expected,
        the stages are homed, which must change neither the table nor the part's reference rays.

        Raises:
            DeviceError: An axis is jammed or had lost steps.
        """
        if not self.settings.confirm_stages or self.takes_whole_views or self.position is None:
            return
        table, can_aim = self._table, self.sensor.fan is None
        reading = table.reading(can_aim)
        if table.confirms(reading):
            is_right = True
        elif self._can_home_unwatched():
            is_blind = bool(np.isnan(reading).any())
            stood_still = is_blind and self._first_side_repeats()
            self.home()
            before, table.usual = reading, None
            reading = table.usual = table.reading(can_aim)
            is_right = table.agree(before, reading)
            is_right &= not stood_still or self._first_side_repeats()
        else:
            is_right = table.usual is None or table.agree(reading, table.usual)
        if not is_right:
            with self._working():
                raise self.devices[0].link.error(Fault.WRONG_POSITION, _STAGES_OFF)
        if table.usual is None:
            table.usual = reading

    def stop(self) -> None:
        """Write the stop to every device at once, and refuse all work until `reset`."""
        self._stopped.set()
        self._halt()

    def reset(self) -> None:
        """Lift a stop. Nothing moves."""
        if self._stopped.is_set():
            self._stopped.clear()
            self.make_safe()

    def make_safe(self) -> None:
        """Halt everything and have it confirmed. `tend` reports a device that does not confirm."""
        self._halt()
        failures = [self._recover(device) for device in reversed(self.devices)]
        try:
            self._motion.find_after_halt()
        except DeviceError as error:
            self._drop(error)
            failures.append(error)
        except StoppedError:
            self.make_safe()
        self._unconfirmed = next(filter(None, failures), self._unconfirmed)

    def close(self) -> None:
        self.make_safe()
        self._motion.position = None
        for device in self.devices:
            device.disconnect()

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            self.connect()
            # Checked last, because connecting clears a link's own memory of a stop.
            if self._stopped.is_set():
                raise StoppedError
            yield
        except BaseException as error:
            self._fail(error)
            raise

    def _checked(self, stops: Floats) -> Floats:
        self.check_has_sensor()
        stops = np.array(stops, dtype=float)
        if stops.ndim != 2 or stops.shape[1] != 4 or not len(stops) or not np.isfinite(stops).all():
            raise InputError("give one or more finite stage positions: turn, tilt, x, y")
        for stop in stops[~self.model.reachable(stops)][:1].tolist():
            self.model.route(self._motion.known_position(), StagePosition(*stop))
            raise UnsafeMoveError(f"{self.model.describe(StagePosition(*stop))} is out of reach")
        return stops

    def _with_sensor_model(self, scan: Scan) -> Scan:
        return replace(scan, sensor=scan.sensor or self.settings.sensor.stated_model(self.noise))

    def _measure_view(self, stops: Floats, progress: Progress) -> Scan:
        if len(stops) > 1:
            raise InputError("a profiler or a camera takes a whole side from one stage position")
        progress(0, 1)
        image = self._image(stops[0])
        progress(1, 1)
        if image.hit.any():
            self.references = self.references or [References(stops, image.ranges.reshape(1, -1))]
            self._latest_view = PosedImage(stops[0], image)
        return self._with_sensor_model(image.scan(self.model.envelope))

    def _image(self, stop: Floats) -> RangeImage:
        if not isinstance(camera := self.sensor, Camera):
            swept = self.sweep_profiles(stop)
            image = swept.image(self.error)
            self._check_swept(swept, image)
            return image
        ranges = self._read_at(stop[None]).reshape(camera.pixels.shape[:2])
        pose, beams = self.model.geometry.sensor_pose(stop), unit(camera.pixels)
        return RangeImage.of_camera(pose, beams, ranges, self.model.envelope, self.error)

    def _check_swept(self, swept: SweptFan, image: RangeImage) -> None:
        """With no encoder, only the profiles can show that the axis moved."""
        if self.settings.sensor.encoder or not swept.stands_still(self.error):
            return
        unchanged = f"No profile changed while {swept.axis} moved"
        # One profile, spun by a table that only seems to turn, would pass for a round part.
        if image.hit.any():
            raise InputError(
                f"{unchanged}. It is jammed, or a round part stands right on the axis: move that "
                "2 mm aside, or wire an encoder."
            )
        if swept.axis != "turn" and image.misses_table(self.model.envelope):
            detail = f"{unchanged}, and none showed the table: free the axis, then reset and home"
            with self._working():
                raise self._motion.stage_of(swept.axis).link.error(Fault.WRONG_POSITION, detail)

    def _note_references(self, stops: Floats, ranges: Floats) -> None:
        """Scans from one side that follow each other are one view, with one set of references."""
        earlier = self._latest_side
        extends = earlier is not None and (earlier.stops[-1, :X] == stops[0, :X]).all()
        if not (chosen := References.choose(stops, ranges)):
            return
        if earlier and extends:
            stops, ranges = np.vstack([earlier.stops, stops]), np.vstack([earlier.ranges, ranges])
            self.references[-1] = References.choose(stops, ranges) or chosen
        else:
            self.references[1:] = [chosen]
        self._latest_side = References(stops, ranges)

    def _can_home_unwatched(self) -> bool:
        """Homing keeps to no route, and with no switches it proves nothing."""
        controllers = self.settings.controllers.values()
        return not self.settings.keep_out and all(one.homing == "switches" for one in controllers)

    def _first_side_repeats(self) -> bool:
        return all(map(self._recheck.repeats, self.references[:1]))

    @property
    def _recheck(self) -> Recheck:
        return Recheck(self.model, self._read_at, self.settings.sensor.repeatability, self.noise)

    @cached_property
    def _table(self) -> TableCheck:
        return TableCheck(self.model, self._read_at, self.settings.sensor.repeatability, self.noise)

    def _read_at(self, stops: Floats) -> Floats:
        return self.measure_ranges(stops, may_sweep=False)[1]

    def _landmark_rays(self) -> Iterator[References]:
        forward = beams_of(np.zeros(1) if self.sensor.fan is None else self.sensor.fan)[:, 2]
        for landmark in self.settings.landmarks:
            stop = self._motion.known_position()._replace(**landmark.position)
            ranges = np.where(np.arange(len(forward)) == forward.argmax(), landmark.range, np.nan)
            yield References(np.array([stop]), ranges[None])

    def _fail(self, error: BaseException) -> None:
        if isinstance(error, DeviceError):
            self._halt()
            self._drop(error)
        self.make_safe()
        if isinstance(error, DeviceError):
            self._unconfirmed = None  # The first fault is the one that names the cause.

    def _halt(self) -> None:
        """The laser first, and each device whatever becomes of the others."""
        for device in reversed(self.devices):
            try:
                device.halt()
            except Exception:
                structlog.get_logger().exception("a driver failed to halt", device=device.link.name)

    def _recover(self, device: Device) -> DeviceError | None:
        while True:
            device.link.resume()
            try:
                if device.link.is_open:
                    device.recover()
                return None
            except StoppedError:
                continue
            except DeviceError as error:
                self._drop(error)
                return error

    def _drop(self, error: DeviceError) -> None:
        """Close a failed device: the next handshake starts from no assumptions."""
        for device in self.devices:
            if device.link.name == error.device:
                device.disconnect()
        if error.device != self.sensor.link.name:
            self._motion.position = None

    def _check_devices(self) -> None:
        try:
            # A sensor lights its laser at power-on, whatever has become of the stages.
            if self.sensor.link.is_open:
                self.sensor.switch_laser(False)
                self.sensor.check_modes()
            self._motion.check()
        except DeviceError as error:
            self._fail(error)
            raise

    def _reconnect(self) -> None:
        try:
            self.connect()
        except DeviceError:
            self._retry_at = self.clock.now() + self._retry_after
            self._retry_after = min(2 * self._retry_after, _LAST_RETRY)
        else:
            self._retry_after = _FIRST_RETRY


def switch_laser_off(settings: SensorSettings, clock: Clock | None = None) -> None:
    """Turn the laser off with no daemon, as after a crash. Loads no Numba."""
    sensor = make_sensor(settings, clock or SystemClock())
    sensor.connect()
    sensor.disconnect()
