"""The drivers on an emulated rig: scanning time, the delay of a stop, and calibration."""

import contextlib
import dataclasses
import threading
import time
from itertools import product

import numpy as np
from msgspec.structs import replace

from beliefscan.compute.geometry.pose import rotation_about, unit
from beliefscan.compute.geometry.superellipsoid import Superellipsoid
from beliefscan.compute.rig import Geometry, RigModel, StagePosition
from beliefscan.compute.rig.calibration import calibrate
from beliefscan.compute.rig.sphere import sight_in_cloud
from beliefscan.compute.simulation import DEMO_OBJECTS
from beliefscan.drivers.emulators import EmulatedRig
from beliefscan.drivers.faults import StoppedError
from beliefscan.drivers.rig import Rig
from beliefscan.drivers.rig.sphere_views import calibration_stops, scan_sphere, take_clouds
from benchmarks.report import Options, Row

BALL_RADIUS = 12.5


def run(options: Options) -> list[Row]:
    rng = options.rng()
    scans = [_scan(pitch, sweep) for pitch in (8, 3, 1) for sweep in (False, True)]
    delay = max(_stop_delay(rng, homing=trial % 2 == 0) for trial in range(options.trials(40)))
    errors = [_calibration_errors(rng) for _ in range(options.trials(10))]
    millimetres, degrees = np.max(errors, axis=0)
    worst = f"calibration from 2 mm and 1 degree off, worst ray of {len(errors)} rigs"
    return [
        *scans,
        Row("stop to devices, worst; half in homing", f"{delay:.1f} ms", "50 ms", delay < 50),
        Row(f"{worst}: place", f"{millimetres:.3f} mm", "0.2 mm", millimetres < 0.2),
        Row(f"{worst}: direction", f"{degrees:.3f} degrees", "0.1 degree", degrees < 0.1),
        *(_mounting_row(sensor, options.trials(10), rng) for sensor in ("gocator", "camera")),
    ]


def mismeasured(true: Geometry, rng: np.random.Generator) -> Geometry:
    """The geometry with every point 2 mm off, and every direction 1 degree."""
    changes = {}
    for key in ("sensor", "tilt_pivot"):
        changes[key] = getattr(true, key) + 2 * unit(rng.normal(size=3))
    for key in ("beam", "x_travel", "y_travel", "tilt_axis"):
        direction = getattr(true, key)
        changes[key] = rotation_about(np.cross(direction, rng.normal(size=3)), 1) @ direction
    return replace(true, **{key: tuple(vector.tolist()) for key, vector in changes.items()})


def worst_ray_errors(true: Geometry, found: Geometry) -> tuple[float, float]:
    """Millimetres and degrees, over many stage positions. The turn's zero is a convention."""
    stops = np.random.default_rng(0).uniform([0, 0, -40, -40], [360, 45, 40, 40], (100, 4))
    right, rays = np.array(true.rays(stops)), np.array(found.rays(stops))
    zero = np.angle(np.vdot(rays[1] @ [1, 1j, 0], right[1] @ [1, 1j, 0]), deg=True)
    errors = np.linalg.norm(rays @ rotation_about(np.eye(3)[2], zero).T - right, axis=2)
    return errors[0].max(), np.degrees(errors[1].max())


def remounted(true: Geometry, rng: np.random.Generator) -> Geometry:
    """A profiler's or a camera's geometry, 5 mm and 2 degrees off."""
    right, _, beam = (true.sensor_axes() @ rotation_about(rng.normal(size=3), 2)).tolist()
    sensor = true.sensor + 5 * unit(rng.normal(size=3))
    return replace(true, sensor=tuple(sensor.tolist()), beam=tuple(beam), right=tuple(right))


def worst_view_error(true: RigModel, found: Geometry) -> float:
    """How far a profiler or a camera misplaces points of the envelope, but for the turn's zero."""
    side = true.envelope.radius / 2**0.5
    points = np.array(list(product((-side, side), (-side, side), (0, true.envelope.height))))
    motions = (
        found.sensor_pose(at) @ true.geometry.sensor_pose(at).inverse()
        for at in calibration_stops(true)
    )
    placed = np.array([motion.apply(points) for motion in motions])
    zero = np.angle(np.vdot(placed.sum(axis=0) @ [1, 1j, 0], points @ [1, 1j, 0]), deg=True)
    return np.linalg.norm(placed @ rotation_about(np.eye(3)[2], zero).T - points, axis=2).max()


