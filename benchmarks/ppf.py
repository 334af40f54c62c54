"""Point-pair features (Drost and others, CVPR 2010) on `laser` and `camera`, timed beside ours.

OpenCV's `ppf_match_3d` proposes poses of each model, its point-to-plane ICP refines them, and the
best overlap wins. It is in OpenCV's contrib build, which `make bench` puts on `PYTHONPATH`.
"""

import importlib
import importlib.util
import time

import numpy as np
import trimesh

from beliefscan.compute.geometry.neighbours import (
    closest,
    local_planes,
    sample,
    tree_of,
    voxel_means,
)
from beliefscan.compute.geometry.pose import Pose
from benchmarks import real
from benchmarks.cut_outs import chosen
from benchmarks.poses import surface_samples
from benchmarks.report import MissingDataError, Row, rate, timed
from benchmarks.trials import belief_seconds, learn_from_meshes

_STEP = 0.05  # of the diameter, as in the paper
_REFERENCE_SHARE = 1 / 5  # as in the paper
_SCENE_REFERENCE_SHARE = 1 / 40
_REFINED = 5
_VOXEL, _OVERLAP = 2.0, 3.0  # mm


def run(options):
    opencv()
    rows = []
    for title, sets in ("laser", real.LASER), ("camera", real.CAMERA):
        meshes, cases = real.meshes(sets), chosen(real.cut_outs(sets), options)
        scans = [case.scan for case in cases]
        found, theirs = timed(Recogniser(meshes).recognise, scans)
        ours = belief_seconds(scans, learn_from_meshes(meshes))
        named = [name == case.truth.name for case, (name, _) in zip(cases, found, strict=True)]
        posed = [
            is_named and case.truth.is_at(pose)
            for case, (_, pose), is_named in zip(cases, found, named, strict=True)
        ]
        speeds = f"{ours * 1e3:.1f} ms; PPF {theirs:.2f} s: {theirs / ours:.0f}x"
        target = ("100x", theirs >= 100 * ours) if sets == real.CAMERA else ()
        rows += [
            rate(f"{title}: PPF names", named),
            rate(f"{title}: PPF names, with the right pose", posed),
            Row(f"{title}: points to belief", speeds, *target),
        ]
    return rows


def opencv():
    cv2 = importlib.util.find_spec("cv2") and importlib.import_module("cv2")
    if not hasattr(cv2, "ppf_match_3d"):
        raise MissingDataError("put opencv-contrib-python-headless on PYTHONPATH, or `make bench`")
    cv2.setNumThreads(1)
    return cv2


def oriented_points(scan):
    """(N, 6) thinned points with normals that face the sensor."""
    points, _ = voxel_means(scan.points, _VOXEL)
    normals, _ = local_planes(tree_of(points), points, 20)
    normals *= -np.sign(np.vecdot(normals, scan.rays_to(points)))[:, None]
    return np.hstack([points, normals]).astype(np.float32)


def _thinned(cloud, step):
    """One row for each cube, as in the paper.

    OpenCV would divide each side of the bounding box instead. That keeps several times as many
    points of a flat object, and makes it some fifty times slower.
    """
    return cloud[np.unique(voxel_means(cloud[:, :3], step)[1], return_index=True)[1]]


class Model:
    """One mesh's table of point pairs."""

    def __init__(self, mesh):
        points, faces = surface_samples(mesh, 20_000)
        normals = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).face_normals[faces]
        self._cloud, self._tree = np.hstack([points, normals]).astype(np.float32), tree_of(points)
        self._step = _STEP * float(np.linalg.norm(np.ptp(points, axis=0)))
        self._ppf = opencv().ppf_match_3d
        self._detector = self._ppf.PPF3DDetector(_STEP, _STEP)
        self._detector.trainModel(_thinned(self._cloud, self._step))

    def locate(self, cloud):
        """The best pose in an `oriented_points` cloud, and the share of it on the mesh."""
        voters = _thinned(cloud, self._step)
        if len(voters) < 2 / _REFERENCE_SHARE:
            return Pose(), 0.0
        proposals = self._detector.match(voters, _REFERENCE_SHARE, _STEP)[:_REFINED]
        some, icp = sample(cloud, 500), self._ppf.ICP(30, 0.005, 2.5, 3)
        best = Pose(), 0.0
        for proposal in proposals:
            # The scan is moved onto the model, since only the model is whole.
            back = np.linalg.inv(proposal.pose)
            moved = self._ppf.transformPCPose(some, back)
            back = icp.registerModelToScene(moved, self._cloud[:3000])[2] @ back
            if np.isfinite(back).all():
                to_model = Pose(back[:3, :3], back[:3, 3])
                overlap = np.mean(closest(self._tree, to_model.apply(some[:, :3]))[0] < _OVERLAP)
                best = max(best, (to_model.inverse(), overlap), key=lambda found: found[1])
        return best

    def search(self, scene):
        """The best pose in an `oriented_points` cloud of a whole scene, and the seconds it took.

        The settings are those of OpenCV's sample, `ppf_load_match`, but for the scene's sampling.
        That is a share of the scene's own box, so it is set to match the model's step.
        """
        voters, model = _thinned(scene, self._step), _thinned(self._cloud, self._step / 2)
        step, began = self._step / np.ptp(voters[:, :3], axis=0).max(), time.process_time()
        proposals = self._detector.match(voters, _SCENE_REFERENCE_SHARE, step)[:_REFINED]
        results = self._ppf.ICP(100).registerModelToScene(model, scene, proposals)[1]
        seconds, tree = time.process_time() - began, tree_of(scene[:, :3].astype(float))
        poses = [Pose(m[:3, :3], m[:3, 3]) for one in results if np.isfinite(m := one.pose).all()]

        def overlap(pose):
            return np.mean(closest(tree, pose.apply(model[:, :3]))[0] < _OVERLAP)

        return max(poses, key=overlap, default=Pose()), seconds


class Recogniser:
    def __init__(self, meshes):
        self.models = {name: Model(mesh) for name, mesh in meshes.items()}

    def recognise(self, scan):
        """The name and pose of the model that overlaps most. It cannot say "unknown"."""
        cloud = oriented_points(scan)
        found = {name: model.locate(cloud) for name, model in self.models.items()}
        name = max(found, key=lambda name: found[name][1])
        return name, found[name][0]
