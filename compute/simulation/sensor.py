"""What an imperfect range sensor makes of a solid."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.geometry.pose import Pose, random_rotation, rotation_about, unit
from beliefscan.compute.geometry.solids import Placed, Solid, as_mesh, cast
from beliefscan.compute.scans.scan import Scan

_SHADOW_SLACK = 1e-3  # mm
_WAVES = 64
_SPOT_RAYS = 6


@dataclass(frozen=True)
class Sensor:
    """A triangulating range sensor; millimetres.

    Attributes:
        noise: Standard deviation along the ray.
        near: Anything closer gives no reading.
        far: Anything beyond is not seen, so the ray counts as clear.
        baseline: From the emitter to the receiver, in the rays' frame. A spot that the receiver
            cannot see is in shadow and gives no reading.
        dropout: Share of hits that give no reading, as on black or shiny spots.
        warp: Standard deviation of an error along the ray that neighbouring readings share, so
            that averaging does not remove it. It changes with the direction of view.
        warp_length: The distance over which that error's correlation falls to 1/e.
        warp_seed: Chooses that error's pattern. The same ray always meets the same error.
        steepest: A surface slanted by more degrees than this returns too little light to read.
        spot: The beam's diameter. Where it straddles an edge, the reading lies between the two
            surfaces, nearer to the one that returns more light.
        trail: How far behind a hit the part of its spot that misses the solid seems to land,
            as on a background that was cut away afterwards.
    """

    noise: float = 0.0
    near: float = 0.0
    far: float = np.inf
    baseline: tuple[float, float, float] = (0.0, 0.0, 0.0)
    dropout: float = 0.0
    warp: float = 0.0
    warp_length: float = 10.0
    warp_seed: int = 0
    steepest: float = 90.0
    spot: float = 0.0
    trail: float = 0.0


# A cheap or badly calibrated scanner.
ROUGH = Sensor(noise=0.3, warp=0.3, warp_length=10.0, steepest=78.0, spot=0.5, trail=3.0)


def measure(
    solid: Solid, origins: Floats, directions: Floats, sensor: Sensor, rng: np.random.Generator
) -> Floats:
    """(N,) ranges along rays as in `cast`: infinite where clear, NaN where there is no reading."""
    origins, directions = np.broadcast_arrays(np.atleast_2d(origins), np.atleast_2d(directions))
    ranges, normals = cast(solid, origins, directions)
    ranges[ranges > sensor.far] = np.inf
    hits = np.flatnonzero(np.isfinite(ranges))
    lost = (ranges[hits] < sensor.near) | (rng.random(len(hits)) < sensor.dropout)
    if any(sensor.baseline):
        sight = ranges[hits, None] * directions[hits] - sensor.baseline
        seen, _ = cast(solid, origins[hits] + sensor.baseline, unit(sight))
        lost |= seen < np.linalg.norm(sight, axis=1) - _SHADOW_SLACK
    starts, rays = origins[hits], directions[hits]
    facing = -np.vecdot(normals[hits], rays)
    lost |= facing < np.sin(np.radians(90 - sensor.steepest))
    if sensor.spot:
        ranges[hits] = _mean_over_spot(solid, starts, rays, ranges[hits], facing, sensor)
    if sensor.warp:
        ranges[hits] += _smooth_error(starts + ranges[hits, None] * rays, rays, sensor)
    ranges[hits] += rng.normal(0, sensor.noise, len(hits))
    ranges[hits[lost]] = np.nan
    return ranges


def _mean_over_spot(
    solid: Solid, origins: Floats, rays: Floats, ranges: Floats, facing: Floats, sensor: Sensor
) -> Floats:
    """(N,) means of each hit's range and of those round its spot's rim, by Lambert's cosine."""
    across = unit(np.cross(rays, np.eye(3)[np.abs(rays).argmin(axis=1)]))
    up = np.cross(rays, across)
    light = np.maximum(facing, 1e-9)
    total, weights = light * ranges, light.copy()
    for angle in np.linspace(0, 2 * np.pi, _SPOT_RAYS, endpoint=False):
        rim = origins + sensor.spot / 2 * (np.cos(angle) * across + np.sin(angle) * up)
        reach, normals = cast(solid, rim, rays)
        lands = np.isfinite(reach) & (reach <= sensor.far)
        weight = np.where(lands, -np.vecdot(normals, rays), light)
        total += weight * np.where(lands, reach, ranges + sensor.trail)
        weights += weight
    return total / weights


