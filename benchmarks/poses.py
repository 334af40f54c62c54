"""Whether a stated pose is right, and whether its stated uncertainty is honest."""

from functools import lru_cache

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from beliefscan.compute.geometry.neighbours import nearest, tree_of
from beliefscan.compute.geometry.pose import Pose, frame_along, rotation_about

_CACHED_MESHES = 256


@lru_cache(_CACHED_MESHES)
def surface_samples(mesh, count):
    """(count, 3) points spread by area over a mesh, and the face of each."""
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    points, faces = trimesh.sample.sample_surface(surface, count, seed=0)
    return np.array(points), np.array(faces)


@lru_cache(_CACHED_MESHES)
def _face_finder(mesh):
    points, faces = surface_samples(mesh, 40_000)
    middles = mesh.triangles.mean(axis=1)
    return tree_of(np.vstack([points, middles])), np.append(faces, np.arange(len(middles)))


def distances_to(mesh, points):
    """(N,) distances to a mesh's surface, measured to the faces of the six nearest samples."""
    tree, faces = _face_finder(mesh)
    bounds, near = nearest(tree, points, 6)
    repeated = points.repeat(near.shape[1], axis=0)
    feet = trimesh.triangles.closest_point(mesh.triangles[faces[near.ravel()]], repeated)
    gaps = np.linalg.norm(feet - repeated, axis=1).reshape(near.shape)
    return np.fmin(gaps, bounds).min(axis=1)


def surface_gaps(mesh, stated, truth):
    """(N,) distances to the true surface from points spread over the mesh in the stated pose."""
    return distances_to(mesh, (truth.inverse() @ stated).apply(surface_samples(mesh, 1000)[0]))


def worst_gap(mesh, stated, truth):
    """The largest such distance. Every face is tried, so that no hole or tooth is overlooked."""
    middles = (truth.inverse() @ stated).apply(mesh.triangles.mean(axis=1))
    return float(max(surface_gaps(mesh, stated, truth).max(), distances_to(mesh, middles).max()))


def region_holds(mesh, stated, truth):
    """Whether an `ObjectPose`'s 95% region, with its symmetries and rivals, holds the truth."""
    poses = [stated.pose, *(rival for rival, _ in stated.rivals)]
    return any(_holds(mesh, stated.moved(pose @ stated.pose.inverse()), truth) for pose in poses)


def _holds(mesh, stated, truth):
    corners = mesh.triangles
    areas = trimesh.triangles.area(corners)
    center = areas @ corners.mean(axis=1) / areas.sum()  # every symmetry leaves it in place
    pose, axes = stated.pose, np.reshape(stated.axes, (-1, 3))
    axes = np.eye(3) if len(axes) > 1 else axes

    # A spin about a listed axis is no error, so the region is judged across those directions.
    arm = pose.translation - pose.apply(center)
    spins = np.hstack([np.radians(np.cross(pose.rotate(axes), arm)), pose.rotate(axes)])
    across = np.linalg.svd(spins)[2][len(axes) :] if len(axes) else np.eye(6)
    precision = np.linalg.inv(across @ stated.covariance @ across.T)

    wanted = truth.rotation.T @ pose.rotation
    for listed in [np.eye(3), *stated.turns]:
        turn = listed @ _nearest_spin(listed.T @ wanted, axes)
        alike = truth @ Pose(turn, center - turn @ center)
        twist = Rotation.from_matrix(alike.rotation @ pose.rotation.T).as_rotvec(degrees=True)
        step = across @ np.concatenate([alike.translation - pose.translation, twist])
        if step @ precision @ step < chi2.ppf(0.95, len(step)):
            return True
    return False


def _nearest_spin(rotation, axes):
    """Of the rotations that no axis, one or three allow, the nearest to a given one."""
    if len(axes) != 1:
        return rotation if len(axes) else np.eye(3)
    plane = frame_along(axes[0])[:, :2]
    (a, b), (c, d) = plane.T @ rotation @ plane
    return rotation_about(axes[0], np.degrees(np.arctan2(c - b, a + d)))
