"""Checks what clients submit, and turns it into scans."""

import numpy as np

from beliefscan.compute.arrays import Floats
from beliefscan.compute.errors import InputError
from beliefscan.compute.geometry.mesh import Mesh, area_vectors
from beliefscan.compute.geometry.neighbours import sample
from beliefscan.compute.geometry.pose import unit
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.scans.sensor_guess import with_guessed_sensor
from beliefscan.daemon.operations.robot import pose_of
from beliefscan.daemon.operations.sensor_file import sensor_of
from beliefscan.protocol.commands import Bulk, Points, Triple
from beliefscan.protocol.points import unpack_points

# Recognition uses far fewer, and storing more would keep other threads from running for too long.
MOST_POINTS = 400_000
FARTHEST = 1e7  # millimetres
SMALLEST_EXTENT = 0.5


def scan_of(submitted: Points, origin: Triple | None = None) -> Scan:
    """`origin` is for a scan that states no rays. Raises InputError for what cannot be a scan."""
    points = _finite_points(submitted.points, "points")
    clear = None if submitted.clear is None else _finite_points(submitted.clear, "clear")
    invalid = None if submitted.invalid is None else _finite_points(submitted.invalid, "invalid")
    if not len(points) and (clear is None or not len(clear)):
        raise InputError("The scan has no finite point. For an empty table, send its `clear` rays.")
    if len(points) > 1 and (extent := np.ptp(points, axis=0).max()) < SMALLEST_EXTENT:
        raise InputError(f"The points span only {extent:.3g} mm. Are they in metres? Send mm.")
    direction = submitted.direction
    origin = submitted.origin or (None if direction else origin)
    if origin is not None and direction is not None:
        raise InputError("Give `origin` or `direction`, not both.")
    if direction is not None and np.linalg.norm(direction) < 1e-9:
        raise InputError("`direction` must not be zero.")
    if origin is None and direction is None:
        if clear is not None or invalid is not None:
            raise InputError("`clear` and `invalid` rays need an `origin` or a `direction`.")
        rays = with_guessed_sensor(points).origin
    else:
        rays = None if origin is None else np.array(origin, dtype=float)
    if rays is not None:
        points = points[(points != rays).any(axis=1)]  # how many sensors mark a missing reading
    return Scan(
        points,
        origin=rays,
        direction=None if direction is None else unit(np.array(direction, dtype=float)),
        clear=clear,
        invalid=invalid,
        noise=submitted.noise,
        sensor=sensor_of(submitted.sensor) if submitted.sensor else None,
        to_table=pose_of(submitted.to_table) if submitted.to_table else None,
    )


def mesh_of(triangles: Bulk) -> Mesh:
    try:
        corners: Floats = unpack_points(triangles)
    except ValueError as error:
        raise InputError(f"`triangles`: {error}.") from None
    if len(corners) % 3 or not len(corners) or not (np.abs(corners) < FARTHEST).all():
        raise InputError("`triangles` must hold three finite corners for each, in millimetres.")
    if np.ptp(corners) < SMALLEST_EXTENT or not area_vectors(corners.reshape(-1, 3, 3)).any():
        raise InputError("The mesh has next to no surface. Is it in metres? Send millimetres.")
    return Mesh(corners, np.arange(len(corners)).reshape(-1, 3))


def count_rays(scan: Scan) -> int:
    return sum(len(rays) for rays in (scan.points, scan.clear, scan.invalid) if rays is not None)


def check_extension(earlier: Scan, more: Scan) -> None:
    """Refuse to extend a view without end, or with rays from another place."""
    if count_rays(earlier) > MOST_POINTS:
        raise InputError(f"This view has over {MOST_POINTS} rays already. Begin another.")
    for first, second in zip(_viewpoint(earlier), _viewpoint(more), strict=True):
        if first is None or second is None:
            is_same = first is second
        else:
            is_same = np.allclose(first, second, atol=1e-2)
        if not is_same:
            raise InputError(
                "Rays that extend a view must share its `origin`, `direction` and `to_table`."
            )


def _viewpoint(scan: Scan) -> tuple[Floats | None, ...]:
    pose = scan.to_table
    placed = (pose.rotation, pose.translation) if pose else (None, None)
    return (scan.origin, scan.direction, *placed)


def _finite_points(data: Bulk, field: str) -> Floats:
    try:
        points: Floats = unpack_points(data)
    except ValueError as error:
        raise InputError(f"`{field}`: {error}.") from None
    points = sample(points[np.isfinite(points).all(axis=1)], MOST_POINTS)
    if len(points) and np.abs(points).max() > FARTHEST:
        raise InputError(f"`{field}` reach beyond 10 km. Send little-endian float32 millimetres.")
    return points