def _smooth_error(points: Floats, rays: Floats, sensor: Sensor) -> Floats:
    """(N,) values of a random field with Gaussian correlation, as a sum of plane waves."""
    rng = np.random.default_rng(sensor.warp_seed)
    waves = rng.normal(0, np.sqrt(2) / sensor.warp_length, (3, _WAVES))
    # Read farther along the ray, the field is another for each view of the same place.
    phases = (points + 3 * sensor.warp_length * rays) @ waves + rng.uniform(0, 2 * np.pi, _WAVES)
    return np.asarray(sensor.warp * np.sqrt(2 / _WAVES) * np.cos(phases).sum(axis=1))


def scan_view(
    solid: Solid,
    rng: np.random.Generator,
    *,
    distance: float = 400.0,
    pitch: float = 1.73,
    noise: float = 1.0,
    rotation: Floats | None = None,
    sensor: Sensor | None = None,
) -> Scan:
    """Scan a solid with a raster from the origin, looking along +z. Only hits are recorded.

    The solid is turned by `rotation` (random by default) and centred `distance` away, where the
    rays are `pitch` apart. The scan's `to_table` leads to the solid's own frame, as if it stood on
    stages; drop it for a view with no known pose. A `sensor` takes the place of `noise`, and its
    smooth error is drawn anew for each view. The scan says nothing of how the sensor errs.
    """
    sensor = sensor or Sensor(noise)
    if sensor.warp:
        sensor = replace(sensor, warp_seed=int(rng.integers(2**63)))
    center, radius = _bounding_sphere(solid)
    turn = random_rotation(rng) if rotation is None else rotation
    pose = Pose(turn, np.array([0, 0, distance]) - turn @ center)
    half_width = distance * np.tan(np.arcsin(min(radius / distance, 0.9))) + pitch
    steps = np.arange(-half_width, half_width, pitch)
    x, y = np.meshgrid(steps + pitch * rng.random(), steps + pitch * rng.random())
    rays = unit(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, distance)]))
    ranges = measure(Placed(solid, pose), np.zeros(3), rays, sensor, rng)
    hit = np.isfinite(ranges)
    return Scan(rays[hit] * ranges[hit, None], origin=np.zeros(3), to_table=pose.inverse())


def training_scans(
    solid: Solid,
    rng: np.random.Generator,
    samples: int = 24,
    *,
    pitch: float = 1.73,
    noise: float = 1.0,
) -> list[list[Scan]]:
    """The thesis's recipe: per sample, three views 120 degrees apart about a random axis.

    Each sample has a table frame of its own, which says nothing of how the solid lies in it.
    """
    placements = []
    for _ in range(samples):
        lying = Pose(random_rotation(rng))
        turns = [rotation_about(np.eye(3)[1], angle) @ lying.rotation for angle in (0, 120, 240)]
        views = [scan_view(solid, rng, pitch=pitch, noise=noise, rotation=turn) for turn in turns]
        placements.append([replace(v, to_table=lying @ (v.to_table or Pose())) for v in views])
    return placements


_spheres: WeakKeyDictionary[Solid, tuple[Floats, float]] = WeakKeyDictionary()


def _bounding_sphere(solid: Solid) -> tuple[Floats, float]:
    if solid not in _spheres:
        vertices = as_mesh(solid).vertices
        center = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        _spheres[solid] = center, float(np.linalg.norm(vertices - center, axis=1).max())
    return _spheres[solid]
