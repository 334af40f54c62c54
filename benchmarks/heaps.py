"""Simulated heaps of parts in a bin, as a camera above it sees them."""

import numpy as np
import trimesh

from beliefscan.compute.geometry.mesh import Mesh
from beliefscan.compute.geometry.pose import Pose, frame_along, rotation_about, unit
from beliefscan.compute.scans.scan import Scan
from beliefscan.compute.simulation import Group, Placed, cast, measure
from benchmarks.real import Placement, Scene

_WALL, _WALL_HEIGHT = 4.0, 45.0  # mm
_DISTANCE = 600.0
_TILTS = 12  # tried for each part, which then lies in the one that lets it sink lowest
_DOWN = np.array([0.0, 0, -1])


def heap(meshes, names, rng, sensor, side=220.0, pixels=(640, 480)):
    """The named parts, dropped one by one into a square bin. Each stops where it first touches."""
    solids, poses = _bin(side), []
    for name in names:
        poses.append(_dropped(meshes[name], Group(solids), side, rng))
        solids.append(Placed(meshes[name], poses[-1]))
    toward = rotation_about([*rng.normal(size=2), 0], rng.uniform(5, 25))[:, 2]
    origin, step = _DISTANCE * toward, 1.35 * side / _DISTANCE / min(pixels)
    u, v = np.meshgrid(*[(np.arange(count) - count / 2) * step for count in pixels])
    rays = unit(np.column_stack([u.ravel(), v.ravel(), np.ones(u.size)])) @ frame_along(-toward).T
    world = Group(solids)
    ranges, nearest = measure(world, origin, rays, sensor, rng), cast(world, origin, rays)[0]
    is_hit, objects = np.isfinite(ranges), []
    for name, pose in zip(names, poses, strict=True):
        alone = cast(Placed(meshes[name], pose), origin, rays)[0]
        shows = np.isfinite(alone) & (alone <= nearest + 1e-6)
        diameter = float(np.linalg.norm(np.ptp(meshes[name].vertices, axis=0)))
        visible = shows.sum() / max(np.isfinite(alone).sum(), 1)
        objects.append(Placement(name, meshes[name], diameter, pose, shows[is_hit], visible))
    scan = Scan(origin + rays[is_hit] * ranges[is_hit, None], origin=origin)
    return Scene(f"a heap of {len(names)}", scan, objects)


def _bin(side):
    def box(size, center):
        shape = trimesh.creation.box(size)
        return Mesh(shape.vertices + center, shape.faces)

    out, length = (side + _WALL) / 2, side + 2 * _WALL
    return [
        box((8 * side, 8 * side, 10), (0, 0, -5)),
        *(box((_WALL, length, _WALL_HEIGHT), (x, 0, _WALL_HEIGHT / 2)) for x in (-out, out)),
        *(box((length, _WALL, _WALL_HEIGHT), (0, y, _WALL_HEIGHT / 2)) for y in (-out, out)),
    ]


def _dropped(mesh, below, side, rng):
    shape = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    points = np.vstack([trimesh.sample.sample_surface(shape, 1500, seed=0)[0], mesh.vertices[:500]])
    hull, middle = shape.convex_hull, points.mean(axis=0)
    down = hull.face_normals[rng.choice(len(hull.faces), p=hull.area_faces / hull.area)]
    resting = rotation_about(_DOWN, rng.uniform(0, 360)) @ frame_along(-down).T
    room = max(side / 2 - np.linalg.norm(points - middle, axis=1).max(), 0)
    place, tries = rng.uniform(-room, room, 2), []
    for tilt in np.linspace(0, 35, _TILTS):
        turn = rotation_about([*rng.normal(size=2), 0], tilt) @ resting
        lifted = Pose(turn, np.array([*place, 500.0]) - turn @ middle)
        fall = cast(below, lifted.apply(points), _DOWN)[0].min()
        tries.append((fall, Pose(turn, lifted.translation + fall * _DOWN)))
    return max(tries, key=lambda one: one[0])[1]