def _scan(pitch: float, sweep: bool) -> Row:
    with EmulatedRig(DEMO_OBJECTS["lemon"]) as emulated:
        settings = replace(emulated.settings, sensor=replace(emulated.settings.sensor, sweep=sweep))
        with Rig(settings, emulated.clock) as rig:
            rig.home()
            stops = rig.raster(0, 0, pitch)
            rig.measure(stops[:1])
            began, cpu = rig.clock.now(), time.process_time()
            rig.measure(stops)
            result = f"{rig.clock.now() - began:.0f} s; {time.process_time() - cpu:.2f} s"
    way = "sweeping" if sweep else "stopping"
    return Row(f"{len(stops)} rays, {way}: rig time; time to emulate", result)


def _stop_delay(rng: np.random.Generator, *, homing: bool) -> float:
    """Milliseconds from asking until the devices have their stops, with the rig busy."""
    with (
        EmulatedRig(DEMO_OBJECTS["lemon"]) as emulated,
        Rig(emulated.settings, emulated.clock) as rig,
    ):
        rig.home()
        rig.move(StagePosition(turn=170))
        emulated.clock.speed = 4
        under_way = threading.Event()
        emulated.clock.after(rng.uniform(0.5, 3), under_way.set)

        def work() -> None:
            with contextlib.suppress(StoppedError):
                rig.home() if homing else rig.measure(rig.raster(170, 0, 2))

        worker = threading.Thread(target=work)
        worker.start()
        under_way.wait()
        began = time.perf_counter()
        rig.stop()
        emulated.clock.take_input()
        delay = time.perf_counter() - began
        emulated.clock.speed = np.inf
        worker.join()
    return 1000 * delay


def _calibration_errors(rng: np.random.Generator) -> tuple[float, float]:
    ball = Superellipsoid(np.full(3, BALL_RADIUS), np.ones(2))
    with EmulatedRig(ball, seed=int(rng.integers(2**32))) as emulated:
        emulated.nudge(*rng.uniform(12, 18, 2))
        true = emulated.settings.geometry
        rough = mismeasured(true, rng)
        with Rig(replace(emulated.settings, geometry=rough), emulated.clock) as rig:
            rig.home()
            sightings = scan_sphere(rig, BALL_RADIUS)
    found = calibrate(rough, StagePosition(), sightings, BALL_RADIUS, 2 * BALL_RADIUS)
    return worst_ray_errors(true, found.geometry)


def _mounting_row(sensor: str, trials: int, rng: np.random.Generator) -> Row:
    errors = [_mounting_error(sensor, rng) for _ in range(trials)]
    measure = f"{sensor} calibrated from 5 mm and 2 degrees off, {trials} rigs: worst point"
    return Row(measure, f"median {np.median(errors):.2f} mm, worst {max(errors):.2f} mm")


def _mounting_error(sensor: str, rng: np.random.Generator) -> float:
    ball, seed = Superellipsoid(np.full(3, BALL_RADIUS), np.ones(2)), int(rng.integers(2**32))
    with EmulatedRig(ball, sensor=sensor, seed=seed) as emulated:
        emulated.nudge(*rng.uniform(12, 18, 2))
        emulated.world.optics = dataclasses.replace(emulated.world.optics, warp_seed=seed)
        rough = remounted(emulated.settings.geometry, rng)
        with Rig(replace(emulated.settings, geometry=rough), emulated.clock) as rig:
            rig.home()
            if sensor == "camera":
                clouds = take_clouds(rig, quick=False, progress=lambda *_: None)
                sightings = [sight_in_cloud(rig.model, *cloud, BALL_RADIUS) for cloud in clouds]
            else:
                sightings = scan_sphere(rig, BALL_RADIUS)
    found = calibrate(
        rough, StagePosition(), [*filter(None, sightings)], BALL_RADIUS, 2 * BALL_RADIUS
    )
    return np.inf if found.gains else worst_view_error(emulated.settings.model(), found.geometry)
